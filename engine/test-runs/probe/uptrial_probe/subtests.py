"""Records each subtest separately, so that one that is skipped or fails does not hide the others."""

from __future__ import annotations

from .failures import create_failure, describe_error

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Mapping

    from .session import Session


def format_label(message: object, parameters: Mapping[str, object]) -> str:
    try:
        parts = [f"{name}={value!r}" for name, value in parameters.items()]
        # A plain `object()` is unittest's sentinel for no message.
        return ", ".join(parts if message is None or type(message) is object else [str(message), *parts])
    except Exception:  # A failing `__repr__` must not fail the test.
        return ""


def record_subtest_result(session: Session, subtest: Any, exc_info: Any) -> None:
    """Takes the arguments of unittest's `addSubTest`. `exc_info` is None for a subtest that passed."""
    if exc_info:
        session.record_subtest(_get_label(subtest), "failed", describe_error(exc_info[1]))
    else:
        session.record_subtest(_get_label(subtest), "passed")


def record_subtest_skip(session: Session, test: Any, reason: str) -> bool:
    """Takes the arguments of unittest's `addSkip`. Returns False if `test` is not a subtest."""
    if type(test).__name__ != "_SubTest":
        return False
    session.record_subtest(_get_label(test), "skipped", create_failure(str(reason)))
    return True


def enable_subtests(session: Session, item: Any, subtest_errors: list[BaseException]) -> None:
    """Before pytest 9, and without pytest-subtests, a unittest `item` stops at its first skipped or failed subtest.

    The first failure is passed on to pytest, for its exit code, and is appended to `subtest_errors`.
    """
    if not hasattr(item, "addSkip") or hasattr(item, "addSubTest"):
        return
    add_test_skip = item.addSkip

    def add_subtest(test: Any, subtest: Any, exc_info: Any) -> None:
        # pytest's own skip and xfail exceptions reach unittest as errors.
        outcome = exc_info and {"Skipped": "skipped", "XFailed": "xfailed"}.get(exc_info[0].__name__)
        if outcome:
            session.record_subtest(_get_label(subtest), outcome, create_failure(str(exc_info[1])))
            return
        record_subtest_result(session, subtest, exc_info)
        if exc_info and not subtest_errors:
            subtest_errors.append(exc_info[1])
            item.addFailure(test, exc_info)

    def add_skip(test: Any, reason: str) -> None:
        if not record_subtest_skip(session, test, reason):
            add_test_skip(test, reason)

    # unittest reads `failfast` from any result that supports subtests.
    item.addSubTest, item.addSkip, item.failfast = add_subtest, add_skip, False


def _get_label(subtest: Any) -> str:
    return format_label(getattr(subtest, "_message", None), getattr(subtest, "params", {}))
