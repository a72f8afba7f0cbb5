"""Rows under a metric from elsewhere, which checks and measures them itself."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from nearkin.runtime.arrays import Flags, Floats, Ints
from nearkin.search.points.base import Batch, Points
from nearkin.search.rows import is_sparse

Measure: TypeAlias = Callable[[Any], Floats]
"""Queries to distances shaped (query, row). Several threads call it at once."""

DistanceFunction: TypeAlias = Callable[[Any], Measure]
"""A metric from elsewhere: training rows to their `Measure`."""


class MeasuredPoints(Points):
    def __init__(self, rows: Any, present: Flags | None, function: DistanceFunction) -> None:
        super().__init__(rows, present)
        self._measure = function(rows if present is None else rows[self.row_ids])

    def checked(self, queries: Any) -> Any:
        return queries.tocsr() if is_sparse(queries) else queries

    def take(self, table: Any, positions: Ints) -> Any:
        block = (self.rows if table is None else table)[positions]
        dense = not is_sparse(self.rows) and self.rows.ndim == 2
        return (block.toarray() if dense and is_sparse(block) else block), (positions if table is None else None)

    def totals(self, queries: Any) -> Floats:
        block, self_rows = queries
        distances = self._measure(block)
        if self_rows is not None:  # whatever the metric says, a row is its own nearest
            columns = np.searchsorted(self.row_ids, self_rows).clip(max=len(self.row_ids) - 1)
            held = np.flatnonzero(self.row_ids[columns] == self_rows)
            distances[held, columns[held]] = 0
        return distances

    def distances(self, batch: Batch, totals: Floats, rows: Ints, kth: Floats | None) -> tuple[Floats, Ints]:
        if kth is not None and not np.isfinite(kth).all():
            raise ValueError("the metric gave a query too few finite distances")
        return totals, rows


class GraphQueries(NamedTuple):
    table: Any
    """None if the queries are training rows."""
    positions: Ints


class GraphPoints(MeasuredPoints):
    """Rows that are known by their numbers in a sparse table of distances. Only its stored cells are searched."""

    def __init__(self, rows: Any, present: Flags | None, function: DistanceFunction, graph: Any) -> None:
        super().__init__(rows, present, function)
        self.graph = graph

    def take(self, table: Any, positions: Ints) -> GraphQueries:
        return GraphQueries(table, positions)

    def totals(self, queries: GraphQueries) -> Floats:
        return super().totals(super().take(*queries))
