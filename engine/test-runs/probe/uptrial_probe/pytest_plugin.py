"""Hooks into pytest without an option or a variable, which a pytest that a test starts would inherit."""

from __future__ import annotations

import os
import re

from pluggy import HookimplMarker

from .failures import (
    MAX_OUTPUT_CHARACTERS,
    count_tests,
    create_failure,
    describe_error,
    strip_runner_frames,
    truncate_text,
)
from .line_coverage.attribution import ExecutionUnit
from .subtests import enable_subtests, format_label

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Generator

    from .failures import Failure
    from .session import Session

    Wrapper = Generator[None, Any, None]

hook = HookimplMarker("pytest")
wrapper = hook(hookwrapper=True, tryfirst=True)

# Every test runs, regardless of the project's options. An option that no plugin has is left alone.
OPTIONS = {
    "continue_on_collection_errors": True,
    "maxfail": 0,
    "stepwise": False,
    "stepwise_skip": False,
    "stepwise_reset": False,
    "lf": False,
    "testmon": False,
    "usepdb": False,
    # The other styles parse the source of every frame, which can cost more than the tests do.
    "tbstyle": "native",
}


def install(config_module: Any, session: Session, root: str, *, keep_coverage: bool) -> None:
    get_config, determine_setup = config_module.get_config, config_module.determine_setup

    def get_config_with_probe(*args: Any, **options: Any) -> Any:
        config = get_config(*args, **options)
        if not session.is_open and not session.inside_test:
            config.pluginmanager.register(Plugin(session, keep_coverage=keep_coverage))
        return config

    def determine_setup_within_copy(*args: Any, **options: Any) -> Any:
        """The empty settings file above the copy must not become the rootdir, which would prefix test ids."""
        setup = determine_setup(*args, **options)
        if str(setup[0]) != os.path.dirname(root):
            return setup
        return determine_setup(*args, **{**options, "rootdir_cmd_arg": os.getcwd()})

    config_module.get_config, config_module.determine_setup = get_config_with_probe, determine_setup_within_copy


class Plugin:
    def __init__(self, session: Session, *, keep_coverage: bool) -> None:
        self._session = session
        self._keep_coverage = keep_coverage
        self._item: Any = None
        self._error: BaseException | None = None
        self._subtest_errors: list[BaseException] = []
        self._fixtures: dict[str, ExecutionUnit] = {}

    # Innermost, since pytest's own wrapper raises the error again, and an older pluggy then skips those around it.
    @hook(hookwrapper=True, trylast=True)
    def pytest_cmdline_parse(self) -> Wrapper:
        outcome = yield
        if outcome.excinfo:
            self._session.record_error(outcome.excinfo[1])

    @wrapper
    def pytest_load_initial_conftests(self, early_config: Any) -> Wrapper:
        # Coverage does not affect a test's outcome, and often triples its time.
        if not self._keep_coverage and getattr(early_config.known_args_namespace, "cov_source", None):
            early_config.known_args_namespace.cov_source = []
        yield

    @wrapper
    def pytest_cmdline_main(self, config: Any) -> Wrapper:
        _override_options(config.option)
        opened = self._session.open()
        outcome = yield
        if outcome.excinfo:
            self._session.record_error(outcome.excinfo[1])
        if opened:
            self._session.close()

    def pytest_internalerror(self, excinfo: Any) -> None:
        self._session.record_error(excinfo.value)

    @wrapper
    def pytest_make_collect_report(self, collector: Any) -> Wrapper:
        attributor = self._session.attributor
        filename = _get_filename(collector)
        # No test depends on the collection of a file: a passing test names its own module.
        previous = attributor.switch_unit(ExecutionUnit() if filename.endswith(".py") else attributor.current)
        outcome = yield
        attributor.switch_unit(previous)
        if outcome.excinfo or outcome.get_result().passed:
            return
        report = outcome.get_result()
        exception_info = getattr(getattr(report, "call", None), "excinfo", None)
        scope = re.sub(r"\.?__init__$", "", ".".join(_split_node_id(report.nodeid))).strip(".")
        failure = _create_report_failure(report, exception_info.value if exception_info else None)
        self._session.record_blocked_scope(
            scope, "skipped" if report.skipped else "errored", failure, count_tests(filename)
        )

    @wrapper
    def pytest_collection_modifyitems(self, items: list[Any]) -> Wrapper:
        yield
        items[:] = [item for item in items if self._session.is_selected(_get_test_id(item.nodeid))]

    def pytest_collection_finish(self, session: Any) -> None:
        self._session.record_collection(_get_test_id(item.nodeid) for item in session.items)

    @wrapper
    def pytest_runtest_protocol(self, item: Any) -> Wrapper:
        """Under xdist this runs in the workers only, and it spans all of a plugin's attempts at one test."""
        self._item, self._error = item, None
        self._session.start(_get_test_id(item.nodeid), getattr(getattr(item, "module", None), "__name__", ""))
        enable_subtests(self._session, item, self._subtest_errors)
        outcome = yield
        self._item = self._error = None
        self._subtest_errors.clear()
        if outcome.excinfo:  # pytest.exit, or an interrupt: the test never finishes.
            return
        attributor = self._session.attributor
        attributor.current.dependencies += [
            self._fixtures[name] for name in _get_fixture_names(item) if name in self._fixtures
        ]
        doctest = getattr(item, "dtest", None)
        if doctest and doctest.lineno is not None:
            attributor.add_lines(_get_filename(item), (doctest.lineno + entry.lineno + 1 for entry in doctest.examples))
        self._session.finish()

    @wrapper
    def pytest_fixture_setup(self, fixturedef: Any) -> Wrapper:
        if fixturedef.scope == "function":
            yield
            return
        attributor = self._session.attributor
        self._fixtures[fixturedef.argname] = unit = ExecutionUnit()
        previous = attributor.switch_unit(unit)
        previous.dependencies.append(unit)
        yield
        attributor.switch_unit(previous)

    @wrapper
    def pytest_runtest_makereport(self, call: Any) -> Wrapper:
        outcome = yield
        self._error = call.excinfo.value if call.excinfo else None
        if self._error is not None and not outcome.excinfo:
            _shorten_traceback(outcome.get_result().longrepr)

    @hook(trylast=True)
    def pytest_runtest_logreport(self, report: Any) -> None:
        # An error that outlived its report would keep the test's objects alive.
        error, self._error = self._error, None
        if self._item is None:
            return
        context: Any = getattr(report, "context", None)
        if hasattr(context, "msg") and hasattr(context, "kwargs"):
            outcome = "xfailed" if report.skipped and hasattr(report, "wasxfail") else report.outcome
            if outcome in {"passed", "failed", "skipped", "xfailed"}:
                failure = None if report.passed else _create_report_failure(report, error)
                self._session.record_subtest(format_label(context.msg, context.kwargs), outcome, failure)
        elif report.failed and self._is_subtest_failure(error):
            self._session.record_outcome("passed")
        elif report.failed:
            self._session.record_outcome(
                "failed" if report.when == "call" else "errored", _create_report_failure(report, error)
            )
        elif report.skipped:
            self._session.record_outcome(
                "xfailed" if hasattr(report, "wasxfail") else "skipped", _create_report_failure(report, error)
            )
        elif report.passed and report.when == "call":
            self._session.record_outcome("passed")

    def _is_subtest_failure(self, error: BaseException | None) -> bool:
        """Whether a test's failed report only repeats the failure of a subtest."""
        if error is None:
            return self._session.has_failed_subtest()
        return any(error is entry for entry in self._subtest_errors)


def _override_options(option: Any) -> None:
    for name, value in OPTIONS.items():
        if hasattr(option, name):
            setattr(option, name, value)
    # Both sides shuffle and generate alike.
    if not isinstance(getattr(option, "randomly_seed", 0), int):
        option.randomly_seed = 1
    if str(getattr(option, "random_order_seed", "")).startswith("default:"):
        option.random_order_seed = "default:1"
    if getattr(option, "hypothesis_seed", "") is None:
        option.hypothesis_seed = "1"


def _shorten_traceback(representation: Any) -> None:
    """The native style also lists pytest's own frames, which would fill the run's output."""
    for entry in getattr(getattr(representation, "reprtraceback", None), "reprentries", ()):
        entry.lines = [strip_runner_frames(text) for text in entry.lines]


def _split_node_id(nodeid: str) -> list[str]:
    address, bracket, parameters = nodeid.partition("[")
    path, *names = (name for name in address.split("::") if name != "()")
    names.insert(0, re.sub(r"\.py$", "", path.replace("/", ".")))
    names[-1] += bracket + parameters
    return names


def _get_test_id(nodeid: str) -> str:
    *scopes, name = _split_node_id(nodeid)
    return f"{'.'.join(scopes)}::{name}"


def _get_filename(node: Any) -> str:
    return str(getattr(node, "path", None) or node.fspath)


def _get_fixture_names(item: Any) -> list[str]:
    return list(getattr(item, "fixturenames", ()))


def _create_report_failure(report: Any, error: BaseException | None) -> Failure:
    if report.skipped:
        reason = report.longrepr[2] if isinstance(report.longrepr, tuple) else getattr(report, "wasxfail", "")
        frames = describe_error(error, "-")["frames"] if error else []
        return {**create_failure(str(reason) or "Expected to fail"), "frames": frames}
    captured_output = "".join(
        f"\n--- {title} ---\n{truncate_text(text, MAX_OUTPUT_CHARACTERS // 2)}" for title, text in report.sections[:6]
    )
    representation = report.longreprtext
    if error is None:
        return create_failure(representation.strip().rpartition("\n")[2], representation, captured_output)
    failure = describe_error(error, representation if report.when != "collect" else "", captured_output)
    missing_fixture = getattr(report.longrepr, "errorstring", "")
    return {**failure, "error": missing_fixture.partition("\n")[0]} if missing_fixture else failure
