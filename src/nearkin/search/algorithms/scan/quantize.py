"""Scalar quantization: code rows as narrow integers, and say how far each code may be from its row.

A row is moved to the data's center and scaled by a power of two, so that float32 can hold its square. For
Euclidean distance its code is its own `step` times whole numbers, so an outlier coarsens no code but its own. For
Manhattan distance the step is 1, and cells beyond a byte's range are clipped, which never moves two rows further apart.

One wide column would leave the others no steps, so it may carry what is clipped over to more bytes. With three, 300 is
127 + 127 + 46. Each part only rises as the cell does, so the gaps between two cells' parts add up to that between them.
"""

from typing import Any, NamedTuple

import numpy as np

from nearkin.runtime.arrays import Floats, Ints, Rows
from nearkin.runtime.jit import helper, kernel
from nearkin.runtime.lanes import add_up, aligned, convert, least, load, splat, store
from nearkin.search.algorithms.scan.tile import CHUNK, PADDING, TILE_QUERIES, Gaps, Packing, dot
from nearkin.search.kernels.columns import cells_at
from nearkin.search.kernels.panel import add_gap
from nearkin.search.metrics import Norm

UNKNOWN = 2.0**60
"""The error of a row too far out to code: beyond any distance between codes, yet its square fits float32."""

MARGIN = 2.0**-19
"""Panels are tested in float32, and for Euclidean distance on squares, with code distance**2 = row's square + query's
square - 2 * product. Each term meets at most 6 roundings of 2**-24 there, and 2 * product is at most the two squares.
Moving every term by this, which is 32 such roundings, toward "not ruled out" outweighs them all."""

MOST_COLUMNS = 1 << 18
"""The margins hold up to this many."""

# Scaled cells above the first are not encoded, and steps stay above the second, so float32 never over- or underflows.
_LARGEST_CELL, _SMALLEST_STEP = 2.0**40, 2.0**-40

# Added to each error, as a share of the code's length plus its step. It covers what is lost in float32 before a cell
# is rounded (3 * 2**-24), in a root taken after cancellation (2**-22), in projecting (2**-24), in keeping a bound as
# float32 (4 * 2**-24), in the real distance (columns * 2**-53), and the 1e-8 within which rows may tie. Each is a
# share of at most the two lengths.
_ROUNDING = 2.0**-19
# Errors and lengths are summed in float32, in CHUNK lanes: at most 2**13 + 7 roundings of 2**-24 each.
_SUMMING = 1 + 2.0**-10

# Rows sampled for the scaling: more would shorten the codes a little, and slow a small job.
_SAMPLE, _SAMPLE_FOR_RANGE = 31, 256

# Overflow columns may lengthen a code by a quarter, within these limits, if they make its steps so many times finer.
_FEWEST_OVERFLOW, _MOST_OVERFLOW, _FINER = 8, 64, 4

# The columns of `Codes.stats`.
STEP, ERROR, CLIPPED, SQUARE = range(4)


class Scaling(NamedTuple):
    center: Floats
    """One for each of a code's columns, padded with zeros to whole chunks."""
    scale: float
    overflow: Ints
    """For each column that a code has beyond the row's, the column whose overflow it takes. Equal ones are adjacent."""


class Codes(NamedTuple):
    """Their number is rounded up to whole tiles, by repeating the last."""

    cells: Ints
    """Shaped (code, column)."""
    words: Ints
    """The same memory, shaped (code, word)."""
    stats: Floats
    """For each: its STEP; an ERROR, at least the distance from it to the scaled and clipped row; how far the row was
    CLIPPED; and the SQUARE of its length."""
    biases: Ints
    """What the offset of another code adds to its `dot` with this one."""

    def part(self, span: slice) -> "Codes":
        return Codes(self.cells[span], self.words[span], self.stats[span], self.biases[span])


def padded(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def no_scaling(width: int) -> Scaling:
    return Scaling(np.zeros(padded(width, PADDING)), 1.0, np.empty(0, np.intp))


def scaling_of(packing: Packing, rows: Rows) -> Scaling:
    """Center and scale by a sample's medians, which outliers cannot drag away. Codes that clip go by its range."""
    count = _SAMPLE_FOR_RANGE if isinstance(packing, Gaps) else _SAMPLE
    width = rows.shape[1]
    picks = np.arange(0, rows.shape[0], max(1, rows.shape[0] // count))[:count]
    halves = rows.take(picks, axis=0).astype(np.float64) / 2  # so that no difference of two cells overflows
    ranked = np.sort(halves, axis=0)
    if isinstance(packing, Gaps):
        percentile = len(ranked) // 100
        return _scaling_of_ranges(ranked[percentile], ranked[-1 - percentile])
    scaling = no_scaling(width)
    scaling.center[:width] = 2 * ranked[len(ranked) // 2]
    peaks = np.sort(np.abs(halves - scaling.center[:width] / 2).max(axis=1))
    median_nonzero_peak = peaks[(len(peaks) + np.count_nonzero(peaks == 0) - 1) // 2]
    return scaling._replace(scale=_inverse_power_of_two(median_nonzero_peak))


def _scaling_of_ranges(low: Floats, high: Floats) -> Scaling:
    """The finest scale whose overflow columns stay within their limit. `low` and `high` are half each column's ends."""
    width = len(low)
    bytes_needed = (high - low) / 127.75
    scale = _inverse_power_of_two(float(bytes_needed.max()))
    extra = np.zeros(width, np.intp)
    allowed = np.clip(width // 4, _FEWEST_OVERFLOW, _MOST_OVERFLOW)
    finer = scale * _FINER
    while True:
        overflow = (bytes_needed * finer).astype(np.intp)
        if not 0 < overflow.sum() <= allowed:
            break
        scale, extra = finer, overflow
        finer = 2 * finer
    center = no_scaling(width + int(extra.sum())).center
    # Whole numbers then fall on steps, and lose nothing.
    center[:width] = low + high - np.fmod(low + high, 1 / scale) + 1 / scale
    return Scaling(center, scale, np.arange(width).repeat(extra))


def _inverse_power_of_two(size: float) -> float:
    return 2.0 ** -max(-960, min(960, int(np.frexp(size)[1])))


def empty_codes(packing: Packing, count: int, width: int) -> Codes:
    cells = aligned((padded(count, TILE_QUERIES), padded(width, PADDING)), packing.cell)  # type: ignore[attr-defined]
    words = cells.view(packing.word)  # type: ignore[attr-defined]
    return Codes(cells, words, np.empty((len(cells), 4)), np.empty(len(cells), np.int64))


def decoded(packing: Packing, codes: Codes) -> Floats:
    """The scaled rows that codes stand for."""
    return (codes.cells - float(packing.offset)) * codes.stats[:, STEP, None]


def quantize(packing: Packing, norm: Norm, scaling: Scaling, rows: Rows, row_ids: Ints, out: Codes) -> None:
    """Write the codes of rows[row_ids]."""
    _quantize(packing, norm, scaling, rows, row_ids, out, room_to_quantize(scaling))


def room_to_quantize(scaling: Scaling) -> Rows:
    return np.zeros((TILE_QUERIES, len(scaling.center)), np.float32)


@kernel
def _quantize(
    packing: Packing, norm: Norm, scaling: Scaling, rows: Rows, row_ids: Ints, out: Codes, room: Rows
) -> None:
    write_codes(packing, norm, scaling, rows, row_ids, out, room)


@helper
def write_codes(
    packing: Packing, norm: Norm, scaling: Scaling, rows: Rows, row_ids: Ints, out: Codes, room: Rows
) -> None:
    """Scale, round and finish each code. Each step waits long for the last, so several rows take it together."""
    for first in range(0, len(out.cells), len(room)):
        for code in range(first, first + len(room)):
            row = np.int64(row_ids[code if code < len(row_ids) else len(row_ids) - 1])
            peak, length = _scale_row(rows, row, scaling, packing.run * 4 == CHUNK, room[code - first])
            _split_overflow(packing, scaling.overflow, rows.shape[1], room[code - first])
            out.stats[code, STEP] = _step(packing, rows.shape[1], peak, length) if norm.power == 2 else 1
        for code in range(first, first + len(room)):
            _round(packing, norm, room[code - first], out, code)
        for code in range(first, first + len(room)):
            stats = out.stats[code]
            if norm.power == 2:
                square = np.float64(np.int32(dot(packing, out.cells, code, out.cells, code) - out.biases[code]))
                error = (np.sqrt(stats[ERROR]) + (np.sqrt(square) + 1) * _ROUNDING) * stats[STEP]
                stats[ERROR] = error if stats[STEP] else UNKNOWN
                stats[SQUARE] = square * stats[STEP] * stats[STEP]
            else:
                longest = 128 * (rows.shape[1] + len(scaling.overflow))  # no cell of a byte is larger than 128
                stats[ERROR] += longest * _ROUNDING
                stats[SQUARE] = 0


@helper
def _split_overflow(packing: Packing, overflow: Ints, width: int, scaled: Rows) -> None:
    """Clip each cell that has overflow columns, and carry what is left over to the next of them."""
    highest, lowest = packing.largest, -packing.largest - 1
    for extra in range(len(overflow)):
        continues_previous = extra > 0 and overflow[extra] == overflow[extra - 1]
        source = width + extra - 1 if continues_previous else overflow[extra]
        cell = scaled[source]
        if cell > highest:
            scaled[source] = highest
        elif cell < lowest:
            scaled[source] = lowest
        scaled[width + extra] = cell - scaled[source]


@helper
def _step(packing: Packing, width: int, peak: float, length: float) -> float:
    """The least that keeps a row's cells and sums in range, or 0 if it is too far out to code."""
    # Rounding adds at most half a step to each cell of a run, and so half a step * sqrt(columns) to its length.
    columns = width if width < 4 * packing.run else 4 * packing.run
    longest = (packing.longest - columns**0.5 / 2) / _SUMMING
    for_cells, for_sums = peak / packing.largest, length / longest
    step = for_cells if for_cells > for_sums else for_sums
    step = step if step > _SMALLEST_STEP else _SMALLEST_STEP
    return np.float64(np.float32(step)) if peak <= _LARGEST_CELL else 0.0


@helper
def _round(packing: Packing, norm: Norm, scaled: Rows, out: Codes, code: int) -> None:
    """Write a code's cells and bias, what was CLIPPED, and as its ERROR the total of what rounding missed."""
    step = out.stats[code, STEP]
    highest, scale = (packing.largest, 1 / step) if step else (0.0, 1.0)
    lowest = -highest if norm.power == 2 else -highest - 1
    missed = total = splat(np.float32(0), CHUNK)
    for column in range(0, len(scaled), CHUNK):
        exact = load(scaled, column, CHUNK) * scale
        inside = np.minimum(np.maximum(exact, lowest), highest)
        whole = np.rint(inside)
        missed = add_gap(norm, missed, inside - whole)
        # The cells add up to the bias. Manhattan distance has none, and is the only one to clip.
        total = total + (whole if norm.power == 2 else abs(exact - inside))
        store(out.cells, code * out.cells.shape[1] + column, whole + packing.offset)
    out.stats[code, ERROR] = add_up(missed) * _SUMMING
    if norm.power == 2:
        out.stats[code, CLIPPED] = 0
        out.biases[code] = packing.offset * add_up(convert(total, np.float64))
    else:
        out.stats[code, CLIPPED] = add_up(total) * _SUMMING


@helper
def _scale_row(rows: Rows, row: Any, scaling: Scaling, in_runs: bool, out: Rows) -> tuple[float, float]:
    """Write the scaled row. Returns its largest cell, and its length or that of its longest run."""
    width, longest = rows.shape[1], np.float32(0)
    lows = squares = splat(np.float32(0), CHUNK)
    for column in range(0, width, CHUNK):
        cells = cells_at(rows, row, column, CHUNK)
        values = convert((cells - load(scaling.center, column, CHUNK)) * scaling.scale, np.float32)
        store(out, column, values)
        lows = np.minimum(lows, abs(values) * -1.0)  # negated, since lanes have a `least` and no greatest
        squares = squares + values * values
        if in_runs or column + CHUNK >= width:
            run = add_up(squares)
            squares = splat(np.float32(0), CHUNK)
            longest = run if run > longest else longest
    return -np.float64(least(lows)), np.sqrt(np.float64(longest))
