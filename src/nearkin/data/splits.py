"""Which rows are held out: in evaluation, in tuning, and in fitting a guide. All respect groups, times and copies."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import ceil
from typing import Self, TypeAlias

import numpy as np

from nearkin.data.dataset import Dataset
from nearkin.data.duplicates import copies
from nearkin.data.order import ranks_within, shuffled
from nearkin.display.messages import counted
from nearkin.encode.features import matching_rows
from nearkin.encode.hashing import row_hashes, scramble
from nearkin.runtime.arrays import Flags, Floats, Ints

Fold: TypeAlias = tuple[Ints, Ints]
"""The known rows, and the scored ones."""

_FOLDS = 5
# Scoring this many rows pins the accuracy to within a point. Each further fold would cost another tuning.
ENOUGH_ROWS = 10_000


class TooFewRows(ValueError):
    """No row can be held out."""


def folds(data: Dataset, k: int, copied: Ints | None = None) -> list[Fold]:
    """The folds of a cross-validation, each with at least k known rows. `copied` is equal for copies of one row."""
    rows = len(data)
    if rows <= k:
        raise TooFewRows(
            f"with {counted(rows, 'row')} and k = {k}, none can be held out: add rows, or give a test table"
        )
    order = shuffled(data)
    units = merged_groups(copies(data) if copied is None else copied, data.groups)
    masks: Iterator[tuple[Flags, Flags]]
    if data.times is None:
        count = max(min(_FOLDS, rows), ceil(rows / (rows - k)), rows // ENOUGH_ROWS)
        strata = 2 * data.target.strata + data.is_real  # real and oversampled rows are each shared out evenly
        fold_of = _deal(units, order, strata) % count
        needed = min(count, ceil(ENOUGH_ROWS * count / np.count_nonzero(data.is_real)))
        masks = (((fold_of != fold) | ~data.is_real, fold_of == fold) for fold in range(needed))
    else:
        masks = _forward(data, units, order)
    if data.parents is not None:
        masks = (_without_oversampling(data.parents, known, scored & data.is_real) for known, scored in masks)
    found: list[Fold] = [(np.flatnonzero(known), np.flatnonzero(scored)) for known, scored in masks]
    if usable := [(known, scored) for known, scored in found if len(known) >= k and len(scored)]:
        return usable
    if data.times is not None:
        kind = "dates"
    elif data.groups is not None:
        kind = "groups"
    else:
        kind = "distinct rows"
    raise TooFewRows(f"there are too few {kind} to hold some out and leave {counted(k, 'row')} to learn from")


def _without_oversampling(parents: Ints, known: Flags, scored: Flags) -> tuple[Flags, Flags]:
    """The fold without the rows that were made from a scored one."""
    return known & ~np.isin(parents, parents[scored]).any(axis=1), scored


def _deal(units: Ints, order: Ints, strata: Ints) -> Ints:
    """For each row, the rank of its unit: by stratum, then by size, then at random. Folds take the ranks in turn.

    A unit is a set of rows that are held out together.
    """
    _, firsts, which, sizes = np.unique(units[order], return_index=True, return_inverse=True, return_counts=True)
    # Strata are ranked by first appearance, so that their names play no part.
    _, first_seen, stratum = np.unique(strata[order], return_index=True, return_inverse=True)
    ranked_units = np.lexsort([firsts, -sizes, first_seen[stratum[firsts]]])
    ranks = np.empty(len(units), np.intp)
    ranks[order] = np.argsort(ranked_units)[which]
    return ranks


def _forward(data: Dataset, units: Ints, order: Ints) -> Iterator[tuple[Flags, Flags]]:
    """The later half of the rows in stretches, each scored from what came before. Undated rows take no part."""
    assert data.times is not None
    times = data.times
    dated = np.sort(times[~np.isnan(times)])
    stretches = max(1, min(_FOLDS, ceil(2 * _FOLDS * ENOUGH_ROWS / max(len(dated), 1))))
    positions = len(dated) * np.arange(2 * _FOLDS - stretches, 2 * _FOLDS) // (2 * _FOLDS)
    # If most rows have the first date, the stretches start after it.
    later = dated[dated > dated[0]] if len(dated) else dated
    starts = np.unique(dated[positions].clip(later[0])) if len(later) else later
    # A group may be there at all times, so each fold scores only some of the groups.
    fold_of = _deal(units, order, np.zeros_like(units)) % min(len(starts) + 1, _FOLDS)
    for fold, (start, stop) in enumerate(zip(starts, [*starts[1:], np.inf], strict=False)):
        before = times < start
        scored = (times >= start) & (times < stop)
        if np.isin(units[before], units[scored]).mean() > 1 / 2:
            scored &= fold_of == fold
        yield before & ~np.isin(units, units[scored]), scored


def cross_fitting_codes(data: Dataset, count: int) -> Ints:
    """Which of `count` fits of a guide leaves out each row. Equal rows share one, so that they get equal scores."""
    hashes = row_hashes(data.features.values)
    if data.groups is None and data.times is None:
        return (hashes % np.uint64(count)).astype(np.intp)
    units = merged_groups(hashes.view(np.intp) if data.groups is None else copies(data), data.groups)
    which = np.unique(units, return_inverse=True)[1]
    keys = np.zeros(which.max() + 1, np.uint64)
    np.add.at(keys, which, scramble(hashes))
    starts = np.full(len(keys), np.inf)
    if data.times is not None:
        np.fmin.at(starts, which, data.times)
    # Equal stretches of the units, in order of time if there is one.
    ranked = np.lexsort([keys, starts])
    sizes = np.bincount(which)[ranked]
    middles = np.cumsum(sizes) - (sizes + 1) // 2
    fit_by_rank = middles * count // len(data)
    return fit_by_rank[np.argsort(ranked)][which]


def cross_fitting_folds(data: Dataset, count: int = 4) -> list[Fold]:
    """Every row is scored once."""
    fold_of = cross_fitting_codes(data, count)
    return [(np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold)) for fold in range(count)]


def merged_groups(first: Ints, second: Ints | None) -> Ints:
    """Equal for rows that a chain of groups of either kind joins."""
    if second is None:
        return first
    rows = np.arange(len(first))
    leaders = []  # for each kind, the first row of each row's group
    for codes in (first, second):
        _, firsts, which = np.unique(codes, return_index=True, return_inverse=True)
        leaders.append(firsts[which])
    return connected_components(len(rows), np.tile(rows, 2), np.concatenate(leaders))


def connected_components(count: int, starts: Ints, ends: Ints) -> Ints:
    """For each of `count` rows, the first row that a chain of links joins it to. SciPy's takes too long to import."""
    roots = np.arange(count)
    while True:
        start_roots, end_roots = roots[starts], roots[ends]
        if np.array_equal(start_roots, end_roots):
            return roots
        # Hang the later root of each link under the earlier, and then point every row straight at its root.
        np.minimum.at(roots, np.maximum(start_roots, end_roots), np.minimum(start_roots, end_roots))
        parents = roots[roots]
        while not np.array_equal(roots, parents):
            roots = parents
            parents = roots[roots]


@dataclass(frozen=True, eq=False)
class Holdout:
    """Rows of shuffled data that tuning asks about, and those that may answer for each."""

    folds: list[Fold] | None
    """None if each row is left out alone."""
    strata: Ints
    rows: Ints
    weights: Floats
    """What each row counts for. Small classes are asked about more than their share, which these make up for."""
    partitions: Ints | None = None
    """If a neighbor must match in some columns, equal for the rows that do."""

    @classmethod
    def of(cls, data: Dataset, wanted: Flags | None = None) -> Self:
        """With every row that can be scored, or those of them that are `wanted`."""
        strata = data.target.strata
        usable = data.target.predictable()
        if wanted is not None:
            usable &= wanted
        alone = _can_be_left_out_alone(data)
        # Leave-one-out has the table's own density, so it is kept where passing over the copied rows is enough.
        if (2 * np.bincount(strata, alone) >= np.bincount(strata)).all():
            own_folds = None
            usable &= alone
        else:
            own_folds = folds(data, 1)
            usable &= np.bincount(np.concatenate([scored for _, scored in own_folds]), minlength=len(data)) > 0
        rows = np.flatnonzero(usable)
        weights = data.target.row_weights
        if data.parents is not None:  # a real row stands for those that were made from it too
            weights = weights * (np.bincount(strata) / np.bincount(strata, data.is_real).clip(1))[strata]
        holdout = cls(own_folds, strata, rows, weights[rows], data.features.partitions())
        if holdout.partitions is None:
            return holdout
        answered = [rows[asked] for *_, asked in holdout.qualified_searches(np.empty((len(data), 0)))]
        rows = np.sort(np.concatenate([rows[:0], *answered]))
        return replace(holdout, rows=rows, weights=weights[rows])

    def some(self, count: int, most: float = 1) -> Self:
        """About `count` of the rows. A stratum has a share by the root of its size, up to `most` of its own."""
        codes = self.strata[self.rows]
        sizes = np.bincount(codes)
        shares = np.sqrt(sizes) / np.sqrt(sizes).sum()
        quotas = most * sizes
        if count < most * len(codes):
            quotas = np.minimum(count * shares, quotas)
        return self._only(ranks_within(codes) < np.ceil(quotas)[codes])

    def without(self, rows: Ints) -> Self:
        return self._only(~np.isin(self.rows, rows))

    def _only(self, kept: Flags) -> Self:
        """The `kept` rows, each weighted up to stand for those of its stratum that go."""
        codes = self.strata[self.rows]
        rows_per_kept = np.bincount(codes)[codes] / np.bincount(codes, kept).clip(1)[codes]
        weights = self.weights[kept] * rows_per_kept[kept]
        return replace(self, rows=self.rows[kept], weights=weights / weights.mean())

    @property
    def fewest_known(self) -> int:
        """The most neighbors that every row can have."""
        return len(self.strata) - 1 if self.folds is None else min(len(known) for known, _ in self.folds)

    def searches(self, points: Floats) -> Iterator[tuple[Ints, Floats | None, Ints | None, Ints]]:
        """For each fold: the known rows, a search's `queries` and `self_rows`, and where in `rows` those are."""
        if self.folds is None:
            yield np.arange(len(points)), None, self.rows, np.arange(len(self.rows))
            return
        for known, scored in self.folds:
            asked = np.flatnonzero(np.isin(self.rows, scored))
            if len(asked):
                yield known, points[self.rows[asked]], None, asked

    def qualified_searches(self, points: Floats) -> Iterator[tuple[Ints, Floats | None, Ints | None, Ints]]:
        """The `searches`, split so that each has rows of one partition. Some may have fewer than k known rows."""
        if self.partitions is None:
            yield from self.searches(points)
            return
        for known, queries, self_rows, asked in self.searches(points):
            fewest = 2 if queries is None else 1  # a row that is left out of its own vote needs another
            for theirs, ours in matching_rows(self.partitions[known], self.partitions[self.rows[asked]]):
                if len(theirs) >= fewest:
                    own = None if self_rows is None else np.searchsorted(theirs, self_rows[ours])
                    yield known[theirs], None if queries is None else queries[ours], own, asked[ours]


def _can_be_left_out_alone(data: Dataset) -> Flags:
    """The rows that have no copy, in a table whose rows are not grouped, dated or oversampled."""
    if data.groups is not None or data.times is not None or data.parents is not None:
        return np.zeros(len(data), bool)
    firsts = copies(data)
    return np.bincount(firsts)[firsts] == 1
