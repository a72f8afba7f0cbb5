"""Grow one tree of histogram gradient boosting, leaf by leaf, as LightGBM does. Importing this module loads Numba.

A leaf's *histogram* has, for each level of each input, the sums of its rows' gradients and Hessians and their count.
With sums G and H, a leaf's value is -G / (H + L2), and it lowers the loss by G**2 / (H + L2). The leaf whose best split
lowers it most is split next. Only the smaller part's histogram is added up: the other is what remains of the leaf's.

scikit-learn's boosting does the same, but it swaps the warning filters, so two fits cannot run on threads at once.
"""

from typing import NamedTuple

import numpy as np

from nearkin.fitted.tree_layout import BINS, FIRST, INPUT, LEAF, MISSING, WIDTH
from nearkin.runtime.arrays import Floats, Ints, Rows
from nearkin.runtime.jit import helper, kernel
from nearkin.runtime.lanes import aligned, load, prefetch, splat, store

GRADIENT, HESSIAN, COUNT = range(3)
SUMS = 4
"""Those three, and one unused, so that one vector holds them."""
_START, _STOP, _INPUT, _THRESHOLD, _MISSING_LEFT = range(5)
# A leaf's rows lie far apart in a large table, so each is fetched this many rows before it is added up.
_ROWS_AHEAD = 24


class BinnedRows(NamedTuple):
    by_row: Ints
    """Each cell's level, shaped (row, input). An input's last level is for missing cells."""
    by_input: Ints
    """The same, shaped (input, row), so that a split reads only its own input."""
    starts: Ints
    """Where each input's levels start in a histogram, and where the last ends."""
    training: int
    """The tree learns from this many rows. Those after them are held out, and are only scored."""

    @classmethod
    def of(cls, levels: Ints, bins: Ints, training: int) -> "BinnedRows":
        """`levels` is shaped (input, bin), and `bins` (input, row)."""
        missing = np.where(levels == MISSING, 0, levels).max(axis=1).astype(np.intp) + 1
        starts = np.cumsum([0, *missing + 1])
        by_input = np.empty(bins.shape, np.uint8)
        for column, own in enumerate(bins):
            by_input[column] = np.minimum(levels[column], missing[column]).astype(np.uint8)[own]
        return cls(by_input.T.copy(), by_input, starts, training)


class Restraint(NamedTuple):
    """Each of these trades overfitting against the number of trees that a prediction must go through."""

    learning_rate: float
    """The share of each leaf's value that is taken."""
    l2: float
    """The penalty on its square."""
    smallest_leaf: int


class Trees(NamedTuple):
    """As in `Guide`, but that the first axis is the tree."""

    splits: Ints
    values: Floats


class Leaves(NamedTuple):
    """Room for a tree's leaves while it grows."""

    order: Ints
    """The rows, leaf by leaf. Within a leaf they keep their order, so its training rows come first."""
    spare: Ints
    histograms: Rows
    """Shaped (leaf, place, sum)."""
    totals: Floats
    facts: Ints
    """Each leaf's START and STOP in `order`, and the INPUT, THRESHOLD and MISSING_LEFT of its best split."""
    gains: Floats


def empty_trees(count: int, size: int) -> Trees:
    """Room for trees of up to `size` leaves."""
    return Trees(np.zeros((count, size - 1, 4), np.uint8), np.zeros((count, size)))


def empty_leaves(rows: BinnedRows, size: int) -> Leaves:
    order, spare = np.empty((2, len(rows.by_row)), np.uint32)
    histograms = aligned((size, int(rows.starts[-1]), SUMS), np.float32)
    totals, facts = np.empty((size, SUMS)), np.zeros((size, 5), np.intp)
    return Leaves(order, spare, histograms, totals, facts, np.empty(size))


@kernel
def grow_tree(
    rows: BinnedRows,
    terms: Rows,
    tried: Ints,
    restraint: Restraint,
    leaves: Leaves,
    trees: Trees,
    tree: int,
    scores: Floats,
) -> None:
    """Fill in a tree, and add it to every row's score.

    `terms` is shaped (training row, sum). `tried` lists the inputs that each node in turn may be split on.
    """
    for row in range(len(scores)):
        leaves.order[row] = row
    leaves.facts[0, _START], leaves.facts[0, _STOP] = 0, len(scores)
    _add_up(rows, terms, leaves, 0, 0)
    _find_split(rows, restraint, tried[0], leaves, 0)
    count = 1
    while count < len(leaves.gains):
        parent = _best_leaf(leaves.gains, count)
        if leaves.gains[parent] <= 0:
            break
        _split(rows, leaves, parent, count, trees.splits[tree, count - 1])
        _add_up(rows, terms, leaves, count, parent)
        _find_split(rows, restraint, tried[2 * count], leaves, count)
        _find_split(rows, restraint, tried[2 * count - 1], leaves, parent)
        count += 1
    for leaf in range(count):
        totals = leaves.totals[leaf]
        value = -restraint.learning_rate * totals[GRADIENT] / (totals[HESSIAN] + restraint.l2)
        trees.values[tree, leaf] = value
        for at in range(leaves.facts[leaf, _START], leaves.facts[leaf, _STOP]):
            scores[leaves.order[at]] += value


@helper
def _best_leaf(gains: Floats, count: int) -> int:
    best = 0
    for leaf in range(count):
        if gains[leaf] > gains[best]:
            best = leaf
    return best


@helper
def _add_up(rows: BinnedRows, terms: Rows, leaves: Leaves, leaf: int, parent: int) -> None:
    """Find a leaf's histogram and totals, and take them from its parent's."""
    histogram, totals = leaves.histograms[leaf], leaves.totals[leaf]
    for place in range(len(histogram)):
        store(histogram, place * SUMS, splat(np.float32(0), SUMS))
    total = splat(0.0, SUMS)
    stop, inputs = leaves.facts[leaf, _STOP], rows.by_row.shape[1]
    for at in range(leaves.facts[leaf, _START], stop):
        row = np.int64(leaves.order[np.uint64(at)])
        if row >= rows.training:
            break
        ahead = np.int64(leaves.order[np.uint64(min(at + _ROWS_AHEAD, stop - 1))])
        prefetch(terms, ahead * SUMS)
        prefetch(rows.by_row, ahead * inputs)
        prefetch(rows.by_row, (ahead + 1) * inputs - 1)
        own = load(terms, row * SUMS, SUMS)
        total = total + own
        for column in range(inputs):
            cell = (rows.starts[column] + rows.by_row[row, column]) * SUMS
            store(histogram, cell, load(histogram, cell, SUMS) + own)
    store(totals, 0, total)
    if leaf != parent:
        store(leaves.totals[parent], 0, load(leaves.totals[parent], 0, SUMS) - total)
        for place in range(0, histogram.size, SUMS):
            store(
                leaves.histograms[parent],
                place,
                load(leaves.histograms[parent], place, SUMS) - load(histogram, place, SUMS),
            )


@helper
def _find_split(rows: BinnedRows, restraint: Restraint, inputs: Ints, leaves: Leaves, leaf: int) -> None:
    histogram, facts, totals = leaves.histograms[leaf], leaves.facts[leaf], leaves.totals[leaf]
    all_gradient, all_hessian, all_count = totals[GRADIENT], totals[HESSIAN], totals[COUNT]
    l2, smallest = restraint.l2, restraint.smallest_leaf
    unsplit = best = all_gradient * all_gradient / (all_hessian + l2)
    for at in range(len(inputs)):
        first, missing = rows.starts[inputs[at]], rows.starts[inputs[at] + 1] - 1
        for missing_left in range(2 if histogram[missing, COUNT] else 1):
            gradient, hessian = histogram[missing, GRADIENT] * missing_left, histogram[missing, HESSIAN] * missing_left
            count = histogram[missing, COUNT] * missing_left
            for place in range(np.uint64(first), np.uint64(missing)):
                gradient, hessian = gradient + histogram[place, GRADIENT], hessian + histogram[place, HESSIAN]
                count += histogram[place, COUNT]
                if all_count - count < smallest:
                    break
                left, right, rest = hessian + l2, all_hessian - hessian + l2, all_gradient - gradient
                lowered = gradient * gradient * right + rest * rest * left
                if lowered > best * left * right and count >= smallest and histogram[place, COUNT]:
                    best, facts[_INPUT], facts[_THRESHOLD] = lowered / (left * right), inputs[at], place
                    # If no row here is missing, a later one joins the larger side.
                    facts[_MISSING_LEFT] = missing_left if histogram[missing, COUNT] else 2 * count > all_count
    leaves.gains[leaf] = best - unsplit


@helper
def _split(rows: BinnedRows, leaves: Leaves, parent: int, new: int, split: Ints) -> None:
    """Record a leaf's best `split`, and move the smaller part of its rows to the `new` leaf."""
    facts, order = leaves.facts[parent], leaves.order
    column, threshold, missing_left = facts[_INPUT], facts[_THRESHOLD], facts[_MISSING_LEFT] != 0
    missing, following = rows.starts[column + 1] - 1, threshold + 1
    while following < missing and not leaves.histograms[parent, following, COUNT]:
        following += 1
    # Levels that no training row here has are shared between the sides.
    threshold = (threshold + following - 1) // 2 if following < missing else missing - 1
    last_left, missing_level = threshold - rows.starts[column], missing - rows.starts[column]
    start, stop, levels = facts[_START], facts[_STOP], rows.by_input[column]
    middle, moved, training_left = np.uint64(start), np.uint64(0), 0
    for at in range(np.uint64(start), np.uint64(stop)):
        row = order[middle] = leaves.spare[moved] = order[at]
        left = (levels[row] <= last_left) | (missing_left & (levels[row] == missing_level))
        middle, moved = middle + np.uint64(left), moved + np.uint64(not left)
        training_left += left & (row < rows.training)
    for at in range(moved):
        order[middle + at] = leaves.spare[at]
    on_left, on_right = (new, parent) if 2 * training_left < leaves.totals[parent, COUNT] else (parent, new)
    leaves.facts[on_left, _START], leaves.facts[on_left, _STOP] = start, middle
    leaves.facts[on_right, _START], leaves.facts[on_right, _STOP] = middle, stop
    # The left side's span ends at the threshold, and the right side's is all the rest.
    left_width = last_left + 1 + missing_left
    split[LEAF], split[INPUT] = parent, column
    if on_left == new:
        split[FIRST], split[WIDTH] = MISSING if missing_left else 0, left_width
    else:
        split[FIRST], split[WIDTH] = last_left + 1, BINS - left_width
