"""Data that is already in memory, as a Polars frame. pandas is never imported, and pyarrow is never needed."""

from collections.abc import Mapping, Sequence, Sized
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nearkin.tables import limits
from nearkin.tables.names import distinct_names, unnamed
from nearkin.tables.parsing.numbers import decimal_mark
from nearkin.tables.pool import pool_works
from nearkin.tables.table import Table

_NAME = "the table"


def from_memory(source: Any) -> Table:
    """A frame, a mapping of columns, a mapping of one row's values, a list of such rows, or a 2-D array or list."""
    named, partial = True, False
    if isinstance(source, pl.LazyFrame):
        source = source.collect()
    if _is_pandas(source) and source.ndim == 1:
        source = source.to_dict()
    if isinstance(source, Sequence) and source and all(isinstance(row, Mapping) for row in source):
        source = {name: [row.get(name) for row in source] for name in {name: 0 for row in source for name in row}}
    if isinstance(source, pl.DataFrame):
        cells = source
    elif _is_pandas(source):
        cells = _from_columns(list(source.items()))
    elif isinstance(source, Mapping):
        partial = not any(map(is_column, source.values()))
        cells = _from_columns([(name, [value] if partial else value) for name, value in source.items()])
    else:
        cells, named = _from_rows(source), False
    limits.check_shape(_NAME, *cells.shape)
    if not cells.width:
        raise ValueError("no values were given" if partial else f"{_NAME} has no columns")
    return Table(cells, np.arange(cells.height), _NAME, named=named, partial=partial, decimal=decimal_mark(cells))


def coded_categories(source: Any) -> list[str]:
    """The columns that a frame declares to be categories, although their values are numbers."""
    if isinstance(source, pl.DataFrame):
        declared = [column for column in source if column.dtype in (pl.Categorical, pl.Enum)]
    elif _is_pandas(source) and source.ndim == 2:
        kinds = {name: column.dtype for name, column in source.items()}
        declared = [to_series(kind.categories).alias(str(name)) for name, kind in kinds.items() if kind == "category"]
    else:
        return []
    numbers = {column.name: column.cast(pl.String).cast(pl.Float64, strict=False) for column in declared}
    return [name for name, column in numbers.items() if column.null_count() < len(column)]


def to_series(values: Any) -> pl.Series:
    """One column. Values of mixed types become text."""
    if isinstance(values, pl.Series):
        return values.alias("")
    if _is_pandas(values):
        if getattr(values.dtype, "tz", None) is not None:
            values = values.array.tz_convert(None)
        elif not isinstance(values.dtype, np.dtype) or values.dtype == object:
            values = values.astype(object).to_numpy(na_value=None)
    array = np.asarray(values, dtype=object if isinstance(values, Sequence) else None)
    if array.ndim != 1:
        raise ValueError(f"a column must hold one value for each row, but this has shape {array.shape}")
    if array.dtype.kind in "mM":
        return pl.Series(array.astype(f"{array.dtype.kind}8[us]"))
    if array.dtype.kind in "biuf":
        return pl.Series(_native(array).copy())
    if array.dtype.kind == "c":
        raise ValueError("Complex data not supported: a column holds complex numbers")
    return _from_objects(array.astype(str).tolist() if array.dtype.kind == "S" else array.tolist())


def _native(array: NDArray[Any]) -> NDArray[Any]:
    """Numbers in a type that Polars has. Callers copy it, so that the user's later edits do not reach a model."""
    unusual = array.dtype.kind == "f" and array.itemsize not in (4, 8)
    return array.astype(np.float64 if unusual else array.dtype.newbyteorder("="), copy=False)


def _from_objects(items: list[Any]) -> pl.Series:
    kinds = set(map(type, items)) - {type(None)}
    if len(kinds) > 1 or any(issubclass(kind, np.generic) for kind in kinds):
        items = [item.item() if isinstance(item, np.generic) else item for item in items]
        items = [None if isinstance(item, float) and np.isnan(item) else item for item in items]
        kinds = set(map(type, items)) - {type(None)}
    if len(kinds) <= 1 or kinds == {int, float}:
        try:
            series = pl.Series(items, dtype=pl.Float64 if float in kinds else None)
            if series.dtype != pl.Object:
                return series
        except (TypeError, OverflowError, pl.exceptions.PolarsError):
            pass
    return pl.Series([None if item is None else str(item) for item in items], dtype=pl.String)


def is_column(value: Any) -> bool:
    """Whether this is many values rather than one."""
    return isinstance(value, Sized) and not isinstance(value, str | bytes)


def _is_pandas(source: Any) -> bool:
    return hasattr(source, "isna") and hasattr(source, "to_numpy")


def _from_columns(columns: list[tuple[Any, Any]]) -> pl.DataFrame:
    series = [to_series(values) for _, values in columns]
    if len(lengths := {len(column) for column in series}) > 1:
        raise ValueError(f"the columns differ in length: from {min(lengths):,} to {max(lengths):,} values")
    return pl.DataFrame(dict(zip(distinct_names([str(name) for name, _ in columns]), series, strict=True)))


def _from_rows(source: Any) -> pl.DataFrame:
    array = np.asarray(source, dtype=object if isinstance(source, Sequence) else None)
    if array.ndim == 1 and any(map(is_column, array)):
        raise ValueError("the rows differ in length")
    if array.ndim > 2:
        raise ValueError(f"the array has shape {array.shape}. Give each item one row: array.reshape(len(array), -1)")
    if not array.ndim:
        raise ValueError(f"expected a path, a frame or rows of values, not {type(source).__name__}")
    array = np.atleast_2d(array)
    limits.check_shape(_NAME, *array.shape)
    if array.dtype.kind in "iuf" and array.size and pool_works():
        return pl.from_numpy(_native(array).copy("F"), unnamed(array.shape[1]), orient="row")
    return _from_columns(list(zip(unnamed(array.shape[1]), array.T, strict=True)))
