"""scikit-learn's `NearestNeighbors` and `KNeighborsTransformer`, on our search."""

from itertools import pairwise
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, csr_matrix
from sklearn import get_config, neighbors

from nearkin.estimators.base import IndexEstimator
from nearkin.estimators.parameters import NearestParameters, TransformerParameters
from nearkin.runtime.arrays import Floats, Ints
from nearkin.search import Index


class NearestNeighbors(IndexEstimator, NearestParameters, neighbors.NearestNeighbors):  # type: ignore[misc]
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
        self._begin_fit()
        if self.radius is not None and not (isinstance(self.radius, Real) and float(self.radius) >= 0):
            raise ValueError(f"radius must be a number of at least 0, not {self.radius!r}")
        self._index = self._build(Index, X)
        self.n_samples_fit_ = len(self._index)
        return self

    def radius_neighbors(
        self, X: Any = None, radius: Any = None, return_distance: bool = True, sort_results: bool = False
    ) -> Any:
        """An array of distances and one of training rows for each query. A row at exactly `radius` is included."""
        if sort_results and not return_distance:
            raise ValueError("return_distance must be True if sort_results is True.")
        starts, rows, distances = self._within(X, radius)
        return (_ragged(distances, starts), _ragged(rows, starts)) if return_distance else _ragged(rows, starts)

    def radius_neighbors_graph(
        self, X: Any = None, radius: Any = None, mode: str = "connectivity", sort_results: bool = False
    ) -> Any:
        """The same as a CSR table shaped (n_queries, n_samples_fit_), of ones or of distances."""
        _check_mode(mode)
        starts, rows, distances = self._within(X, radius)
        table = csr_array if get_config().get("sparse_interface") == "sparray" else csr_matrix
        cells = distances if mode == "distance" else np.ones(len(rows))
        return table((cells, rows, starts), shape=(len(starts) - 1, self.n_samples_fit_))

    def _within(self, X: Any, radius: Any) -> tuple[Ints, Ints, Floats]:
        return self._ask(X, lambda queries: self._index.within(queries, self.radius if radius is None else radius))


class KNeighborsTransformer(IndexEstimator, TransformerParameters, neighbors.KNeighborsTransformer):  # type: ignore[misc]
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
        _check_mode(self.mode)
        self._index = self._build(Index, X)
        self._n_features_out = self.n_samples_fit_ = len(self._index)
        return self


def _check_mode(mode: Any) -> None:
    if mode not in ("connectivity", "distance"):
        raise ValueError(f'Unsupported mode, must be one of "connectivity", or "distance" but got "{mode}" instead')


def _ragged(cells: NDArray[Any], starts: Ints) -> NDArray[Any]:
    return np.fromiter((cells[start:stop] for start, stop in pairwise(starts.tolist())), object, len(starts) - 1)
