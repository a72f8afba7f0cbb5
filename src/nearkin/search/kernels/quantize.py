"""Sketch rows as narrow integers, and say how far each sketch may be from its row.

A row is moved to the data's center and zoomed by a power of two, so that float32 can hold its square. Its sketch is
its own `step` times whole numbers, so an outlier coarsens no sketch but its own.
"""

from typing import NamedTuple

import numpy as np

from nearkin.runtime.arrays import Floats, Ints, Rows
from nearkin.runtime.jit import kernel
from nearkin.runtime.lanes import aligned, convert, load, multiply_add, spread, store, where
from nearkin.runtime.threads import run_all, spans
from nearkin.search.kernels.columns import BATCH, gaps_at, row_starts
from nearkin.search.kernels.tile import Packing

UNKNOWN = 2.0**60
"""The error of a row too far out to sketch: beyond any distance between sketches, yet its square fits float32."""

# Zoomed cells above the first are not sketched, and steps stay above the second, so float32 never over- or underflows.
_LARGEST_CELL, _SMALLEST_STEP = 2.0**40, 2.0**-40

# Added to each error, as a share of the sketch's length plus its step. It covers what is lost in centering
# (2**-53), in a root taken after cancellation (2**-25), in the real distance (columns * 2**-53), in keeping a bound as
# float32 (2**-24), and the 1e-12 within which rows are level. Each is a share of at most the two lengths.
_ROUNDING = 2.0**-20

# Two whole-number rows no longer than this have a dot product below 2**31.
_LONGEST = 46000.0

# Rows sampled for the center: more would shorten the sketches a little, and slow a small job.
_SAMPLE = 31
_CELLS_PER_TASK = 1 << 18


class Frame(NamedTuple):
    center: Floats
    zoom: float


class Sketches(NamedTuple):
    words: Ints
    """Shaped (strip, word, lane). The other arrays have one value a lane."""
    steps: Rows
    errors: Rows
    """At least the distance from the sketch to the zoomed row."""
    squares: Floats
    """The sketch's squared length."""
    sums: Floats
    """The sum of its whole numbers."""


def frame_of(rows: Rows) -> Frame:
    """Medians of a sample, which outliers cannot drag away."""
    sample = rows[:: max(1, len(rows) // _SAMPLE)][:_SAMPLE].astype(np.float64)
    center = np.sort(sample, axis=0)[len(sample) // 2]
    peaks = np.sort(np.abs(sample / 2 - center / 2).max(axis=1))
    typical = peaks[(len(peaks) + np.count_nonzero(peaks == 0) - 1) // 2]
    return Frame(center, 2.0 ** -max(-1000, min(1000, int(np.frexp(typical)[1]))))


def sketch(
    packing: Packing, offset: float, frame: Frame, rows: Rows, row_ids: Ints, lanes: int, threads: int
) -> Sketches:
    """Sketch rows[row_ids] in strips of `lanes`, storing each whole number plus `offset`. Spare lanes repeat a row."""
    strips, width = -(-len(row_ids) // lanes), rows.shape[1]
    words = aligned((strips, -(-width // packing.per_word), lanes), np.int32)
    sketches = Sketches(words, *np.empty((2, strips * lanes), np.float32), *np.empty((2, strips * lanes)))

    def sketch_span(span: slice) -> None:
        zoomed = aligned((width + BATCH, BATCH), np.float64)
        _sketch(*packing[:2], offset, frame, rows, row_ids, span.start * lanes, span.stop * lanes, sketches, zoomed)

    run_all(sketch_span, spans(strips, 1 + _CELLS_PER_TASK // (lanes * width)), threads)
    return sketches


@kernel
def _sketch(
    per_word: int,
    largest: float,
    offset: float,
    frame: Frame,
    rows: Rows,
    row_ids: Ints,
    start: int,
    stop: int,
    out: Sketches,
    zoomed: Floats,
) -> None:
    _, words, lanes = out.words.shape
    base = 2 * largest + 2
    zero = spread(0.0, BATCH)
    for batch in range(start, stop, BATCH):
        starts = row_starts(row_ids, batch, len(row_ids), rows.shape[1])
        peak = length = zero
        place = 0
        for column in range(0, rows.shape[1], BATCH):
            for gaps in gaps_at(rows, starts, column, frame.center, 0):
                value = gaps * frame.zoom
                store(zoomed, place, value)
                peak, length = np.maximum(peak, abs(value)), length + value * value
                place += BATCH

        # Rounding adds at most half a step to each cell, and so half a step * sqrt(columns) to the length.
        step = np.maximum(peak / largest, np.sqrt(length) / (_LONGEST - rows.shape[1] ** 0.5 / 2))
        in_range = peak <= _LARGEST_CELL
        step = convert(convert(where(in_range, np.maximum(step, _SMALLEST_STEP), 1.0), np.float32), np.float64)
        per_step = spread(1.0, BATCH) / step

        missed = squares = sums = zero
        for word in range(words):
            packed, place_value = zero, 1.0
            for column in range(word * per_word, (word + 1) * per_word):
                exact = where(in_range, load(zoomed, column * BATCH, BATCH), 0.0) * per_step
                whole = np.rint(exact)
                missed = multiply_add(exact - whole, exact - whole, missed)
                squares, sums = multiply_add(whole, whole, squares), sums + whole
                digit = whole + offset
                packed = multiply_add(where(zero <= digit, digit, digit + base), place_value, packed)
                place_value *= base
            packed = where(packed <= 2.0**31 - 1, packed, packed - 2.0**32)
            store(out.words, (batch // lanes * words + word) * lanes + batch % lanes, packed)

        error = (np.sqrt(missed) * (1 + _ROUNDING) + (np.sqrt(squares) + 1.0) * _ROUNDING) * step
        store(out.steps, batch, step)
        store(out.errors, batch, where(in_range, error, UNKNOWN))
        store(out.squares, batch, squares * step * step)
        store(out.sums, batch, sums)
