"""How one column is compared, and how its cells become features.

Most columns are one feature. One whose cells hold more has companions, which are further features that are read from
the same cells:

    the column                      its companions
    a number, `8 GB | 128 GB SSD`   its other numbers, the widths of its ranges, and a category for its wording
    a date, `3 May 2004 (UK)`       a category for its wording
    a category, `1st class`         its numbers, which give it an order
    a text, `3.7L V6 engine`        those of its numbers that have a unit
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nearkin.display.messages import quoted
from nearkin.runtime.arrays import Floats
from nearkin.tables.parsing.cells import PLAIN, Cells, Reading
from nearkin.tables.parsing.conventions import CHOICES
from nearkin.tables.parsing.dates import Calendar
from nearkin.tables.parsing.notation import Notation
from nearkin.tables.parsing.spellings import Spellings, is_comparable, is_text
from nearkin.tables.schema import percentages
from nearkin.tables.schema.embeddings import read_embeddings
from nearkin.tables.schema.places import RANGES
from nearkin.tables.schema.texts import digests, read_texts
from nearkin.tables.table import Table

Kind = Literal["number", "date", "boolean", "category", "text", "embedding", "latitude", "longitude"]

# What a wording says before its first number, and in brackets.
_REMARKS = re.compile(r"^[^#]*| \([^)]*\)")


@dataclass(frozen=True)
class Column:
    """A feature: a column that is compared, or a companion of one.

    Attributes:
        name: As in the training table. A companion has one such as "fee (unit)".
        kind: Dates are compared as days since 1970, and booleans as 1 and 0.
        categories: Their names in lower case and without spaces, sorted. A cell's code is its position here. A
            companion has its column's wordings, commonest first, and then its `words`.
        unit: The word in which numbers are counted, such as "mm".
        day_first: How the training table wrote dates such as 01/02/2024, if it showed that.
        fractions: Whether its numbers were all between -1 and 1, as percentages are when stored. None if some
            were a little larger.
        decimal: The decimal mark that the training table wrote them with, if it showed one.
        duration: Whether they are durations, in days.
        forced: Whether the user asked for this text, so that it counts whether or not it helps; or for
            these numbers, so that a stray word is an error.
        length: How many numbers each list of an embedding has, or how much of a text is compared, if not all.
        longitude: The column that goes with this latitude.
        notation: How its cells write their numbers. A companion goes by that of its column.
        words: Those that recur in place of a number or a date, such as NEW among ratings, spelled as categories are.
        part_of: For a companion, the name of its column.
        same: Whether only rows that match in it are neighbors.
        calendar: How its cells write their dates.
        slot: Which of the notation's numbers it is.
        is_width: Whether it is the width of that number's range, and not the middle.
    """

    name: str
    kind: Kind
    categories: tuple[str, ...] = ()
    unit: str = ""
    day_first: bool | None = None
    fractions: bool | None = False
    decimal: str | None = None
    duration: bool = False
    forced: bool = False
    length: int = 0
    longitude: str | None = None
    notation: Notation | None = None
    words: tuple[str, ...] = ()
    part_of: str | None = None
    same: bool = False
    calendar: Calendar | None = None
    slot: int = 0
    is_width: bool = False

    @property
    def written_as(self) -> str:
        """The kind, but "number" for either half of a place, and "text" for a number that is read from text."""
        if self.notation and self.notation.in_text and self.kind == "number":
            return "text"
        return "number" if self.kind in RANGES else self.kind

    @property
    def is_wide(self) -> bool:
        """Whether a cell is more than one float can hold, so that its feature is a digest."""
        return self.kind in ("text", "embedding")

    @property
    def convention(self) -> str | None:
        """The decimal mark or the date order of the training table."""
        if self.day_first is None:
            return self.decimal
        return "dmy" if self.day_first else "mdy"

    @property
    def takes_estimates(self) -> bool:
        """Whether any number can be written as a whole cell of the column, which is then one amount in one unit.

        Any other column is filled by copying a cell. No number makes a cell of `4WD`, `126/83`, or dollars and yen.
        """
        return self.written_as == "number" and not self.part_of and (self.notation or PLAIN).is_one_amount

    def with_unit(self, number: str) -> str:
        """A number, already formatted, with the column's currency or unit: `$1,200`, `-$5` or `86 m²`."""
        template = self.notation.slots[self.slot].template if self.notation and self.kind == "number" else "{}"
        if number.startswith(("-", "+")) and not template[0].isalpha():
            return number[0] + template.replace("{}", number[1:], 1)
        return template.replace("{}", number, 1)

    def gains_by_quick_pass(self, dtype: pl.DataType) -> bool:
        """Whether `read` uses the `quick_numbers` of cells of this type."""
        return not self.part_of and (self.written_as == "number" or not is_text(dtype))

    @cached_property
    def keeps_plain_numbers(self) -> bool:
        """Whether a cell that is a finite number and no more has that for its feature, with no need to `read` it."""
        is_plain = self.kind == "number" and not (self.duration or self.part_of or self.unit == "%")
        return is_plain and (self.notation or PLAIN).keeps_plain_numbers()

    def read(self, cells: Cells, companions: Sequence[Self] = ()) -> list[Floats]:
        """The features of `cells`, which are this column in some table: its own, and then those of `companions`."""
        cells.table.require_values(cells.name)
        if self.is_wide:
            own = digests(self.read_wide(cells.table, cells.name))
            return [own, *self.read_companions(cells, companions)]
        self._check_type(cells)
        if self.kind in ("boolean", "category"):
            own = cells.booleans() if self.kind == "boolean" else cells.codes(self.codes)
            return [own, *self.read_companions(cells, companions)]
        reading = self.reading(cells)
        self._check_values(cells, reading)
        return [self.part_in(reading), *self.read_companions(cells, companions, reading)]

    def read_companions(self, cells: Cells, companions: Sequence[Self], reading: Reading | None = None) -> list[Floats]:
        """The features of this column's `companions`, from any `reading` that has been made of the cells."""
        if not companions:
            return []
        reading = reading or self.reading(cells)
        features = [companion.part_in(reading) for companion in companions]
        if self.words:  # which are the last categories of the last companion
            strays = Spellings(cells.written.gather(np.flatnonzero(reading.stray)))
            codes = [companions[-1].codes[key] if key in self.words else np.nan for key in strays.keys]
            features[-1][reading.stray] = np.array(codes, float)[strays.codes]
        return features

    def reading(self, cells: Cells) -> Reading:
        """The numbers or dates in the cells."""
        if self.kind == "date":
            return cells.dates(self.calendar)
        if self.duration:
            return cells.durations()
        reading = cells.numbers(self.notation or PLAIN)
        return self.adjusted(cells, reading) if self.written_as == "number" else reading

    def adjusted(self, cells: Cells, reading: Reading) -> Reading:
        """A reading of numbers on the scale of the training table, and with none for any of the column's `words`."""
        if self.unit == "%" and not self.fractions:
            percentages.refuse_bare_fractions(cells, reading)
        elif not (self.unit or any((self.notation or PLAIN).slots[0].currencies)):
            had_fractions = self.fractions or (self.fractions is None and cells.table.sheet is not None)
            if had_fractions or not self.forced:
                reading = percentages.without_percent_signs(cells, reading, had_fractions=had_fractions)
        if any(character.isdigit() for word in self.words for character in word):
            is_word = np.array([key in self.words for key in cells.spellings.keys], bool)[cells.spellings.codes]
            numbers = np.where(is_word[:, None], np.nan, reading.numbers)
            reading = replace(reading, numbers=numbers, stray=reading.stray | is_word)
        return reading

    def part_in(self, reading: Reading) -> Floats:
        """This feature's part of a reading: a number, a width, or the code of a wording."""
        if self.kind == "category":
            codes = np.array([*map(self._code_of_wording, reading.wordings), np.nan])
            return codes[reading.wording_of_rows()]
        values = reading.numbers[:, self.slot]
        if self.is_width:
            values = np.where(np.isnan(values), np.nan, 0 if reading.widths is None else reading.widths[:, self.slot])
        return np.where(np.isinf(values), np.nan, values) if self.part_of else values

    def strays(self, cells: Cells, reading: Reading | None = None) -> Counter[str]:
        """The cells that are read as missing although they hold something, as written."""
        strays = Spellings(cells.written.gather(np.flatnonzero((reading or self.reading(cells)).stray)))
        found = zip(strays.written, strays.keys, strays.counts.tolist(), strict=True)
        return Counter({text: count for text, key, count in found if key not in self.words})

    def read_wide(self, table: Table, name: str) -> NDArray[Any]:
        """The texts or the vectors in the column that `table` calls `name`."""
        table.require_values(name)
        read = read_embeddings if self.kind == "embedding" else read_texts
        return read(table, name, self.length)

    @cached_property
    def codes(self) -> dict[str, int]:
        """Each category's code."""
        return {name: code for code, name in enumerate(self.categories)}

    def is_sound(self) -> bool:
        """Whether the fields agree with each other, which those from a damaged file may not."""
        has_fitting_length = self.length > 0 if self.kind == "embedding" else self.length == 0 or self.kind == "text"
        return (
            self.decimal in (None, *CHOICES["number"])
            and len(set(self.categories)) == len(self.categories)
            and bool(self.categories) == (self.kind == "category")
            and has_fitting_length
            and (self.longitude is None or self.kind == "latitude")
            and (self.part_of is None or self.kind in ("category", "number"))
            and self.slot >= 0
            and (self.part_of is not None or self.slot < len((self.notation or PLAIN).slots))
        )

    def _code_of_wording(self, wording: str) -> float:
        """A wording that training lacked counts as the first that is most like it, or else as missing."""
        if wording in self.codes:
            return self.codes[wording]
        bare = _without_remarks(wording)
        words = _words_of(bare)
        for is_alike in (bare.__eq__, lambda name: words == _words_of(name), lambda name: words <= _words_of(name)):
            for name, code in self._bare_wordings.items():
                if is_alike(name):
                    return code
        return np.nan

    @cached_property
    def _bare_wordings(self) -> dict[str, int]:
        """The code of each wording without its remarks. One that has none comes before one that has."""
        wordings = [name for name in self.categories if "#" in name.split()]
        codes: dict[str, int] = {}
        for name in sorted(wordings, key=lambda name: name != _without_remarks(name)):
            codes.setdefault(_without_remarks(name), self.codes[name])
        return dict(sorted(codes.items(), key=lambda pair: pair[1]))

    def _check_type(self, cells: Cells) -> None:
        """A typed date or duration would pass for a number of days, so it is refused where it has no place."""
        kind, fits = self.written_as, is_comparable(cells.dtype)
        if self.duration:
            kind, fits = "duration", fits and cells.dtype not in (pl.Date, pl.Datetime)
        elif kind == "number":
            fits = fits and not cells.dtype.is_temporal()
        if not fits:
            raise ValueError(f"{cells.table.name}: column {quoted(cells.name)} holds {cells.dtype}, not a {kind}")

    def _check_values(self, cells: Cells, reading: Reading) -> None:
        if self.written_as == "text":
            return
        kind = "duration such as 1:30" if self.duration else self.written_as
        cells.check(reading, kind, strict=self.forced or self.duration)
        if self.kind in RANGES:
            low, high = RANGES[self.kind]
            beyond = (reading.values < low) | (reading.values > high)
            if beyond.any():
                problem = f"is not a {self.kind}, from {low} to {high}. Correct it or leave the cell empty."
                raise cells.error(beyond, problem)


def _without_remarks(wording: str) -> str:
    return _REMARKS.sub("", wording)


def _words_of(wording: str) -> set[str]:
    """Without its numerals and signs."""
    return {word for word in wording.split() if word[0].isalpha()}
