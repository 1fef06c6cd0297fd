"""Converts a value to bounded JSON data, without calling project code or evaluating anything lazy.

Dispatch is on the class's MRO, and data is read through the methods of the known base class, so no override runs.
"""

from __future__ import annotations

import sys
from _weakref import ref
from itertools import islice
from types import GetSetDescriptorType, MemberDescriptorType

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable, Iterable

    from ..project import Project

    # Takes the encoder, the value, and the base class that selected the adapter.
    Adapter = Callable[["Encoder", Any, Any], object]

# Prefixes a string that is displayed without quotes, such as a date.
LITERAL = "\0"
OPAQUE = LITERAL + "<object>"
MAX_DEPTH = 8
MAX_ITEM_COUNT = 100
MAX_NODE_COUNT = 600
MAX_TEXT_CHARACTERS = 40_000
MAX_EXACT_INTEGER = 2**53
NEUTRAL_MODULES = ("builtins", "abc", "typing")

# These bypass any metaclass.
get_mro = type.__dict__["__mro__"].__get__
get_namespace = type.__dict__["__dict__"].__get__
get_class_name = type.__dict__["__name__"].__get__
_get_module_name = type.__dict__["__module__"].__get__


def get_package_name(cls: type) -> str:
    name = _get_module_name(cls)
    return name.partition(".")[0] if type(name) is str else ""


def get_fields(value: object) -> dict[str, Any]:
    """The attributes that `value` stores in its slots and its instance dictionary."""
    fields: dict[str, Any] = {}
    for base in get_mro(type(value))[:-1]:
        namespace = get_namespace(base)
        for name in list(namespace) if "__slots__" in namespace else ("__dict__",):
            descriptor = namespace.get(name)
            is_member = type(descriptor) is MemberDescriptorType
            if name == "__dict__" and (is_member or type(descriptor) is GetSetDescriptorType):
                fields.update(dict.items(descriptor.__get__(value)))
            elif is_member:
                try:
                    fields[name] = descriptor.__get__(value)
                except AttributeError:
                    continue  # The slot is empty.
    return fields


class AdapterTable:
    def __init__(self, project: Project, adapters: dict[str, Adapter]) -> None:
        self._project = project
        self._adapters = adapters
        # Keyed by id, because hashing a class calls its metaclass.
        self._cache: dict[int, tuple[Callable[[], object], Adapter | None, type]] = {}

    def find_adapter(self, cls: type) -> tuple[Adapter | None, type]:
        entry = self._cache.get(id(cls))
        if entry is None or entry[0]() is not cls:
            adapter, base = self._select_adapter(cls)
            entry = self._cache[id(cls)] = ref(cls), adapter, object if adapter is encode_fields else base
        return entry[1], entry[2]

    def is_project_class(self, cls: type) -> bool:
        filename = get_fields(sys.modules.get(_get_module_name(cls))).get("__file__")
        return type(filename) is str and bool(self._project.get_relative_path(filename))

    def _select_adapter(self, cls: type) -> tuple[Adapter | None, type]:
        bases = get_mro(cls)
        for base in bases:
            adapter = self._adapters.get(f"{get_package_name(base)}.{get_class_name(base)}")
            if adapter and not self.is_project_class(base):
                return adapter, base
        # Any other base class from a library would contribute its internal state.
        is_record = self.is_project_class(cls) and all(
            get_package_name(base) in NEUTRAL_MODULES or self.is_project_class(base) for base in bases
        )
        return (encode_fields if is_record and not issubclass(cls, type) else None), object


class Encoder:
    """Encodes one value. The limits apply to the value as a whole."""

    def __init__(self, table: AdapterTable) -> None:
        self.table = table
        self._remaining_nodes = MAX_NODE_COUNT
        self._remaining_characters = MAX_TEXT_CHARACTERS
        self._ancestors: list[int] = []

    def encode_value(self, value: Any) -> object:
        cls = type(value)
        self._remaining_nodes -= 1
        if value is None or cls is bool:
            return value
        if cls is str:
            return self._truncate_text(value)
        if cls is int:
            return value if -MAX_EXACT_INTEGER < value < MAX_EXACT_INTEGER else f"{LITERAL}{value:#x}"[:1000]
        if cls is float:
            return value if value - value == 0 else f"{LITERAL}{value}"
        ancestors = self._ancestors
        if self._remaining_nodes < 0 or len(ancestors) >= MAX_DEPTH or id(value) in ancestors:
            return OPAQUE
        ancestors.append(id(value))
        try:
            adapter, base = self.table.find_adapter(cls)
            return adapter(self, value, base) if adapter else OPAQUE
        except Exception:
            return OPAQUE  # This version of the library stores the value differently.
        finally:
            ancestors.pop()

    def encode_items(self, items: Iterable[object], item_count: int) -> list[object]:
        encoded = [self.encode_value(item) for item in islice(items, MAX_ITEM_COUNT)]
        return encoded if item_count <= MAX_ITEM_COUNT else [*encoded, f"{LITERAL}<{item_count} items>"]

    def encode_entries(self, entries: Iterable[tuple[object, object]]) -> dict[str, object]:
        named_values = {}
        for key, value in islice(entries, 10 * MAX_ITEM_COUNT):
            name = key if type(key) is str else str(self.encode_value(key)).lstrip(LITERAL)
            named_values[name] = value
        # Sorted, so that insertion order affects neither the digest nor which entries exceed the limits.
        return {name: self.encode_value(named_values[name]) for name in sorted(named_values)[:MAX_ITEM_COUNT]}

    def _truncate_text(self, text: str) -> str:
        limit = max(self._remaining_characters, 200)
        self._remaining_characters -= len(text)
        if len(text) <= limit:
            return text
        # The cut is at a separator, since part of a secret would not be redacted.
        end = max(text.rfind("\n", 0, limit), 0) or max(text.rfind(" ", 0, limit), 0)
        return f"{text[:end]}\n<truncated>"


def encode_fields(encoder: Encoder, value: object, _base: object) -> object:
    fields = [(name, field) for name, field in get_fields(value).items() if name[:1] != "_" or name == "__root__"]
    if len(fields) == 1 and fields[0][0] == "__root__":  # pydantic 2 renames it.
        fields = [("root", fields[0][1])]
    return encoder.encode_entries(fields) if fields else OPAQUE
