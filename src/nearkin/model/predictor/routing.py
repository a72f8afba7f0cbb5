"""Which rows answer each subject, and by which vote."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np

from nearkin.data import Dataset
from nearkin.data.order import shuffled
from nearkin.encode import Features
from nearkin.encode.features import matching_rows
from nearkin.encode.hashing import Hashes, row_hashes
from nearkin.fitted import Options, Settings
from nearkin.fitted.class_vote import GuidedClassifier
from nearkin.fitted.settings import REACH_PERCENTILE, REACH_ROWS
from nearkin.model.predictor.full_vote import FullVote
from nearkin.model.predictor.known_cells import predictive_blanks, unknown_cells
from nearkin.model.predictor.partial_tuning import TRIAL_ROWS, tuned_partial_vote
from nearkin.model.predictor.partial_vote import PartialVote
from nearkin.model.predictor.results import Answers, Explained, Query, Vote, merged
from nearkin.predict.regressor import Regressor
from nearkin.runtime.arrays import Flags, Floats, Ints
from nearkin.runtime.threads import spans
from nearkin.search.index import check_k
from nearkin.tuning.tune import tune

Subjects: TypeAlias = Features | Ints
"""New rows, or the positions of training rows, each of which is left out of its own vote."""

# Coordinates made at a time. Categories can make many from one column; fewer would give the search too small a job.
_COORDINATES = 1 << 23


class Predictor:
    """Takes features, and answers in numbers, class codes and positions among the training rows. It knows no names.

    Where a method takes `without`, that is a training row for each of the new rows, which has no say in its answer.
    Where it takes `before`, that is a time for each, and only earlier rows have a say.
    """

    def __init__(self, data: Dataset, settings: Settings, trial_rows: int = TRIAL_ROWS) -> None:
        check_k(settings.k, len(data), leave_one_out=False)
        if not settings.suits(data):
            raise ValueError("the settings are for another table")
        self.data, self.settings, self._trial_rows = data, settings, trial_rows
        self._everyone = _Pool(self, None)
        self.voting: GuidedClassifier | Regressor = self._everyone.full_vote.voting
        self._pools: dict[int, _Pool] = {}  # those of the partitions that have been asked about, by their first rows

    def __reduce__(self) -> tuple[Any, ...]:
        return Predictor, (self.data, self.settings, self._trial_rows)

    @classmethod
    def fit(cls, data: Dataset, options: Options) -> Self:
        return cls(*tune(data, options))

    def answer(
        self,
        subjects: Subjects,
        probabilities: bool = False,
        *,
        without: Ints | None = None,
        before: Floats | None = None,
    ) -> Answers:
        """Every row is answered, even one with no values."""
        classes = 0 if self.settings.base_rates is None else len(self.settings.base_rates)
        pieces = spans(len(subjects), 1 + _COORDINATES // (len(self.settings.space.sources) + classes))
        parts = []
        for piece in pieces or [slice(0, 0)]:
            some = subjects.take(piece) if isinstance(subjects, Features) else subjects[piece]
            query = self._query(some, None if without is None else without[piece])
            for route in self._routes(query, None if before is None else before[piece]):
                answers = route.qualified(route.vote.answer(route.query))
                kept = answers if probabilities else replace(answers, probabilities=None)
                parts.append((piece.start + route.asked, kept))
        return merged(parts)

    def explain(
        self, subjects: Subjects, most: int | None = None, *, without: Ints | None = None, before: Floats | None = None
    ) -> Explained:
        """Only each subject's nearest `most` voters are listed."""
        parts = []
        for route in self._routes(self._query(subjects, without), before):
            own = route.vote.explain(route.query, most)
            voters = replace(own.voters, rows=route.pool.positions(own.voters.rows))
            parts.append((route.asked, replace(own, answers=route.qualified(own.answers), voters=voters)))
        return merged(parts)

    def neighbors(
        self, subjects: Subjects, k: int, *, without: Ints | None = None, before: Floats | None = None
    ) -> tuple[Floats, Ints]:
        """The distances and the positions of each subject's nearest rows. Past those that qualify, infinity."""
        distances, found = np.full((len(subjects), k), np.inf), np.zeros((len(subjects), k), np.intp)
        # Near-copies are nearest by the cautious distance too, and one distance keeps all the lists comparable.
        for route in self._routes(self._query(subjects, without), before, by_near_copies=False):
            count = min(k, len(route.pool.data) - (route.query.without is not None))
            if route.qualifies and count:
                distances[route.asked, :count], near = route.vote.neighbors(route.query, count)
                found[route.asked] = route.pool.positions(near[:, np.arange(k).clip(max=count - 1)])
        return distances, found

    def unknown(self, features: Features) -> Flags:
        """Which cells a subject is not compared on: unseen categories, and blanks that meant nothing in training."""
        return unknown_cells(features, self._predictive_blanks)

    def measure_recall(self, features: Features | None) -> float:
        if features is None:
            return self.voting.index.measure_recall(None, max(1, min(self.settings.k, len(self.data) - 1)))
        query = self._query(features, None)
        return self.voting.index.measure_recall(
            self._everyone.full_vote.points(query.features, query.scores), self.settings.k
        )

    @cached_property
    def order(self) -> Ints:
        """The training rows, shuffled by their content."""
        return shuffled(self.data, self.settings.column_order)

    @cached_property
    def partial_vote(self) -> PartialVote:
        """That among all the rows. It is tuned when first needed, so a model that was saved without it has it too."""
        return tuned_partial_vote(self.data, self.settings, self.order, self._predictive_blanks, self._trial_rows)

    @cached_property
    def reach(self) -> float:
        """The distance within which nearly every training row has another."""
        if self.settings.reach is not None:
            return self.settings.reach
        if len(self.data) == 1:
            return 0.0
        nearest = self.neighbors(self.order[:REACH_ROWS], 1)[0]
        return float(np.percentile(np.where(nearest < np.inf, nearest, 0), REACH_PERCENTILE, method="higher"))

    def projected(self, features: Features, without: Ints | None = None) -> Features:
        """New rows, with their texts and embeddings placed.

        A copy of a training row takes that row's held-out places, so that it lies on it. So does an unchanged cell of
        the row that a subject is `without`.
        """
        known = self.data.features
        if not known.projected:
            return features
        is_copy, originals = self._originals(features)
        projected = {}
        for column, places in self.settings.space.project(features).projected.items():
            projected[column] = places = places.copy()
            if column in known.projected:
                places[is_copy] = known.projected[column][originals]
                if without is not None:
                    is_unchanged = features.values[:, column] == known.values[without, column]
                    places[is_unchanged] = known.projected[column][without[is_unchanged]]
        return replace(features, projected=projected)

    def as_learned(self, features: Features) -> tuple[Features, Floats | None]:
        """New rows projected, and their guide scores."""
        query = self._query(features, None)
        return query.features, query.scores

    def _query(self, subjects: Subjects, without: Ints | None) -> Query:
        if not isinstance(subjects, Features):
            rows = self.data.take(subjects)
            return Query(rows.features, rows.guide_scores, subjects, is_unchanged=True)
        guide, known, features = self.settings.guide, self.data, self.projected(subjects, without)
        if guide is None or known.guide_scores is None:
            return Query(features, without=without)
        bins = guide.bins(features, self.settings.space.encoders)
        fits = None if without is None else self._fits_without(without)
        scores = guide.scores(bins) if fits is None else guide.scores_by_fit(bins, fits)
        is_copy, originals = self._originals(features)
        scores[is_copy] = known.guide_scores[originals]
        return Query(features, scores, without, fits=fits)

    def _originals(self, features: Features) -> tuple[Flags, Ints]:
        """Which rows are copies of training rows, and of which."""
        hashes, rows = self._by_hash
        own = row_hashes(features.values)
        at = np.searchsorted(hashes, own).clip(max=len(hashes) - 1)
        is_copy = hashes[at] == own
        return is_copy, rows[at[is_copy]]

    def _fits_without(self, positions: Ints) -> Ints:
        guide, (distinct, which) = self.settings.guide, np.unique(positions, return_inverse=True)
        rows = self.data.take(distinct)
        assert guide
        assert rows.guide_scores is not None
        return guide.fits_without(guide.bins(rows.features, self.settings.space.encoders), rows.guide_scores)[which]

    def _routes(self, query: Query, before: Floats | None, *, by_near_copies: bool = True) -> Iterator["_Route"]:
        """Subjects for which no row qualifies come last, and go to all the rows."""
        is_left = np.ones(len(query), bool)
        for pool, asked in self._qualified(query, before):
            for picked, own in pool.localized(query.take(asked)):
                is_left[asked[picked]] = False
                yield from self._by_vote(_Route(asked[picked], pool, pool.full_vote, own, True), by_near_copies)
        if is_left.any() or not len(query):
            left = np.flatnonzero(is_left)
            own = (
                query.take(left) if len(self.data) > 1 else replace(query.take(left), without=None, is_unchanged=False)
            )
            yield from self._by_vote(_Route(left, self._everyone, self._everyone.full_vote, own, False), by_near_copies)

    def _qualified(self, query: Query, before: Floats | None) -> Iterator[tuple["_Pool", Ints]]:
        """Each set of rows that qualify for some subjects, with those subjects."""
        partitions, times = query.features.partitions(), None if before is None else self.data.times
        if partitions is None and times is None:
            yield self._everyone, np.arange(len(query))
            return
        groups: list[tuple[Ints, Ints]] = [(np.arange(len(self.data)), np.arange(len(query)))]
        if partitions is not None and self._partitions is not None:
            groups = list(matching_rows(self._partitions, partitions))
        for rows, asked in groups:
            if times is not None and before is not None:
                for time in np.unique(before[asked]):
                    yield _Pool(self, rows[times[rows] < time]), asked[before[asked] == time]
            else:
                yield self._pools.get(rows[0]) or self._pools.setdefault(rows[0], _Pool(self, rows)), asked

    def _by_vote(self, route: "_Route", by_near_copies: bool) -> Iterator["_Route"]:
        """The route, with subjects that lack cells and those that are near-copies sent to votes of their own."""
        query, pool = route.query, route.pool
        is_blank = np.isnan(query.features.values) | query.features.unseen
        is_partial = np.zeros(len(query), bool)
        if is_blank.any():
            is_partial |= self.unknown(query.features)[:, self._counting].any(axis=1)
        if is_partial.any():
            yield route.only(is_partial, pool.partial_vote)
        is_ordinary = ~is_partial
        if by_near_copies and self.settings.for_near_copies and is_ordinary.any():
            unguided = replace(route, query=replace(query, scores=None))
            is_near = is_ordinary & (
                pool.near_copy_vote.neighbors(unguided.query, 1)[0][:, 0] <= self.settings.near_copy_radius
            )
            if is_near.any():
                yield unguided.only(is_near, pool.near_copy_vote)
            is_ordinary &= ~is_near
        if is_ordinary.any() or not len(query):
            yield route.only(is_ordinary, route.vote)

    @cached_property
    def _predictive_blanks(self) -> Floats:
        return predictive_blanks(self.data)

    @cached_property
    def _counting(self) -> Flags:
        """The columns that have a part in the tuned vote."""
        counting = self.settings.space.column_weights > 0
        if guide := self.settings.guide:
            counting[guide.tested_columns] = True
        return counting

    @cached_property
    def _partitions(self) -> Ints | None:
        return self.data.features.partitions()

    @cached_property
    def _by_hash(self) -> tuple[Hashes, Ints]:
        # Equal rows of different groups can differ in their scores, and the first in the table must not decide.
        order = np.arange(len(self.data)) if self.data.groups is None else self.order
        hashes, firsts = np.unique(row_hashes(self.data.features.values)[order], return_index=True)
        return hashes, order[firsts]


class _Pool:
    """Some training rows, or with None all of them, and the votes among those. Each is built when first needed."""

    def __init__(self, predictor: Predictor, rows: Ints | None) -> None:
        self._predictor, self._rows = predictor, rows
        self.data = predictor.data if rows is None else predictor.data.take(rows)

    @cached_property
    def full_vote(self) -> FullVote:
        return FullVote.of(self.data, self._predictor.settings)

    @cached_property
    def near_copy_vote(self) -> FullVote:
        assert self._predictor.settings.for_near_copies
        return FullVote.of(replace(self.data, guide_scores=None), self._predictor.settings.for_near_copies)

    @cached_property
    def partial_vote(self) -> PartialVote:
        everyone = self._predictor.partial_vote
        return everyone if self._rows is None else everyone.among(self._rows)

    def positions(self, rows: Ints) -> Ints:
        """From positions among these rows to those among all."""
        return rows if self._rows is None else self._rows[rows]

    def localized(self, query: Query) -> Iterator[tuple[Ints, Query]]:
        """The subjects that have a voter here, in parts whose `without` is a position among these rows, or None."""
        everyone = np.arange(len(query))
        if not len(query) or not len(self.data):
            return
        if query.without is None:
            yield everyone, query
            return
        places = query.without if self._rows is None else np.searchsorted(self._rows, query.without)
        is_here = self.positions(places.clip(max=len(self.data) - 1)) == query.without
        if is_here.any() and len(self.data) > 1:
            yield everyone[is_here], replace(query.take(everyone[is_here]), without=places[is_here])
        if not is_here.all():
            yield everyone[~is_here], replace(query.take(everyone[~is_here]), without=None, is_unchanged=False)


@dataclass(frozen=True, eq=False)
class _Route:
    """Some subjects, by their positions among those `asked`, and who answers them."""

    asked: Ints
    pool: _Pool
    vote: Vote
    query: Query
    qualifies: bool
    """False if no row does, so that all rows answer."""

    def only(self, picked: Flags, vote: Vote) -> "_Route":
        subjects = np.flatnonzero(picked)
        return _Route(self.asked[subjects], self.pool, vote, self.query.take(subjects), self.qualifies)

    def qualified(self, answers: Answers) -> Answers:
        return answers if self.qualifies else replace(answers, nearest=np.full(len(self.asked), np.inf))
