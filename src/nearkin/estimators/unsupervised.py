"""scikit-learn's searches for the k nearest rows that take no labels, and its two graph functions."""

from typing import Any, Self

import numpy as np
from sklearn import neighbors
from sklearn.base import BaseEstimator
from sklearn.neighbors import _graph
from sklearn.utils.validation import check_is_fitted

from nearkin.estimators.base import KNeighborsEstimator
from nearkin.estimators.parameters import NearestParameters, OutlierParameters, TransformerParameters
from nearkin.estimators.radius import RadiusEstimator, check_mode
from nearkin.search import Index


class NearestNeighbors(KNeighborsEstimator, RadiusEstimator, NearestParameters, neighbors.NearestNeighbors):  # type: ignore[misc]
    """Find each row's nearest training rows, or all within a radius. A drop-in for scikit-learn's class of this name.

    Its parameters are those of `KNeighborsClassifier`, with `radius` in place of the weights. Neighbors always come
    by distance and then by row. Wherever a method takes `X=None`, each training row is left out of its own list.

    Examples
    --------
    >>> search = NearestNeighbors(n_neighbors=2).fit([[0], [1], [2], [3]])
    >>> search.kneighbors([[1.25]])
    (array([[0.25, 0.75]]), array([[1, 2]]))
    >>> search.radius_neighbors([[1.25]], 1.25, return_distance=False)[0]
    array([1, 2, 0])
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        """Copy the rows `X`, shaped (n_samples, n_features). `y` is not used."""
        self._fit_rows(X)
        return self


class KNeighborsTransformer(KNeighborsEstimator, TransformerParameters, neighbors.KNeighborsTransformer):  # type: ignore[misc]
    """Turn rows into the sparse graph of their nearest training rows. A drop-in for scikit-learn's class of this name.

    Its parameters are those of `KNeighborsClassifier`, with `mode` in place of the weights. With `mode="distance"` a
    row gets `n_neighbors + 1` cells, since a training row is its own first neighbor.

    Examples
    --------
    >>> KNeighborsTransformer(n_neighbors=1).fit_transform([[0], [1], [3]]).toarray()
    array([[0., 1., 0.],
           [1., 0., 0.],
           [0., 2., 0.]])
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        """Copy the rows `X`, shaped (n_samples, n_features). `y` is not used."""
        self._begin_fit()
        check_mode(self.mode)
        self._index = self._build(Index, X)
        self._n_features_out = self.n_samples_fit_ = len(self._index)
        return self


class LocalOutlierFactor(KNeighborsEstimator, OutlierParameters, neighbors.LocalOutlierFactor):  # type: ignore[misc]
    """Score rows by their density against that of their neighbors. A drop-in for scikit-learn's class of this name.

    Its parameters are those of `NearestNeighbors`, with scikit-learn's `contamination` and `novelty` in place of
    `radius`. For a table, `nearkin.outliers` finds more, and says why.

    Examples
    --------
    >>> LocalOutlierFactor(2).fit_predict([[0], [1], [2], [30]])
    array([ 1,  1,  1, -1])
    """

    def kneighbors(self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True) -> Any:
        check_is_fitted(self)
        k, rows = self.n_neighbors if n_neighbors is None else n_neighbors, self.n_samples_fit_
        if k > rows - (X is None):  # in scikit-learn's words, by which its checks know that one row is too few
            raise ValueError(
                f"Expected n_neighbors {'<' if X is None else '<='} n_samples_fit, but n_neighbors = {k}, "
                f"n_samples_fit = {rows}, n_samples = {rows if X is None else np.shape(X)[0]}"
            )
        return super().kneighbors(X, k, return_distance)

    def _fit(self, X: Any) -> None:
        """scikit-learn's `fit` calls this, and then works out the factors from `kneighbors`."""
        self._begin_fit()
        self._index = self._build(Index, X)
        self.n_samples_fit_ = len(self._index)


def kneighbors_graph(
    X: Any, n_neighbors: int, *, mode: str = "connectivity", include_self: bool | str = False, **search: Any
) -> Any:
    """The sparse graph of each row's nearest rows. A drop-in for scikit-learn's function of this name.

    Parameters
    ----------
    X : array of shape (n_samples, n_features), or a fitted `NearestNeighbors`
    n_neighbors : int
    mode : {"connectivity", "distance"}, default="connectivity"
    include_self : bool or "auto", default=False
        Whether a row is its own first neighbor. "auto" is True for "connectivity".
    **search
        `metric`, `p`, `metric_params`, `n_jobs` and `recall`, as for `NearestNeighbors`.

    Examples
    --------
    >>> kneighbors_graph([[0], [1], [3]], 1).indices.tolist()
    [1, 0, 1]
    """
    return _graph_of("kneighbors_graph", X, n_neighbors, mode, include_self, search)


def radius_neighbors_graph(
    X: Any, radius: float, *, mode: str = "connectivity", include_self: bool | str = False, **search: Any
) -> Any:
    """The sparse graph of the rows within `radius` of each. The other parameters are those of `kneighbors_graph`.

    Examples
    --------
    >>> radius_neighbors_graph([[0], [1], [3]], 1.5).indices.tolist()
    [1, 0]
    """
    return _graph_of("radius_neighbors_graph", X, radius, mode, include_self, search)


def _graph_of(name: str, X: Any, size: float, mode: str, include_self: bool | str, search: dict[str, Any]) -> Any:
    if isinstance(X, BaseEstimator):  # scikit-learn checks the metric against the estimator's
        metric = {key: value for key, value in search.items() if key in ("metric", "p", "metric_params")}
        return getattr(_graph, name)(X, size, mode=mode, include_self=include_self, **metric)
    if include_self not in (True, False, "auto"):
        raise ValueError(f"include_self must be True, False or 'auto', not {include_self!r}")
    with_self = mode == "connectivity" if include_self == "auto" else include_self
    return getattr(NearestNeighbors(**search).fit(X), name)(X if with_self else None, size, mode=mode)
