"""One call's queries: cut into blocks, put through an index on several threads, and handed on as `NeighborBlock`."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from nearkin.runtime.arrays import Floats, Ints
from nearkin.runtime.threads import run_all, spans
from nearkin.search.block import TOLERANCE, Copies, NeighborBlock
from nearkin.search.metrics import SMALLEST_TOTAL, Metric
from nearkin.search.pairwise import Measure, collect, totals_between
from nearkin.search.rows import unit_rows

WIDEST = 2048
"""Kernels take a k below this, and twice as many slots. Their sort is quadratic, so beyond that NumPy is quicker."""

# Slots beyond k for rows level with the k-th, and how many times wider the next try is when they prove too few.
_SPARE, _WIDER = 8, 4
# From this many nanoseconds a query, more spare slots cost less than the second tries that they save.
_DEAR_QUERY = 1500
# Once this share of a block needs a second try, later blocks start wider.
_OFTEN = 0.05
# These two bound the memory of a block: distances in a pairwise one, and slots in a compiled one.
_BLOCK_PAIRS, _BLOCK_SLOTS = 1 << 19, 1 << 17
# Nanoseconds of work that pay for starting a thread, and the most in one block, since Ctrl-C waits for it.
_THREAD_COST, _BLOCK_COST = 2e5, 2e8
# An index that reads every row for a block wants at least this many queries to share that reading.
_FEWEST_QUERIES = 32

# glibc hands freed memory back to the system, and faults it in again for the next block, until it has seen a larger
# piece freed. That can double the cost of a block. This piece is never touched, so it costs nothing.
np.empty(1 << 24, np.uint8)


class Algorithm(Protocol):
    @property
    def block(self) -> int:
        """The most queries worth taking at once."""

    def find(self, queries: Floats, k: int, width: int, slack: float, threads: int) -> tuple[Floats, Ints]:
        """Sorted totals and their rows, shaped (slot, query): the nearest `width` of those within slack of the k-th."""

    def arrange(self, job: "Job") -> Ints | None:
        """A quicker order to take the queries in, if there is one."""


class Plan(NamedTuple):
    finder: Algorithm
    row_ids: Ints
    """The rows that it holds."""
    copies: Copies | None
    cost: float
    """Nanoseconds a query, roughly."""


@dataclass(eq=False)
class Job:
    rows: Any
    metric: Metric | None
    queries: Any
    self_rows: Ints | None
    k: int
    """In leave-one-out, one more than was asked for."""
    consume: Callable[[NeighborBlock], None]
    threads: int

    def __post_init__(self) -> None:
        self.count: int = self.queries.shape[0] if self.self_rows is None else len(self.self_rows)
        self.slack = self.metric.slack if self.metric else 1 + 2 * TOLERANCE
        self._width = 0

    def _can_underflow(self) -> bool:
        """Not with no power to raise gaps to, nor with those between float32 values squared."""
        assert self.metric
        narrow = self.rows.itemsize == 4 and (self.self_rows is not None or np.can_cast(self.queries.dtype, np.float32))
        return self.metric.norm.power > (2 if narrow else 1)

    def block(self, positions: Ints) -> Floats:
        """Some of the queries, as the indexes take them."""
        if self.self_rows is not None:
            return np.asarray(self.rows.take(self.self_rows[positions], axis=0), np.float64)
        # `take` is the quicker, but would first copy the whole of a table that is not contiguous.
        block = self.queries.take(positions, axis=0) if self.queries.flags.c_contiguous else self.queries[positions]
        return np.ascontiguousarray(unit_rows(block) if self.metric and self.metric.cosine else block, np.float64)

    def run_measure(self, measure: Measure) -> None:
        def run(span: slice) -> None:
            self_rows = None if self.self_rows is None else self.self_rows[span]
            distances = measure(self.queries[span] if self_rows is None else self.rows[self_rows], self.k)
            if self_rows is not None:
                distances[np.arange(len(self_rows)), self_rows] = 0
            rows, near = collect(distances, self.k, self.slack)
            if not np.isfinite(near[self.k - 1]).all():
                raise ValueError("the metric gave a query too few finite distances")
            self.consume(NeighborBlock(np.arange(span.start, span.stop), rows, near, None, self_rows))

        run_all(run, spans(self.count, max(1, _BLOCK_PAIRS // self.rows.shape[0])), self.threads)

    def run_pairwise(self) -> None:
        blocks = _cut(np.arange(self.count), _BLOCK_PAIRS // max(self.rows.shape))
        run_all(lambda positions: self._search_pairwise(positions, None), blocks, self.threads)

    def run_plan(self, plan: Plan) -> None:
        self._width = self.k + self.k // 2 + (_SPARE if plan.cost < _DEAR_QUERY else 3 * _SPARE)
        threads = min(self.threads, 1 + int(plan.cost * self.count / _THREAD_COST))
        most = min(plan.finder.block, _BLOCK_SLOTS // self._width, max(_FEWEST_QUERIES, _BLOCK_COST // plan.cost))
        rounds = math.ceil(self.count / (most * threads))
        # An odd number of cache lines a slot, or a query's slots would all compete for one set of the cache.
        size = max(_FEWEST_QUERIES, 8 * math.ceil(self.count / (rounds * threads * 8))) | 8
        order = plan.finder.arrange(self)
        blocks = _cut(np.arange(self.count) if order is None else order, size)
        # With fewer blocks than threads, the spare threads share each block's rows.
        inner = max(1, threads // len(blocks))
        run_all(lambda positions: self._search(plan, positions, self._width, inner), blocks, threads)

    def _search(self, plan: Plan, positions: Ints, width: int, threads: int) -> None:
        if width > 2 * WIDEST:
            for block in _cut(positions, _BLOCK_PAIRS // len(plan.row_ids)):
                self._search_pairwise(block, plan)
            return
        k = min(self.k, len(plan.row_ids))
        for block in _cut(positions, max(_BLOCK_SLOTS // width, _FEWEST_QUERIES) + 16):
            queries = self.block(block)
            totals, rows = plan.finder.find(queries, k, width, self.slack, threads)
            level = totals[k:] <= totals[k - 1] * self.slack
            slots = k + np.count_nonzero(level.any(axis=1))
            if slots < width or totals[k - 1].max() == np.inf:
                self._deliver(block, queries, rows[:slots], totals[:slots], k, plan.copies)
                continue
            full = level[-1]
            if not full.all():
                self._deliver(block[~full], queries[~full], rows[:, ~full], totals[:, ~full], k, plan.copies)
            if full.mean() > _OFTEN:
                self._width = max(self._width, min(2 * width, WIDEST))
            self._search(plan, block[full], width * _WIDER, threads)

    def _search_pairwise(self, positions: Ints, plan: Plan | None) -> None:
        assert self.metric
        queries, row_ids = self.block(positions), plan.row_ids if plan else None
        totals = totals_between(self.metric.norm, queries, self.rows, row_ids)
        k = min(self.k, totals.shape[1])
        rows, near = collect(totals, k, self.slack)
        self._deliver(
            positions, queries, rows if row_ids is None else row_ids[rows], near, k, plan.copies if plan else None
        )

    def _deliver(
        self, positions: Ints, queries: Floats, rows: Ints, totals: Floats, k: int, copies: Copies | None
    ) -> None:
        assert self.metric
        suspects = totals[:0]
        if totals[0].min() < SMALLEST_TOTAL and self._can_underflow():
            suspects = totals[self._unequal(queries, rows, totals < SMALLEST_TOTAL)]
        self.metric.require_range(totals[k - 1], suspects)
        self_rows = None if self.self_rows is None else self.self_rows[positions]
        self.consume(NeighborBlock(positions, rows, self.metric.finish(totals), copies, self_rows))

    def _unequal(self, queries: Floats, rows: Ints, among: Any) -> tuple[Ints, Ints]:
        """Of the slots marked, those whose row differs from the query."""
        slot, query = np.divmod(np.flatnonzero(among), among.shape[1])
        for span in spans(len(slot), max(1, _BLOCK_PAIRS // queries.shape[1])):
            differs = self.rows.take(rows[slot[span], query[span]], axis=0) != queries.take(query[span], axis=0)
            if differs.any():
                return slot[span][differs.any(axis=1)], query[span][differs.any(axis=1)]
        return slot[:0], query[:0]


def _cut(positions: Ints, size: int) -> list[Ints]:
    return [positions[span] for span in spans(len(positions), max(1, size))]
