"""The driver: it checks the job, chooses an index, cuts the queries into blocks and runs the threads."""

from collections.abc import Callable
from numbers import Integral
from typing import Any

import numpy as np

from nearkin.arrays import Floats, Ints, Rows
from nearkin.search.found import Found
from nearkin.search.metrics import Metric
from nearkin.search.pairwise import Measurer, collect, totals_between
from nearkin.search.rows import as_rows, checked_copy, unit_copy
from nearkin.search.threads import core_count, run_all, spans

ALGORITHMS = ("auto", "kd_tree", "ball_tree", "brute", "pairwise")

# Distances in one pairwise block: more would leave the cache, fewer would pay NumPy's cost per call too often.
_BLOCK_PAIRS = 1 << 16


def check_k(k: int, size: int, leave_one_out: bool) -> None:
    """Refuse a k that `size` training rows cannot seat."""
    if not isinstance(k, Integral) or isinstance(k, bool) or k < 1:
        raise ValueError(f"k must be a whole number of at least 1, not {k!r}")
    if k > size - leave_one_out:
        others = " other" if leave_one_out else ""
        raise ValueError(f"k is {k}, but there are only {size - leave_one_out}{others} training rows")


class Searcher:
    """Finds the nearest of its rows, which it copies. Safe to share between threads, and to pickle.

    `kinds` has a whole number for each row. Identical rows share a slot of a `Found` only if their kinds are equal.
    """

    def __init__(
        self,
        rows: Any,
        metric: Metric | Measurer,
        *,
        algorithm: str = "auto",
        kinds: Ints | None = None,
        threads: int | None = None,
    ) -> None:
        if algorithm not in ALGORITHMS:
            raise ValueError(f"unknown algorithm {algorithm!r}: use one of {', '.join(ALGORITHMS)}")
        self.metric, self.algorithm, self.kinds = metric, algorithm, kinds
        if isinstance(metric, Metric):
            rows = as_rows(rows, "the training data")
            rows = (unit_copy if metric.cosine else checked_copy)(rows, "the training data", threads or core_count())
        else:
            self._measure = metric(rows)
        self.rows = rows
        self.size: int = rows.shape[0]
        if not self.size:
            raise ValueError("the training data has no rows")

    def search(
        self,
        queries: Any,
        k: int,
        consume: Callable[[Found], None],
        *,
        own: Ints | None = None,
        threads: int | None = None,
    ) -> None:
        """Hand every query's neighbors to `consume`, a block at a time, in any order and from several threads.

        With `queries=None` the queries are training rows, each left out of its own list: all, or those in `own`.
        """
        threads = threads or core_count()
        check_k(k, self.size, queries is None)
        if queries is None:
            own = np.arange(self.size) if own is None else own
            k += 1
        elif isinstance(self.metric, Metric):
            queries = self._checked(queries, threads)
        count = queries.shape[0] if own is None else len(own)
        if isinstance(self.metric, Metric):
            columns = np.ascontiguousarray(self.rows.T, np.float64)

        def run(span: slice) -> None:
            block = queries[span] if own is None else self.rows[own[span]]
            if isinstance(self.metric, Metric):
                distances = self.metric.finish(totals_between(self.metric.fold, block, columns))
            else:
                distances = self._measure(block, k)
            if own is not None:
                distances[np.arange(len(distances)), own[span]] = 0
            rows, near = collect(distances, k)
            consume(Found(np.arange(span.start, span.stop), rows, near, None, None if own is None else own[span]))

        run_all(run, spans(count, max(1, _BLOCK_PAIRS // self.size)), threads)

    def neighbors(self, queries: Any, k: int, *, threads: int | None = None) -> tuple[Floats, Ints]:
        """Distances and rows, shaped (query, k), listed by distance and then by row."""
        check_k(k, self.size, queries is None)
        queries = queries if queries is None or hasattr(queries, "shape") else as_rows(queries, "the new data")
        shape = (self.size if queries is None else queries.shape[0], k)
        distances, rows = np.empty(shape), np.empty(shape, np.intp)

        def keep(found: Found) -> None:
            distances[found.queries], rows[found.queries] = found.nearest(k)

        self.search(queries, k, keep, threads=threads)
        return distances, rows

    def _checked(self, queries: Any, threads: int) -> Rows:
        assert isinstance(self.metric, Metric)
        table = as_rows(queries, "the new data")
        if table.shape[1] != self.rows.shape[1]:
            raise ValueError(
                f"the new data has {table.shape[1]} columns, but the training data has {self.rows.shape[1]}"
            )
        return (unit_copy if self.metric.cosine else checked_copy)(table, "the new data", threads)
