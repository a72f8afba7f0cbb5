"""Effects in the table's own names and cells."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nearkin.display.pages import brief
from nearkin.encode import Features
from nearkin.model.reasons.columns import cell_of, is_blank, table_columns, written_names
from nearkin.model.reasons.effects import Effects, attribution_of
from nearkin.model.state import State
from nearkin.runtime.arrays import Floats, Ints
from nearkin.tables.schema.texts import WORD

# The words of a text that are weighed, and those that are named. A word must have this share of the best one's weight.
_WORDS_TRIED, _WORDS_NAMED, _WORD_SHARE = 60, 3, 0.3
# Only a text that is among so many of the largest reasons has its words named.
_REASONS_WITH_WORDS = 3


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
        In the target's units, or in probability: of the class that was asked about, or else of the answer's.
    words : tuple of str
        For text, the words that by themselves point furthest that way.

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


def reasons_of(
    state: State,
    subjects: Features,
    cells: list[dict[str, Any]],
    outputs: Ints,
    effects: Effects,
    most: int | None = None,
) -> list[tuple[Reason, ...]]:
    """Each subject's, largest first, or only its `most` largest. An unknown cell is no reason."""
    columns = table_columns(state.plan)
    names, written = list(columns), [written_names(state.plan, features) for features in columns.values()]
    ranked = np.argsort(np.where(effects.unknown, 1, -np.abs(effects.values)), axis=1, kind="stable")[:, :most]
    words: dict[tuple[int, int], tuple[str, ...]] = {}
    for at, (feature, *_) in enumerate(columns.values()):
        if subjects.kinds[feature] == "text":
            rows = np.flatnonzero((ranked[:, :_REASONS_WITH_WORDS] == at).any(axis=1))
            named = _telling_words(state, subjects.take(rows), feature, outputs[rows], effects.values[rows, at])
            words |= {(row, at): own for row, own in zip(rows.tolist(), named, strict=True)}
    values, unknown = effects.values.tolist(), effects.unknown.tolist()
    return [
        tuple(
            Reason(names[at], cell_of(cells[row], written[at]), values[row][at], words.get((row, at), ()))
            for at in own
            if not unknown[row][at]
        )
        for row, own in enumerate(ranked.tolist())
    ]


def _telling_words(
    state: State, subjects: Features, column: int, outputs: Ints, effects: Floats
) -> list[tuple[str, ...]]:
    """Each distinct word is placed as a text of its own, once for all the subjects."""
    own_words = [_words(text) for text in subjects.wide[column]]
    place_of = {word: at for at, word in enumerate(dict.fromkeys(word for words in own_words for word in words))}
    if not place_of:
        return [()] * len(subjects)
    texts = np.array(["", *place_of], np.object_)
    alone = replace(subjects, values=np.zeros((len(texts), len(subjects.kinds))), wide={column: texts}, projected={})
    alone = replace(alone, projected={column: state.settings.space.encoders[column].project(alone, column)})  # type: ignore[union-attr]
    directions = {output: attribution_of(state).direction(alone, column, output) for output in set(outputs.tolist())}
    named = []
    for words, output, effect in zip(own_words, outputs.tolist(), effects.tolist(), strict=True):
        pulls = np.sign(effect) * (directions[output][1:][[place_of[word] for word in words]] - directions[output][0])
        strongest = np.argsort(-pulls, kind="stable")[:_WORDS_NAMED]
        named.append(tuple(words[at] for at in strongest if pulls[at] > max(0, _WORD_SHARE * pulls.max())))
    return named


def _words(text: str) -> list[str]:
    """The distinct ones, or none if the text is short enough to be shown whole."""
    words = list(dict.fromkeys(word for word in WORD.findall(text) if len(word) > 1 or not word.isascii()))
    return words[:_WORDS_TRIED] if len(words) > _WORDS_NAMED else []
