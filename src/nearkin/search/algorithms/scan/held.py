"""What the scan keeps of the training rows."""

from typing import Any, NamedTuple

import numpy as np

from nearkin.runtime.arrays import Floats, Ints, Rows
from nearkin.runtime.jit import helper, kernel
from nearkin.runtime.lanes import aligned, load, spread, store
from nearkin.runtime.threads import even_spans, run_all
from nearkin.search.algorithms.scan.quantize import ERROR, SQUARE, STEP, padded
from nearkin.search.algorithms.scan.sketcher import BOX_AXES, Sketched, Sketcher
from nearkin.search.algorithms.scan.strips import Strips, strips_of
from nearkin.search.algorithms.scan.tile import TILE_ROWS
from nearkin.search.kernels.halving import order_by_halving
from nearkin.search.metrics import Norm

# Boxes and strips are tested in float32, and for Euclidean distance on squares, with rough**2 = row's square +
# query's square - 2 * product. Each term meets at most 6 roundings of 2**-24 there, and 2 * product is at most the two
# squares. In a box's sum it meets at most BOX_AXES + 6. Tilting every term by 32 such roundings towards "not out"
# therefore outweighs them all.
TILT = 2.0**-19

LOWEST, HIGHEST, WORST = range(3)
_STEPS, _ERRORS, _FLOORS = range(3)
_STRIPS_PER_TASK = 1 << 10


class Held(NamedTuple):
    """A row's position counts through the strips."""

    strips: Strips
    terms: Rows
    """For the float32 test, shaped (strip, 3, row): step, error, and square - error**2, or infinity for no row."""
    boxes: Rows
    """Shaped (strip, 3, axis): the LOWEST and HIGHEST places, and then the WORST error. Empty if there are none."""
    row_ids: Ints
    facts: Floats
    """Of the full sketches."""
    cells: Ints
    """The full sketches, if the strips hold short ones. Otherwise empty."""
    order: Ints
    """Which full sketch is at each position."""


def hold(sketcher: Sketcher, rows: Rows, row_ids: Ints) -> Held:
    """Sketch rows[row_ids], and lay them out in strips: near ones together, if there are to be boxes."""
    sketched, count = sketcher(rows, row_ids), len(row_ids)
    order = np.arange(padded(count, TILE_ROWS), dtype=np.uint32)
    if len(sketched.places):
        order_by_halving(sketched.places, order[:count], TILE_ROWS, TILE_ROWS)
    order[count:] = order[count - 1]
    width = sketcher.shortening.width if sketcher.shortening else rows.shape[1] + len(sketcher.frame.carriers)
    strips = strips_of(sketcher.packing, sketched.short, order, width)
    size = len(strips.words)
    terms = aligned((size, 3, TILE_ROWS), np.float32)
    boxes = aligned((size if len(sketched.places) else 0, 3, BOX_AXES), np.float32)
    cells = sketched.full.cells if sketcher.shortening else sketched.full.cells[:0].copy()
    held = Held(strips, terms, boxes, row_ids[order], sketched.full.facts, cells, order)
    tasks = even_spans(size, _STRIPS_PER_TASK)
    run_all(lambda span: _describe(sketcher.norm, sketched, count, held, span.start, span.stop), tasks)
    return held


@helper
def terms_of(held: Held, strip: int) -> tuple[Any, Any, Any]:
    place = strip * 3 * TILE_ROWS
    steps, errors = load(held.terms, place, TILE_ROWS), load(held.terms, place + _ERRORS * TILE_ROWS, TILE_ROWS)
    return steps, errors, load(held.terms, place + _FLOORS * TILE_ROWS, TILE_ROWS)


@kernel
def _describe(norm: Norm, sketched: Sketched, count: int, held: Held, first: int, last: int) -> None:
    """Fill in the terms and boxes of some strips, of which the first `count` positions are rows."""
    for strip in range(first, last):
        lowest, highest, worst = spread(np.float32(np.inf), BOX_AXES), spread(np.float32(-np.inf), BOX_AXES), 0.0
        for row in range(TILE_ROWS):
            position = strip * TILE_ROWS + row
            sketch = np.int64(held.order[position])
            error, square = sketched.short.facts[sketch, ERROR], sketched.short.facts[sketch, SQUARE]
            floor = square * (1 - TILT) - (error * error if norm.power == 2 else error) * (1 + TILT)
            held.terms[strip, _STEPS, row], held.terms[strip, _ERRORS, row] = sketched.short.facts[sketch, STEP], error
            held.terms[strip, _FLOORS, row] = floor if position < count else np.inf
            if len(held.boxes):
                place, error = load(sketched.places, sketch * BOX_AXES, BOX_AXES), held.facts[sketch, ERROR]
                lowest, highest = np.minimum(lowest, place), np.maximum(highest, place)
                worst = error if error > worst else worst
        if len(held.boxes):
            store(held.boxes, (3 * strip + LOWEST) * BOX_AXES, lowest)
            store(held.boxes, (3 * strip + HIGHEST) * BOX_AXES, highest)
            held.boxes[strip, WORST, 0] = worst
