"""From scikit-learn's `metric`, `p` and `metric_params` to a metric of the search, and the tables that it takes."""

import math
import warnings
from copy import deepcopy
from numbers import Real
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
        if self.params:
            raise ValueError("a DistanceMetric takes no metric_params: give them to DistanceMetric.get_metric")

    def _between(self, queries: Any, rows: Any) -> Any:
        metric: Any = deepcopy(self.metric)  # some hold a scratch buffer, which threads cannot share
        return metric.pairwise(queries, rows)


def effective_metric(metric: Any, p: Any, metric_params: Any) -> tuple[Any, dict[str, Any]]:
    """The metric and its parameters, as scikit-learn reports them after `fit`."""
    if not (isinstance(metric, str | DistanceMetric) or callable(metric)):
        raise ValueError(f"metric must be a name, a function or a DistanceMetric, not {metric!r}")
    if not isinstance(metric_params, dict | None):
        raise ValueError(f"metric_params must be a dict or None, not {metric_params!r}")
    if p is not None and not (isinstance(p, Real) and float(p) > 0):
        raise ValueError(f"p must be a number above 0, not {p!r}")
    params = dict(metric_params or {})
    if "p" in params and p is not None:
        warnings.warn("metric_params holds p, so the parameter p is ignored", SyntaxWarning, stacklevel=3)
    if metric != "minkowski":
        return metric, params
    order = params.pop("p", p)
    column_weights = params.pop("w", None)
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
    inverse = _inverse_covariance(metric, params)
    if inverse is not None:
        return Mahalanobis(inverse=inverse)
    name = _ALIASES.get(metric, metric)
    # SciPy takes Chebyshev's weights, but heeds only whether they are 0.
    is_weighted = params.get("w") is not None and name != "chebyshev"
    if name not in Metric.NAMES or is_weighted:
        return ExternalMetric(name, params)
    chosen = Metric.named(name, params.get("p", 2))
    unused = {key for key, value in params.items() if value is not None}
    if "p" in unused and chosen == Metric.named("minkowski", params["p"]):
        unused.remove("p")
    if unused:
        raise ValueError(f"metric_params holds {min(unused)!r}, which the metric {metric!r} does not take")
    return chosen


def _inverse_covariance(metric: str, params: dict[str, Any]) -> Floats | None:
    """That of "seuclidean" or "mahalanobis". None for other metrics, and for parameters that our search cannot use."""
    if metric == "seuclidean" and params.keys() == {"V"}:
        variances = np.asarray(params["V"], np.float64)
        if variances.ndim == 1 and np.isfinite(variances).all() and (variances > 0).all():
            return 1 / variances
    if metric == "mahalanobis" and params.keys() in ({"V"}, {"VI"}):
        matrix = np.asarray(params.get("V", params.get("VI")), np.float64)
        is_square = matrix.ndim == 2 and matrix.shape[0] == matrix.shape[1]
        if not is_square or scaled_condition(_symmetric(matrix)) > _WORST_CONDITION:
            return None
        return _symmetric(matrix if "VI" in params else np.linalg.inv(matrix))
    return None


def _symmetric(matrix: Any) -> Floats:
    return (matrix + matrix.T) / 2


def training_rows(table: Any, metric: Metric | ExternalMetric) -> tuple[Any, Metric | DistanceFunction]:
    """The rows and the metric to give an index. Later edits to `table` will not reach it."""
    if isinstance(metric, BitCount | Correlation | Mahalanobis) and issparse(table):
        raise ValueError("This metric is not valid for sparse input. Convert the data with toarray().")
    # Our Hamming distance counts bits, so other values go to scikit-learn's.
    if metric == BitCount() and ((table != 0) & (table != 1)).any():
        metric = ExternalMetric("hamming", {})
    if isinstance(metric, Metric):
        return table, metric
    rows = _checked(table, TRAINING, metric.metric).copy()
    if metric.metric != "precomputed":
        return rows, metric
    given = Precomputed(rows)
    return given.row_numbers, given


def query_rows(table: Any, metric: Metric | DistanceFunction) -> Any:
    """The queries to give an index that has this `metric`."""
    if isinstance(metric, Metric):  # the index checks them itself
        return table
    return _checked(table, NEW, metric.metric if isinstance(metric, ExternalMetric) else "precomputed")


def _checked(table: Any, name: str, metric: Any) -> Any:
    """The table in float64, once its cells have been checked."""
    is_graph = metric == "precomputed" and issparse(table)
    if not is_graph:  # a graph's cells stay in their order, which is usually by distance
        table = as_table(table, name)
    if issparse(table):
        table = csr_array(table, dtype=np.float64)
        check_cells(table, name)
    else:
        table = np.ascontiguousarray(table, np.float64)
        check_cells(np.where(np.isnan(table), 0, table) if metric == "nan_euclidean" else table, name)
    if metric == "precomputed":
        _refuse_negative(table, name)
    return table


def _refuse_negative(distances: Any, name: str) -> None:
    cells = distances.data if issparse(distances) else distances
    if cells.min(initial=0) < 0:
        # On a copy, since argmin sorts a sparse table's cells.
        row, column = np.unravel_index(distances.copy().argmin(), distances.shape)
        raise ValueError(f"Negative values in data: {name} has a distance below 0 at row {row}, column {column}")
