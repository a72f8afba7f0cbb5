"""scikit-learn's three `RadiusNeighbors` classes, and the search by radius that they share with `NearestNeighbors`."""

import warnings
from itertools import pairwise
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, csr_matrix
from sklearn import get_config, neighbors

from nearkin.estimators.base import IndexEstimator
from nearkin.estimators.parameters import (
    RadiusClassifierParameters,
    RadiusRegressorParameters,
    RadiusTransformerParameters,
)
from nearkin.estimators.targets import as_targets, encode_outputs, given_targets
from nearkin.predict.labels import checked_values
from nearkin.runtime.arrays import Floats, Ints
from nearkin.search import Index


class RadiusEstimator(IndexEstimator):
    def radius_neighbors(
        self, X: Any = None, radius: Any = None, return_distance: bool = True, sort_results: bool = False
    ) -> Any:
        """An array of distances and one of training rows for each query. A row at exactly `radius` is included."""
        if sort_results and not return_distance:
            raise ValueError("return_distance must be True if sort_results is True.")
        starts, rows, distances = self._within(X, radius)
        if return_distance:
            return ragged(distances, starts), ragged(rows, starts)
        return ragged(rows, starts)

    def radius_neighbors_graph(
        self, X: Any = None, radius: Any = None, mode: str = "connectivity", sort_results: bool = False
    ) -> Any:
        """The same as a CSR table shaped (n_queries, n_samples_fit_), of ones or of distances."""
        check_mode(mode)
        starts, rows, distances = self._within(X, radius)
        sparse_type = csr_array if get_config().get("sparse_interface") == "sparray" else csr_matrix
        cells = distances if mode == "distance" else np.ones(len(rows))
        return sparse_type((cells, rows, starts), shape=(len(starts) - 1, self.n_samples_fit_))

    def _within(self, X: Any, radius: Any) -> tuple[Ints, Ints, Floats]:
        """The rows that are found, as the parts of a CSR table: where each query's begin, the rows, their distances."""
        radius = self.radius if radius is None else radius
        return self._ask(X, lambda queries: self._index.within(queries, radius))

    def _fit_rows(self, X: Any) -> None:
        self._begin_fit()
        if self.radius is not None and not (isinstance(self.radius, Real) and float(self.radius) >= 0):
            raise ValueError(f"radius must be a number of at least 0, not {self.radius!r}")
        self._index = self._build(Index, X)
        self.n_samples_fit_ = len(self._index)


class _RadiusVoter(RadiusEstimator):
    """What the classifier and the regressor share."""

    def _check_weights(self) -> None:
        # The other weightings are relative to the k-th distance, which a radius does not have.
        is_named = isinstance(self.weights, str) and self.weights in ("uniform", "distance")
        if not (is_named or self.weights is None or callable(self.weights)):
            raise ValueError(f"weights must be 'uniform', 'distance' or a function, not {self.weights!r}")

    def _fit_targets(self, X: Any, targets: NDArray[Any]) -> None:
        self._fit_rows(X)
        if len(targets) != self.n_samples_fit_:
            del self.n_samples_fit_
            raise ValueError(f"there are {len(self._index)} training rows, but {len(targets)} labels")

    def _weighted(self, X: Any) -> Any:
        """Each training row's weight for each query, as a CSR table."""
        self._check_weights()  # they may have been set since `fit`
        starts, rows, distances = self._within(X, None)
        if callable(self.weights):
            weights = np.concatenate([[], *self.weights(ragged(distances, starts))])
        elif self.weights == "distance":
            # Rows at distance 0 come first, and take the whole vote.
            nearest = np.append(distances, np.inf)[starts[:-1]]  # the last query may have found none
            has_copy = np.repeat(nearest == 0, np.diff(starts))
            weights = np.where(has_copy, distances == 0, 1 / np.where(distances > 0, distances, 1))
        else:
            weights = np.ones(len(rows))
        return csr_array((weights, rows, starts), shape=(len(starts) - 1, self.n_samples_fit_))


class RadiusNeighborsClassifier(_RadiusVoter, RadiusClassifierParameters, neighbors.RadiusNeighborsClassifier):  # type: ignore[misc]
    """Classify each row by the vote of the training rows within a radius. A drop-in for scikit-learn's class.

    Its parameters are those of `KNeighborsClassifier`, with scikit-learn's `radius` and `outlier_label` in place of
    `n_neighbors` and `class_weight`. `weights` is "uniform", "distance" or a function.

    Examples
    --------
    >>> RadiusNeighborsClassifier(1.0).fit([[0], [1], [2], [3]], [0, 0, 1, 1]).predict([[0.5]])
    array([0])
    """

    def fit(self, X: Any, y: Any) -> Self:
        """Copy the rows `X`, shaped (n_samples, n_features), and their labels."""
        # scikit-learn's `fit` calls `_fit`, and then sets `outlier_label_`. Its wrapper would refuse our other metrics.
        return super().fit.__wrapped__(self, X, y)

    def _fit(self, X: Any, y: Any) -> None:
        labels = as_targets(y)
        self._fit_targets(X, labels)
        self.outputs_2d_ = labels.ndim == 2
        classes, codes = encode_outputs(labels.reshape(len(labels), -1))
        self.classes_: Any = classes if self.outputs_2d_ else classes[0]
        self._y: Ints = codes if self.outputs_2d_ else codes[:, 0]

    def predict_proba(self, X: Any) -> Any:
        """Shares of the vote shaped (n_queries, n_classes), or a list of them with several outputs."""
        weights = self._weighted(X)
        outliers = np.flatnonzero(np.diff(weights.indptr) == 0)  # the queries that have no neighbor
        if len(outliers) and self.outlier_label_ is None:
            raise ValueError(
                f"No neighbors found for test samples {outliers}. Try a larger radius, or give an outlier_label."
            )
        all_classes = self.classes_ if self.outputs_2d_ else [self.classes_]
        all_codes = self._y.reshape(len(self._y), -1)
        shares = []
        for output, classes in enumerate(all_classes):
            votes = (weights @ _one_hot(all_codes[:, output], len(classes))).toarray()
            if len(outliers):
                votes[outliers] = _outlier_votes(classes, self.outlier_label_[output])
            totals = votes.sum(axis=1, keepdims=True)
            shares.append(votes / np.where(totals > 0, totals, 1))
        return shares if self.outputs_2d_ else shares[0]


class RadiusNeighborsRegressor(_RadiusVoter, RadiusRegressorParameters, neighbors.RadiusNeighborsRegressor):  # type: ignore[misc]
    """Predict the weighted mean of the training rows within a radius. A drop-in for scikit-learn's class.

    Its parameters are those of `KNeighborsRegressor`, with `radius` in place of `n_neighbors`.

    Examples
    --------
    >>> RadiusNeighborsRegressor(1.0).fit([[0], [1], [2], [3]], [10, 20, 30, 40]).predict([[1.5]])
    array([25.])
    """

    def fit(self, X: Any, y: Any) -> Self:
        """Copy the rows `X`, shaped (n_samples, n_features), and their numbers."""
        targets = np.asarray(given_targets(y))
        self._fit_targets(X, targets)
        self._y = checked_values(targets)
        return self

    def predict(self, X: Any) -> Floats:
        """Means shaped (n_queries,), or (n_queries, n_outputs), as `y` was. NaN where no row is near enough."""
        weights = self._weighted(X)
        if not np.diff(weights.indptr).all():
            warnings.warn(
                "One or more samples have no neighbors within specified radius; predicting NaN.", stacklevel=2
            )
        sums = weights @ self._y
        totals = weights.sum(axis=1)
        with np.errstate(invalid="ignore"):
            return sums / (totals[:, None] if sums.ndim == 2 else totals)


class RadiusNeighborsTransformer(RadiusEstimator, RadiusTransformerParameters, neighbors.RadiusNeighborsTransformer):  # type: ignore[misc]
    """Turn rows into the sparse graph of the training rows within a radius. A drop-in for scikit-learn's class.

    Its parameters are those of `KNeighborsTransformer`, with `radius` in place of `n_neighbors`.

    Examples
    --------
    >>> RadiusNeighborsTransformer(radius=1.5).fit_transform([[0], [1], [3]]).nnz
    5
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        """Copy the rows `X`, shaped (n_samples, n_features). `y` is not used."""
        check_mode(self.mode)
        self._fit_rows(X)
        self._n_features_out = self.n_samples_fit_
        return self


def check_mode(mode: Any) -> None:
    if mode not in ("connectivity", "distance"):
        raise ValueError(f'Unsupported mode, must be one of "connectivity", or "distance" but got "{mode}" instead')


def ragged(cells: NDArray[Any], starts: Ints) -> NDArray[Any]:
    """`cells` cut at `starts`, as an array of arrays."""
    pieces = (cells[start:stop] for start, stop in pairwise(starts.tolist()))
    return np.fromiter(pieces, object, len(starts) - 1)


def _one_hot(codes: Ints, class_count: int) -> Any:
    """A CSR table shaped (row, class), with a 1 at each row's class."""
    starts = np.arange(len(codes) + 1)
    return csr_array((np.ones(len(codes)), codes, starts), shape=(len(codes), class_count))


def _outlier_votes(classes: NDArray[Any], outlier_label: Any) -> Any:
    """Each class's vote on a query that has no neighbor."""
    votes = classes == outlier_label
    if not np.any(votes):
        warnings.warn(f"Outlier label {outlier_label} is not in training classes, so it has no share.", stacklevel=3)
    return votes
