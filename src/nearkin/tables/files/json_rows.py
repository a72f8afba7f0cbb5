"""JSON: a list of rows, one row to a line, or a table as pandas writes it.

A nested object's values become columns, named as in address.city.
"""

import io
import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from nearkin.tables import limits
from nearkin.tables.files.values import from_objects
from nearkin.tables.names import distinct_names, unnamed
from nearkin.tables.table import Table

_DECODER = json.JSONDecoder()
# A first row is looked for in this many bytes.
_FIRST_ROW_BYTES = 1 << 16


def read_json(data: bytes, name: str) -> Table:
    data = data.removeprefix(b"\xef\xbb\xbf").strip()
    if (cells := _flat_rows(data)) is not None:
        limits.check_shape(name, *cells.shape)
        return Table(cells, np.arange(len(cells)), name)
    try:
        rows = _rows_in(_documents(data.decode()), name)
        is_named = all(isinstance(row, dict) for row in rows)
        columns = flattened(rows if is_named else _numbered(rows, name), name)
    except (json.JSONDecodeError, UnicodeError, RecursionError) as error:
        raise ValueError(f"{name} is neither a JSON list of rows nor one JSON row to a line: {error}") from None
    cells = pl.DataFrame({column: _series(values) for column, values in columns.items()})
    return Table(cells, np.arange(len(cells)), name, named=is_named)


def flattened(rows: Sequence[Mapping[str, Any]], name: str = "the table") -> dict[str, list[Any]]:
    """The columns of some rows, in the order in which their keys first come. A row that lacks a key has None there.

    The values of a nested object are columns of their own, such as address.city. `name` is for an error.
    """
    columns = _columns(rows, "", name)
    limits.check_shape(name, len(rows), len(columns))
    return dict(zip(distinct_names([key for key, _ in columns]), (values for _, values in columns), strict=True))


def _columns(rows: Sequence[Mapping[str, Any]], prefix: str, name: str) -> list[tuple[str, list[Any]]]:
    keys = dict.fromkeys(chain.from_iterable(rows))
    limits.check_shape(name, len(rows), len(keys))
    columns = []
    for key in keys:
        values = [row.get(key) for row in rows]
        if dict not in map(type, values):
            columns.append((f"{prefix}{key}", values))
            continue
        others = [None if isinstance(value, dict) else value for value in values]
        if any(value is not None and value == value for value in others):
            columns.append((f"{prefix}{key}", others))
        columns += _columns([value if isinstance(value, dict) else {} for value in values], f"{prefix}{key}.", name)
    return columns


def _flat_rows(data: bytes) -> pl.DataFrame | None:
    """A short cut for several rows that hold only plain values, under the keys of the first. Polars is far quicker."""
    with suppress(ValueError, RecursionError, pl.exceptions.PolarsError):
        first, _ = _DECODER.raw_decode(data[:_FIRST_ROW_BYTES].decode(errors="ignore").removeprefix("[").lstrip())
        if isinstance(first, dict) and not any(isinstance(value, dict | list) for value in first.values()):
            read = pl.read_json if data.startswith(b"[") else pl.read_ndjson
            columns = read(io.BytesIO(data), infer_schema_length=None).to_dict()
            if columns.keys() == first.keys() and not any(each.dtype.is_nested() for each in columns.values()):
                return pl.DataFrame({key: columns[key] for key in first})
    return None


def _documents(text: str) -> list[Any]:
    """The one document of a file, or that of each line."""
    first, end = _DECODER.raw_decode(text)
    return [first] if end == len(text) else [json.loads(line) for line in text.split("\n") if line.strip()]


def _rows_in(documents: list[Any], name: str) -> list[Any]:
    """The rows, as objects or as lists. A lone object may be a whole table, in one of pandas' forms."""
    if len(documents) > 1:
        return documents
    [document] = documents
    if isinstance(document, list):
        return document
    data = document.get("data")
    if _is_list(data, dict) and "schema" in document:
        index = document["schema"].get("primaryKey", ()) if isinstance(document["schema"], dict) else ()
        return [{key: cell for key, cell in row.items() if key != "index" or key not in index} for row in data]
    if _is_list(data, list) and isinstance(document.get("columns"), list):
        return _with_names(data, distinct_names(list(map(str, document["columns"]))), name)
    parts = list(document.values())
    if any(_is_list(part, dict) for part in parts):
        raise ValueError(f"{name} has its rows inside a JSON object. Save the list of rows alone.")
    if len(parts) > 1 and _is_list(parts, list) and len(set(map(len, parts))) == 1:
        return _with_names(list(zip(*parts, strict=True)), list(document), name)
    if _is_list(parts, dict) and all(part.keys() == parts[0].keys() for part in parts):
        return _rows_of_grid(document)
    return documents


def _rows_of_grid(grid: dict[str, dict[str, Any]]) -> list[dict[str, Any]]:
    """The rows of an object of objects, whose outer keys are those of the columns, of the rows, or of one row."""
    parts = list(grid.values())
    turned = [{key: part[label] for key, part in grid.items()} for label in parts[0]]
    outer_keys_count_rows = all(map(str.isdigit, grid))
    inner_keys_count_rows = all(map(str.isdigit, parts[0]))
    if outer_keys_count_rows != inner_keys_count_rows:
        return parts if outer_keys_count_rows else turned
    if len(parts) == 1:
        return [grid]
    # A column has values of one type, and a table has more rows than columns.
    return min(turned, parts, key=lambda rows: (_has_mixed_column(rows), -len(rows)))


def _has_mixed_column(rows: list[dict[str, Any]]) -> bool:
    """Whether any column has both text and other values."""
    kinds = ({isinstance(row[key], str) for row in rows if row[key] is not None} for key in next(iter(rows), {}))
    return any(len(own) > 1 for own in kinds)


def _numbered(rows: list[Any], name: str) -> list[dict[str, Any]]:
    """Rows that are lists, with the names of a table that has no header."""
    if not _is_list(rows, list):
        raise ValueError(f"{name} is neither a JSON list of rows nor one JSON row to a line: not every item is a row")
    return _with_names(rows, unnamed(len(rows[0])), name)


def _with_names(rows: Sequence[Sequence[Any]], names: list[str], name: str) -> list[dict[str, Any]]:
    if any(len(row) != len(names) for row in rows):
        raise ValueError(f"the rows of {name} differ in length")
    return [dict(zip(names, row, strict=True)) for row in rows]


def _is_list(value: Any, item_type: type) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(item, item_type) for item in value)


def _series(values: list[Any]) -> pl.Series:
    """Python writes a missing cell of any type as NaN."""
    return from_objects([None if value != value else value for value in values])
