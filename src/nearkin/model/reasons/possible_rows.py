"""Changed rows that could exist: where a changed cell breaks a link, the linked cells follow it."""

from dataclasses import dataclass

import numpy as np

from nearkin.model.reasons.links import Formula, Links, Pair
from nearkin.runtime.arrays import Flags, Floats, Ints

# A cell that follows may break a link of its own. After so many rounds, a row that still breaks one is given up.
_ROUNDS = 3
OWN = -1
"""In `Trials.sources`, a cell that is still the subject's."""


@dataclass(eq=False)
class Trials:
    """Subjects with changed cells. Tables are shaped (trial, feature), or by (trial, column) where it says so."""

    known: Floats
    """The values of the rows that cells are taken from."""
    owners: Ints
    """Each feature's column."""
    original: Floats
    donors: Ints
    """For each trial, a known row that has the chosen cell, and is otherwise like the subject."""
    sources: Ints
    """By column: the known row that each cell comes from, or OWN."""
    is_forced: Flags
    """By column: the cells that had to change, though the chosen one does not settle them."""

    def __post_init__(self) -> None:
        rows = self.sources[:, self.owners]
        self.values: Floats = np.where(rows == OWN, self.original, np.take_along_axis(self.known, rows, axis=0))

    def follow(self, links: Links) -> Flags:
        """Move the linked cells, and return which trials are then possible."""
        for _ in range(_ROUNDS):
            before = self.sources.copy()
            for formula in links.formulas:
                self._solve(formula)
            for formula in links.formulas:
                broken = self._breaks_formula(formula)
                for column in np.unique(self.owners[formula.features]).tolist():
                    self._copy(broken, column, is_forced=True)
            for pair in self._touched_pairs(links):
                broken = self._breaks_pair(pair)
                for feature in (pair.first, pair.second):
                    self._copy(broken, self.owners[feature], is_forced=not pair.settles)
            if np.array_equal(before, self.sources):
                break
        broken = np.zeros(len(self.values), bool)
        for formula in links.formulas:
            broken |= self._breaks_formula(formula)
        for pair in self._touched_pairs(links):
            broken |= self._breaks_pair(pair)
        return ~broken

    @property
    def changed(self) -> Flags:
        """By feature."""
        return (self.values != self.original) & ~(np.isnan(self.values) & np.isnan(self.original))

    def _touched_pairs(self, links: Links) -> list[Pair]:
        pairs = {
            pair for feature in np.flatnonzero(self.changed.any(axis=0)).tolist() for pair in links.pairs_with(feature)
        }
        between = [pair for pair in pairs if self.owners[pair.first] != self.owners[pair.second]]
        return sorted(between, key=lambda pair: (not pair.settles, pair.first, pair.second))

    def _breaks_pair(self, pair: Pair) -> Flags:
        ends = [pair.first, pair.second]
        broken = (self.values[:, ends] != self.original[:, ends]).any(axis=1)
        broken[broken] = pair.excludes(self.values[broken])
        return broken

    def _breaks_formula(self, formula: Formula) -> Flags:
        """A subject that is off by more than is usual may stay so."""
        allowed = np.maximum(np.abs(formula.misses(self.original)), formula.tolerance)
        return np.abs(formula.misses(self.values)) > allowed

    def _solve(self, formula: Formula) -> None:
        """Where the formula's own number is free, give it the known value that mends the formula, if one does."""
        feature = formula.features[0]
        rows = np.flatnonzero(self._breaks_formula(formula) & (self.sources[:, self.owners[feature]] == OWN))
        if not len(rows):
            return
        misses = formula.misses(self.original[rows])
        nearest = _nearest_values(self.known[:, feature], formula.solved(self.values[rows], misses))
        mended = self.values[rows]
        mended[:, feature] = self.known[nearest, feature]
        holds = np.abs(formula.misses(mended)) <= np.maximum(np.abs(misses), formula.tolerance)
        self._take(rows[holds], self.owners[feature], nearest[holds])

    def _copy(self, trials: Flags, column: int, *, is_forced: bool) -> None:
        """Give some trials their donors' cells in a column, where those are others."""
        features, rows = np.flatnonzero(self.owners == column), np.flatnonzero(trials)
        theirs, own = self.known[np.ix_(self.donors[rows], features)], self.values[np.ix_(rows, features)]
        rows = rows[(np.abs(theirs - own) > 0).any(axis=1)]
        self.is_forced[rows, column] |= is_forced
        self._take(rows, column, self.donors[rows])

    def _take(self, trials: Ints, column: int, sources: Ints) -> None:
        features = np.flatnonzero(self.owners == column)
        self.sources[trials, column] = sources
        self.values[np.ix_(trials, features)] = self.known[np.ix_(sources, features)]


def _nearest_values(values: Floats, wanted: Floats) -> Ints:
    """The positions of the values that are nearest to those wanted."""
    order = np.argsort(values, kind="stable")[: np.count_nonzero(~np.isnan(values))]
    return order[np.interp(wanted, values[order], np.arange(len(order))).round().astype(np.intp)]
