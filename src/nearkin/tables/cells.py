"""One column's cells as float64: as numbers, dates, booleans or the codes of categories."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nearkin.tables.dates import Dates, parse_dates, typed_days
from nearkin.tables.names import quoted
from nearkin.tables.numbers import Numbers, marks_shown, parse_numbers
from nearkin.tables.spellings import NO_QUANTITY, Spellings, positions_in
from nearkin.tables.table import Table, column_of

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

TRUTH = {"true": 1, "t": 1, "yes": 1, "y": 1, "1": 1, "false": 0, "f": 0, "no": 0, "n": 0, "0": 0}


@dataclass(frozen=True)
class Reading:
    """A column read as numbers or dates.

    `values` is NaN where a cell is missing or `stray`, which means that it holds something else. An `unsure` cell,
    such as 1,234 or 01/02/2024, has two readings and nothing to choose between them.
    """

    values: Floats
    stray: Mask
    unsure: Mask


def is_text(dtype: pl.DataType) -> bool:
    return dtype in (pl.String, pl.Categorical, pl.Enum, pl.Null)


def is_comparable(dtype: pl.DataType) -> bool:
    return is_text(dtype) or dtype.is_numeric() or dtype.is_temporal() or dtype == pl.Boolean


def plain_numbers(columns: Sequence[pl.Series], decimal: str | None) -> Floats:
    """The cells of these columns that are numbers beyond doubt, and NaN for the rest, in one pass over all of them.

    For most tables this is all the parsing there is. `Cells` looks only at what it leaves.
    """
    frame = pl.DataFrame({str(position): column for position, column in enumerate(columns)})
    # One expression for each type is much cheaper to plan than one for each column.
    dtypes = set(frame.dtypes)
    numbers = frame.with_columns(_plain_number(pl.col(dtype), dtype, decimal) for dtype in dtypes)
    return numbers.to_numpy(order="fortran", writable=True)


def _plain_number(column: pl.Expr, dtype: pl.DataType, decimal: str | None) -> pl.Expr:
    if dtype.is_temporal():
        return typed_days(column, dtype)
    if not is_comparable(dtype):
        return column.is_null().cast(pl.Float64) * np.nan
    if is_text(dtype):
        column = column.cast(pl.String).str.strip_chars()
        if decimal == ",":
            # A point may group thousands here, so a cell that has one is spoiled and left for a closer look.
            column = column.str.replace(".", "?", literal=True).str.replace(",", ".", literal=True)
    return column.cast(pl.Float64, strict=False)


class Cells:
    """One column of a table, given its `plain_numbers`. What one reading works out, the next reuses."""

    def __init__(self, table: Table, name: str, plain: Floats, decimal: str | None) -> None:
        self.table, self.name, self.plain, self.decimal = table, name, plain, decimal
        self.written = column_of(table.cells, name)
        self.dtype = self.written.dtype

    @cached_property
    def spellings(self) -> Spellings:
        return Spellings(self.written)

    def numbers(self, unit: str = "") -> Reading:
        """The column as numbers, which may be followed by `unit` or by the unit that ends the column's name."""
        if not is_text(self.dtype) or not self._rest.any():
            return Reading(self.plain, np.isinf(self.plain), np.zeros(len(self.plain), bool))
        parsed, named_unit = self._parsed, self.name.lower().strip(" )]").replace("_", " ").replace("(", " ")
        units = ["", unit, *named_unit.replace("[", " ").split()[1:][-1:]]
        point, comma = parsed.with_point, parsed.with_comma
        unsure = np.isfinite(point) & np.isfinite(comma) & (point != comma)
        mark = self._decimal_mark() if unsure.any() else None
        values = np.where(np.isnan(point) | (unsure & (mark == ",")), comma, point)
        values[~parsed.units.is_in(units).to_numpy()] = np.nan
        # With nothing to go by, 1.234 is what it is in every programming language. 1,234 could be either.
        return self._reading(
            self._rest, self._rest_spellings, values, unsure & (mark is None) & (abs(point) > abs(comma))
        )

    def usual_unit(self) -> str:
        """The unit that follows most of the column's cells, or ""."""
        if not is_text(self.dtype) or not self._rest.any():
            return ""
        units = Spellings(self._parsed.units)
        counts = np.bincount(units.codes, self._rest_spellings.counts) * (units.written != "").to_numpy()
        filled = len(self.plain) - self._rest_spellings.counts[self._no_quantity(self._rest_spellings)].sum()
        return str(units.written[int(counts.argmax())]) if 2 * counts.max() > filled else ""

    def dates(self, day_first: bool | None) -> Reading:
        """The column as days since 1970. `day_first` is the order to use if the column does not show its own."""
        if self.dtype.is_temporal():
            return self.numbers()
        dates, shown = self._dates, self.day_first()
        order = day_first if shown is None else shown
        values = dates.day_first if order else dates.month_first
        unsure = (order is None) & (dates.day_first != values) & ~np.isnan(np.fmax(dates.day_first, values))
        values = np.where(unsure, np.fmax(dates.day_first, values), values)
        return self._reading(np.ones(len(self.plain), bool), self.spellings, values, unsure)

    def day_first(self) -> bool | None:
        """Whether the column's dates put the day before the month. None if they do not show it."""
        if not is_text(self.dtype):
            return None
        sample = self._sample()
        return (self._dates if sample is None else parse_dates(Spellings(sample).tidy)).order_shown()

    def booleans(self) -> Floats:
        """The column as 1 and 0. A word that is neither yes nor no is missing."""
        if self.dtype == pl.Boolean:
            return self.plain
        truth = self.spellings.keys.replace_strict(TRUTH, default=None, return_dtype=pl.Float64)
        return truth.to_numpy()[self.spellings.codes]

    def codes(self, categories: pl.Series) -> Floats:
        """Each cell's position among `categories`, or -1 if it is none of them."""
        keys = self.spellings.keys
        return np.where(keys.is_null().to_numpy(), np.nan, positions_in(keys, categories))[self.spellings.codes]

    def checked(self, reading: Reading, kind: str, advice: str = "") -> Floats:
        """The values of `reading`, unless a cell is not a `kind` or can be read in two ways."""
        if reading.stray.any():
            index = int(reading.stray.argmax())
            finite = "finite " if np.isinf(self.plain[index]) else ""
            raise self.error(index, f"is not a {finite}{kind}. Correct it or leave the cell empty{advice}.")
        if reading.unsure.any():
            doubt = {
                "number": "could have a decimal comma or a thousands comma. Write it as 1.234 or 1234.",
                "date": "could have the day or the month first. Write the dates as 2024-01-31.",
            }
            raise self.error(int(reading.unsure.argmax()), doubt[kind])
        return reading.values

    def error(self, index: int, complaint: str) -> ValueError:
        return ValueError(f"{self.table.place(index, self.name)}: {quoted(self.written[index])} {complaint}")

    @cached_property
    def _rest(self) -> Mask:
        return ~np.isfinite(self.plain)

    @cached_property
    def _rest_spellings(self) -> Spellings:
        return self.spellings if self._rest.all() else Spellings(self.written.filter(self._rest))

    @cached_property
    def _parsed(self) -> Numbers:
        return parse_numbers(self._rest_spellings.tidy)

    @cached_property
    def _dates(self) -> Dates:
        return parse_dates(self.spellings.tidy)

    def _sample(self) -> pl.Series | None:
        sample = self.table.sample
        return None if sample is None or sample is self.table.cells else column_of(sample, self.name)

    def _decimal_mark(self) -> str | None:
        sample = self._sample()
        shown = marks_shown((self.written if sample is None else sample).cast(pl.String))
        return shown.pop() if len(shown) == 1 else self.decimal

    @staticmethod
    def _no_quantity(spellings: Spellings) -> Mask:
        return spellings.tidy.is_in(NO_QUANTITY).to_numpy()

    def _reading(self, rows: Mask, spellings: Spellings, values: Floats, unsure: Mask) -> Reading:
        """Spread what was read from the distinct spellings of `rows` back over the column."""
        reading = Reading(self.plain.copy(), np.zeros_like(rows), np.zeros_like(rows))
        reading.values[rows] = values[spellings.codes]
        reading.stray[rows] = (~np.isfinite(values) & ~self._no_quantity(spellings))[spellings.codes]
        reading.unsure[rows] = unsure[spellings.codes]
        return reading
