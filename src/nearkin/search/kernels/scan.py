"""Screen every row by its sketch, and measure only those that the screen cannot rule out. Euclidean only.

Call the distance between two sketches *rough*. By the triangle inequality the real distance is within the two errors
of it. So k rows with small `rough + error` prove that the k-th neighbor is near, before any row is measured, and a
row is out once

    rough > radius + error,    where radius = a bound on the k-th distance + the query's error.

Rows that are not out wait in a list, and most drop from it as the radius shrinks.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from nearkin.runtime.arrays import Floats, Ints, Rows
from nearkin.runtime.jit import helper, kernel
from nearkin.runtime.lanes import aligned, bits, convert, first_lane, load, multiply_add
from nearkin.search.kernels.collector import Nearest, begin, collect_in_parts, due, finish, kth_bound
from nearkin.search.kernels.panel import visit_rows
from nearkin.search.kernels.quantize import UNKNOWN, Sketches, frame_of, sketch
from nearkin.search.kernels.tile import TILE_QUERIES, TILE_ROWS, Packing, multiply_strips
from nearkin.search.metrics import L2

# The test is squared, with rough**2 = row's square + query's square - 2 * product, and done in float32. Each term
# meets at most 6 roundings of 2**-24, and 2 * product is at most the two squares. Tilting every square by 32 such
# roundings towards "not out" therefore outweighs them all.
_TILT = 2.0**-19

# Room in a query's waiting list beyond 3k. When it fills with rows that are not out, they are measured early.
_WAITING = 128

# A block's sketches, and the part of each query's lists in use, should stay in the second-level cache.
_BLOCK_BYTES, _STATE_BYTES = 600_000, 512

_RADIUS, _LIMIT, _FACTOR = range(3)
_SQUARES = L2()


class Tiles(NamedTuple):
    held: Sketches
    """Of the training rows."""
    floors: Rows
    """For the float32 test: each row's square - error**2. Infinite in a spare lane."""
    asked: Sketches
    """Of the queries."""
    starts: Ints
    """What each query's sums start from, to cancel the offset of the rows."""
    products: Ints


class Screen(NamedTuple):
    """What a block of queries knows so far."""

    radii: Floats
    terms: Rows
    """For the float32 test, shaped (query, 3): -2 * radius, radius**2 - square, and -2 * step."""
    waiting: Ints
    """Positions of rows, shaped (query, slot)."""
    uppers: Rows
    """Their rough + error."""
    tallies: Ints
    """For each query: how many rows are waiting, and at how many to sift them next."""
    batch: Ints
    """Room for the rows about to be measured."""
    crowded: Ints
    """Room for the queries whose lists are due to be sifted."""


class Scan:
    def __init__(self, packing: Packing, rows: Rows, row_ids: Ints, threads: int) -> None:
        self.packing, self.rows, self.frame = packing, rows, frame_of(rows)
        # In sorted data each strip can be nearer than the last, and none would be out.
        whole = len(row_ids) // TILE_ROWS * TILE_ROWS
        strips = np.random.default_rng(0).permutation(whole // TILE_ROWS)
        self.row_ids = np.concatenate([row_ids[:whole].reshape(-1, TILE_ROWS)[strips].ravel(), row_ids[whole:]])
        self.sketches = sketch(packing, packing.row_offset, self.frame, rows, self.row_ids, TILE_ROWS, threads)
        errors = self.sketches.errors
        self.floors = (self.sketches.squares * (1 - _TILT) - errors * errors * (1 + _TILT)).astype(np.float32)
        self.floors[len(row_ids) :] = np.inf

    @property
    def block(self) -> int:
        return _BLOCK_BYTES // (4 * self.sketches.words.shape[1] + _STATE_BYTES) + TILE_QUERIES

    def arrange(self, job: object) -> None:
        return None

    def find(self, queries: Floats, k: int, width: int, slack: float, threads: int) -> tuple[Floats, Ints]:
        strips = len(self.sketches.words)
        return collect_in_parts(partial(self.fill, queries), strips, len(queries), k, width, slack, threads)

    def fill(self, queries: Floats, nearest: Nearest, strips: slice = slice(None), budget: int = 1 << 62) -> int:
        """Returns how many rows were measured. It gives up, leaving `nearest` unfinished, past `budget` of them."""
        count = len(queries)
        asked = sketch(self.packing, 0.0, self.frame, queries, np.arange(count, dtype=np.uint32), TILE_QUERIES, 1)
        starts = (asked.sums * -self.packing.row_offset).astype(np.int64).astype(np.int32)
        terms = np.zeros((len(starts), 3), np.float32)
        terms[:, _LIMIT], terms[:, _FACTOR] = -np.inf, -2 * asked.steps
        room = (count, 3 * nearest.k + _WAITING)
        screen = Screen(
            np.full(count, UNKNOWN),
            terms,
            np.empty(room, np.uint32),
            np.empty(room, np.float32),
            np.zeros((count, 2), np.intp),
            np.empty(room[1], np.uint32),
            np.empty(count + 1, np.intp),
        )
        first, last, _ = strips.indices(len(self.sketches.words))
        products = aligned((TILE_QUERIES, TILE_ROWS), np.int32)
        tiles = Tiles(self.sketches, self.floors, asked, starts, products)
        return _scan(
            self.packing, self.rows, self.row_ids, queries, self.frame.zoom, tiles, screen, nearest, first, last, budget
        )


@kernel
def _scan(
    packing: Packing,
    rows: Rows,
    row_ids: Ints,
    queries: Floats,
    zoom: float,
    tiles: Tiles,
    screen: Screen,
    nearest: Nearest,
    first: int,
    last: int,
    budget: int,
) -> int:
    asked, k, measured = tiles.asked, nearest.k, 0
    for query in range(len(queries)):
        begin(nearest, query)
        _shrink(screen, asked, query, UNKNOWN)
        screen.tallies[query, 1] = due(0, k)
    # One more round than there are strips, in which every query settles its list.
    for strip in range(first, last + 1):
        crowded = _screen_strip(packing, tiles, screen, strip) if strip < last else len(queries)
        for turn in range(crowded):
            query = screen.crowded[turn] if strip < last else turn
            likely = np.float64(kth_bound(screen.uppers, query, screen.tallies[query, 0], k))
            _shrink(screen, asked, query, likely + asked.errors[query])
            # First only drop rows; then measure the likeliest, whose real distances rule out more; then the rest.
            for cutoff in (-np.inf, likely, np.inf):
                count = _sift(screen, tiles.held.errors, row_ids, query, cutoff)
                if count:
                    visit_rows(_SQUARES, rows, screen.batch, count, queries, query, nearest)
                    kth = kth_bound(nearest.candidates, query, nearest.tallies[query, 0], k)
                    _shrink(screen, asked, query, np.sqrt(kth) * zoom)
                    measured += count
                screen.tallies[query, 1] = due(screen.tallies[query, 0], k)
                if cutoff < 0 and strip < last and screen.tallies[query, 1] + TILE_ROWS <= screen.waiting.shape[1]:
                    break
            if strip == last:
                finish(nearest, query, query)
            if measured > budget:
                return measured
    return measured


@helper
def _screen_strip(packing: Packing, tiles: Tiles, screen: Screen, strip: int) -> int:
    """Put a strip's rows on the list of each query that cannot rule them out. Counts the lists that are now due."""
    held, asked, start, crowded = tiles.held, tiles.asked, strip * TILE_ROWS, 0
    steps, errors = load(held.steps, start, TILE_ROWS), load(held.errors, start, TILE_ROWS)
    floors = load(tiles.floors, start, TILE_ROWS)
    for query_strip in range(len(asked.words)):
        multiply_strips(packing, held.words, strip, asked.words, query_strip, tiles.starts, tiles.products)
        for member in range(TILE_QUERIES):
            query = np.uint64(query_strip * TILE_QUERIES + member)
            products = convert(load(tiles.products, member * TILE_ROWS, TILE_ROWS), np.float32) * steps
            margins = multiply_add(errors, screen.terms[query, _RADIUS], floors)
            near = bits(multiply_add(products, screen.terms[query, _FACTOR], margins) <= screen.terms[query, _LIMIT])
            if not near:
                continue
            slot = np.uint64(screen.tallies[query, 0])
            while near:
                lane = np.uint64(first_lane(near))
                position = np.uint64(start) + lane
                product = np.float64(held.steps[position]) * asked.steps[query] * tiles.products[member, lane]
                rough = np.sqrt(abs(held.squares[position] + asked.squares[query] - 2 * product))
                screen.waiting[query, slot], screen.uppers[query, slot] = position, rough + held.errors[position]
                slot += np.uint64(1)
                near &= near - 1
            screen.tallies[query, 0], screen.crowded[crowded] = slot, query
            crowded += np.int64(slot) >= screen.tallies[query, 1]
    return crowded


@helper
def _shrink(screen: Screen, asked: Sketches, query: int, bound: float) -> None:
    """Take in a bound on the k-th distance."""
    radius = bound + asked.errors[query]
    radius = radius if radius < screen.radii[query] else screen.radii[query]
    screen.radii[query] = radius
    screen.terms[query, _RADIUS] = -2 * (1 + _TILT) * radius
    screen.terms[query, _LIMIT] = (1 + _TILT) * radius * radius - (1 - _TILT) * asked.squares[query]


@helper
def _sift(screen: Screen, errors: Rows, row_ids: Ints, query: int, cutoff: float) -> int:
    """Drop the waiting rows that are out. Move those surely within `cutoff` to the batch, and count them."""
    kept = moved = np.uint64(0)
    radius = screen.radii[query]
    for slot in range(screen.tallies[query, 0]):
        position, upper = screen.waiting[query, slot], screen.uppers[query, slot]
        screen.waiting[query, kept], screen.uppers[query, kept], screen.batch[moved] = position, upper, position
        near, sure = upper <= radius + 2.0 * errors[position], upper <= cutoff
        kept += np.uint64(near & ~sure)
        moved += np.uint64(near & sure)
    for slot in range(np.int64(moved)):
        screen.batch[slot] = row_ids[screen.batch[slot]]
    screen.tallies[query, 0] = kept
    return int(np.int64(moved))
