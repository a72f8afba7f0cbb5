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
from nearkin.runtime.lanes import (
    CACHE_LINE,
    aligned,
    bits,
    convert,
    first_lane,
    load,
    multiply_add,
    prefetch,
    spread,
    store,
)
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

# Most boxes are out after this many axes, so the others are not tested.
_LEADING_AXES = 6

# The next strip is fetched during this many tiles.
_TILES_PER_FETCH = 4

_STEPS, _ERRORS, _FLOORS = range(3)
_LOWEST, _HIGHEST = range(2)
_RADIUS, _LIMIT, _FACTOR = range(3)
_WAITS, _DUE = range(2)
REFINED, MEASURED = range(2)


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
    pairs: Ints
    """Room for those that a strip leaves: query * TILE_ROWS + row, and what the tile gave."""
    bounds: Rows
    """And for their lower and upper bounds."""
    work: Ints
    """Counts of rows REFINED and MEASURED."""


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
        pairs=np.empty((count * TILE_ROWS, 2), np.int32),
        bounds=np.empty((count * TILE_ROWS, 2), np.float32),
        work=np.zeros(2, np.int64),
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
                line, following = visits[first // group], visit + (visit + 1 < visits.shape[1])
                crowded = _screen_strip(packing, norm, held, screen, line[visit], line[following], first, last)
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
def _screen_strip(
    packing: Packing, norm: Norm, held: Held, screen: Screen, strip: int, following: int, first: int, last: int
) -> int:
    """Put a strip's rows on the list of each query that cannot rule them out. Counts the lists that are now due."""
    pairs, strips, fetched_rows = np.uint64(0), held.strips, 0
    size = strips.words.shape[1] * TILE_ROWS
    ahead, end = following * size, (following + 1) * size
    for squad in range(first, last, SQUAD):
        reached = _near_box(norm, held.boxes, strip, screen, squad) if len(held.boxes) else -1
        reached &= (1 << (SQUAD if squad + SQUAD < last else last - squad)) - 1
        while reached:
            lane = first_lane(reached) & -TILE_QUERIES
            reached &= ~(((1 << TILE_QUERIES) - 1) << lane)
            compare_strip(packing, strips.words, strips.starts, strip, screen.short.words, squad + lane, screen.tile)
            pairs, rows = _pass_tile(held, screen, strip, squad + lane, pairs)
            # The next strip, and the full sketches that will be needed, arrive while other tiles are at work.
            ahead = _fetch(strips.words, ahead, min(ahead + size // _TILES_PER_FETCH, end))
            rows, fetched_rows = rows & ~fetched_rows if len(held.cells) else 0, rows | fetched_rows
            while rows:
                start = np.int64(held.order[strip * TILE_ROWS + first_lane(rows)]) * held.cells.shape[1]
                _fetch(held.cells, start, start + held.cells.shape[1])
                rows &= rows - 1
    return _enlist(packing, norm, held, screen, strip, pairs)


@helper
def _pass_tile(held: Held, screen: Screen, strip: int, first: int, pairs: np.uint64) -> tuple[np.uint64, int]:
    """Add the tile's pairs that are not out to those so far. Gives their count, and the new ones' rows as bits."""
    steps, errors, floors = _terms_of(held, strip)
    rows = 0
    # Two queries share a word of bits. Whether any is set is hard to foresee, so that is asked as seldom as may be.
    for member in range(0, TILE_QUERIES, 2):
        near = 0
        for half in range(2):
            terms = screen.terms[np.uint64(first + member + half)]
            products = convert(load(screen.tile, (member + half) * TILE_ROWS, TILE_ROWS), np.float32) * steps
            bounds = multiply_add(products, terms[_FACTOR], multiply_add(errors, terms[_RADIUS], floors))
            near |= bits(bounds <= terms[_LIMIT]) << half * TILE_ROWS
        rows |= (near | near >> TILE_ROWS) & (1 << TILE_ROWS) - 1
        while near:
            place = np.uint64(member * TILE_ROWS + first_lane(near))
            screen.pairs[pairs, 0] = np.uint64(first * TILE_ROWS) + place
            screen.pairs[pairs, 1] = screen.tile[place // np.uint64(TILE_ROWS), place % np.uint64(TILE_ROWS)]
            pairs += np.uint64(1)
            near &= near - 1
    return pairs, rows


@helper
def _fetch(array: Ints, start: int, stop: int) -> int:
    while start < stop:
        prefetch(array, start)
        start += CACHE_LINE // array.itemsize
    return start


@helper
def _terms_of(held: Held, strip: int) -> tuple[Any, Any, Any]:
    place = strip * 3 * TILE_ROWS
    steps, errors = load(held.terms, place, TILE_ROWS), load(held.terms, place + _ERRORS * TILE_ROWS, TILE_ROWS)
    return steps, errors, load(held.terms, place + _FLOORS * TILE_ROWS, TILE_ROWS)


@helper
def _near_box(norm: Norm, boxes: Rows, strip: int, screen: Screen, first: int) -> int:
    """As bits, the queries from `first` on for which the strip's box is not out."""
    totals = zero = spread(np.float32(0), SQUAD)
    limits = add_gap(norm, zero, load(screen.radii, first, SQUAD) + boxes[strip, 2, 0]) * (1 + _TILT)
    for axis in range(BOX_AXES):
        places = load(screen.places, axis * screen.places.shape[1] + first, SQUAD)
        inside = np.minimum(np.maximum(places, boxes[strip, _LOWEST, axis]), boxes[strip, _HIGHEST, axis])
        totals = add_gap(norm, totals, inside - places)
        if axis == _LEADING_AXES - 1 and not bits(totals <= limits):
            return 0
    return bits(totals <= limits)


@helper
def _enlist(packing: Packing, norm: Norm, held: Held, screen: Screen, strip: int, pairs: np.uint64) -> int:
    """Bound each pair's distance by the full sketches, and list those not out. Counts the lists that become due."""
    crowded, asked = np.uint64(0), screen.full.facts
    # Where a pair is stored depends on its bounds, and later reads wait to learn that. So these are separate loops.
    for pair in range(pairs):
        query, lane = divmod(np.uint64(screen.pairs[pair, 0]), np.uint64(TILE_ROWS))
        position, rough = np.uint64(strip * TILE_ROWS) + lane, np.float64(screen.pairs[pair, 1])
        if len(held.cells):
            biased = dot(packing, screen.full.cells, query, held.cells, held.order[position])
            rough = np.float64(np.int32(biased - screen.full.biases[query]))
        if norm.power == 2:
            product = held.facts[position, STEP] * asked[query, STEP] * rough
            rough = np.sqrt(np.float32(abs(held.facts[position, SQUARE] + asked[query, SQUARE] - 2 * product)))
        screen.bounds[pair, 0] = rough - held.facts[position, ERROR]
        screen.bounds[pair, 1] = rough + held.facts[position, ERROR] + held.facts[position, CLIPPED]
    for pair in range(pairs):
        query, lane = divmod(np.uint64(screen.pairs[pair, 0]), np.uint64(TILE_ROWS))
        if screen.bounds[pair, 0] <= screen.radii[query]:
            slot = np.uint64(screen.tallies[query, _WAITS])
            screen.waiting[query, slot], screen.tallies[query, _WAITS] = (
                np.uint64(strip * TILE_ROWS) + lane,
                np.int64(slot) + 1,
            )
            screen.lowers[query, slot], screen.uppers[query, slot] = screen.bounds[pair, 0], screen.bounds[pair, 1]
            screen.crowded[crowded] = query
            crowded += np.uint64(np.int64(slot) + 1 == screen.tallies[query, _DUE])
    screen.work[REFINED] += np.int64(pairs) if len(held.cells) else 0
    return int(np.int64(crowded))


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
