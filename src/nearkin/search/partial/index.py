"""The search among rows with blanks, and its NumPy form for small jobs."""

from copy import copy
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from nearkin.runtime.arrays import Floats, Ints, Rows
from nearkin.runtime.threads import run_all, spans
from nearkin.search import costs
from nearkin.search.partial.tables import ROW_BITS, Gaps, Keys, Queries, Singles

if TYPE_CHECKING:
    from nearkin.search.partial.leaves import Leaves

# No gap counts for more than this, so that a sum of squares stays finite.
_LARGEST_GAP = 1e15
# Pairs that NumPy measures at a time, and cells that one call of the kernel may read, since Ctrl-C waits for it.
_NUMPY_PAIRS, _KERNEL_CELLS = 1 << 16, 1 << 30
_KERNEL_QUERIES = 256
# The rows on which each coordinate's typical gap is measured.
_SAMPLE_ROWS = 2000
# The fractions of its multiples by square numbers are spread like random ones.
_GOLDEN_RATIO = (1 + 5**0.5) / 2


class PartialIndex:
    """Safe to share between threads."""

    def __init__(self, rows: Rows, *, squared: bool, caps: Floats | None = None, prior: float) -> None:
        """`prior` is a share of the typical total over all of a query's coordinates."""
        self._prior = prior
        self._center = np.nan_to_num(np.fmin.reduce(rows))  # float32 has too few digits for a column far from 0
        self._columns = np.ascontiguousarray(self._centered(rows).T)
        limits = np.minimum(_LARGEST_GAP if caps is None else caps, np.full(rows.shape[1], _LARGEST_GAP))
        gaps = Gaps(squared, limits.astype(np.float32), np.empty(0, np.float32), bool(np.isnan(self._columns).any()))
        self._gaps = gaps._replace(
            typical=np.array([_typical_gap(gaps, at, self._columns[at]) for at in range(len(limits))])
        )

    def __len__(self) -> int:
        return int(self._columns.shape[1])

    def among(self, rows: Ints) -> "PartialIndex":
        """With only some of the rows, and the typical gaps of all."""
        part = copy(self)
        vars(part).pop("_leaves", None)
        part._columns = self._columns.take(rows, axis=1)
        return part

    @property
    def typical_gaps(self) -> Singles:
        return self._gaps.typical

    def neighbors(self, points: Rows, weights: Rows, k: int, without: Ints | None = None) -> tuple[Floats, Ints]:
        """Totals and rows, shaped (query, k), nearest first. A NaN in `points` has no weight."""
        is_blank = np.isnan(points)
        weights = np.where(is_blank, 0, weights).astype(np.float32)
        queries = Queries(
            np.where(is_blank, np.float32(0), self._centered(points)),
            weights,
            ((weights * self._gaps.typical).sum(axis=1) * self._prior).clip(np.finfo(np.float32).tiny),
            np.full(len(points), -1) if without is None else without.astype(np.intp),
        )
        keys = np.empty((len(points), k), np.int64)
        if costs.worth_loading_kernels(len(points), len(self), len(self._columns)):
            find, size = self._leaves.find, min(_KERNEL_QUERIES, 1 + _KERNEL_CELLS // self._columns.size)
        else:
            find, size = self._find, 1 + _NUMPY_PAIRS // len(self)

        def search(span: slice) -> None:
            keys[span] = np.sort(find(queries.take(span), k))

        run_all(search, spans(len(points), size))
        totals = (keys >> ROW_BITS).astype(np.int32).view(np.float32)
        return totals.astype(np.float64), keys & (1 << ROW_BITS) - 1

    def _centered(self, rows: Rows) -> Singles:
        with np.errstate(over="ignore"):
            return (rows - self._center).clip(-_LARGEST_GAP, _LARGEST_GAP).astype(np.float32)

    @cached_property
    def _leaves(self) -> "Leaves":
        from nearkin.search.partial.leaves import Leaves  # loads Numba

        return Leaves.of(self._columns, self._gaps)

    def _find(self, queries: Queries, k: int) -> Keys:
        """The same arithmetic as the kernel's, step for step, so that both give the same rows."""
        totals, shared, blank = np.zeros((3, len(queries.points), len(self)), np.float32)
        for at in np.flatnonzero(queries.weights.any(axis=0)).tolist():
            column, weights = self._columns[at], queries.weights[:, at, None]
            gaps = _gaps(self._gaps, at, column - queries.points[:, at, None]) * weights
            if self._gaps.has_blanks:
                is_blank, typical = np.isnan(column), weights * self._gaps.typical[at]
                gaps[:, is_blank] = 0
                shared += typical * ~is_blank
                blank += typical * is_blank
            totals += gaps
        priors = queries.priors[:, None]
        totals += blank * ((totals + priors) / (shared + priors)) if self._gaps.has_blanks else 0
        keys = totals.view(np.int32).astype(np.int64) << ROW_BITS | np.arange(len(self))
        asking = np.flatnonzero(queries.without >= 0)
        keys[asking, queries.without[asking]] = np.iinfo(np.int64).max
        return np.partition(keys, k - 1)[:, :k]


def _gaps(gaps: Gaps, coordinate: int, differences: Singles) -> Singles:
    sizes = np.minimum(np.abs(differences), gaps.caps[coordinate])
    return sizes * sizes if gaps.squared else sizes


def _typical_gap(gaps: Gaps, coordinate: int, column: Singles) -> np.float32:
    """Between cells at even steps through the sorted column, paired at random, so that its order plays no part."""
    ordered = np.sort(column[~np.isnan(column)])
    sample = ordered[:: 1 + len(ordered) // _SAMPLE_ROWS]
    if len(sample) < 2:
        return np.float32(0)
    shuffled = sample[np.argsort(np.arange(len(sample)) ** 2 * _GOLDEN_RATIO % 1)]
    return np.float32(_gaps(gaps, coordinate, np.diff(shuffled)).mean(dtype=np.float64))
