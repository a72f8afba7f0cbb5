"""The encoder of numbers, dates and booleans."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from nearkin.runtime.arrays import Floats

# Well above what tuning makes. It stops a small file from asking for a huge table of coordinates.
_MOST_CURVES = 64
# From sorted values to a center and a spread.
_SCALERS: dict[str, Callable[[Floats], tuple[float, float]]] = {
    "standard": lambda values: (values.mean(), values.std()),
    "min-max": lambda values: (values[0], values[-1] - values[0]),
    "robust": lambda values: (_quantile(values, 0.5), _middle_half(values) or values.std()),
}
SCALES = (*_SCALERS, "none")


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

    @classmethod
    def fit(cls, values: Floats, scale: str) -> Self:
        """A missing cell takes the median."""
        ordered = np.sort(values) + 0.0  # so that no sum depends on the order of the rows
        known = int(np.searchsorted(ordered, np.nan))
        median = _quantile(ordered[:known], 0.5) if known else 0.0
        ordered[known:] = median
        if known < len(ordered):
            ordered.sort()
        if scale == "none":
            center, spread = 0.0, 1.0
        elif ordered[0] == ordered[-1]:
            center, spread = median, 1.0
        else:
            # Dividing by a power of two is exact, and keeps the squares of huge or tiny values in range.
            unit = np.ldexp(0.5, np.frexp(max(-ordered[0], ordered[-1]))[1])
            center, spread = (float(measure) * float(unit) for measure in _SCALERS[scale](ordered / unit))
            spread = spread or float(unit)
            # This moves only a center next to 0, around which gaps (as of p-values) could be too small to square.
            center -= spread * 2.0**-100
        return cls(center, spread, np.empty(0), np.array([[(median - center) / spread]]))

    @property
    def width(self) -> int:
        return len(self.table)

    def transform(self, values: Floats, out: Floats) -> None:
        out[0] = (values - self.center) / self.spread
        if len(self.knots):
            out[0] += np.interp(values, self.knots, self.table[0, :-1])
            for coordinate in range(1, len(out)):
                out[coordinate] = np.interp(values, self.knots, self.table[coordinate, :-1])
        np.copyto(out, self.table[:, -1:], where=np.isnan(values))

    def forgetting(self, removed: Floats, kept: Floats) -> Self:
        """The encoder with none of the `removed` values in it. The nearest of the `kept` ones take their places.

        The curves stay as they were at every kept value, so no training row moves against another.
        """
        kept = np.unique(kept[~np.isnan(kept)])
        if not len(kept):
            kept = np.zeros(1)

        def neighbors(value: float) -> Floats:
            """The kept values on either side of a removed one, or else the value itself."""
            if not np.isclose(removed, value, rtol=1e-12, atol=1e-12 * self.spread).any():
                return np.array([value])
            above = int(np.searchsorted(kept, value))
            return kept[max(above - 1, 0) : above + 1]

        if len(self.knots):
            knots = np.unique(np.concatenate([neighbors(knot) for knot in self.knots]))
            table = [[*np.interp(knots, self.knots, curve[:-1]), curve[-1]] for curve in self.table]
            return replace(self, knots=knots, table=np.array(table).reshape(self.width, len(knots) + 1))
        # The center may be the smallest value or the median, and the spread may end at the largest.
        old = [self.center, self.center + self.spread, *(self.center + self.spread * self.table[:, 0])]
        new = [float(neighbors(value)[0]) for value in old]
        if new == old:
            return self
        center, end, *median = new
        if (self.center, self.spread) == (0, 1):  # it is not scaled, so only the median came from a row
            return replace(self, table=np.reshape(median, (-1, 1)))
        spread = end - center if end > center else 1.0
        return replace(self, center=center, spread=spread, table=(np.reshape(median, (-1, 1)) - center) / spread)

    def is_sound(self) -> bool:
        shaped = self.knots.ndim == 1 and self.table.shape[1:] == (len(self.knots) + 1,)
        most = _MOST_CURVES if self.knots.size else 1
        return shaped and self.width <= most and self.spread > 0 and bool((self.knots[1:] > self.knots[:-1]).all())


def _middle_half(ordered: Floats) -> float:
    return _quantile(ordered, 0.75) - _quantile(ordered, 0.25)


def _quantile(ordered: Floats, share: float) -> float:
    position, past = divmod(share * (len(ordered) - 1), 1)
    low = ordered[int(position)]
    high = ordered[int(position) + 1] if past > 0 else low
    return float(low if low == high else low * (1 - past) + high * past)
