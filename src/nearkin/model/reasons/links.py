"""Which cells can stand together in one row, going by the training rows.

Two kinds of link are learned. A *pair* of columns is linked if real rows keep within what other rows have shown, where
rows that are paired at random do not: nobody has worked more years than they have lived. A *formula* gives one number
almost exactly from other columns, by a sum or a product: square feet from square meters, a total from its parts, or one
of a set of one-hot columns from the rest.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from nearkin.encode import Features
from nearkin.runtime.arrays import Flags, Floats, Ints
from nearkin.runtime.process import serial_blas

# The rows on which a pair is tested: the first half shows what occurs, and the second is held to it.
_TESTED_ROWS = 2000
# Paired at random, at least this share of the rows must fall outside, and so many times as many as real rows do.
_LEAST_EXCLUDED, _EXCESS = 0.015, 5
# One column settles the other if it excludes this share.
_SETTLING = 0.6
# In that test a number may be off by this share of the rows in rank, since half the rows have not shown every value.
_RANK_SLACK = 0.02
# A formula leaves at most this share of its number's variance, and holds to within so many times what it leaves.
_UNEXPLAINED, _TOLERANCE = 0.005, 3
# Added to each variance, of 1, so that exact formulas can be solved for.
_RIDGE = 1e-7
# A formula's terms are the columns with at least this standardized slope.
_LEAST_SLOPE = 0.02
# Formulas use categories of up to this many values, and columns with up to this share of blanks. They need so many rows
# for each term, or chance would fit as well.
_MOST_INDICATORS, _MOST_BLANK, _ROWS_PER_TERM = 8, 0.05, 5


@dataclass(frozen=True, eq=False)
class Pair:
    """The combinations that two features take. If only one has an order, it is the second."""

    first: int
    second: int
    settles: bool
    """Whether each leaves the other hardly any choice."""
    seen: "_Seen"

    def excludes(self, values: Floats) -> Flags:
        return self.seen.excludes(values[:, self.first], values[:, self.second])


class _Seen:
    """For each value of one column, the values that another has beside it."""

    def __init__(self, first: Floats, second: Floats, ordered: tuple[bool, bool]) -> None:
        is_known = ~np.isnan(first) & ~np.isnan(second)
        self._ordered = ordered
        self._firsts, codes = np.unique(first[is_known], return_inverse=True)
        self._seconds, others = np.unique(second[is_known], return_inverse=True)
        self._combinations = np.unique(codes * len(self._seconds) + others)
        self._lows, self._highs = np.full(len(self._firsts), np.inf), np.full(len(self._firsts), -np.inf)
        np.minimum.at(self._lows, codes, second[is_known])
        np.maximum.at(self._highs, codes, second[is_known])

    def excludes(self, first: Floats, second: Floats, slack: float = 0) -> Flags:
        """A blank, or a category that was not seen, rules nothing out."""
        if not len(self._firsts):
            return np.zeros(len(first), bool)
        codes, others = (_position(*pair) for pair in ((self._firsts, first), (self._seconds, second)))
        is_seen = self._firsts[codes] == first
        if not any(self._ordered):
            is_seen &= self._seconds[others] == second
            return is_seen & ~np.isin(codes * len(self._seconds) + others, self._combinations)
        second = second.clip(self._seconds[0], self._seconds[-1])
        if not all(self._ordered):
            return is_seen & ((second < self._lows[codes] - slack) | (second > self._highs[codes] + slack))
        # Some row must lie in each of the four quadrants around the point.
        below = (self._firsts.searchsorted(first + slack, "right") - 1).clip(0)
        above = _position(self._firsts, first - slack)
        low = np.maximum(np.minimum.accumulate(self._lows)[below], np.minimum.accumulate(self._lows[::-1])[::-1][above])
        high = np.minimum(
            np.maximum.accumulate(self._highs)[below], np.maximum.accumulate(self._highs[::-1])[::-1][above]
        )
        return ~np.isnan(first) & ((second < low - slack) | (second > high + slack))


def _position(distinct: Floats, values: Floats) -> Ints:
    return distinct.searchsorted(values).clip(max=len(distinct) - 1)


@dataclass(frozen=True, eq=False)
class _Terms:
    """Standardized numbers or their logarithms, and the indicators of categories."""

    features: Ints
    levels: Floats
    """The category that each indicator stands for, or NaN for a number."""
    logarithms: bool
    centers: Floats
    spreads: Floats

    def of(self, values: Floats) -> Floats:
        cells = values[:, self.features]
        with np.errstate(divide="ignore", invalid="ignore"):
            numbers = np.log(np.where(cells > 0, cells, np.nan)) if self.logarithms else cells
        return (
            np.where(np.isnan(self.levels) | np.isnan(cells), numbers, cells == self.levels) - self.centers
        ) / self.spreads

    def take(self, terms: Ints) -> Self:
        parts = self.features[terms], self.levels[terms], self.logarithms, self.centers[terms], self.spreads[terms]
        return type(self)(*parts)


@dataclass(frozen=True, eq=False)
class Formula:
    """The weighted sum of its terms is about 0. The first term is the number that it gives, with a weight of 1."""

    terms: _Terms
    weights: Floats
    tolerance: float

    @property
    def features(self) -> Ints:
        return self.terms.features

    def misses(self, values: Floats) -> Floats:
        """By how much each row is off, which is NaN if it lacks a term."""
        return np.einsum("rt,t->r", self.terms.of(values), self.weights)

    def solved(self, values: Floats, misses: Floats) -> Floats:
        """The number that would leave each row off by `misses`."""
        steps = (misses - self.misses(values)) * self.terms.spreads[0]
        own = values[:, self.features[0]]
        return own * np.exp(steps) if self.terms.logarithms else own + steps


class Links:
    """Those among some `features` of shuffled rows. A feature's pairs are found when it is first changed."""

    def __init__(self, rows: Features, features: Ints) -> None:
        self._rows, self._features = rows, features
        self._is_ordered = ~rows.categorical & (np.array(rows.kinds) != "text")
        self._pairs: dict[tuple[int, int], Pair | None] = {}

    def pairs_with(self, feature: int) -> list[Pair]:
        found = []
        for other in self._features[self._features != feature].tolist():
            first, second = sorted((feature, other), key=lambda at: (self._is_ordered[at], at))
            if (first, second) not in self._pairs:
                self._pairs[first, second] = self._pair(first, second)
            found.append(self._pairs[first, second])
        return [pair for pair in found if pair]

    @cached_property
    def formulas(self) -> list[Formula]:
        """The most exact first."""
        found = [*self._formulas(logarithms=False), *self._formulas(logarithms=True)]
        return sorted(found, key=lambda formula: formula.tolerance)

    def _pair(self, first: int, second: int) -> Pair | None:
        ordered = bool(self._is_ordered[first]), bool(self._is_ordered[second])
        (shown, tested), (other_shown, other_tested) = (np.array_split(self._ranks[at], 2) for at in (first, second))
        seen = _Seen(shown, other_shown, ordered)
        real = seen.excludes(tested, other_tested, _RANK_SLACK).sum()
        at_random = seen.excludes(tested, np.roll(other_tested, 1), _RANK_SLACK).sum()
        judged = len(tested) if ordered[0] else np.isin(tested, shown).sum()
        if at_random < max(_LEAST_EXCLUDED * judged, _EXCESS * (real + 1)):
            return None
        every = _Seen(self._rows.column(first), self._rows.column(second), ordered)
        return Pair(first, second, bool(at_random >= _SETTLING * judged), every)

    @cached_property
    def _ranks(self) -> dict[int, Floats]:
        """The tested rows' cells, each as the share of those rows that lie below it."""
        ranks = {}
        for at in self._features.tolist():
            cells = self._rows.values[:_TESTED_ROWS, at]
            ranks[at] = np.where(np.isnan(cells), np.nan, np.sort(cells).searchsorted(cells) / len(cells))
        return ranks

    def _formulas(self, *, logarithms: bool) -> list[Formula]:
        terms = self._terms(logarithms)
        table = terms.of(self._rows.values[:_TESTED_ROWS])
        table = table[np.isfinite(table).all(axis=1)]
        varies = np.flatnonzero(np.ptp(table, axis=0) > 0) if len(table) else np.empty(0, np.intp)
        if len(varies) < 2 or len(table) < _ROWS_PER_TERM * len(varies):
            return []
        table, sizes = table[:, varies], np.abs(table[:, varies]).max(axis=0)
        centers, spreads = (table / sizes).mean(axis=0) * sizes, (table / sizes).std(axis=0) * sizes
        terms = _Terms(terms.features[varies], terms.levels[varies], logarithms, centers, spreads)
        table = (table - centers) / spreads
        with serial_blas():
            covariance = table.T @ table / len(table) + _RIDGE * np.eye(len(varies))
            precision = np.linalg.inv(covariance)
        formulas = []
        for term in np.flatnonzero(np.isnan(terms.levels) & (1 / precision.diagonal() < _UNEXPLAINED)):
            slopes = precision[term] / precision[term, term]
            others = np.setdiff1d(np.flatnonzero(np.abs(slopes) >= _LEAST_SLOPE), term)
            weights = np.append(1, -np.linalg.solve(covariance[np.ix_(others, others)], covariance[others, term]))
            used = np.append(term, others)
            left = float(np.einsum("rt,t->r", table[:, used], weights).std())
            if left**2 < _UNEXPLAINED:
                formulas.append(Formula(terms.take(used), weights, _TOLERANCE * (left + _RIDGE**0.5)))
        return formulas

    def _terms(self, logarithms: bool) -> _Terms:
        """Not yet standardized."""
        parts: list[tuple[int, float]] = []
        for at in self._features.tolist():
            cells = self._rows.values[:_TESTED_ROWS, at]
            if not self._rows.categorical[at]:
                is_usable = cells > 0 if logarithms else ~np.isnan(cells)
                if self._is_ordered[at] and is_usable.mean() >= 1 - _MOST_BLANK:
                    parts.append((at, np.nan))
            elif not logarithms and np.isnan(cells).mean() <= _MOST_BLANK:
                levels = np.unique(cells[~np.isnan(cells)])
                parts += [(at, level) for level in levels[1:] if len(levels) <= _MOST_INDICATORS]
        features, levels = np.array([at for at, _ in parts], np.intp), np.array([level for _, level in parts])
        return _Terms(features, levels, logarithms, np.zeros(len(parts)), np.ones(len(parts)))
