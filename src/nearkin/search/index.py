"""The driver: it checks a job, chooses an index for it, and has `Job` run the blocks."""

import threading
from collections.abc import Callable
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from nearkin.runtime.arrays import Ints
from nearkin.runtime.threads import thread_count
from nearkin.search.block import NeighborBlock
from nearkin.search.job import WIDEST, Job
from nearkin.search.metrics import Metric
from nearkin.search.pairwise import DistanceFunction
from nearkin.search.rows import as_rows, check_cells, checked_copy

if TYPE_CHECKING:
    from nearkin.search.kernels.choice import Chooser

ALGORITHMS = ("auto", "kd_tree", "ball_tree", "brute", "pairwise")
MOST_ROWS, MOST_COLUMNS = 2**30, 2**24
"""Kernels number rows in 32 bits, and the scan's margin for rounding holds up to this many columns."""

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
    """Finds the nearest of its rows, which it copies. Safe to share between threads, and to pickle.

    `kinds` has a whole number for each row. Identical rows share a slot only if their kinds are equal.
    An index is built when the searches asked for have come to justify it, and then kept.
    """

    def __init__(
        self,
        rows: Any,
        metric: Metric | DistanceFunction,
        *,
        algorithm: str = "auto",
        kinds: Ints | None = None,
    ) -> None:
        if algorithm not in ALGORITHMS:
            raise ValueError(f"unknown algorithm {algorithm!r}: use one of {', '.join(ALGORITHMS)}")
        self.metric, self.algorithm, self.kinds = metric, algorithm, kinds
        if isinstance(metric, Metric):
            table = as_rows(rows, "the training data")
            if len(table) > MOST_ROWS or table.shape[1] > MOST_COLUMNS:
                raise ValueError(
                    f"the training data is past the limit of {MOST_ROWS:,} rows or {MOST_COLUMNS:,} columns"
                )
            rows = checked_copy(table, "the training data", metric.cosine)
        else:
            self._measure = metric(rows)
        self.rows = rows
        self.size: int = rows.shape[0]
        if not self.size:
            raise ValueError("the training data has no rows")
        self._chooser: Chooser | None = None
        self._lock = threading.Lock()

    def __getstate__(self) -> dict[str, Any]:
        # An index suits one processor, and is quick to build again.
        return {**self.__dict__, "_chooser": None, "_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, _lock=threading.Lock())

    def search(
        self,
        queries: Any,
        k: int,
        consume: Callable[[NeighborBlock], None],
        *,
        self_rows: Ints | None = None,
    ) -> None:
        """Hand every query's neighbors to `consume`, a block at a time, in any order and from several threads.

        With `queries=None` the queries are training rows, each left out of its own list: all, or those in `self_rows`.
        """
        check_k(k, self.size, queries is None)
        metric = self.metric if isinstance(self.metric, Metric) else None
        if queries is None:
            self_rows = np.arange(self.size) if self_rows is None else self_rows
        elif metric:
            queries = self._checked(queries, metric)
        job = Job(self.rows, metric, queries, self_rows, int(k) + (self_rows is not None), consume, thread_count())
        if not job.count:
            return
        if metric is None:
            job.run_measure(self._measure)
        elif self._suits_kernels(job):
            with self._lock:
                plan = self._kernels(metric).plan(job)
            job.run_plan(plan)
        else:
            job.run_pairwise()

    def _checked(self, queries: Any, metric: Metric) -> NDArray[Any]:
        table, width = as_rows(queries, "the new data"), self.rows.shape[1]
        if table.shape[1] != width:
            raise ValueError(f"the new data has {table.shape[1]} columns, but the training data has {width}")
        check_cells(table, "the new data", metric.cosine)
        return table

    def _suits_kernels(self, job: Job) -> bool:
        if self.algorithm == "pairwise" or job.k >= WIDEST:
            return False
        return self.algorithm != "auto" or _worth_loading_kernels(job.count, *self.rows.shape)

    def _kernels(self, metric: Metric) -> "Chooser":
        if self._chooser is None:
            from nearkin.search.kernels.choice import Chooser

            # joblib hands large arrays to its workers read-only, which would compile every kernel a second time.
            self.rows = np.require(self.rows, requirements=["C", "W", "E", "A"])
            self._chooser = Chooser(self.rows, metric.norm, self.kinds, self.algorithm)
        return self._chooser
