"""scikit-learn's `KNeighborsRegressor`, on our search and vote."""

from typing import Any, ClassVar, Self

from sklearn import neighbors

from nearkin.estimators.base import KNeighborsEstimator
from nearkin.estimators.parameters import RegressorParameters
from nearkin.estimators.targets import given_targets
from nearkin.predict.regressor import Regressor
from nearkin.predict.verdict import Estimate
from nearkin.runtime.arrays import Floats


class KNeighborsRegressor(KNeighborsEstimator, RegressorParameters, neighbors.KNeighborsRegressor):  # type: ignore[misc]
    """Predict the weighted mean of each row's nearest training rows. A drop-in for scikit-learn's class of this name.

    Its parameters are those of `KNeighborsClassifier`, without `class_weight`. Rows that tie for the last place share
    it. Wherever a method takes `X=None`, each training row is answered by the others (leave-one-out).

    Examples
    --------
    >>> knn = KNeighborsRegressor(2).fit([[0], [1], [2], [3]], [10, 20, 30, 40])
    >>> knn.predict([[1.4]])
    array([25.])
    """

    # scikit-learn's `fit` takes no weights, so existing code that routes them to a scorer must not reach ours.
    __metadata_request__fit: ClassVar = {"sample_weight": False}

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Copy the rows `X`, shaped (n_samples, n_features), and their numbers. A row of weight 0 is absent."""
        self._begin_fit()
        self._regressor: Regressor = self._build(Regressor, X, given_targets(y), sample_weight=sample_weight)
        self._index = self._regressor.index
        self.n_samples_fit_ = len(self._regressor.values)
        return self

    def predict(self, X: Any) -> Floats:
        """Means shaped (n_queries,), or (n_queries, n_outputs), as `y` was."""
        return self._ask(X, lambda queries: self._regressor.predict(queries, self.n_neighbors, self.weights))

    def _rehearse(self, queries: Any) -> None:
        self._regressor.predict(queries, self.n_neighbors, self.weights)

    def explain(self, X: Any) -> list[Estimate]:
        """One estimate a row, with every training row that went into its mean."""
        return self._ask(X, lambda queries: self._regressor.estimates(queries, self.n_neighbors, self.weights))
