"""Read each query's nearest rows from its stored cells in a sparse table of distances."""

import numpy as np

from nearkin.runtime.arrays import Flags, Floats, Ints
from nearkin.runtime.jit import kernel
from nearkin.search import costs
from nearkin.search.job import CostEstimate, Searcher, SearchJob
from nearkin.search.metrics import SearchBound
from nearkin.search.points.measured import GraphPoints, GraphQueries

# Far more than a query usually has cells, and few enough to stay in the cache.
_HASH_SLOTS = 1 << 13


def cost_estimates(points: GraphPoints, job: SearchJob) -> list[CostEstimate]:
    return [CostEstimate(0, 0, costs.COLLECT * job.k, StoredCells(points))]


class StoredCells(Searcher):
    block = 2048

    def __init__(self, points: GraphPoints) -> None:
        self.graph, self.present = points.graph, np.zeros(len(points.rows), bool)
        self.present[points.row_ids] = True

    def find(self, queries: GraphQueries, bound: SearchBound, width: int, threads: int) -> tuple[Floats, Ints]:
        positions = queries.positions
        if queries.table is None:  # the queries are training rows
            table, own_rows = self.graph, positions
        else:
            table, own_rows = queries.table, np.full_like(positions, -1)
        if _has_repeats(table.indptr, table.indices, positions, np.full(_HASH_SLOTS, -1)):
            table, positions = table[positions], np.arange(len(positions))
            table.sum_duplicates()  # which is what SciPy means by a repeated cell
        distances = np.full((width, len(positions)), np.inf)
        rows = np.zeros((width, len(positions)), np.intp)
        _insert(
            table.indptr, table.indices, table.data, positions, own_rows, self.present, bound.limit, distances, rows
        )
        return distances, rows


@kernel
def _has_repeats(starts: Ints, columns: Ints, positions: Ints, last_query: Ints) -> bool:
    """Whether a query stores a column twice. Its earlier cells are looked through only if one had the same hash."""
    for query in range(len(positions)):
        first = starts[positions[query]]
        for cell in range(first, starts[positions[query] + 1]):
            slot = columns[cell] & (_HASH_SLOTS - 1)
            if last_query[slot] == query:
                for earlier in range(first, cell):
                    if columns[earlier] == columns[cell]:
                        return True
            last_query[slot] = query
    return False


@kernel
def _insert(
    starts: Ints,
    columns: Ints,
    cells: Floats,
    positions: Ints,
    own_rows: Ints,
    present: Flags,
    limit: float,
    distances: Floats,
    rows: Ints,
) -> None:
    """An insertion sort, which takes one step a cell where they come nearest first, as they usually do."""
    for query in range(len(positions)):
        own, count = own_rows[query], 0
        if own >= 0 and present[own]:  # whatever the table says, a row is its own nearest
            distances[0, query], rows[0, query] = 0, own
            count = 1
        for cell in range(np.uint64(starts[positions[query]]), np.uint64(starts[positions[query] + 1])):
            distance, row = cells[cell], columns[cell]
            slot = min(count, len(rows) - 1)
            if row == own or not present[row] or distance > limit or distance >= distances[slot, query]:
                continue
            while slot and distances[slot - 1, query] > distance:
                distances[slot, query], rows[slot, query] = distances[slot - 1, query], rows[slot - 1, query]
                slot -= 1
            distances[slot, query], rows[slot, query] = distance, row
            count += 1
