"""One column's cells as float64: as numbers, dates, booleans or the codes of categories."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from nearkin.display.messages import counted, quoted
from nearkin.runtime.arrays import Flags, Floats, Ints
from nearkin.tables.parsing.conventions import ADVICE, CHOICES
from nearkin.tables.parsing.dates import (
    DateReadings,
    iso_days,
    parse_date,
    parse_declared_date,
    parse_duration,
    typed_days,
)
from nearkin.tables.parsing.notation import NO_UNIT, Notation
from nearkin.tables.parsing.numbers import Amounts
from nearkin.tables.parsing.spellings import (
    MISSING,
    NO_QUANTITY,
    TRUTH,
    UNSEEN,
    Spellings,
    is_comparable,
    is_text,
    plain,
)
from nearkin.tables.pool import map_columns, worth_a_query
from nearkin.tables.table import Table, column_of

PLAIN, PERCENT = Notation(), Notation("%")
_DOUBTS = {
    "number": f"could have a decimal comma or a thousands comma. {ADVICE['number']}",
    "date": f"could have the day or the month first. {ADVICE['date']}",
    "fraction": "could be on either scale, since the training table has no % signs. Write it as that table does.",
    "percentage": "could be a fraction or a percentage. Write it with %, as the training table does.",
}


@dataclass(frozen=True)
class Reading:
    """A column read as numbers or dates.

    `values` is NaN where a cell is missing or `stray`, which means that it holds something else. An `ambiguous` cell,
    such as 1,234 or 01/02/2024, has two readings and nothing to choose between them.
    """

    values: Floats
    stray: Flags
    ambiguous: Flags
    units: Ints | None = None
    """For numbers with words, the position of each cell's unit in the column's notation."""


def are_fractions(values: Floats) -> bool:
    return not (np.abs(values) > 1).any()


def quick_numbers(columns: Sequence[pl.Series], conventions: Sequence[str | None], rows: int) -> Floats:
    """A matrix of the cells that are numbers beyond doubt, with NaN for the rest.

    For most tables this is all the parsing there is. `Cells` looks only at what it leaves.
    """
    numbers = np.empty((rows, len(columns)), order="F")

    def fill(position: int) -> None:
        numbers[:, position] = _quick_column(columns[position], conventions[position])

    map_columns(fill, range(len(columns)), rows)
    return numbers


def _quick_column(column: pl.Series, convention: str | None) -> Floats | float:
    dtype = column.dtype
    if is_text(dtype):
        column = (column if isinstance(dtype, pl.String) else column.cast(pl.String)).alias("")
        long = worth_a_query(len(column))
        if long and (first := column[0]) and first != first.strip():
            column = column.str.strip_chars()
        if convention == ",":
            if not long:
                return np.nan
            # A point may group thousands here, so a cell that has one is spoiled and left for a closer look.
            column = column.str.replace(".", "?", literal=True).str.replace(",", ".", literal=True)
    elif dtype.is_temporal():
        return typed_days(column.alias(""))
    elif not is_comparable(dtype):
        return np.nan
    return (column if isinstance(dtype, pl.Float64) else column.cast(pl.Float64, strict=False)).to_numpy()


class _Remainder:
    """The cells of a column that a quick pass left as NaN, to be read one distinct spelling at a time."""

    def __init__(self, cells: "Cells", quick: Floats) -> None:
        self.quick, self.rows = quick, ~np.isfinite(quick)
        self.spellings = cells.spellings if self.rows.all() else Spellings(cells.written.gather(self.rows.nonzero()[0]))

    def reading(self, values: Floats, ambiguous: Flags, units: Ints | None = None) -> Reading:
        """Spread what was read from each spelling back over the column."""
        row_units = None if units is None else np.zeros(len(self.rows), np.intp)
        reading = Reading(self.quick.copy(), np.zeros_like(self.rows), np.zeros_like(self.rows), row_units)
        if row_units is not None and units is not None:
            row_units[self.rows] = units[self.spellings.codes]
        stray = ~np.isfinite(values)
        unread = self.spellings.distinct.gather(np.flatnonzero(stray)).to_list()
        stray[stray] = [plain(text).casefold() not in NO_QUANTITY for text in unread]
        reading.values[self.rows] = values[self.spellings.codes]
        reading.stray[self.rows] = stray[self.spellings.codes]
        reading.ambiguous[self.rows] = ambiguous[self.spellings.codes]
        return reading


class Cells:
    """One column of a table, given its `quick_numbers` and its convention. Readings share what they work out."""

    def __init__(self, table: Table, name: str, quick: Floats, convention: str | None) -> None:
        self.table, self.name, self.quick, self.convention = table, name, quick, convention
        self.written = column_of(table.cells, name)
        self.dtype = self.written.dtype

    @classmethod
    def of(cls, table: Table, name: str, convention: str | None) -> Self:
        return cls(table, name, quick_numbers([table.cells[name]], [convention], len(table))[:, 0], convention)

    @cached_property
    def spellings(self) -> Spellings:
        return Spellings(self.written)

    @cached_property
    def all_quick(self) -> bool:
        """Whether `quick` is all there is to read."""
        return not is_text(self.dtype) or bool(np.isfinite(self.quick).all())

    def notation(self) -> Notation:
        """What the words beside the column's numbers mean, as far as the column itself shows."""
        if self.all_quick:
            return PLAIN
        return Notation.learn(self.amounts, self.quick[np.isfinite(self.quick)], self.name)

    @cached_property
    def amounts(self) -> Amounts:
        return Amounts(self._remainder.spellings)

    def numbers(self, notation: Notation = PLAIN, *, lenient: bool = True) -> Reading:
        """The column as numbers. A cell in a unit that is not the notation's is stray."""
        if self.all_quick:
            return Reading(self.quick, np.isinf(self.quick), np.zeros(len(self.quick), bool))
        pairs, units = notation.read(self.amounts, self.name, lenient=lenient)
        (point, comma), mark = pairs.T, self.convention
        ambiguous = np.isfinite(point) & np.isfinite(comma) & (point != comma)
        values: Floats = np.asarray(np.where(np.isnan(point) | (ambiguous & (mark == ",")), comma, point))
        # With nothing to go by, 1.234 is what it is in every programming language. 1,234 could be either.
        ambiguous &= (mark is None) & (abs(point) > abs(comma))
        return self._remainder.reading(values, ambiguous, np.where(np.isnan(values), NO_UNIT, units))

    def percentages(self) -> Flags:
        """Which cells are a number and a % sign."""
        marked = np.zeros(len(self.quick), bool)
        if not self.all_quick:
            forms = np.array([bool(form and form.after[-1] == ("%",)) for form in self.amounts.forms])
            marked[self._remainder.rows] = forms[self.amounts.form_codes][self._remainder.spellings.codes]
        return marked

    def dates(self) -> Reading:
        """The column as days since 1970."""
        if self.dtype.is_temporal():
            return self.numbers()
        rest, moments = self._dates
        by_day, by_month = np.array(moments).reshape(-1, 2).T
        if self.convention in CHOICES["date"]:
            return rest.reading(by_day if self.convention == "dmy" else by_month, np.zeros(len(moments), bool))
        return rest.reading(np.fmax(by_day, by_month), abs(by_day - by_month) > 0)

    def durations(self) -> Reading:
        """The column as days. A plain number is no duration, since it has no unit."""
        if self.dtype.is_temporal():
            return self.numbers()
        rest = _Remainder(self, np.full(len(self.quick), np.nan))
        days = np.array([parse_duration(text) for text in rest.spellings.normalized])
        return rest.reading(days, np.zeros(len(days), bool))

    def booleans(self) -> Floats:
        """The column as 1 and 0. A word that is neither yes nor no is missing."""
        return self.quick if self.dtype == pl.Boolean else self._by_key(lambda key: TRUTH.get(key, np.nan))

    def codes(self, categories: Mapping[str, int]) -> Floats:
        """Each cell's code among `categories`, or UNSEEN if it is none of them."""
        codes = self._by_key(lambda key: categories.get(key, UNSEEN))
        for marker in filter(categories.__contains__, MISSING):  # a category such as NA, for Namibia
            is_marker = np.array([text == marker for text in self.spellings.normalized], bool)
            codes[is_marker[self.spellings.codes]] = categories[marker]
        return codes

    def checked(self, reading: Reading, kind: str, *, strict: bool = False) -> Floats:
        """The values of `reading`, unless a cell can be read in two ways. Only if `strict` is a stray word an error."""
        if (infinite := reading.stray & (np.isinf(self.quick) | np.isinf(reading.values))).any():
            raise self.error(infinite, f"is not a finite {kind}. Correct it or leave the cell empty.")
        if strict and reading.stray.any():
            raise self.error(reading.stray, f"is not a {kind}. Correct it or leave the cell empty.")
        if reading.ambiguous.any():
            raise self.error(reading.ambiguous, _DOUBTS[kind])
        return reading.values

    def error(self, wrong: Flags, complaint: str) -> ValueError:
        """About the first of the `wrong` cells."""
        index, count = int(wrong.argmax()), int(wrong.sum())
        others = f" The column has {counted(count, 'such cell')}." * (count > 1)
        return ValueError(f"{self.table.place(index, self.name)}: {quoted(self.written[index])} {complaint}{others}")

    def _by_key(self, value: Callable[[str], float]) -> Floats:
        values = np.array([np.nan if key is None else value(key) for key in self.spellings.keys], float)
        return values[self.spellings.codes]

    @cached_property
    def _remainder(self) -> _Remainder:
        return _Remainder(self, self.quick)

    @cached_property
    def _dates(self) -> tuple[_Remainder, list[DateReadings]]:
        if declared := self.table.date_formats.get(self.name):
            rest = _Remainder(self, np.full(len(self.quick), np.nan))
            return rest, [parse_declared_date(text.strip(), declared) for text in rest.spellings.written]
        quick = iso_days(self.written) if worth_a_query(len(self.quick)) else np.full(len(self.quick), np.nan)
        rest = _Remainder(self, quick)
        return rest, [parse_date(text) for text in rest.spellings.normalized]
