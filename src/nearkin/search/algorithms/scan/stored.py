"""What the scan keeps of the training rows."""

from typing import Any, NamedTuple

import numpy as np

from nearkin.runtime.arrays import Floats, Ints, Rows
from nearkin.runtime.jit import helper, kernel
from nearkin.runtime.lanes import aligned, load, splat, store
from nearkin.runtime.threads import even_spans, run_all
from nearkin.search.algorithms.scan.encoder import BOX_AXES, Encoded, Encoder
from nearkin.search.algorithms.scan.panels import Panels, panels_of
from nearkin.search.algorithms.scan.quantize import ERROR, SQUARE, STEP, padded
from nearkin.search.algorithms.scan.tile import TILE_ROWS
from nearkin.search.kernels.halving import order_by_halving
from nearkin.search.metrics import Norm

# Boxes and panels are tested in float32, and for Euclidean distance on squares, with code_distance**2 = row's square +
# query's square - 2 * product. Each term meets at most 6 roundings of 2**-24 there, and 2 * product is at most the two
# squares. In a box's sum it meets at most BOX_AXES + 6. Tilting every term by 32 such roundings towards "not out"
# therefore outweighs them all.
MARGIN = 2.0**-19

LOWEST, HIGHEST, WORST = range(3)
_STEPS, _ERRORS, _FLOORS = range(3)
_PANELS_PER_TASK = 1 << 10


class Stored(NamedTuple):
    """A row's position counts through the panels."""

    panels: Panels
    terms: Rows
    """For the float32 test, shaped (panel, 3, row): step, error, and square - error**2, or infinity for no row."""
    boxes: Rows
    """Shaped (panel, 3, axis): the LOWEST and HIGHEST places, and then the WORST error. Empty if there are none."""
    row_ids: Ints
    stats: Floats
    """Of the full codes."""
    cells: Ints
    """The full codes, if the panels store_rows short ones. Otherwise empty."""
    order: Ints
    """Which full code is at each position."""


def store_rows(encoder: Encoder, rows: Rows, row_ids: Ints) -> Stored:
    """Sketch rows[row_ids], and lay them out in panels: near ones together, if there are to be boxes."""
    encoded, count = encoder(rows, row_ids), len(row_ids)
    order = np.arange(padded(count, TILE_ROWS), dtype=np.uint32)
    if len(encoded.places):
        order_by_halving(encoded.places, order[:count], TILE_ROWS, TILE_ROWS)
    order[count:] = order[count - 1]
    width = encoder.shortening.width if encoder.shortening else rows.shape[1] + len(encoder.scaling.overflow)
    panels = panels_of(encoder.packing, encoded.short, order, width)
    size = len(panels.words)
    terms = aligned((size, 3, TILE_ROWS), np.float32)
    boxes = aligned((size if len(encoded.places) else 0, 3, BOX_AXES), np.float32)
    cells = encoded.full.cells if encoder.shortening else encoded.full.cells[:0].copy()
    stored = Stored(panels, terms, boxes, row_ids[order], encoded.full.stats, cells, order)
    tasks = even_spans(size, _PANELS_PER_TASK)
    run_all(lambda span: _describe(encoder.norm, encoded, count, stored, span.start, span.stop), tasks)
    return stored


@helper
def terms_of(stored: Stored, panel: int) -> tuple[Any, Any, Any]:
    place = panel * 3 * TILE_ROWS
    steps, errors = load(stored.terms, place, TILE_ROWS), load(stored.terms, place + _ERRORS * TILE_ROWS, TILE_ROWS)
    return steps, errors, load(stored.terms, place + _FLOORS * TILE_ROWS, TILE_ROWS)


@kernel
def _describe(norm: Norm, encoded: Encoded, count: int, stored: Stored, first: int, last: int) -> None:
    """Fill in the terms and boxes of some panels, of which the first `count` positions are rows."""
    for panel in range(first, last):
        lowest, highest, worst = splat(np.float32(np.inf), BOX_AXES), splat(np.float32(-np.inf), BOX_AXES), 0.0
        for row in range(TILE_ROWS):
            position = panel * TILE_ROWS + row
            code = np.int64(stored.order[position])
            error, square = encoded.short.stats[code, ERROR], encoded.short.stats[code, SQUARE]
            floor = square * (1 - MARGIN) - (error * error if norm.power == 2 else error) * (1 + MARGIN)
            stored.terms[panel, _STEPS, row], stored.terms[panel, _ERRORS, row] = encoded.short.stats[code, STEP], error
            stored.terms[panel, _FLOORS, row] = floor if position < count else np.inf
            if len(stored.boxes):
                place, error = load(encoded.places, code * BOX_AXES, BOX_AXES), stored.stats[code, ERROR]
                lowest, highest = np.minimum(lowest, place), np.maximum(highest, place)
                worst = error if error > worst else worst
        if len(stored.boxes):
            store(stored.boxes, (3 * panel + LOWEST) * BOX_AXES, lowest)
            store(stored.boxes, (3 * panel + HIGHEST) * BOX_AXES, highest)
            stored.boxes[panel, WORST, 0] = worst
