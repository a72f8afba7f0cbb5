"""Put a predictor's answers, which are codes and positions, into the user's terms."""

from collections.abc import Iterable, Iterator
from itertools import islice, repeat
from typing import Any

import numpy as np
import polars as pl

from nearkin.display.numbers import format_number
from nearkin.display.pages import percent
from nearkin.encode import Features
from nearkin.encode.place import kilometers
from nearkin.model.answers import Abstention
from nearkin.model.explanation.base import GUIDE, Explanation, Voter
from nearkin.model.explanation.classes import ClassExplanation
from nearkin.model.explanation.numbers import NumberExplanation
from nearkin.model.predictor import Explained
from nearkin.model.reasons import Inquiry
from nearkin.model.reasons.inquiry import seen_from
from nearkin.model.state import State, shown_cells
from nearkin.predict.base import Voters
from nearkin.runtime.arrays import Ints
from nearkin.tables import UNSEEN, Table

# Each time needs a search of its own. So in bulk, as in a report, rows are explained from before one of this many.
_MOST_TIMES = 50
_BLANK = "the row has no value to compare in the columns that count"


def explain_new(state: State, table: Table, abstention: Abstention) -> list[Explanation]:
    features = Features.read(state.plan, table)
    asked = np.flatnonzero(~state.nothing_to_compare(features))
    with state.locating_faults(table, features):
        explained = state.predictor.explain(features.take(asked))
    return _explain(state, explained, asked, features, table, abstention)


def explain_training_rows(
    state: State, positions: Ints, abstention: Abstention | None = None, most: int | None = None
) -> list[Explanation]:
    """Explain training rows, each left out of its own vote. Only the nearest `most` voters are listed."""
    explained, features = _explain_left_out(state, positions, most), state.data.features.take(positions)
    asked = np.arange(len(positions))
    return _explain(
        state, explained, asked, features, state.table.take(positions), abstention or Abstention(), positions
    )


def explain_changed(state: State, row: int | None, typed: Table, abstention: Abstention | None = None) -> Explanation:
    """A training row, left out of its vote, with the `typed` cells in place of its own; or those cells alone."""
    position = None if row is None else state.positions([row])
    subject = state.plan.with_cells(None if position is None else state.table.take(position), typed)
    return explain_new(
        state if position is None else seen_from(state, int(position[0])), subject, abstention or Abstention()
    )[0]


def training_answers(state: State, positions: Ints) -> list[str]:
    """What the other rows say of each of these, in a few words."""
    answers = _explain_left_out(state, positions, 1).answers
    if answers.confidence is None:
        texts = [format_number(value, abs(value)) for value in answers.prediction.tolist()]
    else:
        pairs = zip(answers.prediction.tolist(), answers.confidence.tolist(), strict=True)
        texts = [f"{state.class_list[code]}, {percent(confidence)} likely" for code, confidence in pairs]
    return [text if nearest < np.inf else "I don't know" for text, nearest in zip(texts, answers.nearest, strict=True)]


def _explain_left_out(state: State, positions: Ints, most: int | None) -> Explained:
    before = None if state.data.times is None else np.nan_to_num(state.data.times[positions], nan=np.inf)
    if most and before is not None and len(starts := np.unique(before)) > _MOST_TIMES:
        starts = starts[:: 1 + len(starts) // _MOST_TIMES]
        before = starts[np.searchsorted(starts, before, "right") - 1]
    return state.predictor.explain(positions, most, before)


def _explain(
    state: State,
    explained: Explained,
    asked: Ints,
    features: Features,
    table: Table,
    abstention: Abstention,
    positions: Ints | None = None,
) -> list[Explanation]:
    """The rows that are not among the `asked` have nothing to compare."""
    abstention.check(state.classes is not None)
    names, reach, account_of = (
        state.plan.names,
        state.predictor.reach,
        {row: at for at, row in enumerate(asked.tolist())},
    )
    voters, unseen = _voters(state, explained, features.take(asked)), (features.values == UNSEEN) & features.categorical
    sources = _sources(names, features, explained.column_shares.shape[1])
    make = _number_explanation if state.classes is None else _class_explanation

    def explain(row: int, subject: dict[str, Any]) -> Explanation:
        fields = {
            "subject": subject,
            "features": features.take(slice(row, row + 1)),
            "unseen": tuple(names[column] for column in np.flatnonzero(unseen[row])),
            "label_column": state.plan.label,
            "reach": reach,
        }
        at = account_of.get(row)
        if at is None or explained.answers.nearest[at] == np.inf:
            return make(
                state,
                explained,
                None,
                neighbors=(),
                voter_count=0,
                column_shares={},
                far=False,
                reason=_BLANK if at is None else abstention.reason(0, np.inf),
                inquiry=None,
                **fields,
            )
        nearest, confidence = float(explained.answers.nearest[at]), explained.answers.confidence
        prediction, position = (
            explained.answers.prediction[at].item(),
            None if positions is None else int(positions[row]),
        )
        output, answer = (0, prediction) if confidence is None else (prediction, float(confidence[at]))
        inquiry = Inquiry(state, features.take(slice(row, row + 1)), subject, output, answer, position)
        shares = zip(sources.values(), explained.column_shares[at, list(sources)].tolist(), strict=True)
        return make(
            state,
            explained,
            at,
            neighbors=voters[at],
            voter_count=int(explained.voters.counts[at]),
            column_shares=dict(sorted(shares, key=lambda pair: -pair[1])),
            inquiry=inquiry,
            far=nearest > reach,
            reason=abstention.reason(1 if confidence is None else confidence[at], nearest),
            **fields,
        )

    return [explain(*pair) for pair in enumerate(_cells(state, table, features))]


def _sources(names: list[str], features: Features, count: int) -> dict[int, str]:
    """What to call each share of the distance. A place has one, at its latitude."""
    sources = dict(enumerate([*names, GUIDE][:count]))
    for latitude, longitude in features.places.items():
        sources[latitude] += f" and {sources.pop(longitude)}"
    return sources


def _class_explanation(state: State, explained: Any, at: int | None, **fields: Any) -> Explanation:
    """`at` is the subject's position in the batch, or None if it has nothing to compare."""
    labels, settings, answers = state.class_list, state.settings, explained.answers
    rates = [0.0] * len(labels) if settings.base_rates is None else settings.base_rates.tolist()
    fields |= {"likeness": settings.likeness, "base_weight": settings.base_weight}
    fields["base_rates"] = dict(zip(labels, rates, strict=True))
    if at is None:
        return ClassExplanation(None, 0.0, dict.fromkeys(labels, 0.0), False, vote_shares={}, **fields)
    voted = np.flatnonzero(shares := explained.shares[at])
    return ClassExplanation(
        label=None if fields["reason"] else labels[answers.prediction[at]],
        confidence=float(answers.confidence[at]),
        probabilities=dict(zip(labels, answers.probabilities[at].tolist(), strict=True)),
        tied=bool(explained.tied[at]),
        vote_shares={labels[code]: float(shares[code]) for code in voted[np.argsort(-shares[voted])]},
        **fields,
    )


def _number_explanation(state: State, explained: Explained, at: int | None, **fields: Any) -> Explanation:
    for name in ("prediction", "low", "high"):
        fields[name] = None if fields["reason"] else float(getattr(explained.answers, name)[at])
    return NumberExplanation(**fields)


def _voters(state: State, explained: Explained, subjects: Features) -> list[tuple[Voter, ...]]:
    """Each subject's. A training row is written out once, however many subjects it votes on."""
    voters = explained.voters
    positions, which = np.unique(voters.rows, return_inverse=True)
    table = state.table.take(positions)
    ids = [None] * len(table) if state.plan.id is None else table.cells[state.plan.id].to_list()

    labels = state.data.target.values[positions].tolist()
    labels = labels if state.classes is None else list(map(state.class_list.__getitem__, labels))

    def each(written: list[Any]) -> Iterator[Any]:
        return map(written.__getitem__, which.tolist())

    listing = map(
        Voter,
        table.rows[which].tolist(),
        each(labels),
        voters.distances.tolist(),
        voters.weights.tolist(),
        each(ids),
        each(_cells(state, table, state.data.features.take(positions))),
        (voters.weights / voters.totals[voters.queries]).tolist(),
        repeat(None) if explained.adjusted is None else explained.adjusted.tolist(),
        _kilometers(state, subjects, voters),
    )
    return [tuple(islice(listing, count)) for count in np.diff(voters.starts).tolist()]


def _kilometers(state: State, subjects: Features, voters: Voters) -> Iterable[float | None]:
    """By the place that counts most, if there is one."""
    if not subjects.places:
        return repeat(None)
    latitude = max(subjects.places, key=lambda column: state.settings.space.column_weights[column])
    pair = [latitude, subjects.places[latitude]]
    ways = kilometers(subjects.select(pair).take(voters.queries), state.data.features.select(pair).take(voters.rows), 0)
    return pl.Series(ways, nan_to_null=True).to_list()


def _cells(state: State, table: Table, features: Features) -> list[dict[str, Any]]:
    """Each row's compared columns as written, heaviest first."""
    cells = shown_cells(state.plan, table, features)
    return pl.DataFrame(
        {name: cells[name] for name in state.column_weights if name not in state.plan.companions}
    ).to_dicts()
