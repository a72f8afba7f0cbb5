"""scikit-learn's `KDTree` and `BallTree`. Ours are one class, which chooses whichever search is quickest."""

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
from sklearn import neighbors

from nearkin.estimators.radius import ragged
from nearkin.estimators.unsupervised import NearestNeighbors
from nearkin.runtime.arrays import Floats, Ints

# Rows within a radius are counted for as many queries at a time as find about this many, after a first few.
_COUNTED_PAIRS, _FIRST_QUERIES = 1 << 23, 256
_NOT_OFFERED = ("kernel_density", "get_arrays", "get_tree_stats", "get_n_calls", "reset_n_calls")


class KDTree:
    """Find the nearest rows, or those within a radius. A drop-in for scikit-learn's class, without `kernel_density`.

    Parameters
    ----------
    X : array of shape (n_samples, n_features)
    leaf_size : int, default=40
        Accepted, and not used. So are the `dualtree` and `breadth_first` of the methods.
    metric : str or DistanceMetric, default="minkowski"
    recall : float, default=None
        As for `NearestNeighbors`.
    **metric_params
        Keywords for the metric, such as `p`.

    Examples
    --------
    >>> KDTree([[0], [1], [3]]).query([[1.25]], k=2)
    (array([[0.25, 1.25]]), array([[1, 0]]))
    """

    valid_metrics: ClassVar = neighbors.KDTree.valid_metrics

    def __init__(
        self,
        X: Any,
        leaf_size: int = 40,
        metric: Any = "minkowski",
        sample_weight: Any = None,
        *,
        recall: float | None = None,
        **metric_params: Any,
    ) -> None:
        metric = metric_params.pop("func") if metric == "pyfunc" else metric
        power = metric_params.pop("p", 2) if metric in ("minkowski", "p") else 2
        self._search = NearestNeighbors(
            leaf_size=leaf_size,
            metric="minkowski" if metric == "p" else metric,
            p=power,
            metric_params=metric_params or None,
            recall=recall,
        ).fit(np.asarray(X))
        self.sample_weight = sample_weight

    @property
    def data(self) -> Floats:
        return np.asarray(self._search._fit_X, np.float64)

    def query(
        self,
        X: Any,
        k: int = 1,
        return_distance: bool = True,
        dualtree: bool = False,
        breadth_first: bool = False,
        sort_results: bool = True,
    ) -> Any:
        """Distances and rows, each shaped (n_queries, k), nearest first."""
        return self._search.kneighbors(np.asarray(X), k, return_distance)

    def query_radius(
        self, X: Any, r: Any, return_distance: bool = False, count_only: bool = False, sort_results: bool = False
    ) -> Any:
        """An array of rows for each query, nearest first, and their distances if asked for; or only their count."""
        if return_distance and count_only:
            raise ValueError("count_only and return_distance cannot both be true")
        if sort_results and not return_distance:
            raise ValueError("return_distance must be True if sort_results is True")
        queries, radii = np.asarray(X), np.squeeze(r)
        if count_only:
            return np.concatenate([np.diff(starts) for starts, _ in self._in_pieces(queries, radii)])
        starts, rows, distances = self._search._within(queries, radii)
        return (ragged(rows, starts), ragged(distances, starts)) if return_distance else ragged(rows, starts)

    def two_point_correlation(self, X: Any, r: Any, dualtree: bool = False) -> Ints:
        """For each radius in `r`, from the smallest, how many pairs of a query and a row are no farther apart."""
        radii = np.sort(np.atleast_1d(r))
        counts = [
            np.searchsorted(np.sort(found), radii, "right") for _, found in self._in_pieces(np.asarray(X), radii.max())
        ]
        return np.sum(counts, axis=0)

    def _in_pieces(self, queries: Any, radii: Any) -> Iterator[tuple[Ints, Floats]]:
        """The starts and the distances of the rows within reach, for as many queries at a time as memory allows."""
        start, size = 0, _FIRST_QUERIES
        while not start or start < len(queries):
            span = slice(start, start + size)
            starts, _, distances = self._search._within(queries[span], radii[span] if np.ndim(radii) else radii)
            yield starts, distances
            start, size = span.stop, 1 + _COUNTED_PAIRS * size // (size + len(distances))

    def __getattr__(self, name: str) -> Any:
        advice = f": nearkin does not offer it, so use sklearn.neighbors.{type(self).__name__} for that" * (
            name in _NOT_OFFERED
        )
        raise AttributeError(f"{type(self).__name__} has no attribute {name!r}{advice}")


class BallTree(KDTree):
    """The same as `KDTree`, which takes every metric too. A drop-in for scikit-learn's class, without `kernel_density`.

    Examples
    --------
    >>> BallTree([[0], [1], [3]]).query_radius([[1.25]], 1.5, count_only=True)
    array([2])
    """

    valid_metrics: ClassVar = neighbors.BallTree.valid_metrics
