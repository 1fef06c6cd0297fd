"""Limits pytest's collection to the selected tests, and sets its options for a debugger."""

from __future__ import annotations

from pluggy import HookimplMarker

from ..pytest_plugin import _get_test_id

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Generator

hook = HookimplMarker("pytest")


def install_plugin(config_module: Any, plugin: InteractivePlugin) -> None:
    get_config = config_module.get_config

    def get_config_with_plugin(*args: Any, **options: Any) -> Any:
        # Only the first configuration is the runner's. A later one belongs to a pytest that a test starts.
        config_module.get_config = get_config
        config = get_config(*args, **options)
        config.pluginmanager.register(plugin)
        return config

    config_module.get_config = get_config_with_plugin


class InteractivePlugin:
    def __init__(self, root: str, test_ids: list[str], debugger_name: str | None) -> None:
        self._root = root
        self._test_ids = set(test_ids)
        self._scopes = {test_id.replace("::", ".").strip(".") + "." for test_id in test_ids}
        self._debugger_name = debugger_name

    @hook(hookwrapper=True)
    def pytest_cmdline_main(self, config: Any) -> Generator[None, Any, None]:
        # Neither debugger reaches the workers of pytest-xdist.
        if self._debugger_name and hasattr(config.option, "numprocesses"):
            config.option.numprocesses, config.option.dist, config.option.tx = 0, "no", []
        yield

    @hook(tryfirst=True)
    def pytest_configure(self, config: Any) -> None:
        if self._debugger_name == "pdb":
            config.option.usepdb = config.option.trace = True

    @hook(trylast=True)
    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        """Deselects a function's other parameters, unless a selected id is not found, such as a random one."""
        item_ids = [_get_test_id(item.nodeid).replace(self._root, "<root>") for item in items]
        unmatched_functions = {test_id.partition("[")[0] for test_id in self._test_ids.difference(item_ids)}
        items[:] = [
            item
            for item, test_id in zip(items, item_ids)
            if test_id in self._test_ids or test_id.partition("[")[0] in unmatched_functions
        ]

    @hook(tryfirst=True)
    def pytest_make_collect_report(self, collector: Any) -> object:
        """Reports a module without selected tests as empty, so that it is not imported."""
        node_id: str = collector.nodeid
        if not node_id.endswith(".py") or node_id.endswith("__init__.py"):
            return None
        prefix = node_id[: -len("py")].replace("/", ".")
        is_selected = any(scope.startswith(prefix) for scope in self._scopes)
        # pytest rejects a node id on its command line that it does not find.
        if is_selected or any("::" in str(argument) for argument in collector.config.args):
            return None
        runner: Any = __import__("_pytest.runner").runner
        return runner.CollectReport(node_id, "passed", None, [])
