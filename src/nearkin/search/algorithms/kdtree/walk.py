"""Search the k-d tree: nearest box first, and none that is out of reach.

A box's total is added up exactly as a row's is, from gaps that are no larger than any of its rows' gaps. Rounding never
reverses an order, so it is no larger than any of their totals, and needs no margin.

One query's walk is a chain: each step waits for the last, and turns in a way that the processor cannot foresee. So
several queries walk at once. In each round they all pick a step, then take it: those at nodes, and those at leaves.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from nearkin.runtime.arrays import Floats, Ints, Rows
from nearkin.runtime.jit import helper, kernel
from nearkin.runtime.lanes import aligned, bits, convert, first_lane, least, load, spread, store
from nearkin.runtime.threads import run_all, spans
from nearkin.search.algorithms.kdtree.build import FAN, Nodes, leaf_span
from nearkin.search.job import Finder, Job
from nearkin.search.kernels.collector import PANEL, Nearest, begin, collector, finish, offer, result
from nearkin.search.kernels.panel import add_gap, panel_totals
from nearkin.search.metrics import Norm, Reach

# Queries are sorted by branch, down to branches of about this size, which then stay in cache while they are needed.
_BRANCH_BYTES = 1 << 16
_MOST_LEVELS = 5  # so that a branch's number fits 16 bits, which NumPy sorts in linear time
_SORTED_CELLS = 1 << 15
_ONE = np.uint64(1)

WALKERS = 16
"""Queries under way. More would hide more waiting, and crowd the first-level cache."""


class Walkers(NamedTuple):
    """Each has a line here, as in the collector."""

    paths: Ints
    """Shaped (line, depth): the nodes from the root down, and then the step just picked."""
    bounds: Floats
    """Shaped (line, depth, child): the totals of those nodes' children, infinite once visited."""
    totals: Floats
    """Room for those of a leaf's rows, for each line."""
    queries: Ints
    depths: Ints
    active: Ints
    at_nodes: Ints
    at_leaves: Ints
    done: Ints
    """These four are lists of lines."""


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
        nearest = collector(len(queries), WALKERS, reach, width)
        self.visits(queries, nearest)
        return result(nearest)

    def visits(self, queries: Floats, nearest: Nearest) -> int:
        """Fill `nearest`, and count the nodes and leaves that it took."""
        shape, lines = (WALKERS, self.nodes.height + 1), np.tile(np.arange(WALKERS, dtype=np.uint64), (6, 1))
        tables = np.zeros(shape, np.int64), aligned((*shape, FAN), np.float64), aligned((WALKERS, PANEL), np.float64)
        return _walk(self.norm, self.nodes.cells, self.nodes, queries, nearest, Walkers(*tables, *lines))


@kernel
def _walk(norm: Norm, cells: Rows, nodes: Nodes, queries: Floats, nearest: Nearest, walkers: Walkers) -> int:
    begun = visits = 0
    active = at_nodes = at_leaves = np.uint64(0)
    done = np.uint64(WALKERS)
    while True:
        for turn in range(done):
            line = walkers.done[turn]
            if visits:
                finish(nearest, line, walkers.queries[line])
            if begun < len(queries):
                begin(nearest, line)
                walkers.queries[line], walkers.depths[line], begun = begun, 0, begun + 1
                walkers.active[active] = walkers.at_nodes[at_nodes] = line
                active, at_nodes = active + _ONE, at_nodes + _ONE
        if not active:
            return visits
        for turn in range(at_nodes):
            line = walkers.at_nodes[turn]
            depth, query = walkers.depths[line], walkers.queries[line]
            totals = _box_totals(norm, nodes.boxes, walkers.paths[line, depth], queries, query)
            store(walkers.bounds, _place(walkers, line, depth), totals)
        _visit_leaves(norm, cells, nodes.order, queries, nearest, walkers, at_leaves)
        visits += np.int64(at_nodes + at_leaves)
        active, at_nodes, at_leaves, done = _pick_steps(nodes.children, nearest.reaches, walkers, active)


@helper
def _pick_steps(children: Ints, reaches: Floats, walkers: Walkers, count: np.uint64) -> tuple[np.uint64, ...]:
    """Send each active line to its node's nearest child that is within reach, or else up. Counts the four lists."""
    active = at_nodes = at_leaves = done = np.uint64(0)
    for turn in range(count):
        line = walkers.active[turn]
        depth = walkers.depths[line]
        totals = load(walkers.bounds, _place(walkers, line, depth), FAN)
        child, within = np.uint64(_nearest_lane(totals)), least(totals) <= reaches[line]
        walkers.bounds[line, depth, child] = np.inf
        step = walkers.paths[line, depth + _ONE] = children[np.uint64(walkers.paths[line, depth]), child]
        down, over = np.uint64(within & (step >= 0)), np.uint64(~within & (depth == 0))
        walkers.depths[line] = depth + down - np.uint64(~within)
        # The line is written to every list and only some move on, so there is no branch to miss.
        walkers.active[active] = walkers.at_nodes[at_nodes] = walkers.at_leaves[at_leaves] = walkers.done[done] = line
        active, done = active + _ONE - over, done + over
        at_nodes, at_leaves = at_nodes + down, at_leaves + np.uint64(within) - down
    return active, at_nodes, at_leaves, done


@helper
def _visit_leaves(
    norm: Norm, cells: Rows, order: Ints, queries: Floats, nearest: Nearest, walkers: Walkers, count: np.uint64
) -> None:
    fruitful = np.uint64(0)
    for turn in range(count):
        line = walkers.at_leaves[fruitful] = walkers.at_leaves[turn]
        start, stop = leaf_span(walkers.paths[line, walkers.depths[line] + _ONE])
        reach, query = nearest.reaches[line], walkers.queries[line]
        totals = panel_totals(norm, cells, start * queries.shape[1], stop - start, queries, query, reach)
        store(walkers.totals, np.int64(fruitful) * PANEL, totals)
        fruitful += np.uint64(bits(totals <= reach) & ((1 << (stop - start)) - 1) != 0)
    for turn in range(fruitful):
        line = walkers.at_leaves[turn]
        start, stop = leaf_span(walkers.paths[line, walkers.depths[line] + _ONE])
        offer(
            nearest,
            line,
            walkers.queries[line],
            load(walkers.totals, np.int64(turn) * PANEL, PANEL),
            order,
            start,
            stop,
        )


@helper
def _place(walkers: Walkers, line: np.uint64, depth: np.uint64) -> int:
    return int(np.int64(line) * walkers.bounds.shape[1] + np.int64(depth)) * FAN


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
