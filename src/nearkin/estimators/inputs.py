"""Check and copy the tables of a metric from elsewhere. The index does that for its own metrics."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse

from nearkin.search import DistanceFunction, Metric
from nearkin.search.external import ExternalMetric, Precomputed
from nearkin.search.rows import NEW, TRAINING, as_table, check_cells


def training_rows(table: Any, metric: Metric | ExternalMetric) -> tuple[Any, Metric | DistanceFunction]:
    """The rows and the metric to give an index. Later edits to `table` will not reach it."""
    if isinstance(metric, Metric):
        return table, metric
    rows = _checked_copy(table, TRAINING, metric)
    if metric.metric != "precomputed":
        return rows, metric
    given = Precomputed(rows)
    return given.row_numbers, given


def query_rows(table: Any, metric: Metric | ExternalMetric) -> Any:
    return table if isinstance(metric, Metric) else _checked_copy(table, NEW, metric)


def _checked_copy(table: Any, name: str, metric: ExternalMetric) -> Any:
    table = as_table(table, name)
    copy = csr_array(table, dtype=np.float64, copy=True) if issparse(table) else np.array(table, np.float64, order="C")
    with_gaps = metric.metric == "nan_euclidean" and not issparse(copy)
    check_cells(np.where(np.isnan(copy), 0, copy) if with_gaps else copy, name)
    if metric.metric == "precomputed" and copy.min() < 0:
        row, column = np.unravel_index(copy.argmin(), copy.shape)
        raise ValueError(f"Negative values in data: {name} has a distance below 0 at row {row}, column {column}")
    return copy
