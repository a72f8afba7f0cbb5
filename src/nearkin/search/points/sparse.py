"""Rows of a sparse table. Their distances equal, to the bit, those of their dense form."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array

from nearkin.runtime.arrays import Flags, Floats, Ints
from nearkin.search.kernels.compressed import Compressed
from nearkin.search.metrics import L2, SMALLEST_TOTAL, Metric
from nearkin.search.points.base import Batch, Points
from nearkin.search.rows import NEW, TRAINING, as_table, check_cells, check_width


class SparsePoints(Points):
    def __init__(self, table: Any, present: Flags | None, metric: Metric) -> None:
        self.metric = metric
        super().__init__(self._prepared(table, TRAINING), present, metric)
        self.cells = Compressed.of(self.rows)

    def checked(self, queries: Any) -> Any:
        table = as_table(queries, NEW)
        check_width(table, self.rows.shape[1])
        return self._prepared(table, NEW)

    def take(self, table: Any, positions: Ints) -> Any:
        return (self.rows if table is None else table)[positions]

    def totals(self, queries: Any) -> Floats:
        return self.cells.totals(self.metric.norm, self.row_ids, Compressed.of(queries))

    def distances(self, batch: Batch, totals: Floats, rows: Ints, kth: Floats | None) -> tuple[Floats, Ints]:
        slot, query = np.nonzero(totals < SMALLEST_TOTAL)
        underflow = self.metric.norm.power > 1 and self.cells.any_differs(
            rows[slot, query], Compressed.of(batch.queries), query
        )
        self.metric.require_range(kth, underflow)
        return self.metric.finish(totals), rows

    def zeros(self, queries: Any) -> Flags | None:
        zero = np.diff(queries.indptr) == 0
        return zero if self.metric.cosine and zero.any() else None

    def _prepared(self, table: Any, name: str) -> Any:
        """A copy in float64 that stores no zero. Under cosine it is what `unit_rows` makes of the dense form."""
        check_cells(table, name)
        rows = csr_array(table, dtype=np.float64, copy=True)
        rows.eliminate_zeros()
        if self.metric.cosine:
            lengths = np.diff(rows.indptr)
            filled = lengths > 0
            rows.data /= np.repeat(np.maximum.reduceat(np.abs(rows.data), rows.indptr[:-1][filled]), lengths[filled])
            rows.data /= np.repeat(np.sqrt(Compressed.of(rows).from_origin(L2())), lengths)
        return rows
