"""A guide as it is stored and used: boosted trees as plain tables, which NumPy alone can evaluate.

Each input is cut into at most 256 bins, so a split is a set of bins. A tree has at most 16 leaves, so a set of leaves
is 16 bits. For each bin of each input, a table has the leaves of every tree that the bin leaves possible. A row's
leaves are the AND of its bins' lines, and no tree is ever walked. This is the idea of QuickScorer.
"""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from nearkin.encode import Encoder, Features
from nearkin.encode.block import Guided
from nearkin.runtime import kernels_are_loaded
from nearkin.runtime.arrays import Floats, Ints
from nearkin.runtime.threads import run_all, spans

BINS, LEAVES = 256, 16
MISSING = BINS - 1
"""The bin of a missing cell."""
MOST_INPUTS, MOST_TREES = 100, 4096

# Rows times trees times inputs evaluated at a time: more would leave the cache, fewer would pay NumPy's cost per call
# too often.
_BLOCK_CELLS = 1 << 20
# Once Numba is loaded, so many are worth a kernel.
_COMPILED_CELLS = 1 << 21
# A category of fewer rows shares one bin with the unseen.
_SMALLEST_CATEGORY = 5


@dataclass(frozen=True, eq=False)
class Input:
    """One column, or one of the scores that a text's encoder gives it, cut into bins."""

    column: int
    score: int | None
    cuts: Floats
    """A number's bin counts the cuts below it. A category at `cuts[i]` is in bin i + 1, and others are in 0."""

    @classmethod
    def fit(cls, features: Features, encoders: tuple[Encoder, ...], column: int, score: int | None) -> Self:
        uncut = cls(column, score, np.empty(0))
        values = uncut._values(features, encoders)
        distinct, counts = np.unique(values[~np.isnan(values)] + 0.0, return_counts=True)
        if features.categorical[column]:
            commonest = np.argsort(-counts, kind="stable")[: MISSING - 2]
            return replace(uncut, cuts=np.sort(distinct[commonest[counts[commonest] >= _SMALLEST_CATEGORY]]))
        after = np.arange(len(distinct) - 1)
        if len(distinct) > MISSING:
            # Half by rank and half by distinct value, so that a mass of zeros cannot take all the bins.
            shares = (np.cumsum(counts) / counts.sum() + np.arange(1, len(counts) + 1) / len(counts)) / 2
            after = np.unique(np.searchsorted(shares, np.arange(1, MISSING) / MISSING).clip(max=len(distinct) - 2))
        return replace(uncut, cuts=np.unique(distinct[after] / 2 + distinct[after + 1] / 2))

    def bins(self, features: Features, encoders: tuple[Encoder, ...]) -> Ints:
        values = self._values(features, encoders)
        bins = self.cuts.searchsorted(values)
        if features.categorical[self.column]:
            after = self.cuts.searchsorted(values, "right")
            bins = after * (after > bins)
        bins[np.isnan(values)] = MISSING
        return bins

    def suits(self, encoders: tuple[Encoder, ...]) -> bool:
        if not 0 <= self.column < len(encoders):
            return False
        encoder = encoders[self.column]
        return self.score is None or (isinstance(encoder, Guided) and 0 <= self.score < encoder.widths[-1])

    def is_sound(self) -> bool:
        return self.cuts.ndim == 1 and len(self.cuts) < MISSING and bool((self.cuts[1:] > self.cuts[:-1]).all())

    def _values(self, features: Features, encoders: tuple[Encoder, ...]) -> Floats:
        if self.score is None:
            return features.column(self.column)
        encoder = encoders[self.column]
        assert isinstance(encoder, Guided)
        return encoder.scores(features, self.column)[:, self.score].astype(np.float64)


@dataclass(frozen=True, eq=False)
class Guide:
    """Several fits, each of which left some rows out. The tables' first axes are (fit, score, round)."""

    inputs: tuple[Input, ...]
    tested: NDArray[np.uint8]
    """For each split, its input."""
    goes_left: NDArray[np.uint8]
    """For each split, a bit for each bin."""
    sides: NDArray[np.uint16]
    """For each split, the leaves to its left and those to its right. A small tree's spare splits have none."""
    values: NDArray[np.int16]
    """For each leaf. Sums of whole numbers do not depend on their order."""
    unit: float

    @property
    def width(self) -> int:
        """How many scores a row gets."""
        return int(self.values.shape[1])

    def scores(self, features: Features, encoders: tuple[Encoder, ...], fit: int | None = None) -> Floats:
        """Shaped (row, score): one fit's, or the mean of all."""
        values, (table, tested, starts) = self.values if fit is None else self.values[fit : fit + 1], self._table
        trees, first = values.size // LEAVES, (fit or 0) * values.size // LEAVES
        lines, totals = np.empty((len(features), len(tested)), np.uint16), np.zeros((len(features), self.width), int)
        for column, at in enumerate(tested):
            lines[:, column] = self.inputs[at].bins(features, encoders)
        np.minimum(lines + starts[:-1], starts[1:] - 1, out=lines)

        def add_up(span: slice) -> None:
            possible: NDArray[np.uint16] = np.bitwise_and.reduce(table[lines[span].T, first : first + trees])
            leaves = _lowest_bits().take(possible)
            leaves += np.arange(0, values.size, LEAVES, dtype=np.uint16)
            totals[span] = values.take(leaves).reshape(-1, *values.shape[:3]).sum(axis=(1, 3), dtype=np.int32)

        def add_up_compiled(span: slice) -> None:
            from nearkin.fitted.leaf_sums import add_leaves

            add_leaves(table, first, lines[span], np.array(values, order="C"), np.empty(trees, np.uint16), totals[span])

        if kernels_are_loaded() and len(features) * trees >= _COMPILED_CELLS:
            run_all(add_up_compiled, spans(len(features), 1 + _COMPILED_CELLS // trees))
        else:
            run_all(add_up, spans(len(features), 1 + _BLOCK_CELLS // (trees * len(tested))))
        return totals * (self.unit / len(values))

    def without_row(self, features: Features, encoders: tuple[Encoder, ...], held_out: Floats) -> Self:
        """Only the fit that left a training row out, which is the one that gave it its `held_out` scores."""
        for fit in range(len(self.values)):
            if np.allclose(self.scores(features, encoders, fit)[0], held_out, rtol=1e-9, atol=0):
                tables = {
                    name: getattr(self, name)[fit : fit + 1] for name in ("tested", "goes_left", "sides", "values")
                }
                return replace(self, **tables)
        return self  # the row was added later, and no fit has seen it

    @cached_property
    def _table(self) -> tuple[NDArray[np.uint16], list[int], NDArray[np.uint16]]:
        """Shaped (line, tree); the tested inputs; and where each one's lines start: its bins, then the missing cell."""
        tested, sides = self.tested.ravel(), self.sides.reshape(-1, 2)
        tables: list[NDArray[np.uint16]] = []
        for at in (inputs := np.unique(tested).tolist()):
            splits, bins = np.flatnonzero(tested == at), np.append(np.arange(len(self.inputs[at].cuts) + 1), MISSING)
            left = np.unpackbits(self.goes_left.reshape(len(tested), -1)[splits], axis=1)[:, bins]
            possible = ~np.where(left, sides[splits, 1:], sides[splits, :1])
            trees, firsts = np.unique(splits // self.tested.shape[-1], return_index=True)
            tables.append(np.full((len(bins), self.values.size // LEAVES), 0xFFFF, np.uint16))
            tables[-1][:, trees] = np.bitwise_and.reduceat(possible, firsts).T
        return np.vstack(tables), inputs, np.cumsum([0, *map(len, tables)], dtype=np.uint16)

    def is_sound(self) -> bool:
        trees, splits = self.values.shape[:3], self.tested.shape
        return bool(
            self.values.shape[3:] == (LEAVES,)
            and splits[:-1] == trees
            and (self.goes_left.shape, self.sides.shape) == ((*splits, BINS // 8), (*splits, 2))
            and 0 < np.prod(trees) <= MOST_TREES
            and 0 < splits[-1] < LEAVES
            and self.tested.max() < len(self.inputs) <= MOST_INPUTS
            and 0 < self.unit < 1e100
        )


@cache
def _lowest_bits() -> NDArray[np.uint16]:
    """For each set of leaves, the first."""
    sets = np.arange(1 << LEAVES)
    return np.log2(np.maximum(sets & -sets, 1)).round().astype(np.uint16)
