"""How one column is compared, and how its cells become features."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nearkin.display.messages import quoted
from nearkin.runtime.arrays import Floats
from nearkin.tables.parsing.cells import PERCENT, Cells, Reading, are_fractions
from nearkin.tables.parsing.conventions import CHOICES
from nearkin.tables.parsing.notation import Notation
from nearkin.tables.parsing.spellings import Spellings, is_comparable, is_text
from nearkin.tables.schema.embeddings import read_embeddings
from nearkin.tables.schema.places import RANGES
from nearkin.tables.schema.texts import digests, read_texts
from nearkin.tables.table import Table

Kind = Literal["number", "date", "boolean", "category", "text", "embedding", "latitude", "longitude"]


@dataclass(frozen=True)
class Column:
    """A column that is compared.

    Attributes:
        name: As in the training table.
        kind: Dates are compared as days since 1970, and booleans as 1 and 0.
        categories: Their names in lower case and without spaces, sorted. A cell's code is its position here.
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
        notation: What the words beside its numbers mean, if it had any.
        words: Those that recur in place of a number or a date, such as NEW among ratings, spelled as categories are.
        part_of: For the category that stands beside such a column, its name. The values are its units, then its words.
        same: Whether only rows that match in it are neighbors.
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

    @property
    def written_as(self) -> str:
        """The kind, but "number" for either half of a place."""
        return "number" if self.kind in RANGES else self.kind

    @property
    def is_wide(self) -> bool:
        """Whether a cell is more than one float can hold, so that its feature is a digest."""
        return self.kind in ("text", "embedding")

    @property
    def convention(self) -> str | None:
        """The decimal mark or the date order of the training table."""
        return {True: "dmy", False: "mdy", None: self.decimal}[self.day_first]

    def gains_by_quick_pass(self, dtype: pl.DataType) -> bool:
        """Whether `read` uses the `quick_numbers` of cells of this type."""
        return self.written_as == "number" or not (is_text(dtype) or self.part_of)

    def is_bare_number(self, dtype: pl.DataType) -> bool:
        """Whether those numbers are the features, if none is missing, so that there is no need to `read`."""
        return self.kind == "number" and not (self.unit or self.duration) and not dtype.is_temporal()

    def read(self, cells: Cells) -> Floats:
        """The features of `cells`, which are this column in some table."""
        cells.table.require_values(cells.name)
        if self.is_wide:
            return digests(self.read_wide(cells.table, cells.name))
        self._check_type(cells)
        match self.kind:
            case "number" | "date":
                kind = "duration such as 1:30" if self.duration else self.kind
                return cells.checked(self.reading(cells), kind, strict=self.forced or self.duration)
            case "boolean":
                return cells.booleans()
            case "category":
                return cells.codes(self._codes)
            case _:
                values, (low, high) = cells.checked(self.reading(cells), "number"), RANGES[self.kind]
                beyond = Reading(values, (values < low) | (values > high), np.zeros(len(values), bool))
                return cells.checked(beyond, f"{self.kind}, from {low} to {high}", strict=True)

    def reading(self, cells: Cells) -> Reading:
        """The cells of a column of numbers or dates."""
        if self.kind == "date":
            return cells.dates()
        return cells.durations() if self.duration else self._numbers(cells)

    def companion(self) -> "Column | None":
        """The category that tells this column's units and recurring words apart, if it has any."""
        units = self.notation.units if self.notation and self.notation.units else ("",)
        if len(units) + len(self.words) == 1:
            return None
        name = f"{self.name} ({'unit' if len(units) > 1 else 'word'})"
        return Column(name, "category", (*(f"# {unit}" for unit in units), *self.words), part_of=self.name)

    def with_companion(self, companion: "Column") -> "Column":
        """With the units and words that the companion has, some of which may have been removed from it."""
        first_word = len(companion.categories) - len(self.words)
        units = tuple(name.removeprefix("# ") for name in companion.categories[1:first_word])
        notation = self.notation and replace(self.notation, units=(*self.notation.units[:1], *units))
        return replace(self, notation=notation, words=companion.categories[first_word:])

    def companion_codes(self, cells: Cells) -> Floats:
        reading, first_word = self.reading(cells), len(self.notation.units) if self.notation else 0
        codes = np.where(np.isnan(reading.values), np.nan, 0 if reading.units is None else reading.units)
        strays = Spellings(cells.written.gather(np.flatnonzero(reading.stray)))
        of_word = {word: code for code, word in enumerate(self.words, max(first_word, 1))}
        codes[reading.stray] = np.array([of_word.get(key or "", np.nan) for key in strays.keys])[strays.codes]
        return codes

    def strays(self, cells: Cells, reading: Reading | None = None) -> Counter[str]:
        """The cells that are read as missing although they hold something, as written."""
        strays = Spellings(cells.written.gather(np.flatnonzero((reading or self.reading(cells)).stray)))
        found = zip(strays.written, strays.keys, strays.counts.tolist(), strict=True)
        return Counter({text: count for text, key, count in found if key not in self.words})

    def read_wide(self, table: Table, name: str) -> NDArray[Any]:
        """The texts or the vectors in the column that `table` calls `name`."""
        table.require_values(name)
        return (read_embeddings if self.kind == "embedding" else read_texts)(table, name, self.length)

    def is_sound(self) -> bool:
        return (
            self.decimal in (None, *CHOICES["number"])
            and len(set(self.categories)) == len(self.categories)
            and bool(self.categories) == (self.kind == "category")
            and (self.length > 0 if self.kind == "embedding" else self.length == 0 or self.kind == "text")
            and (self.longitude is None or self.kind == "latitude")
            and (self.part_of is None or self.kind == "category")
        )

    def _check_type(self, cells: Cells) -> None:
        """A typed date or duration would pass for a number of days, so it is refused where it has no place."""
        kind, fits = self.written_as, is_comparable(cells.dtype)
        if self.duration:
            kind, fits = "duration", fits and cells.dtype not in (pl.Date, pl.Datetime)
        elif kind == "number":
            fits = fits and not cells.dtype.is_temporal()
        if not fits:
            raise ValueError(f"{cells.table.name}: column {quoted(cells.name)} holds {cells.dtype}, not a {kind}")

    def _numbers(self, cells: Cells) -> Reading:
        """One value is 0.24 in a frame and 24% in a spreadsheet, so two tables may differ by a factor of 100."""
        reading = cells.numbers(self.notation or Notation(self.unit))
        may_be_fractions = self.fractions or (self.fractions is None and cells.table.sheet is not None)
        if may_be_fractions and not self.unit and (marked := cells.percentages()).any():
            # Under a name such as "rate %", the training table's 0.24 may have meant 0.24% or 24%.
            cells.checked(replace(reading, stray=np.zeros_like(marked), ambiguous=marked & ~reading.stray), "fraction")
            percent = cells.numbers(PERCENT)
            reading = replace(percent, values=np.where(marked, percent.values / 100, percent.values))
        if not self.forced and (unscaled := reading.stray & cells.percentages()).any() and not self.unit:
            cells.checked(replace(reading, ambiguous=unscaled), "fraction")
        values = reading.values
        is_bare = self.unit == "%" and 2 * cells.percentages().sum() <= np.isfinite(values).sum()
        if is_bare and not self.fractions and are_fractions(values):
            cells.checked(replace(reading, ambiguous=values % 1 > 0), "percentage")
        return replace(reading, values=self.notation.in_base(values)) if self.notation else reading

    @cached_property
    def _codes(self) -> dict[str, int]:
        return {name: code for code, name in enumerate(self.categories)}
