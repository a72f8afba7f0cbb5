"""The Polars types that a model keeps, and how their cells go into a file or a pickle."""

from typing import Any

import polars as pl

# The types that a column keeps, each with the attributes that it is made from.
_PLAIN = ["String", "Categorical", "Boolean", "Date", "Time", "Float16", "Float32", "Float64", "Null"]
_WHOLE = [f"{sign}Int{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64, 128)]
STORED_TYPES: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(_PLAIN + _WHOLE, ()),
    "Datetime": ("time_unit", "time_zone"),
    "Duration": ("time_unit",),
    "Decimal": ("precision", "scale"),
    "Enum": ("categories",),
}


def to_list(column: pl.Series) -> tuple[list[Any], pl.DataType]:
    """A column for a pickle. Polars' own form hangs after a fork, and may carry the text of rows that were dropped."""
    return column.cast(carrier(column.dtype)).to_list(), column.dtype


def from_list(cells: list[Any], dtype: pl.DataType) -> pl.Series:
    return pl.Series(cells, dtype=carrier(dtype)).cast(dtype)


def storable(column: pl.Series) -> pl.Series:
    """The column, or its text if a file cannot keep its type."""
    return column if type_name(column.dtype) in STORED_TYPES else as_text(column)


def carrier(dtype: pl.DataType) -> pl.DataType:
    """A type that goes to text and back without loss. Times and booleans go as the numbers that stand for them."""
    if dtype.is_temporal() or dtype == pl.Boolean:
        return pl.Int64()
    return dtype if dtype.is_numeric() else pl.String()


def type_name(dtype: pl.DataType) -> str:
    return type(dtype).__name__


def as_text(column: pl.Series) -> pl.Series:
    return pl.Series([None if cell is None else str(cell) for cell in column.to_list()], dtype=pl.String)
