"""The one way in: it checks a job, chooses an algorithm for it, and has `SearchJob` run the blocks."""

import math
import threading
from collections.abc import Callable
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from nearkin.runtime.arrays import Flags, Floats, Ints
from nearkin.runtime.sharing import Pickled
from nearkin.runtime.threads import run_all
from nearkin.search import costs
from nearkin.search.block import NeighborBlock
from nearkin.search.job import WIDEST, CostEstimate, SearchJob
from nearkin.search.metrics import BitCount, Correlation, Haversine, Metric
from nearkin.search.points.base import Points
from nearkin.search.points.bits import BitPoints
from nearkin.search.points.compact import CompactPoints
from nearkin.search.points.dense import DensePoints
from nearkin.search.points.globe import GlobePoints
from nearkin.search.points.measured import DistanceFunction, GraphPoints, MeasuredPoints
from nearkin.search.points.transformed import CenteredPoints, Transformed, TransformedPoints
from nearkin.search.rows import NEW, TRAINING, as_table, is_sparse

if TYPE_CHECKING:
    from nearkin.search.choice import Chooser

Consumer: TypeAlias = Callable[[NeighborBlock], None]

ALGORITHMS = ("auto", "kd_tree", "ball_tree", "brute", "pairwise")
MOST_ROWS, MOST_COLUMNS = 2**30, 2**31 - 1
"""Kernels number rows and columns in 32 bits."""

# Sparse training rows go to the dense algorithms, which are quicker, if that takes no more cells than these allow:
# so many for each stored cell, so many for each row, and so many besides.
_DENSE_PER_STORED, _DENSE_PER_ROW, _DENSE_ANYWAY = 8, 32, 1 << 16

# Enough queries to need every kernel that a batch does.
_REHEARSED_QUERIES = 64
# Queries on which a recall is measured.
_MEASURED_QUERIES = 2000


def check_k(k: int, size: int, leave_one_out: bool) -> None:
    """Refuse a k that `size` training rows are too few for."""
    if not isinstance(k, int | Integral) or isinstance(k, bool) or k < 1:
        raise ValueError(f"k must be a whole number of at least 1, not {k!r}")
    if k > size - leave_one_out:
        others = " other" if leave_one_out else ""
        raise ValueError(f"k is {k}, but there are only {size - leave_one_out}{others} training rows")


def check_recall(recall: float | None) -> None:
    if recall is not None and (not isinstance(recall, Real) or isinstance(recall, bool) or not 0 < float(recall) <= 1):
        raise ValueError(f"recall must be a share above 0 and up to 1, such as 0.99, not {recall!r}")


class Index:
    """Finds the nearest of its rows, which it copies. It knows no labels. Safe to share between threads, and to pickle.

    Rows and queries may be dense or sparse. A row that is not `present` keeps its number, and is nobody's neighbor.
    With `queries=None` the queries are training rows, each left out of its own list: all, or those in `self_rows`.
    With both, each query leaves that row out, as a changed copy of it must.
    With a `recall`, a search for the k nearest may miss some. One by radius never does.
    """

    def __init__(
        self,
        rows: Any,
        metric: Metric | DistanceFunction,
        *,
        algorithm: str = "auto",
        present: Flags | None = None,
        recall: float | None = None,
    ) -> None:
        check_recall(recall)
        if algorithm not in ALGORITHMS:
            raise ValueError(f"unknown algorithm {algorithm!r}: use one of {', '.join(ALGORITHMS)}")
        self.metric, self.algorithm = metric, algorithm if isinstance(metric, Metric) else "pairwise"
        self._points = _points(rows, None if present is None or present.all() else present, metric)
        self.size = self._points.size
        """How many rows are present."""
        if not self.size:
            raise ValueError(f"{TRAINING} has no rows")
        can_approximate = self.algorithm in ("auto", "brute") and self.size >= costs.FEWEST_APPROXIMATED
        self._recall = recall if can_approximate and isinstance(self._points, DensePoints) and recall != 1 else None
        self._chooser: Chooser | None = None
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return int(self._points.rows.shape[0])

    def __getstate__(self) -> dict[str, Any]:
        """What was built is left out, unless `build` asked for it."""
        state = {**self.__dict__, "_chooser": None, "_lock": None}
        if self._is_built:
            state |= {"_points": None, "_built": Pickled.of((self._points, self._chooser))}
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, _lock=threading.Lock())
        if built := self.__dict__.pop("_built", None):
            self._points, chooser = built.opened()
            self._chooser = chooser if chooser.suits_this_processor else None

    @property
    def is_approximate(self) -> bool:
        """Whether it has built an index for its recall."""
        return self._chooser is not None and self._chooser.approximation is not None

    @property
    def _is_built(self) -> bool:
        return self._chooser is not None and self._chooser.is_final

    @property
    def rows(self) -> Any:
        """The training rows, in a form that can be given back as queries. They are not to be changed."""
        rows = self._points.given
        if isinstance(rows, np.ndarray) and isinstance(self.metric, Metric):
            rows = rows.view()
            rows.flags.writeable = False
        return rows

    def build(self, k: int, ask: Callable[[Any], object] | None = None) -> None:
        """Build now what would be quickest in the long run, and never anything else. A pickle then holds it.

        `ask` is given some training rows as queries, so that the kernels that it needs are loaded too.
        """
        row_ids, k = self._points.row_ids, min(k, self.size)
        if self.algorithm == "pairwise" or not len(row_ids):
            return
        with self._lock:
            job = self._job(None, row_ids, k, math.inf, lambda _: None)
            self._chooser_for(job).finalize(job)
        for count in (_REHEARSED_QUERIES, 1):
            self.neighbors(queries := self.rows[row_ids[:count]], k)
            if ask:
                ask(queries)

    def count(self, queries: Any, self_rows: Ints | None = None) -> int:
        """How many answers a search will give."""
        if queries is None:
            return len(self if self_rows is None else self_rows)
        return int((as_table(queries, NEW) if isinstance(self.metric, Metric) else queries).shape[0])

    def search(
        self, queries: Any, k: int, consume: Callable[[NeighborBlock], None], *, self_rows: Ints | None = None
    ) -> None:
        """Hand every query's neighbors to `consume`, a block at a time, in any order and from several threads."""
        leaves_one_out = queries is None or self_rows is not None
        check_k(k, self.size, leaves_one_out)
        self._run(self._job(queries, self_rows, int(k) + leaves_one_out, math.inf, consume))

    def neighbors(
        self, queries: Any, k: int, *, self_rows: Ints | None = None, exactly: bool = False
    ) -> tuple[Floats, Ints]:
        """Distances and rows, shaped (query, k), listed by distance and then by row. `exactly` overrules a recall."""
        leaves_one_out = queries is None or self_rows is not None
        check_k(k, self.size, leaves_one_out)

        def keep(block: NeighborBlock) -> None:
            distances[block.queries], rows[block.queries] = block.nearest(k)

        job = self._job(queries, self_rows, int(k) + leaves_one_out, math.inf, keep)
        estimate = self._estimate(job, exactly=exactly)
        if estimate and job.count == 1 and (found := job.nearest_of_one(estimate)):
            return found
        distances, rows = np.empty((job.count, k)), np.empty((job.count, k), np.intp)
        job.run(estimate)
        return distances, rows

    def within(self, queries: Any, radius: Any, *, self_rows: Ints | None = None) -> tuple[Ints, Ints, Floats]:
        """Every row up to `radius` away, by distance and then by row, as in CSR: starts, rows and distances."""
        starts, parts, radii = np.zeros(self.count(queries, self_rows) + 1, np.intp), [], np.asarray(radius)
        if radii.dtype.kind not in "fiu" or radii.shape not in ((), starts[1:].shape) or not (radii >= 0).all():
            raise ValueError(f"the radius must be a number of at least 0, or one for each query, not {radius!r}")

        def keep(block: NeighborBlock) -> None:
            sizes, rows, distances = block.within(radii[block.queries] if radii.ndim else radii)
            starts[block.queries + 1] = sizes
            parts.append((block.queries, rows, distances))

        limit = self._points.metric.total_at(float(radii.max(initial=0)))
        self._run(self._job(queries, self_rows, self.size, limit, keep))
        sizes, starts = starts[1:], starts.cumsum()
        rows, distances = np.empty(starts[-1], np.intp), np.empty(starts[-1])

        def put(part: tuple[Ints, Ints, Floats]) -> None:
            asked, part_rows, part_distances = part
            places = np.repeat(starts[asked + 1] - sizes[asked].cumsum(), sizes[asked]) + np.arange(len(part_rows))
            rows[places], distances[places] = part_rows, part_distances

        run_all(put, parts)
        return starts, rows, distances

    def measure_recall(self, queries: Any, k: int) -> float:
        """The share of the true k nearest that a search finds, for a sample of the queries."""
        check_k(k, self.size, queries is None)
        count = self.count(queries)
        if not (self._recall and count):
            return 1.0
        # Seeds 0 and 1 pick the rows that the clusters and the reach were fitted on, which are no fair sample.
        picks = np.random.default_rng(2).choice(count, min(count, _MEASURED_QUERIES), replace=False)
        sample, self_rows = (None, picks) if queries is None else (self._points.checked(queries)[picks], None)
        found, _ = self.neighbors(sample, k, self_rows=self_rows)
        true, _ = self.neighbors(sample, k, self_rows=self_rows, exactly=True)
        return float(np.mean(found <= true[:, -1:]))

    def try_every_algorithm(self, queries: Any, k: int) -> None:
        """Build and run each one that applies, however poor a choice it is, so that its kernels are compiled."""
        job = self._job(queries, None, k, math.inf, lambda block: block.nearest(k))  # type: ignore[arg-type]
        self._chooser_for(job).try_every_algorithm(job)

    def _job(self, queries: Any, self_rows: Ints | None, k: int, limit: float, consume: Consumer) -> SearchJob:
        if queries is not None:
            queries = self._points.checked(queries)
        elif self_rows is None:
            self_rows = np.arange(len(self))
        return SearchJob(self._points, queries, self_rows, self._points.metric.bound(k, limit), consume)

    def _run(self, job: SearchJob) -> None:
        job.run(self._estimate(job))

    def _estimate(self, job: SearchJob, *, exactly: bool = False) -> CostEstimate | None:
        """That of the compiled algorithm to use, or None to measure every pair."""
        if not job.count or not self._suits_kernels(job):
            return None
        with self._lock:
            chooser = self._chooser_for(job)
            return chooser.choose_exact(job) if exactly else chooser.choose(job)

    def _chooser_for(self, job: SearchJob) -> "Chooser":
        if self._chooser is None:
            from nearkin.search.choice import Chooser

            self._chooser = Chooser(self._points, self.algorithm, self._recall)
        job.points = self._chooser.points
        return self._chooser

    def _suits_kernels(self, job: SearchJob) -> bool:
        if job.k >= WIDEST // 2 or not len(self._points.row_ids):
            return False
        if isinstance(self._points, GraphPoints) and (job.queries is None or is_sparse(job.queries)):
            return costs.worth_loading_kernels(job.count, len(self), 1)
        if self.algorithm == "pairwise":
            return False
        if self.algorithm != "auto" or self._recall or self._is_built or is_sparse(self._points.rows):
            return True
        return costs.worth_loading_kernels(job.count, *self._points.rows.shape)


def _points(rows: Any, present: Flags | None, metric: Metric | DistanceFunction) -> Points:
    if not isinstance(metric, Metric):
        graph = getattr(metric, "among_rows", None)
        return GraphPoints(rows, present, metric, graph) if is_sparse(graph) else MeasuredPoints(rows, present, metric)
    table = as_table(rows, TRAINING)
    count, width = table.shape
    if count > MOST_ROWS or width > MOST_COLUMNS:
        raise ValueError(f"{TRAINING} is past the limit of {MOST_ROWS:,} rows or {MOST_COLUMNS:,} columns")
    if isinstance(metric, Haversine):
        return GlobePoints(table, present, metric)
    for kind, points in ((Transformed, TransformedPoints), (Correlation, CenteredPoints), (BitCount, BitPoints)):
        if isinstance(metric, kind):
            return points(table, present, metric)  # type: ignore[arg-type]
    if not is_sparse(table):
        return (CompactPoints if CompactPoints.suits(table, metric) else DensePoints)(table, present, metric)
    if count * width <= _DENSE_PER_STORED * table.nnz + _DENSE_PER_ROW * count + _DENSE_ANYWAY:
        return DensePoints(table.toarray(), present, metric)
    from nearkin.search.points.sparse import SparsePoints  # loads Numba

    return SparsePoints(table, present, metric)
