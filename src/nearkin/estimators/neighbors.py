"""scikit-learn's `KNeighborsClassifier`, on our search and vote."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, MultiOutputMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from nearkin.classifier import Classifier
from nearkin.estimators.metrics import effective_metric, search_metric
from nearkin.estimators.targets import as_targets, require_discrete
from nearkin.estimators.threads import thread_count
from nearkin.verdict import Verdict
from nearkin.weighting import Weighting, is_uniform


class KNeighborsClassifier(MultiOutputMixin, ClassifierMixin, BaseEstimator):  # type: ignore[misc]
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

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        is_uniform(self.weights)
        self.effective_metric_, self.effective_metric_params_ = effective_metric(
            self.metric, self.p, self.metric_params
        )
        metric = search_metric(self.effective_metric_, self.effective_metric_params_)
        rows = self._table(X, fitting=True)
        self._classifier = Classifier(
            rows,
            as_targets(y),
            metric=metric,
            algorithm=self.algorithm,
            sample_weight=sample_weight,
            class_weight=self.class_weight,
            threads=thread_count(self.n_jobs),
        )
        require_discrete(self._classifier.classes)
        self.classes_ = self._classifier.classes
        return self

    def predict(self, X: Any) -> Any:
        queries, threads = self._job(X)
        return self.classes_.take(self._classifier.predict(queries, self.n_neighbors, self.weights, threads=threads))

    def predict_proba(self, X: Any) -> Any:
        queries, threads = self._job(X)
        return self._classifier.probabilities(queries, self.n_neighbors, self.weights, threads=threads)

    def explain(self, X: Any) -> list[Verdict]:
        queries, threads = self._job(X)
        return self._classifier.verdicts(queries, self.n_neighbors, self.weights, threads=threads)

    def kneighbors(self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True) -> Any:
        queries, threads = self._job(X)
        k = self.n_neighbors if n_neighbors is None else n_neighbors
        distances, rows = self._classifier.neighbors(queries, k, threads=threads)
        return (distances, rows) if return_distance else rows

    def _job(self, X: Any) -> tuple[Any, int]:
        if not hasattr(self, "classes_"):
            check_is_fitted(self, "classes_")
        queries = None if X is None else self._table(X, fitting=False)
        return queries, 1 if queries is not None and queries.shape[0] == 1 else thread_count(self.n_jobs)

    def _table(self, X: Any, *, fitting: bool) -> Any:
        plain = type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind in "fiub"
        if plain and not hasattr(self, "feature_names_in_"):
            if fitting:
                self.n_features_in_ = X.shape[1]
            if X.shape[1] == self.n_features_in_:
                return X
        return validate_data(self, X, reset=fitting, ensure_all_finite=False)
