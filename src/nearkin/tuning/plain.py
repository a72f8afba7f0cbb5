"""The space of plain kNN, which knows nothing of the labels: scaled numbers, and categories all equally far apart."""

from collections.abc import Callable

import numpy as np

from nearkin.runtime.arrays import Floats, Ints
from nearkin.tuning.sample import scramble
from nearkin.tuning.space import MISSING, Category, Number, Space

MOST_AXES = 32
"""Coordinates for one column of categories: more would keep more of them exactly equidistant, and cost memory."""

# From sorted values to a center and a spread.
_SCALERS: dict[str, Callable[[Floats], tuple[float, float]]] = {
    "standard": lambda values: (values.mean(), values.std()),
    "min-max": lambda values: (values[0], values[-1] - values[0]),
    "robust": lambda values: (_quantile(values, 0.5), _middle_half(values) or values.std()),
}
SCALES = (*_SCALERS, "none")


def plain_space(features: Floats, levels: Ints, scale: str, power: float) -> Space:
    """`levels` counts each column's categories, and is 0 for a number. `power` is the metric's."""
    codings = [
        _plain_category(values, count, power) if count else scaled_number(values, scale)
        for values, count in zip(features.T, levels.tolist(), strict=True)
    ]
    return Space(tuple(codings), np.ones(len(codings)))


def scaled_number(values: Floats, scale: str) -> Number:
    """A missing cell takes the median."""
    ordered = np.sort(values) + 0.0  # so that no sum depends on the order of the rows
    known = int(np.searchsorted(ordered, np.nan))
    median = ordered[known:] = _quantile(ordered[:known], 0.5) if known else 0.0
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
        # This moves only a center next to 0, around which gaps could be too small to square, as those of p-values are.
        center -= spread * 2.0**-100
    return Number(center, spread, np.empty(0), np.array([[(median - center) / spread]]))


def scattered_corners(count: int, power: float) -> Floats:
    """A table for too many categories to have an axis each, with pairs on average as far apart as if they had.

    Each gets a random corner of a cube, so two of them differ on about half of the axes. The unseen get its center.
    """
    bits = np.unpackbits(scramble(np.arange(count + 1)).astype("<u8").view(np.uint8).reshape(-1, 8), axis=1)
    table = np.zeros((MOST_AXES, count + 2))
    np.subtract(bits.T[:MOST_AXES], 0.5, out=table[:, :-1])
    table *= (4 / MOST_AXES) ** (1 / power)
    return table


def _plain_category(values: Floats, count: int, power: float) -> Category:
    # Being missing is one more category if training saw it, and is otherwise like being unseen.
    axes = count + int(np.isnan(values).any())
    table = np.eye(axes, count + 2) if axes <= MOST_AXES else scattered_corners(count, power)
    table[:, MISSING] *= axes > count
    return Category(table)


def _middle_half(ordered: Floats) -> float:
    return _quantile(ordered, 0.75) - _quantile(ordered, 0.25)


def _quantile(ordered: Floats, share: float) -> float:
    position, past = divmod(share * (len(ordered) - 1), 1)
    low, high = ordered[int(position)], ordered[int(position) + (past > 0)]
    return float(low if low == high else low * (1 - past) + high * past)
