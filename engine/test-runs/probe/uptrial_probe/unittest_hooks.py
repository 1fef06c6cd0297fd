"""Hooks into whatever runs a unittest suite: unittest itself, Django's runner, or a project's own script."""

from __future__ import annotations

import re
import sys
import unittest

from .failures import count_tests, create_failure, describe_error
from .line_coverage.attribution import ExecutionUnit
from .subtests import record_subtest_result, record_subtest_skip

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable, Iterator

    from .failures import Failure
    from .session import Session

# How unittest names the error of a class's or a module's own fixture.
SHARED_FIXTURE = re.compile(r"(\w+) \((.*)\)")


def install(session: Session) -> None:
    run_suite, run_case = unittest.TestSuite.run, unittest.TestCase.run

    def run_with_listener(result: Any, run: Callable[[], Any]) -> Any:
        Listener(session).attach_to(result)
        outer = session.attributor.switch_unit(ExecutionUnit())
        try:
            return run()
        finally:
            session.attributor.switch_unit(outer)
            session.close()

    def watch_suite(suite: unittest.TestSuite, result: Any, *args: Any, **options: Any) -> Any:
        if not session.open():
            return run_suite(suite, result, *args, **options)
        _filter_suite(suite, session)
        session.record_collection(
            _get_test_id(test) for test in _iterate_tests(suite) if not _is_module_placeholder(test)
        )
        return run_with_listener(result, lambda: run_suite(suite, result, *args, **options))

    def watch_case(case: unittest.TestCase, result: Any = None) -> Any:
        """A runner with suites of its own, such as nose, is observed one test at a time."""
        if result is None or not session.open():
            return run_case(case, result)
        return run_with_listener(result, lambda: run_case(case, result))

    unittest.TestSuite.run = watch_suite  # type: ignore[assignment,method-assign]
    unittest.TestCase.run = watch_case  # type: ignore[assignment,method-assign]


class Listener:
    """Has the methods of a TestResult, and receives each call before the real one."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._class: type | None = None
        self._class_fixtures = ExecutionUnit()

    def attach_to(self, result: Any) -> None:
        result.failfast = False
        if getattr(result, "uptrial_listens", False):
            return
        result.uptrial_listens = True
        for name in dir(self):
            if name.startswith(("add", "start", "stop")) and hasattr(result, name):
                setattr(result, name, _chain_calls(getattr(self, name), getattr(result, name)))

    def startTest(self, test: Any) -> None:
        if _is_module_placeholder(test):
            return
        attributor = self._session.attributor
        if type(test) is not self._class:
            self._class, self._class_fixtures = type(test), attributor.current
        self._session.start(_get_test_id(test), type(test).__module__)
        attributor.current.dependencies.append(self._class_fixtures)

    def stopTest(self, _test: Any) -> None:
        self._session.finish()
        self._session.attributor.switch_unit(ExecutionUnit())

    def addSuccess(self, test: Any) -> None:
        self._record_outcome(test, "passed", None)

    def addFailure(self, test: Any, exc_info: Any) -> None:
        self._record_outcome(test, "failed", describe_error(exc_info[1]))

    def addError(self, test: Any, exc_info: Any) -> None:
        failure = describe_error(exc_info[1])
        # As with pytest, a test fails when its own body raises, and errs when what surrounds it does.
        frames: Any = failure["frames"]
        in_body = any(function == getattr(test, "_testMethodName", "") for _, _, function in frames)
        self._record_outcome(test, "failed" if in_body else "errored", failure)

    def addSubTest(self, test: Any, subtest: Any, exc_info: Any) -> None:
        if self._session.test is not None:
            record_subtest_result(self._session, subtest, exc_info)
        elif exc_info:
            self._record_outcome(test, "failed", describe_error(exc_info[1]))

    def addSkip(self, test: Any, reason: str) -> None:
        if self._session.test is None or not record_subtest_skip(self._session, test, reason):
            self._record_outcome(test, "skipped", create_failure(str(reason)))

    def addExpectedFailure(self, test: Any, exc_info: Any) -> None:
        self._record_outcome(test, "xfailed", describe_error(exc_info[1]))

    def addUnexpectedSuccess(self, test: Any) -> None:
        self._record_outcome(test, "failed", create_failure("Passed, though it is expected to fail"))

    def _record_outcome(self, test: Any, outcome: str, failure: Failure | None) -> None:
        session = self._session
        shared = None if isinstance(test, unittest.TestCase) else SHARED_FIXTURE.fullmatch(test.id())
        if failure and _is_module_placeholder(test):
            self._record_blocked_module(test._testMethodName, outcome, failure, getattr(test, "_exception", ""))
        elif failure and shared and shared[1].startswith("setUp"):
            session.record_blocked_scope(shared[2], outcome, failure, 0)
            session.attributor.switch_unit(ExecutionUnit())
        elif session.test is None:  # Some results come with no start.
            session.start(f"{shared[2]}::{shared[1]}" if shared else _get_test_id(test))
            session.record_outcome(outcome, failure)
            self.stopTest(test)
        else:
            session.record_outcome(outcome, failure)

    def _record_blocked_module(self, module: str, outcome: str, failure: Failure, error: object) -> None:
        # The loader keeps only the text of the import's traceback.
        text = str(error)
        if text:
            failure = create_failure(text.strip().rpartition("\n")[2], text)
        files = [f"{directory or '.'}/{module.replace('.', '/')}.py" for directory in sys.path]
        self._session.record_blocked_scope(
            module, "skipped" if outcome == "skipped" else "errored", failure, max(map(count_tests, files))
        )


def _chain_calls(first: Callable[..., None], second: Callable[..., Any]) -> Callable[..., Any]:
    def call(*args: Any, **options: Any) -> Any:
        first(*[*args, *options.values()][: first.__code__.co_argcount - 1])
        return second(*args, **options)

    return call


def _iterate_tests(suite: unittest.TestSuite) -> Iterator[Any]:
    for test in suite:
        if isinstance(test, unittest.TestSuite):
            yield from _iterate_tests(test)
        elif hasattr(test, "id"):
            yield test


def _filter_suite(suite: Any, session: Session) -> None:
    for test in suite._tests:
        if isinstance(test, unittest.TestSuite):
            _filter_suite(test, session)
    suite._tests[:] = [
        test
        for test in suite._tests
        if not isinstance(test, unittest.TestCase)
        or _is_module_placeholder(test)
        or session.is_selected(_get_test_id(test))
    ]


def _is_module_placeholder(test: object) -> bool:
    """The loader makes up a test for each module that it could not load."""
    return type(test).__module__ == "unittest.loader"


def _get_test_id(test: Any) -> str:
    full_name = test.id()
    scope = f"{type(test).__module__}.{type(test).__qualname__}"
    if not full_name.startswith(f"{scope}."):
        scope = full_name.rpartition(".")[0]
    return f"{scope}::{full_name[len(scope) :].lstrip('.')}"
