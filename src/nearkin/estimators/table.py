"""The self-tuning table model, as a scikit-learn estimator."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from nearkin.estimators.targets import as_targets, require_discrete
from nearkin.estimators.threads import threads_for
from nearkin.predict.labels import encode_labels
from nearkin.runtime.arrays import Floats
from nearkin.runtime.threads import limit_threads


class TableClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """`nearkin.fit` for pipelines and cross-validation. `X` is a frame or an array, and may hold text and gaps.

    The parameters are those of `nearkin.fit`. Whichever of `k`, `metric`, `weights` and `scale` is None is tuned.

    Attributes
    ----------
    model_ : Model
        The fitted model, to evaluate, audit or save.
    classes_ : ndarray of shape (n_classes,)
    feature_names_in_, n_features_in_
        As in scikit-learn.
    """

    def __init__(
        self,
        k: int | None = None,
        *,
        metric: str | None = None,
        weights: str | None = None,
        scale: str | None = None,
        plain: bool = False,
        id: str | int | None = None,
        ignore: Sequence[str | int] = (),
        use: Sequence[str | int] = (),
        categories: Sequence[str | int] = (),
        numbers: Sequence[str | int] = (),
        threads: int | None = None,
    ) -> None:
        self.k = k
        self.metric = metric
        self.weights = weights
        self.scale = scale
        self.plain = plain
        self.id = id
        self.ignore = ignore
        self.use = use
        self.categories = categories
        self.numbers = numbers
        self.threads = threads

    def fit(self, X: Any, y: Any) -> Self:
        """Tune and fit the model on `X`, shaped (n_samples, n_features), with one label a row."""
        # These load Polars, which `KNeighborsClassifier` next door does without.
        from nearkin.model import fit
        from nearkin.tables.files.frames import to_series
        from nearkin.tables.schema.labels import read_labels

        classes, codes = encode_labels(as_targets(y))
        require_discrete(classes)
        # scikit-learn takes labels literally. Where the model would merge them or sort them otherwise, it gets numbers.
        read_alike = np.array_equal(read_labels(to_series(classes), literal=True)[0].codes, range(len(classes)))
        labels = classes[codes] if read_alike else codes
        with self._limited():
            self.model_ = fit(self._table(X, fitting=True), labels=labels, **self.get_params())
        self.classes_ = classes
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """Labels shaped (n_queries,). Every row is answered, even one with no values."""
        features = self._features(X)
        with self._limited():
            return self.classes_.take(self.model_.core.predictor.answer(features).prediction)

    def predict_proba(self, X: Any) -> Floats:
        """Shares of the vote, shaped (n_queries, n_classes)."""
        features = self._features(X)
        with self._limited():
            return self.model_.core.predictor.answer(features, probabilities=True).probabilities

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _limited(self) -> AbstractContextManager[None]:
        return limit_threads(threads_for(None) if self.threads is None else self.threads)

    def _features(self, X: Any) -> Any:
        from nearkin.encode import Features
        from nearkin.tables import read_table

        check_is_fitted(self, "model_")
        plan = self.model_.core.plan
        return Features.read(plan, read_table(self._table(X, fitting=False), plan))

    def _table(self, X: Any, *, fitting: bool) -> Any:
        """Check the shape and the column names, and leave each column its own type."""
        table = np.array(X, object) if isinstance(X, list) else X
        is_frame = hasattr(X, "columns")
        return validate_data(self, table, reset=fitting, skip_check_array=is_frame, dtype=None, ensure_all_finite=False)
