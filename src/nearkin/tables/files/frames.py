"""Data that is already in memory, as a Polars frame. pandas is never imported, and pyarrow is never needed."""

import re
from collections.abc import Mapping, Sequence, Sized
from numbers import Real
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nearkin.tables import limits
from nearkin.tables.files.values import from_objects
from nearkin.tables.names import distinct_names, name_key, unnamed
from nearkin.tables.pool import pool_works, require_pool
from nearkin.tables.table import Table

_NAME = "the table"
_PERIOD_UNITS = {"Y-DEC": "Y", "A-DEC": "Y", "M": "M", "D": "D", "min": "m", "s": "s"}


def from_memory(source: Any, embeddings: Sequence[str] = ()) -> Table:
    """A frame, a mapping of columns, a mapping of one row's values, a list of such rows, or a 2-D array or list.

    Under a name that is one of `embeddings`, a list of numbers is one value.
    """
    named, partial = True, False
    if isinstance(source, pl.LazyFrame):
        require_pool(_NAME)
        source = source.collect()
    if _is_pandas(source) and source.ndim == 1:
        source = source.to_dict()
    if isinstance(source, Sequence) and source and all(isinstance(row, Mapping) for row in source):
        names = dict.fromkeys(name for row in source for name in row)
        source = {name: [row.get(name) for row in source] for name in names}
    if isinstance(source, pl.DataFrame):
        cells = with_basic_types(source)
    elif _is_pandas(source):
        cells = _from_columns(list(source.items()))
    elif isinstance(source, Mapping):
        partial = _is_one_row(source, embeddings)
        cells = _from_columns([(name, [value] if partial else value) for name, value in source.items()])
    else:
        cells, named = _from_rows(source), False
    limits.check_shape(_NAME, *cells.shape)
    if not cells.width:
        raise ValueError("no values were given" if partial else f"{_NAME} has no columns")
    return Table(cells, np.arange(cells.height), _NAME, named=named, partial=partial, categories=_declared(source))


def lone_row(source: Any) -> dict[Any, Any] | None:
    """A dict as it is, or the only row of a list of dicts or of a frame."""
    if isinstance(source, pl.DataFrame):
        return source.row(0, named=True) if source.height == 1 else None
    if _is_pandas(source) and source.ndim == 2 and len(source) == 1 and source.columns.is_unique:
        return dict(zip(source.columns.tolist(), source.to_numpy(object)[0], strict=True))
    row = source[0] if type(source) is list and len(source) == 1 else source
    return row if type(row) is dict else None


def with_basic_types(cells: pl.DataFrame) -> pl.DataFrame:
    """A frame with Arrow's extension types as what they store, pandas' periods as text, and offsets such as +05:30
    as UTC. Polars can do little with any of them.
    """
    if not any(map(_is_unusual, cells.dtypes)):
        return cells
    return pl.DataFrame({each.name: _as_basic(each.alias("")) if _is_unusual(each.dtype) else each for each in cells})


def _is_unusual(dtype: pl.DataType) -> bool:
    zone = dtype.time_zone if isinstance(dtype, pl.Datetime) else None
    return isinstance(dtype, pl.BaseExtension) or (zone or "").startswith(("+", "-"))


def _as_basic(column: pl.Series) -> pl.Series:
    dtype = column.dtype
    if isinstance(dtype, pl.Datetime):
        return column.to_physical().cast(pl.Datetime(dtype.time_unit, "UTC"))
    assert isinstance(dtype, pl.BaseExtension)
    stored = column.ext.storage()
    frequency = re.search(r'"freq": *"(.*?)"', dtype.ext_metadata() or "")
    period_unit = _PERIOD_UNITS.get(frequency[1]) if frequency else None
    if period_unit is None:
        return stored
    text = pl.Series(stored.fill_null(0).to_numpy().astype(f"M8[{period_unit}]").astype(str))
    return text.scatter(stored.is_null().arg_true(), None)


def _is_one_row(source: Mapping[Any, Any], embeddings: Sequence[str]) -> bool:
    """Whether a mapping holds one row's values, and not columns. An embedding's column would be a list of lists."""
    if not source or not all(map(is_column, source.values())):
        return True
    keys = set(map(name_key, embeddings))
    lists = [values for name, values in source.items() if name_key(str(name)) in keys] if keys else []
    return any(isinstance(item, Real) and item == item for values in lists for item in values)


def _declared(source: Any) -> dict[str, tuple[str, ...]]:
    """The columns that a frame declares to be categories."""
    if isinstance(source, pl.DataFrame):
        return {name: () for name, dtype in source.schema.items() if dtype in (pl.Categorical, pl.Enum)}
    if _is_pandas(source) and source.ndim == 2:
        return {str(name): () for name, kind in source.dtypes.items() if kind == "category"}
    return {}


def to_series(values: Any, *, vectors: bool = False) -> pl.Series:
    """One column. Values of mixed types become text. With `vectors`, each row of a matrix is one value."""
    if isinstance(values, pl.Series):
        return values.alias("")
    if isinstance(values, np.ma.MaskedArray) and values.ndim == 1:
        return to_series(values.data).scatter(np.flatnonzero(np.ma.getmaskarray(values)), None)
    if _is_pandas(values):
        values = _from_pandas(values)
    array = np.asarray(values, dtype=object if isinstance(values, Sequence) else None)
    if vectors and array.ndim == 2:
        return pl.Series(_native(array).copy()) if array.dtype.kind in "iuf" else from_objects(list(array))
    if array.ndim != 1:
        raise ValueError(f"a column must hold one value for each row, but this has shape {array.shape}")
    if array.dtype.kind in "mM":
        return pl.Series(array.astype(f"{array.dtype.kind}8[us]"))
    if array.dtype.kind in "biuf":
        return pl.Series(_native(array).copy())
    if array.dtype.kind == "c":
        raise ValueError("Complex data not supported: a column holds complex numbers")
    return from_objects(array.astype(str).tolist() if array.dtype.kind == "S" else array.tolist())


def _from_pandas(column: Any) -> Any:
    """A pandas column in a form that NumPy reads rightly: times in UTC, and None for a missing object."""
    if getattr(column.dtype, "tz", None) is not None:
        return column.array.tz_convert(None)
    if not isinstance(column.dtype, np.dtype) or column.dtype == object:
        return column.astype(object).to_numpy(na_value=None)
    return column


def _native(array: NDArray[Any]) -> NDArray[Any]:
    """Numbers in a type that Polars has. Callers copy it, so that the user's later edits do not reach a model."""
    unusual = array.dtype.kind == "f" and array.itemsize not in (4, 8)
    return array.astype(np.float64 if unusual else array.dtype.newbyteorder("="), copy=False)


def is_column(value: Any) -> bool:
    """Whether this is many values rather than one."""
    return isinstance(value, Sized) and not isinstance(value, str | bytes) and getattr(value, "ndim", 1) > 0


def _is_pandas(source: Any) -> bool:
    return hasattr(source, "isna") and hasattr(source, "to_numpy")


def _from_columns(columns: list[tuple[Any, Any]]) -> pl.DataFrame:
    series = [to_series(values, vectors=True) for _, values in columns]
    lengths = {len(column) for column in series}
    if len(lengths) > 1:
        raise ValueError(f"the columns differ in length: from {min(lengths):,} to {max(lengths):,} values")
    return pl.DataFrame(dict(zip(distinct_names([str(name) for name, _ in columns]), series, strict=True)))


def _is_special_row(row: Any) -> bool:
    return isinstance(row, np.ndarray) and row.ndim == 1 and (np.ma.isMaskedArray(row) or row.dtype.kind in "mM")


def _from_rows(source: Any) -> pl.DataFrame:
    if isinstance(source, Sequence):  # NumPy would drop a row's mask, and turn its nanoseconds into integers
        source = np.asarray([list(row) if _is_special_row(row) else row for row in source], object)
    array = source if isinstance(source, np.ma.MaskedArray) else np.asarray(source)
    if array.ndim == 1 and any(map(is_column, array)):
        raise ValueError("the rows differ in length")
    if array.ndim > 2:
        raise ValueError(f"the array has shape {array.shape}. Give each item one row: array.reshape(len(array), -1)")
    if not array.ndim:
        raise ValueError(f"expected a path, a frame or rows of values, not {type(source).__name__}")
    array = np.atleast_2d(array)
    limits.check_shape(_NAME, *array.shape)
    if array.dtype.kind in "iuf" and array.size and not np.ma.isMaskedArray(array) and pool_works():
        return pl.from_numpy(_native(array).copy("F"), unnamed(array.shape[1]), orient="row")
    return _from_columns(list(zip(unnamed(array.shape[1]), array.T, strict=True)))
