"""Make the vote for subjects with unknown cells, and tune it on held-out rows whose cells are hidden at random."""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from nearkin.data import Classes, Dataset, Numbers
from nearkin.data.relations import with_relations
from nearkin.data.splits import TooFewRows, folds
from nearkin.encode.hashing import scramble
from nearkin.encode.space import power_of
from nearkin.fitted import Settings
from nearkin.fitted.intervals import winsorized
from nearkin.fitted.settings import LEARNED
from nearkin.model.predictor.known_cells import SAMPLE_ROWS, Coordinates, LinearModel, unknown_cells
from nearkin.model.predictor.partial_vote import (
    BANDS,
    Guidance,
    PartialVote,
    Poll,
    Rule,
    outputs_of,
    softmax,
)
from nearkin.model.predictor.results import Query
from nearkin.runtime.arrays import Flags, Floats, Ints
from nearkin.tuning.calibration import COVERAGE, least_log_loss_weight
from nearkin.tuning.grid import FEWEST_ROWS_TO_LEARN

# What is tried. Of tied losses the first wins.
_KS, _SHARPNESSES = (5, 12, 25, 50, 100), (0.0, 0.5, 1.0)
TRIAL_ROWS = 1000
"""Held-out rows, each of which is tried once in each band: more would choose better, and delay the first answer."""
# A band in which fewer trials fall is tuned on them all.
_FEWEST_TRIALS = 100
# With more classes, their votes are not adjusted: each costs a number for every voter.
_MOST_ADJUSTED_CLASSES = 30
# Steps that fit the probabilities to a guide's scores, and the rows that they are fitted on.
_LINK_STEPS, _LINK_ROWS = 200, 3000
# A range's `least_reach`, as a share of the usual reach.
_LEAST_REACH = 0.1
# Pairs of rows whose mean distance is taken for the typical one.
_TYPICAL_PAIRS = 500


def tuned_partial_vote(
    data: Dataset, settings: Settings, order: Ints, predictive: Floats, trial_rows: int
) -> PartialVote:
    """`order` shuffles the rows by their content."""
    shuffled_data = data.take(order)
    vote = _untuned(shuffled_data, settings, order, predictive)
    return replace(vote, rule_for=cache(_Tuner(vote, shuffled_data, trial_rows).best_rule))


def _untuned(data: Dataset, settings: Settings, positions: Ints, predictive: Floats) -> PartialVote:
    unknown, sample = unknown_cells(data.features, predictive), data.take(np.arange(min(len(data), SAMPLE_ROWS)))
    rule = Rule(settings.k, settings.weights, settings.base_weight, stretch=float(settings.intervals is not None))

    def rule_for(band: int) -> Rule:
        return rule

    is_learned = settings.scale == LEARNED or (settings.is_k_tuned and len(data) >= FEWEST_ROWS_TO_LEARN)
    if not is_learned:
        coordinates = Coordinates.as_given(settings, predictive)
        points = coordinates.place(data.features, unknown)
        return PartialVote(settings, data.target, positions, coordinates, points, None, None, rule_for, None)
    coordinates = Coordinates.fit(sample, settings, predictive)
    points = coordinates.place(data.features, unknown)
    guidance, outputs = None, np.empty((len(sample), 0))
    if isinstance(data.target, Numbers) or data.target.count <= _MOST_ADJUSTED_CLASSES:
        outputs = outputs_of(sample.target, settings)
        if settings.guide:
            guidance, outputs = _guidance(data, settings)
    linear = LinearModel.fit(coordinates, points[:SAMPLE_ROWS], outputs[:SAMPLE_ROWS], direct=guidance is None)
    typical = _typical_distance(sample, settings)
    return PartialVote(settings, data.target, positions, coordinates, points, linear, guidance, rule_for, typical)


def _guidance(data: Dataset, settings: Settings) -> tuple[Guidance, Floats]:
    """With each row's held-out outputs: a standardized number, or a logit for each class."""
    guide, scores = settings.guide, data.guide_scores
    assert guide
    assert scores is not None
    bins, targets = guide.bins(data.features, settings.space.encoders), outputs_of(data.target, settings)
    inputs = np.column_stack([scores, np.ones(len(scores))])
    if isinstance(data.target, Classes):
        link = _logistic_regression(inputs[:_LINK_ROWS], targets[:_LINK_ROWS])
    else:
        link = np.array([[1.0], [0.0]])
    outputs = np.einsum("rs,so->ro", inputs, link)
    residuals = targets - (softmax(outputs) if isinstance(data.target, Classes) else outputs)
    return Guidance(np.ascontiguousarray(bins.T), guide.fits_without(bins, scores), link, residuals), outputs


def _logistic_regression(inputs: Floats, classes: Floats) -> Floats:
    """By Newton's method, with the curvature at its upper bound of a half (Böhning, 1992), so no step overshoots."""
    step, link = 2 * np.linalg.pinv(inputs), np.zeros((inputs.shape[1], classes.shape[1]))
    for _ in range(_LINK_STEPS):
        link += np.einsum("sr,ro->so", step, classes - softmax(np.einsum("rs,so->ro", inputs, link)))
    return link


def _typical_distance(sample: Dataset, settings: Settings) -> float:
    rows = sample.take(np.arange(min(len(sample), _TYPICAL_PAIRS)))
    points = settings.space.transform(rows.features, settings.column_order)
    gaps = np.diff(settings.with_guide_coordinates(points, rows.guide_scores), axis=0)
    return float(np.linalg.norm(gaps, power_of(settings.metric), axis=1).mean()) if len(gaps) else 1.0


class _Fold(NamedTuple):
    """Trials: held-out rows with some cells hidden."""

    known: Ints
    """The rows that may vote on them."""
    rows: Ints
    unknown: Flags
    bands: Ints


class _Tuner:
    """Chooses a band's rule when a subject first falls in that band. Most tables' blanks need only the first."""

    def __init__(self, vote: PartialVote, data: Dataset, trial_rows: int) -> None:
        self.vote, self.data, self.trial_rows = vote, data, trial_rows
        self.untuned = vote.rule_for(0)

    def best_rule(self, band: int) -> Rule:
        if not self._folds:
            return self.untuned
        candidates = self._candidates()
        trials = self._trials(band, max(rule.searched for rule in candidates))
        losses = np.array([trials.losses(rule).mean() for rule in candidates])
        return trials.calibrated(candidates[int(losses.round(9).argmin())])

    def _candidates(self) -> list[Rule]:
        if not (self.vote.settings.is_k_tuned and self.vote.linear):
            return [self.untuned]
        tried = product(_KS, _SHARPNESSES)
        return [replace(self.untuned, k=k, weights="gaussian", sharpness=sharpness) for k, sharpness in tried]

    @cached_property
    def _folds(self) -> list[_Fold]:
        """None at all if the rows are too few to hold any out."""
        related, _ = with_relations(self.data, self.vote.settings.column_order)
        try:
            pairs = folds(related, 1)
        except TooFewRows:
            return []
        made, left = [], self.trial_rows
        for known, scored in pairs:
            if left <= 0:
                break
            rows = np.tile(scored[:left], len(BANDS) + 1)
            unknown = self._hidden(rows) | self.vote.unknown(Query(self.data.features.take(rows)))
            made.append(_Fold(known, rows, unknown, self.vote.bands(unknown)))
            left -= len(scored)
        return made

    def _trials(self, band: int, searched: int) -> "_Trials":
        searched = min(searched, *(len(fold.known) for fold in self._folds))
        is_rare = sum(np.count_nonzero(fold.bands == band) for fold in self._folds) < _FEWEST_TRIALS
        polls, asked = [], []
        for fold in self._folds:
            is_tried = (fold.bands == band) | is_rare
            if is_tried.any():
                polls.append(self._poll(fold.known, fold.rows[is_tried], fold.unknown[is_tried], searched))
                asked.append(fold.rows[is_tried])
        fields: list[Any] = [None if parts[0] is None else np.concatenate(parts) for parts in zip(*polls, strict=True)]
        return _Trials(self.vote, Poll(*fields), np.concatenate(asked))

    def _hidden(self, rows: Ints) -> Flags:
        """Columns in a random order, until their weight has a share that rises from the first row to the last."""
        coordinates = self.vote.coordinates
        columns = np.arange(len(coordinates.space.encoders)) if coordinates.order is None else coordinates.order
        weights = coordinates.space.column_weights[columns] / coordinates.space.column_weights.sum()
        orders = scramble(np.arange(len(rows) * len(columns)) + rows[0]).reshape(len(rows), -1).argsort(axis=1)
        shares = np.interp(np.linspace(0, len(BANDS) + 1, len(rows)), range(len(BANDS) + 2), [0, *BANDS, 0.9])
        is_hidden = weights[orders].cumsum(axis=1) <= shares[:, None]
        is_hidden[:, 0], is_hidden[:, -1] = True, False
        hidden = np.empty(is_hidden.shape, bool)
        np.put_along_axis(hidden, columns[orders], is_hidden, axis=1)
        return hidden

    def _poll(self, known: Ints, rows: Ints, unknown: Flags, count: int) -> Poll:
        vote = self.vote
        query = Query(self.data.features.take(rows), fits=None if vote.guidance is None else vote.guidance.fits[rows])
        poll = vote.among(np.sort(vote.positions[known])).poll(query, unknown, count)
        return poll._replace(rows=known[poll.rows])


@dataclass(frozen=True, eq=False)
class _Trials:
    """Held-out `rows` with some cells hidden, and the rows nearest to each."""

    vote: PartialVote
    poll: Poll
    rows: Ints

    def losses(self, rule: Rule) -> Floats:
        """Each trial's Brier score or squared error."""
        target = self.vote.target
        if isinstance(target, Classes):
            shares = self._class_shares(rule)
            own = shares[np.arange(len(shares)), target.values[self.rows]]
            return (np.square(shares).sum(axis=1) - 2 * own + 1) * target.row_weights[self.rows]
        truth = winsorized(target.counted.astype(np.float64))
        return np.square((self._estimates(rule) - truth[self.rows]) / (np.ptp(truth) or 1))

    def calibrated(self, rule: Rule) -> Rule:
        target, settings, rows = self.vote.target, self.vote.settings, self.rows
        if isinstance(target, Classes):
            if settings.base_rates is None:
                return rule
            labels = target.values[rows]
            shares = self._class_shares(rule)[np.arange(len(rows)), labels]
            weight = least_log_loss_weight(shares, settings.base_rates[labels], target.row_weights[rows])
            return replace(rule, base_weight=weight)
        assert settings.intervals
        standardized = settings.intervals.standardized
        errors = standardized(target.counted[rows].astype(np.float64)) - standardized(self._estimates(rule))
        reaches = self.vote.reaches(self.poll, rule)
        least = _LEAST_REACH * float(np.median(reaches) or np.abs(errors).mean() or 1)
        multiples = np.abs(errors) / (np.where(errors < 0, reaches[0], reaches[1]) + least)
        stretch = float(np.quantile(multiples, COVERAGE, method="weibull"))
        return replace(rule, stretch=max(stretch, np.finfo(float).eps), least_reach=least)

    def _class_shares(self, rule: Rule) -> Floats:
        return self.vote.class_shares(self.poll, self.vote.votes(self.poll, rule))[1]

    def _estimates(self, rule: Rule) -> Floats:
        votes = self.vote.votes(self.poll, rule)
        return np.einsum("qs,qs->q", votes, self.vote.numbers(self.poll))
