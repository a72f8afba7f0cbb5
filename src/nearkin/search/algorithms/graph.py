"""Read each query's nearest rows from its stored cells in a sparse table of distances."""

import numpy as np

from nearkin.runtime.arrays import Flags, Floats, Ints
from nearkin.runtime.jit import kernel
from nearkin.search import costs
from nearkin.search.job import CostEstimate, Searcher, SearchJob
from nearkin.search.metrics import SearchBound
from nearkin.search.points.measured import GraphPoints, GraphQueries


def cost_estimates(points: GraphPoints, job: SearchJob) -> list[CostEstimate]:
    return [CostEstimate(0, 0, costs.COLLECT * job.k, StoredCells(points))]


class StoredCells(Searcher):
    block = 2048

    def __init__(self, points: GraphPoints) -> None:
        self.graph, self.present = points.graph, np.zeros(len(points.rows), bool)
        self.present[points.row_ids] = True

    def find(self, queries: GraphQueries, bound: SearchBound, width: int, threads: int) -> tuple[Floats, Ints]:
        table, positions = self.graph if queries.table is None else queries.table, queries.positions
        distances, rows = np.full((width, len(positions)), np.inf), np.zeros((width, len(positions)), np.intp)
        cells = table.indptr, table.indices, table.data
        _insert(*cells, positions, queries.table is None, self.present, bound.limit, distances, rows)
        return distances, rows


@kernel
def _insert(
    starts: Ints,
    columns: Ints,
    cells: Floats,
    positions: Ints,
    are_training_rows: bool,
    present: Flags,
    limit: float,
    distances: Floats,
    rows: Ints,
) -> None:
    """An insertion sort, which takes one step a cell where they come nearest first, as they usually do."""
    for query in range(len(positions)):
        own, count = positions[query] if are_training_rows else -1, 0
        if are_training_rows and present[own]:  # whatever the table says, a row is its own nearest
            distances[0, query], rows[0, query], count = 0, own, 1
        for cell in range(np.uint64(starts[positions[query]]), np.uint64(starts[positions[query] + 1])):
            distance, row, slot = cells[cell], columns[cell], min(count, len(rows) - 1)
            if row == own or not present[row] or distance > limit or distance >= distances[slot, query]:
                continue
            while slot and distances[slot - 1, query] > distance:
                distances[slot, query], rows[slot, query] = distances[slot - 1, query], rows[slot - 1, query]
                slot -= 1
            distances[slot, query], rows[slot, query], count = distance, row, count + 1
