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

    def fitted(self, rows: Rows) -> Self:
        """With whatever it needs to know of the training rows."""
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

    def fitted(self, rows: Rows) -> Self:
        if self.inverse.shape != rows.shape[1:] * self.inverse.ndim:
            raise ValueError(
                f"the metric's V or VI has the shape {self.inverse.shape}, but there are {rows.shape[1]} columns"
            )
        centered = replace(self, center=rows[0].astype(np.float64))
        # A product with the matrix's root rounds by this share of the result, at most.
        rounding = _ROUNDING * rows.shape[1] ** 2 * (scaled_condition(self.inverse) if self.inverse.ndim == 2 else 1)
        longest = float(np.square(centered.transform(rows.astype(np.float64), False)).sum(axis=1).max())
        return replace(centered, slack=self.slack + 8 * rounding, floor=16e8 * rounding**2 * longest)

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

    def fitted(self, rows: Rows) -> Self:
        radius = float(np.sqrt(np.einsum("rc,rc->r", rows, rows, dtype=np.float64).max())) or 1.0
        if not _SMALLEST_LENGTH < radius < 1 / _SMALLEST_LENGTH:
            raise ValueError("products are out of the range of float64: rescale the data")
        # On the unit sphere, a total is 2 - 2 * product, give or take 16 roundings for each column. In float32 a row
        # moves by up to 2**-24 more, and a total, whose root is at most 2, by four times that. Two totals are compared.
        in_float32 = 2.0**-20 if rows.dtype == np.float32 else 0
        return replace(self, radius=radius, floor=16 * _ROUNDING * (rows.shape[1] + 8) + in_float32, dtype=rows.dtype)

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
    metric: Transformed

    def __init__(self, table: Any, present: Flags | None, metric: Transformed) -> None:
        self._given = checked_copy(table.toarray() if is_sparse(table) else table, TRAINING, cosine=False)
        metric = metric.fitted(self._given)
        rows = np.empty(
            (len(self._given), metric.transform(self._given[:1].astype(np.float64), False).shape[1]), metric.dtype
        )

        def transform(span: slice) -> None:
            rows[span] = metric.transform(self._given[span].astype(np.float64), False)

        run_all(transform, spans(len(rows), 1 + _BLOCK_CELLS // rows.shape[1]))
        Points.__init__(self, rows, present, metric)

    @property
    def given(self) -> Rows:
        return self._given

    def take(self, table: Any, positions: Ints) -> Any:
        return np.ascontiguousarray(self.metric.transform(self._as_given(table, positions), True))

    def distances(self, batch: Batch, totals: Floats, rows: Ints, kth: Floats | None) -> tuple[Floats, Ints]:
        self.metric.require_range(kth, underflow=False)
        queries, distances = self._as_given(batch.table, batch.positions), np.empty(totals.shape)
        for span in spans(len(queries), 1 + _BLOCK_CELLS // (len(rows) * queries.shape[1])):
            distances[:, span] = self.metric.between(queries[span], self._given[rows[:, span]].astype(np.float64))
        return in_order(np.where(totals < np.inf, distances, np.inf), rows)

    def _as_given(self, table: Any, positions: Ints) -> Floats:
        block: Any = (self._given if table is None else table)[positions]
        return np.ascontiguousarray(block.toarray() if is_sparse(block) else block, np.float64)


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
