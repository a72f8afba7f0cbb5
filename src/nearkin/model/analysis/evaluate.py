"""Score a model on rows that it has not met: those held out of its own table, or those of a test table."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from nearkin.data import Dataset, splits
from nearkin.data.duplicates import copies as find_copies
from nearkin.data.near_copies import near_copies
from nearkin.data.order import shuffled
from nearkin.display.messages import counted, listed, quoted
from nearkin.encode import Features
from nearkin.encode.hashing import row_hashes
from nearkin.fitted import Options
from nearkin.model.analysis.held_out import HeldOut, predict_held_out
from nearkin.model.analysis.leakage import LeakageCandidates
from nearkin.model.analysis.metrics import error_of_difference
from nearkin.model.analysis.scores import Evaluation
from nearkin.model.predictor import Predictor
from nearkin.model.state import State, left_out
from nearkin.runtime.arrays import Flags, Ints
from nearkin.tables import UNLABELED, UNSEEN, Table, match_labels

# A stricter score is reported if it is worse by this many standard errors, and by this share of a blind guess's error.
# The second leaves room for its folds, which have fewer or less varied rows to learn from.
_STANDARD_ERRORS, _WORTH_TELLING = 2, 0.05
# Scored rows are cut into this many stretches of time, each of which counts as one piece of evidence.
_STRETCHES = 20


@dataclass(frozen=True, eq=False)
class CrossValidation:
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
        """Fit afresh in each fold, so that a scored row shapes no scale, list of categories, weight or setting."""

        def fits() -> Iterator[tuple[Predictor, Features]]:
            for known, scored in self.folds:
                training, features = data.split(known, scored)
                yield _fit(training, options), features

        return predict_held_out(fits(), data.target.values[self.scored], self.clusters[self.scored], self._method())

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


def cross_validate(state: State) -> Evaluation:
    data, copies = state.data, find_copies(state.data)
    order = shuffled(data)
    related = near_copies(data.take(order))
    units = copies if related is None else splits.merged_groups(copies, related[np.argsort(order)])
    scheme = CrossValidation.of(data, state.options.k or 1, units, state.plan.group, state.plan.time)
    held_out, notes = scheme.run(data, state.options), []
    named_group = scheme.group is not None and scheme.group not in state.plan.set_aside
    if not named_group and scheme.time is None and (worse := _worse_schemes(state, units, scheme, held_out)):
        notes = [_when_each_applies(other, strict, held_out) for other, strict in worse]
        scheme, held_out = worse[0]
    exact = len(data) - len(np.unique(copies))
    if exact:
        notes.append(
            f"{counted(exact, 'row')} {'is a copy of another' if exact == 1 else 'are copies of others'}. "
            "Copies were held out together, so that no row vouches for itself."
        )
    if scheme.group is None and (near := len(data) - len(np.unique(units)) - exact):
        notes.append(
            f"{counted(near, 'row')} nearly repeat others, as altered copies or one subject's records do. They were "
            "held out together, so the scores are for rows that have no such relative in the table."
        )
    notes += _target_leakage(state, held_out, lambda column: scheme.run(_only(data, column), state.options))
    return held_out.evaluation(state, notes, {})


def _worse_schemes(
    state: State, copies: Ints, usual_scheme: CrossValidation, usual: HeldOut
) -> list[tuple[CrossValidation, HeldOut]]:
    """Hold rows out by each column that looks like an id or a date. Returns those that score worse, worst first."""
    data, suspects, worse = state.data, LeakageCandidates(state), []
    stricter: list[tuple[Dataset, str | None, str | None]]
    stricter = [
        (replace(data, groups=splits.merged_groups(ids, data.groups)), name, None) for name, ids in suspects.ids()
    ]
    stricter += [(replace(data, times=times), usual_scheme.group, name) for name, times in suspects.times()]
    for marked, group, time in stricter:
        with suppress(splits.TooFewRows):
            scheme = CrossValidation.of(marked, state.options.k or 1, copies, group, time)
            # The model was tuned knowing nothing of these groups or times, so each fold's is too.
            strict = scheme.run(data, state.options)
            if _is_worse(strict, usual, scheme.clusters[usual_scheme.scored][usual.answered]):
                worse.append((scheme, strict))
    return sorted(worse, key=lambda pair: -pair[1].errors().mean())


def _is_worse(strict: HeldOut, usual: HeldOut, usual_clusters: Ints) -> bool:
    """`usual_clusters` are those that the stricter scheme puts the usually scored rows in."""
    if not (unit := max(usual.guess_errors().mean(), usual.errors().mean())):
        return False
    errors, usual_errors = strict.errors() / unit, usual.errors() / unit
    chance = error_of_difference(errors, strict.clusters, usual_errors, usual_clusters)
    return bool(errors.mean() - usual_errors.mean() > max(_STANDARD_ERRORS * chance, _WORTH_TELLING))


def _when_each_applies(scheme: CrossValidation, strict: HeldOut, usual: HeldOut) -> str:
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


def _target_leakage(state: State, held_out: HeldOut, try_alone: Callable[[int], HeldOut]) -> list[str]:
    if len(state.plan.names) == 1 or not held_out.is_nearly_perfect():
        return []
    alone = {state.plan.names[column]: try_alone(column) for column in LeakageCandidates(state).target_leaks()}
    return [
        f"Column {quoted(name)} alone gives {its_own.headline()}. If it is filled in only once the answer is known, "
        "leave it out with --ignore."
        for name, its_own in alone.items()
        if its_own.is_nearly_perfect()
    ]


def _only(data: Dataset, column: int) -> Dataset:
    return replace(data, features=data.features.select([column]))


def score_test(state: State, test: Table, labels: Any) -> Evaluation:
    """`labels` are the test's classes or numbers, if they are not in a column of it."""
    features = Features.read(state.plan, test)
    truth, known, unseen = _test_truth(state, test, labels)
    blank = state.nothing_to_compare(features) & known
    scored = known & ~blank
    strangers = "" if state.classes is None else f"{listed(list(unseen))} (it knows {listed(state.classes.to_list())})"
    if not scored.any() and unseen:
        raise ValueError(
            f"{test.name} has only labels that the model has never seen: {strangers}. "
            "Spell them as the training table does."
        )
    if not scored.any():
        raise ValueError(f"{test.name} has no row with both a {state.label_noun} and a value to compare")
    causes = {
        f"a label that the model has never seen: {strangers}": sum(unseen.values()),
        f"no {state.label_noun}": np.count_nonzero(~known) - sum(unseen.values()),
        "no value to compare": np.count_nonzero(blank),
    }
    notes, subjects = left_out(causes), features.take(scored)

    def attempt(predictor: Predictor, rows: Features) -> HeldOut:
        return predict_held_out([(predictor, rows)], truth[scored], np.arange(len(rows)), f"those of {test.name}")

    def try_alone(column: int) -> HeldOut:
        return attempt(Predictor.fit(_only(state.data, column), state.options), subjects.select([column]))

    with state.locating_faults(test, features):
        held_out = attempt(state.predictor, subjects)
    if unseen:
        overall = (held_out.prediction == held_out.truth).sum() / (len(subjects) + sum(unseen.values()))
        notes.append(f"With the unseen labels counted as mistakes, the accuracy is {overall:.1%}.")
    notes += [
        *_already_met(state, subjects.take(held_out.answered), held_out),
        *_target_leakage(state, held_out, try_alone),
    ]
    return held_out.evaluation(state, notes, unseen)


def _already_met(state: State, subjects: Features, held_out: HeldOut) -> list[str]:
    known = row_hashes(state.data.features.values)
    met = np.isin(row_hashes(subjects.values), known)
    if not (count := int(met.sum())):
        return []
    some = f"{'All ' * (count == len(met) > 1)}{count:,} of the scored rows {'is' if count == 1 else 'are'}"
    fact = f"{some} in the training table too, going by the compared columns"
    # New rows would meet a twin about as often as training rows that are no copies do.
    twins = np.unique(known[find_copies(state.data) == np.arange(len(known))], return_counts=True)[1]
    expected = len(met) * twins[twins > 1].sum() / twins.sum()
    if count <= expected + 3 * np.sqrt(expected * (1 - expected / len(met))):
        return [f"{fact}. That is no more than chance gives in such a table."]
    return [
        f"{fact}, so this says nothing about new rows."
        if met.all()
        else f"{fact}. The others have {held_out.headline(~met)}."
    ]


def _test_truth(state: State, test: Table, labels: Any) -> tuple[NDArray[Any], Flags, dict[Any, int]]:
    """Each row's class code or number, which rows have one, and the counts of the labels that are no class."""
    written = state.read_labels(test, labels)
    if state.classes is None:
        return written.to_numpy(), written.is_not_nan().to_numpy(), {}
    codes = match_labels(written, state.classes)
    unseen = Counter(label.strip() if isinstance(label, str) else label for label in written.filter(codes == UNSEEN))
    return codes, (codes != UNSEEN) & (codes != UNLABELED), dict(unseen.most_common())
