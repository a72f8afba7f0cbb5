"""Sums over tied rows that come out the same however the rows are ordered or grouped."""

from functools import cached_property

import numpy as np

from nearkin.predict.poll import pool_ties
from nearkin.runtime.arrays import Floats
from nearkin.search import NeighborBlock


class RowSums:
    """Numbers for each training row, shaped (row, column), ready to be added up for each slot of a block."""

    def __init__(self, numbers: Floats) -> None:
        self.numbers = numbers
        self._group_limbs: Floats | None = None

    def by_slot(self, found: NeighborBlock, *, pooled: bool = False) -> Floats:
        """Shaped (slot, query, column), without the query's own row. If `pooled`, tied slots are added up too."""
        filled = found.counts > 0
        if found.copies is None and not (pooled and (found.distances[1:] == found.distances[:-1])[filled[1:]].any()):
            return self.numbers.take(found.rows, axis=0) * filled[..., None]
        limbs = self.slot_limbs(found).take(found.rows, axis=0)
        if found.self_rows is not None:
            limbs -= found.holds_self[..., None, None] * self.limbs[found.self_rows]
        limbs[~filled] = 0
        limbs = pool_ties(limbs, found.distances) if pooled else limbs
        return sum(np.moveaxis(limbs, -1, 0), np.zeros(limbs.shape[:-1]))

    def slot_limbs(self, found: NeighborBlock) -> Floats:
        """The limbs of what each row stands for in a slot: itself, or its whole group of copies."""
        if found.copies is None:
            return self.limbs
        if self._group_limbs is None:
            first, count = found.copies.first, len(self.limbs)
            totals = [np.bincount(first, limb, count) for limb in self.limbs.reshape(count, -1).T]
            self._group_limbs = np.column_stack(totals).reshape(self.limbs.shape)
        return self._group_limbs

    @cached_property
    def limbs(self) -> Floats:
        """Each number cut into a few that add up to it, shaped (row, column, limb), the smallest limb first.

        One limb is, in every row, a multiple of one power of two with so few bits that no sum over rows is rounded.
        This is reproducible summation, after Demmel and Nguyen. It also lets a row be taken out of a total exactly.
        """
        bits, rest, limbs = 53 - len(self.numbers).bit_length(), self.numbers.T.copy(), []
        while (largest := np.abs(rest).max(axis=1, keepdims=True)).any() or not limbs:
            unit = np.ldexp(1.0, np.maximum(np.frexp(largest)[1] - bits, -1074))
            limbs.append(np.trunc(rest / unit) * unit)
            rest -= limbs[-1]
        return np.stack([limb.T for limb in reversed(limbs)], axis=-1)
