"""Score a model on rows held out of its own table, in such a way that no row vouches for itself."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Self

import numpy as np

from nearkin.data import Dataset, splits
from nearkin.data.duplicates import copies as find_copies
from nearkin.data.relations import with_relations
from nearkin.display.messages import counted, quoted
from nearkin.encode import Features
from nearkin.fitted import Options
from nearkin.model.analysis.held_out import HeldOut, predict_held_out
from nearkin.model.analysis.leakage import LeakageCandidates, only_column, target_leakage
from nearkin.model.analysis.metrics import error_of_difference
from nearkin.model.analysis.scores import Evaluation
from nearkin.model.predictor import Predictor
from nearkin.model.state import State
from nearkin.runtime.arrays import Flags, Ints

# A stricter score is reported if it is worse by this many standard errors, and by this share of a blind guess's error.
# The second leaves room for its folds, which have fewer or less varied rows to learn from.
_STANDARD_ERRORS, _WORTH_TELLING = 2, 0.05
# Scored rows are cut into this many stretches of time, each of which counts as one piece of evidence.
_STRETCHES = 20


@dataclass(frozen=True, eq=False)
class Scheme:
    """A way to hold rows out."""

    folds: list[splits.Fold]
    clusters: Ints
    """For every row of the table, a number that it shares with those on which it depends."""
    group: str | None
    time: str | None

    @classmethod
    def of(cls, data: Dataset, k: int, copies: Ints, group: str | None, time: str | None) -> Self:
        """By the groups or the times of `data`, which come from the columns named."""
        folds, clusters = splits.folds(data, k, copies), splits.merged_groups(copies, data.groups)
        if data.times is not None:
            times = np.sort(np.concatenate([data.times[scored] for _, scored in folds]))
            stretches = np.searchsorted(times, data.times) * _STRETCHES // len(times)
            clusters = np.where(data.times >= times[0], -1 - stretches, copies)
        return cls(folds, clusters, group, time)

    @cached_property
    def scored(self) -> Ints:
        return np.concatenate([scored for _, scored in self.folds])

    def run(self, data: Dataset, options: Options) -> HeldOut:
        return self.score(data, self.fits(data, options))

    def fits(self, data: Dataset, options: Options) -> Iterator[tuple[Predictor, Features]]:
        """Fit afresh in each fold, so that a scored row shapes no scale, list of categories, weight or setting."""
        for known, scored in self.folds:
            training, features = data.split(known, scored)
            yield _fit(training, options), features

    def score(self, data: Dataset, fits: Iterable[tuple[Predictor, Features]]) -> HeldOut:
        scored = self.scored
        return predict_held_out(fits, data.target.take(scored), scored, self.clusters[scored], self._method())

    def _method(self) -> str:
        together = "" if self.group is None else f", with the rows of each {quoted(self.group)} held out together"
        if self.time is not None:
            return f"the latest by {quoted(self.time)}, each by a model tuned afresh on earlier rows only{together}"
        if len(self.scored) < len(self.clusters):
            return f"sampled from {len(self.clusters):,} and held out of the tuning{together}"
        return f"by {len(self.folds)}-fold cross-validation, tuned afresh without each fold{together}"


def _fit(training: Dataset, options: Options) -> Predictor:
    try:
        return Predictor.fit(training, options)
    except splits.TooFewRows:  # a fold may be left with one group or one date, and nothing to hold out in tuning
        return Predictor.fit(replace(training, groups=None, times=None), options)


def cross_validate(state: State, toward: int | None = None) -> Evaluation:
    """`toward` is the code of a class of interest."""
    trials = _Trials(state)
    scheme = trials.scheme(trials.data, trials.units, state.plan.group, state.plan.time)
    held_out, notes = trials.run(scheme), []
    is_group_named = scheme.group is not None and scheme.group not in state.plan.set_aside
    if not is_group_named and scheme.time is None and (worse := trials.worse_schemes(scheme, held_out)):
        notes = [_when_each_applies(other, strict, held_out) for other, strict in worse]
        scheme, held_out = worse[0]
    notes += [*trials.about_copies(), *trials.about_near_copies(), *trials.about_oversampling()]
    notes += held_out.about_wild_targets(state.name_rows)
    notes += target_leakage(state, held_out, lambda column: scheme.run(only_column(state.data, column), state.options))
    return held_out.evaluation(state, notes, {}, toward)


class _Trials:
    """A model's table with the relations among its rows, and cross-validations of it.

    Attributes:
        data: With any oversampled rows marked.
        copies, units: Equal for the copies of one row, and for its copies and near-copies.
    """

    def __init__(self, state: State) -> None:
        self.state, order = state, state.predictor.order
        marked, related = with_relations(state.data.take(order), state.settings.column_order)
        back = np.argsort(order)
        self.data = replace(state.data, parents=None if marked.parents is None else marked.parents[back])
        self.copies = find_copies(state.data)
        self.units = self.copies if related is None else splits.merged_groups(self.copies, related[back])

    def scheme(self, data: Dataset, units: Ints, group: str | None, time: str | None) -> Scheme:
        return Scheme.of(data, self.state.options.k or 1, units, group, time)

    def run(self, scheme: Scheme) -> HeldOut:
        return scheme.run(self.state.data, self.state.options)

    def worse_schemes(self, usual_scheme: Scheme, usual: HeldOut) -> list[tuple[Scheme, HeldOut]]:
        """Hold rows out by each column that acts as an id or a date. Returns those that score worse, worst first."""
        data, suspects, worse = self.data, LeakageCandidates(self.state), []
        stricter: list[tuple[Dataset, str | None, str | None]] = []
        for name, ids in suspects.ids():
            stricter.append((replace(data, groups=splits.merged_groups(ids, data.groups)), name, None))
        for name, times in suspects.times():
            stricter.append((replace(data, times=times), usual_scheme.group, name))
        for marked, group, time in stricter:
            with suppress(splits.TooFewRows):
                scheme = self.scheme(marked, self.units, group, time)
                if strict := self._if_worse(scheme, usual):
                    worse.append((scheme, strict))
        return sorted(worse, key=lambda pair: -pair[1].errors().mean())

    def _if_worse(self, scheme: Scheme, usual: HeldOut) -> HeldOut | None:
        """The scheme's results, if they are worth telling. It is given up if its first fold shows that they are not."""
        # The model was tuned knowing nothing of the scheme's groups or times, so each fold's is too.
        data = self.state.data
        fits = scheme.fits(data, self.state.options)
        if len(scheme.folds) > 1 and scheme.time is None:
            first = next(fits)
            first_fold = replace(scheme, folds=scheme.folds[:1]).score(data, [first])
            gap, chance = _gap(first_fold, usual, scheme.clusters)
            if gap + _STANDARD_ERRORS * chance < _WORTH_TELLING:
                return None
            fits = chain([first], fits)
        strict = scheme.score(data, fits)
        gap, chance = _gap(strict, usual, scheme.clusters)
        return strict if gap > max(_STANDARD_ERRORS * chance, _WORTH_TELLING) else None

    def about_copies(self) -> list[str]:
        if not (count := len(self.copies) - len(np.unique(self.copies))):
            return []
        return [
            f"{counted(count, 'row')} {'is a copy of another' if count == 1 else 'are copies of others'}. "
            "Copies were held out together, so that no row vouches for itself."
        ]

    def about_near_copies(self) -> list[str]:
        count = len(np.unique(self.copies)) - len(np.unique(self.units))
        if not count:
            return []
        has_relatives = np.bincount(self.units)[self.units] > np.bincount(self.copies)[self.copies]
        second = self._second_score(replace(self.data, groups=None), has_relatives)
        return [
            f"{counted(count, 'row')} nearly repeat others, as altered copies or one subject's records do. They were "
            "held out together, so the scores are for rows that have no such relative in the table."
            + (f" For a row that has one, expect {second}." if second else "")
        ]

    def about_oversampling(self) -> list[str]:
        if self.data.parents is None:
            return []
        second = self._second_score(self.state.data, np.ones(len(self.data), bool))
        return [
            f"{counted(int((~self.data.is_real).sum()), 'row')} lie between two others of their class, as SMOTE's "
            "do. They vote, but were not scored, and had no say on the rows that they lie between."
            + (f" If they are real, expect {second}." if second else "")
        ]

    def _second_score(self, data: Dataset, wanted: Flags) -> str | None:
        """That of some rows, with only copies held out together."""
        with suppress(splits.TooFewRows):
            held_out = self.run(self.scheme(data, self.copies, None, self.state.plan.time))
            if wanted[held_out.rows].any():
                return held_out.headline(wanted[held_out.rows])
        return None


def _gap(strict: HeldOut, usual: HeldOut, clusters: Ints) -> tuple[float, float]:
    """How much more the stricter scheme errs, and the standard error of that, as shares of a blind guess's error.

    `clusters` are those that the stricter scheme puts the table's rows in.
    """
    if not (unit := max(usual.guess_errors().mean(), usual.errors().mean())):
        return 0.0, 0.0
    errors, usual_errors = strict.errors() / unit, usual.errors() / unit
    chance = error_of_difference(errors, strict.clusters, usual_errors, clusters[usual.rows])
    return float(errors.mean() - usual_errors.mean()), chance


def _when_each_applies(scheme: Scheme, strict: HeldOut, usual: HeldOut) -> str:
    if scheme.time is None:
        name = quoted(scheme.group)
        return (
            f"Rows with the same {name} vouch for each other. For a {name} that is not in the table, expect "
            f"{strict.headline()}. Only for more rows of one that is, expect {usual.headline()}. "
            f"To tune for new ones, name the column in --group."
        )
    name = quoted(scheme.time)
    return (
        f"Rows that are close in {name} vouch for each other. For rows later than the table's, expect "
        f"{strict.headline()}. Only for rows from within its span of time, expect {usual.headline()}. "
        f"To tune for later rows, name the column in --time."
    )
