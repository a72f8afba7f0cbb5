"""scikit-learn's `KNNImputer`, on our search."""

from typing import Any

import numpy as np
from sklearn import impute
from sklearn.utils.validation import check_is_fitted, validate_data

from nearkin.runtime.arrays import Floats


class KNNImputer(impute.KNNImputer):  # type: ignore[misc]
    """Fill each missing number with the mean of the nearest rows that have it. A drop-in for scikit-learn's class.

    It has the same parameters. With a function for `metric`, it is scikit-learn's own code that runs. For a table with
    categories or dates, and for better estimates, use `nearkin.impute`.

    Examples
    --------
    >>> KNNImputer(n_neighbors=1).fit_transform([[0, 1], [1, None], [5, 9]])[1]
    array([1., 1.])
    """

    def transform(self, X: Any) -> Any:
        """`X` with its gaps filled, less any column that was empty in `fit`."""
        if callable(self.metric):
            return super().transform(X)
        check_is_fitted(self)
        marks_nan = self.missing_values != self.missing_values
        X = validate_data(
            self,
            X,
            reset=False,
            dtype=[np.float64, np.float32, np.float16],
            copy=self.copy,
            force_writeable=True,
            ensure_all_finite="allow-nan" if marks_nan else True,
        )
        missing, valid = np.isnan(X) if marks_nan else self.missing_values == X, self._valid_mask
        indicator = self._transform_indicator(missing)
        if (gaps := missing & valid).any():
            known = np.where(self._mask_fit_X, np.nan, self._fit_X)[:, valid]
            X[gaps] = self._estimates(known, np.where(missing, np.nan, X)[gaps.any(axis=1)][:, valid])
        X[:, ~valid] = 0
        return self._concatenate_indicator(X if self.keep_empty_features else X[:, valid], indicator)

    def _estimates(self, known: Floats, rows: Floats) -> Floats:
        from nearkin.search.algorithms.gaps import nearest_donors

        distances, donors = nearest_donors(known, rows, min(self.n_neighbors, len(known)))
        distances *= np.sqrt(self.n_features_in_ / known.shape[1])
        found, columns = distances < np.inf, np.nonzero(np.isnan(rows))[1]
        weights = found * 1.0
        if callable(self.weights):
            given = self.weights(np.where(found, distances, np.nan))
            weights = weights if given is None else np.where(found, given, 0)
        elif self.weights == "distance":
            weights = np.where(distances[:, :1] == 0, distances == 0, 1 / np.where(distances > 0, distances, 1))
        totals = (weights * np.nan_to_num(known[donors, columns[:, None]])).sum(axis=1)
        # A row that shares no column with any donor gets the column's mean.
        return np.divide(
            totals, weights.sum(axis=1), out=np.nanmean(known, axis=0, dtype=float)[columns], where=found[:, 0]
        )
