"""Reports returns and exceptions through sys.monitoring, on Python 3.12 and later."""

from __future__ import annotations

import sys

from .scope import IGNORED_FUNCTIONS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Callable

    from .recorder import RecordedFunction, Recorder

CO_OPTIMIZED = 0x1
CO_GENERATOR_OR_ASYNC_GENERATOR = 0x20 | 0x200


def monitor_results(recorder: Recorder, tool: int) -> Callable[[CodeType], int]:
    """Shares `tool` with line coverage. Returns a function that gives the local events to add for a code object."""
    monitoring = sys.monitoring
    events = monitoring.events
    line_event, return_event = events.LINE, events.PY_RETURN
    get_frame, set_local_events, record_call = sys._getframe, monitoring.set_local_events, recorder.record_call
    functions: dict[int, RecordedFunction] = {}

    def get_events(code: CodeType) -> int:
        is_function = code.co_flags & CO_OPTIMIZED and not code.co_flags & CO_GENERATOR_OR_ASYNC_GENERATOR
        is_ignored = code.co_name[0] == "<" or code.co_name in IGNORED_FUNCTIONS
        if not is_function or is_ignored or not recorder.get_recorded_path(code.co_filename):
            return 0

        def set_enabled(is_enabled: bool) -> None:
            set_local_events(tool, code, line_event | return_event if is_enabled else line_event)

        functions[id(code)] = recorder.create_function(code.co_filename, code.co_qualname, set_enabled)
        return return_event

    def on_return(code: CodeType, _offset: int, value: object) -> None:
        record_call(functions[id(code)], get_frame(1), 0, value, "return")

    def on_unwind(code: CodeType, _offset: int, error: BaseException) -> None:
        function = functions.get(id(code))
        if function and not function.is_paused and issubclass(type(error), Exception):
            frame, traceback = get_frame(1), BaseException.__dict__["__traceback__"].__get__(error)
            line = traceback.tb_lineno if traceback and traceback.tb_frame is frame else 0
            record_call(function, frame, line, error, "raise")

    monitoring.register_callback(tool, return_event, on_return)
    monitoring.register_callback(tool, events.PY_UNWIND, on_unwind)
    monitoring.set_events(tool, monitoring.get_events(tool) | events.PY_UNWIND)
    return get_events
