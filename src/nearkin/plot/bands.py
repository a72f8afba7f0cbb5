"""A number is colored in bands, which are then drawn as classes are."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from nearkin.plot.text import number
from nearkin.runtime.arrays import Floats, Ints

# More shades of one scale could not be told apart.
_MOST_BANDS = 8


@dataclass(frozen=True, eq=False)
class Bands:
    """Each holds about as many rows, so skewed values such as prices use every color."""

    edges: Floats
    """Where each band but the first starts."""
    names: list[str]

    @classmethod
    def of(cls, values: Floats) -> Self:
        """`values` has no NaN."""
        if len(distinct := np.unique(values)) <= _MOST_BANDS:
            return cls(distinct[:-1] / 2 + distinct[1:] / 2, [number(value) for value in distinct])
        cuts = np.quantile(values, np.arange(1, _MOST_BANDS) / _MOST_BANDS, method="higher")
        # A heap of rows at the least value is a band of its own.
        cuts = np.unique(np.maximum(cuts, distinct[1]))
        gaps = np.diff([distinct[0], *cuts, np.inf])
        # The roundest numbers that move no edge more than a quarter of the way to the next.
        decimals = -np.floor(np.log10(np.minimum(gaps[:-1], gaps[1:]) / 2)).astype(int)
        edges = np.array(list(map(round, cuts.tolist(), decimals.tolist())), np.float64).clip(max=distinct[-1])
        texts = [number(edge) for edge in edges]
        return cls(edges, [f"under {texts[0]}", *map(" to ".join, pairwise(texts)), f"{texts[-1]} and over"])

    def codes(self, values: Floats | Ints) -> Ints:
        return np.searchsorted(self.edges, values, side="right")
