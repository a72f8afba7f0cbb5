"""Training rows placed in their tuned space. The model and each fold of its evaluation answer through one of these."""

from abc import ABC, abstractmethod
from copy import copy
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from nearkin.data import Classes, Dataset
from nearkin.data.order import shuffled
from nearkin.encode import Features
from nearkin.encode.features import matching_rows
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
    """The distance to the nearest training row. It is infinite if none qualifies, and then all rows have answered."""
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
    partitions: Ints | None = None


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
        self._parts: dict[int, Any] = {}  # the predictor of each partition that has been asked about, by its first row
        self.voting = self._voting(self._points(data.features, data.guide_scores))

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
        if len(pieces) == 1 and not self.data.features.same:
            answers = self._answer(self._query(subjects))
            return answers if probabilities else replace(answers, probabilities=None)
        parts = []
        for piece in pieces:
            query = self._query(subjects.take(piece) if isinstance(subjects, Features) else subjects[piece])
            routes = self._routes(query)
            answers = _scattered(
                [(asked, part._answer(own)) for asked, _, part, own in routes], self._unqualified(query, routes)
            )
            parts.append(answers if probabilities else replace(answers, probabilities=None))
        columns = ([getattr(part, column.name) for part in parts] for column in fields(Answers))
        return Answers(*(None if column[0] is None else np.concatenate(column) for column in columns))  # type: ignore[arg-type]

    def explain(self, subjects: Subjects, most: int | None = None, before: Floats | None = None) -> Explained:
        """Only each subject's nearest `most` voters are listed. If given, they are from `before` each one's time."""
        query = self._query(subjects)
        routes = self._routes(query, before)
        parts = [(asked, part._explain(own, most)) for asked, _, part, own in routes]
        if len(routes) == 1 and routes[0][1] is None and before is None and query.partitions is None:
            return parts[0][1]
        blocks = [
            (asked, its.voters if rows is None else replace(its.voters, rows=rows[its.voters.rows]))
            for (asked, its), (_, rows, *_) in zip(parts, routes, strict=True)
        ]
        order = np.argsort(np.concatenate([asked[voters.queries] for asked, voters in blocks]), kind="stable")
        adjusted = None if parts[0][1].adjusted is None else np.concatenate([its.adjusted for _, its in parts])[order]
        shares, tied, votes = (
            _in_order([(asked, getattr(its, name)) for asked, its in parts])
            for name in ("column_shares", "tied", "shares")
        )
        answers = _scattered([(asked, its.answers) for asked, its in parts], self._unqualified(query, routes))
        return Explained(answers, Voters.join(blocks), shares, tied, votes, adjusted)

    def among(self, rows: Ints) -> Self:
        """A predictor with only some of the training rows, each where it lies in this one."""
        part = copy(self)
        for cached in ("_by_hash", "_partitions"):
            vars(part).pop(cached, None)
        part.data, part._parts = self.data.take(rows), {}
        part.settings = replace(self.settings, k=min(self.settings.k, len(rows)))
        part.voting = part._voting(self.voting.index.rows[rows])
        return part

    @abstractmethod
    def _voting(self, points: Floats) -> Any: ...

    @abstractmethod
    def _explain(self, query: _Query, most: int | None) -> Explained: ...

    @abstractmethod
    def _answer(self, query: _Query) -> Answers: ...

    def neighbors(self, subjects: Subjects, k: int) -> tuple[Floats, Ints]:
        """The distances and the positions of each subject's nearest rows. Past those that qualify, infinity."""
        query = self._query(subjects)
        if query.partitions is None:
            return self.voting.index.neighbors(query.points, k, self_rows=query.self_rows)
        distances, found = np.full((query.count, k), np.inf), np.zeros((query.count, k), np.intp)
        for asked, rows, part, own in self._routes(query):
            if rows is not None:
                count = min(k, len(rows) - (own.points is None))
                distances[asked, :count], near = part.voting.index.neighbors(own.points, count, self_rows=own.self_rows)
                found[asked] = rows[near[:, np.arange(k).clip(max=count - 1)]]
        return distances, found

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
        return float(np.percentile(np.where(nearest < np.inf, nearest, 0), REACH_PERCENTILE, method="higher"))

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
            return _Query(
                self._points(features, scores), None, scores, self.settings.k, len(subjects), features.partitions()
            )
        scores = None if self.data.guide_scores is None else self.data.guide_scores[subjects]
        k, partitions = max(1, min(self.settings.k, self.voting.index.size - 1)), self._partitions
        return _Query(None, subjects, scores, k, len(subjects), None if partitions is None else partitions[subjects])

    def _routes(self, query: _Query, before: Floats | None = None) -> list[tuple[Ints, Ints | None, Self, _Query]]:
        """Subjects that the same training rows qualify for, those rows, their predictor, and the query to put to it.

        Subjects for which no row qualifies come last, with None for the rows, and go to this predictor.
        """
        everyone = np.arange(query.count)
        if (query.partitions is None and before is None) or not query.count:
            return [(everyone, None, self, query)]
        groups: list[tuple[Ints, Ints]] = [(np.arange(len(self.data)), everyone)]
        if query.partitions is not None and self._partitions is not None:
            groups = list(matching_rows(self._partitions, query.partitions))
        if before is not None and (times := self.data.times) is not None:
            groups = [
                (rows[times[rows] < time], asked[before[asked] == time])
                for rows, asked in groups
                for time in np.unique(before[asked])
            ]
        routes: list[tuple[Ints, Ints | None, Self, _Query]] = []
        points = self.voting.index.rows[query.self_rows] if query.points is None else query.points

        def own_query(asked: Ints, k: int, self_rows: Ints | None) -> _Query:
            scores = None if query.scores is None else query.scores[asked]
            return _Query(points[asked] if self_rows is None else None, self_rows, scores, k, len(asked))

        for rows, asked in groups:
            own = (
                None if query.self_rows is None or before is not None else np.searchsorted(rows, query.self_rows[asked])
            )
            if len(asked) and (k := min(query.k, len(rows) - (own is not None))):
                part = (
                    self.among(rows)
                    if before is not None
                    else self._parts.get(rows[0]) or self._parts.setdefault(rows[0], self.among(rows))
                )
                routes.append((asked, rows, part, own_query(asked, k, own)))
        if len(left := np.setdiff1d(everyone, np.concatenate([everyone[:0], *(asked for asked, *_ in routes)]))):
            routes.append(
                (left, None, self, own_query(left, query.k, None if query.self_rows is None else query.self_rows[left]))
            )
        return routes

    def _unqualified(self, query: _Query, routes: list[Any]) -> Ints:
        asked, rows, _, own = routes[-1]
        return asked if rows is None and own is not query else asked[:0]

    @cached_property
    def _partitions(self) -> Ints | None:
        return self.data.features.partitions()

    @cached_property
    def _by_hash(self) -> tuple[Hashes, Ints]:
        # Equal rows of different groups can differ in their scores, and the first in the table must not decide.
        order = np.arange(len(self.data)) if self.data.groups is None else shuffled(self.data, self._order)
        hashes, firsts = np.unique(row_hashes(self.data.features.values)[order], return_index=True)
        return hashes, order[firsts]

    def _points(self, features: Features, scores: Floats | None) -> Floats:
        return self.settings.with_guide_coordinates(self.settings.space.transform(features, self._order), scores)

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


def _in_order(parts: list[tuple[Ints, Any]]) -> Any:
    """One array from those of parts, each given with its subjects' positions. None if they are None."""
    if len(parts) == 1 or parts[0][1] is None:
        return parts[0][1]
    return np.concatenate([part for _, part in parts])[np.argsort(np.concatenate([asked for asked, _ in parts]))]


def _scattered(parts: list[tuple[Ints, Answers]], unqualified: Ints) -> Answers:
    answers = Answers(
        *(_in_order([(asked, getattr(its, column.name)) for asked, its in parts]) for column in fields(Answers))
    )
    answers.nearest[unqualified] = np.inf
    return answers


class ClassPredictor(Predictor):
    voting: GuidedClassifier

    def _voting(self, points: Floats) -> GuidedClassifier:
        settings, target = self.settings, self.data.target
        assert isinstance(target, Classes)
        self._class_count = target.count
        return GuidedClassifier(points, target, settings.metric, settings.guide_coordinates, settings.recall)

    def _explain(self, query: _Query, most: int | None) -> Explained:
        blocks = list[tuple[Ints, Voters]]()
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

    def _voting(self, points: Floats) -> Regressor:
        assert self.settings.intervals
        self._intervals = self.settings.intervals
        terms = self._intervals.terms(self.data.target.values.astype(float), self.data.guide_scores)
        return Regressor(points, terms, metric=self.settings.metric, recall=self.settings.recall)

    def _explain(self, query: _Query, most: int | None) -> Explained:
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
