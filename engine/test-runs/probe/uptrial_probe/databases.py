"""Gives Django's test databases names that belong to one copy, so that no database of the user's is reused or dropped.

Each server database has a record file while it exists. Run as a module, this drops those that a run left behind.
"""

from __future__ import annotations

import contextlib
import functools
import hashlib
import inspect
import os
import pickle
import socket
import sys
import tempfile

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

RECORD_SUFFIX = ".database"
# PostgreSQL truncates a name at 63 bytes, which must also fit our suffix and that of a parallel clone.
MAX_PREFIX_BYTES = 36
CONNECTION_KEYS = ("ENGINE", "NAME", "USER", "PASSWORD", "HOST", "PORT", "OPTIONS")


class DatabaseIsolation:
    def __init__(self, copy_root: str, record_directory: str) -> None:
        self._copy_root = copy_root
        self._record_directory = record_directory
        self._generated_names: set[str] = set()

    def install(self, creation_module: Any) -> None:
        creation_class = creation_module.BaseDatabaseCreation
        for method_name, wrapper in [
            ("create_test_db", self._create_database),
            ("clone_test_db", self._clone_database),
            ("destroy_test_db", self._destroy_database),
        ]:
            setattr(creation_class, method_name, _wrap_method(getattr(creation_class, method_name), wrapper))

    def _create_database(self, creation: Any, arguments: dict[str, Any], call: Callable[[], Any]) -> Any:
        name = self._rename_database(creation)
        self._generated_names.add(name)
        self._write_record(creation, name)
        arguments.update(autoclobber=True, keepdb=False)
        return call()

    def _clone_database(self, creation: Any, arguments: dict[str, Any], call: Callable[[], Any]) -> Any:
        if self._owns_database(creation):
            self._write_record(creation, creation.get_test_db_clone_settings(arguments["suffix"])["NAME"])
            arguments["keepdb"] = False
        return call()

    def _destroy_database(self, creation: Any, arguments: dict[str, Any], call: Callable[[], Any]) -> Any:
        suffix = arguments.get("suffix")
        settings = creation.get_test_db_clone_settings(suffix) if suffix else creation.connection.settings_dict
        record_path = self._get_record_path(creation, settings["NAME"])
        arguments["keepdb"] = not self._owns_database(creation)
        result = call()
        with contextlib.suppress(FileNotFoundError):
            os.remove(record_path)
        return result

    def _owns_database(self, creation: Any) -> bool:
        return str(creation.connection.settings_dict["NAME"]) in self._generated_names

    def _rename_database(self, creation: Any) -> str:
        connection = creation.connection
        name = str(creation._get_test_db_name())
        if name in self._generated_names:
            return name
        if connection.vendor == "sqlite":
            if creation.is_in_memory_db(name) or os.path.realpath(name).startswith(self._copy_root + os.sep):
                return name
            # The run's temporary directory is deleted however the run ends.
            new_name = os.path.join(tempfile.mkdtemp(), os.path.basename(name))
        else:
            # The name is stable, so the next run replaces a database that a killed trial left.
            digest = hashlib.sha256(repr((socket.gethostname(), self._copy_root, name)).encode()).hexdigest()
            prefix = name.strip('"`').encode()[:MAX_PREFIX_BYTES].decode(errors="ignore")
            new_name = f"{prefix}_uptrial_{digest[:10]}"
        connection.settings_dict["TEST"]["NAME"] = new_name
        if creation._get_test_db_name() != new_name:
            raise RuntimeError(
                f"The {connection.vendor} backend ignores TEST['NAME'], so Uptrial cannot create a separate test "
                f"database for the alias {connection.alias!r}. Pass --test-command with settings for another backend."
            )
        return new_name

    def _write_record(self, creation: Any, name: str) -> None:
        if creation.connection.vendor == "sqlite":
            return
        settings = {key: creation.connection.settings_dict[key] for key in CONNECTION_KEYS}
        try:
            record = pickle.dumps((settings, name))
        except (pickle.PicklingError, TypeError, AttributeError):
            record = pickle.dumps(({**settings, "OPTIONS": {}}, name))
        with open(self._get_record_path(creation, name), "wb") as file:
            file.write(record)

    def _get_record_path(self, creation: Any, name: str) -> str:
        digest = hashlib.sha256(repr((creation.connection.alias, name)).encode()).hexdigest()
        return os.path.join(self._record_directory, digest[:16] + RECORD_SUFFIX)


def _wrap_method(method: Callable[..., Any], wrapper: Callable[..., Any]) -> Callable[..., Any]:
    """`wrapper` gets the arguments by name, since their positions differ between Django versions."""

    @functools.wraps(method)
    def call_wrapper(creation: Any, *args: Any, **kwargs: Any) -> Any:
        bound = inspect.signature(method).bind(creation, *args, **kwargs)
        return wrapper(creation, bound.arguments, lambda: method(*bound.args, **bound.kwargs))

    return call_wrapper


def drop_databases(record_paths: list[str]) -> None:
    from importlib import import_module

    records: dict[str, Any] = {}
    for record_path in record_paths:
        with open(record_path, "rb") as file:
            records[record_path if records else "default"] = pickle.load(file)
    import_module("django.conf").settings.configure(DATABASES={alias: record[0] for alias, record in records.items()})
    django_db = import_module("django.db")
    for alias, (_, name) in records.items():
        # The record is written first, so the database may never have been created.
        with contextlib.suppress(django_db.Error):
            django_db.connections[alias].creation._destroy_test_db(name, 0)


if __name__ == "__main__":
    drop_databases(sys.argv[1:])
