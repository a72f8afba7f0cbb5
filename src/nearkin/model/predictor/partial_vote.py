"""The vote on a subject with unknown cells.

Its voters are the rows nearest on the cells that it has. What is unknown of the subject is taken to be as in each
voter, as an appraiser would take it, so the voters differ among themselves as widely as the subject might. Each is then
adjusted for how it differs in the known cells: by the guide, which scores the subject completed from that voter, and by
the linear model of `known_cells`. A number is moved. Among classes, each class's votes are scaled to its adjusted
share.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from nearkin.data import Classes, Numbers
from nearkin.fitted import Settings
from nearkin.fitted.trees import Bytes
from nearkin.model.predictor.known_cells import Coordinates, LinearModel, unknown_cells
from nearkin.model.predictor.results import Answers, Explained, Query, as_fractions, merged, shares_by_column
from nearkin.predict.base import Voters
from nearkin.predict.neighborhood import Neighborhood
from nearkin.runtime.arrays import Flags, Floats, Ints, Rows
from nearkin.runtime.threads import run_all, spans
from nearkin.search import TOLERANCE
from nearkin.search.partial import PartialIndex
from nearkin.tuning.calibration import COVERAGE

BANDS = np.array([0.15, 0.5])
"""The shares of the weight that is unknown at which one `Rule` gives way to the next."""

# Under the sharp weighting, distances gain this share of the k-th. So a voter at distance 0 does not take the whole
# vote: it still differs in what is unknown.
_SOFTNESS = 0.03
# A range comes from at least this many rows, however few vote, so that its ends are a few rows in from the extremes.
_RANGE_ROWS = 41
# A voter's blanks are judged as if it shared this much more of the subject's cells, at the typical gap.
_PRIOR = 0.2
# Subjects times voters that are held at a time, so that they stay in the cache.
_BLOCK_PAIRS = 1 << 15
# An adjustment leaves a class at least this share of its votes, so that every voter has a say.
_LEAST_KEPT = 1e-3


@dataclass(frozen=True)
class Rule:
    """How the vote is counted and calibrated, for subjects that lack about the same share of the weight."""

    k: int
    weights: str
    base_weight: float = 0.0
    sharpness: float = 0.0
    """The share of the vote that goes by the inverse square of the distance, in place of `weights`."""
    stretch: float = 1.0
    """A range is this many times as wide as the middle nine tenths of the nearest rows' adjusted numbers."""
    least_reach: float = 0.0
    """Added to each side of those before they are stretched, for where they all agree. In standard units."""

    @property
    def searched(self) -> int:
        return max(self.k, _RANGE_ROWS) if self.stretch else self.k


@dataclass(frozen=True, eq=False)
class Guidance:
    """What the guide needs of each training row to score a subject that is completed from it."""

    bins: Bytes
    """Shaped (row, input)."""
    fits: Ints
    """The fit that left it out."""
    link: Floats
    """From scores and a constant 1 to outputs, shaped (score + 1, output)."""
    residuals: Floats
    """Its target less what its held-out outputs say, shaped (row, output)."""

    def take(self, rows: Ints) -> Self:
        return replace(self, bins=self.bins[rows], fits=self.fits[rows], residuals=self.residuals[rows])


class Poll(NamedTuple):
    """Subjects' nearest rows, in tables shaped (subject, slot)."""

    points: Floats
    weights: Floats
    """Those of the subjects' coordinates."""
    distances: Floats
    rows: Ints
    """Positions in the vote's own order."""
    opinions: Rows | None
    """What each row says once it is adjusted, with a last axis for its standardized number or its classes."""


@dataclass(frozen=True, eq=False)
class PartialVote:
    """Its arrays have the training rows in a random order that their content decides, which settles ties."""

    settings: Settings
    target: Classes | Numbers
    positions: Ints
    """Where each of them is among the training rows."""
    coordinates: Coordinates
    points: Floats
    linear: LinearModel | None
    guidance: Guidance | None
    rule_for: Callable[[int], Rule]
    """The rule of a band: one of the `BANDS` by its position, or the one beyond them."""
    typical_distance: float | None
    """That between two rows at random in the tuned space, to which distances here are scaled. None to leave them."""

    def among(self, rows: Ints) -> Self:
        """The same with only some rows, given by their sorted positions."""
        kept = np.flatnonzero(np.isin(self.positions, rows))
        return replace(
            self,
            target=self.target.take(kept),
            positions=np.searchsorted(rows, self.positions[kept]),
            points=self.points[kept],
            guidance=self.guidance and self.guidance.take(kept),
        )

    def answer(self, query: Query) -> Answers:
        return self._by_rule(query, None, explained=False).answers

    def explain(self, query: Query, most: int | None) -> Explained:
        return self._by_rule(query, most, explained=True)

    def neighbors(self, query: Query, k: int) -> tuple[Floats, Ints]:
        poll = self.poll(query, self.unknown(query), k, adjust=False)
        return poll.distances, self.positions[poll.rows]

    def unknown(self, query: Query) -> Flags:
        return unknown_cells(query.features, self.coordinates.predictive)

    def bands(self, unknown: Flags) -> Ints:
        """Which rule each subject gets."""
        weights = self.coordinates.space.column_weights
        return np.searchsorted(BANDS, (unknown * weights).sum(axis=1) / weights.sum())

    def poll(self, query: Query, unknown: Flags, count: int, *, adjust: bool = True) -> Poll:
        """Each subject's `count` nearest rows, or as many as there are."""
        points = self.coordinates.place(query.features, unknown)
        if np.isinf(points).any():
            raise ValueError("a number is too large to compare")
        weights, slopes = np.tile(self.coordinates.weights, (len(points), 1)), None
        if self.linear:
            weights, slopes = self.linear.for_subjects(points, self.coordinates.weights)
        weights[np.isnan(points)] = 0
        if self.typical_distance is not None:
            typical = (weights * self._index.typical_gaps).sum(axis=1, keepdims=True)
            weights *= self.typical_distance / np.where(typical > 0, typical, 1)
        without = None if query.without is None else self._slots[query.without]
        count = min(count, len(self.points) - (without is not None))
        totals, rows = self._index.neighbors(points, weights, count, without)
        poll = Poll(points, weights, np.sqrt(totals) if self._is_squared else totals, rows, None)
        return poll._replace(opinions=self._opinions(query, unknown, poll, slopes)) if adjust else poll

    def votes(self, poll: Poll, rule: Rule) -> Floats:
        """Each voter's share by distance alone, shaped (subject, slot)."""
        k = min(rule.k, poll.rows.shape[1])
        neighborhood = Neighborhood(poll.distances.T, np.ones(poll.distances.T.shape, np.intp))
        cast = neighborhood.weigh(k, rule.weights)[0].T
        votes = np.zeros(poll.distances.shape)  # a sum must not depend on how many slots vote on other subjects
        votes[:, : cast.shape[1]] = cast
        votes = as_fractions(votes)
        if rule.sharpness:
            distances, kth = poll.distances[:, :k], poll.distances[:, k - 1, None]
            votes *= 1 - rule.sharpness
            votes[:, :k] += rule.sharpness * as_fractions(
                np.square(distances / np.where(kth > 0, kth, 1) + _SOFTNESS) ** -1
            )
        return votes

    def class_shares(self, poll: Poll, votes: Floats) -> tuple[Floats, Floats]:
        """Each class's share of the votes as cast, and once they are adjusted and the class weights applied."""
        assert isinstance(self.target, Classes)
        subjects, count = len(votes), self.target.count
        cells = self.target.values[poll.rows] + count * np.arange(subjects)[:, None]
        cast = np.asarray(np.bincount(cells.ravel(), votes.ravel(), subjects * count), np.float64).reshape(-1, count)
        shares = cast
        if poll.opinions is not None:
            adjusted = np.einsum("qs,qsc->qc", votes, poll.opinions)
            shares = np.where(cast > 0, np.maximum(adjusted, _LEAST_KEPT * cast), 0)
        return cast, as_fractions(shares if self.target.weights is None else shares * self.target.weights)

    def numbers(self, poll: Poll) -> Floats:
        """Each row's number as it counts."""
        assert isinstance(self.target, Numbers)
        assert self.settings.intervals
        if poll.opinions is None:
            return self.target.counted[poll.rows].astype(np.float64)
        return self.settings.intervals.unstandardized(poll.opinions[..., 0].astype(np.float64))

    def reaches(self, poll: Poll, rule: Rule) -> Floats:
        """How far the nearest rows' numbers reach below their mean, and above it. Shaped (2, subject)."""
        numbers = self._outputs[poll.rows, 0] if poll.opinions is None else poll.opinions[..., 0]
        numbers = np.sort(numbers[:, :_RANGE_ROWS], axis=1).astype(np.float64)
        outside = int(numbers.shape[1] * (1 - COVERAGE) / 2)
        middle = numbers.mean(axis=1)
        return np.array([middle - numbers[:, outside], numbers[:, -1 - outside] - middle]).clip(0) + rule.least_reach

    def _by_rule(self, query: Query, most: int | None, *, explained: bool) -> Explained:
        unknown, parts = self.unknown(query), list[tuple[Ints, Explained]]()
        bands = self.bands(unknown)

        def decide(task: tuple[Rule, Ints]) -> None:
            rule, asked = task
            poll = self.poll(query.take(asked), unknown[asked], rule.searched)
            parts.append((asked, self._decide(poll, rule, most, explained)))

        tasks = []
        for band in np.unique(bands).tolist():
            rule, asked = self.rule_for(band), np.flatnonzero(bands == band)
            tasks += [(rule, asked[span]) for span in spans(len(asked), 1 + _BLOCK_PAIRS // rule.searched)]
        run_all(decide, tasks)
        return merged(parts)

    def _decide(self, poll: Poll, rule: Rule, most: int | None, explained: bool) -> Explained:
        """Unless it is to be `explained`, only the answers are filled in."""
        votes, nearest = self.votes(poll, rule), poll.distances[:, 0]
        details: dict[str, Floats | Flags] = {}
        if isinstance(self.target, Classes):
            labels = self.target.values[poll.rows]
            cast, shares = self.class_shares(poll, votes)
            support = np.take_along_axis(shares, labels, axis=1)
            first_leader = (support >= support.max(axis=1, keepdims=True) * (1 - TOLERANCE)).argmax(axis=1)
            winners = labels[np.arange(len(labels)), first_leader]
            answers = Answers.of_vote(shares, winners, nearest, rule.base_weight, self.settings.base_rates, self.target)
            if explained:
                votes = votes * np.take_along_axis(shares / np.where(cast > 0, cast, 1), labels, axis=1)
                details = {"shares": shares, "tied": np.zeros(len(votes), bool), "likeness": np.zeros(len(votes))}
                details["base_weights"] = np.full(len(votes), rule.base_weight)
        else:
            assert self.settings.intervals
            numbers = self.numbers(poll)
            estimates = np.einsum("qs,qs->q", votes, numbers)
            low, high = self.settings.intervals.around(estimates, *rule.stretch * self.reaches(poll, rule))
            answers = Answers(estimates, nearest, low=low, high=high)
        if not explained:
            return Explained(answers, None, None)  # type: ignore[arg-type]
        subjects, slots = np.nonzero(votes[:, :most])
        rows = poll.rows[subjects, slots]
        counts = np.count_nonzero(votes, axis=1)
        weights = votes[subjects, slots] * counts[subjects]
        voters = Voters(subjects, self.positions[rows], poll.distances[subjects, slots], weights, counts, counts * 1.0)
        if isinstance(self.target, Numbers):
            details = {"adjusted": numbers[subjects, slots]}
        return Explained(answers, voters, self._column_shares(poll, subjects, rows), **details)  # type: ignore[arg-type]

    def _opinions(self, query: Query, unknown: Flags, poll: Poll, slopes: Floats | None) -> Rows | None:
        if self.linear is None or slopes is None or not slopes.shape[2]:
            return None
        own = np.nan_to_num(self.linear.standardized(poll.points)).astype(np.float32)
        shifts = (own[:, None] - self._completed[poll.rows]) @ slopes.astype(np.float32)
        if self.guidance is None:
            return self._outputs[poll.rows] + shifts
        outputs = self._completed_outputs(query, unknown, poll.rows) + shifts
        return (softmax(outputs) if isinstance(self.target, Classes) else outputs) + self.guidance.residuals[poll.rows]

    def _completed_outputs(self, query: Query, unknown: Flags, rows: Ints) -> Floats:
        """What the guide makes of each subject, completed from each of its rows."""
        guide, guidance = self.settings.guide, self.guidance
        assert guide
        assert guidance
        own = guide.bins(query.features, self.settings.space.encoders).T
        is_unknown = unknown[:, [each.column for each in guide.inputs]]
        completed = np.where(is_unknown[:, None], guidance.bins[rows], own[:, None]).reshape(rows.size, -1)
        # The fit that left the voter out errs alike on both rows. But no fit that saw the subject may score it.
        fits = guidance.fits[rows]
        if query.without is not None or query.fits is not None:
            left_out = guidance.fits[self._slots[query.without]] if query.fits is None else query.fits
            fits = np.where(left_out[:, None] < 0, fits, left_out[:, None])
        scores = guide.scores_by_fit(completed.T, fits.ravel())
        return (np.einsum("ps,so->po", scores, guidance.link[:-1]) + guidance.link[-1]).reshape(*rows.shape, -1)

    def _column_shares(self, poll: Poll, subjects: Ints, rows: Ints) -> Floats:
        gaps = np.minimum(np.abs(self.points[rows] - poll.points[subjects]), self.coordinates.caps)
        gaps = np.nan_to_num(gaps * gaps if self._is_squared else gaps) * poll.weights[subjects]
        shape = len(poll.points), len(self.coordinates.space.encoders) + 1
        return as_fractions(shares_by_column(gaps, subjects, self.coordinates.sources, shape))

    @property
    def _is_squared(self) -> bool:
        return self.typical_distance is None and self.settings.metric != "manhattan"

    @cached_property
    def _index(self) -> PartialIndex:
        return PartialIndex(self.points, squared=self._is_squared, caps=self.coordinates.caps, prior=_PRIOR)

    @cached_property
    def _slots(self) -> Ints:
        return np.argsort(self.positions)

    @cached_property
    def _completed(self) -> Rows:
        assert self.linear
        return self.linear.completed(self.points).astype(np.float32)

    @cached_property
    def _outputs(self) -> Floats:
        return outputs_of(self.target, self.settings)


def outputs_of(target: Classes | Numbers, settings: Settings) -> Floats:
    """Shaped (row, output): a standardized number, or a 1 for the row's class."""
    if isinstance(target, Classes):
        return (target.values[:, None] == np.arange(target.count)).astype(np.float64)
    assert settings.intervals
    return settings.intervals.standardized(target.counted.astype(np.float64))[:, None]


def softmax(logits: Floats) -> Floats:
    """Along the last axis."""
    powers = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return powers / powers.sum(axis=-1, keepdims=True)
