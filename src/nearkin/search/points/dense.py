"""Rows of an array."""

from typing import Any, Self

import numpy as np

from nearkin.runtime.arrays import Flags, Floats, Ints
from nearkin.runtime.sharing import for_kernels
from nearkin.runtime.threads import spans
from nearkin.search.metrics import SMALLEST_TOTAL, Metric
from nearkin.search.pairwise import BLOCK_PAIRS, totals_between
from nearkin.search.points.base import Batch, Points
from nearkin.search.rows import (
    NEW,
    TRAINING,
    as_table,
    check_cells,
    check_width,
    checked_copy,
    is_same_table,
    is_sparse,
    unit_rows,
)


class DensePoints(Points):
    def __init__(self, table: Any, present: Flags | None, metric: Metric) -> None:
        super().__init__(checked_copy(table, TRAINING, metric.cosine), present, metric)

    def checked(self, queries: Any) -> Any:
        table = as_table(queries, NEW)
        check_width(table, self.given.shape[1])
        check_cells(table, NEW)
        return table

    def are(self, table: Any) -> bool:
        # Rows that are held at length 1 would be scaled again, and a transformed query need not lie on its row.
        is_as_given = not self.metric.cosine and self.given is self.rows
        return is_as_given and is_same_table(table, self.rows)

    def take(self, table: Any, positions: Ints) -> Any:
        if table is None:
            return np.asarray(self.rows.take(positions, axis=0), np.float64)
        if is_sparse(table):
            block = table[positions].toarray()
        else:
            # `take` is the quicker, but would first copy the whole of a table that is not contiguous.
            block = table.take(positions, axis=0) if table.flags.c_contiguous else table[positions]
        return np.ascontiguousarray(unit_rows(block) if self.metric.cosine else block, np.float64)

    def totals(self, queries: Any) -> Floats:
        return totals_between(self.metric.norm, queries, self.rows, self.row_ids)

    def distances(self, batch: Batch, totals: Floats, rows: Ints, kth: Floats | None) -> tuple[Floats, Ints]:
        underflow = totals[0].min() < SMALLEST_TOTAL and self._can_underflow(batch)
        self.metric.require_range(kth, underflow and self._any_differs(batch.queries, rows, totals < SMALLEST_TOTAL))
        return self.metric.finish(totals), rows

    def zeros(self, queries: Any) -> Flags | None:
        if not self.metric.cosine:
            return None
        zero = queries[:, 0] == 0
        zero[zero] = ~queries[zero].any(axis=1)
        return zero if zero.any() else None

    def distinct(self) -> Self:
        self.rows = for_kernels(np.require(self.rows, requirements=["C", "A"]))  # joblib's workers get it read-only
        return self._without_copies()

    def _without_copies(self) -> Self:
        from nearkin.search.kernels.identical_rows import find_copies

        points = object.__new__(type(self))
        vars(points).update(vars(self))
        points.row_ids = np.require(self.row_ids, requirements="W")
        present = np.union1d(self.row_ids, self.zero_rows) if len(self.zero_rows) else points.row_ids
        if found := find_copies(self.given, present):
            points.copies, points.row_ids = found
            if len(self.zero_rows):
                points.zero_rows = self.zero_rows[:1]
                points.row_ids = points.row_ids[points.row_ids != self.zero_rows[0]]
        return points

    def _can_underflow(self, batch: Batch) -> bool:
        """Not with no power to raise gaps to, nor with those between float32 values squared."""
        narrow = self.rows.itemsize <= 4 and (batch.table is None or np.can_cast(batch.table.dtype, np.float32))
        return self.metric.norm.power > (2 if narrow and not self.metric.cosine else 1)

    def _any_differs(self, queries: Floats, rows: Ints, among: Flags) -> bool:
        """Whether the row in any of the marked slots differs from its query."""
        slot, query = np.divmod(np.flatnonzero(among), among.shape[1])
        return any(
            (self.rows.take(rows[slot[span], query[span]], axis=0) != queries.take(query[span], axis=0)).any()
            for span in spans(len(slot), max(1, BLOCK_PAIRS // queries.shape[1]))
        )
