"""One call's queries: cut into blocks, put through an algorithm on several threads, and handed on."""

import logging
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from nearkin.display.messages import for_caller
from nearkin.runtime.arrays import Flags, Floats, Ints
from nearkin.runtime.threads import run_all, spans, thread_count
from nearkin.search import costs
from nearkin.search.block import NeighborBlock
from nearkin.search.metrics import SearchBound
from nearkin.search.pairwise import BLOCK_PAIRS, in_order
from nearkin.search.points.base import Batch, Points

WIDEST = 4096
"""The most slots that a kernel fills. Its sort is quadratic, so beyond that NumPy is quicker."""
# By radius it does not sort, and only memory sets a limit.
_WIDEST_BY_RADIUS = 1 << 16

# Slots beyond k for rows tied with the k-th, and how many times wider the next try is when they prove too few.
_SPARE, _WIDER = 8, 4
# From this many nanoseconds a query, more spare slots cost less than the second tries that they save.
_COSTLY_QUERY = 1500
# Once this share of a block needs a second try, later blocks start wider.
_OFTEN = 0.05
# Slots in a block, which bounds its memory.
_BLOCK_SLOTS = 1 << 18
# A search that is expected to take this many seconds says so before it starts.
_LONG_SECONDS = 60
_RECALL_ADVICE = " --recall 0.99 may be far quicker, and misses 1 neighbor in 100."
# The most nanoseconds of work in one block, since Ctrl-C waits for it.
_BLOCK_COST = 2e8
# And in one of the last blocks: less would even out the threads' ends, and spend more on Python.
_LAST_BLOCK_COST = 4e6
# Building is partly serial, and may turn out to have been for nothing.
_CAUTION = 1.3
# An algorithm that reads every row for a block wants at least this many queries to share that reading.
_FEWEST_QUERIES = 32
_FIRST = np.zeros(1, np.intp)

# glibc hands freed memory back to the system, and faults it in again for the next block, until it has seen a larger
# piece freed. That can double the cost of a block. This piece is never touched, so it costs nothing.
np.empty(1 << 24, np.uint8)


class Searcher:
    """An algorithm that is ready to search."""

    block: int
    """The most queries worth taking at once."""
    smallest_block = 0
    """The fewest that a block should be cut down to, for the threads to end together."""
    is_exact = True

    def find(self, queries: Any, bound: SearchBound, width: int, threads: int) -> tuple[Floats, Ints]:
        """Sorted totals and their rows, shaped (slot, query): the nearest `width` of those within the bound."""
        raise NotImplementedError

    def find_for(self, batch: Batch, bound: SearchBound, width: int, threads: int) -> tuple[Floats, Ints]:
        """The same, for a searcher that must know which of the job's queries these are."""
        return self.find(batch.queries, bound, width, threads)

    def arrange(self, job: "SearchJob") -> Ints | None:
        """A quicker order to take the queries in, if there is one."""
        return None


class CostEstimate(NamedTuple):
    """What an algorithm expects to cost, in rough nanoseconds on one core. No answer depends on these."""

    building: float
    per_call: float
    per_query: float
    searcher: Searcher | None = None
    build: Callable[["SearchJob"], list["CostEstimate"]] | None = None
    """If there is no searcher yet: take the next step toward one, and estimate again in the light of it."""

    def cost(self, calls: float, queries: float) -> float:
        return _CAUTION * self.building + calls * self.per_call + queries * self.per_query


@dataclass(eq=False)
class SearchJob:
    points: Points
    queries: Any
    self_rows: Ints | None
    """The training row that each query leaves out. Without `queries`, those rows are the queries."""
    bound: SearchBound
    consume: Callable[[NeighborBlock], None]

    def __post_init__(self) -> None:
        self.count: int = self.queries.shape[0] if self.self_rows is None else len(self.self_rows)
        self._by_radius = self.bound.limit < math.inf
        self._estimate: CostEstimate | None = None
        self._width = 0

    @cached_property
    def is_of_training_rows(self) -> bool:
        """A graph may be asked for with no queries, or with the training rows again."""
        return self.queries is None or self.points.are(self.queries)

    def of_each_query(self, by_training_row: Ints) -> Ints:
        """For a job that `is_of_training_rows`: each query's entry in a table that has one for each training row."""
        return by_training_row[self.self_rows] if self.queries is None else by_training_row

    def batch(self, positions: Ints) -> Batch:
        places = positions if self.queries is not None or self.self_rows is None else self.self_rows[positions]
        return Batch(self.queries, places, self.points.take(self.queries, places))

    def sample(self, count: int) -> Any:
        """Some of the queries, for a trial."""
        return self.batch(np.arange(0, self.count, math.ceil(self.count / count))).queries

    @property
    def k(self) -> int:
        """About how many rows each query wants."""
        return 4 * _SPARE if self._by_radius else self.bound.k

    def run(self, estimate: CostEstimate | None) -> None:
        """Search with the estimate's searcher, or with none measure every pair."""
        self._estimate = estimate
        if estimate is None or estimate.searcher is None:
            blocks = _cut(np.arange(self.count), BLOCK_PAIRS // max(self.points.rows.shape))
            return run_all(lambda positions: self._search(positions, 0, 1), blocks)
        cost = estimate.per_query + estimate.per_call / self.count
        self._width = self.k + self.k // 2 + (_SPARE if cost < _COSTLY_QUERY else 3 * _SPARE)
        threads = 1 + int(cost * self.count / costs.THREAD)
        threads = min(threads, thread_count()) if threads > 1 else 1
        if (seconds := cost * self.count / threads / 1e9) > _LONG_SECONDS:
            advice = _RECALL_ADVICE if estimate.searcher.is_exact else ""
            logging.getLogger("nearkin").warning(
                for_caller(f"This search will take about {seconds / 60:.0f} min.{advice}")
            )
        most = min(estimate.searcher.block, _BLOCK_SLOTS // self._width, max(_FEWEST_QUERIES, _BLOCK_COST // cost))
        order = estimate.searcher.arrange(self)
        fewest = max(estimate.searcher.smallest_block, _LAST_BLOCK_COST / cost)
        blocks = _tapering(np.arange(self.count) if order is None else order, int(most), fewest, threads)
        # With fewer blocks than threads, the spare threads share each block's rows.
        inner = max(1, threads // len(blocks))
        run_all(lambda positions: self._search(positions, self._width, inner), blocks, threads)

    def nearest_of_one(self, estimate: CostEstimate) -> tuple[Floats, Ints] | None:
        """A lone query's k nearest, shaped (1, k), in half the Python that `run` takes. None if it needs `run`."""
        points, bound = self.points, self.bound
        is_plain = points.copies is None and not len(points.zero_rows) and self.self_rows is None
        if not is_plain or estimate.per_call + estimate.per_query > costs.THREAD:
            return None
        batch = self.batch(_FIRST)
        if points.zeros(batch.queries) is not None:
            return None
        assert estimate.searcher
        totals, rows = estimate.searcher.find(batch.queries, bound, bound.k + _SPARE, 1)
        if totals.item(-1) <= totals.item(bound.k - 1) * bound.slack + bound.floor:  # more rows may tie
            return None
        distances, rows = points.distances(batch, totals, rows, totals[bound.k - 1])
        order = np.lexsort((rows[:, 0], distances[:, 0]))[: bound.k]
        return distances.T.take(order, axis=1), rows.T.take(order, axis=1)

    def _search(self, positions: Ints, width: int, threads: int) -> None:
        points, held = self.points, len(self.points.row_ids)
        searcher = self._estimate.searcher if self._estimate else None
        searcher = searcher if width <= (_WIDEST_BY_RADIUS if self._by_radius else WIDEST) else None
        for block in _cut(positions, 2 * _BLOCK_SLOTS // width if searcher else BLOCK_PAIRS // max(points.rows.shape)):
            batch = self.batch(block)
            zero = points.zeros(batch.queries) if held else np.ones(len(block), bool)
            if zero is not None:
                self._deliver_zeros(block[zero])
                self._search(block[~zero], width, threads)
                continue
            bound = self.bound._replace(k=min(self.bound.k, held, width if searcher else held))
            if searcher is None:
                self._deliver(block, batch, *points.nearest(batch.queries, bound))
                continue
            totals, rows = searcher.find_for(batch, bound, width, threads)
            known = 1 if self._by_radius else bound.k
            wanted = totals[known:] <= bound.beyond(totals[bound.k - 1])
            slots = known + np.count_nonzero(wanted.any(axis=1))
            if slots < width or width >= held:
                self._deliver(block, batch, totals[:slots], rows[:slots])
            else:
                self._search_again(block, totals, rows, wanted[-1], threads)

    def _search_again(self, block: Ints, totals: Floats, rows: Ints, full: Flags, threads: int) -> None:
        """Hand on the queries whose slots were enough, and give the others more."""
        width = len(totals)
        if not full.all():
            done = slice(np.count_nonzero((totals[:, ~full] < np.inf).any(axis=1)) + 1), ~full
            self._deliver(block[~full], self.batch(block[~full]), totals[done], rows[done])
        if width == self._width and full.mean() > (0.5 if self._by_radius else _OFTEN):
            self._width = max(width, min(2 * width, WIDEST // 2))
        self._search(block[full], width * _WIDER, threads)

    def _deliver(self, positions: Ints, batch: Batch, totals: Floats, rows: Ints) -> None:
        points, k = self.points, self.bound.k
        kth = None if self._by_radius else totals[min(k, len(points.row_ids), len(totals)) - 1]
        distances, rows = points.distances(batch, totals, rows, kth)
        # Under cosine, a row of zeros is at distance 1 from every query.
        if len(points.zero_rows) and (kth is None or len(points.row_ids) < k or self.bound.beyond(kth).max() >= 2):
            for span in spans(len(positions), max(1, BLOCK_PAIRS // len(points.zero_rows))):
                zeros = points.zero_rows[:, None].repeat(span.stop - span.start, axis=1)
                both = np.vstack([distances[:, span], np.ones(zeros.shape)]), np.vstack([rows[:, span], zeros])
                self._hand_on(positions[span], *in_order(*both))
        else:
            self._hand_on(positions, distances, rows)

    def _deliver_zeros(self, positions: Ints) -> None:
        """Under cosine, a query of zeros is at distance 1 from every row."""
        everyone = np.concatenate([self.points.row_ids, self.points.zero_rows]).astype(np.intp)
        for block in _cut(positions, BLOCK_PAIRS // len(everyone)):
            self._hand_on(block, np.ones((len(everyone), len(block))), everyone[:, None].repeat(len(block), axis=1))

    def _hand_on(self, positions: Ints, distances: Floats, rows: Ints) -> None:
        self_rows = None if self.self_rows is None else self.self_rows[positions]
        self.consume(
            NeighborBlock(positions, rows, distances, self.points.copies, self_rows, self._estimate is not None)
        )


def _tapering(positions: Ints, most: int, fewest: float, threads: int) -> list[Ints]:
    """Blocks for each thread in turn, which shrink from `most` to `fewest` queries so that the threads end together."""
    blocks: list[Ints] = []
    while len(positions):
        share = len(positions) / threads
        size = share / math.ceil(share / min(most, share if threads == 1 or share < 2 * fewest else share / 2))
        # An odd number of cache lines a slot, or a query's slots would all compete for one set of the cache.
        size = max(_FEWEST_QUERIES, 8 * math.ceil(size / 8)) | 8
        blocks += _cut(positions[: size * threads], size)
        positions = positions[size * threads :]
    return blocks


def _cut(positions: Ints, size: int) -> list[Ints]:
    return [positions[span] for span in spans(len(positions), max(1, size))]
