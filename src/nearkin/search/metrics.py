"""How far apart two rows are.

A distance is a *total*, folded from the gaps between two rows one column at a time, and then finished (by a root,
say). Each norm is written once: NumPy calls `add` on arrays, and Numba compiles the same lines for vector registers.
"""

import math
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

_NORMS: dict[float, Norm] = {2: L2(), 1: L1(), math.inf: LInf()}
_ORDERS = {"euclidean": 2, "l2": 2, "manhattan": 1, "cityblock": 1, "l1": 1, "chebyshev": math.inf, "cosine": 2}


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

    @property
    def slack(self) -> float:
        """Totals further apart than this factor are not level, with room to spare for the rounding of a root."""
        return math.exp(min(4 * TOLERANCE * self.norm.power, 1))

    def require_range(self, kth_totals: Floats, unequal_totals: Floats) -> None:
        """Refuse where float64 has overflowed on a k-th total, or underflowed on one between unequal rows."""
        if self.finish(kth_totals.max(keepdims=True))[0] == math.inf:
            raise ValueError("distances are too large for float64: scale the data down")
        if self.norm.power > 1 and (unequal_totals < SMALLEST_TOTAL).any():
            advice = "round the cells that are next to zero" if self.cosine else "scale the data up"
            raise ValueError(f"distances are too small for float64: {advice}")

    def finish(self, totals: Floats) -> Floats:
        """Turn totals into distances."""
        if self.cosine:
            return totals / 2
        if self.norm.power == 1:
            return totals
        with np.errstate(over="ignore"):
            return np.sqrt(totals) if self.norm.power == 2 else np.float_power(totals, 1 / self.norm.power)
