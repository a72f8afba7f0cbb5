"""Scalar quantization: sketch rows as narrow integers, and say how far each sketch may be from its row.

A row is moved to the data's center and zoomed by a power of two, so that float32 can hold its square. For Euclidean
distance its sketch is its own `step` times whole numbers, so an outlier coarsens no sketch but its own. For Manhattan
distance the step is 1, and cells beyond a byte's range are clipped, which never moves two rows further apart.
"""

from typing import Any, NamedTuple

import numpy as np

from nearkin.runtime.arrays import Floats, Ints, Rows
from nearkin.runtime.jit import helper, kernel
from nearkin.runtime.lanes import add_up, aligned, convert, least, load, load_first, spread, store
from nearkin.search.algorithms.scan.tile import CHUNK, PADDING, TILE_QUERIES, Gaps, Packing, dot
from nearkin.search.kernels.panel import add_gap
from nearkin.search.metrics import Norm

UNKNOWN = 2.0**60
"""The error of a row too far out to sketch: beyond any distance between sketches, yet its square fits float32."""

MOST_COLUMNS = 1 << 18
"""The margins hold up to this many."""

# Zoomed cells above the first are not sketched, and steps stay above the second, so float32 never over- or underflows.
_LARGEST_CELL, _SMALLEST_STEP = 2.0**40, 2.0**-40

# Added to each error, as a share of the sketch's length plus its step. It covers what is lost in float32 before a cell
# is rounded (3 * 2**-24), in a root taken after cancellation (2**-22), in projecting (2**-24), in keeping a bound as
# float32 (4 * 2**-24), in the real distance (columns * 2**-53), and the 1e-8 within which rows may tie. Each is a
# share of at most the two lengths.
_ROUNDING = 2.0**-19
# Errors and lengths are summed in float32, in CHUNK lanes: at most 2**13 + 7 roundings of 2**-24 each.
_SUMMING = 1 + 2.0**-10

# Rows sampled for the frame: more would shorten the sketches a little, and slow a small job.
_SAMPLE, _SAMPLE_FOR_RANGE = 31, 256

STEP, ERROR, CLIPPED, SQUARE = range(4)


class Frame(NamedTuple):
    center: Floats
    """Padded with zeros to whole chunks."""
    zoom: float


class Sketches(NamedTuple):
    """Their number is rounded up to whole tiles, by repeating the last."""

    cells: Ints
    """Shaped (sketch, column)."""
    words: Ints
    """The same memory, shaped (sketch, word)."""
    facts: Floats
    """For each: its STEP; an ERROR, at least the distance from it to the zoomed and clipped row; how far the row was
    CLIPPED; and the SQUARE of its length."""
    biases: Ints
    """What the offset of another sketch adds to its `dot` with this one."""

    def part(self, span: slice) -> "Sketches":
        return Sketches(self.cells[span], self.words[span], self.facts[span], self.biases[span])


def padded(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def plain_frame(width: int) -> Frame:
    return Frame(np.zeros(padded(width, PADDING)), 1.0)


def frame_of(packing: Packing, rows: Rows) -> Frame:
    """From the medians of a sample, which outliers cannot drag away, or for clipping from its range."""
    count, width = _SAMPLE_FOR_RANGE if isinstance(packing, Gaps) else _SAMPLE, rows.shape[1]
    halves = np.sort(sample := rows[:: max(1, len(rows) // count)][:count].astype(np.float64) / 2, axis=0)
    center = plain_frame(width).center
    if isinstance(packing, Gaps):
        low, high = halves[len(halves) // 100], halves[-1 - len(halves) // 100]
        zoom = _inverse_power_of_two(float((high - low).max()) / 127.75)
        # Whole numbers then fall on steps, and lose nothing.
        center[:width] = low + high - np.fmod(low + high, 1 / zoom) + 1 / zoom
        return Frame(center, zoom)
    center[:width] = 2 * halves[len(halves) // 2]
    peaks = np.sort(np.abs(sample - center[:width] / 2).max(axis=1))
    return Frame(center, _inverse_power_of_two(peaks[(len(peaks) + np.count_nonzero(peaks == 0) - 1) // 2]))


def _inverse_power_of_two(size: float) -> float:
    return 2.0 ** -max(-960, min(960, int(np.frexp(size)[1])))


def empty_sketches(packing: Packing, count: int, width: int) -> Sketches:
    cells = aligned((padded(count, TILE_QUERIES), padded(width, PADDING)), packing.cell)  # type: ignore[attr-defined]
    words = cells.view(packing.word)  # type: ignore[attr-defined]
    return Sketches(cells, words, np.empty((len(cells), 4)), np.empty(len(cells), np.int64))


def quantize(packing: Packing, norm: Norm, frame: Frame, rows: Rows, row_ids: Ints, out: Sketches) -> None:
    """Sketch rows[row_ids]."""
    _quantize(packing, norm, frame, rows, row_ids, out, np.zeros(len(frame.center), np.float32))


@kernel
def _quantize(packing: Packing, norm: Norm, frame: Frame, rows: Rows, row_ids: Ints, out: Sketches, room: Rows) -> None:
    width, zero = rows.shape[1], spread(np.float32(0), CHUNK)
    # Rounding adds at most half a step to each cell of a run, and so half a step * sqrt(columns) to its length.
    longest = (packing.longest - (width if width < 4 * packing.run else 4 * packing.run) ** 0.5 / 2) / _SUMMING
    for sketch in range(len(out.cells)):
        row = np.int64(row_ids[sketch if sketch < len(row_ids) else len(row_ids) - 1])
        peak, length = _zoom(rows, row, frame, packing.run * 4 == CHUNK, room)
        step, highest, lowest = 1.0, packing.largest, -packing.largest - 1
        if norm.power == 2:
            step = peak / packing.largest if peak / packing.largest > length / longest else length / longest
            step = np.float64(np.float32(step if step > _SMALLEST_STEP else _SMALLEST_STEP))
            lowest = -highest
            if not peak <= _LARGEST_CELL:
                step, highest, lowest = 1.0, 0.0, 0.0
        missed = clipped = total = zero
        for column in range(0, len(room), CHUNK):
            inside = np.minimum(np.maximum(load(room, column, CHUNK) * (1 / step), lowest), highest)
            whole = np.rint(inside)
            missed, total = add_gap(norm, missed, inside - whole), total + whole
            store(out.cells, sketch * out.cells.shape[1] + column, whole + packing.offset)
        error = add_up(missed) * _SUMMING
        if norm.power == 2:
            out.biases[sketch] = packing.offset * add_up(convert(total, np.float64))
            square = np.float64(np.int32(dot(packing, out.cells, sketch, out.cells, sketch) - out.biases[sketch]))
            error = (np.sqrt(error) + (np.sqrt(square) + 1) * _ROUNDING) * step if highest else UNKNOWN
            out.facts[sketch, CLIPPED], out.facts[sketch, SQUARE] = 0, square * step * step
        else:
            for column in range(0, width, CHUNK):
                exact = load(room, column, CHUNK)
                clipped = clipped + abs(exact - np.minimum(np.maximum(exact, lowest), highest))
            error += 128 * width * _ROUNDING
            out.facts[sketch, CLIPPED], out.facts[sketch, SQUARE] = add_up(clipped) * _SUMMING, 0
        out.facts[sketch, STEP], out.facts[sketch, ERROR] = step, error


@helper
def _zoom(rows: Rows, row: Any, frame: Frame, in_runs: bool, out: Rows) -> tuple[float, float]:
    """Write the zoomed row. Returns its largest cell, and its length or that of its longest run."""
    width, longest = rows.shape[1], np.float32(0)
    lows = squares = spread(np.float32(0), CHUNK)
    for column in range(0, width, CHUNK):
        place = row * width + column
        cells = load(rows, place, CHUNK) if column + CHUNK <= width else load_first(rows, place, width - column, CHUNK)
        values = convert((convert(cells, np.float64) - load(frame.center, column, CHUNK)) * frame.zoom, np.float32)
        store(out, column, values)
        lows, squares = np.minimum(lows, abs(values) * -1.0), squares + values * values
        if in_runs or column + CHUNK >= width:
            run, squares = add_up(squares), spread(np.float32(0), CHUNK)
            longest = run if run > longest else longest
    return -np.float64(least(lows)), np.sqrt(np.float64(longest))
