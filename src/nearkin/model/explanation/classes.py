"""How the answer reads when it is a class."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from nearkin.display.messages import counted
from nearkin.display.numbers import format_number
from nearkin.display.pages import brief, percent
from nearkin.model.explanation.base import Explanation, Voter
from nearkin.model.reasons.inquiry import format_effect
from nearkin.predict.verdict import Verdict
from nearkin.search import TOLERANCE

# A class's share of the vote is mentioned if it is this far from its share of the voters.
_WORTH_SAYING = 0.05
_SHARES_SHOWN = 6


@dataclass(frozen=True, repr=False, kw_only=True)
class ClassExplanation(Explanation, Verdict):
    """An `Explanation` of a class.

    Attributes
    ----------
    label, prediction : object
        The class, or None for "I don't know".
    confidence : float
    probabilities : dict
        Each class's is `(1 - base_weight) * vote_shares[label] + base_weight * base_rates[label]`.
    vote_shares : dict
        Those of the classes that have one, largest first.
    base_rates : dict
        Each class's share of the training rows, by class weight; or even shares, if k was not tuned.
    tied : bool
        Whether only the order of the classes settled it.
    supporters : tuple of Voter
        Those of the winning class.
    likeness : float
        The part of the vote that is shared out by likeness in the columns alone, apart from the guide.

    Examples
    --------
    >>> import nearkin
    >>> model = nearkin.fit("examples/penguins.csv", label="species")
    >>> model.explain_rows([0])[0].vote_shares
    {'Adelie': 1.0}
    """

    vote_shares: dict[Any, float]
    base_rates: dict[Any, float]
    base_weight: float
    likeness: float

    @property
    def prediction(self) -> Any:
        return self.label

    def remarks(self) -> list[str]:
        alike = f"{self.likeness:.0%} of the vote goes to the voters most like the subject in the columns themselves."
        return [alike] * bool(self.likeness and self.neighbors) + super().remarks()

    def reasons_heading(self) -> str:
        chance = percent(self.baseline or 0)
        return f"Why, in points from the {chance} chance of {brief(self._likeliest)} that an average row has"

    def closest(self) -> list[Voter]:
        """And the closest row of another class, if it is not among them. It may have no vote."""
        shown = super().closest()
        others = [voter for voter in self.neighbors if voter.label != self._likeliest]
        if not others and self.inquiry and (found := self.inquiry.closest_of_another_class()):
            (at, distance), state = found, self.inquiry.state
            cells, label = state.table.cells.row(at, named=True), state.class_list[state.data.target.values[at]]
            id = cells.get(state.plan.id or "")
            return [*shown, Voter(int(state.table.rows[at]), label, distance, 0.0, id, cells, 0.0)]
        return [*shown, others[0]] if others and others[0] not in shown else shown

    def about_cases(self, shown: Sequence[Voter]) -> list[str]:
        label, lines = brief(self._likeliest), []
        if list(shown) != list(self.neighbors[: len(shown)]):
            lines.append(f"The last is the closest that is not {label}{', and has no vote' * (not shown[-1].share)}.")
        shown = [voter for voter in shown if voter.share]
        if 2 * sum(voter.label == self._likeliest for voter in shown) <= len(shown):
            unequal = [f"Their votes are not equal: {_tally(self.vote_shares)}."] * (not self.tied)
            lines += self.about_the_rest(shown) or unequal
        if self.vote_shares.get(self._likeliest, 0) < max(self.vote_shares.values(), default=0) * (1 - TOLERANCE):
            lines.append(f"The vote is close, and {label} is commoner among all rows, which decides it.")
        return [" ".join(lines + self._ties())] if lines or self._ties() else []

    @property
    def _likeliest(self) -> Any:
        return self.inquiry.state.class_list[self.inquiry.output] if self.inquiry else self.label

    def _effect(self, effect: float) -> str:
        return format_effect(effect, None)

    def _answer(self, prediction: Any, confidence: Any) -> str:
        return f"{'still ' * (prediction == self._likeliest)}{brief(prediction)}, {percent(confidence)} likely"

    def vote(self) -> str:
        label, count = brief(self._likeliest), sum(voter.label == self._likeliest for voter in self.neighbors)
        share = self.vote_shares.get(self._likeliest, 0)
        weight = f", with {percent(share)} of the vote" * (abs(share - count / len(self.neighbors)) > _WORTH_SAYING)
        if self.voter_count == 1:
            return f"The most similar row is {brief(self.neighbors[0].label)}."
        some = "all are" if count == len(self.neighbors) else f"{count:,} {'is' if count == 1 else 'are'}"
        return f"Of the {len(self.neighbors):,} most similar rows, {some} {label}{weight}."

    def _headline(self) -> str:
        sure = "confidence" if self.base_weight else "of the vote"
        return f"{self.label_column or 'label'}: {self.label}, with {percent(self.confidence)} {sure}"

    def _sum(self) -> list[str]:
        votes, lines = self.vote_shares, []
        if len(votes) > 1 or self.base_weight or self.reason:
            lines.append(f"The vote: {_tally(votes)}.")
        if weight := self.base_weight:
            label = max(self.probabilities, key=self.probabilities.__getitem__)
            share, rate = votes.get(label, 0), self.base_rates[label]
            base = "its base rate among all rows" if len(set(self.base_rates.values())) > 1 else "an even chance"
            lines.append(
                f"Confidence in {label}: {_exact(share)} of the vote x {_term(1 - weight)}, plus {base}, "
                f"{_exact(rate)} x {_term(weight)}, makes {_exact(self.confidence)}."
            )
        return lines + self._ties()

    def _ties(self) -> list[str]:
        if self.reason or sum(p >= self.confidence * (1 - TOLERANCE) for p in self.probabilities.values()) < 2:
            return []
        if self.tied:
            return ["The vote was tied, so the class that sorts first was chosen."]
        return ["The vote was tied, so it went to the class with the nearest voter."]

    def _rest(self, shown: tuple[Voter, ...]) -> str:
        left = dict(self.vote_shares)
        for voter in shown:
            left[voter.label] -= voter.share
        left = {label: share for label, share in left.items() if share > TOLERANCE}
        return f": {_tally(left)}" if left else ""


def _tally(shares: dict[Any, float]) -> str:
    ranked = sorted(shares.items(), key=lambda pair: -pair[1])
    parts = [f"{percent(share)} for {label}" for label, share in ranked[:_SHARES_SHOWN]]
    if others := ranked[_SHARES_SHOWN:]:
        parts.append(f"{percent(sum(share for _, share in others))} for {counted(len(others), 'other')}")
    return ", ".join(parts)


def _exact(share: float) -> str:
    """A term of a sum, which reads 0% or 100% only if it is."""
    return f"{format_number(100 * share, min(share, 1 - share, 0.1) * 100 if 0 < share < 1 - TOLERANCE else 0)}%"


def _term(weight: float) -> str:
    return format_number(weight, min(weight, 1 - weight))
