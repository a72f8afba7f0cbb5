"""The report's page, and the one question that its script puts to the server: a row's answer, with any changes."""

from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from starlette.exceptions import HTTPException

from nearkin.display.messages import errors_for_caller, quoted
from nearkin.display.numbers import rounded
from nearkin.model import (
    ClassExplanation,
    Explanation,
    Model,
    NumberExplanation,
    Question,
    explain_changed,
    explain_new,
    explain_training_rows,
    format_effect,
)
from nearkin.report.document import Document
from nearkin.runtime.threads import limit_threads
from nearkin.tables import read_table
from nearkin.tables.table import Columns

_NO_EFFECT = "No effect"

Changes = dict[str, str]
"""What was typed for some columns, in the order in which they were first changed."""


class LivePage:
    def __init__(self, model: Model, table: Any, toward: Any, change: Columns) -> None:
        with limit_threads(model.threads), errors_for_caller():
            document = Document(model, None, table, toward, change, is_live=True)
            self.html = document.html()
        self._fingerprint, self._writer = document.fingerprint, document.writer
        self._topic, self._rows, self._listing = document.topic, document.rows, document.listing
        self._state = model.state
        self._without_what_ifs = replace(self._topic.question, change=())

    def row(self, request: Any) -> dict[str, Any]:
        """A row's name, its own cells, whole, and its answer with the `changes` made.

        The request's `row` is an id, a number, or null for a new row. Its `page` is the fingerprint of the asker.
        """
        match request:
            case {"page": page, "row": str() | int() | None as name, "changes": list() as pairs} if _are_texts(pairs):
                changes = dict(pairs)
            case _:
                raise ValueError("the body must have the page, a row, and its changes as pairs of texts")
        if page != self._fingerprint:
            raise HTTPException(409, "The server now has other data than this page.")
        if strangers := [column for column in changes if column not in self._listing.fields]:
            raise ValueError(f"This link changes {quoted(strangers[0])}, which is not one of the columns here.")
        index = self._index_of(name)
        if index is None:
            return {"answer": self._answer(None, changes)}
        cells = [(column, self._rows.texts(column)[index]) for column in self._listing.fields]
        return {"row": self._rows.identity(index), "cells": cells, "answer": self._answer(index, changes)}

    def _index_of(self, name: str | int | None) -> int | None:
        if name is None:
            return None
        index = self._rows.index_of_id.get(name) if isinstance(name, str) else self._rows.index_of_number(name)
        if index is None:
            raise HTTPException(404, "There is no such row.")
        return index

    def _answer(self, index: int | None, changes: Changes) -> dict[str, Any]:
        try:
            explanation = self._explain(index, changes, self._topic.question)
        except ValueError:
            return {"messages": self._refusals(index, changes)}
        answer = self._writer.write(explanation, index, is_changed=bool(changes))
        if explanation.view.answer is None:
            return answer
        if index is not None and changes:
            answer |= self._moves(index, changes, explanation)
        return answer | {"point": self._listing.point_of(explanation._features)}

    def _explain(self, index: int | None, changes: Changes, question: Question) -> Explanation:
        state, rows, fields = self._state, self._rows, self._listing.fields
        cells = {name: fields[name].as_cell(typed) for name, typed in changes.items()}
        if index is None:
            blank = dict.fromkeys(state.plan.own_names[:1])
            table = state.plan.with_cells(None, read_table(blank | cells, state.plan))
        elif index >= rows.labeled_count:
            table = rows.unlabeled.take(np.array([index - rows.labeled_count]))
            if cells:
                table = state.plan.with_cells(table, read_table(cells, state.plan))
        elif cells:
            return explain_changed(state, np.array([index]), read_table(cells, state.plan), question)[0]
        else:
            return explain_training_rows(state, np.array([index]), question)[0]
        return explain_new(state, table, question)[0]

    def _refusals(self, index: int | None, changes: Changes) -> list[dict[str, Any]]:
        """A message for each change that cannot be read. The model's own would speak of options and of cells."""
        messages = []
        for name, typed in changes.items():
            try:
                self._explain(index, {name: typed}, self._without_what_ifs)
            except ValueError:
                messages.append(self._listing.fields[name].refusal(typed))
        return messages or [{"text": "These values cannot be read together. Undo the last change.", "isError": True}]

    def _moves(self, index: int, changes: Changes, last: Explanation) -> dict[str, Any]:
        """How far the changes moved the answer: together, and each after those before it, so that they add up."""
        pairs = list(changes.items())
        try:
            steps = [self._explain(index, dict(pairs[:count]), self._without_what_ifs) for count in range(len(pairs))]
        except ValueError:
            return {}
        first, steps = steps[0], [*steps, last]
        if first.view.answer is None:
            return {}
        figures = [_figure(step, first) for step in steps]
        moves = [self._move(*pair, first) for pair in pairwise(figures)]
        moved = self._move(figures[0], figures[-1], first)
        if isinstance(first, ClassExplanation) and self._topic.question.toward is None and moved != _NO_EFFECT:
            moved += f" for {self._topic.named(first.toward)}"
        return {"moves": list(zip(changes, moves, strict=True)), "moved": moved}

    def _move(self, before: float, after: float, first: Explanation) -> str:
        if np.isnan(after - before):
            return ""
        effect = format_effect(after - before, _width(first) if isinstance(first, NumberExplanation) else None)
        if not effect.strip("+-0."):
            return _NO_EFFECT
        if self._topic.is_number:
            return self._topic.with_unit(effect)
        return f"{effect} {'point' if effect in ('+1', '-1') else 'points'}"


def _are_texts(pairs: list[Any]) -> bool:
    return all(isinstance(pair, list) and list(map(type, pair)) == [str, str] for pair in pairs)


def _figure(step: Explanation, first: Explanation) -> float:
    """The estimate as it is shown, or the chance of the class that the unchanged row's reasons speak of."""
    if step.view.answer is None:
        return np.nan
    if isinstance(step, ClassExplanation) and isinstance(first, ClassExplanation):
        return step.probabilities[first.toward]
    assert isinstance(step, NumberExplanation)
    return float(rounded(np.array([step.prediction]), np.array([_width(step)]), 3)[0])


def _width(explanation: NumberExplanation) -> float:
    return (explanation.high or 0) - (explanation.low or 0)
