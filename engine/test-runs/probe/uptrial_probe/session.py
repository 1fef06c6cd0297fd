"""The reporting interface shared by all test runners."""

from __future__ import annotations

import atexit
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Iterable

    from .event_log import EventLog
    from .failures import Failure
    from .line_coverage.attribution import CoverageAttributor
    from .values.recorder import Recorder

# Names the running test to the processes that it starts.
TEST_VARIABLE = "UPTRIAL_PROBE_TEST"
MAX_LABEL_CHARACTERS = 500
OUTCOMES_BY_SEVERITY = ("", "passed", "xfailed", "skipped", "errored", "failed")


class Session:
    def __init__(self, log: EventLog, attributor: CoverageAttributor, only: list[str] | None) -> None:
        self.log = log
        self.attributor = attributor
        self.recorder: Recorder | None = None
        self.is_open = False
        self.test: str | None = None
        self._only = None if only is None else set(only)
        self._outcome = ""
        self._failure: Failure | None = None
        self._subtests: list[tuple[str, str, Failure | None]] = []
        self._key = os.environ.get(TEST_VARIABLE, "")
        self._started_count = 0
        self._modules: set[str] = set()
        # Whatever such a process runs, even another test runner, is part of that one test.
        self.inside_test = bool(self._key)
        self._begin_process()
        atexit.register(self._on_exit)
        if sys.platform != "win32":
            os.register_at_fork(after_in_child=self._on_fork)

    def open(self) -> bool:
        """Opens the session for a runner. Returns False for a runner nested in another."""
        if self.is_open or self.inside_test:
            return False
        self.is_open = True
        self.log.write("opened", pid=os.getpid(), installed=_list_distributions())
        return True

    def close(self) -> None:
        self.is_open = False
        self._report_modules()
        self.log.write("closed", pid=os.getpid(), installed=_list_distributions())

    def is_selected(self, test: str) -> bool:
        return self._only is None or test.partition("[")[0] in self._only

    def record_collection(self, tests: Iterable[str]) -> None:
        self.log.write("collected", ids=list(tests))
        self._report_modules()

    def start(self, test: str, module: str = "") -> None:
        self._started_count += 1
        self.test, self._outcome, self._failure = test, "", None
        self._subtests = []
        os.environ[TEST_VARIABLE] = self._key = f"{self.log.name}:{self._started_count}"
        self.attributor.start_test(module)
        self.log.write("started", id=test)
        if self.recorder and not self.inside_test:
            self.recorder.start_test(test)

    def record_outcome(self, outcome: str, failure: Failure | None = None) -> None:
        """Records a result of the running test. The most severe `outcome` wins."""
        if OUTCOMES_BY_SEVERITY.index(outcome) > OUTCOMES_BY_SEVERITY.index(self._outcome):
            self._outcome, self._failure = outcome, failure

    def record_subtest(self, label: str, outcome: str, failure: Failure | None = None) -> None:
        from .failures import truncate_text

        self._subtests.append((truncate_text(label, MAX_LABEL_CHARACTERS) or "(subtest)", outcome, failure))

    def has_failed_subtest(self) -> bool:
        return any(outcome == "failed" for _, outcome, _ in self._subtests)

    def _merge_subtests(self) -> None:
        """Appends the result of the code outside the subtests, then derives the test's outcome from all of them."""
        # unittest reports no success for a test with a skipped or failed subtest.
        self._outcome = self._outcome or "passed"
        body = ("", self._outcome, self._failure)
        any_passed = any(outcome == "passed" for _, outcome, _ in self._subtests)
        for _, outcome, failure in self._subtests:
            if outcome == "failed" or not any_passed:
                self.record_outcome(outcome, failure)
        self._subtests.append(body)

    def finish(self) -> None:
        if self.test is None or self.inside_test:
            return
        if self.recorder:
            self.recorder.finish_test(self.test)
        os.environ.pop(TEST_VARIABLE, None)
        if self._subtests:
            self._merge_subtests()
        self.attributor.finish_test(passed=self._outcome == "passed")
        self.log.write(
            "finished",
            id=self.test,
            key=self._key,
            outcome=self._outcome or "missing",
            failure=self._failure,
            subtests=[
                {"label": label, "outcome": outcome, "failure": failure} for label, outcome, failure in self._subtests
            ],
        )
        self.test = None

    def record_blocked_scope(self, scope: str, outcome: str, failure: Failure, hides: int) -> None:
        """A module or class was skipped or did not load, and so did `hides` tests that were never collected."""
        self.log.write("blocked", scope=scope, outcome=outcome, failure=failure, hides=hides)

    def record_error(self, error: BaseException) -> None:
        """Records an error raised outside any test."""
        from .failures import describe_error

        self.log.write("failed", failure=describe_error(error))

    def _report_modules(self) -> None:
        loaded = {name.partition(".")[0] for name in list(sys.modules)}
        self.log.write("modules", names=sorted(loaded - self._modules))
        self._modules |= loaded

    def _on_fork(self) -> None:
        self.inside_test = self.inside_test or self.test is not None
        if self.recorder:
            self.recorder.is_recording = False
        self._begin_process()

    def _begin_process(self) -> None:
        self.log.begin("child" if self.inside_test else "runner")
        if self.inside_test:
            self.attributor.attribute_to_test(self._key)

    def _on_exit(self) -> None:
        if self.inside_test:
            self.attributor.flush()
            self._report_modules()
        elif not self._started_count and hasattr(sys, "last_value") and sys.last_value:
            self.record_error(sys.last_value)


def _list_distributions() -> list[str]:
    """The metadata directories on the path, in the order that imports search."""
    names: list[str] = []
    for entry in sys.path:
        try:
            names += [name for name in os.listdir(entry or ".") if name.endswith((".dist-info", ".egg-info"))]
        except (OSError, TypeError):
            continue
    return names
