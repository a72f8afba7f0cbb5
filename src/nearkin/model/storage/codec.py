"""Frozen dataclasses as JSON and arrays, and back.

A dataclass needs only an entry in `names` to be stored. Its annotations say what each field may hold, and on reading
nothing else is built or accepted. Floats must be finite, unless an array is `Annotated[..., "NaN"]`. A field that the
file lacks takes its default. Last, the record's `is_sound()` is called, if it has one.
"""

import math
from dataclasses import fields, is_dataclass
from functools import cache
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np

from nearkin.model.storage.members import read_array, require, write_array
from nearkin.model.storage.names import STORED_NAMES

# An array of up to this many values is written into the JSON, so that a wide table does not make thousands of members.
_INLINE = 256


def store(value: Any, path: str, members: dict[str, bytes]) -> Any:
    """`value` as JSON-safe data. Its large arrays are added to `members`, under names that start with `path`."""
    if is_dataclass(value):
        name, attributes = _names(type(value))
        return {name: {key: store(getattr(value, own), f"{path}/{key}", members) for key, own in attributes.items()}}
    if isinstance(value, np.ndarray):
        if value.dtype == object or (value.size <= _INLINE and np.isfinite(value).all()):
            return {"dtype": value.dtype.name, "shape": list(value.shape), "values": value.ravel().tolist()}
        members[f"{path}.npy"] = write_array(value)
        return {}
    if isinstance(value, str):
        return value
    if isinstance(value, tuple | dict):
        items = value.items() if isinstance(value, dict) else value
        return [store(item, f"{path}/{position}", members) for position, item in enumerate(items)]
    return value.item() if isinstance(value, np.generic) else value


def restore(hint: Any, data: Any, path: str, members: dict[str, bytes]) -> Any:
    """The reverse of `store`, for a value of the type `hint`."""
    origin, arguments = get_origin(hint), get_args(hint)
    if origin in (Union, UnionType):
        return _first_that_fits(arguments, data, path, members)
    if isinstance(hint, type) and is_dataclass(hint):
        return _record(hint, data, path, members)
    if origin in (tuple, dict):
        return origin(_items(hint, data, path, members))
    if origin is Literal:
        require(data in arguments, f"{path} has an unknown value")
    elif origin is not None:
        return _array(hint, data, path, members)
    elif hint is float:
        require(type(data) in (int, float) and math.isfinite(data), f"{path} is no finite number")
    else:
        require(type(data) is hint, f"{path} has the wrong type")
    return data


def _first_that_fits(hints: tuple[Any, ...], data: Any, path: str, members: dict[str, bytes]) -> Any:
    for hint in hints:
        try:
            return restore(hint, data, path, members)
        except ValueError:
            continue
    raise ValueError(f"{path} is none of its types")


def _record(kind: type, data: Any, path: str, members: dict[str, bytes]) -> Any:
    name, attributes = _names(kind)
    hints = _hints(kind)
    require(isinstance(data, dict) and data.keys() == {name}, f"{path} is no {name}")
    values = {}
    for key, part in data[name].items():
        attribute = attributes[key]
        values[attribute] = restore(hints[attribute], part, f"{path}/{key}", members)
    record = kind(**values)
    require(not hasattr(record, "is_sound") or record.is_sound(), f"{path} is not sound")
    return record


def _items(hint: Any, data: Any, path: str, members: dict[str, bytes]) -> list[Any]:
    """The items of a tuple, or the (key, value) pairs of a dict."""
    require(isinstance(data, list), f"{path} is no list")
    arguments = get_args(hint)
    if get_origin(hint) is dict:
        hints = [tuple[arguments]] * len(data)  # type: ignore[valid-type]
    elif arguments[-1] is ...:
        hints = [arguments[0]] * len(data)
    else:
        hints = list(arguments)
    items = enumerate(zip(hints, data, strict=True))
    return [restore(own, item, f"{path}/{position}", members) for position, (own, item) in items]


def _names(record: type) -> tuple[str, dict[str, str]]:
    """A class's stored name, and the attribute behind each stored field."""
    name, *keys = STORED_NAMES[record].split()
    return name, dict(zip(keys, (part.name for part in fields(record)), strict=True))


@cache
def _hints(record: type) -> dict[str, Any]:
    return get_type_hints(record, include_extras=True)


def _array(hint: Any, data: Any, path: str, members: dict[str, bytes]) -> Any:
    require(isinstance(data, dict), f"{path} is no array")
    if not data:
        array = read_array(members[f"{path}.npy"])
    else:
        dtype, values = np.dtype(data["dtype"]), data["values"]
        require(dtype.kind in "biuf" or (dtype.kind == "O" and set(map(type, values)) <= {str, type(None)}), path)
        array = np.array(values, dtype).reshape(data["shape"])
    named = _scalar_type(hint) or np.generic
    # Unsigned 64-bit numbers would turn into floats beside other whole numbers.
    unsigned = named is np.integer and array.dtype == np.uint64
    require(np.issubdtype(array.dtype, named) and not unsigned, f"{path} has the wrong type")
    if array.dtype.kind == "f":
        allowed = ~np.isinf(array) if get_origin(hint) is Annotated else np.isfinite(array)
        require(allowed.all(), f"{path} is not finite")
    return array


@cache
def _scalar_type(hint: Any) -> Any:
    """The NumPy type that an array's annotation names, if any."""
    named = get_origin(hint) or hint
    if isinstance(named, type) and issubclass(named, np.generic):
        return named
    return next(filter(None, map(_scalar_type, get_args(hint))), None)
