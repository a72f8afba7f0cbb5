"""Build the k-d tree: order the rows by halving, group the halves into nodes, then draw boxes around them.

Halving leaves two marks at each cut: where the part that starts there ends, and how many rows were cut. Ten rows cut
at 4, and the last six again at 7:

    position   0 1 2 3 | 4  5 6 | 7 8 9
    ends       4         7        10
    cut_sizes            10       6

Parts share nothing, so threads halve them side by side. A node's children lie between its largest cuts.
"""

from typing import NamedTuple

import numpy as np

from nearkin.runtime.arrays import Ints, Rows
from nearkin.runtime.jit import helper, kernel
from nearkin.runtime.lanes import aligned, least, load
from nearkin.runtime.threads import run_all, spans
from nearkin.search.kernels.collector import PANEL

FAN = 8
"""Children of a node. Their boxes are measured in one go."""

# A part of up to this many rows likely has leaves enough for one node. Cutting it up would make several thin ones.
_TWIG_ROWS = 5 * PANEL
# Rows sampled to choose a cut: an eighth of the part, within these limits. More give better cuts, at a slower build.
_FEWEST_SAMPLED, _MOST_SAMPLED = 8, 64
# A thread is worth starting for about this many narrow rows, and a task this large still lets Ctrl-C through.
_ROWS_PER_THREAD, _CELLS_PER_TASK = 50_000, 1 << 24


class Nodes(NamedTuple):
    """A tree. Node 0 is the root."""

    order: Ints
    """Training rows, leaf after leaf."""
    children: Ints
    """Shaped (node, child): a node's number, or below 0 a leaf, as `leaf_span` reads it."""
    boxes: Rows
    """Shaped (node, column, lowest or highest, child). A missing child's box is infinitely far."""
    cells: Rows
    """The leaves' panels, end to end."""
    height: int


def plant(rows: Rows, row_ids: Ints, threads: int) -> Nodes:
    """A tree over rows[row_ids]."""
    order, width = row_ids.copy(), rows.shape[1]
    threads = min(threads, 1 + len(order) * (8 + width) // (8 * _ROWS_PER_THREAD))
    cut_sizes = _order_by_halving(rows, order, threads)
    edges = np.flatnonzero(cut_sizes != 0)
    leaves = len(edges) - 1

    children, extents = np.zeros((leaves, FAN), np.int64), np.empty((leaves, 3), np.intp)
    homes = np.empty(2 * leaves, np.intp)
    count = _group(cut_sizes[edges], edges, children, extents, homes)

    boxes = aligned((count, width, 2, FAN), rows.dtype)
    boxes[:] = np.array([[np.inf], [-np.inf]])
    cells = np.empty(len(order) * width + PANEL, rows.dtype)
    cells[-PANEL:] = 0  # a short panel is read at full width
    nodes = Nodes(order, children[:count].copy(), boxes, cells, int(extents[count - 1, 2]))
    tasks = spans(leaves, min(-(-leaves // threads), 1 + _CELLS_PER_TASK // (PANEL * width)))
    run_all(lambda span: _fill_leaves(rows, nodes, edges, homes, span.start, span.stop), tasks, threads)
    _enclose(boxes, homes[leaves:])
    return nodes


@helper
def leaf_span(child: int) -> tuple[int, int]:
    """Where a leaf's rows start and stop in `order`."""
    return ~child >> 32, ~child & 0xFFFFFFFF


def _order_by_halving(rows: Rows, order: Ints, threads: int) -> Ints:
    size = len(order)
    ends, spare, cut_sizes = np.empty_like(order), np.empty_like(order), np.zeros(size + 1, np.uint32)
    ends[0] = cut_sizes[0] = cut_sizes[size] = size
    task_size = min(size if threads == 1 else size // (3 * threads), _CELLS_PER_TASK // (16 + rows.shape[1]))

    def halve(start: int) -> None:
        stop = int(ends[start])
        largest = max(PANEL, (stop - start) * 3 // 4 if stop - start > task_size else 0)
        _halve(rows, order, spare, ends, cut_sizes, start, stop, largest)
        while largest > PANEL and start < stop:
            later.append(start)
            start = int(ends[start])

    later = [0]
    while later:
        starts, later = sorted(later, key=lambda start: start - int(ends[start])), []
        run_all(halve, starts, threads)
    return cut_sizes


@kernel
def _halve(
    rows: Rows, order: Ints, spare: Ints, ends: Ints, cut_sizes: Ints, start: int, stop: int, largest: int
) -> None:
    """Cut order[start:stop] until no part has more than `largest` rows."""
    while start < stop:
        end = int(np.int64(ends[start]))
        if end - start <= largest:
            start = end
            continue
        axis, pivot = _widest_column(rows, order, start, end)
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
        cut = np.int64(low) if start < np.int64(low) < end else (start + end) // 2
        ends[start], ends[cut], cut_sizes[cut] = cut, end, end - start


@helper
def _widest_column(rows: Rows, order: Ints, start: int, end: int) -> tuple[np.uint64, float]:
    """The column that varies most in a sample, and its mean. A mean, unlike a median, falls between clusters."""
    count = (end - start) // 8
    count = _FEWEST_SAMPLED if count < _FEWEST_SAMPLED else _MOST_SAMPLED if count > _MOST_SAMPLED else count
    step = (end - start) // count
    axis, pivot, widest = 0, 0.0, -1.0
    for column in range(rows.shape[1]):
        origin = np.float64(rows[order[start], column])
        total = squares = 0.0
        for sampled in range(1, count):
            offset = rows[order[np.uint64(start + sampled * step)], column] - origin
            total += offset
            squares += offset * offset
        variation = squares * count - total * total
        if variation > widest:
            axis, pivot, widest = column, origin + total / count, variation
    return np.uint64(axis), pivot


@kernel
def _group(cut_sizes: Ints, edges: Ints, children: Ints, extents: Ints, homes: Ints) -> int:
    """Make nodes, level by level, and return how many. `cut_sizes` has the size of the cut before each leaf.

    A node's extent is its first leaf, the leaf after its last, and its level. `homes` receives the place in
    `children` of each leaf, and then of each node.
    """
    leaves = len(children)
    extents[0, 0], extents[0, 1], extents[0, 2] = 0, leaves, 1
    node, count = 0, 1
    while node < count:
        first, last = extents[node, 0], extents[node, 1]
        for taken in range(FAN - 1):
            largest, size = first, np.uint32(_TWIG_ROWS if taken and last - first > FAN else 0)
            for leaf in range(first + 1, last):
                if cut_sizes[leaf] > size:
                    largest, size = leaf, cut_sizes[leaf]
            cut_sizes[largest] = 0
        child = 0
        for leaf in range(first + 1, last + 1):
            if leaf < last and cut_sizes[leaf]:
                continue
            if leaf - first == 1:
                children[node, child], homes[first] = ~(edges[first] << 32 | edges[leaf]), node * FAN + child
            else:
                children[node, child], homes[leaves + count] = count, node * FAN + child
                extents[count, 0], extents[count, 1], extents[count, 2] = first, leaf, extents[node, 2] + 1
                count += 1
            first = leaf
            child += 1
        node += 1
    return count


@kernel
def _fill_leaves(rows: Rows, nodes: Nodes, edges: Ints, homes: Ints, first: int, last: int) -> None:
    """Write each leaf's panel, and its box in its parent."""
    for leaf in range(first, last):
        start, stop = np.uint64(edges[leaf]), np.uint64(edges[leaf + 1])
        place = start * np.uint64(rows.shape[1])
        parent, child = homes[leaf] // FAN, homes[leaf] % FAN
        for column in range(rows.shape[1]):
            lowest = highest = rows[nodes.order[start], column]
            for position in range(start, stop):
                value = nodes.cells[place] = rows[nodes.order[position], column]
                lowest = value if value < lowest else lowest
                highest = value if value > highest else highest
                place += np.uint64(1)
            nodes.boxes[parent, column, 0, child], nodes.boxes[parent, column, 1, child] = lowest, highest


@kernel
def _enclose(boxes: Rows, homes: Ints) -> None:
    """Give each node the box around its children's boxes, deepest first."""
    for node in range(len(boxes) - 1, 0, -1):
        parent, child = homes[node] // FAN, homes[node] % FAN
        for column in range(boxes.shape[1]):
            place = (node * boxes.shape[1] + column) * 2 * FAN
            boxes[parent, column, 0, child] = least(load(boxes, place, FAN))
            boxes[parent, column, 1, child] = -least(load(boxes, place + FAN, FAN) * -1.0)
