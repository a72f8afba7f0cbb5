"""The reasons for answers, in the table's own names and cells."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import polars as pl

from nearkin.data.order import shuffled
from nearkin.display.numbers import format_number
from nearkin.display.pages import brief
from nearkin.encode import Features
from nearkin.model.predictor import Predictor
from nearkin.model.reasons.shapley import Chains, mixed, outputs
from nearkin.model.reasons.what_if import Change, changes
from nearkin.model.state import State, shown_cells
from nearkin.runtime.arrays import Floats, Ints
from nearkin.tables import Table
from nearkin.tables.schema.texts import WORD, digests

# Words of a text that are left out in turn, and those that are named. A word must have this share of the best's effect.
_WORDS_TRIED, _WORDS_NAMED, _WORD_SHARE = 60, 3, 0.2
# A column's mean effect is taken over this many rows, or fewer in a wide table, with so many starts of chains.
_EFFECT_ROWS, _EFFECT_CELLS, _EFFECT_STARTS = 60, 1200, 4
# Voters whose adjustment is traced to the columns. A column is named if it has this share of the largest part.
_TRACED_VOTERS, _TRACED_SHARE = 10, 0.3

_chains: WeakKeyDictionary[State, Chains] = WeakKeyDictionary()


@dataclass(frozen=True)
class Reason:
    """How much one column moved an answer from the average one.

    Attributes
    ----------
    column : str
        A place's two columns share one reason, such as "lat and lon".
    value : object
        The row's cell, as written.
    effect : float
        In probability of the answer's class, or in the target's units.
    words : tuple of str
        For text, the words without which the effect would be smallest.

    Examples
    --------
    >>> import nearkin
    >>> model = nearkin.fit("examples/penguins.csv", label="species")
    >>> print(model.explain({"flipper_length_mm": 230})[0].reasons[0])
    flipper_length_mm is 230
    """

    column: str
    value: Any
    effect: float
    words: tuple[str, ...] = ()

    def __str__(self) -> str:
        if self.words:
            return f"{brief(self.column)} has {', '.join(repr(brief(word)) for word in self.words)}"
        return f"{brief(self.column)} is {'missing' if is_blank(self.value) else brief(self.value)}"


def is_blank(cell: Any) -> bool:
    return cell is None or cell != cell or cell == ""


def players_of(state: State) -> dict[str, Ints]:
    """Each reason's name, and the positions of its features: a column with its companion, or both halves of a place."""
    plan, players = state.plan, dict[str, list[int]]()
    pairs = {
        half: f"{each.name} and {each.longitude}"
        for each in plan.columns
        if each.longitude
        for half in (each.name, each.longitude)
    }
    for at, column in enumerate(plan.columns):
        name = column.part_of or column.name
        players.setdefault(pairs.get(name, name), []).append(at)
    return {name: np.array(columns) for name, columns in players.items()}


def _player_codes(state: State) -> Ints:
    codes = np.empty(len(state.plan.columns), np.intp)
    for code, columns in enumerate(players_of(state).values()):
        codes[columns] = code
    return codes


def _chains_of(state: State) -> Chains:
    if state not in _chains:
        _chains[state] = Chains.of(state.predictor, _player_codes(state))
    return _chains[state]


def seen_from(state: State, position: int) -> State:
    """`state.without` a row, with the same baseline unless only earlier rows may count."""
    seen = state.without(position)
    if state.data.times is None:
        _chains[seen] = _chains_of(state)
    return seen


def cell_of(state: State, cells: dict[str, Any], columns: Ints) -> Any:
    """A player's cell, among a row's `cells`."""
    own = [cells[state.plan.names[at]] for at in columns if not state.plan.columns[at].part_of]
    return own[0] if len(own) == 1 else None if any(map(is_blank, own)) else ", ".join(map(brief, own))


def _reasons(
    state: State, subjects: Features, cells: list[dict[str, Any]], output: Ints, answers: Floats
) -> tuple[Floats, list[tuple[Reason, ...]]]:
    baselines, effects = _chains_of(state).values(state.predictor, subjects, output, answers)
    players, found = list(players_of(state).items()), []
    for row, own in enumerate(effects):
        reasons = []
        for rank, at in enumerate(np.argsort(-np.abs(own), kind="stable").tolist()):
            (name, columns), words = players[at], tuple[str, ...]()
            if subjects.kinds[columns[0]] == "text" and own[at] and rank < _WORDS_NAMED:
                words = _words(state.predictor, subjects.take(slice(row, row + 1)), columns[0], output[row], own[at])
            reasons.append(Reason(name, cell_of(state, cells[row], columns), float(own[at]), words))
        found.append(tuple(reasons))
    return baselines, found


def _words(predictor: Predictor, subject: Features, column: int, output: int, effect: float) -> tuple[str, ...]:
    text = subject.wide[column][0]
    words = list(dict.fromkeys(word for word in WORD.findall(text) if len(word) > 1 or not word.isascii()))[
        :_WORDS_TRIED
    ]
    if len(words) <= _WORDS_NAMED:
        return ()
    # The first has a space more, so that it is not taken for the training row that it may be.
    without = (" ".join(found for found in WORD.findall(text) if found != word) for word in words)
    texts = np.array([" ".join([*WORD.findall(text), ""]), *without], np.object_)
    rows = subject.take(np.zeros(len(texts), np.intp))
    rows.values[:, column] = digests(texts)
    answers = outputs(predictor, replace(rows, wide=rows.wide | {column: texts}, projected={}))[:, output]
    drops = np.sign(effect) * (answers[0] - answers[1:])
    return tuple(
        words[at]
        for at in np.argsort(-drops, kind="stable")[:_WORDS_NAMED]
        if drops[at] > max(0, _WORD_SHARE * drops.max())
    )


def format_effect(effect: float, scale: float | None) -> str:
    """In points of percent, or for a number to the digits that suit its `scale`."""
    return f"{100 * effect:+z.0f}" if scale is None else f"{'+' * (effect >= 0)}{format_number(effect, scale)}"


def reason_columns(
    state: State, table: Table, features: Features, answers: dict[str, Floats], count: int
) -> dict[str, pl.Series]:
    """The largest reasons of each row that has an answer, as text. `answers` are the columns that `answer` gives."""
    if not isinstance(count, int | np.integer) or count < 0:
        raise ValueError(f"--reasons is how many to give for each row, such as 3, not {count!r}")
    if not count:
        return {}
    asked = np.flatnonzero(~np.isnan(answers["prediction"]))
    is_number, subjects = state.classes is None, features.take(asked)
    output = np.zeros(len(asked), np.intp) if is_number else answers["prediction"][asked].astype(np.intp)
    cells = pl.DataFrame(shown_cells(state.plan, table.take(asked), subjects)).to_dicts()
    _, found = _reasons(state, subjects, cells, output, answers["prediction" if is_number else "confidence"][asked])
    columns: list[list[str | None]] = [[None] * len(table) for _ in range(min(count, len(players_of(state))))]
    for row, reasons in zip(asked.tolist(), found, strict=True):
        for column, reason in zip(columns, reasons, strict=False):
            column[row] = f"{reason} ({format_effect(reason.effect, abs(reasons[0].effect) if is_number else None)})"
    return {f"reason_{rank}": pl.Series(column, dtype=pl.String) for rank, column in enumerate(columns, 1)}


def column_effects(state: State) -> dict[str, float]:
    """How far each column moves an answer on average, up or down, largest first."""
    predictor, names = state.predictor, list(players_of(state))
    count = min(_EFFECT_ROWS, 1 + _EFFECT_CELLS // len(names))
    subjects = state.data.features.take(shuffled(state.data)[::-1][:count])
    answers = outputs(predictor, subjects)
    chains = Chains.of(predictor, _player_codes(state), _EFFECT_STARTS)
    effects = np.abs(chains.values(predictor, subjects, answers.argmax(axis=1), answers.max(axis=1))[1]).mean(axis=0)
    return dict(sorted(zip(names, effects.tolist(), strict=True), key=lambda pair: -pair[1]))


@dataclass(frozen=True, eq=False)
class Inquiry:
    """One answered row.

    Attributes:
        output: The code of its class, or 0 for a number.
        answer: That class's probability, or the estimate.
        position: Where it is among the training rows, if it is one and so must not vote.
    """

    state: State
    features: Features
    cells: dict[str, Any]
    output: int
    answer: float
    position: int | None = None

    @cached_property
    def seen(self) -> State:
        """The model as the row sees it."""
        return self.state if self.position is None else seen_from(self.state, self.position)

    def closest_of_another_class(self) -> tuple[int, float] | None:
        """The position and the distance of the nearest training row that does not have the answer's class."""
        if not len(others := np.flatnonzero(self.seen.data.target.values != self.output)):
            return None
        [[distance]], [[found]] = self.seen.predictor.among(others).neighbors(self.features, 1)
        return (
            (int(self.state.positions([self.seen.table.rows[others[found]]])[0]), distance)
            if distance < np.inf
            else None
        )

    @cached_property
    def reasons(self) -> tuple[float, tuple[Reason, ...]]:
        """The baseline, and the reasons."""
        answer = np.array([self.output]), np.array([self.answer])
        baselines, [reasons] = _reasons(self.seen, self.features, [self.cells], *answer)
        return float(baselines[0]), reasons

    @cached_property
    def players(self) -> dict[str, Ints]:
        """Those with the largest effect first."""
        players = players_of(self.state)
        return {reason.column: players[reason.column] for reason in self.reasons[1]}

    @property
    def changeable(self) -> list[Ints]:
        """The players for which other values are tried: not texts, embeddings or places."""
        single = ("number", "date", "boolean", "category")
        return [own for own in self.players.values() if self.features.kinds[own[0]] in single]

    @cached_property
    def what_if(self) -> tuple[Change, ...]:
        return tuple(changes(self.seen, self.features, self.changeable))

    def adjusted_for(self, voters: Ints) -> tuple[str, ...]:
        """The columns that account for most of the guide's adjustment of these training rows, heaviest voter first."""
        settings, players = self.state.settings, players_of(self.state)
        if not (settings.guide and settings.intervals):
            return ()
        known = self.state.data.features.take(voters[:_TRACED_VOTERS])
        rows = np.tile(np.arange(len(known))[:, None], (len(players) + 1, 1, len(known.kinds)))
        for own, columns in zip(rows, players.values(), strict=False):
            own[:, columns] = len(known)
        subject = settings.space.project(self.features)
        scores = settings.guide.scores(
            mixed(known.join(subject), np.vstack(list(rows))), settings.space.encoders
        ).reshape(len(rows), -1)
        parts = np.abs(scores[:-1] - scores[-1]).sum(axis=1)
        return tuple(
            list(players)[at]
            for at in np.argsort(-parts, kind="stable")[:_WORDS_NAMED]
            if parts[at] > _TRACED_SHARE * parts.max()
        )
