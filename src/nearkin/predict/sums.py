"""Sums over tied rows that come out the same however the rows are ordered or grouped.

This is reproducible summation, after Demmel and Nguyen. Each number is cut into limbs that add up to it. One limb is,
in every row, a multiple of one power of two with so few bits that no sum over rows is rounded. So a row can also be
taken out of a total exactly.
"""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from nearkin.predict.neighborhood import pool_ties
from nearkin.runtime.arrays import Floats, Ints
from nearkin.search import Copies, NeighborBlock

if TYPE_CHECKING:
    from nearkin.predict.kernels import Limbs

# Those of float64.
_MANTISSA_BITS, _SMALLEST_EXPONENT = 53, -1074


class RowSums:
    """Numbers for each training row, shaped (row, column), ready to be added up for each slot of a block."""

    def __init__(self, numbers: Floats) -> None:
        self.numbers = numbers
        self._tables: dict[bool, Limbs] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_tables": {}}  # like the index's own tables, these are built again

    def by_slot(self, found: NeighborBlock, *, pooled: bool = False) -> Floats:
        """Shaped (slot, query, column), without the query's own row. If `pooled`, tied slots are added up too."""
        filled = found.counts > 0
        needs_limbs = found.copies is not None or (pooled and (found.distances[1:] == found.distances[:-1]).any())
        if not needs_limbs:
            return self.numbers.take(found.rows, axis=0) * filled[..., None]
        limbs = self._limbs(found.rows)
        with np.errstate(over="ignore", invalid="ignore"):
            if found.copies:
                tables = self.tables(found.copies)
                grouped = found.copies.sizes.take(found.rows) > 1
                limbs[grouped] = tables.totals[tables.places[found.rows[grouped]]]
                if found.self_rows is not None:
                    limbs -= found.holds_self[..., None, None] * self._limbs(found.self_rows)
            limbs[~filled] = 0
            if pooled:
                limbs = pool_ties(limbs, found.distances)
            smallest_first = np.moveaxis(limbs, -1, 0)[::-1]
            return sum(smallest_first, np.zeros(limbs.shape[:-1]))

    def tables(self, copies: Copies | None) -> "Limbs":
        """What the kernels read, with the totals for each group of copies. It loads Numba."""
        if (tables := self._tables.get(bool(copies))) is None:
            from nearkin.predict.kernels import Limbs, sum_copies

            totals = np.zeros((np.count_nonzero(copies.sizes > 1) if copies else 0, *self.units.shape))
            tables = Limbs(self.numbers, self.units, np.zeros(len(self.numbers), np.int32), totals)
            if copies:
                sum_copies(copies.first, copies.sizes, tables)
            self._tables[bool(copies)] = tables
        return tables

    @cached_property
    def units(self) -> Floats:
        """The power of two of each limb, shaped (column, limb), from the largest number's first bit to the last bit."""
        bits = _MANTISSA_BITS - len(self.numbers).bit_length()  # of one limb, which leaves room to add up every row
        sizes = np.abs(self.numbers.T, order="C")
        largest = sizes.max(axis=1)
        # Positive floats sort as their bit patterns do. Less 1, a zero's pattern wraps round to the greatest.
        patterns = sizes.view(np.uint64)
        patterns -= 1
        smallest_nonzero = (patterns.min(axis=1) + 1).view(np.float64)
        top = np.frexp(largest)[1]
        bottom = np.frexp(smallest_nonzero)[1] - _MANTISSA_BITS
        steps = np.arange(bits, (top - bottom).max() + bits, bits)
        return np.ldexp(1.0, np.maximum(top[:, None] - steps, _SMALLEST_EXPONENT))

    def _limbs(self, rows: Ints) -> Floats:
        """Shaped as `rows`, and then (column, limb)."""
        rest, limbs = self.numbers.take(rows, axis=0), []
        for unit in self.units.T:
            limbs.append(np.trunc(rest / unit) * unit)
            rest -= limbs[-1]
        return np.stack(limbs, axis=-1)
