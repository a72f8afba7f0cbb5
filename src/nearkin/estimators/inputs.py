"""Bring dense and sparse tables to the form that their metric reads."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse

from nearkin.runtime.threads import spans
from nearkin.search import DistanceFunction, Index, Metric
from nearkin.search.external import ExternalMetric, Precomputed
from nearkin.search.rows import check_cells

TRAINING, NEW = "the training data", "the new data"

# Sparse training rows go to the dense indexes, which are quicker, if that takes no more cells than these allow:
# so many for each stored cell, so many for each row, and so many besides.
_DENSE_PER_STORED, _DENSE_PER_ROW, _DENSE_ANYWAY = 8, 32, 1 << 16

# Cells of sparse queries made dense at a time: more take more memory, fewer leave cores idle between blocks.
_QUERY_CELLS = 1 << 22


def training_rows(table: Any, metric: Metric | ExternalMetric) -> tuple[Any, Metric | DistanceFunction]:
    """The rows and the metric to give a `Classifier`. Later edits to `table` will not reach it."""
    if isinstance(metric, ExternalMetric):
        rows = _foreign_copy(table, TRAINING, metric)
        if metric.metric != "precomputed":
            return rows, metric
        given = Precomputed(rows)
        return given.row_numbers, given
    if not issparse(table):
        return table, metric
    rows = _sparse_copy(table, TRAINING, metric.cosine)
    count, width = rows.shape
    if count * width <= _DENSE_PER_STORED * rows.nnz + _DENSE_PER_ROW * count + _DENSE_ANYWAY:
        return rows.toarray(), metric
    from nearkin.search.kernels.sparse import Sparse  # loads Numba

    sparse = Sparse(metric)
    return sparse.prepared(rows), sparse


def query_blocks(table: Any, metric: Metric | ExternalMetric, index: Index) -> Iterable[Any]:
    """New rows, in one block or several, in the form that the index's rows have."""
    if isinstance(metric, ExternalMetric):
        queries = _foreign_copy(table, NEW, metric)
    elif isinstance(table, np.ndarray) and isinstance(index.rows, np.ndarray):
        return (table,)
    else:
        queries = _sparse_copy(table, NEW, metric.cosine)
        if issparse(index.rows):
            from nearkin.search.kernels.sparse import Sparse

            return (Sparse(metric).prepared(queries),)
    if not issparse(queries) or issparse(index.rows) or isinstance(index.metric, Precomputed):
        return (queries,)
    return (queries[span].toarray() for span in spans(queries.shape[0], max(1, _QUERY_CELLS // queries.shape[1])))


def _sparse_copy(table: Any, name: str, cosine: bool) -> Any:
    """A checked float64 CSR table, each row's cells in column order."""
    copy = csr_array(table, copy=True) if issparse(table) else csr_array(table, dtype=np.float64)
    copy.sum_duplicates()
    copy = copy.astype(np.float64, copy=False)
    faulty = np.searchsorted(copy.indptr, np.flatnonzero(~np.isfinite(copy.data)), side="right") - 1
    if cosine:
        copy.eliminate_zeros()
        faulty = np.append(faulty, np.flatnonzero(np.diff(copy.indptr) == 0))
    if len(faulty):
        check_cells(copy[[faulty.min()]].toarray(), name, cosine, faulty.min())
    return copy


def _foreign_copy(table: Any, name: str, metric: ExternalMetric) -> Any:
    if issparse(table):
        copy = _sparse_copy(table, name, cosine=False)
    else:
        copy = np.array(table, np.float64, order="C")
        check_cells(np.where(np.isnan(copy), 0, copy) if metric.metric == "nan_euclidean" else copy, name, cosine=False)
    if metric.metric == "precomputed" and copy.min() < 0:
        row, column = np.unravel_index(copy.argmin(), copy.shape)
        raise ValueError(f"Negative values in data: {name} has a distance below 0 at row {row}, column {column}")
    return copy
