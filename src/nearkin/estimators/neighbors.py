"""scikit-learn's `KNeighborsClassifier`, on our search and vote."""

from collections.abc import Callable, Sequence
from itertools import chain
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn import neighbors
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from nearkin.estimators.inputs import NEW, TRAINING, query_blocks, training_rows
from nearkin.estimators.metrics import effective_metric, search_metric
from nearkin.estimators.targets import Outputs, as_targets, require_discrete
from nearkin.estimators.threads import threads_for
from nearkin.predict.classifier import Classifier
from nearkin.predict.verdict import Verdict
from nearkin.predict.weighting import Weighting, is_uniform
from nearkin.runtime.threads import limit_threads
from nearkin.search import Metric, as_rows
from nearkin.search.external import ExternalMetric
from nearkin.search.rows import check_cells

# Below this many training cells one query gains nothing from threads, so it skips the cost of asking for their limit.
_ONE_THREAD_CELLS = 1 << 22


class NeighborsEstimator(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """The parameters that the classifiers for one machine and for Dask share."""

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: Weighting = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float = 2,
        metric: Any = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        class_weight: Any = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.p = p
        self.metric = metric
        self.metric_params = metric_params
        self.n_jobs = n_jobs
        self.class_weight = class_weight

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "classes_")

    def _begin_fit(self) -> Metric | ExternalMetric:
        """Check the parameters, and give the metric that they name."""
        # A fit that fails must not leave the old rows answering under the new settings.
        if self.__sklearn_is_fitted__():
            del self.classes_
        for name, count in (("n_neighbors", self.n_neighbors), ("leaf_size", self.leaf_size)):
            if count is not None and not (isinstance(count, Integral) and count >= 1):
                raise ValueError(f"{name} must be a whole number of at least 1, not {count!r}")
        is_uniform(self.weights)
        self.effective_metric_, self.effective_metric_params_ = effective_metric(
            self.metric, self.p, self.metric_params
        )
        return search_metric(self.effective_metric_, self.effective_metric_params_)


class KNeighborsClassifier(NeighborsEstimator, neighbors.KNeighborsClassifier):  # type: ignore[misc]
    """Classify each row by the vote of its nearest training rows. A drop-in for scikit-learn's class of this name.

    It is a subclass, so that code which checks the type accepts it, and it inherits `score` and `kneighbors_graph`.
    Wherever a method takes `X=None`, each training row is answered by the others (leave-one-out).

    Parameters
    ----------
    n_neighbors : int, default=5
        The number of seats. Rows that tie for the last ones share them.
    weights : {"uniform", "distance"}, callable or None, default="uniform"
        A function takes an array of distances and gives each one's weight.
    algorithm : {"auto", "kd_tree", "ball_tree", "brute", "pairwise"}, default="auto"
        It changes the speed, and never the answer.
    leaf_size : int, default=30
        Accepted, and not used.
    p : float, default=2
        The power of the Minkowski metric.
    metric : str or callable, default="minkowski"
        Any name that scikit-learn takes, "precomputed", or a function of two rows.
    metric_params : dict, default=None
        Keywords for the metric.
    n_jobs : int, default=None
        The number of threads. None is all cores, within the limits that joblib and threadpoolctl have set.
    class_weight : "balanced" or dict, default=None
        A factor on each class's votes. With several outputs, "balanced" or a list of one dict for each.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,), or a list of them with several outputs
    effective_metric_, effective_metric_params_, feature_names_in_, n_features_in_, n_samples_fit_, outputs_2d_
        As in scikit-learn.

    Examples
    --------
    >>> knn = KNeighborsClassifier(3).fit([[0], [1], [2], [3]], [0, 0, 1, 1])
    >>> knn.predict([[1.1]])
    array([0])
    """

    # scikit-learn's `fit` takes no weights, so code that routes them to a scorer has made no choice for this one.
    __metadata_request__fit: ClassVar = {"sample_weight": False}

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Copy the rows `X`, shaped (n_samples, n_features), and their labels. A row of weight 0 is absent."""
        self._metric = self._begin_fit()
        labels, class_weight, outputs = as_targets(y), self.class_weight, None
        rows, metric = training_rows(self._table(X, fitting=True), self._metric)
        if labels.ndim == 2:
            outputs, labels = Outputs.encode(labels)
            class_weight = outputs.class_weight(labels, sample_weight, class_weight)
        with limit_threads(threads_for(self.n_jobs)):
            classifier = Classifier(
                rows,
                labels,
                metric=metric,
                algorithm=self.algorithm,
                sample_weight=sample_weight,
                class_weight=class_weight,
            )
        require_discrete(classifier.classes)
        self._classifier, self._outputs = classifier, outputs
        self.n_samples_fit_, self.outputs_2d_ = len(labels), outputs is not None
        self.classes_: Any = classifier.classes if outputs is None else outputs.classes
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """Labels shaped (n_queries,), or (n_queries, n_outputs)."""
        if outputs := self._fitted_outputs():
            return _joined(self._ask(outputs.predict, X, self.n_neighbors, self.weights))
        classes: NDArray[Any] = self.classes_
        return classes.take(_joined(self._ask(Classifier.predict, X, self.n_neighbors, self.weights)))

    def predict_proba(self, X: Any) -> Any:
        """Shares of the vote shaped (n_queries, n_classes), or a list of them with several outputs."""
        if outputs := self._fitted_outputs():
            blocks = self._ask(outputs.probabilities, X, self.n_neighbors, self.weights)
            return [_joined(shares) for shares in zip(*blocks, strict=True)]
        return _joined(self._ask(Classifier.probabilities, X, self.n_neighbors, self.weights))

    def explain(self, X: Any) -> list[Verdict]:
        """One verdict a row, with every training row that voted on it."""
        if self._fitted_outputs():
            raise ValueError("explain needs one label a row: fit on the one column of y that you want explained")
        return list(chain.from_iterable(self._ask(Classifier.verdicts, X, self.n_neighbors, self.weights)))

    def kneighbors(self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True) -> Any:
        """Distances and training rows, each shaped (n_queries, n_neighbors), listed by distance and then by row."""
        check_is_fitted(self)
        blocks = self._ask(Classifier.neighbors, X, self.n_neighbors if n_neighbors is None else n_neighbors)
        distances, rows = map(_joined, zip(*blocks, strict=True))
        return (distances, rows) if return_distance else rows

    def _fitted_outputs(self) -> Outputs | None:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)  # raises, but is too slow to call for every row
        return self._outputs

    def _ask(self, question: Callable[..., Any], X: Any, *arguments: Any) -> list[Any]:
        """The classifier's answers to each block of `X`."""
        classifier = self._classifier
        if X is None:
            with limit_threads(self._threads(self.n_samples_fit_)):
                return [question(classifier, None, *arguments)]
        table = self._table(X, fitting=False)
        blocks = query_blocks(table, self._metric, classifier.index)
        with limit_threads(self._threads(table.shape[0])):
            return [question(classifier, block, *arguments) for block in blocks]

    def _threads(self, queries: int) -> int:
        if queries == 1 and self.n_samples_fit_ * self.n_features_in_ < _ONE_THREAD_CELLS:
            return 1
        # A user's function may not be safe to call from several threads, and would seldom gain by it.
        return 1 if self.n_jobs is None and callable(self.metric) else threads_for(self.n_jobs)

    def _table(self, X: Any, *, fitting: bool) -> Any:
        """`X` as an array or CSR table of the right width. Its cells are checked later, as they are copied."""
        # scikit-learn would drop a mask, and would not say which row of a list is at fault.
        listed_rows = isinstance(X, list | tuple) and np.ndim(X[:1]) == 2 and np.size(X[0])
        if listed_rows or isinstance(X, np.ma.MaskedArray):
            X = as_rows(X, TRAINING if fitting else NEW)
        plain = type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind in "fiub"
        if plain and not hasattr(self, "feature_names_in_"):
            if fitting:
                self.n_features_in_ = X.shape[1]
            if X.shape[1] == self.n_features_in_:
                return X
            if self.metric == "precomputed":  # scikit-learn's checks expect NaN to be named before the width
                check_cells(X, NEW, cosine=False)
        return validate_data(self, X, reset=fitting, accept_sparse="csr", ensure_all_finite=False)


def _joined(blocks: Sequence[NDArray[Any]]) -> NDArray[Any]:
    return blocks[0] if len(blocks) == 1 else np.concatenate(blocks)
