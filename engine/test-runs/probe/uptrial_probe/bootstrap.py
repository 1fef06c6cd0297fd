"""Installs the probe in one process."""

from __future__ import annotations

import json
import os
import sys

from .deprecations import watch_deprecations
from .event_log import EventLog
from .imports import call_after_import, redirect_imports
from .line_coverage.attribution import CoverageAttributor
from .project import Project
from .session import Session


def install_probe(directory: str) -> None:
    """`directory` contains the run's settings and event logs."""
    try:
        with open(os.path.join(directory, "settings.json"), encoding="utf-8") as file:
            settings = json.load(file)
    except OSError:
        return  # The run is over, or this process belongs to another user.
    redirect_imports(settings["original"], settings["root"])
    log = EventLog(directory)
    project = Project(settings["root"])
    session = Session(log, CoverageAttributor(log, project), settings["only"])
    watch_deprecations(log, project)
    if settings.get("values") and not session.inside_test:
        from .values.http_clients import hook_clients
        from .values.recorder import Recorder

        session.recorder = Recorder(directory, project, settings["values"])
        hook_clients(session.recorder)
    if "interactive" not in settings:
        _record_lines(session, project)
    elif not session.inside_test:
        from .interactive.hooks import install_interactive_hooks

        install_interactive_hooks(settings["root"], settings["interactive"])

    def hook_pytest(module: object) -> None:
        from .pytest_plugin import install

        install(module, session, settings["root"], keep_coverage=settings["keepCoverage"])

    def hook_unittest(_module: object) -> None:
        from .unittest_hooks import install

        install(session)

    def isolate_databases(module: object) -> None:
        from .databases import DatabaseIsolation

        DatabaseIsolation(settings["root"], directory).install(module)

    call_after_import("django.db.backends.base.creation", isolate_databases)
    if not session.inside_test:
        call_after_import("_pytest.config", hook_pytest)
        call_after_import("unittest", hook_unittest)


def _record_lines(session: Session, project: Project) -> None:
    if sys.version_info >= (3, 12):
        from .line_coverage.monitor import monitor_lines

        monitor_lines(session.attributor, project, session.recorder)
    else:
        from .line_coverage.instrumented_coverage import InstrumentedCoverage

        InstrumentedCoverage(session.attributor, project, session.recorder).install(inside_test=session.inside_test)
