"""Installs the hooks of an interactive run, including its debugger."""

from __future__ import annotations

import functools
import os
import sys

from ..imports import call_after_import

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# The debugger attaches when one of these is imported, which is before the project's own modules.
RUNNER_MODULES = ("_pytest.config", "unittest", "django")


def install_interactive_hooks(root: str, options: dict[str, Any]) -> None:
    """`options` is the `interactive` field of the engine's run request."""
    debugger = options.get("debugger")
    debugger_name = debugger["name"] if debugger else None

    def hook_pytest(config_module: object) -> None:
        from .pytest_plugin import InteractivePlugin, install_plugin

        install_plugin(config_module, InteractivePlugin(root, options["testIds"], debugger_name))

    call_after_import("_pytest.config", hook_pytest)
    if debugger_name == "pdb":
        call_after_import("unittest", _trace_test_methods)
    elif debugger:
        for name in RUNNER_MODULES:
            call_after_import(name, lambda _: _wait_for_debugpy(debugger["packagePath"], debugger["portFile"]))


@functools.lru_cache(maxsize=None)
def _wait_for_debugpy(package_path: str, port_file: str) -> None:
    """Listens once per process, appends the port to `port_file`, and blocks until the editor has attached."""
    environment = dict(os.environ)
    # The adapter is a Python subprocess, which must not load the probe or the project's modules.
    os.environ.pop("PYTHONPATH", None)
    os.environ["PYDEVD_DISABLE_FILE_VALIDATION"] = "1"
    sys.path.insert(0, os.path.dirname(package_path))
    try:
        debugpy: Any = __import__("debugpy")
        debugpy.configure(subProcess=False)
        _, port = debugpy.listen(("127.0.0.1", 0))
    finally:
        sys.path.remove(os.path.dirname(package_path))
        os.environ.update(environment)
    with open(port_file, "a", encoding="ascii") as file:
        file.write(f"{port}\n")
    debugpy.wait_for_client()


def _trace_test_methods(unittest: Any) -> None:
    """Starts pdb at the first line of each test method, as pytest's `--trace` does."""
    call_test_method = unittest.TestCase._callTestMethod

    def call_in_pdb(case: object, method: Any) -> None:
        import pdb

        call_test_method(case, method if "_pytest.config" in sys.modules else lambda: pdb.runcall(method))

    unittest.TestCase._callTestMethod = call_in_pdb
