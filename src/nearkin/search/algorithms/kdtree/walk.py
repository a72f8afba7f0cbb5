"""Search the k-d tree: nearest box first, and none that is beyond the bound.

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
from nearkin.runtime.lanes import aligned, bits, convert, count_bits, first_lane, least, load, splat, store
from nearkin.runtime.threads import even_spans, run_all
from nearkin.search.algorithms.kdtree.build import FAN, Nodes, leaf_span
from nearkin.search.job import Searcher, SearchJob
from nearkin.search.kernels.collector import PANEL, TopK, begin, collector, finish, push, result
from nearkin.search.kernels.panel import add_gap, panel_totals
from nearkin.search.metrics import Norm, SearchBound

# Queries are sorted by branch, down to branches of about this size, which then stay in cache while they are needed.
_BRANCH_BYTES = 1 << 16
_MOST_LEVELS = 5  # so that a branch's number fits 16 bits, which NumPy sorts in linear time
_SORTED_CELLS = 1 << 18
# Read from FAN - child on, this is infinite for that child alone.
_VISITED = np.where(np.arange(2 * FAN) == FAN, np.inf, 0)

TRAVERSALS = 16
"""Queries under way. More would hide more waiting, and crowd the first-level cache."""


class Traversals(NamedTuple):
    """Each has a line here, as in the collector."""

    paths: Ints
    """The nodes from the root down, and then the step just picked. The traversals' paths lie end to end."""
    bounds: Floats
    """For each of those nodes, its children's totals, which are infinite once visited."""
    totals: Floats
    """Room for those of a leaf's rows, for each line."""
    queries: Ints
    cursors: Ints
    """Where in `paths` each is."""


class Tree(Searcher):
    block = 8192

    def __init__(self, norm: Norm, nodes: Nodes) -> None:
        self.norm, self.nodes = norm, nodes

    def arrange(self, job: SearchJob) -> Ints | None:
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

    def find(self, queries: Floats, bound: SearchBound, width: int, threads: int) -> tuple[Floats, Ints]:
        nearest = collector(len(queries), TRAVERSALS, bound, width)
        self.visits(queries, nearest)
        return result(nearest)

    def visits(self, queries: Floats, nearest: TopK) -> int:
        """Fill `nearest`, and count the nodes and leaves that it took."""
        steps, lines = TRAVERSALS * (self.nodes.height + 1), np.empty((2, TRAVERSALS), np.uint32)
        tables = np.zeros(steps, np.int64), aligned((steps, FAN), np.float64), aligned((TRAVERSALS, PANEL), np.float64)
        return _walk(self.norm, self.nodes.cells, self.nodes, queries, nearest, Traversals(*tables, *lines))


@kernel
def _walk(norm: Norm, cells: Rows, nodes: Nodes, queries: Floats, nearest: TopK, traversals: Traversals) -> int:
    """Sets of lines are held as bits."""
    begun = visits = active = at_nodes = at_leaves = done = 0
    while True:
        idle = ~active & (1 << TRAVERSALS) - 1
        while idle:
            line, idle = first_lane(idle), idle & idle - 1
            if done >> line & 1:
                finish(nearest, line, _at(traversals.queries, line))
            if begun < len(queries):
                begin(nearest, line)
                traversals.queries[line], traversals.cursors[line], begun = begun, line * (nodes.height + 1), begun + 1
                active, at_nodes = active | 1 << line, at_nodes | 1 << line
        if not active:
            return visits
        visits += count_bits(at_nodes | at_leaves)
        while at_nodes:
            line, at_nodes = first_lane(at_nodes), at_nodes & at_nodes - 1
            cursor = _at(traversals.cursors, line)
            totals = _box_totals(norm, nodes.boxes, traversals.paths[cursor], queries, _at(traversals.queries, line))
            store(traversals.bounds, cursor * FAN, totals)
        _visit_leaves(norm, cells, nodes.order, queries, nearest, traversals, at_leaves)
        at_nodes, at_leaves, done = _pick_steps(nodes.children, nearest.bounds, traversals, active)
        active &= ~done


@helper
def _pick_steps(children: Ints, bounds: Floats, traversals: Traversals, lines: int) -> tuple[int, int, int]:
    """Send each to its node's nearest child within the bound, or else up. Gives those at nodes, at leaves, and done."""
    at_nodes = at_leaves = done = 0
    while lines:
        line, lines = first_lane(lines), lines & lines - 1
        cursor = _at(traversals.cursors, line)
        totals, node = load(traversals.bounds, cursor * FAN, FAN), traversals.paths[cursor]
        child, within = _nearest_lane(totals), least(totals) <= bounds[line]
        store(traversals.bounds, cursor * FAN, np.maximum(totals, load(_VISITED, FAN - child, FAN)))
        step = traversals.paths[cursor + 1] = children[np.uint64(node * FAN + child)]
        down = within & (step >= 0)
        traversals.cursors[line] = cursor + down - ~within
        at_nodes, at_leaves = at_nodes | down << line, at_leaves | (within & ~down) << line
        done |= (~within & (node == 0)) << line
    return at_nodes, at_leaves, done


@helper
def _visit_leaves(
    norm: Norm, cells: Rows, order: Ints, queries: Floats, nearest: TopK, traversals: Traversals, lines: int
) -> None:
    with_hits = 0
    while lines:
        line, lines = first_lane(lines), lines & lines - 1
        start, stop = leaf_span(traversals.paths[_at(traversals.cursors, line) + 1])
        bound, query = nearest.bounds[line], _at(traversals.queries, line)
        totals = panel_totals(norm, cells, start * queries.shape[1], stop - start, queries, query, bound)
        store(traversals.totals, line * PANEL, totals)
        with_hits |= (first_lane(bits(totals <= bound) | 1 << PANEL) < stop - start) << line
    while with_hits:
        line, with_hits = first_lane(with_hits), with_hits & with_hits - 1
        start, stop = leaf_span(traversals.paths[_at(traversals.cursors, line) + 1])
        totals = load(traversals.totals, line * PANEL, PANEL)
        push(nearest, line, _at(traversals.queries, line), totals, order, start, stop)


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
    totals = splat(0.0, FAN)
    for column in range(queries.shape[1]):
        place, value = (node * queries.shape[1] + column) * 2 * FAN, queries[query, column]
        lowest, highest = convert(load(boxes, place, FAN), np.float64), load(boxes, place + FAN, FAN)
        totals = add_gap(norm, totals, np.minimum(np.maximum(lowest, value), highest) - value)
    return totals


@helper
def _nearest_lane(totals: Any) -> int:
    return first_lane(bits(totals <= least(totals)))
