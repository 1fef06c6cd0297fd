"""Records lines through sys.settrace. It slows every call, so it starts only for a file that cannot be instrumented."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

    from .attribution import CoverageAttributor


class Tracer:
    def __init__(self, attributor: CoverageAttributor) -> None:
        self._attributor = attributor
        self._files: set[str] = set()
        self._disabled: set[tuple[str, int, int]] = set()

    def trace_file(self, filename: str) -> None:
        import threading

        self._files.add(filename)
        if sys.gettrace() is None:
            threading.settrace(self._on_call)
            sys.settrace(self._on_call)

    def _on_call(self, frame: FrameType, _event: str, _argument: object) -> Any:
        return self._on_line if frame.f_code.co_filename in self._files else None

    def _on_line(self, frame: FrameType, event: str, _argument: object) -> Any:
        key = frame.f_code.co_filename, frame.f_lineno, frame.f_code.co_flags
        if event == "line" and key not in self._disabled:
            self._attributor.record_line(frame, frame.f_lineno, lambda: self._disabled.discard(key))
            self._disabled.add(key)
        return self._on_line
