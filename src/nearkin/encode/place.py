"""The encoder of a latitude and its longitude."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from nearkin.encode.block import Block
from nearkin.encode.features import Features
from nearkin.runtime.arrays import Floats, Rows

_EARTH_RADIUS_KM = 6371.0088
_GOLDEN = (1 + 5**0.5) / 2
# The six axes of an icosahedron. Manhattan distance along them is the same in every direction to within 8% either
# way, where along three axes it is 27%.
_AXES = np.array([np.roll([0, sign, _GOLDEN], turn) for sign in (1, -1) for turn in range(3)]) / np.hypot(1, _GOLDEN)


@dataclass(frozen=True, eq=False)
class Place(Block):
    """A point on a globe, on which a short way is measured in degrees. The coordinates belong to the latitude.

    The straight line between two points grows with the way over the surface, so it finds the same nearest rows.
    """

    center: Floats
    """The mean of the training points, which is where a row lies if it lacks either number."""

    @classmethod
    def fit(cls, features: Features, column: int) -> Self:
        points = _points(features, column)
        known = points[~np.isnan(points[:, 0])]
        return cls(np.array([len(_AXES)]), np.ones(1), known.mean(axis=0) if len(known) else np.zeros(3))

    def coordinates(self, features: Features, column: int) -> Rows:
        points = np.degrees(np.nan_to_num(_points(features, column) - self.center))
        return points if self.widths[0] == 3 else (points[:, None] * _AXES).sum(axis=2)

    def weighted(self, weights: Floats, power: float) -> Self:
        place = super().weighted(weights, power)
        # Squares along the six axes add up to twice those along three.
        return replace(place, widths=np.array([3]), scales=place.scales * 2**0.5) if power == 2 else place

    def unweighted(self, scale: str, power: float) -> Self:
        if scale == "none":
            return replace(self, widths=np.array([3]), scales=np.ones(1))
        return self.weighted(np.array([2 ** (1 / power)]), power)  # it is two numbers

    def suits(self, features: Features, column: int) -> bool:
        return column in features.places

    def _widths(self) -> list[int] | None:
        return [3 if 3 in self.widths else len(_AXES)] if self.center.shape == (3,) else None


def kilometers(subjects: Features, others: Features, column: int) -> Floats:
    """The way over the surface from each subject, or from just one, to its other. `column` is the latitude."""
    chords = np.linalg.norm(_points(subjects, column) - _points(others, column), axis=1)
    return np.asarray(2 * _EARTH_RADIUS_KM * np.arcsin(np.minimum(chords / 2, 1)))


def _points(features: Features, column: int) -> Floats:
    """On a sphere of radius 1, or all NaN."""
    latitudes, longitudes = features.values[:, column], features.values[:, features.places[column]]
    north = np.radians(np.where(np.isnan(longitudes), np.nan, latitudes))
    east = np.radians(longitudes % 360)
    return np.column_stack([np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)])
