"""Build the k-d tree: order the rows by halving, group the halves into nodes, then draw boxes around them.

A node's children lie between its largest cuts.
"""

from typing import NamedTuple

import numpy as np

from nearkin.runtime.arrays import Ints, Rows
from nearkin.runtime.jit import helper, kernel
from nearkin.runtime.lanes import aligned, least, load, prefetch
from nearkin.runtime.threads import run_all, spans
from nearkin.search.kernels.collector import PANEL
from nearkin.search.kernels.halving import CELLS_PER_TASK, order_by_halving, threads_worth
from nearkin.search.points.compact import CompactRows

FAN = 8
"""Children of a node. Their boxes are measured in one go."""

# A part of up to this many rows likely has leaves enough for one node. Cutting it up would make several thin ones.
_ONE_NODE_ROWS = 5 * PANEL


class Nodes(NamedTuple):
    """A tree. Node 0 is the root."""

    order: Ints
    """Training rows, leaf after leaf."""
    children: Ints
    """FAN for each node: a node's number, or below 0 a leaf, as `leaf_span` reads it."""
    boxes: Rows
    """Shaped (node, column, lowest or highest, child). A missing child's box is infinitely far."""
    cells: Rows
    """The leaves' panels, end to end."""
    height: int


def build(rows: Rows, row_ids: Ints) -> Nodes:
    """A tree over rows[row_ids]."""
    if isinstance(rows, CompactRows):
        nodes = build(rows.take(row_ids, axis=0), np.arange(len(row_ids), dtype=np.uint32))
        return nodes._replace(order=row_ids[nodes.order])
    order, width = row_ids.copy(), rows.shape[1]
    threads, cut_sizes = threads_worth(len(order), width), order_by_halving(rows, order, PANEL)
    edges = np.flatnonzero(cut_sizes != 0)
    leaves = len(edges) - 1

    children, extents = np.zeros((leaves, FAN), np.int64), np.empty((leaves, 3), np.intp)
    homes = np.empty(2 * leaves, np.intp)
    count = _group(cut_sizes[edges].astype(np.int64) << 32 | np.arange(leaves + 1), edges, children, extents, homes)

    boxes = aligned((count, width, 2, FAN), rows.dtype)
    boxes[:] = np.array([[np.inf], [-np.inf]])
    cells = np.empty(len(order) * width + PANEL, rows.dtype)
    cells[-PANEL:] = 0  # a short panel is read at full width
    nodes = Nodes(order, children[:count].flatten(), boxes, cells, int(extents[count - 1, 2]))
    tasks = spans(leaves, min(-(-leaves // threads), 1 + CELLS_PER_TASK // (PANEL * width)))
    run_all(lambda span: _fill_leaves(rows, nodes, edges, homes, span.start, span.stop), tasks, threads)
    _enclose(boxes, homes[leaves:])
    return nodes


@helper
def leaf_span(child: int) -> tuple[int, int]:
    """Where a leaf's rows start and stop in `order`."""
    return ~child >> 32, ~child & 0xFFFFFFFF


@kernel
def _group(cuts: Ints, edges: Ints, children: Ints, extents: Ints, homes: Ints) -> int:
    """Make nodes, level by level, and return how many. `cuts` has the size of the cut before a leaf, then the leaf.

    A node's extent is its first leaf, the leaf after its last, and its level. `homes` receives the place in
    `children` of each leaf, and then of each node.
    """
    leaves = len(children)
    extents[0, 0], extents[0, 1], extents[0, 2] = 0, leaves, 1
    node, count = 0, 1
    while node < count:
        first, last = extents[node, 0], extents[node, 1]
        for taken in range(FAN - 1):
            largest = (_ONE_NODE_ROWS + 1 if taken and last - first > FAN else 0) << 32 | first
            for leaf in range(np.uint64(first + 1), np.uint64(last)):
                largest = cuts[leaf] if cuts[leaf] > largest else largest
            cuts[largest & 0xFFFFFFFF] = 0
        child = 0
        for leaf in range(first + 1, last + 1):
            if leaf < last and cuts[leaf]:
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
        for position in range(stop, np.uint64(edges[leaf + 2 if leaf + 1 < last else last])):
            prefetch(rows, np.int64(nodes.order[position]) * rows.shape[1])
            prefetch(rows, np.int64(nodes.order[position] + 1) * rows.shape[1] - 1)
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
