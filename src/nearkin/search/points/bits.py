"""Rows of zeros and ones, packed 64 to a word, under the Hamming or the Jaccard distance."""

from typing import Any

import numpy as np

from nearkin.runtime.arrays import Flags, Floats, Ints
from nearkin.search.metrics import BitCount
from nearkin.search.points.base import Batch, Points
from nearkin.search.rows import NEW, TRAINING, as_table, check_cells, check_width, is_sparse

_BITS_IN_BYTE = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1).sum(axis=1, dtype=np.uint8)


class BitPoints(Points):
    """A query is two rows of words: its bits, and the columns in which it differs from every row, being neither."""

    metric: BitCount

    def __init__(self, table: Any, present: Flags | None, metric: BitCount) -> None:
        check_cells(table, TRAINING)
        self.width = table.shape[1]
        super().__init__(_packed(table != 0), present, metric)

    @property
    def given(self) -> Any:
        return np.unpackbits(self.rows.view(np.uint8), axis=1, count=self.width).view(bool)

    def checked(self, queries: Any) -> Any:
        table = as_table(queries, NEW)
        check_width(table, self.width)
        check_cells(table, NEW)
        return table

    def take(self, table: Any, positions: Ints) -> Any:
        if table is None:
            return np.stack([self.rows[positions], 0 * self.rows[positions]], axis=1)
        block = table[positions].toarray() if is_sparse(table) else table[positions]
        return np.stack([_packed(block != 0), _packed((block != 0) & (block != 1) & (not self.metric.jaccard))], axis=1)

    def totals(self, queries: Any) -> Floats:
        differing, union = np.zeros((2, len(queries), len(self.row_ids)))
        for theirs, (own, neither) in zip(
            self.rows[self.row_ids].T, queries.transpose(2, 1, 0)[..., None], strict=True
        ):
            differing += _count((theirs ^ own) | neither)
            union += _count(theirs | own) if self.metric.jaccard else 0
        return differing / (union.clip(1) if self.metric.jaccard else self.width)

    def distances(self, batch: Batch, totals: Floats, rows: Ints, kth: Floats | None) -> tuple[Floats, Ints]:
        return totals, rows


def _packed(flags: Flags) -> Ints:
    octets = np.packbits(flags, axis=1)
    return np.ascontiguousarray(np.pad(octets, ((0, 0), (0, -octets.shape[1] % 8)))).view(np.uint64)


def _count(words: Ints) -> Ints:
    return _BITS_IN_BYTE[np.ascontiguousarray(words)[..., None].view(np.uint8)].sum(axis=-1)
