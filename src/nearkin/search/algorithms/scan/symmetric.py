"""The exact graph of all the rows, by comparing each pair's codes once and giving the result to both.

Every row keeps a short list of candidates, each with bounds on its distance. The rows are cut into groups, which meet
as teams do in a round-robin tournament, so no two threads ever hold the same group. The candidates that are left at
the end are measured. A row whose list overflows with ties gets the ordinary scan.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from nearkin.runtime.arrays import Floats, Ints, Rows
from nearkin.runtime.jit import helper, kernel
from nearkin.runtime.lanes import aligned, bits, convert, first_lane, lane_at, load, multiply_add, prefetch
from nearkin.runtime.threads import run_all, spans, thread_count
from nearkin.search import costs
from nearkin.search.algorithms.scan.quantize import CLIPPED, ERROR, MARGIN, SQUARE, STEP, UNKNOWN, Codes, padded
from nearkin.search.algorithms.scan.searcher import Scan
from nearkin.search.algorithms.scan.stored import Stored, terms_of
from nearkin.search.algorithms.scan.tile import (
    NARROWNESS,
    PRODUCTS_SHAPE,
    TILE_QUERIES,
    TILE_ROWS,
    Packing,
    compare_panel,
    pair_cost,
)
from nearkin.search.job import CostEstimate, Searcher, SearchJob
from nearkin.search.kernels.collector import TopK, begin, collector, due, finish, kth_bound, result
from nearkin.search.kernels.columns import BATCH, prefetch_row
from nearkin.search.kernels.panel import batch_totals, root, visit_rows
from nearkin.search.metrics import Norm, SearchBound
from nearkin.search.points.base import Batch

# The most panels in a group. Two groups' codes and lists should stay in the cache that cores share.
_GROUP_PANELS = 128
# Room in a list beyond 2k. With less, more rows would be measured early, only to be displaced.
_ROOM = 42
# Pairs that wait while their lists are fetched from memory.
_WAITING_PAIRS = 32
_COUNT, _DUE = range(2)
_FACTOR, _ERROR, _SQUARE = range(3)
_OVERFLOWED = -1


class _Lists(NamedTuple):
    """By position among the stored rows. Distances are scaled as the codes are."""

    radii: Rows
    """Each row's k-th neighbor is within this."""
    tallies: Ints
    """The COUNT of its candidates, and the count at which thinning them is DUE."""
    rows: Ints
    """Their row numbers, shaped (position, slot)."""
    lowers: Rows
    uppers: Rows
    k: int
    scale: float


class _Room(NamedTuple):
    products: Ints
    members: Ints
    terms: Rows
    """For each member: the FACTOR of its products, its ERROR, and its SQUARE negated."""
    passing: Ints
    pairs: Ints
    """Two positions and their product."""
    slots: Ints
    batch: Ints


def _empty_room() -> _Room:
    return _Room(
        products=aligned((1, *PRODUCTS_SHAPE), np.int32),
        members=np.empty(TILE_QUERIES, np.uint32),
        terms=np.empty((TILE_QUERIES, 3), np.float32),
        passing=np.empty(TILE_QUERIES, np.int64),
        pairs=np.empty((_WAITING_PAIRS + TILE_QUERIES * TILE_ROWS, 3), np.int64),
        slots=np.empty(BATCH, np.int64),
        batch=np.empty(BATCH, np.uint32),
    )


def graph_estimate(exact: CostEstimate, job: SearchJob) -> CostEstimate:
    """For a job whose queries are training rows: the `exact` estimate, unless it pays to meet each pair once."""
    scan, size = exact.searcher, len(job.points.row_ids)
    if not isinstance(scan, Scan) or scan.encoder.shortening or job.bound.floor or job.bound.limit < np.inf:
        return exact
    pair = pair_cost(scan.encoder.packing, scan.rows.shape[1]) + costs.SYMMETRIC_PAIR * NARROWNESS
    measuring = 2 * job.k * costs.measuring(size, scan.rows.shape[1] * scan.rows.itemsize)
    per_row = size * pair / 2 + costs.SYMMETRIC_COLLECT * costs.collecting(size, job.k) + measuring
    per_query = per_row * size / job.count
    return CostEstimate(0, 0, per_query, SymmetricScan(scan)) if per_query < exact.per_query else exact


class SymmetricScan(Searcher):
    """It serves one job."""

    def __init__(self, scan: Scan) -> None:
        self.scan, self.block = scan, scan.block

    def arrange(self, job: SearchJob) -> Ints:
        """Compare all the pairs. The queries are then best taken in the order of their lists."""
        stored = self.scan.stored
        is_row = stored.terms[:, -1].ravel() < np.inf
        self._lists = _compare_all(self.scan, min(job.bound.k, len(job.points.row_ids)))
        self._positions = np.full(self.scan.rows.shape[0], -1)
        self._positions[stored.row_ids[is_row]] = np.flatnonzero(is_row)
        if copies := job.points.copies:
            self._positions = self._positions[copies.first]
        return np.argsort(job.of_each_query(self._positions), kind="stable")

    def find_for(self, batch: Batch, bound: SearchBound, width: int, threads: int) -> tuple[Floats, Ints]:
        scan, queries, positions = self.scan, batch.queries, self._positions[batch.positions]
        positions[self._lists.tallies[positions, _COUNT] == _OVERFLOWED] = -1
        nearest = collector(len(queries), len(queries), bound, width)
        _measure_lists(scan.encoder.norm, scan.rows, queries, positions, self._lists, nearest)
        totals, rows = result(nearest)
        if (is_unlisted := positions < 0).any():
            totals[:, is_unlisted], rows[:, is_unlisted] = scan.find(queries[is_unlisted], bound, width, threads)
        return totals, rows


def _compare_all(scan: Scan, k: int) -> _Lists:
    stored, encoder = scan.stored, scan.encoder
    count, slots = len(stored.row_ids), 2 * k + _ROOM
    codes = encoder(scan.rows, stored.row_ids).full
    is_row = stored.terms[:, -1].ravel() < np.inf
    lists = _Lists(
        radii=np.where(is_row, UNKNOWN, 0).astype(np.float32),
        tallies=np.column_stack([np.where(is_row, 0, _OVERFLOWED), np.full(count, 2 * k)]).astype(np.int32),
        rows=np.empty((count, slots), np.uint32),
        lowers=np.empty((count, slots), np.float32),
        uppers=np.empty((count, slots), np.float32),
        k=k,
        scale=encoder.scaling.scale,
    )
    codes.stats[~is_row, SQUARE] = np.inf  # so that a position that only fills a panel meets nobody

    def meet(groups: tuple[slice, slice]) -> None:
        room = _empty_room()
        for run in spans(groups[1].stop - groups[1].start, scan.run):
            panels = groups[0].start, groups[0].stop, groups[1].start + run.start, groups[1].start + run.stop
            _meet(encoder.packing, encoder.norm, scan.rows, stored, codes, *panels, lists, room)

    panels = len(stored.terms)
    group_count = padded(-(-panels // _GROUP_PANELS), 4 * thread_count())
    groups = [slice(panels * at // group_count, panels * (at + 1) // group_count) for at in range(group_count)]
    for meetings in _rounds(groups):
        run_all(meet, meetings)
    run_all(lambda group: _thin_all(lists, group.start * TILE_ROWS, group.stop * TILE_ROWS), groups)
    return lists


def _rounds(groups: list[slice]) -> Iterator[list[tuple[slice, slice]]]:
    """Each of an even number of groups meets itself, and then every other, by the circle method."""
    yield [(group, group) for group in groups]
    for _ in range(len(groups) - 1):
        yield [(groups[at], groups[-1 - at]) for at in range(len(groups) // 2)]
        groups = [groups[0], groups[-1], *groups[1:-1]]


@kernel
def _meet(
    packing: Packing,
    norm: Norm,
    rows: Rows,
    stored: Stored,
    codes: Codes,
    first: int,
    last: int,
    other_first: int,
    other_last: int,
    lists: _Lists,
    room: _Room,
) -> None:
    """Compare the rows of some panels with those of others. Within one group, each pair comes up from both sides."""
    is_mutual, waiting, (words, starts) = not first <= other_first < last, 0, stored.panels
    for position in range(first * TILE_ROWS, last * TILE_ROWS, TILE_QUERIES):
        _take_up(norm, codes, room, position)
        for panel in range(other_first, other_last):
            compare_panel(packing, words, starts, panel, codes.words, room.members, room.products, 0)
            terms, radii = terms_of(stored, panel), load(lists.radii, panel * TILE_ROWS, TILE_ROWS) * is_mutual
            members = 0
            for member in range(TILE_QUERIES):
                passing = _passing(norm, terms, radii, room, member, lists.radii[np.uint64(position + member)])
                room.passing[member], members = passing, members | (passing != 0) << member
            while members:
                member, members = first_lane(members), members & members - 1
                waiting = _queue(stored, lists, room, waiting, position, panel, member)
            is_last = position + TILE_QUERIES == last * TILE_ROWS and panel + 1 == other_last
            if waiting >= _WAITING_PAIRS or is_last:
                _list_pairs(norm, rows, stored, lists, room, waiting, is_mutual)
                waiting = 0


@helper
def _take_up(norm: Norm, codes: Codes, room: _Room, position: int) -> None:
    """Make the rows from `position` on the members of the tile."""
    for member in range(TILE_QUERIES):
        stats, terms = codes.stats[position + member], room.terms[member]
        room.members[member] = position + member
        terms[_FACTOR] = -2 * stats[STEP] if norm.power == 2 else 1 - MARGIN
        terms[_ERROR], terms[_SQUARE] = stats[ERROR] * (1 + MARGIN), (MARGIN - 1) * stats[SQUARE]


@helper
def _passing(norm: Norm, terms: Any, radii: Any, room: _Room, member: int, radius: float) -> int:
    """As bits, a panel's rows that may be within their own radius of a member, or within its, by the scan's test."""
    (steps, errors, floors), own = terms, room.terms[member]
    products = convert(load(room.products, member * TILE_ROWS, TILE_ROWS), np.float32)
    keys = multiply_add(products * steps, own[_FACTOR], floors)
    reach = multiply_add(np.maximum(radii, radius), 1 + MARGIN, own[_ERROR])
    if norm.power == 1:
        return bits(keys <= reach + own[_SQUARE])
    return bits(keys <= multiply_add(reach, errors + errors + reach, own[_SQUARE]))


@helper
def _queue(stored: Stored, lists: _Lists, room: _Room, waiting: int, position: int, panel: int, member: int) -> int:
    """Add a member's passing rows to the waiting pairs, and count those."""
    passing = room.passing[member]
    while passing:
        row, passing = first_lane(passing), passing & passing - 1
        pair, waiting = room.pairs[np.uint64(waiting)], waiting + 1
        other = panel * TILE_ROWS + row
        pair[0], pair[1], pair[2] = position + member, other, room.products[0, member, row]
        prefetch(stored.stats, other * stored.stats.shape[1])
        prefetch(stored.row_ids, other)
        prefetch(lists.tallies, other * lists.tallies.shape[1])
    return waiting


@helper
def _list_pairs(
    norm: Norm, rows: Rows, stored: Stored, lists: _Lists, room: _Room, count: int, is_mutual: bool
) -> None:
    for pair in range(count):
        for side in range(2):
            position = room.pairs[pair, side]
            place = position * lists.rows.shape[1] + max(0, lists.tallies[position, _COUNT])
            prefetch(lists.rows, place)
            prefetch(lists.lowers, place)
            prefetch(lists.uppers, place)
    for pair in range(count):
        own, other = stored.stats[room.pairs[pair, 0]], stored.stats[room.pairs[pair, 1]]
        between, error = np.float64(room.pairs[pair, 2]), own[ERROR] + other[ERROR]
        if norm.power == 2:
            between = np.sqrt(abs(own[SQUARE] + other[SQUARE] - 2 * (own[STEP] * other[STEP] * between)))
        for side in range(1 + is_mutual):
            position = room.pairs[pair, side]
            slot = lists.tallies[position, _COUNT]
            if between - error <= lists.radii[position] and slot != _OVERFLOWED:
                lists.rows[position, slot] = stored.row_ids[room.pairs[pair, 1 - side]]
                lists.lowers[position, slot] = between - error
                lists.uppers[position, slot] = between + error + own[CLIPPED] + other[CLIPPED]
                lists.tallies[position, _COUNT] = slot + 1
                if slot + 1 >= lists.tallies[position, _DUE]:
                    _thin(norm, rows, stored.row_ids[position], lists, room, position)


@helper
def _thin(norm: Norm, rows: Rows, row: int, lists: _Lists, room: _Room, position: int) -> None:
    """Drop what the bounds rule out. While too many are left, measure the likeliest, and then the rest."""
    tallies = lists.tallies[position]
    for attempt in range(3):
        count = _drop_the_far(lists, position)
        tallies[_DUE] = due(count, lists.k)
        if tallies[_DUE] <= lists.rows.shape[1]:
            return
        _measure(norm, rows, row, lists, room, position, lists.radii[position] if attempt == 0 else np.inf)
    tallies[_COUNT], lists.radii[position] = _OVERFLOWED, 0


@helper
def _drop_the_far(lists: _Lists, position: int) -> int:
    count, kept = lists.tallies[position, _COUNT], np.uint64(0)
    radius = min(lists.radii[position], kth_bound(lists.uppers, position, count, lists.k) * np.float32(1 + MARGIN))
    rows, lowers, uppers = lists.rows[position], lists.lowers[position], lists.uppers[position]
    for slot in range(count):
        lower = lowers[slot]
        rows[kept], lowers[kept], uppers[kept] = rows[slot], lower, uppers[slot]
        kept += np.uint64(lower <= radius)
    lists.radii[position], lists.tallies[position, _COUNT] = radius, kept
    return int(np.int64(kept))


@helper
def _measure(norm: Norm, rows: Rows, row: int, lists: _Lists, room: _Room, position: int, cutoff: float) -> None:
    """Put the real distance for the bounds of each candidate that is surely within `cutoff`."""
    count, taken = lists.tallies[position, _COUNT], 0
    lowers, uppers = lists.lowers[position], lists.uppers[position]
    for slot in range(count):
        if lowers[slot] < uppers[slot] <= cutoff:
            room.slots[taken], room.batch[taken], taken = slot, lists.rows[position, slot], taken + 1
            prefetch_row(rows, lists.rows[position, slot])
        if taken == BATCH or (taken and slot + 1 == count):
            totals = batch_totals(norm, rows, room.batch, 0, taken, rows, row)
            for lane in range(taken):
                distance = min(root(norm, lane_at(totals, lane)) * lists.scale, UNKNOWN)
                lowers[room.slots[lane]] = uppers[room.slots[lane]] = distance
            taken = 0


@kernel
def _thin_all(lists: _Lists, first: int, last: int) -> None:
    for position in range(first, last):
        if lists.tallies[position, _COUNT] != _OVERFLOWED:
            _drop_the_far(lists, position)


@kernel
def _measure_lists(norm: Norm, rows: Rows, queries: Floats, positions: Ints, lists: _Lists, nearest: TopK) -> None:
    """Fill `nearest` for each query that has a position."""
    for query in range(len(queries)):
        begin(nearest, query)
        position = positions[query]
        if position >= 0:
            count = lists.tallies[position, _COUNT]
            visit_rows(norm, rows, lists.rows[position], count, queries, query, nearest)
        finish(nearest, query, query)
