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

from nearkin.arrays import Floats, Ints, Rows
from nearkin.search.kernels.collector import Nearest, admit, collect_in_parts, empty_lists, reach
from nearkin.search.kernels.jit import helper, kernel
from nearkin.search.kernels.lanes import aligned, bits, convert, first_lane, load, multiply_add
from nearkin.search.kernels.panel import visit_rows
from nearkin.search.kernels.quantize import UNKNOWN, Sketches, frame_of, sketch
from nearkin.search.kernels.tile import TILE_QUERIES, TILE_ROWS, Packing, multiply_strips
from nearkin.search.metrics import Squares

# The test is squared, with rough**2 = row's square + query's square - 2 * product, and done in float32. Each term
# meets at most 6 roundings of 2**-24, and 2 * product is at most the two squares. Tilting every square by 32 such
# roundings towards "not out" therefore outweighs them all.
_TILT = 2.0**-19

# Room in a query's waiting list beyond 2k. When it fills with rows that are not out, they are measured early.
_WAITING = 128

# A block's sketches, and the part of each query's lists in use, should stay in the second-level cache.
_BLOCK_BYTES, _STATE_BYTES = 1 << 19, 512

_RADIUS, _LIMIT, _FACTOR = range(3)
_SQUARES = Squares()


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

    likely: Nearest
    """The smallest values of rough + error."""
    radii: Floats
    terms: Rows
    """For the float32 test, shaped (query, 3): -2 * radius, radius**2 - square, and -2 * step."""
    waiting: Ints
    """Positions of rows, shaped (query, slot)."""
    roughs: Floats
    counts: Ints
    batch: Ints
    """Room for the rows about to be measured."""


class Scan:
    def __init__(self, packing: Packing, rows: Rows, picks: Ints, threads: int) -> None:
        self.packing, self.rows, self.frame = packing, rows, frame_of(rows)
        # In sorted data each strip can be nearer than the last, and none would be out.
        whole = len(picks) // TILE_ROWS * TILE_ROWS
        strips = np.random.default_rng(0).permutation(whole // TILE_ROWS)
        self.picks = np.concatenate([picks[:whole].reshape(-1, TILE_ROWS)[strips].ravel(), picks[whole:]])
        self.sketches = sketch(packing, packing.row_offset, self.frame, rows, self.picks, TILE_ROWS, threads)
        errors = self.sketches.errors
        self.floors = (self.sketches.squares * (1 - _TILT) - errors * errors * (1 + _TILT)).astype(np.float32)
        self.floors[len(picks) :] = np.inf

    @property
    def block(self) -> int:
        return _BLOCK_BYTES // (4 * self.sketches.words.shape[1] + _STATE_BYTES) + TILE_QUERIES

    def arrange(self, job: object) -> None:
        return None

    def find(self, queries: Floats, k: int, width: int, slack: float, threads: int) -> tuple[Floats, Ints]:
        strips = len(self.sketches.words)
        return collect_in_parts(partial(self.fill, queries), strips, len(queries), width, k, slack, threads)

    def fill(self, queries: Floats, nearest: Nearest, strips: slice = slice(None), budget: int = 1 << 62) -> int:
        """Returns how many rows were measured. It gives up, leaving `nearest` unfinished, past `budget` of them."""
        count = len(queries)
        asked = sketch(self.packing, 0.0, self.frame, queries, np.arange(count, dtype=np.uint32), TILE_QUERIES, 1)
        starts = (asked.sums * -self.packing.row_offset).astype(np.int64).astype(np.int32)
        terms = np.zeros((len(starts), 3), np.float32)
        terms[:, _LIMIT], terms[:, _FACTOR] = -np.inf, -2 * asked.steps
        room = (count, 2 * nearest.k + _WAITING)
        screen = Screen(
            empty_lists(count, nearest.k, nearest.k, 1.0),
            np.full(count, UNKNOWN),
            terms,
            np.empty(room, np.uint32),
            np.empty(room),
            np.zeros(count, np.intp),
            np.empty(room[1], np.uint32),
        )
        first, last, _ = strips.indices(len(self.sketches.words))
        products = aligned((TILE_QUERIES, TILE_ROWS), np.int32)
        tiles = Tiles(self.sketches, self.floors, asked, starts, products)
        return _scan(
            self.packing, self.rows, self.picks, queries, self.frame.zoom, tiles, screen, nearest, first, last, budget
        )


@kernel
def _scan(
    packing: Packing,
    rows: Rows,
    picks: Ints,
    queries: Floats,
    zoom: float,
    tiles: Tiles,
    screen: Screen,
    nearest: Nearest,
    first: int,
    last: int,
    budget: int,
) -> int:
    held, asked = tiles.held, tiles.asked
    room, measured = screen.waiting.shape[1], 0
    for query in range(len(queries)):
        _shrink(screen, asked, query, UNKNOWN)
    # One more round than there are strips, in which every query settles its list.
    for strip in range(first, last + 1):
        start = strip * TILE_ROWS
        crowded = strip == last
        for query_strip in range(len(asked.words) if strip < last else 0):
            multiply_strips(packing, held.words, strip, asked.words, query_strip, tiles.starts, tiles.products)
            steps, errors = load(held.steps, start, TILE_ROWS), load(held.errors, start, TILE_ROWS)
            floors = load(tiles.floors, start, TILE_ROWS)
            for member in range(TILE_QUERIES):
                query = np.uint64(query_strip * TILE_QUERIES + member)
                products = convert(load(tiles.products, member * TILE_ROWS, TILE_ROWS), np.float32) * steps
                margins = multiply_add(errors, screen.terms[query, _RADIUS], floors)
                near = bits(
                    multiply_add(products, screen.terms[query, _FACTOR], margins) <= screen.terms[query, _LIMIT]
                )
                while near:
                    position = first_lane(near)
                    _note(screen, held, asked, np.int64(query), start + position, tiles.products[member, position])
                    crowded |= screen.counts[query] > room - TILE_ROWS
                    near &= near - 1

        for query in range(len(queries) if crowded else 0):
            # First only drop rows; then measure the likeliest, whose real distances rule out more; then the rest.
            for cutoff in (-np.inf, screen.likely.totals[query, -1], np.inf):
                if strip == last or screen.counts[query] > room // 2:
                    count = _sift(screen, held.errors, picks, query, cutoff)
                    visit_rows(_SQUARES, rows, screen.batch, count, queries, query, nearest)
                    _shrink(screen, asked, query, np.sqrt(reach(nearest, query)) * zoom)
                    measured += count
        if measured > budget:
            break
    return measured


@helper
def _note(screen: Screen, held: Sketches, asked: Sketches, query: int, position: int, product: int) -> None:
    """Put a row that passed the test on the waiting list, and let it tighten the radius."""
    scale = np.float64(held.steps[position]) * asked.steps[query]
    rough = np.sqrt(abs(held.squares[position] + asked.squares[query] - 2 * scale * product))
    slot = screen.counts[query]
    screen.waiting[query, slot], screen.roughs[query, slot], screen.counts[query] = position, rough, slot + 1
    admit(screen.likely, query, rough + held.errors[position], position)
    _shrink(screen, asked, query, reach(screen.likely, query) + asked.errors[query])


@helper
def _shrink(screen: Screen, asked: Sketches, query: int, bound: float) -> None:
    """Take in a bound on the k-th distance."""
    radius = bound + asked.errors[query]
    radius = radius if radius < screen.radii[query] else screen.radii[query]
    screen.radii[query] = radius
    screen.terms[query, _RADIUS] = -2 * (1 + _TILT) * radius
    screen.terms[query, _LIMIT] = (1 + _TILT) * radius * radius - (1 - _TILT) * asked.squares[query]


@helper
def _sift(screen: Screen, errors: Rows, picks: Ints, query: int, cutoff: float) -> int:
    """Drop the waiting rows that are out. Move those surely within `cutoff` to the batch, and count them."""
    kept = moved = 0
    for slot in range(screen.counts[query]):
        position, rough = screen.waiting[query, slot], screen.roughs[query, slot]
        screen.waiting[query, kept], screen.roughs[query, kept] = position, rough
        screen.batch[moved] = picks[position]
        near, sure = rough <= screen.radii[query] + errors[position], rough + errors[position] <= cutoff
        kept += near & ~sure
        moved += near & sure
    screen.counts[query] = kept
    return moved
