"""The self-tuning table model, as scikit-learn estimators."""

import warnings
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from nearkin.display.messages import errors_for_caller
from nearkin.estimators.base import threads_for
from nearkin.estimators.targets import as_targets, require_discrete
from nearkin.predict.labels import ClassWeight, class_factors, encode_labels
from nearkin.runtime.arrays import Floats
from nearkin.runtime.threads import limit_threads

Columns = Sequence[str | int]


@dataclass(repr=False, eq=False)
class _TableEstimator(BaseEstimator):  # type: ignore[misc]
    """Its imports wait until they are needed, since they load Polars, which the estimators next door do without."""

    k: int | None = None
    _: KW_ONLY
    metric: str | None = None
    weights: str | None = None
    scale: str | None = None
    plain: bool = False
    id: str | int | None = None
    group: str | int | None = None
    time: str | int | None = None
    ignore: Columns = ()
    use: Columns = ()
    categories: Columns = ()
    numbers: Columns = ()
    text: Columns = ()
    same: Columns = ()
    decimal: str | None = None
    date_order: str | None = None
    recall: float | None = None
    threads: int | None = None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _fit(self, X: Any, **options: Any) -> None:
        from nearkin.model import fit

        with self._limited():
            self.model_ = fit(self._table(X, fitting=True), **self.get_params() | options)

    def _warm_up(self) -> None:
        check_is_fitted(self, "model_")
        from nearkin.model import warm_up

        warm_up(self.model_)

    def _answer(self, X: Any, probabilities: bool = False) -> Any:
        from nearkin.encode import Features
        from nearkin.model import TableWarning
        from nearkin.tables import read_table

        check_is_fitted(self, "model_")
        state = self.model_.state
        with self._limited(), errors_for_caller():
            rows = self._table(X, fitting=False)
            table = read_table(rows, state.plan, decimal=self.decimal, date_order=self.date_order)
            for note in table.notes:
                warnings.warn(note, TableWarning, stacklevel=3)
            features = Features.read(state.plan, table)
            with state.locating_faults(table, features):
                return state.predictor.answer(features, probabilities)

    def _limited(self) -> AbstractContextManager[None]:
        return limit_threads(threads_for(None) if self.threads is None else self.threads)

    def _table(self, X: Any, *, fitting: bool) -> Any:
        """Check the shape and the column names, and leave each column its own type."""
        table = np.array(X, object) if isinstance(X, list) else X
        is_frame = hasattr(X, "columns")
        return validate_data(self, table, reset=fitting, skip_check_array=is_frame, dtype=None, ensure_all_finite=False)


@dataclass(repr=False, eq=False, kw_only=True)
class TableClassifier(ClassifierMixin, _TableEstimator):  # type: ignore[misc]
    """`nearkin.fit` for pipelines and cross-validation. `X` is a frame or an array, and may hold text and gaps.

    The parameters are those of `nearkin.fit`. Whichever of `k`, `metric`, `weights` and `scale` is None is tuned.

    Attributes
    ----------
    model_ : Model
        The fitted model, to explain, evaluate, audit or save.
    classes_ : ndarray of shape (n_classes,)
    feature_names_in_, n_features_in_
        As in scikit-learn.

    Examples
    --------
    >>> import polars as pl
    >>> table = pl.read_csv("examples/penguins.csv")
    >>> TableClassifier().fit(table.drop("species"), table["species"]).predict(table.drop("species")[:1]).tolist()
    ['Adelie']
    """

    class_weight: ClassWeight = None

    def fit(self, X: Any, y: Any) -> Self:
        """Tune and fit the model on `X`, shaped (n_samples, n_features), with one label a row."""
        from nearkin.tables.files.frames import to_series
        from nearkin.tables.schema.labels import read_labels

        classes, codes = encode_labels(as_targets(y))
        require_discrete(classes)
        # scikit-learn takes labels literally. Where the model would merge them or sort them otherwise, it gets numbers.
        if np.array_equal(read_labels(to_series(classes), literal=True)[0].codes, range(len(classes))):
            names = classes
        else:
            names = np.arange(len(classes))
        class_weight = self.class_weight
        if not isinstance(class_weight, str | None):
            factors = class_factors(classes, np.bincount(codes), class_weight)
            class_weight = dict(zip(names.tolist(), factors, strict=True))
        self._fit(X, labels=names[codes], class_weight=class_weight)
        self.classes_ = classes
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """Labels shaped (n_queries,). Every row is answered, even one with no values."""
        codes = self._answer(X).prediction
        return self.classes_.take(codes)

    def predict_proba(self, X: Any) -> Floats:
        """Calibrated probabilities, shaped (n_queries, n_classes)."""
        return self._answer(X, probabilities=True).probabilities


class TableRegressor(RegressorMixin, _TableEstimator):  # type: ignore[misc]
    """As `TableClassifier`, for a number. `model_.predict` gives each estimate's range too.

    Examples
    --------
    >>> TableRegressor(k=1).fit([[0], [1], [5]], [10, 20, 90]).predict([[4]]).round()
    array([90.])
    """

    def fit(self, X: Any, y: Any) -> Self:
        """Tune and fit the model on `X`, shaped (n_samples, n_features), with one number a row."""
        self._fit(X, target=check_array(as_targets(y), ensure_2d=False, dtype=np.float64, input_name="y"))
        return self

    def predict(self, X: Any) -> Floats:
        """Estimates shaped (n_queries,). Every row is answered, even one with no values."""
        return self._answer(X).prediction
