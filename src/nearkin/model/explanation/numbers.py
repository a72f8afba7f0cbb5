"""How the answer reads when it is a number."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from nearkin.display.messages import counted
from nearkin.display.numbers import format_number
from nearkin.display.pages import brief
from nearkin.model.explanation.base import Explanation, Voter
from nearkin.model.reasons.inquiry import format_effect


@dataclass(frozen=True, repr=False, kw_only=True)
class NumberExplanation(Explanation):
    """An `Explanation` of a number.

    Attributes
    ----------
    prediction : float or None
        The sum of each voter's `share * adjusted`, or None for "I don't know".
    low, high : float or None
        They hold the truth nine times in ten.
    adjusted_for : tuple of str

    Examples
    --------
    >>> import nearkin
    >>> [one] = nearkin.fit("examples/penguins.csv", target="body_mass_g").explain_rows([0])
    >>> one.low < one.prediction < one.high
    True
    """

    prediction: float | None
    low: float | None
    high: float | None

    def stands_for(self, voter: Voter) -> str:
        return format_number(voter.value, 0)

    def figures(self, voters: Sequence[Voter]) -> dict[str, list[str]]:
        adjusted = {"adjusted": [self._figure(voter.adjusted) for voter in voters]}
        return (adjusted if self._is_adjusted() else {}) | super().figures(voters)

    def reasons_heading(self) -> str:
        return f"Why, from the {self._figure(self.baseline)} of an average row"

    def case_header(self) -> list[str]:
        return super().case_header() + ["adjusted"] * self._is_adjusted()

    def case(self, voter: Voter) -> list[str]:
        return [self._figure(voter.value)] + [self._figure(voter.adjusted)] * self._is_adjusted()

    def about_cases(self, shown: Sequence[Voter]) -> list[str]:
        lines = self.about_the_rest(shown)
        if self._is_adjusted():
            mostly = f", mostly in {' and '.join(map(brief, columns[:2]))}" if (columns := self.adjusted_for) else ""
            lines.append(f"The guide, a small boosted model, adjusts each value for how its row differs{mostly}.")
        return lines

    def _effect(self, effect: float) -> str:
        return format_effect(effect, (self.high or 0) - (self.low or 0) or abs(self.reasons[0].effect))

    def _answer(self, prediction: Any, confidence: Any) -> str:
        return f"{self._figure(prediction)} ({self._effect(prediction - (self.inquiry.answer if self.inquiry else 0))})"

    def vote(self) -> str:
        return f"It is a weighted mean of the {counted(self.voter_count, 'most similar row')}."

    def _figure(self, value: Any) -> str:
        return format_number(value, 0 if self.high is None or self.low is None else self.high - self.low)

    def _is_adjusted(self) -> bool:
        return any(voter.adjusted != voter.value for voter in self.neighbors)

    def _headline(self) -> str:
        prediction, low, high = map(self._figure, (self.prediction, self.low, self.high))
        return f"{self.label_column or 'value'}: {prediction}, and nine times in ten between {low} and {high}"

    def _sum(self) -> list[str]:
        if self.prediction is None:
            return []
        rows = counted(self.voter_count, "comparable row")
        if not self._is_adjusted():
            return [f"It is the mean of {rows}, each weighted by its vote."]
        adjusted = "adjusted by the guide, a small boosted model, for how it differs"
        lines = [f"It is the mean of {rows}, each weighted by its vote and {adjusted}."]
        if self.voter_count == len(self.neighbors):
            mean = sum(voter.share * voter.value for voter in self.neighbors)
            change = f"{'add' if self.prediction >= mean else 'take off'} {self._figure(abs(self.prediction - mean))}"
            lines.append(f"Their own values average {self._figure(mean)}, and the adjustments {change}.")
        return lines

    def _rest(self, shown: tuple[Voter, ...]) -> str:
        rows = {voter.row for voter in shown}
        rest = [voter for voter in self.neighbors if voter.row not in rows]
        if len(shown) + len(rest) < self.voter_count:
            return ""
        mean = sum(voter.share * (voter.adjusted or 0) for voter in rest) / sum(voter.share for voter in rest)
        return f" and {'an adjusted' if self._is_adjusted() else 'a'} mean of {self._figure(mean)}"
