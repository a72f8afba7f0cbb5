"""One column's cells as float64: as numbers, dates, booleans or the codes of categories."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nearkin.display.messages import counted, quoted
from nearkin.runtime.arrays import Flags, Floats, Ints
from nearkin.tables.parsing.conventions import ADVICE
from nearkin.tables.parsing.dates import (
    Calendar,
    DateParts,
    iso_days,
    language_of,
    last_year_of,
    parse_declared_date,
    parse_duration,
    split_date,
    typed_days,
)
from nearkin.tables.parsing.grammar import parse
from nearkin.tables.parsing.groups import Group, grouped, largest_first
from nearkin.tables.parsing.notation import Notation
from nearkin.tables.parsing.slot import Slot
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
from nearkin.tables.parsing.tokens import NUMERAL, Split
from nearkin.tables.pool import map_columns, worth_a_query
from nearkin.tables.table import Table, column_of

PLAIN = Notation()
PERCENT = Notation((Slot(words=("%",)),))
"""Plain numbers, any of which may have a % sign."""
NO_WORDING = -1
_DOUBTS = {
    "number": f"could have a decimal comma or a thousands comma. {ADVICE['number']}",
    "date": f"could have the day or the month first. {ADVICE['date']}",
}


@dataclass(frozen=True, eq=False)
class Reading:
    """A column read as numbers or dates.

    Attributes:
        numbers: A row for each cell, and a column for each slot of the notation. It is NaN where there is none.
        stray: Which cells hold something, but no number or date.
        ambiguous: Which have two readings, as 1,234 and 01/02/2024 do, and nothing to choose between them.
        widths: Those of the ranges among `numbers`, unless the column was only cast.
        wordings: The distinct things that the cells say besides their numbers, with # for each of those.
        wording_codes: Each cell's position among them, or `NO_WORDING`. It is None if every cell has the first.
    """

    numbers: Floats
    stray: Flags
    ambiguous: Flags
    widths: Floats | None = None
    wordings: list[str] = field(default_factory=lambda: ["#"])
    wording_codes: Ints | None = None

    @property
    def values(self) -> Floats:
        """The first number of each cell, or its date."""
        return self.numbers[:, 0]

    @property
    def is_read(self) -> Flags:
        return np.asarray(~np.isnan(self.numbers).all(axis=1))

    def wording_of_rows(self) -> Ints:
        return np.where(self.is_read, 0 if self.wording_codes is None else self.wording_codes, NO_WORDING)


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
    """The `rows` of a column that a quick pass left as NaN, to be read one distinct spelling at a time."""

    def __init__(self, cells: "Cells", quick: Floats) -> None:
        self.quick, self.rows = quick, np.flatnonzero(~np.isfinite(quick))
        self.spellings = cells.spellings if len(self.rows) == len(quick) else Spellings(cells.written.gather(self.rows))

    def spread(self, of_spellings: NDArray[Any], otherwise: Floats | float) -> NDArray[Any]:
        """A value for each row of the column, given one for each spelling."""
        values = np.full(len(self.quick), otherwise, of_spellings.dtype)
        values[self.rows] = of_spellings[self.spellings.codes]
        return values

    def strays(self, is_unread: Flags) -> Flags:
        """Which of the rows that were not read hold something."""
        holds_something = np.zeros(len(self.spellings.distinct), bool)
        unread = np.unique(self.spellings.codes[is_unread[self.rows]])
        texts = self.spellings.distinct.gather(unread).to_list()
        holds_something[unread] = [plain(text).casefold() not in NO_QUANTITY for text in texts]
        return self.spread(holds_something, False)

    def reading(self, of_spellings: Floats) -> Reading:
        values = self.spread(of_spellings, self.quick)
        return Reading(values[:, None], self.strays(np.isnan(values)), np.zeros(len(values), bool))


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

    @cached_property
    def groups(self) -> list[Group]:
        """The cells by their patterns, with the largest group first. Those that were cast are a group of their own."""
        cast = np.flatnonzero(np.isfinite(self.quick))
        groups = [Group(NUMERAL, cast, self.quick[cast, None])] if len(cast) else []
        if not self.all_quick:
            rest = self._remainder
            groups += grouped(self._split, rest.spellings.codes, rest.rows, self.convention)
        return largest_first(groups)

    @property
    def pattern_count(self) -> int:
        return 1 if self.all_quick else len(self._split.patterns)

    @cached_property
    def is_mostly_cast(self) -> bool:
        return self.all_quick or bool(2 * np.isfinite(self.quick).sum() > len(self.quick))

    @cached_property
    def are_plain_numbers(self) -> bool:
        """Whether the cast has read every cell that has a number."""
        return self.all_quick or not any(parse(pattern) for pattern in self._split.patterns)

    def numbers(self, notation: Notation = PLAIN) -> Reading:
        """The column as numbers. A cell in a unit that the notation does not know is stray."""
        none = np.zeros(len(self.quick), bool)
        if self.are_plain_numbers and notation.keeps_plain_numbers():
            stray = np.isinf(self.quick) if self.all_quick else self._remainder.strays(~np.isfinite(self.quick))
            return Reading(self.quick[:, None], stray, none)
        read = notation.for_column(self.name).read(self.groups, len(self.quick))
        is_unread = np.asarray(np.isnan(read.values).all(axis=1) | np.isinf(read.values).any(axis=1))
        stray = is_unread & ~np.isnan(self.quick)
        if not self.all_quick:
            stray |= self._remainder.strays(is_unread)
        ambiguous = read.in_doubt if self.convention is None else none
        return Reading(read.values, stray, ambiguous, read.widths, read.wordings, read.wording_codes)

    def percentages(self) -> Flags:
        """Which cells are a number and a % sign."""
        marked = np.zeros(len(self.quick), bool)
        for group in () if self.are_plain_numbers else self.groups:
            amounts = PERCENT.amounts(group.pattern)
            marked[group.rows] = len(amounts) == 1 and amounts[0].last.words == ("%",)
        return marked

    def dates(self, calendar: Calendar | None = None) -> Reading:
        """The column as days since 1970."""
        if self.dtype.is_temporal():
            return self.numbers()
        if declared := self.table.date_formats.get(self.name):
            return self._each_by(lambda text: parse_declared_date(text.strip(), declared))
        rest, dates = self._dates
        by_day, by_month = np.array(list(map((calendar or Calendar()).days, dates))).reshape(-1, 2).T
        if self.convention in ("dmy", "mdy"):
            reading = rest.reading(by_day if self.convention == "dmy" else by_month)
        else:
            is_dotted = np.array([bool(parts and parts.is_dotted) for parts in dates], bool)
            reading = rest.reading(np.asarray(np.where(np.isnan(by_day), by_month, by_day)))
            reading = replace(reading, ambiguous=rest.spread((abs(by_day - by_month) > 0) & ~is_dotted, False))
        code_of = {"#": 0}
        codes = [
            code_of.setdefault(f"# {parts.remark}", len(code_of)) if parts and parts.remark else 0 for parts in dates
        ]
        return replace(reading, wordings=list(code_of), wording_codes=rest.spread(np.array(codes, np.intp), 0))

    def calendar(self, *, is_past: bool) -> Calendar:
        """That which the column's own dates show. `is_past` says that none can lie ahead."""
        rest, dates = self._dates
        names: Counter[str] = Counter()
        for parts, rows in zip(dates, rest.spellings.counts.tolist(), strict=True):
            if parts and parts.year and not parts.month.isdigit():
                names[parts.month] += rows
        calendar = Calendar(language_of(names), is_dotted=any(parts.is_dotted for parts in dates if parts))
        short_years = {int(parts.year) for parts in dates if parts and len(parts.year) == 2}
        full_years = {int(parts.year) for parts in dates if parts and len(parts.year) == 4}
        if len(rest.rows) < len(rest.quick):
            days = np.floor([np.fmin.reduce(rest.quick), np.fmax.reduce(rest.quick)]).astype(np.int64)
            full_years |= set((days.astype("M8[D]").astype("M8[Y]").astype(int) + 1970).tolist())
        if not (short_years or full_years):
            return calendar
        return replace(calendar, last_year=last_year_of(short_years, full_years, is_past=is_past))

    def durations(self) -> Reading:
        """The column as days. A plain number is no duration, since it has no unit."""
        if self.dtype.is_temporal():
            return self.numbers()
        return self._each_by(lambda text: parse_duration(plain(text).casefold()))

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

    def check(self, reading: Reading, kind: str, *, strict: bool = False) -> None:
        """Refuse a cell that is infinite or has two readings. Only if `strict` is a stray word an error too."""
        if reading.stray.any() and (infinite := np.isinf(self.quick) | np.isinf(reading.numbers).any(axis=1)).any():
            raise self.error(infinite, f"is not a finite {kind}. Correct it or leave the cell empty.")
        if strict and reading.stray.any():
            raise self.error(reading.stray, f"is not a {kind}. Correct it or leave the cell empty.")
        if reading.ambiguous.any():
            raise self.error(reading.ambiguous, _DOUBTS[kind])

    def error(self, wrong: Flags, complaint: str) -> ValueError:
        """About the first of the `wrong` cells."""
        index, count = int(wrong.argmax()), int(wrong.sum())
        others = f" The column has {counted(count, 'such cell')}." * (count > 1)
        return ValueError(f"{self.table.place(index, self.name)}: {quoted(self.written[index])} {complaint}{others}")

    def _by_key(self, value: Callable[[str], float]) -> Floats:
        values = np.array([np.nan if key is None else value(key) for key in self.spellings.keys], float)
        return values[self.spellings.codes]

    def _each_by(self, read: Callable[[str], float]) -> Reading:
        rest = _Remainder(self, np.full(len(self.quick), np.nan))
        return rest.reading(np.array(list(map(read, rest.spellings.written)), float))

    @cached_property
    def _remainder(self) -> _Remainder:
        return _Remainder(self, self.quick)

    @cached_property
    def _split(self) -> Split:
        return Split(self._remainder.spellings.written)

    @cached_property
    def _dates(self) -> tuple[_Remainder, list[DateParts | None]]:
        if self.dtype.is_temporal():
            quick = self.quick
        else:
            quick = iso_days(self.written) if worth_a_query(len(self.quick)) else np.full(len(self.quick), np.nan)
        rest = _Remainder(self, quick)
        return rest, list(map(split_date, rest.spellings.normalized))
