"""Imports dotted names. Takes a results path and a timeout per name as arguments, and a JSON list on standard input.

One JSON line is appended for each name, in order, so a crash or a hang costs only the name that caused it.
"""

from __future__ import annotations

import faulthandler
import functools
import json
import os
import sys
import types
import warnings

from .deprecations import is_deprecation


class MissingError(Exception):
    """The name does not exist. The message is the library's own."""


def get_member(owner: object, owner_name: str, name: str) -> object:
    try:
        return getattr(owner, name)
    except (AttributeError, ImportError) as error:
        if isinstance(owner, types.ModuleType):
            if isinstance(error, ModuleNotFoundError):
                raise
            return import_module(f"{owner_name}.{name}", str(error))
        if isinstance(owner, type) and not instances_may_have(owner, name):
            raise MissingError(str(error)) from None
        raise


def import_module(name: str, error_message: str = "") -> object:
    try:
        __import__(name)
    except ModuleNotFoundError as error:
        if error.name == name:
            raise MissingError(error_message or str(error)) from None
        raise
    return sys.modules[name]


def instances_may_have(owner: type, name: str) -> bool:
    for base in owner.__mro__:
        members = vars(base)
        if name in members or "__getattr__" in members or name in getattr(base, "__annotations__", ()):
            return True
        if any(isinstance(value, types.FunctionType) and name in value.__code__.co_names for value in members.values()):
            return True
    return False


@functools.lru_cache(maxsize=None)
def resolve_name(dotted: str) -> tuple[object, str]:
    """The object, and the deprecation that reaching it gave."""
    owner_name, _, name = dotted.rpartition(".")
    if name == "__main__":
        raise LookupError("Importing it would run a program.")
    owner, inherited = resolve_name(owner_name) if owner_name else (None, "")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        value = get_member(owner, owner_name, name) if owner_name else import_module(name)
    # A warning from a module's own imports is not about this name.
    imported = isinstance(value, types.ModuleType)
    relevant = [warning for warning in caught if warning.filename == __file__ or not imported]
    messages = [str(warning.message) for warning in relevant if is_deprecation(warning.category, str(warning.message))]
    return value, messages[-1] if messages else inherited


def look_up_name(dotted: str) -> dict[str, str]:
    try:
        message = resolve_name(dotted)[1]
    except MissingError as error:
        return {"state": "missing", "message": str(error)}
    except BaseException as error:
        return {"state": "unknown", "message": f"{type(error).__name__}: {error}"}
    return {"state": "present", "message": message} if message else {"state": "present"}


def main(results_path: str, timeout_seconds: str) -> None:
    with open(results_path, "a", encoding="ascii") as results:
        for name in json.load(sys.stdin):
            faulthandler.dump_traceback_later(float(timeout_seconds), exit=True)
            print(json.dumps(look_up_name(name)), file=results, flush=True)
    os._exit(0)  # A library's threads must not keep the process alive.


if __name__ == "__main__":
    main(*sys.argv[1:])
