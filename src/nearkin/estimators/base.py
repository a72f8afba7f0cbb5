"""What the drop-ins for `sklearn.neighbors` share: their parameters, their input, their threads and `kneighbors`."""

import os
from collections.abc import Callable
from numbers import Integral
from typing import Any

import numpy as np
from joblib.parallel import get_active_backend
from scipy.sparse import issparse
from sklearn.base import BaseEstimator
from sklearn.neighbors._base import NeighborsBase
from sklearn.utils.validation import check_is_fitted, validate_data

from nearkin.estimators.metrics import effective_metric, query_rows, search_metric, training_rows
from nearkin.predict.weighting import is_uniform
from nearkin.runtime.threads import limit_threads, thread_count
from nearkin.search import Index, as_rows
from nearkin.search.external import Precomputed
from nearkin.search.index import check_recall
from nearkin.search.rows import NEW, TRAINING, check_cells

# Below this many training cells one query gains nothing from threads, so it skips the cost of asking for their limit.
_ONE_THREAD_CELLS = 1 << 22


class NeighborsEstimator(BaseEstimator):  # type: ignore[misc]
    """Checks the parameters, on one machine or on Dask. Its subclasses set `n_samples_fit_` last in `fit`."""

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "n_samples_fit_")

    def _begin_fit(self) -> None:
        """Check the parameters, and look up the metric that they name."""
        # A fit that fails must not leave the old rows answering under the new settings.
        if self.__sklearn_is_fitted__():
            del self.n_samples_fit_
        if getattr(self, "n_neighbors", None) is not None:
            _check_count("n_neighbors", self.n_neighbors)
        _check_count("leaf_size", self.leaf_size)
        check_recall(self.recall)
        self._check_weights()
        self.effective_metric_, self.effective_metric_params_ = effective_metric(
            self.metric, self.p, self.metric_params
        )
        self._metric = search_metric(self.effective_metric_, self.effective_metric_params_)
        predicts = hasattr(self, "predict") or hasattr(self, "fit_predict")
        if predicts and self.metric == "inner_product":
            raise ValueError("an inner product is no distance, so it serves only the searches that take no labels")

    def _check_weights(self) -> None:
        is_uniform(getattr(self, "weights", None))  # refuses an unknown name


class IndexEstimator(NeighborsEstimator):
    """An estimator whose `fit` leaves an index on this machine."""

    _index: Index
    n_samples_fit_: int
    # scikit-learn's own `fit` takes a fitted estimator, and reads these and `_fit_X` from it.
    _tree = None
    _fit_method = "brute"
    radius: Any = None  # as in scikit-learn, where every such estimator has one

    @property
    def _fit_X(self) -> Any:
        """The training rows, which `sklearn.neighbors.kneighbors_graph` reads from a fitted estimator."""
        check_is_fitted(self)
        metric = self._index.metric
        return metric.among_rows if isinstance(metric, Precomputed) else self._index.rows

    def _build(self, kind: Callable[..., Any], X: Any, *targets: Any, **options: Any) -> Any:
        """Call `kind`, which is `Index` or a predictor's class, on the checked rows of `X`."""
        if isinstance(X, NeighborsBase):
            X = X._fit_X
        elif type(X).__name__ in ("KDTree", "BallTree"):  # ours or scikit-learn's
            X = np.asarray(X.data)
        rows, metric = training_rows(self._table(X, fitting=True), self._metric)
        with limit_threads(threads_for(self.n_jobs)):
            return kind(rows, *targets, metric=metric, algorithm=self.algorithm, recall=self.recall, **options)

    def _warm_up(self) -> None:
        """For `nearkin.warm_up`."""
        check_is_fitted(self)
        with limit_threads(threads_for(self.n_jobs)):
            self._index.build(getattr(self, "n_neighbors", None) or 1, self._rehearse)

    def _rehearse(self, queries: Any) -> None:
        """Do for some checked rows whatever needs kernels beyond the search's."""

    def _ask(self, X: Any, question: Callable[[Any], Any]) -> Any:
        """Put the checked rows of `X` to `question`, within the limit on threads."""
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)  # raises, but is too slow to call for every row
        if X is None:
            queries, count = None, self.n_samples_fit_
        else:
            queries = query_rows(self._table(X, fitting=False), self._index.metric)
            count = queries.shape[0]
        with limit_threads(self._threads(count)):
            return question(queries)

    def _threads(self, query_count: int) -> int:
        is_small = self.n_samples_fit_ * self.n_features_in_ < _ONE_THREAD_CELLS
        if query_count == 1 and (is_small or self._index.is_approximate):
            return 1
        # A user's function may not be safe to call from several threads, and would seldom gain by it.
        if self.n_jobs is None and callable(self.metric):
            return 1
        return threads_for(self.n_jobs)

    def _table(self, X: Any, *, fitting: bool) -> Any:
        """`X` as an array or CSR table of the right width. Its cells are checked later, as they are copied."""
        # scikit-learn would drop a mask, and would not say which row of a list is at fault.
        if _is_list_of_rows(X) or isinstance(X, np.ma.MaskedArray):
            X = as_rows(X, TRAINING if fitting else NEW)
        # A plain array skips scikit-learn's checks, which take longer than the search for one row.
        if _is_plain_array(X) and not hasattr(self, "feature_names_in_"):
            if fitting:
                self.n_features_in_ = X.shape[1]
            if X.shape[1] == self.n_features_in_:
                return X
            if self.metric == "precomputed":  # scikit-learn's checks expect NaN to be named before the width
                check_cells(X, NEW)
        if self.metric == "precomputed" and issparse(X) and X.format in ("bsr", "dia", "dok"):
            raise TypeError(f"the {X.format} format is not supported due to its handling of explicit zeros: use CSR")
        return validate_data(self, X, reset=fitting, accept_sparse="csr", ensure_all_finite=False)


class KNeighborsEstimator(IndexEstimator):
    def get_metadata_routing(self) -> Any:
        """Decline `sample_weight` explicitly. Otherwise scikit-learn 1.10 sends a scorer's weights to `fit` too."""
        routing = super().get_metadata_routing()
        if routing.fit.requests.get("sample_weight") is False:
            routing.fit.add_request(param="sample_weight", alias=False)
        return routing

    def kneighbors(self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True) -> Any:
        """Distances and training rows, each shaped (n_queries, n_neighbors), listed by distance and then by row."""
        k = self.n_neighbors if n_neighbors is None else n_neighbors
        distances, rows = self._ask(X, lambda queries: self._index.neighbors(queries, k))
        return (distances, rows) if return_distance else rows

    def measure_recall(self, X: Any = None, n_neighbors: int | None = None) -> float:
        """The share of the true nearest rows that `kneighbors` finds, for up to 2,000 rows of `X`. 1 if it is exact."""
        k = self.n_neighbors if n_neighbors is None else n_neighbors
        return self._ask(X, lambda queries: self._index.measure_recall(queries, k))


def _check_count(name: str, count: Any) -> None:
    if not (isinstance(count, Integral) and int(count) >= 1):
        raise ValueError(f"{name} must be a whole number of at least 1, not {count!r}")


def _is_list_of_rows(X: Any) -> bool:
    return isinstance(X, list | tuple) and np.ndim(X[:1]) == 2 and np.size(X[0]) > 0


def _is_plain_array(X: Any) -> bool:
    return type(X) is np.ndarray and X.ndim == 2 and X.size > 0 and X.dtype.kind in "fiub"


def threads_for(n_jobs: int | None) -> int:
    """The number of threads. None or -1 is every core that we may use, -2 all but one, and so on."""
    backend, configured = get_active_backend()
    if n_jobs is None:
        n_jobs = configured or -1
    if not isinstance(n_jobs, int | np.integer) or n_jobs == 0:
        raise ValueError(f"n_jobs must be None or a whole number other than 0, not {n_jobs!r}")
    if n_jobs > 0:
        return int(n_jobs)
    # joblib tells a worker process its share of the cores through OpenMP. A worker thread is told nothing.
    if backend.nesting_level and "OMP_NUM_THREADS" not in os.environ:
        return 1
    return max(1, thread_count() + 1 + int(n_jobs))
