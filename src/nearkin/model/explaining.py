"""Put a predictor's accounts, which speak in codes and positions, into the user's terms."""

from collections.abc import Iterable, Iterator
from itertools import islice, repeat
from typing import Any

import numpy as np
import polars as pl

from nearkin.encode import Features
from nearkin.encode.place import kilometers
from nearkin.model.abstention import Abstention
from nearkin.model.core import Core, shown_cells
from nearkin.model.explanation import GUIDE, ClassExplanation, Explanation, NumberExplanation, Voter
from nearkin.model.predictor import Accounts
from nearkin.predict.base import Voters
from nearkin.runtime.arrays import Ints
from nearkin.tables import UNSEEN, Table

_BLANK = "the row has no value to compare in the columns that count"


def explain_new(core: Core, table: Table, abstention: Abstention) -> list[Explanation]:
    features = Features.read(core.plan, table)
    asked = np.flatnonzero(~core.nothing_to_compare(features))
    with core.locating_faults(table, features):
        accounts = core.predictor.accounts(features.take(asked))
    return _explain(core, accounts, asked, features, table, abstention)


def explain_training_rows(
    core: Core, positions: Ints, abstention: Abstention | None = None, most: int | None = None
) -> list[Explanation]:
    """Explain training rows, each left out of its own vote. Only the nearest `most` voters are listed."""
    accounts, features = core.predictor.accounts(positions, most), core.data.features.take(positions)
    asked = np.arange(len(positions))
    return _explain(core, accounts, asked, features, core.table.take(positions), abstention or Abstention())


def _explain(
    core: Core, accounts: Accounts, asked: Ints, features: Features, table: Table, abstention: Abstention
) -> list[Explanation]:
    """The rows that are not among the `asked` have nothing to compare."""
    abstention.check(core.classes is not None)
    names, reach, account_of = core.plan.names, core.predictor.reach, {row: at for at, row in enumerate(asked.tolist())}
    voters, unseen = _voters(core, accounts, features.take(asked)), (features.values == UNSEEN) & features.categorical
    sources = _sources(names, features, accounts.column_shares.shape[1])
    explainer: _ClassExplainer | _NumberExplainer
    if core.classes is None:
        explainer = _NumberExplainer(accounts)
    else:
        explainer = _ClassExplainer(accounts, core.class_list, core.settings.likeness)

    def explain(row: int, subject: dict[str, Any]) -> Explanation:
        fields = {
            "subject": subject,
            "features": features.take(slice(row, row + 1)),
            "unseen": tuple(names[column] for column in np.flatnonzero(unseen[row])),
            "label_column": core.plan.label,
            "reach": reach,
        }
        if (at := account_of.get(row)) is None:
            return explainer.blank(neighbors=(), voter_count=0, column_shares={}, far=False, reason=_BLANK, **fields)
        nearest, confidence = float(accounts.answers.nearest[at]), accounts.answers.confidence
        shares = zip(sources.values(), accounts.column_shares[at, list(sources)].tolist(), strict=True)
        return explainer.of(
            at,
            neighbors=voters[at],
            voter_count=int(accounts.voters.counts[at]),
            column_shares=dict(sorted(shares, key=lambda pair: -pair[1])),
            far=nearest > reach,
            reason=abstention.reason(1 if confidence is None else confidence[at], nearest),
            **fields,
        )

    return [explain(*pair) for pair in enumerate(_cells(core, table, features))]


def _sources(names: list[str], features: Features, count: int) -> dict[int, str]:
    """What to call each share of the distance. A place has one, at its latitude."""
    sources = dict(enumerate([*names, GUIDE][:count]))
    for latitude, longitude in features.places.items():
        sources[latitude] += f" and {sources.pop(longitude)}"
    return sources


class _ClassExplainer:
    def __init__(self, accounts: Any, labels: list[Any], likeness: float) -> None:
        self.accounts, self.labels = accounts, labels
        self.base: dict[str, Any] = {
            "likeness": likeness,
            "base_weight": accounts.base_weight,
            "base_rates": dict(zip(labels, accounts.base_rates.tolist(), strict=True)),
        }

    def of(self, at: int, **fields: Any) -> Explanation:
        answers, shares = self.accounts.answers, self.accounts.shares[at]
        voted = np.flatnonzero(shares)
        return ClassExplanation(
            label=None if fields["reason"] else self.labels[answers.prediction[at]],
            confidence=float(answers.confidence[at]),
            probabilities=dict(zip(self.labels, answers.probabilities[at].tolist(), strict=True)),
            tied=bool(self.accounts.tied[at]),
            vote_shares={self.labels[code]: float(shares[code]) for code in voted[np.argsort(-shares[voted])]},
            **self.base | fields,
        )

    def blank(self, **fields: Any) -> Explanation:
        nothing = dict.fromkeys(self.labels, 0.0)
        return ClassExplanation(None, 0.0, nothing, False, vote_shares={}, **self.base | fields)


class _NumberExplainer:
    def __init__(self, accounts: Accounts) -> None:
        self.answers = accounts.answers

    def of(self, at: int, **fields: Any) -> Explanation:
        if fields["reason"]:
            return self.blank(**fields)
        parts: dict[str, Any] = {name: float(getattr(self.answers, name)[at]) for name in ("prediction", "low", "high")}
        return NumberExplanation(**parts | fields)

    def blank(self, **fields: Any) -> Explanation:
        return NumberExplanation(prediction=None, low=None, high=None, **fields)


def _voters(core: Core, accounts: Accounts, subjects: Features) -> list[tuple[Voter, ...]]:
    """Each subject's. A training row is written out once, however many subjects it votes on."""
    voters = accounts.voters
    positions, which = np.unique(voters.rows, return_inverse=True)
    table = core.table.take(positions)
    ids = [None] * len(table) if core.plan.id is None else table.cells[core.plan.id].to_list()
    adjusted = core.data.target.values[voters.rows] if accounts.adjusted is None else accounts.adjusted

    labels = core.data.target.values[positions].tolist()
    labels = labels if core.classes is None else list(map(core.class_list.__getitem__, labels))

    def each(written: list[Any]) -> Iterator[Any]:
        return map(written.__getitem__, which.tolist())

    listing = map(
        Voter,
        table.rows[which].tolist(),
        each(labels),
        voters.distances.tolist(),
        voters.weights.tolist(),
        each(ids),
        each(_cells(core, table, core.data.features.take(positions))),
        (voters.weights / voters.totals[voters.queries]).tolist(),
        repeat(None) if core.classes is not None else adjusted.tolist(),
        _kilometers(core, subjects, voters),
    )
    return [tuple(islice(listing, count)) for count in np.diff(voters.starts).tolist()]


def _kilometers(core: Core, subjects: Features, voters: Voters) -> Iterable[float | None]:
    """By the place that counts most, if there is one."""
    if not subjects.places:
        return repeat(None)
    latitude = max(subjects.places, key=lambda column: core.settings.space.column_weights[column])
    pair = [latitude, subjects.places[latitude]]
    ways = kilometers(subjects.select(pair).take(voters.queries), core.data.features.select(pair).take(voters.rows), 0)
    return pl.Series(ways, nan_to_null=True).to_list()


def _cells(core: Core, table: Table, features: Features) -> list[dict[str, Any]]:
    """Each row's compared columns as written, heaviest first."""
    cells = shown_cells(core.plan, table, features)
    return pl.DataFrame({name: cells[name] for name in core.column_weights}).to_dicts()
