"""Turns exceptions into what Uptrial shows and searches: an error, frames and a readable traceback."""

from __future__ import annotations

import re
import traceback
from opcode import opmap

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import TracebackType
    from typing import Dict, Iterator

    Failure = Dict[str, object]

_RUNNER = r"[\\/](?:_pytest|pluggy|unittest|uptrial_probe)[\\/]\w+(?:[\\/]\w+)?\.py|<frozen importlib[\w.]*>"
_RUNNER_FILE = re.compile(f"(?:{_RUNNER})$")
_RUNNER_ENTRY = re.compile(rf'^  File "[^"\n]*(?:{_RUNNER})", line .*\n(?:    .*\n)*', re.MULTILINE)
_TEST_DEFINITION = re.compile(rb"^[ \t]*(?:async )?def test", re.MULTILINE)
MAX_FRAME_COUNT = 60
MAX_CAUSE_COUNT = 10
MAX_ERROR_CHARACTERS = 2000
MAX_OUTPUT_CHARACTERS = 8000


def describe_error(error: BaseException, output: str = "", captured_output: str = "") -> Failure:
    """`output` is the runner's own rendering of the error, where it has one."""
    chain = list(_iterate_causes(error))
    primary = next((cause for cause in chain if not _is_wrapper(cause)), error)
    frames = [frame for cause in chain for frame in _iterate_frames(cause)]
    if len(frames) > MAX_FRAME_COUNT:
        del frames[MAX_FRAME_COUNT // 3 : -MAX_FRAME_COUNT * 2 // 3]
    output = output or "".join(traceback.format_exception(type(primary), primary, primary.__traceback__))
    return {**create_failure(_format_error(primary), output, captured_output), "frames": frames}


def create_failure(error: str, output: str = "", captured_output: str = "") -> Failure:
    """A failure of which only text is known."""
    readable = strip_runner_frames(truncate_text(output, 20 * MAX_OUTPUT_CHARACTERS))
    return {
        "error": truncate_text(error, MAX_ERROR_CHARACTERS),
        "frames": [],
        "output": truncate_text(readable, MAX_OUTPUT_CHARACTERS) + captured_output,
    }


def strip_runner_frames(traceback_text: str) -> str:
    return _RUNNER_ENTRY.sub("", traceback_text)


def truncate_text(text: str, max_length: int) -> str:
    """Drops the middle, cutting only between words, since half a secret would not be recognised and redacted."""
    if len(text) <= max_length:
        return text
    head, tail = text[: max_length // 2], text[-max_length // 2 :]
    ends = [tail.find(space) for space in " \n" if space in tail]
    return f"{head[: max(head.rfind(' '), head.rfind(chr(10)), 0)]}\n[…]\n{tail[min(ends, default=len(tail)) :]}"


def count_tests(filename: str) -> int:
    """About how many tests a module that did not load would have had."""
    try:
        with open(filename, "rb") as file:
            return len(_TEST_DEFINITION.findall(file.read()))
    except OSError:
        return 0


def _format_error(error: BaseException) -> str:
    try:
        message = str(error)
    except Exception:
        message = ""
    return f"{type(error).__name__}: {message}" if message else type(error).__name__


def _is_wrapper(error: BaseException) -> bool:
    return type(error).__name__ in {
        "CollectError",
        "ConftestImportFailure",
        "MultipleDoctestFailures",
        "UnexpectedException",
        "UsageError",
    }


def _iterate_causes(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(MAX_CAUSE_COUNT):
        if error is None:
            return
        yield error
        error = error.__cause__ or _find_nested_error(error) or (error.__context__ if _is_translation(error) else None)


def _find_nested_error(error: BaseException) -> BaseException | None:
    """The first error that a group or a doctest's failure carries."""
    for name in ("exceptions", "failures", "exc_info"):
        try:
            return next(cause for cause in getattr(error, name) if isinstance(cause, BaseException))
        except Exception:
            continue
    return None


def _is_translation(error: BaseException) -> bool:
    """Whether a handler raised this itself. An error in a fallback is not caused by what the handler caught."""
    caught = error.__context__ and error.__context__.__traceback__
    entries = list(_iterate_entries(error.__traceback__))
    if not caught or not entries or error.__suppress_context__:
        return False
    frame, offset = entries[-1].tb_frame, entries[-1].tb_lasti
    return frame is caught.tb_frame and frame.f_code.co_code[offset : offset + 1] == bytes([opmap["RAISE_VARARGS"]])


def _iterate_entries(entry: TracebackType | None) -> Iterator[TracebackType]:
    while entry is not None:
        yield entry
        entry = entry.tb_next


def _iterate_frames(error: BaseException) -> Iterator[tuple[str, int, str]]:
    for entry in _iterate_entries(error.__traceback__):
        code = entry.tb_frame.f_code
        if not _RUNNER_FILE.search(code.co_filename):
            yield code.co_filename, entry.tb_lineno or 0, code.co_name
    if isinstance(error, SyntaxError) and isinstance(error.filename, str) and isinstance(error.lineno, int):
        yield error.filename, error.lineno, "<module>"
