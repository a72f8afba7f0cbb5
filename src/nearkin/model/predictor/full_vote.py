"""The tuned vote, for subjects whose cells are known."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from nearkin.data import Classes, Dataset, Numbers
from nearkin.encode import Features
from nearkin.fitted import Settings
from nearkin.fitted.class_vote import GuidedClassifier, GuidedNeighborhood
from nearkin.model.predictor.results import Answers, Explained, Query, as_fractions, shares_by_column
from nearkin.predict.base import Voters
from nearkin.predict.regressor import Regressor
from nearkin.runtime.arrays import Flags, Floats, Ints
from nearkin.runtime.threads import spans
from nearkin.search import Metric
from nearkin.search.rows import unit_rows

# Gaps between subjects and voters that are held at a time.
_GAPS = 1 << 20


class _Search(NamedTuple):
    """A query in the terms of an index."""

    points: Floats | None
    self_rows: Ints | None
    k: int


class FullVote(ABC):
    voting: GuidedClassifier | Regressor

    def __init__(self, data: Dataset, settings: Settings) -> None:
        self.data, self.settings = data, settings
        self.voting = self._voting(self.points(data.features, data.guide_scores))

    @staticmethod
    def of(data: Dataset, settings: Settings) -> "FullVote":
        return (ClassVote if isinstance(data.target, Classes) else NumberVote)(data, settings)

    @abstractmethod
    def answer(self, query: Query) -> Answers: ...

    @abstractmethod
    def explain(self, query: Query, most: int | None) -> Explained: ...

    def neighbors(self, query: Query, k: int) -> tuple[Floats, Ints]:
        search = self._search(query)
        return self.voting.index.neighbors(search.points, k, self_rows=search.self_rows)

    def points(self, features: Features, scores: Floats | None) -> Floats:
        settings = self.settings
        return settings.with_guide_coordinates(settings.space.transform(features, settings.column_order), scores)

    @abstractmethod
    def _voting(self, points: Floats) -> GuidedClassifier | Regressor: ...

    def _search(self, query: Query) -> _Search:
        available = len(self.data) - (query.without is not None)
        points = None if query.is_unchanged else self.points(query.features, query.scores)
        return _Search(points, query.without, max(1, min(self.settings.k, available)))

    def _column_shares(self, search: _Search, voters: Voters) -> Floats:
        settings, known, metric = self.settings, self.voting.index.rows, Metric.named(self.settings.metric)
        subjects = known[search.self_rows] if search.points is None else search.points
        guide = len(settings.space.encoders)
        sources = np.append(
            settings.space.sources_in(settings.column_order), np.full(settings.guide_coordinates, guide)
        )
        parts = np.zeros((len(subjects), guide + 1))
        for span in spans(len(voters.rows), 1 + _GAPS // len(sources)):
            theirs, own = known[voters.rows[span]], subjects[voters.queries[span]]
            gaps = np.abs(unit_rows(theirs) - unit_rows(own) if metric.cosine else theirs - own)
            if settings.metric == "chebyshev":
                gaps *= gaps == gaps.max(axis=1, keepdims=True)
            parts += shares_by_column(metric.norm.add(0, gaps), voters.queries[span], sources, parts.shape)
        return as_fractions(parts)


class ClassVote(FullVote):
    voting: GuidedClassifier

    def answer(self, query: Query) -> Answers:
        return self._vote(self._search(query), len(query))[0]

    def explain(self, query: Query, most: int | None) -> Explained:
        search, blocks = self._search(query), list[tuple[Ints, Voters]]()
        answers, shares, tied = self._vote(search, len(query), blocks, most)
        voters = Voters.join(blocks)
        return Explained(
            answers,
            voters,
            self._column_shares(search, voters),
            tied=tied & answers.is_level(self._classes),  # the base rates may have settled it
            shares=shares,
            base_weights=np.full(len(query), self.settings.base_weight),
            likeness=np.full(len(query), self.settings.likeness),
        )

    @property
    def _classes(self) -> Classes:
        assert isinstance(self.data.target, Classes)
        return self.data.target

    def _voting(self, points: Floats) -> GuidedClassifier:
        settings = self.settings
        return GuidedClassifier(points, self._classes, settings.metric, settings.guide_coordinates, settings.recall)

    def _vote(
        self, search: _Search, count: int, voters: list[tuple[Ints, Voters]] | None = None, most: int | None = None
    ) -> tuple[Answers, Floats, Flags]:
        """Answers and shares of the vote. If `voters` is given, it is filled, and ties are marked."""
        voting, settings, k = self.voting, self.settings, search.k
        winners, nearest, tied = np.empty(count, np.intp), np.empty(count), np.zeros(count, bool)
        present = np.empty((count, len(voting.classes)))

        def keep(positions: Ints, chosen: Ints, distances: Floats, shares: Floats) -> None:
            winners[positions], nearest[positions], present[positions] = chosen, distances, shares

        def count_block(guided: GuidedNeighborhood) -> None:
            neighborhood, weights = guided.counted(k, settings.weights, settings.likeness)
            tally, positions = neighborhood.tally(k, weights), guided.found.queries
            keep(positions, tally.winners, neighborhood.kth_distance(1), tally.probabilities())
            if voters is not None:
                tied[positions] = tally.tied
                voters.append((positions, voting.voters_of(guided, neighborhood, k, weights, most)))

        if settings.likeness or voters is not None:
            voting.guided_neighborhoods(search.points, k, count_block, search.self_rows)
        else:
            voting.outcomes(search.points, k, settings.weights, search.self_rows, keep)
        shares = np.zeros((count, self._classes.count))
        shares[:, voting.classes] = present
        base = settings.base_weight, settings.base_rates
        return Answers.of_vote(shares, voting.classes[winners], nearest, *base, self._classes), shares, tied


class NumberVote(FullVote):
    voting: Regressor

    def answer(self, query: Query) -> Answers:
        return self._estimate(self._search(query), query.scores)[0]

    def explain(self, query: Query, most: int | None) -> Explained:
        search, scores = self._search(query), query.scores
        answers, means = self._estimate(search, scores)
        voters = self.voting.voters(
            search.points, search.k, self.settings.weights, self_rows=search.self_rows, most=most
        )
        adjusted = self._counted[voters.rows]
        if scores is not None:
            terms, asked = self.voting.values[voters.rows], voters.queries
            adjusted = self._intervals.adjusted(terms, means[asked], scores[asked])
        return Explained(answers, voters, self._column_shares(search, voters), adjusted=adjusted)

    def _voting(self, points: Floats) -> Regressor:
        assert self.settings.intervals
        assert isinstance(self.data.target, Numbers)
        self._intervals, self._counted = self.settings.intervals, self.data.target.counted.astype(np.float64)
        terms = self._intervals.terms(self._counted, self.data.guide_scores)
        return Regressor(points, terms, metric=self.settings.metric, recall=self.settings.recall)

    def _estimate(self, search: _Search, scores: Floats | None) -> tuple[Answers, Floats]:
        means, nearest = self.voting.decide(search.points, search.k, self.settings.weights, self_rows=search.self_rows)
        estimates = self._intervals.estimate(means, scores)
        low, high = self._intervals.ranges(estimates, means, nearest)
        return Answers(estimates, nearest, low=low, high=high), means
