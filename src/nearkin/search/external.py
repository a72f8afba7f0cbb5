"""Metrics that have no kernel: SciPy's, scikit-learn's, a user's function, and distances worked out beforehand.

Each is a `DistanceFunction`, so its distances bound the same collector and vote. They are as exact as their source.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse
from scipy.spatial.distance import cdist
from sklearn.metrics import DistanceMetric, pairwise_distances
from sklearn.neighbors import VALID_METRICS

from nearkin.runtime.arrays import Floats, Ints
from nearkin.search.points.measured import Measure

NAMES = sorted({name for names in VALID_METRICS.values() for name in names})

# Metrics that need a figure about the whole data. Left to itself, SciPy would estimate it afresh from each block.
_NEEDS = {"seuclidean": ("V",), "mahalanobis": ("VI", "V"), "pyfunc": ("func",)}

# How far below zero a distance may be through rounding, as 1 - a @ b can be in float32.
_ROUNDING = 1e-5


@dataclass(frozen=True, eq=False)
class ExternalMetric:
    """A metric by its name in scikit-learn, or a function of two rows."""

    metric: str | Callable[..., float]
    params: dict[str, Any]

    def __post_init__(self) -> None:
        if callable(self.metric):
            return
        if self.metric not in NAMES:
            raise ValueError(f"unknown metric {self.metric!r}: use a function, or one of {', '.join(NAMES)}")
        if self.metric in _NEEDS and not self.params.keys() & _NEEDS[self.metric]:
            raise ValueError(f"the metric {self.metric!r} needs {_NEEDS[self.metric][0]!r} in metric_params")

    def __call__(self, rows: Any) -> Measure:
        if issparse(rows) and not callable(self.metric):
            raise ValueError(f"Metric {self.metric!r} not valid for sparse input. Convert the data with toarray().")
        return partial(self._measure, rows)

    def _measure(self, rows: Any, queries: Any) -> Floats:
        distances = np.asarray(self._between(csr_array(queries) if issparse(rows) else queries, rows), np.float64)
        if (distances < -_ROUNDING).any():
            raise ValueError(f"the metric gave a negative distance, {np.nanmin(distances)}")
        # A distance that is undefined, such as the correlation with a constant row, makes no neighbor.
        distances[np.isnan(distances)] = np.inf
        return np.maximum(distances, 0, out=distances)

    def _between(self, queries: Any, rows: Any) -> Any:
        metric, params = self.metric, self.params
        if callable(metric) or metric == "nan_euclidean":
            return pairwise_distances(queries, rows, metric, **params)
        if metric == "haversine" and rows.shape[1] != 2:
            raise ValueError("Haversine distance only valid in 2 dimensions: latitude and longitude, in radians")
        if metric in VALID_METRICS["ball_tree"] and "w" not in params:
            # Some of these objects hold a scratch buffer, so threads cannot share one.
            return DistanceMetric.get_metric(metric, **params).pairwise(queries, rows)
        if metric in ("yule", "jaccard", "dice", "rogerstanimoto", "russellrao", "sokalsneath"):
            queries, rows = queries != 0, rows != 0
        return cdist(queries, rows, metric, **params)


@dataclass(frozen=True, eq=False)
class Precomputed:
    """Distances given by the user. In a sparse table, only the stored cells can be neighbors.

    A training row is known by its number, as in `row_numbers`. A new row is its distance to every training row.
    """

    among_rows: Any

    def __post_init__(self) -> None:
        shape = self.among_rows.shape
        if shape[0] != shape[1]:
            raise ValueError(f"precomputed distances must be a square table, but their shape is {shape}")

    @property
    def row_numbers(self) -> Ints:
        return np.arange(self.among_rows.shape[0])

    def __call__(self, rows: Ints) -> Measure:
        return partial(self._measure, rows)

    def _measure(self, rows: Ints, queries: Any) -> Floats:
        given = self.among_rows[queries] if queries.ndim == 1 else queries
        if issparse(given):
            cells = given.tocoo(copy=True)
            cells.sum_duplicates()
            given = np.full(given.shape, np.inf)
            given[cells.row, cells.col] = cells.data
        return np.asarray(given.take(rows, axis=1))
