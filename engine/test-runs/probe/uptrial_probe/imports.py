"""Hooks into the import system."""

from __future__ import annotations

import os
import sys
from importlib.machinery import PathFinder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any, Callable, Sequence


class _Watcher:
    """Finds no module of its own; it only runs callbacks after a module is executed."""

    def __init__(self) -> None:
        self.callbacks: dict[str, list[Callable[[Any], None]]] = {}

    def find_spec(self, name: str, path: Sequence[str] | None = None, _target: object = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in self.callbacks else None
        if spec is None or spec.loader is None:
            return None
        run = spec.loader.exec_module

        def run_and_notify(module: ModuleType) -> None:
            run(module)
            for callback in self.callbacks.pop(name, ()):
                callback(module)

        # `warnings` skips frames with this file name, so an import-time warning is still attributed to the importer.
        run_and_notify.__code__ = run_and_notify.__code__.replace(co_filename="<frozen importlib._bootstrap>")
        spec.loader.exec_module = run_and_notify  # type: ignore[method-assign]
        return spec


_watcher = _Watcher()


def call_after_import(name: str, callback: Callable[[Any], None]) -> None:
    if name in sys.modules:
        callback(sys.modules[name])
        return
    _watcher.callbacks.setdefault(name, []).append(callback)
    if _watcher not in sys.meta_path:
        sys.meta_path.insert(0, _watcher)


def redirect_imports(original: str, copy: str) -> None:
    """Redirects an editable install of the checkout at `original` to `copy`."""

    def is_under(path: str, directory: str) -> bool:
        return os.path.normcase(path + os.sep).startswith(os.path.normcase(directory + os.sep))

    def redirect_path(target: Any) -> Any:
        if isinstance(target, list):
            return [redirect_path(entry) for entry in target]
        real = os.path.realpath(target)
        if not is_under(real, original) or any(is_under(real, directory) for directory in excluded_directories):
            return target
        return copy + real[len(original) :]

    # The environment, the interpreter, the cache and the probe may all lie inside the checkout.
    runtime_directories = [sys.prefix, sys.base_prefix, copy, os.path.dirname(os.path.dirname(__file__))]
    excluded_directories = [
        directory for directory in map(os.path.realpath, runtime_directories) if not is_under(original, directory)
    ]
    sys.path[:] = redirect_path(sys.path)
    for finder in sys.meta_path:
        # setuptools keeps its tables in the finder's module, and the editables package in the finder.
        module = sys.modules.get(finder.__module__) if finder.__module__.startswith("__editable__") else None
        tables = [getattr(module, "MAPPING", {}), getattr(module, "NAMESPACES", {})]
        for table in [*tables, getattr(finder, "_redirections", {})]:
            table.update({name: redirect_path(target) for name, target in table.items()})
