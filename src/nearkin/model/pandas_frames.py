"""Results as pandas frames, for those who gave one. pandas is imported only by them, and pyarrow is never needed."""

import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias

import numpy as np
import polars as pl

from nearkin.runtime.arrays import Ints

Frame: TypeAlias = Any
"""A pandas DataFrame if the table that it answers was one, and otherwise a Polars DataFrame."""


def is_pandas_frame(source: Any) -> bool:
    return "pandas" in sys.modules and isinstance(source, sys.modules["pandas"].DataFrame)


@dataclass(frozen=True, eq=False)
class Origin:
    """What a result needs of the pandas frame that its rows came from."""

    rows: Ints
    """Row numbers, in order."""
    index: Any
    """Their labels."""
    dtypes: dict[str, Any]
    """By the columns' names as text."""

    @classmethod
    def of(cls, source: Any) -> Self | None:
        if not is_pandas_frame(source):
            return None
        return cls(
            np.arange(len(source)), source.index, {str(name).strip(): dtype for name, dtype in source.dtypes.items()}
        )

    def labels(self, rows: Any) -> Any:
        """The index of some rows, given by their numbers."""
        return self.index.take(np.searchsorted(self.rows, np.asarray(rows)))

    @property
    def has_own_labels(self) -> bool:
        """Whether they are anything but the rows' numbers."""
        return not (self.index.dtype.kind in "iu" and np.array_equal(self.index, self.rows))

    def keeping(self, rows: Ints, columns: list[str | None]) -> Self:
        """With nothing of other rows and columns. A category's type lists its values, so it goes too."""
        dtypes = {name: self.dtypes[name] for name in columns if name in self.dtypes}
        index = self.labels(rows)
        for method in ("remove_unused_levels", "remove_unused_categories"):
            index = getattr(index, method)() if hasattr(index, method) else index
        return type(self)(rows, index, dtypes)

    def with_rows(self, rows: Ints, added: "Origin | None", positions: Ints) -> Self | None:
        """With more rows, which are at `positions` in their own frame. If they came in none, not all have labels."""
        if not len(rows):
            return self
        if added is None:
            return None
        return replace(self, rows=np.concatenate([self.rows, rows]), index=self.index.append(added.labels(positions)))


def as_given(
    frame: pl.DataFrame, origin: Origin | None, rows: Any = None, like: Mapping[str, Any] | None = None
) -> Frame:
    """`frame`, or if there is an `origin`, the same in pandas with the labels of `rows`, or else of all its rows.

    `like` has the pandas type to give a column where its cells allow, or None.
    """
    if origin is None:
        return frame
    return to_pandas(frame, origin.index if rows is None else origin.labels(rows), like)


def to_pandas(frame: pl.DataFrame, index: Any = None, like: Mapping[str, Any] | None = None) -> Any:
    arrays = {column.name: _array(column, (like or {}).get(column.name)) for column in frame}
    return sys.modules["pandas"].DataFrame(arrays, index=index, copy=False)


def with_cells(source: Any, filled: pl.DataFrame, rows_by_position: Mapping[int, Ints]) -> Any:
    """A copy of a pandas frame, with some cells of each column as they are in `filled`, and every other untouched."""
    result = source.copy()
    for position, rows in rows_by_position.items():
        column, cells = source.iloc[:, position], filled.to_series(position).gather(rows)
        result.isetitem(position, _with_values(column, rows, cells))
    return result


def _with_values(column: Any, rows: Ints, cells: pl.Series) -> Any:
    """In the column's own type, if that holds the new cells."""
    pandas, values = sys.modules["pandas"], cells.to_list()
    if (zone := getattr(column.dtype, "tz", None)) is not None:  # such a column is read in UTC
        values = pandas.to_datetime(values, utc=True).tz_convert(zone)
    elif column.dtype == object or column.dtype == "category":
        # Cells of mixed types are read as text, so a copied one is looked up to get its type back.
        originals = {str(value): value for value in column.dropna().tolist()} if cells.dtype == pl.String else {}
        values = [originals.get(value, value) for value in values]
    array = column.array.copy()
    try:
        array[rows] = pandas.array(values, dtype=array.dtype)
    except (TypeError, ValueError):
        array = np.array(column, object)
        array[rows] = values
        return pandas.Series(array, column.index).infer_objects()
    return pandas.Series(array, column.index, column.dtype)


def _array(column: pl.Series, dtype: Any) -> Any:
    pandas = sys.modules["pandas"]
    if column.dtype.is_float() or (
        not column.has_nulls() and (column.dtype.is_integer() or column.dtype == pl.Boolean)
    ):
        array = column.to_numpy(writable=True)
    elif column.dtype.is_integer() or column.dtype == pl.Boolean:
        array = pandas.array(column.to_list(), "boolean" if column.dtype == pl.Boolean else "Int64")
    else:
        array = pandas.Series(column.to_list(), dtype=None if len(column) else object).array
    if dtype is not None and not (column.has_nulls() and isinstance(dtype, np.dtype) and dtype.kind in "biu"):
        with suppress(TypeError, ValueError):
            typed = pandas.array(array).astype(dtype)
            # A cell that the type cannot hold, such as a category that it lacks, would be lost.
            if pandas.isna(typed).sum() == column.null_count():
                return typed
    return array
