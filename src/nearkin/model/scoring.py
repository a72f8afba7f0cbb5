"""Score a model on rows that it has not met: those held out of its own table, or those of a test table."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nearkin.encode import Features
from nearkin.encode.hashing import row_hashes
from nearkin.model.core import Core
from nearkin.model.evaluation import Evaluation
from nearkin.model.leaks import Leads
from nearkin.model.measures import error_of_difference
from nearkin.model.predictor import Predictor
from nearkin.model.trial import Trial, run_trial
from nearkin.model.validation import CrossValidation
from nearkin.runtime.arrays import Flags
from nearkin.tables import UNLABELED, UNSEEN, Table, match_labels, read_targets
from nearkin.tables.files.frames import to_series
from nearkin.tables.names import counted, listed, quoted
from nearkin.tuning import Dataset, splits
from nearkin.tuning.copies import copies as find_copies

# A stricter score leads if it is worse by this many standard errors, and by this share of a blind guess's error.
# The second leaves room for its folds, which have fewer or less varied rows to learn from.
_STANDARD_ERRORS, _WORTH_TELLING = 2, 0.05


def cross_validate(core: Core) -> Evaluation:
    data, copies, leads = core.data, find_copies(core.data), Leads(core)
    k = core.options.k or 1
    way = usual_way = CrossValidation.of(data, k, copies, core.plan.group, core.plan.time)
    trial = usual = way.trial(data, core.options)
    notes = []
    if way.group is None and way.time is None:
        stricter: list[tuple[Dataset, str | None, str | None]]
        stricter = [(replace(data, groups=groups), name, None) for name, groups in leads.ids()]
        stricter += [(replace(data, times=times), None, name) for name, times in leads.times()]
        worse = []
        for marked, group, time in stricter:
            with suppress(splits.TooFewRows):
                other = CrossValidation.of(marked, k, copies, group, time)
                # The model was tuned knowing nothing of these groups or times, so each fold's is too.
                if _is_worse(other, strict := other.trial(data, core.options), usual_way, usual):
                    worse.append((other, strict))
        worse.sort(key=lambda pair: -pair[1].errors().mean())
        notes = [_when_each_applies(other, strict, usual) for other, strict in worse]
        way, trial = worse[0] if worse else (way, trial)
    if count := len(data) - len(np.unique(copies)):
        notes.append(
            f"{counted(count, 'row')} {'is a copy of another' if count == 1 else 'are copies of others'}. "
            "Copies were held out together, so that no row vouches for itself."
        )
    notes += _giveaways(core, trial, lambda column: way.trial(_only(data, column), core.options))
    return trial.evaluation(core, notes, {})


def _is_worse(way: CrossValidation, trial: Trial, usual_way: CrossValidation, usual: Trial) -> bool:
    if not (unit := max(usual.guess_errors().mean(), usual.errors().mean())):
        return False
    errors, usual_errors = trial.errors() / unit, usual.errors() / unit
    chance = error_of_difference(errors, trial.clusters, usual_errors, way.clusters[usual_way.scored])
    return bool(errors.mean() - usual_errors.mean() > max(_STANDARD_ERRORS * chance, _WORTH_TELLING))


def _when_each_applies(way: CrossValidation, strict: Trial, usual: Trial) -> str:
    if way.group is not None:
        name = quoted(way.group)
        return (
            f"Rows with the same {name} vouch for each other. For a {name} that is not in the table, expect "
            f"{strict.score()}. Only for more rows of one that is, expect {usual.score()}. "
            f"To tune for new ones, name the column in --group."
        )
    name = quoted(way.time)
    return (
        f"Rows that are close in {name} vouch for each other. For rows later than the table's, expect "
        f"{strict.score()}. Only for rows from within its span of time, expect {usual.score()}. "
        f"To tune for later rows, name the column in --time."
    )


def _giveaways(core: Core, trial: Trial, try_alone: Callable[[int], Trial]) -> list[str]:
    if len(core.plan.names) == 1 or not trial.is_nearly_perfect():
        return []
    alone = {core.plan.names[column]: try_alone(column) for column in Leads(core).giveaways()}
    return [
        f"Column {quoted(name)} alone gives {its_own.score()}. If it is filled in only once the answer is known, "
        "leave it out with --ignore."
        for name, its_own in alone.items()
        if its_own.is_nearly_perfect()
    ]


def _only(data: Dataset, column: int) -> Dataset:
    return replace(data, features=data.features.select([column]))


def score_test(core: Core, test: Table, answers: Any) -> Evaluation:
    """`answers` are the test's labels or targets, if they are not in a column of it."""
    features = Features.read(core.plan, test)
    truth, known, unseen = _test_truth(core, test, answers)
    what = "target" if core.classes is None else "label"
    blank = core.nothing_to_compare(features) & known
    scored = known & ~blank
    strangers = "" if core.classes is None else f"{listed(list(unseen))} (it knows {listed(core.classes.to_list())})"
    if not scored.any() and unseen:
        raise ValueError(
            f"{test.name} has only labels that the model has never seen: {strangers}. "
            "Spell them as the training table does."
        )
    if not scored.any():
        raise ValueError(f"{test.name} has no row with both a {what} and a value to compare")
    causes: dict[str, Any] = {
        f"a label that the model has never seen: {strangers}": sum(unseen.values()),
        f"no {what}": np.count_nonzero(~known) - sum(unseen.values()),
        "no value to compare": np.count_nonzero(blank),
    }
    notes = [f"Left out {counted(int(count), 'row')} with {cause}." for cause, count in causes.items() if count]
    subjects = features.take(scored)

    def attempt(predictor: Predictor, rows: Features) -> Trial:
        return run_trial([(predictor, rows)], truth[scored], np.arange(len(rows)), f"those of {test.name}")

    def try_alone(column: int) -> Trial:
        return attempt(Predictor.fit(_only(core.data, column), core.options), subjects.select([column]))

    with core.locating_faults(test, features):
        trial = attempt(core.predictor, subjects)
    if unseen:
        overall = (trial.prediction == trial.truth).sum() / (len(subjects) + sum(unseen.values()))
        notes.append(f"With the unseen labels counted as mistakes, the accuracy is {overall:.1%}.")
    notes += [*_already_met(core, subjects, trial), *_giveaways(core, trial, try_alone)]
    return trial.evaluation(core, notes, unseen)


def _already_met(core: Core, subjects: Features, trial: Trial) -> list[str]:
    known = row_hashes(core.data.features.values)
    met = np.isin(row_hashes(subjects.values), known)
    if not (count := int(met.sum())):
        return []
    some = f"{'All ' * (count == len(met) > 1)}{count:,} of the scored rows {'is' if count == 1 else 'are'}"
    fact = f"{some} in the training table too, going by the compared columns"
    # New rows would meet a twin about as often as training rows that are no copies do.
    twins = np.unique(known[np.unique(find_copies(core.data))], return_counts=True)[1]
    expected = len(met) * twins[twins > 1].sum() / twins.sum()
    if count <= expected + 3 * np.sqrt(expected * (1 - expected / len(met))):
        return [f"{fact}. That is no more than chance gives in such a table."]
    return [
        f"{fact}, so this says nothing about new rows."
        if met.all()
        else f"{fact}. The others have {trial.score(~met)}."
    ]


def _test_truth(core: Core, test: Table, answers: Any) -> tuple[NDArray[Any], Flags, dict[Any, int]]:
    """Each row's class code or number, which rows have one, and the counts of the labels that are no class."""
    what = "target" if core.classes is None else "label"
    if answers is not None:
        if len(written := to_series(answers)) != len(test):
            raise ValueError(f"{test.name} has {counted(len(test), 'row')} but {counted(len(written), what)}")
    else:
        written = _answer_column(core, test, what)
    if core.classes is None:
        values = core.plan.targets(test) if answers is None else read_targets(written)
        return values, ~np.isnan(values), {}
    codes = match_labels(written, core.classes)
    unseen = Counter(label.strip() if isinstance(label, str) else label for label in written.filter(codes == UNSEEN))
    return codes, (codes != UNSEEN) & (codes != UNLABELED), dict(unseen.most_common())


def _answer_column(core: Core, test: Table, what: str) -> pl.Series:
    if core.plan.label is None:
        raise ValueError(f"the model was given its {what}s apart from its table, so give the test's as {what}s= too")
    if (column := core.plan.locate(test).get(core.plan.label)) is None:
        raise ValueError(f"{test.name} has no column {quoted(core.plan.label)}, so there is nothing to score against")
    return test.cells[column]
