"""Records lines through sys.monitoring, on Python 3.12 and later."""

from __future__ import annotations

import sys

from ..values.monitor import monitor_results

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Callable

    from ..project import Project
    from ..values.recorder import Recorder
    from .attribution import CoverageAttributor

# The two ids that Python reserves for no kind of tool.
UNRESERVED_TOOL_IDS = (4, 3)


def monitor_lines(attributor: CoverageAttributor, project: Project, recorder: Recorder | None) -> None:
    monitoring = sys.monitoring
    events, disable = monitoring.events, monitoring.DISABLE
    tool = next(tool_id for tool_id in UNRESERVED_TOOL_IDS if monitoring.get_tool(tool_id) is None)
    enable_callbacks: dict[int, Callable[[], None]] = {}
    # Bound now, since the callbacks also run while the interpreter tears its modules down.
    get_frame, set_local_events = sys._getframe, monitoring.set_local_events

    def on_start(code: CodeType, _offset: int) -> object:
        if id(code) not in enable_callbacks and project.get_relative_path(code.co_filename):
            local_events = events.LINE | (get_result_events(code) if get_result_events else 0)

            def enable() -> None:
                # Unlike restart_events, this costs nothing in any other code.
                set_local_events(tool, code, 0)
                set_local_events(tool, code, local_events)

            enable_callbacks[id(code)] = enable
            set_local_events(tool, code, local_events)
        return disable

    def on_line(code: CodeType, line: int) -> object:
        attributor.record_line(get_frame(1), line, enable_callbacks[id(code)])
        return disable

    monitoring.use_tool_id(tool, "uptrial")
    monitoring.register_callback(tool, events.PY_START, on_start)
    monitoring.register_callback(tool, events.LINE, on_line)
    get_result_events = monitor_results(recorder, tool) if recorder else None
    monitoring.set_events(tool, monitoring.get_events(tool) | events.PY_START)
