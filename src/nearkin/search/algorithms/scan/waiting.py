"""The rows that are not out yet. They wait in a list, and most drop from it as the query's radius shrinks."""

from typing import NamedTuple

import numpy as np

from nearkin.runtime.arrays import Floats, Ints, Rows
from nearkin.runtime.jit import helper
from nearkin.runtime.lanes import CACHE_LINE, prefetch
from nearkin.search.algorithms.scan.held import TILT, Held
from nearkin.search.algorithms.scan.quantize import CLIPPED, ERROR, SQUARE, STEP, UNKNOWN, Sketches
from nearkin.search.algorithms.scan.sketcher import Sketched
from nearkin.search.algorithms.scan.tile import TILE_QUERIES, TILE_ROWS, Packing, dot
from nearkin.search.kernels.collector import Nearest, begin, due, kth_bound
from nearkin.search.kernels.columns import BATCH
from nearkin.search.kernels.panel import visit_rows
from nearkin.search.metrics import Norm

# Room in a list beyond 3k. When it fills with rows that are not out, they are measured early.
_ROOM = 256
# A full sketch is fetched this many pairs before it is needed.
_AHEAD = 16

RADIUS, LIMIT, FACTOR = range(3)
WAITS, DUE = range(2)
QUERY, POSITION, PRODUCT = range(3)
REFINED, MEASURED = range(2)


class Waiting(NamedTuple):
    """What a block of queries knows so far."""

    full: Sketches
    short: Sketches
    radii: Rows
    terms: Rows
    """For the float32 test, shaped (query, 3): -2 * radius, radius**2 - square, and -2 * step."""
    positions: Ints
    """Of the waiting rows, shaped (query, slot)."""
    lowers: Rows
    """Their rough - error."""
    uppers: Rows
    tallies: Ints
    """For each query: how many rows are waiting, and at how many to settle them next."""
    pairs: Ints
    """Room for those about to be enlisted: QUERY, POSITION, and the PRODUCT that the tile gave."""
    batch: Ints
    """Room for the rows about to be measured."""
    work: Ints
    """Counts of rows REFINED and MEASURED."""


def none_waiting(asked: Sketched, count: int, k: int) -> Waiting:
    room = 3 * k + _ROOM
    return Waiting(
        asked.full,
        asked.short,
        radii=np.full(count, UNKNOWN, np.float32),
        terms=np.zeros((count, 3), np.float32),
        positions=np.empty((count, room), np.uint32),
        lowers=np.empty((count, room), np.float32),
        uppers=np.empty((count, room), np.float32),
        tallies=np.zeros((count, 2), np.intp),
        pairs=np.empty((TILE_QUERIES * room + 1, 3), np.uint32),
        batch=np.empty(room, np.uint32),
        work=np.zeros(2, np.int64),
    )


@helper
def open_list(norm: Norm, zoom: float, waiting: Waiting, nearest: Nearest, query: int) -> None:
    begin(nearest, query)
    _shrink(norm, waiting, query, _root(norm, nearest.limit) * zoom)
    waiting.tallies[query, DUE] = due(0, nearest.k)


@helper
def enlist(packing: Packing, norm: Norm, held: Held, waiting: Waiting, count: int) -> None:
    """Bound the distance of the first `count` pairs by the full sketches, and list those that are not out."""
    pairs, asked = waiting.pairs, waiting.full
    if len(held.cells):
        _refine(packing, held, waiting, count)
    for pair in range(np.uint64(count)):
        query, position = pairs[pair, QUERY], pairs[pair, POSITION]
        facts, own = held.facts[held.order[position]], asked.facts[query]
        rough = np.float64(np.int32(pairs[pair, PRODUCT]))
        if norm.power == 2:
            rough = np.sqrt(np.float32(abs(facts[SQUARE] + own[SQUARE] - 2 * (facts[STEP] * own[STEP] * rough))))
        lower = np.float32(rough - facts[ERROR])
        if lower <= waiting.radii[query]:
            slot = np.uint64(waiting.tallies[query, WAITS])
            waiting.positions[query, slot], waiting.tallies[query, WAITS] = position, np.int64(slot) + 1
            waiting.lowers[query, slot], waiting.uppers[query, slot] = lower, rough + facts[ERROR] + facts[CLIPPED]


@helper
def _refine(packing: Packing, held: Held, waiting: Waiting, count: int) -> None:
    """Replace the products of short sketches by those of the full ones."""
    pairs, width, line, fetched = waiting.pairs, held.cells.shape[1], CACHE_LINE // held.cells.itemsize, 0
    for pair in range(count):
        while fetched < count and fetched < pair + _AHEAD:
            sketch, cell, fetched = np.int64(held.order[pairs[np.uint64(fetched), POSITION]]), 0, fetched + 1
            prefetch(held.facts, sketch * held.facts.shape[1])
            while cell < width:
                prefetch(held.cells, sketch * width + cell)
                cell += line
        query, position = pairs[pair, QUERY], pairs[pair, POSITION]
        biased = dot(packing, waiting.full.cells, query, held.cells, held.order[position])
        pairs[pair, PRODUCT] = biased - waiting.full.biases[query]
    waiting.work[REFINED] += count


@helper
def settle(
    norm: Norm,
    rows: Rows,
    queries: Floats,
    zoom: float,
    held: Held,
    waiting: Waiting,
    nearest: Nearest,
    query: int,
    wholly: bool,
) -> None:
    """Shrink a query's radius, and make room in its list for a strip's rows, or empty the list `wholly`."""
    tallies, k = waiting.tallies[query], nearest.k
    likely = np.float64(kth_bound(waiting.uppers, query, tallies[WAITS], k))
    farthest = likely + waiting.full.facts[query, ERROR] + waiting.full.facts[query, CLIPPED]
    _shrink(norm, waiting, query, farthest + _root(norm, nearest.floor) * zoom)
    # First only drop rows; then measure the likeliest, whose real distances rule out more; then the rest.
    cutoff = -np.inf
    while True:
        count = _sift(waiting, held.row_ids, query, cutoff)
        if count:
            visit_rows(norm, rows, waiting.batch, count, queries, query, nearest)
            kth = kth_bound(nearest.candidates, query, nearest.tallies[query, 0], k)
            _shrink(norm, waiting, query, _root(norm, kth + nearest.floor) * zoom)
            waiting.work[MEASURED] += count
        tallies[DUE] = due(tallies[WAITS], k)
        if not tallies[WAITS] or (not wholly and tallies[DUE] + TILE_ROWS <= waiting.positions.shape[1]):
            return
        cutoff = likely if cutoff < 0 and tallies[WAITS] > BATCH else np.inf


@helper
def _root(norm: Norm, total: float) -> float:
    return np.sqrt(total) if norm.power == 2 else total


@helper
def _shrink(norm: Norm, waiting: Waiting, query: int, bound: float) -> None:
    """Take in a bound on the k-th distance."""
    radius = (bound + waiting.full.facts[query, ERROR]) * (1 + TILT)
    radius = waiting.radii[query] = radius if radius < waiting.radii[query] else waiting.radii[query]
    short, terms = waiting.short.facts[query], waiting.terms[query]
    if norm.power == 2:
        radius += short[ERROR] - waiting.full.facts[query, ERROR]
        terms[RADIUS], terms[FACTOR] = -2 * (1 + TILT) * radius, -2 * short[STEP]
        terms[LIMIT] = (1 + TILT) * radius * radius - (1 - TILT) * short[SQUARE]
    else:
        terms[FACTOR], terms[LIMIT] = 1 - TILT, radius


@helper
def _sift(waiting: Waiting, row_ids: Ints, query: int, cutoff: float) -> int:
    """Drop the waiting rows that are out. Move those surely within `cutoff` to the batch, and count them."""
    kept = moved = np.uint64(0)
    positions, lowers, uppers = waiting.positions[query], waiting.lowers[query], waiting.uppers[query]
    radius = waiting.radii[query]
    for slot in range(waiting.tallies[query, WAITS]):
        position, lower, upper = positions[slot], lowers[slot], uppers[slot]
        positions[kept], lowers[kept], uppers[kept], waiting.batch[moved] = position, lower, upper, position
        near, sure = lower <= radius, upper <= cutoff
        kept += np.uint64(near & ~sure)
        moved += np.uint64(near & sure)
    for slot in range(np.int64(moved)):
        waiting.batch[slot] = row_ids[waiting.batch[slot]]
    waiting.tallies[query, WAITS] = kept
    return int(np.int64(moved))
