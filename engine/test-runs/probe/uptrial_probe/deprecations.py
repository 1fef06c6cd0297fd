"""Records every deprecation warning, from Python or from C, without changing how it is handled.

The first warning filter never applies, but is matched against each warning's message, module and category in turn.
"""

from __future__ import annotations

import atexit
import sys
import warnings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any, Callable

    from .event_log import EventLog
    from .project import Project

DEPRECATIONS = (DeprecationWarning, PendingDeprecationWarning, FutureWarning)
MAX_WARNING_COUNT = 20_000
MAX_MESSAGE_CHARACTERS = 2000


class MessagePattern:
    """Replaces a filter's regular expression. As a class, it lets copies of the filters stay equal and be pickled."""

    pattern = "(?!)"
    last: object = ""

    @classmethod
    def match(cls, text: object) -> bool:
        cls.last = text
        return True


class ModulePattern(MessagePattern):
    pass


class _CategoryObserver(type):
    listener: Callable[[type, FrameType], None] | None = None

    def __subclasscheck__(cls, category: type) -> bool:
        if _CategoryObserver.listener:
            _CategoryObserver.listener(category, sys._getframe(1))
        return False


class NeverWarning(Warning, metaclass=_CategoryObserver):
    pass


FILTER = ("default", MessagePattern, NeverWarning, ModulePattern, 0)


def watch_deprecations(log: EventLog, project: Project) -> None:
    seen: set[tuple[str, int, str]] = set()

    def on_warning(category: type, issuer: FrameType) -> None:
        message = MessagePattern.last
        if not isinstance(message, str) or len(seen) >= MAX_WARNING_COUNT or not is_deprecation(category, message):
            return
        frame = _find_causing_frame(issuer, project)
        if frame is None:
            return
        path, line = project.get_relative_path(frame.f_code.co_filename), frame.f_lineno or 0
        if (path, line, message) not in seen:
            from .failures import truncate_text

            seen.add((path, line, message))
            log.write(
                "warning",
                category=category.__name__,
                message=truncate_text(message, MAX_MESSAGE_CHARACTERS),
                path=path,
                line=line,
                issuer=issuer.f_code.co_filename,
                callee=_find_callee(issuer, frame).f_code.co_filename,
            )

    _CategoryObserver.listener = on_warning
    atexit.register(setattr, _CategoryObserver, "listener", None)
    for name in ("_filters_mutated", "_filters_mutated_lock_held"):
        if hasattr(warnings, name):
            setattr(warnings, name, _wrap_filters_mutated(getattr(warnings, name)))
    _put_filter_first()


def is_deprecation(category: type, message: str) -> bool:
    return issubclass(category, DEPRECATIONS) or "deprecat" in f"{category.__name__}{message}".lower()


def _find_causing_frame(issuer: FrameType, project: Project) -> FrameType | None:
    """The innermost project frame, unless the warning is the project's own or passes between two libraries."""
    if project.get_relative_path(issuer.f_code.co_filename):
        return None if "warn" in issuer.f_code.co_names else issuer
    frame: FrameType | None = issuer
    importing = False
    while frame is not None and not project.get_relative_path(frame.f_code.co_filename):
        importing = importing or frame.f_code.co_name == "<module>"
        frame = frame.f_back
    if frame is None or frame.f_globals.get("__name__") == "__main__":
        return None
    return None if importing and frame.f_globals.get("__name__") != ModulePattern.last else frame


def _find_callee(issuer: FrameType, caller: FrameType) -> FrameType:
    """The frame that `caller` called on the way to `issuer`, or `issuer` if they are the same frame."""
    callee = issuer
    while callee is not caller and callee.f_back is not None and callee.f_back is not caller:
        callee = callee.f_back
    return callee


def _put_filter_first() -> None:
    filters: Any = warnings.filters
    if not filters or filters[0] is not FILTER:
        filters[:] = [FILTER, *(entry for entry in filters if entry[2] is not NeverWarning)]


def _wrap_filters_mutated(filters_mutated: Callable[[], None]) -> Callable[[], None]:
    def on_filters_mutated() -> None:
        _put_filter_first()
        filters_mutated()

    return on_filters_mutated
