"""What the page says of a row's answer. The file and the server both use it."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from nearkin.display.pages import printable
from nearkin.model import Explanation, State, explain_training_rows
from nearkin.runtime.arrays import Ints
from nearkin.runtime.threads import spans

# Ties can give thousands of rows a vote. A page has room for this many in all, within these bounds for each row.
_VOTERS, _FEWEST_VOTERS, MOST_VOTERS = 60_000, 20, 100
# The page lists so many, until it is asked for the rest.
VOTERS_AT_FIRST = 15
# Voters' cells that are held at a time, and how many a voter itself is worth.
_EXPLAINED_CELLS, _CELLS_A_VOTER = 1 << 22, 20
# Reasons take some milliseconds a row, so a file has them for its first rows only: this many, over the columns.
_REASONED_CELLS = 2500
# With a guide they take about this many times as long.
_GUIDED_COST = 4


def verdicts_of(state: State, points: Ints) -> Iterator[dict[str, Any]]:
    k, most = state.settings.k, max(_FEWEST_VOTERS, min(_VOTERS // len(points), MOST_VOTERS))
    cells = (k + MOST_VOTERS) * (len(state.plan.columns) + _CELLS_A_VOTER)
    # Each row's reasons also need a search without it, which costs more in a long table.
    reasoned = _REASONED_CELLS // (len(state.plan.columns) * (1 + len(state.data) // 5000))
    reasoned //= _GUIDED_COST if state.settings.guide else 1
    for span in spans(len(points), 1 + _EXPLAINED_CELLS // cells):
        for at, explanation in enumerate(explain_training_rows(state, points[span], most=k + MOST_VOTERS), span.start):
            yield verdict_of(explanation, most, with_reasons=at < reasoned)


def verdict_of(explanation: Explanation, most: int = MOST_VOTERS, *, with_reasons: bool = True) -> dict[str, Any]:
    """With the voters that have most of the vote, by row."""
    ranked = np.argsort([-voter.share for voter in explanation.neighbors], kind="stable")[:most].tolist()
    voters = [explanation.neighbors[at] for at in sorted(ranked[:VOTERS_AT_FIRST]) + sorted(ranked[VOTERS_AT_FIRST:])]
    verdict: dict[str, Any] = {
        "outcome": list(map(printable, explanation.outcome())),
        "remarks": list(map(printable, explanation.remarks())),
        "count": explanation.voter_count,
        "voters": [voter.row for voter in voters],
        # Pairs, since the order of an object's keys would be lost. One string takes less room than a list.
        "figures": [(name, " ".join(texts)) for name, texts in explanation.figures(voters).items()],
    }
    if not voters:
        return verdict
    # What the voters that are not listed add, before and after the list is opened.
    verdict["rest"] = [
        printable(" ".join(explanation.about_the_rest(some))) for some in (voters[:VOTERS_AT_FIRST], voters)
    ]
    verdict["vote"] = printable(explanation.about_voters() if with_reasons else explanation.vote())
    if with_reasons:
        verdict["why"] = {
            "heading": explanation.reasons_heading(),
            "effects": explanation.effects(),
            "changes": explanation.changes(),
        }
    return verdict
