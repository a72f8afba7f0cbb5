"""Training rows as `Voter`s, in the user's terms."""

from collections.abc import Iterable
from itertools import repeat
from typing import Any

import numpy as np
import polars as pl

from nearkin.encode import Features
from nearkin.encode.place import kilometers
from nearkin.model.explanation.record import Voter
from nearkin.model.state import State, shown_cells
from nearkin.runtime.arrays import Floats, Ints
from nearkin.tables import Table


def as_voters(
    state: State,
    subjects: Features,
    asked: Ints,
    positions: Ints,
    figures: tuple[Floats, Floats, Floats],
    adjusted: Floats | None,
) -> list[Voter]:
    """One for each of the `positions`, which votes on the subject in `asked`.

    `figures` are their distances, weights and shares. A row is written out once, however many subjects it votes on.
    """
    distinct, which = np.unique(positions, return_inverse=True)
    table = state.table.take(distinct)
    ids = [None] * len(table) if state.plan.id is None else table.cells[state.plan.id].to_list()
    labels = state.data.target.values[distinct].tolist()
    if state.classes is not None:
        labels = [state.class_list[code] for code in labels]
    cells = cells_of(state, table, state.data.features.take(distinct))
    rows, places = table.rows.tolist(), which.tolist()
    distances, weights, shares = (figure.tolist() for figure in figures)
    return list(
        map(
            Voter,
            map(rows.__getitem__, places),
            map(labels.__getitem__, places),
            distances,
            weights,
            map(ids.__getitem__, places),
            map(cells.__getitem__, places),
            shares,
            repeat(None) if adjusted is None else adjusted.tolist(),
            _kilometers(state, subjects, asked, positions),
        )
    )


def cells_of(state: State, table: Table, features: Features) -> list[dict[str, Any]]:
    """Each row's compared columns as written, heaviest first."""
    cells = shown_cells(state.plan, table, features)
    names = [name for name in state.column_weights if name not in state.plan.companions]
    return [dict(zip(names, row, strict=True)) for row in zip(*(cells[name].to_list() for name in names), strict=True)]


def _kilometers(state: State, subjects: Features, asked: Ints, positions: Ints) -> Iterable[float | None]:
    """By the place that counts most, if there is one."""
    if not subjects.places:
        return repeat(None)
    latitude = max(subjects.places, key=lambda column: state.settings.space.column_weights[column])
    pair = [latitude, subjects.places[latitude]]
    ways = kilometers(subjects.select(pair).take(asked), state.data.features.take(positions).select(pair), 0)
    return pl.Series(ways, nan_to_null=True).to_list()
