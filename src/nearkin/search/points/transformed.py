"""Metrics that are Euclidean on a transformed copy of the rows, and the rows under them."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from nearkin.runtime.arrays import Flags, Floats, Ints, Rows
from nearkin.runtime.threads import run_all, spans
from nearkin.search.metrics import L2, Metric, Norm, SearchBound
from nearkin.search.pairwise import in_order
from nearkin.search.points.base import Batch, Points
from nearkin.search.points.dense import DensePoints
from nearkin.search.rows import TRAINING, checked_copy, is_sparse, unit_rows

_ROUNDING, _SMALLEST_LENGTH = 2.0**-52, 1e-145
# Cells that are transformed, or gathered to be measured, at a time.
_BLOCK_CELLS = 1 << 17
_L2 = L2()
# Added to each row under an inner product. One would do, but a query is far off in it, which would coarsen its code.
_EXTRA_COLUMNS = 4
# A row is far if it is this many times as long as all but a few. Those are one row in so many, and no more than this.
_FAR_LENGTH, _ROWS_PER_FAR_ROW, _MOST_FAR_ROWS = 4, 1000, 32
# Rows whose median is the center.
_CENTER_SAMPLE = 101


@dataclass(frozen=True, eq=False)
class Transformed(Metric):
    """A distance that is Euclidean on transformed rows. Those only rule rows out: `between` measures the rest.

    Rounding moves a transformed row by at most d, which `floor` must allow for: two such errors change a total by at
    most 1e-8 of it plus 4e8 d**2, since (a + 2d)**2 <= (1 + 1e-8) a**2 + (1 + 1e8) 4 d**2.
    """

    norm: Norm = _L2
    slack: float = 1 + 1e-7
    floor: float = 0.0
    dtype: Any = np.float64
    """Of the transformed rows."""

    def centered(self, rows: Rows) -> Self:
        """With the point that it measures lengths from."""
        return self

    def squared_lengths(self, rows: Rows) -> Floats:
        raise NotImplementedError

    def fitted(self, longest_squared: float, width: int, dtype: Any) -> Self:
        """For training rows up to this length."""
        raise NotImplementedError

    def transform(self, rows: Floats, is_query: bool) -> Floats:
        raise NotImplementedError

    def between(self, queries: Floats, rows: Floats) -> Floats:
        """For rows shaped (slot, query, column)."""
        raise NotImplementedError

    def bound(self, k: int, limit: float = math.inf) -> SearchBound:
        return SearchBound(k, self.slack, self.floor, limit)


@dataclass(frozen=True, eq=False)
class Mahalanobis(Transformed):
    """`inverse` is the inverse covariance matrix or, for the standardized Euclidean distance, just its diagonal."""

    inverse: Any = None
    center: Any = 0.0

    def centered(self, rows: Rows) -> Self:
        if self.inverse.shape != rows.shape[1:] * self.inverse.ndim:
            raise ValueError(
                f"the metric's V or VI has the shape {self.inverse.shape}, but there are {rows.shape[1]} columns"
            )
        sample = np.sort(rows[:: 1 + len(rows) // _CENTER_SAMPLE], axis=0)
        return replace(self, center=sample[len(sample) // 2].astype(np.float64))

    def squared_lengths(self, rows: Rows) -> Floats:
        return np.square(self.transform(rows.astype(np.float64), False)).sum(axis=1)

    def fitted(self, longest_squared: float, width: int, dtype: Any) -> Self:
        # A product with the matrix's root rounds by this share of the result, at most.
        rounding = _ROUNDING * width**2 * (scaled_condition(self.inverse) if self.inverse.ndim == 2 else 1)
        return replace(self, slack=self.slack + 8 * rounding, floor=16e8 * rounding**2 * longest_squared)

    def transform(self, rows: Floats, is_query: bool) -> Floats:
        if self.inverse.ndim == 1:
            return (rows - self.center) * np.sqrt(self.inverse)
        return np.einsum("rc,cd->rd", rows - self.center, np.linalg.cholesky(self.inverse))

    def between(self, queries: Floats, rows: Floats) -> Floats:
        gaps = rows - queries
        weighted = gaps * self.inverse if self.inverse.ndim == 1 else np.einsum("sqc,cd->sqd", gaps, self.inverse)
        return np.sqrt(np.einsum("sqc,sqc->sq", weighted, gaps).clip(0))


def scaled_condition(matrix: Floats) -> float:
    """A symmetric matrix's condition number with its diagonal scaled to 1; infinite unless it is positive definite."""
    if not (np.isfinite(matrix).all() and (np.diag(matrix) > 0).all()):
        return math.inf
    eigenvalues = np.linalg.eigvalsh(matrix / np.sqrt(np.outer(np.diag(matrix), np.diag(matrix))))
    return float(eigenvalues[-1] / eigenvalues[0]) if eigenvalues[0] > 0 else math.inf


@dataclass(frozen=True, eq=False)
class InnerProduct(Transformed):
    """The negated product. More coordinates put the rows on a sphere, where the largest product is the nearest."""

    radius: float = 1.0

    def squared_lengths(self, rows: Rows) -> Floats:
        return np.einsum("rc,rc->r", rows, rows, dtype=np.float64)

    def fitted(self, longest_squared: float, width: int, dtype: Any) -> Self:
        radius = math.sqrt(longest_squared) or 1.0
        if not _SMALLEST_LENGTH < radius < 1 / _SMALLEST_LENGTH:
            raise ValueError("products are out of the range of float64: rescale the data")
        # On the unit sphere, a total is 2 - 2 * product, give or take 16 roundings for each column. In float32 a row
        # moves by up to 2**-24 more, and a total, whose root is at most 2, by four times that. Two totals are compared.
        in_float32 = 2.0**-20 if dtype == np.float32 else 0
        return replace(self, radius=radius, floor=16 * _ROUNDING * (width + 8) + in_float32, dtype=dtype)

    def transform(self, rows: Floats, is_query: bool) -> Floats:
        result = np.zeros((len(rows), rows.shape[1] + _EXTRA_COLUMNS))
        if is_query:
            result[:, :-_EXTRA_COLUMNS] = unit_rows(rows)
        else:
            scaled = np.divide(rows, self.radius, out=result[:, :-_EXTRA_COLUMNS])
            rest = (1 - np.einsum("rc,rc->r", scaled, scaled)).clip(0)
            result[:, -_EXTRA_COLUMNS:] = np.sqrt(rest / _EXTRA_COLUMNS)[:, None]
        return result

    def between(self, queries: Floats, rows: Floats) -> Floats:
        return 0.0 - np.einsum("sqc,qc->sq", rows, queries)

    def total_at(self, distance: float) -> float:
        raise ValueError("an inner product is no distance, so there is no search by radius")


class TransformedPoints(DensePoints):
    """The longest row sets the margin for rounding, so one mistyped cell could leave the transformed rows nothing to
    rule out. A few far rows are therefore kept out of the search, and measured for every query."""

    metric: Transformed

    def __init__(self, table: Any, present: Flags | None, metric: Transformed) -> None:
        given = self._given = checked_copy(table.toarray() if is_sparse(table) else table, TRAINING, cosine=False)
        metric = metric.centered(given)
        squared_lengths = metric.squared_lengths(given)
        is_far = _is_far(squared_lengths)
        is_present = np.ones(len(given), bool) if present is None else present
        if not (is_present & ~is_far).any():
            is_far[:] = False
        metric = metric.fitted(float(squared_lengths[~is_far].max()), given.shape[1], given.dtype)
        width = metric.transform(given[:0].astype(np.float64), False).shape[1]
        rows = np.empty((len(given), width), metric.dtype)

        def transform(span: slice) -> None:
            block = given[span].astype(np.float64)
            block[is_far[span]] = 0
            rows[span] = metric.transform(block, False)

        run_all(transform, spans(len(rows), 1 + _BLOCK_CELLS // width))
        self._far_rows = np.flatnonzero(is_far & is_present)
        Points.__init__(self, rows, is_present & ~is_far, metric)

    @property
    def size(self) -> int:
        return super().size + len(self._far_rows)

    @property
    def given(self) -> Rows:
        return self._given

    def take(self, table: Any, positions: Ints) -> Any:
        return np.ascontiguousarray(self.metric.transform(self._as_given(table, positions), True))

    def distances(self, batch: Batch, totals: Floats, rows: Ints, kth: Floats | None) -> tuple[Floats, Ints]:
        self.metric.require_range(kth, underflow=False)
        if len(self._far_rows):
            far_rows = self._far_rows[:, None].repeat(rows.shape[1], axis=1)
            rows, totals = np.vstack([rows, far_rows]), np.vstack([totals, np.zeros(far_rows.shape)])
        queries, distances = self._as_given(batch.table, batch.positions), np.empty(totals.shape)
        for span in spans(len(queries), 1 + _BLOCK_CELLS // (len(rows) * queries.shape[1])):
            distances[:, span] = self.metric.between(queries[span], self._given[rows[:, span]].astype(np.float64))
        return in_order(np.where(totals < np.inf, distances, np.inf), rows)

    def _as_given(self, table: Any, positions: Ints) -> Floats:
        block: Any = (self._given if table is None else table)[positions]
        return np.ascontiguousarray(block.toarray() if is_sparse(block) else block, np.float64)


def _is_far(squared_lengths: Floats) -> Flags:
    """Rows that are too long for float64 are left in, for the metric to refuse."""
    most = min(_MOST_FAR_ROWS, len(squared_lengths) // _ROWS_PER_FAR_ROW)
    longest_of_the_rest = np.partition(squared_lengths, -most - 1)[-most - 1]
    is_long = squared_lengths / _FAR_LENGTH**2 > longest_of_the_rest
    can_be_searched = longest_of_the_rest > _SMALLEST_LENGTH**2
    return is_long & (squared_lengths < _SMALLEST_LENGTH**-2) & can_be_searched


class CenteredPoints(DensePoints):
    """Rows under the correlation distance. It is undefined for a constant row, which is therefore nobody's neighbor."""

    def __init__(self, table: Any, present: Flags | None, metric: Metric) -> None:
        rows = checked_copy(table, TRAINING, cosine=False)
        varies = np.ptp(rows, axis=1) > 0
        super().__init__(_centered(rows), varies if present is None else varies & present, metric)

    def take(self, table: Any, positions: Ints) -> Any:
        block: Any = self.rows[positions] if table is None else table[positions]
        block = block.toarray() if is_sparse(block) else block
        if (block.max(axis=1) == block.min(axis=1)).any():
            raise ValueError("the metric gave a query too few finite distances: a constant row has no correlation")
        return block if table is None else super().take(_centered(block), np.arange(len(block)))


def _centered(rows: Any) -> Floats:
    rows = np.ascontiguousarray(rows, np.float64)
    return (rows - rows.mean(axis=1, keepdims=True)) * (np.ptp(rows, axis=1, keepdims=True) > 0)
