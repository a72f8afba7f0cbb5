"""From scikit-learn's `metric`, `p` and `metric_params` to a metric of the search, and the tables that it takes."""

import math
import warnings
from copy import deepcopy
from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse
from sklearn.metrics import DistanceMetric

from nearkin.runtime.arrays import Floats
from nearkin.search import DistanceFunction, Haversine, Metric
from nearkin.search.external import ExternalMetric, Precomputed
from nearkin.search.metrics import BitCount, Correlation, SquaredEuclidean
from nearkin.search.points.transformed import InnerProduct, Mahalanobis, scaled_condition
from nearkin.search.rows import NEW, TRAINING, as_table, check_cells

_NAMED_ORDERS = {1: "manhattan", 2: "euclidean", math.inf: "chebyshev"}
_WITHOUT_PARAMETERS = {
    "haversine": Haversine(),
    "sqeuclidean": SquaredEuclidean(),
    "correlation": Correlation(),
    "inner_product": InnerProduct(),
    "hamming": BitCount(),
    "jaccard": BitCount(jaccard=True),
}
# Past this condition number, rounding in a transformed copy would rule out too little.
_WORST_CONDITION = 1e6
_ALIASES = {"p": "minkowski", "infinity": "chebyshev"}


class _MetricObject(ExternalMetric):
    """One of scikit-learn's `DistanceMetric` objects."""

    def __post_init__(self) -> None:
        pass

    def _between(self, queries: Any, rows: Any) -> Any:
        metric: Any = deepcopy(self.metric)  # some hold a scratch buffer, which threads cannot share
        return metric.pairwise(queries, rows)


def effective_metric(metric: Any, p: Any, metric_params: Any) -> tuple[Any, dict[str, Any]]:
    """The metric and its parameters, as scikit-learn reports them after `fit`."""
    if not (isinstance(metric, str | DistanceMetric) or callable(metric)):
        raise ValueError(f"metric must be a name, a function or a DistanceMetric, not {metric!r}")
    if not isinstance(metric_params, dict | None):
        raise ValueError(f"metric_params must be a dict or None, not {metric_params!r}")
    params = dict(metric_params or {})
    if "p" in params and p is not None:
        warnings.warn("metric_params holds p, so the parameter p is ignored", SyntaxWarning, stacklevel=3)
    if metric != "minkowski":
        return metric, params
    order, column_weights = params.pop("p", p), params.pop("w", None)
    Metric.named("minkowski", order)  # refuses a p that is no power
    if column_weights is None and order in _NAMED_ORDERS:
        return _NAMED_ORDERS[order], params
    return metric, {**params, "p": order, "w": column_weights}


def search_metric(metric: Any, params: dict[str, Any]) -> Metric | ExternalMetric:
    """Our own metric where there is one, and otherwise SciPy's or scikit-learn's."""
    if isinstance(metric, DistanceMetric):
        return _MetricObject(metric, params)
    if callable(metric):
        return ExternalMetric(metric, params)
    if metric in _WITHOUT_PARAMETERS and not params:
        return _WITHOUT_PARAMETERS[metric]
    if (inverse := _inverse_covariance(metric, params)) is not None:
        return Mahalanobis(inverse=inverse)
    name = _ALIASES.get(metric, metric)
    if name not in Metric.NAMES or params.get("w") is not None:
        return ExternalMetric(name, params)
    if strays := params.keys() - {"p", "w"}:
        raise ValueError(f"metric_params holds {min(strays)!r}, which the metric {metric!r} does not take")
    return Metric.named(name, params.get("p", 2))


def _inverse_covariance(metric: str, params: dict[str, Any]) -> Floats | None:
    """That of "seuclidean" or "mahalanobis", unless it is too near to singular for our own search."""
    if metric not in ("seuclidean", "mahalanobis") or len(params) != 1 or not params.keys() <= {"V", "VI"}:
        return None
    given = np.asarray(params.get("V", params.get("VI")), np.float64)
    if metric == "seuclidean":
        return 1 / given if "V" in params and given.ndim == 1 and (np.isfinite(given) & (given > 0)).all() else None
    if given.ndim != 2 or given.shape != given.T.shape or scaled_condition((given + given.T) / 2) > _WORST_CONDITION:
        return None
    inverse = given if "VI" in params else np.linalg.inv(given)
    return (inverse + inverse.T) / 2


def training_rows(table: Any, metric: Metric | ExternalMetric) -> tuple[Any, Metric | DistanceFunction]:
    """The rows and the metric to give an index. Later edits to `table` will not reach it."""
    if isinstance(metric, BitCount | Correlation | Mahalanobis) and issparse(table):
        raise ValueError("This metric is not valid for sparse input. Convert the data with toarray().")
    if metric == BitCount() and ((table != 0) & (table != 1)).any():  # Hamming distance between other values
        metric = ExternalMetric("hamming", {})
    if isinstance(metric, Metric):
        return table, metric
    rows = _checked(table, TRAINING, metric.metric).copy()
    if metric.metric != "precomputed":
        return rows, metric
    given = Precomputed(rows)
    return given.row_numbers, given


def query_rows(table: Any, metric: Metric | DistanceFunction) -> Any:
    """`metric` is the index's."""
    return table if isinstance(metric, Metric) else _checked(table, NEW, getattr(metric, "metric", "precomputed"))


def _checked(table: Any, name: str, metric: Any) -> Any:
    """In float64. A graph's cells stay in their order, which is usually by distance."""
    table = table if metric == "precomputed" and issparse(table) else as_table(table, name)
    table = csr_array(table, dtype=np.float64) if issparse(table) else np.ascontiguousarray(table, np.float64)
    with_gaps = metric == "nan_euclidean" and not issparse(table)
    check_cells(np.where(np.isnan(table), 0, table) if with_gaps else table, name)
    if metric == "precomputed" and (table.data if issparse(table) else table).min(initial=0) < 0:
        row, column = np.unravel_index(table.copy().argmin(), table.shape)
        raise ValueError(f"Negative values in data: {name} has a distance below 0 at row {row}, column {column}")
    return table
