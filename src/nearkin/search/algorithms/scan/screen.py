"""Rule rows out by their sketches, and measure only those that are left.

Call the distance between two sketches *rough*. By the triangle inequality the real distance is within the two errors
of it, or further by what was clipped. So k rows with a small upper bound prove that the k-th neighbor is near, before
any row is measured, and a row is out once

    rough > radius + error,    where radius = a bound on the k-th distance + the query's error.

Anything that is at most `rough` may stand in for it, so the test is made up to three times, each dearer and sharper:
on a box around a strip's places, on the short sketches, and on the full ones. Rows that are not out wait in a list,
and most drop from it as the radius shrinks.
"""

from typing import Any, NamedTuple

import numpy as np

from nearkin.runtime.arrays import Floats, Ints, Rows
from nearkin.runtime.jit import helper, kernel
from nearkin.runtime.lanes import aligned, bits, convert, first_lane, load, multiply_add, spread, store
from nearkin.search.algorithms.scan.projection import new_tile
from nearkin.search.algorithms.scan.quantize import CLIPPED, ERROR, SQUARE, STEP, UNKNOWN, Sketches, padded
from nearkin.search.algorithms.scan.sketcher import BOX_AXES, Sketched
from nearkin.search.algorithms.scan.strips import Strips
from nearkin.search.algorithms.scan.tile import TILE_QUERIES, TILE_ROWS, Packing, compare_strip, dot
from nearkin.search.kernels.collector import Nearest, begin, due, finish, kth_bound
from nearkin.search.kernels.panel import add_gap, visit_rows
from nearkin.search.metrics import Norm

SQUAD = 32
"""Queries that are tested against a box at once."""

# The first two tests are done in float32, and for Euclidean distance on squares, with rough**2 = row's square +
# query's square - 2 * product. Each term meets at most 6 roundings of 2**-24 there, and 2 * product is at most the two
# squares. In a box's sum it meets at most BOX_AXES + 6. Tilting every term by 32 such roundings towards "not out"
# therefore outweighs them all.
_TILT = 2.0**-19

# Room in a query's waiting list beyond 3k. When it fills with rows that are not out, they are measured early.
_WAITING = 128

_STEPS, _ERRORS, _FLOORS = range(3)
_LOWEST, _HIGHEST = range(2)
_RADIUS, _LIMIT, _FACTOR = range(3)
_WAITS, _DUE = range(2)
TILES, REFINED, MEASURED = range(3)


class Held(NamedTuple):
    """The training rows. A row's position counts through the strips."""

    strips: Strips
    terms: Rows
    """For the float32 test, shaped (strip, 3, row): step, error, and square - error**2, or infinity for no row."""
    boxes: Rows
    """Shaped (strip, 3, axis): the lowest and highest places, and then the largest error. Empty if there are none."""
    row_ids: Ints
    facts: Floats
    """Of the full sketch at each position."""
    cells: Ints
    """The full sketches, if the strips hold short ones. Otherwise empty."""
    order: Ints
    """Which of those is at each position."""


class Screen(NamedTuple):
    """What a block of queries knows so far."""

    full: Sketches
    short: Sketches
    places: Rows
    """Shaped (axis, query)."""
    radii: Rows
    terms: Rows
    """For the float32 test, shaped (query, 3): -2 * radius, radius**2 - square, and -2 * step."""
    waiting: Ints
    """Positions of rows, shaped (query, slot)."""
    lowers: Rows
    """Their rough - error."""
    uppers: Rows
    tallies: Ints
    """For each query: how many rows are waiting, and at how many to sift them next."""
    batch: Ints
    """Room for the rows about to be measured."""
    crowded: Ints
    """Room for the queries whose lists are due to be sifted."""
    tile: Ints
    work: Ints
    """Counts of TILES, and of rows REFINED and MEASURED."""


def empty_screen(asked: Sketched, k: int) -> Screen:
    count = padded(len(asked.full.cells), SQUAD)
    places, room = aligned((BOX_AXES, count), np.float32), (count, 3 * k + _WAITING)
    places[:, : len(asked.places)], places[:, len(asked.places) :] = asked.places.T, 0
    terms = np.zeros((count, 3), np.float32)
    terms[:, _LIMIT] = -np.inf
    return Screen(
        asked.full,
        asked.short,
        places,
        radii=np.full(count, UNKNOWN, np.float32),
        terms=terms,
        waiting=np.empty(room, np.uint32),
        lowers=np.empty(room, np.float32),
        uppers=np.empty(room, np.float32),
        tallies=np.zeros((count, 2), np.intp),
        batch=np.empty(room[1], np.uint32),
        crowded=np.empty(count + 1, np.intp),
        tile=new_tile(),
        work=np.zeros(3, np.int64),
    )


@kernel
def describe_strips(norm: Norm, sketched: Sketched, count: int, held: Held, first: int, last: int) -> None:
    """Fill in the terms, facts and boxes of some strips, of which the first `count` positions are rows."""
    for strip in range(first, last):
        lowest, highest, largest = spread(np.float32(np.inf), BOX_AXES), spread(np.float32(-np.inf), BOX_AXES), 0.0
        for row in range(TILE_ROWS):
            position = strip * TILE_ROWS + row
            sketch = np.int64(held.order[position])
            store(held.facts, 4 * position, load(sketched.full.facts, 4 * sketch, 4))
            error, square = sketched.short.facts[sketch, ERROR], sketched.short.facts[sketch, SQUARE]
            floor = square * (1 - _TILT) - (error * error if norm.power == 2 else error) * (1 + _TILT)
            held.terms[strip, _STEPS, row], held.terms[strip, _ERRORS, row] = sketched.short.facts[sketch, STEP], error
            held.terms[strip, _FLOORS, row] = floor if position < count else np.inf
            if len(held.boxes):
                place, error = load(sketched.places, sketch * BOX_AXES, BOX_AXES), held.facts[position, ERROR]
                lowest, highest = np.minimum(lowest, place), np.maximum(highest, place)
                largest = error if error > largest else largest
        if len(held.boxes):
            store(held.boxes, (3 * strip + _LOWEST) * BOX_AXES, lowest)
            store(held.boxes, (3 * strip + _HIGHEST) * BOX_AXES, highest)
            held.boxes[strip, 2, 0] = largest


@kernel
def scan(
    packing: Packing,
    norm: Norm,
    rows: Rows,
    queries: Floats,
    zoom: float,
    held: Held,
    visits: Ints,
    group: int,
    screen: Screen,
    nearest: Nearest,
    budget: int,
) -> None:
    """Take each `group` of queries through the strips in its line of `visits`. Gives up past `budget` rows measured."""
    k = nearest.k
    for first in range(0, len(queries), group):
        last = first + group if first + group < len(queries) else len(queries)
        for query in range(first, last):
            begin(nearest, query)
            _shrink(norm, screen, query, _root(norm, nearest.limit) * zoom)
            screen.tallies[query, _DUE] = due(0, k)
        # One more round than there are strips, in which every query settles its list.
        for visit in range(visits.shape[1] + 1):
            ending, crowded = visit == visits.shape[1], last - first
            if not ending:
                crowded = _screen_strip(packing, norm, held, screen, visits[first // group, visit], first, last)
            for turn in range(crowded):
                query = first + turn if ending else screen.crowded[turn]
                likely = np.float64(kth_bound(screen.uppers, query, screen.tallies[query, _WAITS], k))
                farthest = likely + screen.full.facts[query, ERROR] + screen.full.facts[query, CLIPPED]
                _shrink(norm, screen, query, farthest + _root(norm, nearest.floor) * zoom)
                # First only drop rows; then measure the likeliest, whose real distances rule out more; then the rest.
                for cutoff in (-np.inf, likely, np.inf):
                    count = _sift(screen, held.row_ids, query, cutoff)
                    if count:
                        visit_rows(norm, rows, screen.batch, count, queries, query, nearest)
                        kth = kth_bound(nearest.candidates, query, nearest.tallies[query, 0], k)
                        _shrink(norm, screen, query, _root(norm, kth + nearest.floor) * zoom)
                        screen.work[MEASURED] += count
                    screen.tallies[query, _DUE] = due(screen.tallies[query, _WAITS], k)
                    if cutoff < 0 and not ending and screen.tallies[query, _DUE] + TILE_ROWS <= screen.waiting.shape[1]:
                        break
                if ending:
                    finish(nearest, query, query)
                if screen.work[MEASURED] > budget:
                    return


@helper
def _screen_strip(packing: Packing, norm: Norm, held: Held, screen: Screen, strip: int, first: int, last: int) -> int:
    """Put a strip's rows on the list of each query that cannot rule them out. Counts the lists that are now due."""
    crowded, strips = 0, held.strips
    for squad in range(first, last, SQUAD):
        reached = _near_box(norm, held.boxes, strip, screen, squad) if len(held.boxes) else -1
        reached &= (1 << (SQUAD if squad + SQUAD < last else last - squad)) - 1
        while reached:
            lane = first_lane(reached) & -TILE_QUERIES
            reached &= ~(((1 << TILE_QUERIES) - 1) << lane)
            compare_strip(packing, strips.words, strips.starts, strip, screen.short.words, squad + lane, screen.tile)
            screen.work[TILES] += 1
            steps, errors, floors = _terms_of(held, strip)
            for member in range(TILE_QUERIES):
                query = np.uint64(squad + lane + member)
                products = convert(load(screen.tile, member * TILE_ROWS, TILE_ROWS), np.float32) * steps
                margins = multiply_add(errors, screen.terms[query, _RADIUS], floors)
                near = bits(
                    multiply_add(products, screen.terms[query, _FACTOR], margins) <= screen.terms[query, _LIMIT]
                )
                if near:
                    _enlist(packing, norm, held, screen, strip, query, member, near)
                    screen.crowded[crowded] = query
                    crowded += screen.tallies[query, _WAITS] >= screen.tallies[query, _DUE]
    return crowded


@helper
def _terms_of(held: Held, strip: int) -> tuple[Any, Any, Any]:
    place = strip * 3 * TILE_ROWS
    steps, errors = load(held.terms, place, TILE_ROWS), load(held.terms, place + _ERRORS * TILE_ROWS, TILE_ROWS)
    return steps, errors, load(held.terms, place + _FLOORS * TILE_ROWS, TILE_ROWS)


@helper
def _near_box(norm: Norm, boxes: Rows, strip: int, screen: Screen, first: int) -> int:
    """As bits, the queries from `first` on for which the strip's box is not out."""
    totals = zero = spread(np.float32(0), SQUAD)
    for axis in range(BOX_AXES):
        places = load(screen.places, axis * screen.places.shape[1] + first, SQUAD)
        inside = np.minimum(np.maximum(places, boxes[strip, _LOWEST, axis]), boxes[strip, _HIGHEST, axis])
        totals = add_gap(norm, totals, inside - places)
    return bits(totals <= add_gap(norm, zero, load(screen.radii, first, SQUAD) + boxes[strip, 2, 0]) * (1 + _TILT))


@helper
def _enlist(
    packing: Packing, norm: Norm, held: Held, screen: Screen, strip: int, query: np.uint64, member: int, near: int
) -> None:
    """Bound the distances to the rows whose bits are in `near` by their full sketches, and list those not out."""
    slot, asked = np.uint64(screen.tallies[query, _WAITS]), screen.full.facts
    while near:
        lane = np.uint64(first_lane(near))
        position = np.uint64(strip * TILE_ROWS) + lane
        rough = np.float64(screen.tile[member, lane])
        if len(held.cells):
            rough = np.float64(dot(packing, held.cells, held.order[position], screen.full.cells, query))
            screen.work[REFINED] += 1
        if norm.power == 2:
            product = held.facts[position, STEP] * asked[query, STEP] * rough
            rough = np.sqrt(abs(held.facts[position, SQUARE] + asked[query, SQUARE] - 2 * product))
        lower = rough - held.facts[position, ERROR]
        screen.waiting[query, slot], screen.lowers[query, slot] = position, lower
        screen.uppers[query, slot] = rough + held.facts[position, ERROR] + held.facts[position, CLIPPED]
        slot += np.uint64(lower <= screen.radii[query])
        near &= near - 1
    screen.tallies[query, _WAITS] = slot


@helper
def _root(norm: Norm, total: float) -> float:
    return np.sqrt(total) if norm.power == 2 else total


@helper
def _shrink(norm: Norm, screen: Screen, query: int, bound: float) -> None:
    """Take in a bound on the k-th distance."""
    radius = (bound + screen.full.facts[query, ERROR]) * (1 + _TILT)
    radius = screen.radii[query] = radius if radius < screen.radii[query] else screen.radii[query]
    short = screen.short.facts
    if norm.power == 2:
        radius += short[query, ERROR] - screen.full.facts[query, ERROR]
        screen.terms[query, _RADIUS], screen.terms[query, _FACTOR] = -2 * (1 + _TILT) * radius, -2 * short[query, STEP]
        screen.terms[query, _LIMIT] = (1 + _TILT) * radius * radius - (1 - _TILT) * short[query, SQUARE]
    else:
        screen.terms[query, _FACTOR], screen.terms[query, _LIMIT] = 1 - _TILT, radius


@helper
def _sift(screen: Screen, row_ids: Ints, query: int, cutoff: float) -> int:
    """Drop the waiting rows that are out. Move those surely within `cutoff` to the batch, and count them."""
    kept = moved = np.uint64(0)
    radius = screen.radii[query]
    for slot in range(screen.tallies[query, _WAITS]):
        position, lower, upper = screen.waiting[query, slot], screen.lowers[query, slot], screen.uppers[query, slot]
        screen.waiting[query, kept], screen.batch[moved] = position, position
        screen.lowers[query, kept], screen.uppers[query, kept] = lower, upper
        near, sure = lower <= radius, upper <= cutoff
        kept += np.uint64(near & ~sure)
        moved += np.uint64(near & sure)
    for slot in range(np.int64(moved)):
        screen.batch[slot] = row_ids[screen.batch[slot]]
    screen.tallies[query, _WAITS] = kept
    return int(np.int64(moved))
