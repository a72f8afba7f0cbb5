"""One row's explanation, as the page's answer pane shows it. The file and the server both use it.

The sentences are those of the explanation's view, with the target's unit put in.
"""

from difflib import get_close_matches
from typing import Any

import polars as pl

from nearkin.display.messages import quoted
from nearkin.display.pages import FIRST_ROW, brief, percent
from nearkin.model import Case, Caution, ClassExplanation, Explanation, NumberExplanation
from nearkin.report.listing import Listing
from nearkin.report.rows import as_written
from nearkin.runtime.arrays import Ints

# The columns in which similar rows stand beside the row, and the other columns that are named as differing.
_COLUMNS_COMPARED, _OTHERS_NAMED = 4, 2
# Characters of a similar row's cell, where the list does not hold that row.
_LONGEST_CELL = 200
# Among more categories, one that is spelled alike would take long to find, and might well be another.
_MOST_SUGGESTED = 100
# Digits of a figure that only sets the length of a bar.
_BAR_DECIMALS = 2
# Room at each end of the picture of a range, as a share of what it shows.
_GAUGE_MARGIN = 0.15


class AnswerWriter:
    def __init__(self, listing: Listing, suspects: Ints) -> None:
        self.listing, self.topic, self.rows = listing, listing.topic, listing.rows
        self.state = listing.topic.state
        self._suspects = set(suspects.tolist())
        self._held = set(listing.held.tolist())
        self._positions = {row: position for position, row in enumerate(self.state.table.rows.tolist())}

    def write(self, explanation: Explanation, index: int | None, *, is_changed: bool = False) -> dict[str, Any]:
        """`index` is that of the row, or None for a new one."""
        view = explanation.view
        is_labeled = index is not None and index < self.rows.labeled_count
        position = index if is_labeled else None
        answer: dict[str, Any] = {"messages": self._messages(explanation, position, is_changed)}
        if index is not None:
            answer["recorded"] = None if position is None else self.topic.recorded(position)
        if view.answer is None:
            return answer | {"excuse": self._excuse(explanation)}
        if isinstance(explanation, NumberExplanation):
            answer |= self._estimate(explanation, position)
        elif isinstance(explanation, ClassExplanation):
            answer |= self._prediction(explanation)
        largest = max((abs(bar.effect) for bar in view.reasons), default=0) or 1
        answer["reasons"] = [
            (bar.text, self.topic.with_units(bar.size), round(bar.effect / largest, _BAR_DECIMALS))
            for bar in view.reasons
        ]
        return answer | {
            "unknown": view.unknown,
            "whatIf": self._what_ifs(explanation),
            "similar": self._similar(explanation),
            "arithmetic": [*view.about_cases, *view.arithmetic],
        }

    def _estimate(self, explanation: NumberExplanation, position: int | None) -> dict[str, Any]:
        view, low, high = explanation.view, explanation.low or 0, explanation.high or 0
        figure = self.topic.with_units(view.answer or "")
        marks = [low, explanation.prediction or 0, high]
        if position is not None:
            marks.append(self.state.data.target.values[position])
        margin = _GAUGE_MARGIN * (max(marks) - min(marks)) or 1
        start, end = min(marks) - margin, max(marks) + margin
        return {
            "figure": figure,
            "certainty": _sentence(self.topic.with_units(view.certainty or "")),
            "range": [round(float((mark - start) / (end - start)), _BAR_DECIMALS) for mark in marks],
            "average": self.topic.amount(explanation.baseline or 0, high - low),
            "total": figure,
        }

    def _prediction(self, explanation: ClassExplanation) -> dict[str, Any]:
        label, toward = self.topic.named(explanation.label), self.topic.named(explanation.toward)
        chance = explanation.probabilities[explanation.toward]
        answer = {
            "figure": label,
            "certainty": explanation.view.certainty,
            "chance": round(chance, _BAR_DECIMALS),
            "toward": toward,
            "average": percent(explanation.baseline or 0),
            "total": percent(chance),
        }
        if self.topic.question.toward is not None:
            answer["figure"], answer["after"] = percent(chance), f"chance of {toward}"
            answer["certainty"] = f"Predicted {label}, with {percent(explanation.confidence)} confidence"
        return answer

    def _excuse(self, explanation: Explanation) -> str:
        """Why there is no answer."""
        if self.state.nothing_to_compare(explanation._features)[0]:
            return "Nothing is known of this row that other rows can be compared on."
        if same := [brief(column.name) for column in self.state.plan.columns if column.same]:
            return f"No {'earlier' if self.state.plan.time else 'other'} row has the same {' and '.join(same)}."
        return f"There is no {'earlier' if self.state.plan.time else 'other'} row to compare it with."

    def _messages(self, explanation: Explanation, position: int | None, is_changed: bool) -> list[dict[str, Any]]:
        """The warnings. One that a cell causes names its column, and has a `flag` for its box."""
        messages = [self._caution(caution, explanation) for caution in explanation.view.cautions]
        if position is None or is_changed:
            [values] = explanation._features.values.tolist()
            messages += filter(None, (each.caution(values[each.position]) for each in self.listing.fields.values()))
        # To know which cell is odd says more than that the row is.
        messages = [message for message in messages if "column" in message] or messages
        if position in self._suspects and not is_changed:
            messages.append({"text": f"The recorded {self.topic.name} may be wrong: similar rows say otherwise."})
        if explanation.view.decision:
            messages.append({"text": explanation.view.decision})
        return messages

    def _caution(self, caution: Caution, explanation: Explanation) -> dict[str, Any]:
        text, name = caution.text.replace("training row", "other row"), caution.column
        if name is None:
            return {"text": text}
        options = self.listing.options_of(name)
        if len(options) <= _MOST_SUGGESTED and (near := get_close_matches(str(explanation.subject[name]), options, 1)):
            text += f" Did you mean {quoted(near[0])}?"
        return {"column": name, "flag": "Never seen before", "text": text}

    def _what_ifs(self, explanation: Explanation) -> list[dict[str, Any]] | None:
        if explanation.view.what_if is None:
            return None
        return [
            {
                "cells": [(name, _as_typed(cell)) for name, cell in change.cells.items()],
                "text": change.text,
                "outcome": self.topic.with_units(change.outcome),
            }
            for change in explanation.view.what_if
        ]

    def _similar(self, explanation: Explanation) -> dict[str, Any]:
        view, parts = explanation.view, self.listing.parts
        ranked = (name for reason in explanation.reasons for name in parts[reason.column])
        columns = [name for name in ranked if name in self.listing.fields][:_COLUMNS_COMPARED]
        closest = {voter.row for voter in explanation.neighbors[: len(view.cases)] if voter.share}
        rows = [self._case(case, columns) for case in view.cases]
        if view.cases[-1].row not in closest:
            rows[-1]["isRival"] = True
        return {"summary": view.vote, "columns": columns, "rows": rows}

    def _case(self, case: Case, columns: list[str]) -> dict[str, Any]:
        position = self._positions[case.row]
        differs = [name for column in case.differs for name in self.listing.parts[column]]
        others = [name for name in differs if name not in columns]
        if len(others) > _OTHERS_NAMED:
            others = [others[0], f"{len(others) - 1:,} more"]
        row: dict[str, Any] = {
            "number": case.row + FIRST_ROW,
            "differs": [at for at, name in enumerate(columns) if name in differs],
            "others": others,
        }
        if len(case.figures) > 1:
            row["adjusted"] = self.topic.with_unit(case.figures[1])
        if position not in self._held:
            row |= self.rows.identity(position)
            row["label"] = self.topic.recorded(position)
            row["cells"] = [brief(self.rows.texts(name)[position], _LONGEST_CELL) for name in columns]
        return row


def _as_typed(cell: Any) -> str:
    return cell if isinstance(cell, str) else as_written(pl.Series([cell])).item()


def _sentence(text: str) -> str:
    return text[:1].upper() + text[1:]
