"""The classifier and the regressor: each adds its targets to the shards, and decides from the merged neighbors."""

from dataclasses import replace
from functools import partial
from typing import Any, Self

import dask.array as da
import numpy as np
from dask.base import compute
from numpy.typing import NDArray
from sklearn import neighbors
from sklearn.utils.validation import check_is_fitted

from nearkin.dask.chunks import aligned, stacked
from nearkin.dask.merging import merge_neighborhoods
from nearkin.dask.shard import Shard
from nearkin.dask.sharded import ShardedEstimator
from nearkin.estimators.parameters import ClassifierParameters, RegressorParameters
from nearkin.estimators.targets import require_discrete
from nearkin.predict.labels import class_factors, encode_labels
from nearkin.predict.regressor import ValueNeighborhood
from nearkin.predict.vote import ClassNeighborhood
from nearkin.predict.weighting import Weighting
from nearkin.runtime.arrays import Floats


class KNeighborsClassifier(ShardedEstimator, ClassifierParameters, neighbors.KNeighborsClassifier):  # type: ignore[misc]
    """`nearkin.KNeighborsClassifier` for Dask arrays, with the same parameters and the same answers.

    `fit` reads the data once and leaves a shard for each chunk of rows on the cluster. `predict`, `predict_proba` and
    `kneighbors` give lazy Dask arrays. Dask runs a task on each core, so each has one thread unless `n_jobs` is set.

    Examples
    --------
    >>> import dask.array as da
    >>> rows = da.from_array([[0.0], [1.0], [2.0], [3.0]], chunks=2)
    >>> KNeighborsClassifier(3).fit(rows, da.from_array([0, 0, 1, 1], chunks=2)).predict(rows[:1]).compute()
    array([0])
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Build the shards from `X`, shaped (n_samples, n_features), and its labels. Waits until they are built."""
        rows = self._rows(X)
        fit = partial(Shard.fit_classes, class_weight=self.class_weight)
        summaries = self._build(fit, rows, aligned(rows, y, "y"), sample_weight)
        # Each shard has numbered its own classes. `codes` numbers them all in the whole, shard after shard.
        classes, codes = encode_labels(np.concatenate([summary.classes for summary in summaries]))
        require_discrete(classes)
        self._class_weights = None
        if self.class_weight is not None:
            totals = np.bincount(codes, np.concatenate([summary.totals for summary in summaries]))
            self._class_weights = class_factors(classes, totals, self.class_weight)
        ends = np.cumsum([len(summary.classes) for summary in summaries])
        shard_codes = np.split(codes, ends[:-1])
        self._codes = [own for own, summary in zip(shard_codes, summaries, strict=True) if summary.size]
        self.classes_ = classes
        self._finish_fit(rows)
        return self

    def predict(self, X: Any) -> da.Array:
        """Labels shaped (n_queries,)."""
        neighborhoods = self._neighborhoods(X)
        decide = partial(_winners, self.classes_, self._class_weights, self.n_neighbors, self.weights)
        return stacked(neighborhoods, decide, (), self.classes_.dtype)

    def predict_proba(self, X: Any) -> da.Array:
        """Shares of the vote, shaped (n_queries, n_classes)."""
        neighborhoods = self._neighborhoods(X)
        decide = partial(_shares, self._class_weights, self.n_neighbors, self.weights)
        return stacked(neighborhoods, decide, self.classes_.shape, np.float64)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy, worked out on the cluster."""
        predictions, truth, weights = self._scored(X, y, sample_weight)
        return float(da.average(predictions == truth, weights=weights))

    def _neighborhoods(self, X: Any) -> list[tuple[Any, Any]]:
        check_is_fitted(self)
        questions = [
            partial(Shard.class_neighborhood, codes=codes, n_classes=len(self.classes_)) for codes in self._codes
        ]
        return self._ask(X, self.n_neighbors, questions, merge_neighborhoods)


class KNeighborsRegressor(ShardedEstimator, RegressorParameters, neighbors.KNeighborsRegressor):  # type: ignore[misc]
    """`nearkin.KNeighborsRegressor` for Dask arrays, with the same parameters. It works as the classifier does.

    Examples
    --------
    >>> import dask.array as da
    >>> rows = da.from_array([[0.0], [1.0], [2.0], [3.0]], chunks=2)
    >>> KNeighborsRegressor(2).fit(rows, 10 * rows[:, 0]).predict(rows[:1]).compute()
    array([5.])
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Build the shards from `X`, shaped (n_samples, n_features), and `y`, of one number a row or several."""
        rows = self._rows(X)
        self._shape = np.shape(y)[1:]
        self._build(Shard.fit_values, rows, aligned(rows, y, "y", self._shape), sample_weight)
        self._finish_fit(rows)
        return self

    def predict(self, X: Any) -> da.Array:
        """Means shaped (n_queries,), or (n_queries, n_outputs)."""
        check_is_fitted(self)
        neighborhoods = self._ask(X, self.n_neighbors, [Shard.neighborhood] * len(self._shards), merge_neighborhoods)
        mean = partial(ValueNeighborhood.mean, k=self.n_neighbors, weights=self.weights)
        return stacked(neighborhoods, mean, self._shape, np.float64)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², averaged over the outputs and worked out on the cluster."""
        predictions, truth, weights = self._scored(X, y, sample_weight)
        mean = da.average(truth, 0, weights)
        error, variance = compute(
            da.average((truth - predictions) ** 2, 0, weights), da.average((truth - mean) ** 2, 0, weights)
        )
        varies = variance > 0
        explained = 1 - error / np.where(varies, variance, 1)
        # As in scikit-learn, a constant truth scores 1 if it is hit and 0 if it is not.
        return float(np.mean(np.where(varies, explained, error == 0)))


def _winners(
    classes: NDArray[Any], class_weights: Floats | None, k: int, weights: Weighting, neighborhood: ClassNeighborhood
) -> Any:
    tally = replace(neighborhood, class_weights=class_weights).tally(k, weights)
    return classes.take(tally.winners)


def _shares(class_weights: Floats | None, k: int, weights: Weighting, neighborhood: ClassNeighborhood) -> Floats:
    tally = replace(neighborhood, class_weights=class_weights).tally(k, weights)
    return tally.probabilities()
