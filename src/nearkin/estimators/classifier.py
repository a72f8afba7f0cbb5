"""scikit-learn's `KNeighborsClassifier`, on our search and vote."""

from typing import Any, ClassVar, Self

from numpy.typing import NDArray
from sklearn import neighbors

from nearkin.estimators.base import KNeighborsEstimator
from nearkin.estimators.parameters import ClassifierParameters
from nearkin.estimators.targets import Outputs, as_targets, require_discrete
from nearkin.predict.classifier import Classifier
from nearkin.predict.verdict import Verdict


class KNeighborsClassifier(KNeighborsEstimator, ClassifierParameters, neighbors.KNeighborsClassifier):  # type: ignore[misc]
    """Classify each row by the vote of its nearest training rows. A drop-in for scikit-learn's class of this name.

    It is a subclass, so that code which checks the type accepts it, and it inherits `score` and `kneighbors_graph`.
    Wherever a method takes `X=None`, each training row is answered by the others (leave-one-out).

    Parameters
    ----------
    n_neighbors : int, default=5
        How many rows vote. Those that tie for the last place share it.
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
    recall : float, default=None
        The share of the true neighbors to find, such as 0.99, which on many rows is far quicker. None is exact.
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

    # scikit-learn's `fit` takes no weights, so existing code that routes them to a scorer must not reach ours.
    __metadata_request__fit: ClassVar = {"sample_weight": False}

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Copy the rows `X`, shaped (n_samples, n_features), and their labels. A row of weight 0 is absent."""
        self._begin_fit()
        labels = as_targets(y)
        class_weight = self.class_weight
        outputs = None
        if labels.ndim == 2:
            outputs, labels = Outputs.encode(labels)
            class_weight = outputs.class_weight(labels, sample_weight, class_weight)
        classifier = self._build(Classifier, X, labels, sample_weight=sample_weight, class_weight=class_weight)
        require_discrete(classifier.classes)
        self._classifier = classifier
        self._index = classifier.index
        self._outputs = outputs
        self.classes_: Any = classifier.classes if outputs is None else outputs.classes
        self.outputs_2d_ = outputs is not None
        self.n_samples_fit_ = len(labels)
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """Labels shaped (n_queries,), or (n_queries, n_outputs)."""
        return self._ask(X, self._labels)

    def predict_proba(self, X: Any) -> Any:
        """Shares of the vote shaped (n_queries, n_classes), or a list of them with several outputs."""
        return self._ask(X, self._shares)

    def explain(self, X: Any) -> list[Verdict]:
        """One verdict a row, with every training row that voted on it."""
        return self._ask(X, self._verdicts)

    def _rehearse(self, queries: Any) -> None:
        self._labels(queries)
        self._shares(queries)

    def _labels(self, queries: Any) -> NDArray[Any]:
        if self._outputs:
            return self._outputs.predict(self._classifier, queries, self.n_neighbors, self.weights)
        return self.classes_.take(self._classifier.predict(queries, self.n_neighbors, self.weights))

    def _shares(self, queries: Any) -> Any:
        if self._outputs:
            return self._outputs.probabilities(self._classifier, queries, self.n_neighbors, self.weights)
        return self._classifier.probabilities(queries, self.n_neighbors, self.weights)

    def _verdicts(self, queries: Any) -> list[Verdict]:
        if self._outputs:
            raise ValueError("explain needs one label a row: fit on the one column of y that you want explained")
        return self._classifier.verdicts(queries, self.n_neighbors, self.weights)
