"""Python's values, as a list or a sheet holds them: making a column of them, and writing one as text."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from typing import Any

import numpy as np
import polars as pl

from nearkin.tables.parsing.spellings import duration_text
from nearkin.tables.parsing.tokens import TWO_READINGS

LARGEST_WHOLE = 10**15
"""A sheet keeps 15 digits."""

_LIKE_THOUSANDS = re.compile(f"-?{TWO_READINGS['.']}")


@dataclass(frozen=True)
class Percentage:
    """A sheet's cell that holds 0.24 and shows 24%."""

    share: float

    def __str__(self) -> str:
        percent = float(f"{100 * self.share:.15g}")  # or 0.07 would be 7.000000000000001%
        return f"{as_written(percent)}".removesuffix(".0") + "%"


def from_objects(items: list[Any]) -> pl.Series:
    """A column of Python's values. It keeps their type if they share one."""
    kinds = set(map(type, items)) - {type(None)}
    if len(kinds) > 1 or any(issubclass(kind, np.generic | np.ndarray) for kind in kinds):
        items = list(map(_python_value, items))
        kinds = set(map(type, items)) - {type(None)}
    if kinds and kinds <= {list, tuple, np.ndarray}:
        with suppress(TypeError, ValueError, OverflowError):
            vectors = [None if item is None else pl.Series(np.array(item, np.float64)) for item in items]
            return pl.Series(vectors, dtype=pl.List(pl.Float64))
    if kinds == {date, datetime}:
        items = [datetime.combine(item, time()) if type(item) is date else item for item in items]
    has_one_type = len(kinds) <= 1 and Percentage not in kinds
    if has_one_type or kinds in ({int, float}, {date, datetime}):
        try:
            series = pl.Series(items, dtype=pl.Float64 if float in kinds else None)
            if series.dtype != pl.Object:
                return series
        except (TypeError, OverflowError, pl.exceptions.PolarsError):
            pass
    return pl.Series(list(map(as_written, items)), dtype=pl.String)


def _python_value(item: Any) -> Any:
    """NumPy's scalar as Python's, and any library's missing value as None."""
    if isinstance(item, np.ndarray):
        item = item[()]
    if isinstance(item, np.datetime64 | np.timedelta64):
        item = item.astype(f"{item.dtype.kind}8[us]")  # in nanoseconds, it would become an integer
    if isinstance(item, np.generic):
        item = item.item()
    is_missing = item is np.ma.masked or type(item).__name__ in ("NAType", "NaTType")
    return None if is_missing or (isinstance(item, float) and item != item) else item


def as_written(value: Any) -> str | None:
    """A typed value as text that has no other reading: the number 1.234 is 1.2340."""
    if value is None:
        return None
    text = duration_text(value) if isinstance(value, timedelta) else str(value)
    return f"{text}0" if isinstance(value, float) and _LIKE_THOUSANDS.fullmatch(text) else text
