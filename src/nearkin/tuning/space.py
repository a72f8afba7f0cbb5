"""The coordinates in which rows are compared. Each comes from one column, so a distance can be shared among columns."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nearkin.runtime.arrays import Floats, Ints
from nearkin.runtime.threads import run_all, spans

MISSING, UNSEEN = -2, -1
"""Where a category's table keeps these two."""

# Rows placed at a time: more would leave the cache, fewer would pay NumPy's cost per call too often.
_BLOCK_ROWS = 1 << 13


@dataclass(frozen=True, eq=False)
class Number:
    """Places a number by curves that are straight between knots and flat beyond them.

    The first coordinate also gets (value - center) / spread, so a value far from the data stays far.
    """

    center: float
    spread: float
    knots: Floats
    table: Floats
    """Shaped (coordinate, knot + 1): each curve's heights, and then where a missing cell lies."""

    def place(self, values: Floats, out: Floats) -> None:
        out[0] = (values - self.center) / self.spread
        if len(self.knots):
            out[0] += np.interp(values, self.knots, self.table[0, :-1])
            for coordinate in range(1, len(out)):
                out[coordinate] = np.interp(values, self.knots, self.table[coordinate, :-1])
        np.copyto(out, self.table[:, -1:], where=np.isnan(values))


@dataclass(frozen=True, eq=False)
class Category:
    """Places a category by looking it up."""

    table: Floats
    """Shaped (coordinate, code + 2): each category's place, and then `MISSING` and `UNSEEN`."""

    def place(self, values: Floats, out: Floats) -> None:
        known = (values >= 0) & (values < self.table.shape[1] - 2)
        out[:] = self.table[:, np.where(known, values, np.where(np.isnan(values), MISSING, UNSEEN)).astype(np.intp)]


Coding = Number | Category


@dataclass(frozen=True, eq=False)
class Space:
    """One coding a column. A column of weight 0 has no coordinate."""

    codings: tuple[Coding, ...]
    column_weights: Floats
    """How much each column counts, averaging 1. The codings already include it."""

    @cached_property
    def sources(self) -> Ints:
        """The column that each coordinate comes from."""
        return np.repeat(np.arange(len(self.codings)), [len(coding.table) for coding in self.codings])

    def transform(self, features: Floats) -> Floats:
        """The coordinates of each row of features. No row's place depends on the rows beside it."""
        if features.shape[1] != len(self.codings):
            raise ValueError(f"there are {features.shape[1]} columns, but the space was made for {len(self.codings)}")
        places = np.empty((len(features), len(self.sources)))
        starts = np.searchsorted(self.sources, np.arange(len(self.codings) + 1)).tolist()

        def place(span: slice) -> None:
            block = np.empty(places[span].shape[::-1])
            with np.errstate(over="ignore"):  # the search refuses what overflows
                for column, coding in enumerate(self.codings):
                    if len(coding.table):
                        coding.place(features[span, column].copy(), block[starts[column] : starts[column + 1]])
            places[span] = block.T

        run_all(place, spans(len(features), _BLOCK_ROWS))
        return places
