"""The one way in: it checks a job, chooses an algorithm for it, and has `SearchJob` run the blocks."""

import math
import threading
from collections.abc import Callable
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from nearkin.runtime.arrays import Flags, Floats, Ints
from nearkin.runtime.threads import run_all
from nearkin.search.block import NeighborBlock
from nearkin.search.job import WIDEST, SearchJob
from nearkin.search.metrics import Haversine, Metric
from nearkin.search.points.base import Points
from nearkin.search.points.dense import DensePoints
from nearkin.search.points.globe import GlobePoints
from nearkin.search.points.measured import DistanceFunction, MeasuredPoints
from nearkin.search.rows import NEW, TRAINING, as_table, is_sparse

if TYPE_CHECKING:
    from nearkin.search.choice import Chooser

ALGORITHMS = ("auto", "kd_tree", "ball_tree", "brute", "pairwise")
MOST_ROWS, MOST_COLUMNS = 2**30, 2**31 - 1
"""Kernels number rows and columns in 32 bits."""

# Sparse training rows go to the dense algorithms, which are quicker, if that takes no more cells than these allow:
# so many for each stored cell, so many for each row, and so many besides.
_DENSE_PER_STORED, _DENSE_PER_ROW, _DENSE_ANYWAY = 8, 32, 1 << 16

# Nanoseconds: NumPy's time for one gap and for one call, and the time to load Numba and the kernels.
_GAP_COST, _CALL_COST, _LOADING_COST = 1.2, 1000, 3e8
_spent_without_kernels = 0.0


def _worth_loading_kernels(queries: int, rows: int, columns: int) -> bool:
    """True once a process's small jobs add up to the cost of loading, so it pays at most twice the least it could."""
    global _spent_without_kernels
    _spent_without_kernels += (columns + 4) * (queries * rows * _GAP_COST + 3 * _CALL_COST)
    return _spent_without_kernels > _LOADING_COST


def check_k(k: int, size: int, leave_one_out: bool) -> None:
    """Refuse a k that `size` training rows cannot seat."""
    if not isinstance(k, int | Integral) or isinstance(k, bool) or k < 1:
        raise ValueError(f"k must be a whole number of at least 1, not {k!r}")
    if k > size - leave_one_out:
        others = " other" if leave_one_out else ""
        raise ValueError(f"k is {k}, but there are only {size - leave_one_out}{others} training rows")


class Index:
    """Finds the nearest of its rows, which it copies. It knows no labels. Safe to share between threads, and to pickle.

    Rows and queries may be dense or sparse. A row that is not `present` keeps its number, and is nobody's neighbor.
    With `queries=None` the queries are training rows, each left out of its own list: all, or those in `self_rows`.
    """

    def __init__(
        self, rows: Any, metric: Metric | DistanceFunction, *, algorithm: str = "auto", present: Flags | None = None
    ) -> None:
        if algorithm not in ALGORITHMS:
            raise ValueError(f"unknown algorithm {algorithm!r}: use one of {', '.join(ALGORITHMS)}")
        self.metric, self.algorithm = metric, algorithm if isinstance(metric, Metric) else "pairwise"
        self._points = _points(rows, None if present is None or present.all() else present, metric)
        self.size = len(self._points.row_ids) + len(self._points.zero_rows)
        """How many rows are present."""
        if not self.size:
            raise ValueError(f"{TRAINING} has no rows")
        self._chooser: Chooser | None = None
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return int(self.rows.shape[0])

    def __getstate__(self) -> dict[str, Any]:
        # What was built suits one processor, and is quick to build again.
        return {**self.__dict__, "_chooser": None, "_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, _lock=threading.Lock())

    @property
    def rows(self) -> Any:
        """The training rows, in a form that can be given back as queries."""
        return self._points.given

    def count(self, queries: Any, self_rows: Ints | None = None) -> int:
        """How many answers a search will give."""
        if queries is None:
            return len(self if self_rows is None else self_rows)
        return int((as_table(queries, NEW) if isinstance(self.metric, Metric) else queries).shape[0])

    def search(
        self, queries: Any, k: int, consume: Callable[[NeighborBlock], None], *, self_rows: Ints | None = None
    ) -> None:
        """Hand every query's neighbors to `consume`, a block at a time, in any order and from several threads."""
        check_k(k, self.size, queries is None)
        self._run(queries, self_rows, int(k) + (queries is None), math.inf, consume)

    def neighbors(self, queries: Any, k: int, *, self_rows: Ints | None = None) -> tuple[Floats, Ints]:
        """Distances and rows, shaped (query, k), listed by distance and then by row."""
        check_k(k, self.size, queries is None)
        shape = (self.count(queries, self_rows), k)
        distances, rows = np.empty(shape), np.empty(shape, np.intp)

        def keep(block: NeighborBlock) -> None:
            distances[block.queries], rows[block.queries] = block.nearest(k)

        self.search(queries, k, keep, self_rows=self_rows)
        return distances, rows

    def within(self, queries: Any, radius: Any, *, self_rows: Ints | None = None) -> tuple[Ints, Ints, Floats]:
        """Every row up to `radius` away, by distance and then by row, as in CSR: starts, rows and distances."""
        starts, parts, radii = np.zeros(self.count(queries, self_rows) + 1, np.intp), [], np.asarray(radius)
        if radii.dtype.kind not in "fiu" or radii.shape not in ((), starts[1:].shape) or not (radii >= 0).all():
            raise ValueError(f"the radius must be a number of at least 0, or one for each query, not {radius!r}")

        def keep(block: NeighborBlock) -> None:
            wanted = block.counts * (block.distances <= (radii[block.queries] if radii.ndim else radii))
            slot, query, rows = block.expand(wanted)
            starts[block.queries + 1] = wanted.sum(axis=0)
            parts.append((block.queries, rows, block.distances[slot, query]))

        self._run(queries, self_rows, self.size, self._points.metric.total_at(float(radii.max(initial=0))), keep)
        sizes, starts = starts[1:], starts.cumsum()
        rows, distances = np.empty(starts[-1], np.intp), np.empty(starts[-1])

        def put(part: tuple[Ints, Ints, Floats]) -> None:
            asked, part_rows, part_distances = part
            places = np.repeat(starts[asked + 1] - sizes[asked].cumsum(), sizes[asked]) + np.arange(len(part_rows))
            rows[places], distances[places] = part_rows, part_distances

        run_all(put, parts)
        return starts, rows, distances

    def _run(
        self, queries: Any, self_rows: Ints | None, k: int, limit: float, consume: Callable[[NeighborBlock], None]
    ) -> None:
        if queries is not None:
            queries, self_rows = self._points.checked(queries), None
        elif self_rows is None:
            self_rows = np.arange(len(self))
        job = SearchJob(self._points, queries, self_rows, self._points.metric.bound(k, limit), consume)
        if not job.count:
            return
        if not self._suits_kernels(job):
            return job.run(None)
        with self._lock:
            if self._chooser is None:
                from nearkin.search.choice import Chooser

                self._chooser = Chooser(self._points, self.algorithm)
            job.points = self._chooser.points
            estimate = self._chooser.choose(job)
        job.run(estimate)

    def _suits_kernels(self, job: SearchJob) -> bool:
        if self.algorithm == "pairwise" or job.k >= WIDEST // 2 or not len(self._points.row_ids):
            return False
        return self.algorithm != "auto" or is_sparse(self.rows) or _worth_loading_kernels(job.count, *self.rows.shape)


def _points(rows: Any, present: Flags | None, metric: Metric | DistanceFunction) -> Points:
    if not isinstance(metric, Metric):
        return MeasuredPoints(rows, present, metric)
    table = as_table(rows, TRAINING)
    count, width = table.shape
    if count > MOST_ROWS or width > MOST_COLUMNS:
        raise ValueError(f"{TRAINING} is past the limit of {MOST_ROWS:,} rows or {MOST_COLUMNS:,} columns")
    if isinstance(metric, Haversine):
        return GlobePoints(table, present, metric)
    if not is_sparse(table):
        return DensePoints(table, present, metric)
    if count * width <= _DENSE_PER_STORED * table.nnz + _DENSE_PER_ROW * count + _DENSE_ANYWAY:
        return DensePoints(table.toarray(), present, metric)
    from nearkin.search.points.sparse import SparsePoints  # loads Numba

    return SparsePoints(table, present, metric)
