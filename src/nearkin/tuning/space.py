"""The coordinates in which rows are compared."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
SCALES = ("standard", "min-max", "robust", "none")
MAX_AXES = 32


@dataclass(frozen=True, eq=False)
class Space:
    """Maps features to the coordinates that are searched."""

    levels: NDArray[np.intp]
    center: Floats
    spread: Floats
    fill: Floats
    column_weights: Floats

    @property
    def sources(self) -> NDArray[np.intp]:
        """The column that each coordinate comes from."""
        return np.repeat(np.arange(len(self.levels)), np.clip(self.levels, 1, MAX_AXES))

    def transform(self, features: Floats) -> Floats:
        """The coordinates of each row."""
        blocks = []
        for column, values in enumerate(features.T):
            if levels := self.levels[column]:
                codes = np.nan_to_num(values, nan=-1)[:, None]
                blocks.append(((codes >= 0) & (codes % MAX_AXES == np.arange(min(levels, MAX_AXES)))) * 1.0)
            else:
                filled = np.where(np.isnan(values), self.fill[column], values)
                blocks.append(((filled - self.center[column]) / self.spread[column])[:, None])
        return np.hstack(blocks) * self.column_weights[self.sources]


def plain_space(features: Floats, categorical: NDArray[np.bool_], scale: str) -> Space:
    """The space in which every column counts alike."""
    if scale not in SCALES:
        raise ValueError(f"scale must be one of {', '.join(SCALES)}, not {scale!r}")
    measures = []
    for values in features.T:
        known = np.sort(values[~np.isnan(values)]) if not np.isnan(values).all() else np.zeros(1)
        low, lower, median, upper, high = np.quantile(known, [0, 0.25, 0.5, 0.75, 1])
        center, spread = {
            "standard": (known.mean(), known.std()),
            "min-max": (low, high - low),
            "robust": (median, upper - lower),
            "none": (0, 1),
        }[scale]
        measures.append((high + 1, center, spread or 1, median))
    levels, centers, spreads, fills = np.array(measures).T
    return Space(np.where(categorical, levels, 0).astype(np.intp), centers, spreads, fills, np.ones(len(levels)))
