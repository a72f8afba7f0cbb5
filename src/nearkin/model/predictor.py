"""Training rows placed in their tuned space. The model and each fold of its evaluation answer through one of these."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from nearkin.data import Classes, Dataset
from nearkin.data.order import shuffled
from nearkin.encode import Features
from nearkin.encode.hashing import Hashes, row_hashes
from nearkin.fitted import Options, Settings
from nearkin.fitted.class_vote import GuidedClassifier, GuidedNeighborhood, calibrated
from nearkin.fitted.settings import REACH_PERCENTILE, REACH_ROWS, reordered
from nearkin.predict.base import Voters
from nearkin.predict.regressor import Regressor
from nearkin.runtime.arrays import Flags, Floats, Ints
from nearkin.runtime.threads import spans
from nearkin.search import TOLERANCE, Metric
from nearkin.search.index import check_k
from nearkin.search.rows import unit_rows
from nearkin.tuning.tune import tune

Subjects: TypeAlias = Features | Ints
"""New rows, or the positions of training rows, each of which is left out of its own vote."""

# Coordinates made at a time. Categories can make many from one column; fewer would give the search too small a job.
_COORDINATES = 1 << 23


@dataclass(frozen=True, eq=False)
class Answers:
    """One value for each subject, or None where the target has no such thing."""

    prediction: NDArray[Any]
    nearest: Floats
    """The distance to the nearest training row."""
    confidence: Floats | None = None
    probabilities: Floats | None = None
    """Shaped (subject, class), if asked for."""
    low: Floats | None = None
    high: Floats | None = None


@dataclass(frozen=True, eq=False)
class Explained:
    """Answers, with all that went into them."""

    answers: Answers
    voters: Voters
    column_shares: Floats
    """Shaped (subject, column), and then the guide if it has coordinates: shares of the distance to the voters."""
    tied: Flags | None = None
    shares: Floats | None = None
    """Shaped (subject, class): the vote, before the base rates join it."""
    adjusted: Floats | None = None
    """Each voter's number as it counts, after any adjustment by the guide."""


@dataclass(frozen=True, eq=False)
class _Query:
    """Subjects as a search takes them."""

    points: Floats | None
    self_rows: Ints | None
    scores: Floats | None
    k: int
    count: int


class Predictor(ABC):
    """Takes features, and answers in numbers, class codes and positions among the training rows. It knows no names."""

    voting: GuidedClassifier | Regressor

    def __init__(self, data: Dataset, settings: Settings) -> None:
        check_k(settings.k, len(data), leave_one_out=False)
        if not settings.suits(data):
            raise ValueError("the settings are for another table")
        self.data, self.settings, self.metric = data, settings, Metric.named(settings.metric)
        space, order = settings.space, settings.column_order
        self._order = np.arange(len(space.encoders)) if order is None else order
        self._space = reordered(space, self._order)

    @staticmethod
    def of(data: Dataset, settings: Settings) -> "Predictor":
        return (ClassPredictor if isinstance(data.target, Classes) else NumberPredictor)(data, settings)

    @staticmethod
    def fit(data: Dataset, options: Options) -> "Predictor":
        return Predictor.of(*tune(data, options))

    def answer(self, subjects: Subjects, probabilities: bool = False) -> Answers:
        """Every row is answered, even one with no values."""
        classes = 0 if self.settings.base_rates is None else len(self.settings.base_rates)
        pieces = spans(len(subjects), 1 + _COORDINATES // (len(self._space.sources) + classes)) or [slice(0)]
        parts = []
        for piece in pieces:
            query = self._query(subjects.take(piece) if isinstance(subjects, Features) else subjects[piece])
            answers = self._answer(query)
            parts.append(answers if probabilities else replace(answers, probabilities=None))
        columns = ([getattr(part, column.name) for part in parts] for column in fields(Answers))
        return Answers(*(None if column[0] is None else np.concatenate(column) for column in columns))  # type: ignore[arg-type]

    @abstractmethod
    def explain(self, subjects: Subjects, most: int | None = None) -> Explained:
        """Only each subject's nearest `most` voters are listed."""

    @abstractmethod
    def _answer(self, query: _Query) -> Answers: ...

    def neighbors(self, subjects: Subjects, k: int) -> tuple[Floats, Ints]:
        """The distances and the positions of each subject's nearest rows."""
        query = self._query(subjects)
        return self.voting.index.neighbors(query.points, k, self_rows=query.self_rows)

    def measure_recall(self, features: Features | None) -> float:
        query = self._query(np.arange(0) if features is None else features)
        return self.voting.index.measure_recall(query.points, query.k)

    @cached_property
    def reach(self) -> float:
        """The distance within which nearly every training row has another."""
        if self.settings.reach is not None:
            return self.settings.reach
        if self.voting.index.size == 1:
            return 0.0
        nearest = self.neighbors(shuffled(self.data, self._order)[:REACH_ROWS], 1)[0]
        return float(np.percentile(nearest, REACH_PERCENTILE, method="higher"))

    def as_learned(self, features: Features) -> tuple[Features, Floats | None]:
        """New rows projected, and their guide scores. A copy of a training row takes that row's, so it lies on it."""
        space, guide, known = self.settings.space, self.settings.guide, self.data
        if not (guide or known.features.projected):
            return features, None
        hashes, rows = self._by_hash
        own = row_hashes(features.values)
        at = np.searchsorted(hashes, own).clip(max=len(hashes) - 1)
        copied = hashes[at] == own
        originals, features = rows[at[copied]], space.project(features)
        projected = {column: cells.copy() for column, cells in features.projected.items()}
        for column in projected.keys() & known.features.projected.keys():
            projected[column][copied] = known.features.projected[column][originals]
        features = replace(features, projected=projected)
        if guide is None or known.guide_scores is None:
            return features, None
        scores = guide.scores(features, space.encoders)
        scores[copied] = known.guide_scores[originals]
        return features, scores

    def _query(self, subjects: Subjects) -> _Query:
        if isinstance(subjects, Features):
            features, scores = self.as_learned(subjects)
            return _Query(self._points(features, scores), None, scores, self.settings.k, len(subjects))
        scores = None if self.data.guide_scores is None else self.data.guide_scores[subjects]
        return _Query(None, subjects, scores, max(1, min(self.settings.k, self.voting.index.size - 1)), len(subjects))

    @cached_property
    def _by_hash(self) -> tuple[Hashes, Ints]:
        # Equal rows of different groups can differ in their scores, and the first in the table must not decide.
        order = np.arange(len(self.data)) if self.data.groups is None else shuffled(self.data, self._order)
        hashes, firsts = np.unique(row_hashes(self.data.features.values)[order], return_index=True)
        return hashes, order[firsts]

    def _points(self, features: Features, scores: Floats | None) -> Floats:
        points = self._space.transform(features.select(self._order.tolist()))
        return np.hstack([points, scores]) if self.settings.guide_coordinates and scores is not None else points

    def _column_shares(self, query: _Query, voters: Voters) -> Floats:
        known, columns = self.voting.index.rows, len(self._order)
        subjects = known[query.self_rows] if query.points is None else query.points
        sources = np.append(self._order[self._space.sources], np.full(self.settings.guide_coordinates, columns))
        parts = np.zeros((query.count, columns + (self.settings.guide_coordinates > 0)))
        for span in spans(len(voters.rows), 1 + _COORDINATES // 8 // len(sources)):
            pair = known[voters.rows[span]], subjects[voters.queries[span]]
            if self.metric.cosine:
                pair = unit_rows(pair[0]), unit_rows(pair[1])
            gaps = np.abs(pair[0] - pair[1])
            if self.settings.metric == "chebyshev":
                gaps *= gaps == gaps.max(axis=1, keepdims=True)
            asked, firsts = np.unique(voters.queries[span], return_index=True)
            np.add.at(parts, (asked[:, None], sources), np.add.reduceat(self.metric.norm.add(0, gaps), firsts))
        totals = parts.sum(axis=1, keepdims=True)
        return parts / np.where(totals > 0, totals, 1)


class ClassPredictor(Predictor):
    voting: GuidedClassifier

    def __init__(self, data: Dataset, settings: Settings) -> None:
        super().__init__(data, settings)
        assert isinstance(data.target, Classes)
        points, self._class_count = self._points(data.features, data.guide_scores), data.target.count
        self.voting = GuidedClassifier(
            points, data.target, settings.metric, settings.guide_coordinates, settings.recall
        )

    def explain(self, subjects: Subjects, most: int | None = None) -> Explained:
        query, blocks = self._query(subjects), list[tuple[Ints, Voters]]()
        answers, shares, tied = self._vote(query, blocks, most)
        voters = Voters.join(blocks)
        return Explained(answers, voters, self._column_shares(query, voters), tied, shares)

    def _answer(self, query: _Query) -> Answers:
        return self._vote(query)[0]

    def _vote(
        self, query: _Query, voters: list[tuple[Ints, Voters]] | None = None, most: int | None = None
    ) -> tuple[Answers, Floats, Flags]:
        """Answers and shares of the vote. If `voters` is given, it is filled, and ties are marked."""
        voting, settings = self.voting, self.settings
        winners, nearest, tied = np.empty(query.count, np.intp), np.empty(query.count), np.zeros(query.count, bool)
        present = np.empty((query.count, len(voting.classes)))

        def keep(positions: Ints, chosen: Ints, distances: Floats, shares: Floats) -> None:
            winners[positions], nearest[positions], present[positions] = chosen, distances, shares

        def count(guided: GuidedNeighborhood) -> None:
            neighborhood, weights = guided.counted(query.k, settings.weights, settings.likeness)
            tally, positions = neighborhood.tally(query.k, weights), guided.found.queries
            keep(positions, tally.winners, neighborhood.kth_distance(1), tally.probabilities())
            if voters is not None:
                tied[positions] = tally.tied
                voters.append((positions, voting.voters_of(guided, neighborhood, query.k, weights, most)))

        if settings.likeness or voters is not None:
            voting.guided_neighborhoods(query.points, query.k, count, query.self_rows)
        else:
            voting.outcomes(query.points, query.k, settings.weights, query.self_rows, keep)
        shares = np.zeros((query.count, self._class_count))
        shares[:, voting.classes] = present
        probabilities, likeliest = calibrated(
            shares, voting.classes[winners], settings.base_weight, settings.base_rates
        )
        confidence = probabilities[np.arange(query.count), likeliest]
        if tied.any():  # the base rates may have settled it
            tied &= (probabilities >= confidence[:, None] * (1 - TOLERANCE)).sum(axis=1) > 1
        return Answers(likeliest, nearest, confidence, probabilities), shares, tied


class NumberPredictor(Predictor):
    voting: Regressor

    def __init__(self, data: Dataset, settings: Settings) -> None:
        super().__init__(data, settings)
        assert settings.intervals
        self._intervals = settings.intervals
        terms = self._intervals.terms(data.target.values.astype(float), data.guide_scores)
        self.voting = Regressor(
            self._points(data.features, data.guide_scores), terms, metric=settings.metric, recall=settings.recall
        )

    def explain(self, subjects: Subjects, most: int | None = None) -> Explained:
        query = self._query(subjects)
        answers, means = self._estimate(query)
        voters = self.voting.voters(query.points, query.k, self.settings.weights, self_rows=query.self_rows, most=most)
        adjusted, asked = self.data.target.values[voters.rows].astype(float), voters.queries
        if query.scores is not None:
            adjusted = self._intervals.adjusted(self.voting.values[voters.rows], means[asked], query.scores[asked])
        return Explained(answers, voters, self._column_shares(query, voters), adjusted=adjusted)

    def _answer(self, query: _Query) -> Answers:
        return self._estimate(query)[0]

    def _estimate(self, query: _Query) -> tuple[Answers, Floats]:
        means, nearest = self.voting.decide(query.points, query.k, self.settings.weights, self_rows=query.self_rows)
        estimates, low, high = self._intervals.estimate(means, query.scores)
        return Answers(estimates, nearest, low=low, high=high), means
