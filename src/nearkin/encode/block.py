"""What the encoders of text, embeddings and places share: many coordinates that are scaled together."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from nearkin.encode.features import Features
from nearkin.encode.linear import Linear
from nearkin.runtime.arrays import Floats, Ints, Rows


@dataclass(frozen=True, eq=False)
class Block:
    """Coordinates in a few views. All of a view's have one scale, so it keeps its geometry.

    A bare `Block` has no coordinate, and stands for a column that does not count.
    """

    widths: Ints
    """How many coordinates each view has."""
    scales: Floats
    """What each view is multiplied by. One at 0 is left out."""

    @property
    def width(self) -> int:
        return int(self.widths[self.scales > 0].sum())

    def project(self, features: Features, column: int) -> Rows:
        """The coordinates that depend on the fit. Training rows keep theirs, in `Features.projected`."""
        return np.empty((len(features), 0), np.float16)

    def coordinates(self, features: Features, column: int) -> Rows:
        """All the views, unscaled, shaped (row, coordinate)."""
        return features.projected[column] if column in features.projected else self.project(features, column)

    def transform(self, coordinates: Rows, out: Floats) -> None:
        scales = np.repeat(self.scales, self.widths)
        np.multiply(coordinates.T[scales > 0], scales[scales > 0, None], out=out)

    def standardized(self, features: Features, column: int) -> Self:
        """With each view as spread out under Manhattan distance as a standardized number is."""
        spreads = self.coordinates(features, column).std(axis=0, dtype=np.float64)
        sums = np.array([view.sum() for view in np.split(spreads, np.cumsum(self.widths)[:-1])])
        return replace(self, scales=1 / np.where(sums > 0, sums, 1))

    def weighted(self, weights: Floats, power: float) -> Self:
        """With a weight for each view that means the same under a metric of this `power` as under Manhattan."""
        return replace(self, scales=self.scales * weights * self.widths ** (1 - 1 / power))

    def unweighted(self, scale: str, power: float) -> Self:
        """As plain kNN has it: counting as much as one number, or in its own units if the `scale` is "none"."""
        if scale == "none":
            return replace(self, scales=np.ones(len(self.widths)))
        views = int(np.count_nonzero(self.widths)) or 1
        return self.weighted(np.full(len(self.widths), views ** (-1 / power)), power)

    def suits(self, features: Features, column: int) -> bool:
        """Whether a column of training rows is one that this could have been fitted to."""
        return True

    def is_sound(self) -> bool:
        shaped = self.widths.ndim == 1 and self.scales.shape == self.widths.shape
        return shaped and bool((self.scales >= 0).all()) and self.widths.tolist() == self._widths()

    def _widths(self) -> list[int] | None:
        """What `widths` must be for the other fields, or None if those are wrong."""
        return []


@dataclass(frozen=True, eq=False)
class Guided(Block):
    """A block whose last view is the scores of a linear model of the target. With no model, that view is empty."""

    guide: Linear

    def with_guide(self, guide: Linear) -> Self:
        return replace(self, guide=guide, widths=np.append(self.widths[:-1], len(guide.offsets)))

    def scores(self, features: Features, column: int) -> Rows:
        """The last view, shaped (row, score). `features` must have been projected."""
        projected = features.projected[column]
        return projected[:, projected.shape[1] - self.widths[-1] :]


UNUSED = Block(np.empty(0, np.intp), np.empty(0))
