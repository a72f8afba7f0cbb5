"""Score a model on a labeled table that it has not learned from."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.data import Classes, Numbers, Target
from nearkin.data.duplicates import copies as find_copies
from nearkin.data.wild_targets import capped_additions
from nearkin.display.messages import listed
from nearkin.encode import Features
from nearkin.encode.hashing import row_hashes
from nearkin.model.analysis.held_out import HeldOut, predict_held_out
from nearkin.model.analysis.leakage import only_column, target_leakage
from nearkin.model.analysis.scores import Evaluation
from nearkin.model.predictor import Predictor
from nearkin.model.state import State, left_out, name_rows
from nearkin.runtime.arrays import Flags
from nearkin.tables import UNLABELED, UNSEEN, Table, match_labels

# If more of a test's targets than this are far from the others, that is no slip, and they are scored.
_MOST_WILD = 0.05


def score_test(state: State, test: Table, labels: Any, toward: int | None = None) -> Evaluation:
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
    target, positions = _as_target(state, subjects, truth[scored]), np.arange(len(subjects))

    def attempt(predictor: Predictor, rows: Features) -> HeldOut:
        return predict_held_out([(predictor, rows)], target, positions, positions, f"those of {test.name}")

    def try_alone(column: int) -> HeldOut:
        return attempt(Predictor.fit(only_column(state.data, column), state.options), subjects.select([column]))

    with state.locating_faults(test, features):
        held_out = attempt(state.predictor, subjects)
    if unseen:
        overall = (held_out.prediction == held_out.truth).sum() / (len(subjects) + sum(unseen.values()))
        notes.append(f"With the unseen labels counted as mistakes, the accuracy is {overall:.1%}.")
    notes += [
        *_already_met(state, subjects.take(held_out.rows), held_out),
        *held_out.about_wild_targets(lambda rows, values: name_rows(test.rows[scored][rows], None, values)),
        *target_leakage(state, held_out, try_alone),
    ]
    return held_out.evaluation(state, notes, unseen, toward)


def _as_target(state: State, subjects: Features, truth: NDArray[Any]) -> Target:
    if isinstance(known := state.data.target, Classes):
        return replace(known, values=truth)
    capped = None if state.options.plain else capped_additions(state.data, subjects, truth)
    return Numbers(truth, capped if capped is not None and np.mean(capped != truth) <= _MOST_WILD else None)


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
