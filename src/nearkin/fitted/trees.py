"""A guide as it is stored and used: boosted trees as plain tables, which NumPy alone can evaluate.

Each input is cut into at most 256 bins, which a fit puts in an order of its own: their *levels*. A tree is a list of
splits in the order in which it grew. Every row starts in leaf 0, and split s moves some of one leaf's rows to the new
leaf s + 1: those whose level lies in a span. A span may wrap round from 255 to 0, so a missing cell can go either way.

    split   leaf  input  span          row A (area 7, age 90)   row B (area 200, age 12)
    0       0     area   120 to 254    stays in 0               moves to 1
    1       1     age    255 to 30     stays in 0               moves to 2

So no tree is walked. Each split is the same few steps for every row, which a processor takes for many rows at once.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from nearkin.encode import Encoder, Features
from nearkin.encode.block import Guided
from nearkin.fitted.tree_layout import BINS, FIRST, INPUT, LEAF, MISSING, WIDTH
from nearkin.runtime import kernels_are_loaded
from nearkin.runtime.arrays import Floats, Ints
from nearkin.runtime.threads import run_all, spans

Bytes: TypeAlias = NDArray[np.uint8]

MOST_INPUTS, MOST_LEAVES, MOST_TREES = 100, 256, 1 << 16
"""What a file may hold. A leaf's number is a byte, and a sum of so many 16-bit values fits 32 bits."""

# Rows times trees that NumPy evaluates at a time: more would leave the cache, fewer would pay its cost per call often.
_BLOCK_CELLS = 1 << 18
# Rows that the kernel takes at a time, which is about a millisecond's work.
_KERNEL_ROWS = 1 << 10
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
    """Several fits, each of which left some rows out."""

    inputs: tuple[Input, ...]
    levels: Bytes
    """Shaped (fit, input, bin)."""
    splits: Bytes
    """Shaped (fit, score, round, split, part). A small tree's spare splits have a width of 0."""
    values: NDArray[np.int16]
    """Shaped (fit, score, round, leaf). Sums of whole numbers do not depend on their order."""
    unit: float

    @property
    def fits(self) -> int:
        return len(self.values)

    @property
    def width(self) -> int:
        """How many scores a row gets."""
        return int(self.values.shape[1])

    @property
    def tested_columns(self) -> list[int]:
        tested = np.unique(self.splits[..., INPUT][self.splits[..., WIDTH] > 0])
        return [self.inputs[at].column for at in tested]

    def bins(self, features: Features, encoders: tuple[Encoder, ...]) -> Bytes:
        """Shaped (input, row)."""
        bins = np.empty((len(self.inputs), len(features)), np.uint8)
        for at, each in enumerate(self.inputs):
            bins[at] = each.bins(features, encoders)
        return bins

    def scores(self, bins: Bytes, fit: int | None = None) -> Floats:
        """Shaped (row, score): one fit's, or the mean of all."""
        fits = slice(None) if fit is None else slice(fit, fit + 1)
        levels, splits, values = (table[fits] for table in self._writable)
        totals = np.zeros((bins.shape[1], self.width), np.int64)
        add: Callable[..., None]
        if kernels_are_loaded():
            from nearkin.fitted.leaf_sums import add_leaves

            add, size = add_leaves, _KERNEL_ROWS
        else:
            add, size = _add_leaves, 1 + _BLOCK_CELLS // values[..., 0].size
        run_all(lambda span: add(bins[:, span], levels, splits, values, totals[span]), spans(len(totals), size))
        return np.multiply(totals, self.unit / len(values), dtype=np.float64)

    def scores_by_fit(self, bins: Bytes, fits: Ints) -> Floats:
        """Each row's scores by a fit of its own, or by the mean of all where that is -1."""
        scores = np.empty((len(fits), self.width))
        for fit in range(-1, self.fits):
            if len(rows := np.flatnonzero(fits == fit)):
                scores[rows] = self.scores(bins.take(rows, axis=1), None if fit < 0 else fit)
        return scores

    def fits_without(self, bins: Bytes, held_out: Floats) -> Ints:
        """For training rows, the fit that left each out, which is the one that gave it its `held_out` scores.

        It is -1 for a row that was added later, and that no fit has seen.
        """
        fits = np.full(len(held_out), -1)
        for fit in reversed(range(self.fits)):
            fits[np.isclose(self.scores(bins, fit), held_out, rtol=1e-9, atol=0).all(axis=1)] = fit
        return fits

    @cached_property
    def _writable(self) -> list[NDArray[Any]]:
        """The tables as a kernel takes them. Those of a loaded model are read-only."""
        return [np.require(table, requirements=("C", "W")) for table in (self.levels, self.splits, self.values)]

    def is_sound(self) -> bool:
        trees, leaves = self.values.shape[:3], self.values.shape[3:]
        return bool(
            len(leaves) == 1
            and 1 < leaves[0] <= MOST_LEAVES
            and 0 < np.prod(trees) <= MOST_TREES
            and self.levels.shape == (self.fits, len(self.inputs), BINS)
            and self.splits.shape == (*trees, leaves[0] - 1, 4)
            and self.splits[..., INPUT].max() < len(self.inputs) <= MOST_INPUTS
            and 0 < self.unit < 1e100
        )


def _add_leaves(bins: Bytes, levels: Bytes, splits: Bytes, values: NDArray[np.int16], totals: Ints) -> None:
    """Add each row's leaves to totals[row, score]. `leaf_sums` has the same as a kernel."""
    fits, inputs = levels.shape[:2]
    row_levels = np.take_along_axis(levels, bins[None], axis=2).reshape(fits * inputs, -1)
    first_inputs = np.arange(0, fits * inputs, inputs)[:, None, None]
    leaves = np.zeros((*values.shape[:3], bins.shape[1]), np.uint8)
    for split in range(splits.shape[3]):
        parts = splits[:, :, :, split]
        within_span = row_levels[first_inputs + parts[..., INPUT]] - parts[..., FIRST, None] < parts[..., WIDTH, None]
        leaves[within_span & (leaves == parts[..., LEAF, None])] = split + 1
    totals += np.take_along_axis(values, leaves, axis=3).sum(axis=(0, 2), dtype=np.int64).T
