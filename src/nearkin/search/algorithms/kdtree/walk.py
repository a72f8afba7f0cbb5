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
from nearkin.runtime.lanes import aligned, bits, convert, count_bits, first_lane, least, load, spread, store
from nearkin.runtime.threads import even_spans, run_all
from nearkin.search.algorithms.kdtree.build import FAN, Nodes, leaf_span
from nearkin.search.job import Finder, Job
from nearkin.search.kernels.collector import PANEL, Nearest, begin, collector, finish, offer, result
from nearkin.search.kernels.panel import add_gap, panel_totals
from nearkin.search.metrics import Norm, Reach

# Queries are sorted by branch, down to branches of about this size, which then stay in cache while they are needed.
_BRANCH_BYTES = 1 << 16
_MOST_LEVELS = 5  # so that a branch's number fits 16 bits, which NumPy sorts in linear time
_SORTED_CELLS = 1 << 18
# Read from FAN - child on, this is infinite for that child alone.
_VISITED = np.where(np.arange(2 * FAN) == FAN, np.inf, 0)

WALKERS = 16
"""Queries under way. More would hide more waiting, and crowd the first-level cache."""


class Walkers(NamedTuple):
    """Each has a line here, as in the collector."""

    paths: Ints
    """The nodes from the root down, and then the step just picked. The walkers' paths lie end to end."""
    bounds: Floats
    """For each of those nodes, its children's totals, which are infinite once visited."""
    totals: Floats
    """Room for those of a leaf's rows, for each line."""
    queries: Ints
    cursors: Ints
    """Where in `paths` each is."""


class Tree(Finder):
    block = 8192

    def __init__(self, norm: Norm, nodes: Nodes) -> None:
        self.norm, self.nodes = norm, nodes

    def arrange(self, job: Job) -> Ints | None:
        """The queries in the order of the branch that each would go down first."""
        branches = self.nodes.cells.nbytes / _BRANCH_BYTES
        if branches < FAN or job.count < branches:
            return None
        levels, homes = min(_MOST_LEVELS, math.ceil(math.log(branches, FAN))), np.zeros(job.count, np.uint16)

        def find_homes(span: slice) -> None:
            queries = job.batch(np.arange(span.start, span.stop)).queries
            roots = np.zeros(len(queries), np.intp)
            _descend(self.norm, self.nodes.boxes, self.nodes.children, queries, levels, roots, homes[span])

        run_all(find_homes, even_spans(job.count, 1 + _SORTED_CELLS // (8 + self.nodes.boxes.shape[1])))
        return np.argsort(homes, kind="stable")

    def find(self, queries: Floats, reach: Reach, width: int, threads: int) -> tuple[Floats, Ints]:
        nearest = collector(len(queries), WALKERS, reach, width)
        self.visits(queries, nearest)
        return result(nearest)

    def visits(self, queries: Floats, nearest: Nearest) -> int:
        """Fill `nearest`, and count the nodes and leaves that it took."""
        steps, lines = WALKERS * (self.nodes.height + 1), np.empty((2, WALKERS), np.uint32)
        tables = np.zeros(steps, np.int64), aligned((steps, FAN), np.float64), aligned((WALKERS, PANEL), np.float64)
        return _walk(self.norm, self.nodes.cells, self.nodes, queries, nearest, Walkers(*tables, *lines))


@kernel
def _walk(norm: Norm, cells: Rows, nodes: Nodes, queries: Floats, nearest: Nearest, walkers: Walkers) -> int:
    """Sets of lines are held as bits."""
    begun = visits = active = at_nodes = at_leaves = done = 0
    while True:
        idle = ~active & (1 << WALKERS) - 1
        while idle:
            line, idle = first_lane(idle), idle & idle - 1
            if done >> line & 1:
                finish(nearest, line, _at(walkers.queries, line))
            if begun < len(queries):
                begin(nearest, line)
                walkers.queries[line], walkers.cursors[line], begun = begun, line * (nodes.height + 1), begun + 1
                active, at_nodes = active | 1 << line, at_nodes | 1 << line
        if not active:
            return visits
        visits += count_bits(at_nodes | at_leaves)
        while at_nodes:
            line, at_nodes = first_lane(at_nodes), at_nodes & at_nodes - 1
            cursor = _at(walkers.cursors, line)
            totals = _box_totals(norm, nodes.boxes, walkers.paths[cursor], queries, _at(walkers.queries, line))
            store(walkers.bounds, cursor * FAN, totals)
        _visit_leaves(norm, cells, nodes.order, queries, nearest, walkers, at_leaves)
        at_nodes, at_leaves, done = _pick_steps(nodes.children, nearest.reaches, walkers, active)
        active &= ~done


@helper
def _pick_steps(children: Ints, reaches: Floats, walkers: Walkers, lines: int) -> tuple[int, int, int]:
    """Send each to its node's nearest child within reach, or else up. Gives those at nodes, at leaves, and done."""
    at_nodes = at_leaves = done = 0
    while lines:
        line, lines = first_lane(lines), lines & lines - 1
        cursor = _at(walkers.cursors, line)
        totals, node = load(walkers.bounds, cursor * FAN, FAN), walkers.paths[cursor]
        child, within = _nearest_lane(totals), least(totals) <= reaches[line]
        store(walkers.bounds, cursor * FAN, np.maximum(totals, load(_VISITED, FAN - child, FAN)))
        step = walkers.paths[cursor + 1] = children[np.uint64(node * FAN + child)]
        down = within & (step >= 0)
        walkers.cursors[line] = cursor + down - ~within
        at_nodes, at_leaves = at_nodes | down << line, at_leaves | (within & ~down) << line
        done |= (~within & (node == 0)) << line
    return at_nodes, at_leaves, done


@helper
def _visit_leaves(
    norm: Norm, cells: Rows, order: Ints, queries: Floats, nearest: Nearest, walkers: Walkers, lines: int
) -> None:
    fruitful = 0
    while lines:
        line, lines = first_lane(lines), lines & lines - 1
        start, stop = leaf_span(walkers.paths[_at(walkers.cursors, line) + 1])
        reach, query = nearest.reaches[line], _at(walkers.queries, line)
        totals = panel_totals(norm, cells, start * queries.shape[1], stop - start, queries, query, reach)
        store(walkers.totals, line * PANEL, totals)
        fruitful |= (first_lane(bits(totals <= reach) | 1 << PANEL) < stop - start) << line
    while fruitful:
        line, fruitful = first_lane(fruitful), fruitful & fruitful - 1
        start, stop = leaf_span(walkers.paths[_at(walkers.cursors, line) + 1])
        totals = load(walkers.totals, line * PANEL, PANEL)
        offer(nearest, line, _at(walkers.queries, line), totals, order, start, stop)


@helper
def _at(unsigned: Ints, line: int) -> int:
    """LLVM can see that this is not negative, and drops Numba's allowance for counting from the end."""
    return int(np.int64(unsigned[line]))


@kernel
def _descend(norm: Norm, boxes: Rows, children: Ints, queries: Floats, levels: int, nodes: Ints, homes: Ints) -> None:
    """Number each query's branch by the children taken on the way to it. `nodes` and `homes` come as zeros."""
    for _ in range(levels):
        for query in range(len(queries)):
            child = _nearest_lane(_box_totals(norm, boxes, nodes[query], queries, query))
            step = children[np.uint64(nodes[query] * FAN + child)]
            nodes[query], homes[query] = step if step > 0 else nodes[query], homes[query] * FAN + child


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
