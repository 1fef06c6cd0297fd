"""Records lines below Python 3.12, where sys.settrace would make the tests several times slower.

The project's modules are compiled with a marker before each statement (see `instrumentation`). The marker's constant
is replaced with an object that records attribute access. A marker that has run is overwritten with a jump past itself.
"""

from __future__ import annotations

import os
import re
import sys
from _ast import PyCF_ONLY_AST
from importlib.machinery import SourceFileLoader
from opcode import opmap
from types import CodeType

from ..imports import call_after_import
from ..values.instrumentation import RESULT_MARKER, create_marker, instrument_results
from ..values.scope import is_test_path
from .instrumentation import MARKER, instrument_module
from .tracer import Tracer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any, Callable

    from ..project import Project
    from ..values.recorder import Recorder
    from .attribution import CoverageAttributor

# These libraries translate a function's bytecode, and would reject a marker.
READS_BYTECODE = rb"\bnumba\b|\bpony\b|@[\w.]*jit\b"

# A marker is LOAD_CONST, LOAD_ATTR and POP_TOP, two bytes each. From 3.11, LOAD_ATTR is followed by its cache.
BYTES_AFTER_CONSTANT = 12 if sys.version_info >= (3, 11) else 4
JUMP_PAST = bytes([opmap["JUMP_FORWARD"], BYTES_AFTER_CONSTANT // (2 if sys.version_info >= (3, 10) else 1)])
MARKER_OPCODES = opmap["LOAD_CONST"], opmap["LOAD_ATTR"], opmap["POP_TOP"]
# Either would change the effect of the jump: from 3.11, a LOAD_FAST is fused with the constant after it.
UNSAFE_BEFORE = opmap["LOAD_FAST"], opmap["EXTENDED_ARG"]


class InstrumentedCoverage:
    def __init__(self, attributor: CoverageAttributor, project: Project, recorder: Recorder | None) -> None:
        self._recorder = recorder
        self._project = project
        self._tracer = Tracer(attributor)
        self._get_cell: Callable[[int], Any] | None = None
        on_marker, get_frame = self._on_marker, sys._getframe

        class ActiveMarker(bytes):
            hex = property(lambda _: on_marker(get_frame(1)))

            def __reduce__(self) -> tuple[type, tuple[bytes]]:
                return bytes, (MARKER,)

        self._active_marker = ActiveMarker(MARKER)
        self._record_line = attributor.record_line

    def install(self, *, inside_test: bool) -> None:
        self._hook_imports()
        call_after_import("_pytest.assertion.rewrite", self._hook_pytest)
        # A script is run by no loader. Outside a test it is usually a runner, such as manage.py, and not worth tracing.
        script = self._project.get_relative_path(sys.argv[0])
        if script and (inside_test or script.rpartition("/")[2].startswith("test")):
            self._tracer.trace_file(
                sys.argv[0] if sys.version_info < (3, 9) else os.path.join(os.getcwd(), sys.argv[0])
            )

    def _hook_imports(self) -> None:
        get_code, source_to_code = SourceFileLoader.get_code, SourceFileLoader.source_to_code

        def compile_instrumented(loader: Any, source: Any, path: Any, *args: Any, **options: Any) -> Any:
            if isinstance(source, bytes) and self._can_instrument(path, source):
                tree: Any = compile(source, path, "exec", PyCF_ONLY_AST, dont_inherit=True)
                instrument_module(tree)
                # Regardless of `recorder`, because a later run reuses the bytecode.
                if not is_test_path(self._project.get_relative_path(str(path))):
                    instrument_results(tree, source)
                try:
                    return source_to_code(loader, tree, path, *args, **options)
                except (SyntaxError, RecursionError):  # The added blocks exceed a nesting limit.
                    tree = compile(source, path, "exec", PyCF_ONLY_AST, dont_inherit=True)
                    source = instrument_module(tree)
            return source_to_code(loader, source, path, *args, **options)

        def get_activated_code(loader: SourceFileLoader, name: str) -> CodeType | None:
            code = get_code(loader, name)
            if code is None or not self._project.get_relative_path(code.co_filename):
                return code
            if not _is_instrumented(code):  # It may come from bytecode that a build left.
                code = loader.source_to_code(loader.get_data(loader.path), loader.path)
            return self._prepare_code(code)

        SourceFileLoader.source_to_code = compile_instrumented  # type: ignore[assignment,method-assign]
        SourceFileLoader.get_code = get_activated_code  # type: ignore[assignment,method-assign]

    def _hook_pytest(self, rewriter: Any) -> None:
        """pytest compiles test modules itself, and keeps bytecode of its own."""
        rewrite_asserts, rewrite_test, read_pyc = rewriter.rewrite_asserts, rewriter._rewrite_test, rewriter._read_pyc

        def rewrite_instrumented(tree: Any, *args: Any, **options: Any) -> None:
            source, path = (*args, None, None)[:2]
            if not isinstance(source, bytes):  # Before pytest 5, only the path is given.
                source, path = b"", source
            if self._can_instrument(path, source):
                instrument_module(tree)
            rewrite_asserts(tree, *args, **options)

        def rewrite_and_activate(*args: Any, **options: Any) -> tuple[object, CodeType | None]:
            stat, code = rewrite_test(*args, **options)
            return stat, self._prepare_code(code) if code and self._project.get_relative_path(
                code.co_filename
            ) else code

        def read_and_activate(*args: Any, **options: Any) -> CodeType | None:
            code: CodeType | None = read_pyc(*args, **options)
            if code is None or not self._project.get_relative_path(code.co_filename):
                return code
            return self._prepare_code(code) if _is_instrumented(code) else None

        rewriter.rewrite_asserts, rewriter._rewrite_test, rewriter._read_pyc = (
            rewrite_instrumented,
            rewrite_and_activate,
            read_and_activate,
        )

    def _can_instrument(self, path: object, source: bytes) -> bool:
        return bool(self._project.get_relative_path(str(path))) and not re.search(READS_BYTECODE, source)

    def _prepare_code(self, code: CodeType) -> CodeType:
        if _is_instrumented(code) and self._can_patch():
            return self._activate_markers(code)
        self._tracer.trace_file(code.co_filename)
        return code

    def _can_patch(self) -> bool:
        if self._get_cell is None and sys.implementation.name == "cpython":
            try:
                from ctypes import c_char
            except ImportError:
                return False
            self._get_cell = (c_char * 2).from_address
        return self._get_cell is not None

    def _activate_markers(self, code: CodeType) -> CodeType:
        recorder = self._recorder if self._recorder and self._recorder.get_recorded_path(code.co_filename) else None
        constants = tuple(
            self._activate_markers(constant)
            if isinstance(constant, CodeType)
            else self._active_marker
            if _is_marker(constant)
            else create_marker(recorder)
            if recorder and isinstance(constant, bytes) and constant == RESULT_MARKER
            else constant
            for constant in code.co_consts
        )
        # Functions that compile alike share their instructions, and each must have its own to be patched.
        return code.replace(co_consts=constants, co_code=bytes(bytearray(code.co_code)))

    def _on_marker(self, frame: FrameType) -> None:
        code, start = frame.f_code, frame.f_lasti - 2
        instructions = code.co_code
        opcodes = instructions[start], instructions[start + 2], instructions[start + BYTES_AFTER_CONSTANT]
        if self._get_cell is None or opcodes != MARKER_OPCODES or instructions[start - 2] in UNSAFE_BEFORE:
            self._record_line(frame, frame.f_lineno, _do_nothing)
            return
        cell = self._get_cell(_get_instruction_address(code) + start)
        original_bytes = bytes([MARKER_OPCODES[0], instructions[start + 1]])
        if cell.raw != original_bytes:  # Another thread was here first.
            return

        def enable(_alive: CodeType = code) -> None:
            cell.raw = original_bytes

        self._record_line(frame, frame.f_lineno, enable)
        cell.raw = JUMP_PAST


def _get_instruction_address(code: CodeType) -> int:
    """Where the instructions that the interpreter runs lie in memory."""
    if sys.version_info >= (3, 11):
        return id(code) + CodeType.__basicsize__
    return id(code.co_code) + bytes.__basicsize__ - 1


def _is_marker(constant: object) -> bool:
    return isinstance(constant, bytes) and constant == MARKER


def _is_instrumented(code: CodeType) -> bool:
    return any(map(_is_marker, code.co_consts))


def _do_nothing() -> None:
    pass
