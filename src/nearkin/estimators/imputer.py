"""scikit-learn's `KNNImputer`, on our search. A missing cell's donors are the nearest rows that have its column."""

from typing import Any, Self

import numpy as np
from sklearn import impute
from sklearn.utils.validation import check_is_fitted, validate_data

from nearkin.runtime.arrays import Floats
from nearkin.search import TOLERANCE


class KNNImputer(impute.KNNImputer):  # type: ignore[misc]
    """Fill each missing number with the mean of the nearest rows that have it. A drop-in for scikit-learn's class.

    It has the same parameters. Rows that tie for the last place share it. With a function for `metric`, it is
    scikit-learn's own search that runs. For a table with categories or dates, and for better estimates, use
    `nearkin.impute`.

    Examples
    --------
    >>> KNNImputer(n_neighbors=1).fit_transform([[0, 1], [1, None], [5, 9]])[1]
    array([1., 1.])
    """

    _fit_X: Any
    _mask_fit_X: Any

    def fit(self, X: Any, y: Any = None) -> Self:
        """Keep the rows `X`, shaped (n_samples, n_features). `y` is not used."""
        super().fit(X, y)
        # Sorted by their bytes, the rows are added up in one order, and so round alike, however they were given.
        rows = np.ascontiguousarray(self._fit_X)
        order = np.argsort(rows.view(f"V{rows[0].nbytes}").ravel())
        self._fit_X, self._mask_fit_X = rows[order], self._mask_fit_X[order]
        return self

    def transform(self, X: Any) -> Any:
        """`X` with its gaps filled, less any column that was empty in `fit`."""
        if callable(self.metric):
            return super().transform(X)
        check_is_fitted(self)
        gaps_are_nan = self.missing_values != self.missing_values
        X = validate_data(
            self,
            X,
            reset=False,
            dtype=[np.float64, np.float32, np.float16],
            copy=self.copy,
            force_writeable=True,
            ensure_all_finite="allow-nan" if gaps_are_nan else True,
        )
        missing = np.isnan(X) if gaps_are_nan else self.missing_values == X
        indicator = self._transform_indicator(missing)
        has_values = self._valid_mask  # for each column, whether any training row has it
        gaps = missing & has_values
        if gaps.any():
            known = np.where(self._mask_fit_X, np.nan, self._fit_X)
            incomplete = np.where(missing, np.nan, X)[gaps.any(axis=1)]
            X[gaps] = self._estimates(known[:, has_values], incomplete[:, has_values])
        X[:, ~has_values] = 0
        return self._concatenate_indicator(X if self.keep_empty_features else X[:, has_values], indicator)

    def _estimates(self, known: Floats, rows: Floats) -> Floats:
        """One for each missing cell of `rows`, row by row."""
        from nearkin.search.algorithms.gaps import nearest_donors

        distances, values, extra_counts, extra_sums = nearest_donors(known, rows, min(self.n_neighbors, len(known)))
        # scikit-learn scales a distance up to all the columns, even the empty ones.
        distances *= np.sqrt(self.n_features_in_ / known.shape[1])
        estimates = self._vote(distances, values, extra_counts, extra_sums)
        # A row that shares no column with any donor gets the column's mean.
        column_means = np.nanmean(known, axis=0, dtype=float)
        _, columns = np.nonzero(np.isnan(rows))
        return np.where(distances[:, 0] < np.inf, estimates, column_means[columns])

    def _calc_impute(self, distances: Floats, k: int, values: Floats, _: Any) -> Floats:
        """scikit-learn's search calls this for each column, with the `distances` from its gaps to all its `values`."""
        distances = np.where(np.isnan(distances), np.inf, distances)
        nearest = np.argsort(distances, axis=1, kind="stable")[:, :k]
        nearest_distances = np.take_along_axis(distances, nearest, axis=1)
        is_extra = (distances <= nearest_distances[:, -1:] * (1 + TOLERANCE)) & (distances < np.inf)
        np.put_along_axis(is_extra, nearest, False, axis=1)
        extra_sums = (is_extra * values).sum(axis=1, dtype=float)
        return self._vote(nearest_distances, values[nearest], is_extra.sum(axis=1), extra_sums)

    def _vote(self, distances: Floats, values: Floats, extra_counts: Floats, extra_sums: Floats) -> Floats:
        """Each cell's weighted mean, from donors as `nearest_donors` gives them. NaN for a cell that has none."""
        # All the donors at the k-th distance share their slots equally, so each of those slots holds their mean.
        is_shared = (distances >= distances[:, -1:] * (1 - TOLERANCE)) & (extra_counts[:, None] > 0)
        shared_sums = (values * is_shared).sum(axis=1, dtype=float) + extra_sums
        shared_counts = is_shared.sum(axis=1) + extra_counts
        weights = self._weights(distances)
        with np.errstate(invalid="ignore"):
            values = np.where(is_shared, (shared_sums / shared_counts)[:, None], values)
            return (weights * values).sum(axis=1) / weights.sum(axis=1)

    def _weights(self, distances: Floats) -> Floats:
        is_donor = distances < np.inf
        if callable(self.weights):
            given = self.weights(np.where(is_donor, distances, np.nan))
            if given is not None:
                return np.where(is_donor, given, 0)
        if self.weights == "distance":
            has_copy = distances[:, :1] == 0  # then the donors at distance 0 take the whole vote
            return np.where(has_copy, distances == 0, 1 / np.where(distances > 0, distances, 1))
        return is_donor.astype(float)
