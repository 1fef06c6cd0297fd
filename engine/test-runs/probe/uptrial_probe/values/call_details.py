"""Describes the context of a call, in a run that investigates a difference."""

from __future__ import annotations

import dis
from io import FileIO

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType
    from typing import Callable

MAX_STACK_DEPTH = 200
CO_VARARGS, CO_VARKEYWORDS = 0x4, 0x8


def list_input_names(code: CodeType) -> list[str]:
    """The parameters that `code` never rebinds, and that therefore still refer to the arguments when it returns."""
    count = code.co_argcount + code.co_kwonlyargcount
    count += bool(code.co_flags & CO_VARARGS) + bool(code.co_flags & CO_VARKEYWORDS)
    rebound_names: set[str] = set()
    for instruction in dis.get_instructions(code):
        if instruction.opname.startswith(("STORE_FAST", "STORE_DEREF", "DELETE_FAST", "DELETE_DEREF")):
            names = instruction.argval if isinstance(instruction.argval, tuple) else (instruction.argval,)
            rebound_names.update(names[:1] if instruction.opname.endswith("LOAD_FAST") else names)
    return [name for name in code.co_varnames[:count] if name not in rebound_names]


def is_property_mutator(code: CodeType) -> bool:
    """Whether `code` is a setter or a deleter, which has the same qualified name as its getter."""
    try:
        with FileIO(code.co_filename) as file:
            decorator = file.readall().splitlines()[code.co_firstlineno - 1].partition(b"#")[0].strip()
    except (OSError, IndexError):
        return False
    return decorator.startswith(b"@") and decorator.endswith((b".setter", b".deleter"))


def list_callers(frame: FrameType, get_recorded_path: Callable[[str], str]) -> list[str]:
    """The path and the unqualified name of each project function that is waiting for `frame`."""
    callers = set()
    caller = frame.f_back
    for _ in range(MAX_STACK_DEPTH):
        if caller is None:
            break
        path = get_recorded_path(caller.f_code.co_filename)
        if path:
            callers.add(f"{path}::{caller.f_code.co_name}")
        caller = caller.f_back
    return sorted(callers)
