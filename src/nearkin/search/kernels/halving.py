"""Put near rows together, by cutting them in two again and again along the column that varies most.

Halving leaves two marks at each cut: where the part that starts there ends, and how many rows were cut. Ten rows cut
at 4, and the last six again at 7:

    position   0 1 2 3 | 4  5 6 | 7 8 9
    ends       4         7        10
    cut_sizes            10       6

Parts share nothing, so threads halve them side by side.
"""

import numpy as np

from nearkin.runtime.arrays import Ints, Rows
from nearkin.runtime.jit import helper, kernel
from nearkin.runtime.lanes import bits, convert, first_lane, lane_at, least, load_first, splat
from nearkin.runtime.threads import run_all, thread_count

CELLS_PER_TASK = 1 << 24
"""A task this large still lets Ctrl-C through."""

# Rows sampled to choose a cut: an eighth of the part, within these limits. More give better cuts, at a slower build.
_FEWEST_SAMPLED, _MOST_SAMPLED = 8, 64
# Columns that are compared at once.
_COLUMNS = 8
# A thread is worth starting for about this many narrow rows.
_ROWS_PER_THREAD = 50_000
# Rounds of quickselect that may go into one cut. Among equal values no number of them would be enough.
_MOST_ROUNDS = 12


def threads_worth(size: int, width: int) -> int:
    worth = 1 + size * (8 + width) // (8 * _ROWS_PER_THREAD)
    return min(worth, thread_count()) if worth > 1 else 1


def order_by_halving(rows: Rows, order: Ints, leaf: int, multiple: int = 1) -> Ints:
    """Sort `order` into parts of up to `leaf` rows, cut at places that `multiple` divides. Returns `cut_sizes`."""
    size, threads = len(order), threads_worth(len(order), rows.shape[1])
    ends, spare, cut_sizes = np.empty_like(order), np.empty_like(order), np.zeros(size + 1, np.uint32)
    ends[0] = cut_sizes[0] = cut_sizes[size] = size
    task_size = min(size if threads == 1 else size // (2 * threads - 1), CELLS_PER_TASK // (16 + rows.shape[1]))

    def halve(start: int) -> None:
        stop = int(ends[start])
        largest = max(leaf, (stop - start) * 3 // 4 if stop - start > task_size else 0)
        _halve(rows, order, spare, ends, cut_sizes, start, stop, largest, multiple)
        while largest > leaf and start < stop:
            later.append(start)
            start = int(ends[start])

    later = [0]
    while later:
        starts, later = sorted(later, key=lambda start: start - int(ends[start])), []
        run_all(halve, starts, threads)
    return cut_sizes


@kernel
def _halve(
    rows: Rows, order: Ints, spare: Ints, ends: Ints, cut_sizes: Ints, start: int, stop: int, largest: int, step: int
) -> None:
    """Cut order[start:stop] until no part has more than `largest` rows."""
    while start < stop:
        end = int(np.int64(ends[start]))
        if end - start <= largest:
            start = end
            continue
        axis, pivot = _widest_column(rows, order, start, end)
        low, high, cut = start, end, 0
        for _ in range(_MOST_ROUNDS):
            below = _partition(rows, order, spare, low, high, axis, pivot)
            if not cut:
                cut = below if start < below < end else (start + end) // 2
                if step == 1:
                    break
                cut = (cut + step // 2) // step * step
                cut = cut + step if cut <= start else cut - step if cut >= end else cut
            if below == cut:
                break
            low, high = (below, high) if below < cut else (low, below)
            pivot = rows[order[(low + high) // 2], axis]
        ends[start], ends[cut], cut_sizes[cut] = cut, end, end - start


@helper
def _partition(rows: Rows, order: Ints, spare: Ints, start: int, end: int, axis: np.uint64, pivot: float) -> int:
    # Each row is written to both sides and only one side moves on, so there is no branch to miss.
    low = high = np.uint64(start)
    for position in range(np.uint64(start), np.uint64(end)):
        row = order[position]
        order[low] = spare[high] = row
        below = np.uint64(rows[row, axis] < pivot)
        low += below
        high += np.uint64(1) - below
    for position in range(np.uint64(start), high):
        order[low + position - np.uint64(start)] = spare[position]
    return int(np.int64(low))


@helper
def _widest_column(rows: Rows, order: Ints, start: int, end: int) -> tuple[np.uint64, float]:
    """The column that varies most in a sample, and its mean. A mean, unlike a median, falls between clusters."""
    count = (end - start) // 8
    count = _FEWEST_SAMPLED if count < _FEWEST_SAMPLED else _MOST_SAMPLED if count > _MOST_SAMPLED else count
    step = (end - start) // count
    axis, pivot, widest, width = 0, 0.0, -1.0, rows.shape[1]
    for column in range(0, width, _COLUMNS):
        place = np.int64(order[start]) * width + column
        origin = convert(load_first(rows, place, width - column, _COLUMNS), np.float64)
        totals = squares = splat(0.0, _COLUMNS)
        for sampled in range(1, count):
            place = np.int64(order[np.uint64(start + sampled * step)]) * width + column
            offsets = convert(load_first(rows, place, width - column, _COLUMNS), np.float64) - origin
            totals, squares = totals + offsets, squares + offsets * offsets
        # Negated, and 0 where a sum has overflowed. Lanes past the last column are 0 too, but come last.
        variations = np.minimum(totals * totals - squares * count, 0.0)
        if -least(variations) > widest:
            lane = first_lane(bits(variations <= least(variations)))
            axis, pivot, widest = column + lane, lane_at(origin + totals / count, lane), -least(variations)
    return np.uint64(axis), pivot
