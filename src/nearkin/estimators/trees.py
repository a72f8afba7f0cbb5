"""scikit-learn's `KDTree` and `BallTree`. Ours are one class, which chooses whichever search is quickest."""

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
from sklearn import neighbors

from nearkin.estimators.radius import ragged
from nearkin.estimators.unsupervised import NearestNeighbors
from nearkin.runtime.arrays import Floats, Ints

# To count neighbors in bounded memory, queries go in batches that find about this many. The first batch is a small one.
_PAIRS_IN_A_BATCH = 1 << 23
_FIRST_BATCH = 256
_NOT_OFFERED = ("kernel_density", "get_arrays", "get_tree_stats", "get_n_calls", "reset_n_calls")


class KDTree:
    """Find the nearest rows, or those within a radius. A drop-in for scikit-learn's class, without `kernel_density`.

    Parameters
    ----------
    X : array of shape (n_samples, n_features)
    leaf_size : int, default=40
        Accepted, and not used. So are the `dualtree` and `breadth_first` of the methods.
    metric : str or DistanceMetric, default="minkowski"
    sample_weight : array of shape (n_samples,), default=None
        Kept, and not used. In scikit-learn only `kernel_density` uses it.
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
        if metric == "pyfunc":
            metric = metric_params.pop("func")
        elif metric == "p":
            metric = "minkowski"
        power: Any = metric_params.pop("p", 2) if metric == "minkowski" else None
        self._search = NearestNeighbors(
            leaf_size=leaf_size,
            metric=metric,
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
        queries = np.asarray(X)
        radii = np.squeeze(r)
        if count_only:
            return np.concatenate([np.diff(starts) for starts, _ in self._in_batches(queries, radii)])
        starts, rows, distances = self._search._within(queries, radii)
        if return_distance:
            return ragged(rows, starts), ragged(distances, starts)
        return ragged(rows, starts)

    def two_point_correlation(self, X: Any, r: Any, dualtree: bool = False) -> Ints:
        """For each radius in `r`, from the smallest, how many pairs of a query and a row are no farther apart."""
        radii = np.sort(np.atleast_1d(r))
        counts = np.zeros(len(radii), np.intp)
        for _, distances in self._in_batches(np.asarray(X), radii.max()):
            counts += np.searchsorted(np.sort(distances), radii, "right")
        return counts

    def _warm_up(self) -> None:
        self._search._warm_up()

    def _in_batches(self, queries: Any, radii: Any) -> Iterator[tuple[Ints, Floats]]:
        """For each batch of queries, where each one's neighbors begin, and the distances to them."""
        start, size = 0, _FIRST_BATCH
        while True:
            batch = slice(start, start + size)
            starts, _, distances = self._search._within(queries[batch], radii[batch] if np.ndim(radii) else radii)
            yield starts, distances
            start = batch.stop
            if start >= len(queries):
                return
            pairs_per_query = 1 + len(distances) / size
            size = 1 + int(_PAIRS_IN_A_BATCH / pairs_per_query)

    def __getattr__(self, name: str) -> Any:
        class_name = type(self).__name__
        message = f"{class_name} has no attribute {name!r}"
        if name in _NOT_OFFERED:
            message += f": nearkin does not offer it, so use sklearn.neighbors.{class_name} for that"
        raise AttributeError(message)


class BallTree(KDTree):
    """The same as `KDTree`, which takes every metric too. A drop-in for scikit-learn's class, without `kernel_density`.

    Examples
    --------
    >>> BallTree([[0], [1], [3]]).query_radius([[1.25]], 1.5, count_only=True)
    array([2])
    """

    valid_metrics: ClassVar = neighbors.BallTree.valid_metrics
