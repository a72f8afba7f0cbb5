"""The nearest rows so far.

Rows within the bound become candidates as they come, unsorted. Every so often the bound is pulled in to about the k-th
of them, and those beyond it are dropped. They are sorted once, at the end. Both steps count, for a vector of totals at
a time, how many others are no larger, which takes no branch.

The result has a few more than k slots, so that rows tied with the k-th fit too. If even the last slot is tied with
the k-th, some may have been left out, and the driver asks again with more.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from nearkin.runtime.arrays import Floats, Ints, Rows
from nearkin.runtime.jit import helper, processor_has
from nearkin.runtime.lanes import bits, first_lane, least, load, splat, store, where
from nearkin.runtime.threads import run_all
from nearkin.search.metrics import SearchBound
from nearkin.search.pairwise import in_order

_HAS_MASKS = processor_has("avx512f")
PANEL = 32 if _HAS_MASKS else 16
"""Most rows handled at once: enough vectors of sums to hide an addition's latency."""
# Totals that are ranked at once. More would bound the k-th more closely, and take longer.
_RANKED = 16
# Sorting by ranks is quadratic, so NumPy is quicker beyond this many slots.
_LONGEST_SORT = 256


class TopK(NamedTuple):
    totals: Floats
    """The result, shaped (slot, query). Infinite where empty."""
    rows: Ints
    k: int
    slack: float
    floor: float
    limit: float
    """These four are the search's `SearchBound`."""
    sorts: bool
    """If not, `result` does."""
    candidates: Floats
    """Shaped (line, entry). An algorithm uses a line for each query that it has under way."""
    candidate_rows: Ints
    tallies: Ints
    """For each line: how many entries it has, and at how many to tighten it next."""
    bounds: Floats
    """For each line: no larger total can matter. It is finite, so infinity can stand for "nothing here"."""
    ranks: Ints
    """Room for sorting."""


def collector(queries: int, lines: int, bound: SearchBound, width: int) -> TopK:
    room = (lines, 2 * width + 3 * PANEL)
    tallies, bounds = np.empty((lines, 2), np.int64), np.empty(lines)
    slots = np.empty((width, queries)), np.empty((width, queries), np.int64)
    ranks = np.empty((2, room[1] + PANEL), np.int32)
    k, slack, floor, limit = bound.k, bound.slack, bound.floor, float(bound.beyond(math.inf))
    # A search by radius needs no order on the way, since it starts again if its slots run out.
    sorts = bound.limit == math.inf or width <= _LONGEST_SORT
    return TopK(
        *slots, k, slack, floor, limit, sorts, np.empty(room), np.empty(room, np.uint32), tallies, bounds, ranks
    )


def result(nearest: TopK) -> tuple[Floats, Ints]:
    return (nearest.totals, nearest.rows) if nearest.sorts else in_order(nearest.totals, nearest.rows)


def collect_in_parts(
    fill: Callable[[TopK, slice], object], size: int, queries: int, bound: SearchBound, width: int, parts: int
) -> tuple[Floats, Ints]:
    """Have each of several threads collect from its share of range(size), and merge what they find."""
    found = [collector(queries, queries, bound, width) for _ in range(parts)]
    if parts == 1:
        fill(found[0], slice(0, size))
        return result(found[0])
    shares = [slice(size * part // parts, size * (part + 1) // parts) for part in range(parts)]
    run_all(lambda part: fill(found[part], shares[part]), range(parts), parts)
    totals, rows = in_order(np.vstack([part.totals for part in found]), np.vstack([part.rows for part in found]))
    return totals[:width], rows[:width]


@helper
def begin(nearest: TopK, line: int) -> None:
    nearest.tallies[line, 0], nearest.tallies[line, 1], nearest.bounds[line] = 0, due(0, nearest.k), nearest.limit


@helper
def due(count: int, k: int) -> int:
    """When to tighten next, which is always past `count`. Sooner would let fewer rows in, and count more often."""
    return (count + count // 2 if count >= k else k - 1 + k // 2) + 1


@helper
def push(nearest: TopK, line: int, query: int, totals: Any, row_ids: Ints, start: int, stop: int) -> None:
    """Consider the rows row_ids[start:stop], whose totals are in lanes. Lanes past `stop` are ignored."""
    near = bits(totals <= nearest.bounds[line]) & ((1 << (stop - start)) - 1)
    if not near:
        return
    count = np.uint64(nearest.tallies[line, 0])
    first = count
    store(nearest.candidates, line * nearest.candidates.shape[1] + np.int64(count), totals)
    while near:
        position = np.uint64(first_lane(near))
        nearest.candidates[line, count] = nearest.candidates[line, first + position]
        nearest.candidate_rows[line, count] = row_ids[np.uint64(start) + position]
        count += np.uint64(1)
        near &= near - 1
    nearest.tallies[line, 0] = count
    if np.int64(count) >= nearest.tallies[line, 1]:
        _tighten(nearest, line, query)


@helper
def _tighten(nearest: TopK, line: int, query: int) -> None:
    count, width = nearest.tallies[line, 0], len(nearest.totals)
    bound = kth_bound(nearest.candidates, line, count, nearest.k) * nearest.slack + nearest.floor
    nearest.bounds[line] = bound if bound < nearest.bounds[line] else nearest.bounds[line]
    kept = np.uint64(0)
    for entry in range(count):
        total = nearest.candidates[line, entry]
        nearest.candidates[line, kept], nearest.candidate_rows[line, kept] = total, nearest.candidate_rows[line, entry]
        kept += np.uint64(total <= bound)
    count = int(np.int64(kept))
    nearest.tallies[line, 0] = count
    if due(count, nearest.k) > 2 * width + PANEL:
        # Ties have filled the line. Keep only as many as the result can hold, and from now on take only nearer ones.
        finish(nearest, line, query)
        count = nearest.tallies[line, 0] = width
        for slot in range(width):
            nearest.candidates[line, slot] = nearest.totals[slot, query]
            nearest.candidate_rows[line, slot] = nearest.rows[slot, query]
        nearest.bounds[line] = np.nextafter(nearest.totals[width - 1, query], -1.0)
    nearest.tallies[line, 1] = due(count, nearest.k)


@helper
def finish(nearest: TopK, line: int, query: int) -> None:
    """Sort a line into the result. An empty slot names the nearest row again, so that it can be looked up."""
    count, width = nearest.tallies[line, 0], len(nearest.totals)
    for entry in range(0, count if nearest.sorts else 0, _RANKED):
        totals = load(nearest.candidates, line * nearest.candidates.shape[1] + entry, _RANKED)
        store(nearest.ranks, entry, _count_at_most(nearest.candidates, line, count, totals))
        store(nearest.ranks, nearest.ranks.shape[1] + entry, splat(np.int32(0), _RANKED))
    nearest.rows[0, query] = 0
    for entry in range(count):
        slot = np.uint64(entry)
        if nearest.sorts:
            # Equal totals have one rank, and take the slots below it in turn.
            rank = np.uint64(nearest.ranks[0, entry] - 1)
            slot = rank - np.uint64(nearest.ranks[1, rank])
            nearest.ranks[1, rank] += 1
        if slot < np.uint64(width):
            nearest.totals[slot, query] = nearest.candidates[line, entry]
            nearest.rows[slot, query] = nearest.candidate_rows[line, entry]
    for empty in range(np.uint64(count), np.uint64(width)):
        nearest.totals[empty, query], nearest.rows[empty, query] = np.inf, nearest.rows[0, query]


@helper
def kth_bound(values: Rows, line: int, count: int, k: int) -> float:
    """At least the k-th smallest of values[line, :count], and near it: the best that the latest values estimate.

    Whatever lies past `count` is tried too. That is harmless, since any number with k values up to it is a bound.
    """
    tries = load(values, line * values.shape[1] + (count - _RANKED if count > _RANKED else 0), _RANKED)
    return least(
        where(splat(values.dtype.type(k), _RANKED) <= _count_at_most(values, line, count, tries), tries, np.inf)
    )


@helper
def _count_at_most(values: Rows, line: int, count: int, limits: Any) -> Any:
    counts, one = splat(values.dtype.type(0), _RANKED), splat(values.dtype.type(1), _RANKED)
    for entry in range(count):
        within = splat(values[line, entry], _RANKED) <= limits
        # Whichever takes the processor fewer steps.
        counts = where(within, counts + 1.0, counts) if _HAS_MASKS else counts + where(within, one, 0.0)
    return counts
