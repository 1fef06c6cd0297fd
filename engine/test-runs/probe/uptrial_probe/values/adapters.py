"""The adapters for known types, by top-level package and class name."""

from __future__ import annotations

import sys
from _blake2 import blake2b
from itertools import islice

from .encoder import LITERAL, MAX_ITEM_COUNT, OPAQUE, encode_fields, get_class_name, get_fields
from .http_adapters import encode_request, encode_response

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .encoder import Adapter, Encoder

MAX_ROW_COUNT = 20
MAX_COLUMN_COUNT = 40
MAX_SUMMARIZED_SIZE = 200_000
MAX_BINARY_BYTES = 1_000_000
NAN = f"{LITERAL}nan"


def encode_sequence(encoder: Encoder, value: Any, base: Any) -> object:
    return encoder.encode_items(base.__iter__(value), base.__len__(value))


def encode_set(encoder: Encoder, value: Any, base: Any) -> object:
    if base.__len__(value) > MAX_ITEM_COUNT:
        return f"{LITERAL}<set of {base.__len__(value)} items>"
    return sorted(map(encoder.encode_value, base.__iter__(value)), key=repr)


def encode_bytes(encoder: Encoder, value: Any, base: Any) -> object:
    content = bytes(base.__getitem__(value, slice(MAX_BINARY_BYTES)))
    try:
        return encoder.encode_value(content.decode())
    except UnicodeDecodeError:
        return f"{LITERAL}<{base.__len__(value)} bytes, digest {blake2b(content, digest_size=6).hexdigest()}>"


def encode_time(encoder: Encoder, value: Any, base: Any) -> object:
    if get_class_name(type(value)) == "NaTType":
        return NAN
    zone = base.tzinfo.__get__(value) if hasattr(base, "tzinfo") else None
    return OPAQUE if zone is not None and encoder.table.is_project_class(type(zone)) else base.isoformat(value)


def encode_string_form(encoder: Encoder, value: Any, base: Any) -> object:
    """For a library type whose `__str__` is pure, but may call methods that a project's subclass overrides."""
    return OPAQUE if encoder.table.is_project_class(type(value)) else encoder.encode_value(base.__str__(value))


def encode_exception(encoder: Encoder, error: Any, _base: object = None) -> object:
    """A library's messages are reworded between versions, so only a project's exception includes its arguments."""
    name = LITERAL + get_class_name(type(error))
    if not encoder.table.is_project_class(type(error)):
        return name
    return [name, encoder.encode_value(BaseException.__dict__["args"].__get__(error))]


def encode_scalar(encoder: Encoder, value: Any, base: Any) -> object:
    dtype = base.dtype.__get__(value)
    if dtype.kind in "mM":
        return encoder.encode_value(base.astype(value, f"{dtype.kind}8[us]").item())
    item = base.item(value)
    return encoder.encode_value(float(f"{item:.5g}") if dtype.kind == "f" and dtype.itemsize < 8 else item)


def encode_array(encoder: Encoder, value: Any, base: Any) -> object:
    array = base.view(value, base)
    return {"shape": list(array.shape), **_describe_array(encoder, array, MAX_ITEM_COUNT)}


def _describe_array(encoder: Encoder, array: Any, item_count: int) -> dict[str, object]:
    """The first `item_count` items. The aggregates reveal a change in the remaining ones."""
    numpy = sys.modules["numpy"]
    is_numpy = type(array) is numpy.ndarray
    items = array.flat[:item_count] if is_numpy else islice(array, item_count)
    description: dict[str, object] = {"dtype": str(array.dtype), "values": list(map(encoder.encode_value, items))}
    if is_numpy and array.dtype.kind in "biuf" and item_count < array.size <= MAX_SUMMARIZED_SIZE:
        with numpy.errstate(all="ignore"):
            description["nan_count"] = int((array != array).sum())
            total = float(numpy.nansum(numpy.abs(array), dtype="f8"))
        description["absolute_sum"] = encoder.encode_value(float(f"{total:.5g}") if array.itemsize < 8 else total)
    return description


def _describe_column(encoder: Encoder, array: Any) -> dict[str, object]:
    column: dict[str, Any] = _describe_array(type(encoder)(encoder.table), array, MAX_ROW_COUNT)
    # Which marker represents a missing value depends on the dtype.
    column["values"] = [NAN if item is None else item for item in column["values"]]
    return column


def encode_table(encoder: Encoder, value: Any, base: Any) -> object:
    if type(value) is not base:
        return OPAQUE
    if value.ndim == 1:
        columns = {"values": _describe_column(encoder, value._values)}
    else:
        columns = {
            str(encoder.encode_value(name)): _describe_column(encoder, value._get_column_array(index))
            for index, name in enumerate(value.columns[:MAX_COLUMN_COUNT])
        }
    index = encoder.encode_value(value.index[:MAX_ROW_COUNT].tolist())
    return {"shape": list(value.shape), "index": index, "columns": columns}


def _register(adapter: Adapter, *names: str) -> dict[str, Adapter]:
    return dict.fromkeys(names, adapter)


ADAPTERS: dict[str, Adapter] = {
    "builtins.dict": lambda encoder, value, _: encoder.encode_entries(dict.items(value)),
    "builtins.str": lambda encoder, value, _: encoder.encode_value(str.__str__(value)),
    "builtins.int": lambda encoder, value, _: encoder.encode_value(int.__int__(value)),
    "builtins.float": lambda encoder, value, _: encoder.encode_value(float.__float__(value)),
    "builtins.BaseException": encode_exception,
    "decimal.Decimal": lambda _, value, base: LITERAL + base.__str__(value),
    "enum.Enum": lambda encoder, value, _: encoder.encode_value(get_fields(value)["_value_"]),
    "numpy.generic": encode_scalar,
    "numpy.ndarray": encode_array,
    "pandas.NAType": lambda *_: NAN,
    **_register(encode_sequence, "builtins.list", "builtins.tuple", "collections.deque"),
    **_register(encode_set, "builtins.set", "builtins.frozenset"),
    **_register(encode_bytes, "builtins.bytes", "builtins.bytearray"),
    **_register(encode_time, "datetime.datetime", "datetime.date", "datetime.time"),
    **_register(encode_string_form, "datetime.timedelta", "uuid.UUID", "pathlib.PurePath", "fractions.Fraction"),
    "httpx2.URL": encode_string_form,
    **_register(encode_string_form, "httpx.URL", "yarl.URL", "pydantic._BaseUrl", "pydantic_core.Url"),
    **_register(encode_fields, "pydantic.BaseModel", "django.Model", "types.SimpleNamespace", "argparse.Namespace"),
    **_register(encode_table, "pandas.DataFrame", "pandas.Series"),
    **_register(encode_request, "httpx.Request", "httpx2.Request", "requests.PreparedRequest"),
    **_register(encode_response, "httpx.Response", "requests.Response", "starlette.Response"),
    **_register(encode_response, "django.HttpResponse", "werkzeug.Response", "httpx2.Response"),
}
