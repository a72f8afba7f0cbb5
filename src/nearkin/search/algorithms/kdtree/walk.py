"""Search the k-d tree: nearest box first, and none that is out of reach.

A box's total is added up exactly as a row's is, from gaps that are no larger than any of its rows' gaps. Rounding never
reverses an order, so it is no larger than any of their totals, and needs no margin.
"""

import math
from typing import Any

import numpy as np

from nearkin.runtime.arrays import Floats, Ints, Rows
from nearkin.runtime.jit import helper, kernel
from nearkin.runtime.lanes import bits, convert, first_lane, least, load, spread, store, with_lane
from nearkin.runtime.threads import run_all, spans
from nearkin.search.algorithms.kdtree.build import FAN, Nodes, leaf_span
from nearkin.search.job import Finder, Job
from nearkin.search.kernels.collector import Nearest, begin, collector, finish, result
from nearkin.search.kernels.panel import add_gap, visit_panel
from nearkin.search.metrics import Norm, Reach

# Queries are sorted by branch, down to branches of about this size, which then stay in cache while they are needed.
_BRANCH_BYTES = 1 << 16
_MOST_LEVELS = 5  # so that a branch's number fits 16 bits, which NumPy sorts in linear time
_SORTED_CELLS = 1 << 15


class Tree(Finder):
    block = 8192

    def __init__(self, norm: Norm, nodes: Nodes) -> None:
        self.norm, self.nodes = norm, nodes

    def arrange(self, job: Job) -> Ints | None:
        """The queries in the order of the branch that each would go down first."""
        branches = self.nodes.cells.nbytes / _BRANCH_BYTES
        if branches < FAN or job.count < branches:
            return None
        levels, homes = min(_MOST_LEVELS, math.ceil(math.log(branches, FAN))), np.empty(job.count, np.uint16)

        def find_homes(span: slice) -> None:
            queries = job.batch(np.arange(span.start, span.stop)).queries
            _descend(self.norm, self.nodes.boxes, self.nodes.children, queries, levels, homes[span])

        run_all(find_homes, spans(job.count, max(self.block, _SORTED_CELLS // self.nodes.boxes.shape[1])))
        return np.argsort(homes, kind="stable")

    def find(self, queries: Floats, reach: Reach, width: int, threads: int) -> tuple[Floats, Ints]:
        nearest = collector(len(queries), 1, reach, width)
        self.visits(queries, nearest)
        return result(nearest)

    def visits(self, queries: Floats, nearest: Nearest) -> int:
        """Fill `nearest`, and count the nodes and leaves that it took."""
        path, bounds = np.empty(self.nodes.height, np.intp), np.empty((self.nodes.height, FAN))
        return _walk(self.norm, self.nodes.cells, self.nodes, queries, nearest, path, bounds)


@kernel
def _walk(norm: Norm, cells: Rows, nodes: Nodes, queries: Floats, nearest: Nearest, path: Ints, bounds: Floats) -> int:
    """`path` holds the nodes from the root down, and `bounds` the totals of their children not yet visited."""
    visits = 0
    for query in range(len(queries)):
        begin(nearest, 0)
        depth, node = 0, 0
        totals = _box_totals(norm, nodes.boxes, node, queries, query)
        while True:
            if bits(totals <= nearest.reaches[0]):
                child = _nearest_lane(totals)
                totals, target = with_lane(totals, child, np.inf), nodes.children[np.uint64(node), np.uint64(child)]
                visits += 1
                if target < 0:
                    start, stop = leaf_span(target)
                    visit_panel(
                        norm, cells, start * queries.shape[1], nodes.order, start, stop, queries, query, nearest, 0
                    )
                else:
                    store(bounds, depth * FAN, totals)
                    path[np.uint64(depth)] = node
                    depth, node = depth + 1, target
                    totals = _box_totals(norm, nodes.boxes, node, queries, query)
            elif depth:
                depth -= 1
                node, totals = path[np.uint64(depth)], load(bounds, depth * FAN, FAN)
            else:
                break
        finish(nearest, 0, query)
    return visits


@kernel
def _descend(norm: Norm, boxes: Rows, children: Ints, queries: Floats, levels: int, homes: Ints) -> None:
    """Number each query's branch by the children taken on the way to it."""
    for query in range(len(queries)):
        node = home = 0
        for _ in range(levels):
            child = _nearest_lane(_box_totals(norm, boxes, node, queries, query))
            target = children[np.uint64(node), np.uint64(child)]
            node, home = target if target > 0 else node, home * FAN + child
        homes[query] = home


@helper
def _box_totals(norm: Norm, boxes: Rows, node: int, queries: Floats, query: int) -> Any:
    """The totals to the nearest point of each child's box."""
    totals = spread(0.0, FAN)
    for column in range(queries.shape[1]):
        place, value = (node * queries.shape[1] + column) * 2 * FAN, queries[query, column]
        lowest, highest = convert(load(boxes, place, FAN), np.float64), load(boxes, place + FAN, FAN)
        totals = add_gap(norm, totals, np.minimum(np.maximum(lowest, value), highest) - value)
    return totals


@helper
def _nearest_lane(totals: Any) -> int:
    return first_lane(bits(totals <= least(totals)))
