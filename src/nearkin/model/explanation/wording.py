"""Every sentence of an explanation, from its record and its evidence."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from nearkin.display.messages import counted, quoted
from nearkin.display.numbers import format_number
from nearkin.display.pages import brief, percent
from nearkin.model.explanation.evidence import Comparable, Evidence, Trait
from nearkin.model.explanation.record import GUIDE, ClassExplanation, Explanation, NumberExplanation, Voter
from nearkin.model.explanation.view import Bar, Case, Caution, View, WhatIf
from nearkin.model.reasons import Change
from nearkin.model.reasons.columns import is_blank
from nearkin.search import TOLERANCE

_FEWEST_REASONS, _MOST_REASONS = 4, 7
# Names in a list of columns, of classes, or of cells that follow a change.
_NAMES_SHOWN = 6
# Characters shown of a cell that has the line to itself.
_LONGEST_CELL = 90
# A class's share of the vote is mentioned if it is this far from its share of the voters.
_WORTH_SAYING = 0.05
# A smaller share of the distance would be shown as 0%.
_LEAST_SHARE = 0.005


def view_of(explanation: Explanation, evidence: Evidence | None) -> View:
    """`evidence` is None for a row that nothing voted on."""
    if evidence is None:
        return View(headline=_no_answer(explanation), cautions=_cautions(explanation))
    if isinstance(explanation, ClassExplanation):
        return _ClassWording(explanation, evidence).view()
    assert isinstance(explanation, NumberExplanation)
    return _NumberWording(explanation, evidence).view()


def format_effect(effect: float, scale: float | None) -> str:
    """In percentage points, or for a number to the digits that suit its `scale`."""
    if scale is None:
        return f"{100 * effect:+z.{1 if abs(effect) < 0.0095 else 0}f}"
    return f"{'+' if effect >= 0 else ''}{format_number(effect, scale)}"


def tally(shares: dict[Any, float]) -> str:
    ranked = sorted(shares.items(), key=lambda pair: -pair[1])
    parts = [f"{percent(share)} for {label}" for label, share in ranked[:_NAMES_SHOWN]]
    if others := ranked[_NAMES_SHOWN:]:
        parts.append(f"{percent(sum(share for _, share in others))} for {counted(len(others), 'other')}")
    return ", ".join(parts)


def _no_answer(explanation: Explanation) -> str:
    return f"I don't know: {explanation.reason}."


def _cautions(explanation: Explanation) -> tuple[Caution, ...]:
    cautions = [
        Caution(name, f"No training row has {quoted(explanation.subject[name])} for {name}, so it counts as not known.")
        for name in explanation.unseen
    ]
    if explanation.far:
        cautions.append(
            Caution(None, "Take care: this row is farther from the training rows than they are from each other.")
        )
    return tuple(cautions)


def _and_list(parts: Sequence[str]) -> str:
    if len(parts) > _NAMES_SHOWN:
        parts = [*parts[: _NAMES_SHOWN - 1], f"{len(parts) - _NAMES_SHOWN + 1:,} more"]
    return f"{', '.join(parts[:-1])} and {parts[-1]}" if len(parts) > 1 else parts[0]


def _cell(name: str, cell: Any) -> str:
    return f"{brief(name)} {'missing' if is_blank(cell) else brief(cell)}"


@dataclass(frozen=True)
class _Wording(ABC):
    """What classes and numbers share."""

    record: Explanation
    evidence: Evidence

    def view(self) -> View:
        record, evidence = self.record, self.evidence
        answer, joint, certainty = self._answer()
        view = View(
            headline=f"{record.label_column or self._noun()}: {answer}, {joint} {certainty}",
            answer=answer,
            certainty=certainty,
            decision=self._decision(),
            cautions=_cautions(record),
            reasons_heading=self._reasons_heading(),
            reasons=self._bars(),
            unknown=self._unknown(),
            what_if=tuple(map(self._what_if, record.what_if)) if evidence.was_varied else None,
            vote=" ".join(filter(None, [self._vote(), self._in_common()])),
            case_header=self._case_header(),
            cases=tuple(map(self._case, evidence.comparables)),
            differences_heading="differs in" if evidence.only_column is None else brief(evidence.only_column),
            about_cases=tuple(self._about_cases([each.voter for each in evidence.comparables])),
            arithmetic=(*self._arithmetic(), *self._about_distance()),
        )
        return replace(view, headline=_no_answer(record), answer=None, certainty=None) if record.reason else view

    def _bars(self) -> tuple[Bar, ...]:
        """The largest reasons, and then the others together."""
        reasons, count = self.record.reasons, _FEWEST_REASONS
        while count < min(len(reasons), _MOST_REASONS) and abs(sum(each.effect for each in reasons[count:])) > abs(
            reasons[0].effect
        ):
            count += 1  # the others would outweigh the first
        if len(reasons) == count + 1:
            count += 1  # the other one takes no more room by name
        bars = [Bar(each.column, str(each), each.effect, self._effect(each.effect)) for each in reasons[:count]]
        if others := reasons[count:]:
            together = sum(each.effect for each in others)
            bars.append(Bar(None, counted(len(others), "other column"), together, self._effect(together)))
        return tuple(bars)

    def _unknown(self) -> str | None:
        unknown, narrowing = self.record.unknown, self.evidence.narrowing
        if not unknown:
            return None
        if narrowing is None:
            advice = f"{'It' if len(unknown) == 1 else 'They'} would hardly change the answer."
        elif len(unknown) == 1:
            advice = "Knowing it would narrow the answer."
        else:
            advice = f"Knowing {brief(narrowing)} would narrow the answer most."
        return f"Not known: {_and_list(list(map(brief, unknown)))}. {advice}"

    def _what_if(self, change: Change) -> WhatIf:
        chosen, *linked = (_cell(name, cell) for name, cell in change.cells.items())
        text = f"{chosen}, and with it {_and_list(linked)}" if linked else chosen
        return WhatIf(change.cells, text, self._outcome(change))

    def _in_common(self) -> str:
        phrases = "; ".join(map(self._trait, self.evidence.traits))
        return phrases and f"{phrases[0].upper()}{phrases[1:]}."

    def _trait(self, trait: Trait) -> str:
        who = "all" if trait.count == self.record.voter_count else f"{trait.count:,}"
        if is_blank(trait.low) or brief(trait.low) == brief(trait.high):
            return f"{who} have {_cell(trait.column, trait.low)}"
        return f"{who} have {brief(trait.column)} from {brief(trait.low)} to {brief(trait.high)}"

    def _case(self, comparable: Comparable) -> Case:
        voter, differs = comparable.voter, comparable.differs
        if self.evidence.only_column is None:
            differences = tuple(_cell(name, cell) for name, cell in differs.items())
        else:  # the column's name heads the list
            differences = tuple(brief(cell, _LONGEST_CELL) for cell in differs.values())
        return Case(voter.row, voter.id, self._figures(voter), tuple(differs), differences)

    def _rest(self, shown: Sequence[Voter]) -> tuple[str, float] | None:
        """The start of a sentence on the voters that are not shown, and their share of the vote."""
        others = self.record.voter_count - len(shown)
        if others <= 0:
            return None
        share = max(1 - sum(voter.share for voter in shown), TOLERANCE)
        rows = "row holds" if others == 1 else f"{others:,} rows hold"
        return f"The other {rows} {percent(share)} of the vote", share

    def _about_distance(self) -> list[str]:
        record, lines = self.record, []
        shares = [(name, share) for name, share in record.column_shares.items() if share >= _LEAST_SHARE][:_NAMES_SHOWN]
        if shares:
            parts = (f"{'the guide' if name == GUIDE else name} ({share:.0%})" for name, share in shares)
            lines.append(f"The distance comes from {', '.join(parts)}.")
        elif not record.neighbors[-1].distance:
            lines.append("The similar rows match this one in every column that counts.")
        if GUIDE in dict(shares):
            lines.append("The guide is a small boosted model of all the columns: rows that it scores alike are nearer.")
        if record.far:
            nearest = record.neighbors[0].distance
            lines.append(f"Its nearest is {nearest:.3g} away; a training row's is usually within {record.reach:.3g}.")
        return lines

    def _decision(self) -> str | None:
        return None

    @abstractmethod
    def _noun(self) -> str: ...

    @abstractmethod
    def _answer(self) -> tuple[str, str, str]:
        """The answer, a word to join, and how sure it is."""

    @abstractmethod
    def _reasons_heading(self) -> str: ...

    @abstractmethod
    def _effect(self, effect: float) -> str: ...

    @abstractmethod
    def _outcome(self, change: Change) -> str: ...

    @abstractmethod
    def _vote(self) -> str: ...

    @abstractmethod
    def _case_header(self) -> tuple[str, ...]: ...

    @abstractmethod
    def _figures(self, voter: Voter) -> tuple[str, ...]: ...

    @abstractmethod
    def _about_cases(self, shown: Sequence[Voter]) -> list[str]:
        """What it takes to get from the rows that are shown to the answer."""

    @abstractmethod
    def _arithmetic(self) -> list[str]: ...


@dataclass(frozen=True)
class _ClassWording(_Wording):
    record: ClassExplanation

    def _noun(self) -> str:
        return "label"

    def _answer(self) -> tuple[str, str, str]:
        record = self.record
        certainty = f"{percent(record.confidence)} {'confidence' if record.base_weight else 'of the vote'}"
        if record.toward != self.evidence.likeliest:
            certainty += f", and {_a_chance(record.probabilities[record.toward])} of {brief(record.toward)}"
        return str(self.evidence.likeliest), "with", certainty

    def _decision(self) -> str | None:
        record, chosen = self.record, self.evidence.likeliest
        if record.class_weights is None or record.reason:
            return None
        likeliest = max(record.probabilities, key=record.probabilities.__getitem__)
        if record.probabilities[likeliest] <= record.confidence * (1 + TOLERANCE):
            return None
        times = record.class_weights[chosen] / record.class_weights[likeliest]
        return (
            f"The class weights made this call: {brief(likeliest)} is likelier, at "
            f"{percent(record.probabilities[likeliest])}, but {brief(chosen)} counts "
            f"{times:,.{1 if times < 10 else 0}f} times as much."
        )

    def _reasons_heading(self) -> str:
        chance = percent(self.record.baseline or 0)
        return f"Why, in points from the {chance} chance of {brief(self.record.toward)} that an average row has"

    def _effect(self, effect: float) -> str:
        return format_effect(effect, None)

    def _outcome(self, change: Change) -> str:
        label = brief(change.prediction)
        if change.prediction == self.evidence.likeliest:
            label = f"still {label}"
        if change.prediction == self.record.toward:
            return f"{label}, {percent(change.confidence or 0)} likely"
        return f"{label}, with {_a_chance(change.probability or 0)} of {brief(self.record.toward)}"

    def _vote(self) -> str:
        record, count, label = self.record, self.evidence.supporter_count, brief(self.evidence.likeliest)
        if record.voter_count == 1:
            return f"The most similar row is {brief(record.neighbors[0].label)}."
        some = "all are" if count == record.voter_count else f"{count:,} {'is' if count == 1 else 'are'}"
        sentence = f"Of the {record.voter_count:,} most similar rows, {some} {label}"
        share = record.vote_shares.get(self.evidence.likeliest, 0)
        if abs(share - count / record.voter_count) > _WORTH_SAYING:
            sentence += f", with {percent(share)} of the vote"
        return f"{sentence}."

    def _case_header(self) -> tuple[str, ...]:
        return (brief(self.record.label_column or "label"),)

    def _figures(self, voter: Voter) -> tuple[str, ...]:
        return (brief(voter.label),)

    def _about_cases(self, shown: Sequence[Voter]) -> list[str]:
        record, chosen, lines = self.record, self.evidence.likeliest, []
        if len(shown) > len(record.neighbors) or shown[-1].row != record.neighbors[len(shown) - 1].row:
            lines.append(
                f"The last is the closest that is not {brief(chosen)}{'' if shown[-1].share else ', and has no vote'}."
            )
        voters = [voter for voter in shown if voter.share]
        if 2 * sum(voter.label == chosen for voter in voters) <= len(voters):
            lines += self._how_the_rest_decide(voters)
        if record.vote_shares.get(chosen, 0) < max(record.vote_shares.values()) * (1 - TOLERANCE):
            lines.append(f"The vote is close, and {brief(chosen)} is commoner among all rows, which decides it.")
        lines += self._ties()
        return [" ".join(lines)] if lines else []

    def _how_the_rest_decide(self, shown: Sequence[Voter]) -> list[str]:
        if (rest := self._rest(shown)) is None:
            return [] if self.record.tied else [f"Their votes are not equal: {tally(self.record.vote_shares)}."]
        left = dict(self.record.vote_shares)
        for voter in shown:
            left[voter.label] -= voter.share
        left = {label: share for label, share in left.items() if share > TOLERANCE}
        return [f"{rest[0]}: {tally(left)}." if left else f"{rest[0]}."]

    def _arithmetic(self) -> list[str]:
        record, lines = self.record, []
        if len(record.vote_shares) > 1 or record.base_weight or record.reason:
            lines.append(f"The vote: {tally(record.vote_shares)}.")
        lines += self._confidence()
        if record.likeness:
            lines.append(
                f"{record.likeness:.0%} of the vote goes to the rows most like this one in the columns themselves."
            )
        return lines + self._ties()

    def _confidence(self) -> list[str]:
        record, label, lines = self.record, self.evidence.likeliest, []
        weight, share, rate = record.base_weight, record.vote_shares.get(label, 0), record.base_rates[label]
        if weight:
            base = "its base rate among all rows" if len(set(record.base_rates.values())) > 1 else "an even chance"
            lines.append(
                f"Confidence in {label}: {_exact(share)} of the vote x {_term(1 - weight)}, plus {base}, "
                f"{_exact(rate)} x {_term(weight)}, makes {_exact((1 - weight) * share + weight * rate)}."
            )
        if record.class_weights:
            lines.append(f"With the class weights divided out again, that is {_exact(record.confidence)}.")
        return lines

    def _ties(self) -> list[str]:
        record, weights = self.record, self.record.class_weights or {}
        claims = [chance * weights.get(label, 1) for label, chance in record.probabilities.items()]
        if record.reason or sum(claim >= max(claims) * (1 - TOLERANCE) for claim in claims) < 2:
            return []
        if record.tied:
            return ["The vote was tied, so the class that sorts first was chosen."]
        return ["The vote was tied, so it went to the class with the nearest row."]


def _a_chance(share: float) -> str:
    text = percent(share)
    return f"{'an' if text.startswith('8') or text in ('11%', '18%') else 'a'} {text} chance"


def _exact(share: float) -> str:
    """A term of a sum, which reads 0% or 100% only if it is."""
    return f"{format_number(100 * share, min(share, 1 - share, 0.1) * 100 if 0 < share < 1 - TOLERANCE else 0)}%"


def _term(weight: float) -> str:
    return format_number(weight, min(weight, 1 - weight))


@dataclass(frozen=True)
class _NumberWording(_Wording):
    record: NumberExplanation

    def _noun(self) -> str:
        return "value"

    def _answer(self) -> tuple[str, str, str]:
        low, high = (self._figure(end or 0) for end in (self.record.low, self.record.high))
        return self._figure(self.evidence.likeliest), "and", f"nine times in ten between {low} and {high}"

    def _reasons_heading(self) -> str:
        return f"Why, from the {self._figure(self.record.baseline)} of an average row"

    def _effect(self, effect: float) -> str:
        return format_effect(effect, self._width or abs(self.record.reasons[0].effect))

    def _outcome(self, change: Change) -> str:
        return f"{self._figure(change.prediction)} ({self._effect(change.prediction - self.evidence.likeliest)})"

    def _vote(self) -> str:
        if self.record.voter_count == 1:
            return "It comes from the most similar row."
        return f"It is a weighted mean of the {self.record.voter_count:,} most similar rows."

    def _case_header(self) -> tuple[str, ...]:
        target = brief(self.record.label_column or "label")
        return (target, "adjusted") if self._is_adjusted else (target,)

    def _figures(self, voter: Voter) -> tuple[str, ...]:
        return tuple(map(self._figure, (voter.value, voter.adjusted) if self._is_adjusted else (voter.value,)))

    def _about_cases(self, shown: Sequence[Voter]) -> list[str]:
        lines = []
        if rest := self._rest(shown):
            sentence, share = rest
            mean = (self.evidence.likeliest - sum(voter.share * (voter.adjusted or 0) for voter in shown)) / share
            kind = "an adjusted" if self._is_adjusted else "a"
            # Of a very small share, what is left of the estimate is only rounding.
            lines.append(
                f"{sentence} and {kind} mean of {self._figure(mean)}." if share > _LEAST_SHARE else f"{sentence}."
            )
        if self._is_adjusted:
            columns = list(map(brief, self.record.adjusted_for[:2]))
            mostly = f", mostly in {_and_list(columns)}" if columns else ""
            lines.append(f"Each value is adjusted for how its row differs{mostly}.")
        return lines

    def _arithmetic(self) -> list[str]:
        count, estimate, own_mean = self.record.voter_count, self.evidence.likeliest, self.evidence.own_mean
        if self.record.prediction is None:
            return []
        rows = f"It is the mean of {count:,} comparable rows, each weighted by its vote"
        if count == 1:
            rows = "It is the value of one comparable row"
        if own_mean is None:
            return [f"{rows}."]
        change = f"{'add' if estimate >= own_mean else 'take off'} {self._figure(abs(estimate - own_mean))}"
        return [
            f"{rows}, and adjusted by a small model of all the columns for how it differs.",
            f"Unadjusted, that is {self._figure(own_mean)}, and the adjustments {change}.",
        ]

    @property
    def _is_adjusted(self) -> bool:
        return self.evidence.own_mean is not None

    @property
    def _width(self) -> float:
        return (self.record.high or 0) - (self.record.low or 0)

    def _figure(self, value: Any) -> str:
        return format_number(value, self._width)
