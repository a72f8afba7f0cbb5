"""The changes that would move an answer most, tried with cells that real rows have."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from nearkin.encode import Features
from nearkin.model.predictor import Answers, Predictor
from nearkin.model.reasons.columns import mixed, owners_of, table_columns, written_names
from nearkin.model.reasons.effects import attribution_of, spoken_of
from nearkin.model.reasons.links import Links
from nearkin.model.reasons.possible_rows import OWN, Trials
from nearkin.model.state import State
from nearkin.runtime.arrays import Flags, Floats, Ints, Rows
from nearkin.runtime.threads import spans

# Links are learned from so many rows, and cells are offered from the first of them.
_LINK_ROWS, _DONOR_ROWS = 20_000, 2000
# Every value of a column is tried if it has no more than this. Of any other, the values come from so many rows that are
# most like the subject in the other columns: a category's nearest few, and a number's at these quantiles.
_SHORT_LIST, _SIMILAR_ROWS, _CATEGORIES, _QUANTILES = 12, 50, 6, (0.1, 0.9)
# The columns that are tried unless the user names some, the columns that may follow, and the changes that are listed.
_COLUMNS_TRIED, _COLUMNS_LINKED, _CHANGES = 25, 100, 3
# A change is listed if it moves the answer by this much: in probability, or as a share of the estimate's range.
_LEAST_MOVE = 0.02
# A change that forces more cells than this describes another row: a car with two seats is some other car.
# It is listed only if it changes the class, and no plainer change does.
_MOST_FORCED = 3
# In finding a row like the subject, each column counts for its weight and this much more, of an average of 1.
_LEAST_WEIGHT = 0.3
# Subjects that are tried at a time.
_BLOCK_SUBJECTS = 200
_SINGLE_VALUES = ("number", "date", "boolean", "category")

_donors: WeakKeyDictionary[State, "_Donors"] = WeakKeyDictionary()


@dataclass(frozen=True)
class Change:
    """What `predict` gives with one cell changed, and with the cells that must change with it.

    Attributes
    ----------
    column : str
    value : object
        The cell that was chosen, as a training row has it.
    prediction : object
        The class, or the estimate.
    confidence : float or None
        The probability of that class. None for a number.
    cells : dict
        Every cell that is set, the chosen one first.
    probability : float or None
        That of the class which the reasons speak of. None for a number.

    Examples
    --------
    >>> import nearkin
    >>> model = nearkin.fit("examples/penguins.csv", label="species")
    >>> [one] = model.explain(row := {"bill_length_mm": 42, "bill_depth_mm": 18, "flipper_length_mm": 195})
    >>> change = one.what_if[0]
    >>> model.predict(row | change.cells).row(0) == (change.prediction, change.confidence)
    True
    """

    column: str
    value: Any
    prediction: Any
    confidence: float | None
    cells: dict[str, Any] = field(hash=False)
    probability: float | None


def changeable(state: State) -> list[str]:
    """The columns for which other values can be tried: not texts, embeddings or places."""
    kinds = state.data.features.kinds
    return [name for name, features in table_columns(state.plan).items() if kinds[features[0]] in _SINGLE_VALUES]


def what_ifs(
    state: State,
    subjects: Features,
    answers: Answers,
    *,
    toward: int | None = None,
    change: Collection[str] | None = None,
    without: Ints | None = None,
    before: Floats | None = None,
) -> list[tuple[Change, ...]]:
    """Each subject's. `change` names the columns that may change, and `answers` must have their probabilities."""
    if state not in _donors:
        _donors[state] = _Donors(state.predictor, owners_of(table_columns(state.plan)))
    found: list[tuple[Change, ...]] = []
    outputs, current = spoken_of(answers, toward)
    for span in spans(len(subjects), _BLOCK_SUBJECTS):
        block = _Block(
            state, _donors[state], subjects.take(span), outputs[span], change, None if before is None else before[span]
        )
        asked = span.start + block.subjects
        limits = {
            name: None if part is None else part[asked] for name, part in (("without", without), ("before", before))
        }
        tried = state.predictor.answer(block.rows(), probabilities=True, **limits)
        if tried.probabilities is None:
            assert answers.low is not None
            assert answers.high is not None
            widths = (answers.high - answers.low)[asked]
            moves = np.abs(tried.prediction - current[asked]) / np.where(widths > 0, widths, 1)
            flips = np.zeros(len(asked), bool)
        else:
            moves = current[asked] - tried.probabilities[np.arange(len(asked)), outputs[asked]]
            # More of the same answer is no news, but either way is for a class that was not the answer.
            moves = np.where(outputs[asked] == answers.prediction[asked], moves, np.abs(moves))
            flips = tried.prediction != answers.prediction[asked]
        found += block.best(tried, moves, flips)
    return found


class _Donors:
    """The training rows that cells are taken from, and the links among their columns."""

    def __init__(self, predictor: Predictor, owners: Ints) -> None:
        self.predictor, self.owners = predictor, owners
        features, order = predictor.data.features, predictor.order[:_LINK_ROWS]
        # A row of each value of a short list joins the first rows, however rare that value is.
        firsts = [np.unique(features.values[order, at], return_index=True)[1] for at in range(len(owners))]
        self.is_short = np.array([len(own) <= _SHORT_LIST + 1 for own in firsts])
        offered = np.unique(
            np.concatenate(
                [np.arange(len(order))[:_DONOR_ROWS], *(own for own in firsts if len(own) <= _SHORT_LIST + 1)]
            )
        )
        self.offered, self.positions = len(offered), np.concatenate([order[offered], np.delete(order, offered)])
        self.rows = features.take(self.positions)
        weights = np.bincount(owners, predictor.settings.space.column_weights)
        self.weights = weights / weights.mean() + _LEAST_WEIGHT
        linked = np.isin(owners, np.argsort(-weights, kind="stable")[:_COLUMNS_LINKED])
        self.links = Links(self.rows, np.flatnonzero(linked & (np.array(features.kinds) != "embedding")))

    def gaps(self, subjects: Features, feature: int) -> Floats:
        """Shaped (subject, offered row): how far apart their cells are in rank, or whether they differ."""
        own, theirs = subjects.values[:, feature, None], self.rows.values[: self.offered, feature]
        if subjects.kinds[feature] in ("category", "text", "embedding"):
            gaps = (own != theirs) * np.float32(1 / 2)
        else:
            ranks = [
                (self._sorted[feature].searchsorted(each) / self.offered).astype(np.float32) for each in (own, theirs)
            ]
            gaps = np.abs(ranks[0] - ranks[1])
        return gaps * (self.weights[self.owners[feature]] * ~np.isnan(own)).astype(np.float32)

    @cached_property
    def _sorted(self) -> Floats:
        return np.sort(self.rows.values[: self.offered].T)


class _Block:
    """The possible trials for some subjects."""

    def __init__(
        self,
        state: State,
        donors: _Donors,
        features: Features,
        outputs: Ints,
        change: Collection[str] | None,
        before: Floats | None,
    ) -> None:
        self.state, self.donors, self.features, self.outputs = state, donors, features, outputs
        self.columns, self.before = table_columns(state.plan), before
        may_change = np.isin(list(self.columns), changeable(state) if change is None else list(change))
        subjects, chosen, rows = self._candidates(self._tried(may_change, is_named=change is not None))
        sources = np.where(chosen[:, None] == np.arange(len(self.columns)), rows[:, None], OWN)
        original = np.where(features.unseen, np.nan, features.values)[subjects]
        trials = Trials(donors.rows.values, donors.owners, original, rows, sources, np.zeros(sources.shape, bool))
        is_kept = trials.follow(donors.links)
        if change is not None:
            is_kept &= ~(trials.is_forced & ~may_change).any(axis=1)
        is_changed = attribution_of(state).by_column(trials.changed) > 0
        is_kept &= is_changed[np.arange(len(chosen)), chosen]
        self.subjects, self.chosen = subjects[is_kept], chosen[is_kept]
        self.forced_counts = trials.is_forced[is_kept].sum(axis=1)
        self.sources = np.where(is_changed, trials.sources, OWN)[is_kept]

    def rows(self) -> Features:
        """As `predict` would read them: a text is projected afresh, and not as a training row's was."""
        donors, which = np.unique(self.sources, return_inverse=True)
        parts = replace(self.features, projected={}).join(replace(self.donors.rows.take(donors), projected={}))
        whose = np.where(
            self.sources == OWN, self.subjects[:, None], len(self.features) + which.reshape(self.sources.shape)
        )
        return mixed(self.state.settings.space.project(parts), whose[:, self.donors.owners])

    def best(self, tried: Answers, moves: Floats, flips: Flags) -> list[tuple[Change, ...]]:
        """Those that change the class come first, by the fewest cells. Then the largest moves do.

        One that forces another cell to change comes after those that stand alone, since that cell may do the work.
        """
        cell_counts = (self.sources != OWN).sum(axis=1)
        is_sweeping = self.forced_counts > _MOST_FORCED
        is_worth_listing = (flips | ((moves >= _LEAST_MOVE) & ~is_sweeping)) & (tried.nearest < np.inf)
        ranked = np.lexsort([-moves, self.forced_counts > 0, cell_counts * flips, is_sweeping, ~flips])
        listed: list[list[Change]] = [[] for _ in range(len(self.features))]
        names = list(self.columns)
        for trial in ranked[is_worth_listing[ranked]].tolist():
            own = listed[self.subjects[trial]]
            if is_sweeping[trial] and own:
                continue
            # A column that has moved with an earlier choice would only repeat it.
            if len(own) < _CHANGES and not any(names[self.chosen[trial]] in each.cells for each in own):
                own.append(self._change(trial, tried))
        return list(map(tuple, listed))

    def _change(self, trial: int, tried: Answers) -> Change:
        state, features, cells = self.state, list(self.columns.values()), dict[str, Any]()
        for column in dict.fromkeys([self.chosen[trial], *np.flatnonzero(self.sources[trial] != OWN)]):
            position = int(self.donors.positions[self.sources[trial, column]])
            cells |= {name: state.table.cells[name][position] for name in written_names(state.plan, features[column])}
        name, value = next(iter(cells.items()))
        prediction = tried.prediction[trial].item()
        if tried.probabilities is None:
            return Change(name, value, prediction, None, cells, None)
        confidence, probability = tried.probabilities[trial, [prediction, self.outputs[self.subjects[trial]]]].tolist()
        return Change(name, value, state.class_list[prediction], confidence, cells, probability)

    def _tried(self, may_change: Flags, *, is_named: bool) -> Flags:
        """Shaped (subject, column). No unknown cell is, and in a wide table only the columns that matter most."""
        attribution = attribution_of(self.state)
        tried = may_change & (attribution.by_column(~self.state.predictor.unknown(self.features)) > 0)
        if not is_named and may_change.sum() > _COLUMNS_TRIED:
            for output in np.unique(self.outputs).tolist():
                least = np.argsort(-attribution.importance(output) * may_change, kind="stable")[_COLUMNS_TRIED:]
                tried[np.ix_(self.outputs == output, least)] = False
        return tried

    def _candidates(self, tried: Flags) -> tuple[Ints, Ints, Ints]:
        """Each trial's subject, its chosen column, and the row whose cell that gets."""
        totals = np.zeros((len(self.features), self.donors.offered), np.float32)
        order = self.state.settings.column_order
        for feature in range(len(self.donors.owners)) if order is None else order.tolist():
            totals += self.donors.gaps(self.features, feature)
        if self.before is not None and (times := self.state.data.times) is not None:
            totals[~(times[self.donors.positions[: self.donors.offered]] < self.before[:, None])] = np.inf
        found = [np.empty((3, 0), np.intp)]
        for column, features in enumerate(self.columns.values()):
            if len(subjects := np.flatnonzero(tried[:, column])):
                own = self.features.take(subjects)
                elsewhere = totals[subjects] - sum(self.donors.gaps(own, feature) for feature in features.tolist())
                for feature in features.tolist():
                    for rows in self._offers(feature, elsewhere):
                        is_other = self.donors.rows.values[rows, feature] != own.values[:, feature]
                        is_offered = is_other & (totals[subjects, rows] < np.inf)
                        found.append(np.array([subjects, np.full(len(rows), column), rows])[:, is_offered])
        subjects, chosen, rows = np.unique(np.hstack(found), axis=1)
        return subjects, chosen, rows

    def _offers(self, feature: int, distances: Rows) -> Iterator[Ints]:
        """For each value to try, a row for each subject. `distances` leave this column out."""
        values = self.donors.rows.values[: self.donors.offered, feature]
        present = np.flatnonzero(~np.isnan(values))
        if self.donors.is_short[feature]:
            for value in np.unique(values[present]):
                rows = np.flatnonzero(values == value)
                yield rows[distances[:, rows].argmin(axis=1)]
        elif len(present):
            # A row's number in the low bits settles ties, whatever the way in which NumPy partitions.
            keys = np.abs(distances[:, present]).view(np.int32).astype(np.int64) << 32 | present
            count = min(len(present), _SIMILAR_ROWS)
            similar = np.sort(np.partition(keys, count - 1)[:, :count]) & 0xFFFFFFFF
            if self.features.kinds[feature] == "category":
                yield from similar[:, :_CATEGORIES].T
            else:
                is_usable = np.take_along_axis(distances, similar, axis=1) < np.inf
                by_value = np.where(is_usable, values[similar], np.inf).argsort(axis=1, kind="stable")
                places = (is_usable.sum(axis=1, keepdims=True) * _QUANTILES).astype(np.intp)
                yield from np.take_along_axis(similar, np.take_along_axis(by_value, places, axis=1), axis=1).T
