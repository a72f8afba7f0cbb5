"""What the page is about: the target's name and unit, and any class of interest."""

import re
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from nearkin.display.numbers import format_number
from nearkin.display.pages import brief, printable
from nearkin.model import ClassEvaluation, Evaluation, Question, State

_FIGURE = re.compile(r"[-+]?\d+(?:,\d{3})*(?:\.\d+)?(?:e[-+]?\d+)?")
# Characters of a class's name in a sentence or a heading.
_LONGEST_CLASS = 60


@dataclass(frozen=True, eq=False)
class Topic:
    state: State
    question: Question
    """If it has a class of interest, the page leads with that class's chance."""

    @classmethod
    def of(cls, state: State, question: Question, evaluation: Evaluation) -> Self:
        """Of two classes, a rare one is of interest unless the user named the other."""
        if question.toward is None and isinstance(evaluation, ClassEvaluation) and len(evaluation.classes) == 2:
            question = replace(question, toward=Question.of(state, toward=evaluation.toward).toward)
        return cls(state, question)

    @property
    def is_number(self) -> bool:
        return self.state.classes is None

    @property
    def name(self) -> str:
        return printable(self.state.plan.label or ("value" if self.is_number else "label"))

    @property
    def ranked_class(self) -> int | None:
        """The class whose chance the list shows: that of interest, or else the smaller of two."""
        classes = self.state.classes
        if self.question.toward is None and classes is not None and len(classes) == 2:
            return int(np.bincount(self.state.data.target.strata, minlength=2).argmin())
        return self.question.toward

    def class_name(self, code: int) -> str:
        return self.named(self.state.class_list[code])

    @staticmethod
    def named(label: Any) -> str:
        return brief(label, _LONGEST_CLASS)

    def with_unit(self, figure: str) -> str:
        target = self.state.plan.target
        if target is None:
            return figure
        if target.duration:
            return f"{figure} days"
        digits = figure.lstrip("+-")
        return figure.removesuffix(digits) + target.with_unit(digits)

    def with_units(self, text: str) -> str:
        """For a text in which every number is an amount of the target. One about classes stays as it is."""
        return _FIGURE.sub(lambda found: self.with_unit(found[0]), text) if self.is_number else text

    def amount(self, value: float, width: float = 0) -> str:
        """To the digits that suit a range of this width, or else exactly."""
        return self.with_unit(format_number(value, width))

    def recorded(self, position: int) -> str:
        """A training row's own number or class."""
        value = self.state.data.target.values[position]
        return self.amount(value) if self.is_number else self.class_name(value)
