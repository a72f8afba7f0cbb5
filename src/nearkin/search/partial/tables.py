"""What both forms of the search read and write."""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from nearkin.runtime.arrays import Ints

Singles: TypeAlias = NDArray[np.float32]
Keys: TypeAlias = NDArray[np.int64]
"""A total's bits, and then a row's number. Since no total is negative, keys sort by total and then by row."""

ROW_BITS = 32


class Gaps(NamedTuple):
    """How each coordinate's gap is measured."""

    squared: bool
    caps: Singles
    """The most that a gap can be. With a cap of 1, the codes of categories are either the same or different."""
    typical: Singles
    """The mean gap between two rows at random."""
    has_blanks: bool
    """Whether any known row has one."""


class Queries(NamedTuple):
    points: Singles
    weights: Singles
    """Shaped as `points`, and 0 where a query is blank."""
    priors: Singles
    without: Ints
    """The row that each query leaves out, or -1."""

    def take(self, span: slice) -> "Queries":
        return Queries(self.points[span], self.weights[span], self.priors[span], self.without[span])
