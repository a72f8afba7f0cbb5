"""How good the model is, in the few sentences that a reader meets first. Bad news comes before good."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from nearkin.display.pages import percent
from nearkin.model import ClassEvaluation, ClassScore, Evaluation, NumberEvaluation
from nearkin.report.topic import Topic

# A model is no real help unless it makes at most this share of a blind guess's error.
_HELPFUL = 0.9
# A class is bad news if less than this share of its rows is found, or of its predictions is right.
_POOR = 0.7
# With fewer rows, a class's score says little.
_FEWEST_ROWS = 5
# Ranges aim at 90%. On a few hundred rows, chance alone does not take them this low.
_POOR_COVERAGE = 0.85
# Shares that are closer than this are given with a decimal.
_CLOSE = 0.03
# The share of the rows that someone might work through, likeliest first.
_TOP = 0.1
# An option of the command, or a keyword in Python, outside a quoted name or cell.
_OPTION = re.compile(r"(?:^|[ (])(?:--[a-z]|[a-z_]+=)")
_QUOTED = re.compile(r"'[^']*'")


class Conclusion(NamedTuple):
    lead: str
    rest: str
    is_bad_news: bool = False


def conclusion_of(topic: Topic, evaluation: Evaluation) -> Conclusion:
    if isinstance(evaluation, NumberEvaluation):
        return _of_estimates(topic, evaluation)
    assert isinstance(evaluation, ClassEvaluation)
    return _of_predictions(topic, evaluation)


def _of_estimates(topic: Topic, evaluation: NumberEvaluation) -> Conclusion:
    error, blind = (topic.amount(value, value) for value in (evaluation.mae, evaluation.baseline_mae))
    if evaluation.mae > _HELPFUL * evaluation.baseline_mae:
        how = "no" if evaluation.mae >= evaluation.baseline_mae else "little"
        rest = f"They are typically off by {error}, and a blind guess would be off by {blind}."
        return Conclusion(f"The estimates are {how} better than a guess.", rest, is_bad_news=True)
    lead = f"Estimates are typically off by {error}"
    rest = f"A blind guess would be off by {blind}."
    if evaluation.coverage < _POOR_COVERAGE:
        lead += f", and their ranges are too narrow: only {percent(evaluation.coverage)} held the truth"
    return Conclusion(f"{lead}.", rest, is_bad_news=evaluation.coverage < _POOR_COVERAGE)


def _of_predictions(topic: Topic, evaluation: ClassEvaluation) -> Conclusion:
    accuracy, blind = _told_apart(evaluation.accuracy, evaluation.baseline)
    against = f"against {blind} for always answering “{topic.named(evaluation.baseline_label)}”"
    weak = _weakest(topic, evaluation)
    if weak is not None and len(evaluation.classes) > 2 and topic.question.toward is None:
        lead = f"It is right {accuracy} of the time, but {_weakness(topic, weak)}."
        return Conclusion(lead, f"That is {against}.", is_bad_news=True)
    if weak is not None:
        rest = f"Overall it is right {accuracy} of the time, {against}. {_catch(topic, evaluation)}"
        weakness = _weakness(topic, weak)
        return Conclusion(f"{weakness[0].upper()}{weakness[1:]}.", rest.strip(), is_bad_news=True)
    if 1 - evaluation.accuracy > _HELPFUL * (1 - evaluation.baseline):
        how = "no" if evaluation.accuracy <= evaluation.baseline else "little"
        rest = f"They are right {accuracy} of the time, {against}."
        return Conclusion(f"The predictions are {how} better than a guess.", rest, is_bad_news=True)
    return Conclusion(f"It is right {accuracy} of the time,", f"{against}. {_catch(topic, evaluation)}".strip())


def _told_apart(first: float, second: float) -> tuple[str, str]:
    """In whole percent, unless that would hide a difference from each other or from 100%."""
    needs_a_decimal = abs(first - second) < _CLOSE or first > 0.99
    if needs_a_decimal and max(first, second) < 0.9995:  # which would read 100.0%
        return f"{first:.1%}", f"{second:.1%}"
    return percent(first), percent(second)


def _weakest(topic: Topic, evaluation: ClassEvaluation) -> ClassScore | None:
    """The class that fares poorly, if any does: that of interest, or else the one that is missed most."""
    scores = [score for score in evaluation.classes if score.rows >= _FEWEST_ROWS]
    poor = [score for score in scores if min(score.recall or 0, score.precision or 0) < _POOR]
    if topic.question.toward is not None and evaluation.classes[topic.question.toward] in poor:
        return evaluation.classes[topic.question.toward]
    return min(poor, key=lambda score: score.recall or 0, default=None)


def _weakness(topic: Topic, score: ClassScore) -> str:
    name, missed, wrong = topic.named(score.label), 1 - (score.recall or 0), 1 - (score.precision or 1)
    if missed == 1:
        return f"it misses all of the rows that are “{name}”"
    if missed >= wrong:
        return f"it misses {percent(missed)} of the rows that are “{name}”"
    return f"{percent(wrong)} of the rows that it calls “{name}” are not"


def _catch(topic: Topic, evaluation: ClassEvaluation) -> str:
    """What ranking the rows by their chance is worth."""
    if topic.question.toward is None or _TOP not in evaluation.caught:
        return ""
    caught, name = percent(evaluation.caught[_TOP]), topic.named(evaluation.toward)
    return f"The top {percent(_TOP)} of the list holds {caught} of all “{name}”."


def for_reader(notes: Iterable[str]) -> list[str]:
    """The notes without their advice on options, which only whoever runs nearkin could follow."""
    kept = []
    for note in notes:
        sentences = re.split(r"(?<=\.) (?=[A-Z-])", note)
        kept.append(" ".join(filter(None, map(_without_advice, sentences))))
    return list(filter(None, kept))


def _without_advice(sentence: str) -> str:
    if not _names_an_option(sentence):
        return sentence
    fact, colon, _ = sentence.rpartition(": ")
    return f"{fact}." if colon and not _names_an_option(fact) else ""


def _names_an_option(text: str) -> bool:
    return _OPTION.search(_QUOTED.sub("", text)) is not None
