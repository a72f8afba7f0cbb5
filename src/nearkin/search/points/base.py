"""What the driver asks of the training rows, whatever their form."""

from typing import Any, NamedTuple, Self

import numpy as np

from nearkin.runtime.arrays import Flags, Floats, Ints
from nearkin.search.block import Copies
from nearkin.search.metrics import L1, Metric, SearchBound
from nearkin.search.pairwise import collect


class Batch(NamedTuple):
    """Some of a job's queries."""

    table: Any
    """All of them, or None if they are training rows."""
    positions: Ints
    queries: Any
    """Those at `positions`, as the algorithms take them."""


class Points:
    copies: Copies | None = None

    def __init__(self, rows: Any, present: Flags | None, metric: Metric | None = None) -> None:
        self.rows, self.metric = rows, metric or Metric(L1())
        everyone = np.arange(rows.shape[0], dtype=np.uint32)
        self.row_ids: Ints = everyone if present is None else everyone[present]
        """The rows that algorithms search."""
        self.zero_rows: Ints = everyone[:0]
        """Under cosine, present rows that have no direction. They are kept out of `row_ids`."""
        if (zero := self.zeros(rows)) is not None:
            zero = zero[self.row_ids]
            self.row_ids, self.zero_rows = self.row_ids[~zero], self.row_ids[zero]

    @property
    def size(self) -> int:
        """How many rows are present."""
        return len(self.row_ids) + len(self.zero_rows)

    @property
    def given(self) -> Any:
        """The rows in the terms in which queries come."""
        return self.rows

    def checked(self, queries: Any) -> Any:
        """New rows as a table that `take` can read."""
        return queries

    def are(self, table: Any) -> bool:
        """Whether a checked table is the training rows again, and would be searched with the same bits."""
        return False

    def take(self, table: Any, positions: Ints) -> Any:
        """Some of a checked table's rows, or with None of the training rows, as the algorithms take them."""
        raise NotImplementedError

    def totals(self, queries: Any) -> Floats:
        """To every row, shaped (query, row id)."""
        raise NotImplementedError

    def nearest(self, queries: Any, bound: SearchBound) -> tuple[Floats, Ints]:
        """By measuring every pair: sorted totals and their rows, shaped (slot, query)."""
        totals, columns = collect(self.totals(queries), bound)
        return totals, self.row_ids[columns].astype(np.intp)

    def distances(self, batch: Batch, totals: Floats, rows: Ints, kth: Floats | None) -> tuple[Floats, Ints]:
        """Sorted distances and their rows, from sorted totals shaped (slot, query). Refuses what is out of range."""
        raise NotImplementedError

    def zeros(self, queries: Any) -> Flags | None:
        """Under cosine, which rows have no direction, if any."""
        return None

    def distinct(self) -> Self:
        """The same, holding identical rows once if that is worth it. It may load Numba."""
        return self
