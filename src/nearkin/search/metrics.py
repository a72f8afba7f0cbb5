"""How far apart two rows are.

A distance is a *total*, added up from the gaps between two rows one column at a time, and then finished (by a root,
say). Each norm is written once: NumPy calls `add` on arrays, and Numba compiles the same lines for vector registers.
"""

import math
import sys
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np

from nearkin.runtime.arrays import Floats
from nearkin.search.block import TOLERANCE


class L2(NamedTuple):
    power: float = 2.0

    def add(self, total: Any, gap: Any) -> Any:
        return total + gap * gap


class L1(NamedTuple):
    power: float = 1.0

    def add(self, total: Any, gap: Any) -> Any:
        return total + abs(gap)


class LInf(NamedTuple):
    power: float = 1.0

    def add(self, total: Any, gap: Any) -> Any:
        return np.maximum(total, abs(gap))


class Lp(NamedTuple):
    power: float

    def add(self, total: Any, gap: Any) -> Any:
        # Unlike np.power, this is the C library's pow on every processor, which is what the kernels call.
        return total + np.float_power(abs(gap), self.power)


Norm: TypeAlias = L2 | L1 | LInf | Lp

SMALLEST_TOTAL = 1e-290
"""Below this, terms lost to underflow could change a total."""

# The root multiplies a total's rounding by 1 / p. Below this, that would pass for a real difference.
_SMALLEST_P = 0.001
_FARTHEST = sys.float_info.max

_NORMS: dict[float, Norm] = {2: L2(), 1: L1(), math.inf: LInf()}
_ORDERS = {"euclidean": 2, "l2": 2, "manhattan": 1, "cityblock": 1, "l1": 1, "chebyshev": math.inf, "cosine": 2}


class SearchBound(NamedTuple):
    """Which totals a search wants: the k smallest, any that may tie with the last, and none above `limit`."""

    k: int
    slack: float = 1.0
    floor: float = 0.0
    limit: float = math.inf

    def beyond(self, kth: Any) -> Any:
        """The largest total that is wanted. It is finite, so infinity can stand for "nothing here"."""
        return np.minimum(np.minimum(kth, _FARTHEST / self.slack) * self.slack + self.floor, min(self.limit, _FARTHEST))


@dataclass(frozen=True)
class Metric:
    """A Minkowski distance, or cosine: half the squared distance between unit rows."""

    norm: Norm
    cosine: bool = False

    NAMES = (*_ORDERS, "minkowski")

    @classmethod
    def named(cls, name: str, p: float = 2) -> Self:
        """Look a metric up. Only "minkowski" reads `p`."""
        if name not in cls.NAMES:
            raise ValueError(f"unknown metric {name!r}: use euclidean, manhattan, chebyshev, minkowski or cosine")
        order = _ORDERS.get(name, p)
        if not isinstance(order, Real) or not order >= _SMALLEST_P:
            raise ValueError(f"p must be a number of at least {_SMALLEST_P}, not {p!r}")
        return cls(_NORMS.get(order, Lp(float(order))), cosine=name == "cosine")

    def bound(self, k: int, limit: float = math.inf) -> SearchBound:
        # Totals further apart than this factor are not tied, with room to spare for the rounding of a root.
        return SearchBound(k, math.exp(min(4 * TOLERANCE * self.norm.power, 1)), 0.0, limit)

    def total_at(self, distance: float) -> float:
        """At least the total of any row up to this distance."""
        with np.errstate(over="ignore"):
            total = 2 * distance if self.cosine else np.float_power(distance, self.norm.power)
        return float(self.bound(1).beyond(total))

    def require_range(self, kth_totals: Floats | None, underflow: bool) -> None:
        """Refuse where float64 has overflowed on a k-th total, or underflowed on one between unequal rows."""
        largest = 0.0 if kth_totals is None else kth_totals.max()
        # Only a root of an order below 1 can overflow.
        if (self.finish(np.array([largest]))[0] if self.norm.power < 1 else largest) == math.inf:
            raise ValueError("distances are too large for float64: scale the data down")
        if underflow:
            advice = "round the cells that are next to zero" if self.cosine else "scale the data up"
            raise ValueError(f"distances are too small for float64: {advice}")

    def finish(self, totals: Floats) -> Floats:
        """Turn totals into distances."""
        if self.cosine:
            return totals / 2
        if self.norm.power == 1:
            return totals
        if self.norm.power == 2:
            return np.sqrt(totals)
        with np.errstate(over="ignore"):
            return np.float_power(totals, 1 / self.norm.power)


@dataclass(frozen=True)
class SquaredEuclidean(Metric):
    norm: Norm = _NORMS[2]

    def total_at(self, distance: float) -> float:
        return float(self.bound(1).beyond(distance))

    def finish(self, totals: Floats) -> Floats:
        return totals


@dataclass(frozen=True)
class Correlation(Metric):
    """The cosine distance between rows less their own means."""

    norm: Norm = _NORMS[2]
    cosine: bool = True


@dataclass(frozen=True)
class BitCount(Metric):
    """Between rows of zeros and ones: the share of the columns that differ, or with `jaccard` of those that are set."""

    norm: Norm = _NORMS[1]
    jaccard: bool = False


@dataclass(frozen=True)
class Haversine(Metric):
    """The arc between places on a unit sphere. Its totals are squared chords, which only rule rows out."""

    norm: Norm = _NORMS[2]

    def bound(self, k: int, limit: float = math.inf) -> SearchBound:
        # A chord, and the one that the haversine formula implies, differ by less than d = 1e-12, and their squares
        # by 2e-15 more. Two such errors are covered, since (chord + 2d)**2 <= (1 + 1e-8) chord**2 + 5e-16.
        return SearchBound(k, 1 + 1e-8, 1e-14, limit)

    def total_at(self, distance: float) -> float:
        return float(self.bound(1).beyond(4 * math.sin(min(distance, math.pi) / 2) ** 2))
