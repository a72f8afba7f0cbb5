"""Score a model on rows that it has not met: those held out of its own table, or those of a test table."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.encode import Features
from nearkin.encode.hashing import row_hashes
from nearkin.model.core import Core, left_out
from nearkin.model.evaluation import Evaluation
from nearkin.model.leaks import Leads
from nearkin.model.measures import error_of_difference
from nearkin.model.predictor import Predictor
from nearkin.model.scorecard import Scorecard, fill_scorecard
from nearkin.model.validation import CrossValidation
from nearkin.runtime.arrays import Flags, Ints
from nearkin.tables import UNLABELED, UNSEEN, Table, match_labels
from nearkin.tables.names import counted, listed, quoted
from nearkin.tuning import Dataset, splits
from nearkin.tuning.copies import copies as find_copies
from nearkin.tuning.near_copies import near_copies
from nearkin.tuning.order import shuffled

# A stricter score leads if it is worse by this many standard errors, and by this share of a blind guess's error.
# The second leaves room for its folds, which have fewer or less varied rows to learn from.
_STANDARD_ERRORS, _WORTH_TELLING = 2, 0.05


def cross_validate(core: Core) -> Evaluation:
    data, copies = core.data, find_copies(core.data)
    order = shuffled(data)
    related = near_copies(data.take(order))
    units = copies if related is None else splits.merged_groups(copies, related[np.argsort(order)])
    way = CrossValidation.of(data, core.options.k or 1, units, core.plan.group, core.plan.time)
    card, notes = way.run(data, core.options), []
    named_group = way.group is not None and way.group not in core.plan.set_aside
    if not named_group and way.time is None and (worse := _worse_ways(core, units, way, card)):
        notes = [_when_each_applies(other, strict, card) for other, strict in worse]
        way, card = worse[0]
    exact = len(data) - len(np.unique(copies))
    if exact:
        notes.append(
            f"{counted(exact, 'row')} {'is a copy of another' if exact == 1 else 'are copies of others'}. "
            "Copies were held out together, so that no row vouches for itself."
        )
    if way.group is None and (near := len(data) - len(np.unique(units)) - exact):
        notes.append(
            f"{counted(near, 'row')} nearly repeat others, as altered copies or one subject's records do. They were "
            "held out together, so the scores are for rows that have no such relative in the table."
        )
    notes += _giveaways(core, card, lambda column: way.run(_only(data, column), core.options))
    return card.evaluation(core, notes, {})


def _worse_ways(
    core: Core, copies: Ints, usual_way: CrossValidation, usual: Scorecard
) -> list[tuple[CrossValidation, Scorecard]]:
    """Hold rows out by each column that looks like an id or a date. Returns those that score worse, worst first."""
    data, leads, worse = core.data, Leads(core), []
    stricter: list[tuple[Dataset, str | None, str | None]]
    stricter = [(replace(data, groups=splits.merged_groups(ids, data.groups)), name, None) for name, ids in leads.ids()]
    stricter += [(replace(data, times=times), usual_way.group, name) for name, times in leads.times()]
    for marked, group, time in stricter:
        with suppress(splits.TooFewRows):
            way = CrossValidation.of(marked, core.options.k or 1, copies, group, time)
            # The model was tuned knowing nothing of these groups or times, so each fold's is too.
            strict = way.run(data, core.options)
            if _is_worse(strict, usual, way.clusters[usual_way.scored]):
                worse.append((way, strict))
    return sorted(worse, key=lambda pair: -pair[1].errors().mean())


def _is_worse(strict: Scorecard, usual: Scorecard, usual_clusters: Ints) -> bool:
    """`usual_clusters` are those that the stricter way puts the usual card's rows in."""
    if not (unit := max(usual.guess_errors().mean(), usual.errors().mean())):
        return False
    errors, usual_errors = strict.errors() / unit, usual.errors() / unit
    chance = error_of_difference(errors, strict.clusters, usual_errors, usual_clusters)
    return bool(errors.mean() - usual_errors.mean() > max(_STANDARD_ERRORS * chance, _WORTH_TELLING))


def _when_each_applies(way: CrossValidation, strict: Scorecard, usual: Scorecard) -> str:
    if way.time is None:
        name = quoted(way.group)
        return (
            f"Rows with the same {name} vouch for each other. For a {name} that is not in the table, expect "
            f"{strict.headline()}. Only for more rows of one that is, expect {usual.headline()}. "
            f"To tune for new ones, name the column in --group."
        )
    name = quoted(way.time)
    return (
        f"Rows that are close in {name} vouch for each other. For rows later than the table's, expect "
        f"{strict.headline()}. Only for rows from within its span of time, expect {usual.headline()}. "
        f"To tune for later rows, name the column in --time."
    )


def _giveaways(core: Core, card: Scorecard, try_alone: Callable[[int], Scorecard]) -> list[str]:
    if len(core.plan.names) == 1 or not card.is_nearly_perfect():
        return []
    alone = {core.plan.names[column]: try_alone(column) for column in Leads(core).giveaways()}
    return [
        f"Column {quoted(name)} alone gives {its_own.headline()}. If it is filled in only once the answer is known, "
        "leave it out with --ignore."
        for name, its_own in alone.items()
        if its_own.is_nearly_perfect()
    ]


def _only(data: Dataset, column: int) -> Dataset:
    return replace(data, features=data.features.select([column]))


def score_test(core: Core, test: Table, labels: Any) -> Evaluation:
    """`labels` are the test's classes or numbers, if they are not in a column of it."""
    features = Features.read(core.plan, test)
    truth, known, unseen = _test_truth(core, test, labels)
    blank = core.nothing_to_compare(features) & known
    scored = known & ~blank
    strangers = "" if core.classes is None else f"{listed(list(unseen))} (it knows {listed(core.classes.to_list())})"
    if not scored.any() and unseen:
        raise ValueError(
            f"{test.name} has only labels that the model has never seen: {strangers}. "
            "Spell them as the training table does."
        )
    if not scored.any():
        raise ValueError(f"{test.name} has no row with both a {core.label_noun} and a value to compare")
    causes = {
        f"a label that the model has never seen: {strangers}": sum(unseen.values()),
        f"no {core.label_noun}": np.count_nonzero(~known) - sum(unseen.values()),
        "no value to compare": np.count_nonzero(blank),
    }
    notes, subjects = left_out(causes), features.take(scored)

    def attempt(predictor: Predictor, rows: Features) -> Scorecard:
        return fill_scorecard([(predictor, rows)], truth[scored], np.arange(len(rows)), f"those of {test.name}")

    def try_alone(column: int) -> Scorecard:
        return attempt(Predictor.fit(_only(core.data, column), core.options), subjects.select([column]))

    with core.locating_faults(test, features):
        card = attempt(core.predictor, subjects)
    if unseen:
        overall = (card.prediction == card.truth).sum() / (len(subjects) + sum(unseen.values()))
        notes.append(f"With the unseen labels counted as mistakes, the accuracy is {overall:.1%}.")
    notes += [*_already_met(core, subjects, card), *_giveaways(core, card, try_alone)]
    return card.evaluation(core, notes, unseen)


def _already_met(core: Core, subjects: Features, card: Scorecard) -> list[str]:
    known = row_hashes(core.data.features.values)
    met = np.isin(row_hashes(subjects.values), known)
    if not (count := int(met.sum())):
        return []
    some = f"{'All ' * (count == len(met) > 1)}{count:,} of the scored rows {'is' if count == 1 else 'are'}"
    fact = f"{some} in the training table too, going by the compared columns"
    # New rows would meet a twin about as often as training rows that are no copies do.
    twins = np.unique(known[find_copies(core.data) == np.arange(len(known))], return_counts=True)[1]
    expected = len(met) * twins[twins > 1].sum() / twins.sum()
    if count <= expected + 3 * np.sqrt(expected * (1 - expected / len(met))):
        return [f"{fact}. That is no more than chance gives in such a table."]
    return [
        f"{fact}, so this says nothing about new rows."
        if met.all()
        else f"{fact}. The others have {card.headline(~met)}."
    ]


def _test_truth(core: Core, test: Table, labels: Any) -> tuple[NDArray[Any], Flags, dict[Any, int]]:
    """Each row's class code or number, which rows have one, and the counts of the labels that are no class."""
    written = core.read_labels(test, labels)
    if core.classes is None:
        return written.to_numpy(), written.is_not_nan().to_numpy(), {}
    codes = match_labels(written, core.classes)
    unseen = Counter(label.strip() if isinstance(label, str) else label for label in written.filter(codes == UNSEEN))
    return codes, (codes != UNSEEN) & (codes != UNLABELED), dict(unseen.most_common())
