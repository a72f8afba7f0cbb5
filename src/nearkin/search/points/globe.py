"""Latitudes and longitudes in radians, under the haversine distance.

The straight chord between two places grows with the arc, so any Euclidean algorithm can find the nearest. Chords only
rule rows out, by the margin in `Haversine`. What they leave is measured by the haversine formula.
"""

from typing import Any

import numpy as np

from nearkin.runtime.arrays import Flags, Floats, Ints
from nearkin.search.metrics import Haversine
from nearkin.search.pairwise import in_order
from nearkin.search.points.base import Batch
from nearkin.search.points.dense import DensePoints
from nearkin.search.rows import NEW, TRAINING, check_cells, is_sparse

# Radians. The margin allows for the rounding of differences between angles of up to this size.
_LARGEST_ANGLE = 1024


class GlobePoints(DensePoints):
    def __init__(self, table: Any, present: Flags | None, metric: Haversine) -> None:
        check_cells(table, TRAINING)
        self._angles = _checked_angles(table, TRAINING) + 0.0
        super().__init__(_on_sphere(self._angles), present, metric)

    @property
    def given(self) -> Floats:
        return self._angles

    def checked(self, queries: Any) -> Floats:
        return _checked_angles(super().checked(queries), NEW)

    def take(self, table: Any, positions: Ints) -> Any:
        return super().take(None, positions) if table is None else _on_sphere(table.take(positions, axis=0))

    def distances(self, batch: Batch, totals: Floats, rows: Ints, kth: Floats | None) -> tuple[Floats, Ints]:
        north, east = (self._angles if batch.table is None else batch.table).take(batch.positions, axis=0).T.copy()
        other_north, other_east = np.moveaxis(self._angles.take(rows, axis=0), 2, 0).copy()
        across, along = np.sin(0.5 * (north - other_north)), np.sin(0.5 * (east - other_east))
        squared = across * across + np.cos(north) * np.cos(other_north) * along * along
        return in_order(np.where(totals < np.inf, 2 * np.arcsin(np.sqrt(squared.clip(0, 1))), np.inf), rows)


def _checked_angles(table: Any, name: str) -> Floats:
    if table.shape[1] != 2 or is_sparse(table):
        raise ValueError("Haversine distance only valid in 2 dimensions: dense latitude and longitude, in radians")
    angles = np.ascontiguousarray(table, np.float64)
    if np.abs(angles).max(initial=0) > _LARGEST_ANGLE:
        raise ValueError(f"{name} holds an angle beyond {_LARGEST_ANGLE}: the haversine distance takes radians")
    return angles


def _on_sphere(angles: Floats) -> Floats:
    north, east = angles.T.copy()
    radius = np.cos(north)
    return np.column_stack([radius * np.cos(east), radius * np.sin(east), np.sin(north)])
