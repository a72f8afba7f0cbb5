"""The encoder of categories."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from nearkin.encode.hashing import scramble
from nearkin.runtime.arrays import Floats
from nearkin.tables import UNSEEN

# A missing cell's place in a category's table. That of an unseen category is its code, which makes it the last.
_MISSING = -2
MOST_AXES = 32
"""Coordinates for one column of categories: more would keep more of them exactly equidistant, and cost memory."""


@dataclass(frozen=True, eq=False)
class Category:
    """Places a category by looking it up."""

    table: Floats
    """Shaped (coordinate, code + 2): each category's place, then those of a missing and an unseen cell."""

    @classmethod
    def fit(cls, codes: Floats, count: int, power: float) -> Self:
        """One-hot, for `count` categories under a metric of this `power`."""
        # Being missing is one more category if training saw it, and is otherwise like being unseen.
        axes = count + int(np.isnan(codes).any())
        table = np.eye(axes, count + 2) if axes <= MOST_AXES else random_corners(count, power)
        if axes == count:
            table[:, _MISSING] *= 0
        return cls(table)

    @property
    def width(self) -> int:
        return len(self.table)

    def transform(self, codes: Floats, out: Floats) -> None:
        places = np.where(codes >= self.table.shape[1] - 2, UNSEEN, np.fmax(codes, _MISSING))
        out[:] = self.table[:, places.astype(np.intp)]

    def is_sound(self) -> bool:
        # The bound on the width stops a small file from asking for a huge table of coordinates.
        return self.table.ndim == 2 and self.width <= 2 * MOST_AXES and self.table.shape[1] >= 2


def random_corners(count: int, power: float) -> Floats:
    """A table for too many categories to have an axis each, with pairs on average as far apart as if they had.

    Each gets a random corner of a cube, so two of them differ on about half of the axes. The unseen get its center.
    """
    bits = np.unpackbits(scramble(np.arange(count + 1)).astype("<u8").view(np.uint8).reshape(-1, 8), axis=1)
    table = np.zeros((MOST_AXES, count + 2))
    np.subtract(bits.T[:MOST_AXES], 0.5, out=table[:, :-1])
    table *= (4 / MOST_AXES) ** (1 / power)
    return table
