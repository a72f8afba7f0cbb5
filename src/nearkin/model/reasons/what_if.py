"""The single cells that would move an answer most, tried with values that similar rows have."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nearkin.data.order import shuffled
from nearkin.encode import Features
from nearkin.model.reasons.shapley import mixed
from nearkin.model.state import State
from nearkin.runtime.arrays import Ints

# Values come from this many rows: the most similar in the other columns, among so many near rows and random ones.
_SIMILAR_ROWS, _NEAR_ROWS, _RANDOM_ROWS = 50, 500, 1500
# Of a column's values, a category's commonest are tried, and a number's at these quantiles.
_CATEGORIES, _QUANTILES = 6, (0.1, 0.9)
_COLUMNS_TRIED, _CHANGES = 20, 3
# A change is listed if it moves the answer by this much: in probability, or as a share of the estimate's range.
_LEAST_MOVE = 0.02


@dataclass(frozen=True)
class Change:
    """What `predict` gives with one cell changed.

    Attributes
    ----------
    column : str
    value : object
        The new cell, as a similar training row has it.
    prediction : object
        The class, or the estimate.
    confidence : float or None
        The probability of that class. None for a number.

    Examples
    --------
    >>> import nearkin
    >>> model = nearkin.fit("examples/penguins.csv", label="species")
    >>> [one] = model.explain(row := {"bill_length_mm": 42, "bill_depth_mm": 18, "flipper_length_mm": 195})
    >>> change = one.what_if[0]
    >>> model.predict(row | {change.column: change.value}).row(0) == (change.prediction, change.confidence)
    True
    """

    column: str
    value: Any
    prediction: Any
    confidence: float | None


def changes(state: State, subject: Features, columns: list[Ints]) -> list[Change]:
    """`columns` are the positions of each table column's features, likeliest to matter first."""
    data, space = state.data, state.settings.space
    subject, near = space.project(subject), state.predictor.neighbors(subject, min(_NEAR_ROWS, len(data)))[1][0]
    pool = np.array(list(dict.fromkeys([*near.tolist(), *shuffled(data)[:_RANDOM_ROWS].tolist()])))
    known = data.features.take(pool)
    gaps = np.abs(space.transform(known) - space.transform(subject))
    trials, totals = [], gaps.sum(axis=1)
    for own in columns[:_COLUMNS_TRIED]:
        values = known.values[:, own[0]]
        similar = np.argsort(totals - gaps[:, np.isin(space.sources, own)].sum(axis=1), kind="stable")[:_SIMILAR_ROWS]
        similar = similar[np.argsort(values[similar], kind="stable")][: np.isfinite(values[similar]).sum()]
        if known.kinds[own[0]] in ("category", "boolean"):
            _, firsts, counts = np.unique(values[similar], return_index=True, return_counts=True)
            picks = similar[firsts[np.argsort(-counts, kind="stable")[:_CATEGORIES]]]
        else:
            picks = similar[(np.multiply(_QUANTILES, len(similar))).astype(int)] if len(similar) else similar
        trials += [(own, row) for row in picks.tolist() if values[row] != subject.values[0, own[0]]]
    rows = np.full((len(trials) + 1, len(known.kinds)), len(pool))  # the last is the subject as it is
    for trial, (own, row) in enumerate(trials):
        rows[trial, own] = row
    answers = state.predictor.answer(mixed(known.join(subject), rows), probabilities=True)
    if answers.probabilities is not None:
        moves = answers.probabilities[-1].max() - answers.probabilities[:, answers.prediction[-1]]
    else:
        assert answers.low is not None
        assert answers.high is not None
        moves = np.abs(answers.prediction - answers.prediction[-1]) / (answers.high[-1] - answers.low[-1] or 1)
    found: dict[str, Change] = {}
    for trial in np.argsort(-moves, kind="stable").tolist():
        if moves[trial] >= _LEAST_MOVE and answers.nearest[trial] < np.inf:
            own, row = trials[trial]
            name, prediction = state.plan.names[own[0]], answers.prediction[trial].item()
            confidence = None if answers.confidence is None else float(answers.confidence[trial])
            label = prediction if confidence is None else state.class_list[prediction]
            found.setdefault(name, Change(name, state.table.cells[name][int(pool[row])], label, confidence))
    return list(found.values())[:_CHANGES]
