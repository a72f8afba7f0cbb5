"""scikit-learn's searches for the k nearest rows that take no labels, and its two graph functions."""

from typing import Any, Self

import numpy as np
from sklearn import neighbors
from sklearn.base import BaseEstimator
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
        self._n_features_out = len(self._index)
        self.n_samples_fit_ = len(self._index)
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
        k = self.n_neighbors if n_neighbors is None else n_neighbors
        rows = self.n_samples_fit_
        candidates = rows - 1 if X is None else rows
        if k > candidates:
            # scikit-learn's checks look for these words when they fit on a single row.
            relation = "<" if X is None else "<="
            queries = rows if X is None else np.shape(X)[0]
            raise ValueError(
                f"Expected n_neighbors {relation} n_samples_fit, but n_neighbors = {k}, "
                f"n_samples_fit = {rows}, n_samples = {queries}"
            )
        return super().kneighbors(X, k, return_distance)

    def _fit(self, X: Any) -> None:
        """scikit-learn's `fit` calls this, and then works out the factors from `kneighbors`."""
        self._begin_fit()
        self._index = self._build(Index, X)
        self.n_samples_fit_ = len(self._index)


def kneighbors_graph(
    X: Any,
    n_neighbors: int,
    *,
    mode: str = "connectivity",
    metric: Any = "minkowski",
    p: float = 2,
    metric_params: dict[str, Any] | None = None,
    include_self: bool | str = False,
    n_jobs: int | None = None,
    recall: float | None = None,
) -> Any:
    """The sparse graph of each row's nearest rows. A drop-in for scikit-learn's function of this name.

    Parameters
    ----------
    X : array of shape (n_samples, n_features), or a fitted `NearestNeighbors`
    n_neighbors : int
    mode : {"connectivity", "distance"}, default="connectivity"
    include_self : bool or "auto", default=False
        Whether a row is its own first neighbor. "auto" is True for "connectivity".
    metric, p, metric_params, n_jobs, recall
        As for `NearestNeighbors`. If `X` is one, they must not contradict its own.

    Examples
    --------
    >>> kneighbors_graph([[0], [1], [3]], 1).indices.tolist()
    [1, 0, 1]
    """
    search = _fitted_search(X, metric=metric, p=p, metric_params=metric_params, n_jobs=n_jobs, recall=recall)
    return search.kneighbors_graph(_graph_queries(X, mode, include_self), n_neighbors, mode=mode)


def radius_neighbors_graph(
    X: Any,
    radius: float,
    *,
    mode: str = "connectivity",
    metric: Any = "minkowski",
    p: float = 2,
    metric_params: dict[str, Any] | None = None,
    include_self: bool | str = False,
    n_jobs: int | None = None,
    recall: float | None = None,
) -> Any:
    """The sparse graph of the rows within `radius` of each. The other parameters are those of `kneighbors_graph`.

    Examples
    --------
    >>> radius_neighbors_graph([[0], [1], [3]], 1.5).indices.tolist()
    [1, 0]
    """
    search = _fitted_search(X, metric=metric, p=p, metric_params=metric_params, n_jobs=n_jobs, recall=recall)
    return search.radius_neighbors_graph(_graph_queries(X, mode, include_self), radius, mode=mode)


def _fitted_search(X: Any, **parameters: Any) -> Any:
    """A search over the rows `X`, or `X` itself if it is one."""
    if not isinstance(X, BaseEstimator):
        return NearestNeighbors(**parameters).fit(X)
    del parameters["n_jobs"]  # it changes no answer, so as in scikit-learn the estimator's own holds
    if parameters["recall"] is None:
        del parameters["recall"]
    for name, value in parameters.items():
        own = getattr(X, name, None)
        if value != own:
            raise ValueError(f"Got {value} for {name}, while the estimator has {own} for the same parameter.")
    return X


def _graph_queries(X: Any, mode: str, include_self: bool | str) -> Any:
    """The training rows if each is to find itself, and otherwise None, which leaves each out of its own list."""
    if include_self not in (True, False, "auto"):
        raise ValueError(f"include_self must be True, False or 'auto', not {include_self!r}")
    if include_self == "auto":
        include_self = mode == "connectivity"
    if not include_self:
        return None
    return X._fit_X if isinstance(X, BaseEstimator) else X
