"""What the page says of a row's answer. The file and the server both use it."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from nearkin.display.pages import printable
from nearkin.model import Explanation, Question, State, explain_training_rows
from nearkin.runtime.arrays import Ints
from nearkin.runtime.threads import spans

# Ties can give thousands of rows a vote. A page has room for this many in all, within these bounds for each row.
_VOTERS, _FEWEST_VOTERS, MOST_VOTERS = 60_000, 20, 100
# The page lists so many, until it is asked for the rest.
VOTERS_AT_FIRST = 15
# Voters' cells that are held at a time, and how many a voter itself is worth.
_EXPLAINED_CELLS, _CELLS_A_VOTER = 1 << 22, 20


def verdicts_of(state: State, points: Ints) -> Iterator[dict[str, Any]]:
    k, most = state.settings.k, max(_FEWEST_VOTERS, min(_VOTERS // len(points), MOST_VOTERS))
    cells = (k + MOST_VOTERS) * (len(state.plan.columns) + _CELLS_A_VOTER)
    for span in spans(len(points), 1 + _EXPLAINED_CELLS // cells):
        for explanation in explain_training_rows(state, points[span], Question(change=()), most=k + MOST_VOTERS):
            yield verdict_of(explanation, most)


def verdict_of(explanation: Explanation, most: int = MOST_VOTERS) -> dict[str, Any]:
    """With the voters that have most of the vote, by row."""
    ranked = np.argsort([-voter.share for voter in explanation.neighbors], kind="stable")[:most].tolist()
    voters = [explanation.neighbors[at] for at in sorted(ranked[:VOTERS_AT_FIRST]) + sorted(ranked[VOTERS_AT_FIRST:])]
    view = explanation.view
    verdict: dict[str, Any] = {
        "outcome": list(map(printable, [view.headline, *view.arithmetic])),
        "remarks": [printable(caution.text) for caution in view.cautions],
        "count": explanation.voter_count,
        "voters": [voter.row for voter in voters],
        # Pairs, since the order of an object's keys would be lost. One string takes less room than a list.
        "figures": [("vote", " ".join(f"{voter.share:.1%}" for voter in voters))],
    }
    if voters:
        effects = [(bar.size, bar.text) for bar in view.reasons]
        changes = [f"{each.text}: {each.outcome}" for each in view.what_if or ()]
        verdict["why"] = {"heading": view.reasons_heading, "effects": effects, "changes": changes}
        verdict |= {"rest": ["", ""], "vote": printable(view.vote)}
    return verdict


def training_answers(state: State, positions: Ints) -> list[str]:
    """What the other rows say of each of these, in a few words."""
    explanations = explain_training_rows(state, positions, Question(change=()), most=1)
    return [explanation.view.answer or "I don't know" for explanation in explanations]
