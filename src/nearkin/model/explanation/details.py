"""The arithmetic of a vote, with a table of its heaviest voters."""

from collections.abc import Sequence
from typing import Any

from nearkin.display.messages import counted
from nearkin.display.numbers import format_number
from nearkin.display.pages import Grid, Heading, Page, and_more, percent
from nearkin.model.explanation.record import ClassExplanation, Explanation, NumberExplanation, Voter
from nearkin.model.explanation.wording import tally
from nearkin.search import TOLERANCE

# Ties can give thousands a vote, an image has hundreds of columns, and a text can fill a screen.
_VOTERS_SHOWN, _COLUMNS_SHOWN, _CHARACTERS_SHOWN = 15, 16, 80


def details(explanation: Explanation, first_row: int = 0) -> Page:
    """`first_row` is the number by which to call the table's first row."""
    view = explanation.view
    page: Page = [Heading(view.headline), *(each.text for each in view.cautions), *view.arithmetic]
    if not explanation.neighbors:
        return page
    heaviest = sorted(explanation.neighbors, key=lambda voter: -voter.share)[:_VOTERS_SHOWN]
    rows = {voter.row for voter in heaviest}
    shown = [voter for voter in explanation.neighbors if voter.row in rows]
    others = [voter for voter in explanation.neighbors if voter.row not in rows]
    page += ["", _table(explanation, shown, first_row), *_about_the_rest(explanation, others)]
    return [*page, *and_more(len(explanation.subject) - _COLUMNS_SHOWN, "column")]


def _table(explanation: Explanation, voters: Sequence[Voter], first_row: int) -> Grid:
    has_ids = any(voter.id is not None for voter in voters)
    names = [voter.id if has_ids else voter.row + first_row for voter in voters]
    columns: list[list[Any]] = [["id" if has_ids else "row", "subject", *names]]
    columns += [[name, "", *cells] for name, cells in _figures(explanation, voters)]
    for name, own in list(explanation.subject.items())[:_COLUMNS_SHOWN]:
        columns.append([name, _cut(own), *(_cut(voter.cells[name]) for voter in voters)])
    header, *rows = zip(*columns, strict=True)
    return Grid(header, rows)


def _figures(explanation: Explanation, voters: Sequence[Voter]) -> list[tuple[str, list[Any]]]:
    target = explanation.label_column or "label"
    columns = [(target, [voter.label for voter in voters])]
    if isinstance(explanation, NumberExplanation):
        columns = [(target, [format_number(voter.value, 0) for voter in voters])]
        if any(voter.adjusted != voter.value for voter in explanation.neighbors):
            columns.append(("adjusted", [format_number(voter.adjusted or 0, _width(explanation)) for voter in voters]))
    style = ".3f" if 0.01 <= explanation.neighbors[-1].distance < 1e6 else ".3g"
    columns.append(("distance", [format(voter.distance, style) for voter in voters]))
    columns.append(("vote", [f"{voter.share:.1%}" for voter in voters]))
    if any(voter.kilometers is not None for voter in voters):
        columns.append(("km", [_kilometers(voter.kilometers) for voter in voters]))
    return columns


def _about_the_rest(explanation: Explanation, others: Sequence[Voter]) -> list[str]:
    if not others:
        return []
    share = max(sum(voter.share for voter in others), TOLERANCE)
    line = f"  and {counted(len(others), 'more voter')}, with {percent(share)} of the vote"
    if isinstance(explanation, ClassExplanation):
        shares: dict[Any, float] = {}
        for voter in others:
            shares[voter.label] = shares.get(voter.label, 0) + voter.share
        return [f"{line}: {tally(shares)}"]
    mean = sum(voter.share * (voter.adjusted or 0) for voter in others) / share
    kind = "an adjusted" if any(voter.adjusted != voter.value for voter in others) else "a"
    return [f"{line} and {kind} mean of {format_number(mean, _width(explanation))}"]


def _width(explanation: Explanation) -> float:
    assert isinstance(explanation, NumberExplanation)
    return (explanation.high or 0) - (explanation.low or 0)


def _kilometers(distance: float | None) -> str:
    return "" if distance is None else f"{distance:,.{2 if distance < 10 else 0}f}"


def _cut(cell: Any) -> Any:
    return f"{cell[: _CHARACTERS_SHOWN - 3]}..." if isinstance(cell, str) and len(cell) > _CHARACTERS_SHOWN else cell
