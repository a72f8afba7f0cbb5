"""Search the k-d tree: nearest box first, and none that is out of reach.

A box's total is folded exactly as a row's is, from gaps that are no larger than any of its rows' gaps. Rounding never
reverses an order, so it is no larger than any of their totals, and needs no margin.
"""

from dataclasses import dataclass

import numpy as np

from nearkin.arrays import Floats, Ints, Rows
from nearkin.search.job import Job
from nearkin.search.kernels.collector import Nearest, empty_lists, reach
from nearkin.search.kernels.jit import kernel
from nearkin.search.kernels.lanes import bits, convert, first_lane, least, load, spread, store, with_lane
from nearkin.search.kernels.panel import add_gap, visit_panel
from nearkin.search.kernels.planting import FAN, Nodes
from nearkin.search.metrics import Fold
from nearkin.search.threads import run_all, spans

# A tree smaller than this stays in cache whatever the order of the queries.
_CACHE_BYTES = 1 << 22


@dataclass(frozen=True, eq=False)
class Tree:
    fold: Fold
    nodes: Nodes

    block = 4096

    def arrange(self, job: Job) -> Ints | None:
        """Queries in the order of the first leaf that each would visit, so that they find their leaves in cache."""
        if self.nodes.cells.nbytes < _CACHE_BYTES or job.count < len(self.nodes.edges) // 16:
            return None
        homes, unused = np.zeros(job.count, np.intp), empty_lists(1, 1, 1, 1.0)

        def find_homes(span: slice) -> None:
            self._walk(job.block(np.arange(span.start, span.stop)), unused, homes[span])

        run_all(find_homes, spans(job.count, self.block), job.threads)
        return np.argsort(homes)

    def find(self, queries: Floats, k: int, width: int, slack: float, threads: int) -> tuple[Floats, Ints]:
        nearest = empty_lists(len(queries), width, k, slack)
        self.visits(queries, nearest)
        return nearest.totals, nearest.rows

    def visits(self, queries: Floats, nearest: Nearest) -> int:
        """Fill `nearest`, and count the nodes and leaves that it took."""
        return self._walk(queries, nearest, np.empty(0, np.intp))

    def _walk(self, queries: Floats, nearest: Nearest, homes: Ints) -> int:
        path, bounds = np.empty(self.nodes.height, np.intp), np.empty((self.nodes.height, FAN))
        return _walk(self.fold, self.nodes.cells, self.nodes, queries, nearest, homes, path, bounds)


@kernel
def _walk(
    fold: Fold, cells: Rows, nodes: Nodes, queries: Floats, nearest: Nearest, homes: Ints, path: Ints, bounds: Floats
) -> int:
    """`path` holds the nodes from the root down, and `bounds` the totals of their children not yet visited."""
    width, visits = queries.shape[1], 0
    for query in range(len(queries)):
        depth, target = -1, 0
        while True:
            visits += 1
            if target >= 0:
                totals = spread(0.0, FAN)
                for column in range(width):
                    place, value = (target * width + column) * 2 * FAN, spread(queries[query, column], FAN)
                    below = convert(load(nodes.boxes, place, FAN), np.float64) - value
                    above = value - load(nodes.boxes, place + FAN, FAN)
                    totals = add_gap(fold, totals, np.maximum(np.maximum(below, above), 0.0))
                depth += 1
                path[depth] = target
                store(bounds, depth * FAN, totals)
            elif len(homes):
                homes[query] = ~target
                break
            else:
                start, stop = nodes.edges[~target], nodes.edges[~target + 1]
                visit_panel(fold, cells, start * width, nodes.order, start, stop, queries, query, nearest)

            limit = reach(nearest, 0 if len(homes) else query)
            while depth >= 0 and not bits(load(bounds, depth * FAN, FAN) <= limit):
                depth -= 1
            if depth < 0:
                break
            totals = load(bounds, depth * FAN, FAN)
            child = first_lane(bits(totals <= least(totals)))
            store(bounds, depth * FAN, with_lane(totals, child, np.inf))
            target = nodes.children[path[depth], child]
    return visits
