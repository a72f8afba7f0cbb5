"""Candidate lists: rows whose lower bound is within the current k-th distance, kept for exact reranking."""

from typing import NamedTuple

import numpy as np

from nearkin.runtime.arrays import Floats, Ints, Rows
from nearkin.runtime.jit import helper
from nearkin.runtime.lanes import CACHE_LINE, prefetch
from nearkin.search.algorithms.scan.encoder import Encoded
from nearkin.search.algorithms.scan.quantize import CLIPPED, ERROR, MARGIN, SQUARE, STEP, UNKNOWN, Codes
from nearkin.search.algorithms.scan.stored import Stored
from nearkin.search.algorithms.scan.tile import TILE_QUERIES, TILE_ROWS, Packing, dot
from nearkin.search.kernels.collector import TopK, begin, due, kth_bound
from nearkin.search.kernels.columns import BATCH
from nearkin.search.kernels.panel import root, visit_rows
from nearkin.search.metrics import Norm

# Room in a list beyond 3k. When it fills with rows that cannot be ruled out, they are measured early.
_ROOM = 256
# A full code is fetched this many pairs before it is needed.
_AHEAD = 16

# The columns of `Candidates.terms`, `tallies` and `pairs`, and the cells of `work`.
RADIUS, LIMIT, FACTOR = range(3)
COUNT, DUE = range(2)
QUERY, POSITION, PRODUCT = range(3)
REFINED, MEASURED, COMPARED = range(3)


class Candidates(NamedTuple):
    """The candidate lists of a block of queries, and the radius within which each query still looks."""

    full: Codes
    short: Codes
    radii: Rows
    terms: Rows
    """For the float32 test, shaped (query, 3): -2 * radius, radius**2 - square, and -2 * step."""
    positions: Ints
    """Of the candidates, shaped (query, slot)."""
    lowers: Rows
    """Their code distance less their error."""
    uppers: Rows
    tallies: Ints
    """For each query: the COUNT of its candidates, and the count at which a rerank is DUE."""
    pairs: Ints
    """Room for those about to be added: QUERY, POSITION, and the PRODUCT that the tile gave."""
    batch: Ints
    """Room for the rows about to be measured."""
    work: Ints
    """Counts of rows REFINED by their full codes, MEASURED exactly, and COMPARED in tiles."""


def no_candidates(asked: Encoded, count: int, k: int) -> Candidates:
    room = 3 * k + _ROOM
    return Candidates(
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
        work=np.zeros(3, np.int64),
    )


@helper
def open_list(norm: Norm, scale: float, candidates: Candidates, nearest: TopK, query: int) -> None:
    begin(nearest, query)
    _shrink(norm, candidates, query, root(norm, nearest.limit) * scale)
    candidates.tallies[query, DUE] = due(0, nearest.k)


@helper
def add_candidates(packing: Packing, norm: Norm, stored: Stored, candidates: Candidates, count: int) -> None:
    """Bound the distance of the first `count` pairs by the full codes, and list those that may be neighbors."""
    pairs, asked = candidates.pairs, candidates.full
    if len(stored.cells):
        _refine(packing, stored, candidates, count)
    for pair in range(np.uint64(count)):
        query, position = pairs[pair, QUERY], pairs[pair, POSITION]
        stats, own = stored.stats[position], asked.stats[query]
        code_distance = np.float64(np.int32(pairs[pair, PRODUCT]))
        if norm.power == 2:
            product = stats[STEP] * own[STEP] * code_distance
            code_distance = np.sqrt(np.float32(abs(stats[SQUARE] + own[SQUARE] - 2 * product)))
        lower = np.float32(code_distance - stats[ERROR])
        if lower <= candidates.radii[query]:
            slot = np.uint64(candidates.tallies[query, COUNT])
            candidates.positions[query, slot] = position
            candidates.tallies[query, COUNT] = np.int64(slot) + 1
            candidates.lowers[query, slot] = lower
            candidates.uppers[query, slot] = code_distance + stats[ERROR] + stats[CLIPPED]


@helper
def _refine(packing: Packing, stored: Stored, candidates: Candidates, count: int) -> None:
    """Replace the products of short codes by those of the full ones."""
    pairs, width = candidates.pairs, stored.cells.shape[1]
    cells_per_line = CACHE_LINE // stored.cells.itemsize
    fetched = 0
    for pair in range(count):
        while fetched < count and fetched < pair + _AHEAD:
            code = np.int64(pairs[np.uint64(fetched), POSITION])
            fetched += 1
            prefetch(stored.stats, code * stored.stats.shape[1])
            cell = 0
            while cell < width:
                prefetch(stored.cells, code * width + cell)
                cell += cells_per_line
        query, position = pairs[pair, QUERY], pairs[pair, POSITION]
        biased = dot(packing, candidates.full.cells, query, stored.cells, position)
        pairs[pair, PRODUCT] = biased - candidates.full.biases[query]
    candidates.work[REFINED] += count


@helper
def rerank(
    norm: Norm,
    rows: Rows,
    queries: Floats,
    scale: float,
    stored: Stored,
    candidates: Candidates,
    nearest: TopK,
    query: int,
    wholly: bool,
) -> None:
    """Shrink a query's radius, and make room in its list for a panel's rows, or empty the list `wholly`."""
    tallies, k = candidates.tallies[query], nearest.k
    likely = np.float64(kth_bound(candidates.uppers, query, tallies[COUNT], k))
    farthest = likely + candidates.full.stats[query, ERROR] + candidates.full.stats[query, CLIPPED]
    _shrink(norm, candidates, query, farthest + root(norm, nearest.floor) * scale)
    # First only drop rows; then measure the likeliest, whose real distances rule out more; then the rest.
    cutoff = -np.inf
    while True:
        count = _filter(candidates, stored.row_ids, query, cutoff)
        if count:
            visit_rows(norm, rows, candidates.batch, count, queries, query, nearest)
            kth = kth_bound(nearest.candidates, query, nearest.tallies[query, 0], k)
            _shrink(norm, candidates, query, root(norm, kth + nearest.floor) * scale)
            candidates.work[MEASURED] += count
        tallies[DUE] = due(tallies[COUNT], k)
        has_room = tallies[DUE] + TILE_ROWS <= candidates.positions.shape[1]
        if not tallies[COUNT] or (has_room and not wholly):
            return
        cutoff = likely if cutoff < 0 and tallies[COUNT] > BATCH else np.inf


@helper
def _shrink(norm: Norm, candidates: Candidates, query: int, bound: float) -> None:
    """Lower a query's radius to suit a bound on its k-th distance, and update the terms of its float32 test."""
    radius = (bound + candidates.full.stats[query, ERROR]) * (1 + MARGIN)
    radius = radius if radius < candidates.radii[query] else candidates.radii[query]
    candidates.radii[query] = radius
    short, terms = candidates.short.stats[query], candidates.terms[query]
    if norm.power == 2:
        radius += short[ERROR] - candidates.full.stats[query, ERROR]
        terms[RADIUS] = -2 * (1 + MARGIN) * radius
        terms[FACTOR] = -2 * short[STEP]
        terms[LIMIT] = (1 + MARGIN) * radius * radius - (1 - MARGIN) * short[SQUARE]
    else:
        terms[FACTOR], terms[LIMIT] = 1 - MARGIN, radius


@helper
def _filter(candidates: Candidates, row_ids: Ints, query: int, cutoff: float) -> int:
    """Drop the candidates that are ruled out. Move those surely within `cutoff` to the batch, and count them."""
    kept = moved = np.uint64(0)
    positions, lowers, uppers = candidates.positions[query], candidates.lowers[query], candidates.uppers[query]
    radius = candidates.radii[query]
    for slot in range(candidates.tallies[query, COUNT]):
        position, lower, upper = positions[slot], lowers[slot], uppers[slot]
        # Write it to both lists, and advance only in the one that it belongs to. A branch would be unpredictable.
        positions[kept], lowers[kept], uppers[kept] = position, lower, upper
        candidates.batch[moved] = position
        near, sure = lower <= radius, upper <= cutoff
        kept += np.uint64(near & ~sure)
        moved += np.uint64(near & sure)
    for slot in range(np.int64(moved)):
        candidates.batch[slot] = row_ids[candidates.batch[slot]]
    candidates.tallies[query, COUNT] = kept
    return int(np.int64(moved))
