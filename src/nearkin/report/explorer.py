"""The data behind the page's scatterplot: some rows, their voters, and where each cell stands on its axis."""

import json
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from nearkin.model import Model
from nearkin.model.page import percent
from nearkin.plot.data import Variable, sample_rows
from nearkin.plot.plane import FEW, Plane, fit_axis
from nearkin.plot.series import marker_path, marker_width
from nearkin.plot.text import shown
from nearkin.runtime.arrays import Floats, Ints
from nearkin.search import NeighborBlock

FIRST_ROW = 1
"""The page counts rows as the command does."""

# Points that can be clicked. A browser would slow down under many more.
_MOST_POINTS = 3000
# Fewer are shown until their data takes no more than this, so that the page can be sent by mail.
_MOST_BYTES = 3_000_000
# Ties can seat thousands of voters, an image has hundreds of columns, and a cell can hold a book.
_MOST_VOTERS, _MOST_COLUMNS, _LONGEST_CELL = 100, 20, 120
# A column of numbers with no more distinct values than this has its points spread.
_STEPPED = 30


class Ballot(NamedTuple):
    """What the other rows say of one row."""

    winner: int
    tied: bool
    shares: list[tuple[int, str]]
    """Each class that got a vote, and its share, largest first."""
    seated: int
    """How many rows voted. Those below are the nearest of them."""
    voters: Ints
    distances: Floats
    votes: Floats
    """As shares of the whole vote."""


def explorer_data(model: Model, plane: Plane, wanted: Ints) -> dict[str, Any]:
    """The rows at the positions `wanted` are among those shown, even in a sample."""
    shuffled = sample_rows(len(model.codes), _MOST_POINTS)
    points = np.concatenate([wanted, shuffled[~np.isin(shuffled, wanted)]])[:_MOST_POINTS]
    ballots = _ballots(model, points)
    while (size := len(json.dumps(data := _data(model, plane, points, ballots), separators=(",", ":")))) > _MOST_BYTES:
        if len(points) <= max(len(wanted), FEW):
            break
        kept = max(len(wanted), FEW, int(0.8 * len(points) * _MOST_BYTES / size))
        points, ballots = points[:kept], ballots[:kept]
    return data


def _ballots(model: Model, points: Ints) -> list[Ballot]:
    """As `Model.explain_rows`, but with no object made for each of a host of tied voters."""
    classifier, k = model.electorate.classifier, min(model.settings.k, len(model.codes) - 1)
    ballots: dict[int, Ballot] = {}

    def keep(found: NeighborBlock) -> None:
        tally = classifier.poll(found).tally(k, model.settings.weights)
        seated = found.counts[: len(tally.votes)] * (tally.votes > 0)
        slots, queries, voters = found.expand(np.minimum(seated, _MOST_VOTERS))
        votes = tally.votes / (tally.votes * seated).sum(axis=0)
        starts = np.searchsorted(queries, np.arange(len(found.queries) + 1))
        for query, shares in enumerate(tally.probabilities()):
            own = slice(starts[query], min(starts[query + 1], starts[query] + _MOST_VOTERS))
            ranked = np.argsort(-shares, kind="stable")[: np.count_nonzero(shares)]
            ballots[int(found.queries[query])] = Ballot(
                int(tally.winners[query]),
                bool(tally.tied[query]),
                [(code, percent(shares[code])) for code in ranked.tolist()],
                int(seated[:, query].sum()),
                voters[own],
                found.distances[slots[own], query],
                votes[slots[own], query],
            )

    classifier.index.search(None, k, keep, self_rows=points)
    return [ballots[query] for query in range(len(points))]


def _data(model: Model, plane: Plane, points: Ints, ballots: list[Ballot]) -> dict[str, Any]:
    """Lists run over the points, and then over the voters that are not among them."""
    held = np.concatenate([points, np.setdiff1d(np.concatenate([ballot.voters for ballot in ballots]), points)])
    index = np.empty(len(model.codes), np.intp)
    index[held] = np.arange(len(held))
    table, dataset = model.table.take(held), plane.dataset
    cells = model.plan.cells(table)

    heaviest = np.argsort(-model.settings.space.column_weights, kind="stable").tolist()
    positions = [at for at in dict.fromkeys([*plane.columns, *heaviest]) if at is not None][:_MOST_COLUMNS]
    columns = [_column(dataset.variable(at), held, cells.to_series(at)) for at in positions]
    if len(positions) == 1:
        columns.append(_column(dataset.class_variable(), held, model.classes.gather(model.codes[held])))
    return {
        "rows": (table.rows + FIRST_ROW).tolist(),
        "ids": model.plan.id and _texts(table.cells[model.plan.id]),
        "labels": model.codes[held].tolist(),
        "classes": [
            {
                "name": shown(label, _LONGEST_CELL),
                "color": style.color,
                "hollow": style.hollow,
                "path": _outline(style.marker),
            }
            for label, style in zip(dataset.classes, plane.styles, strict=False)
        ],
        "columns": columns,
        "markerWidth": round(marker_width(len(points)), 1),
        "ballots": [
            ballot._asdict()
            | {
                "voters": index[ballot.voters].tolist(),
                "distances": [_rounded(distance) for distance in ballot.distances.tolist()],
                "votes": (100 * ballot.votes).round(1).tolist(),
            }
            for ballot in ballots
        ],
    }


def _column(variable: Variable, held: Ints, cells: pl.Series) -> dict[str, Any]:
    """Each distinct cell is written once. Places and spreads are shares of the axis."""
    distinct = len(np.unique(variable.values[held]))
    axis = fit_axis(variable, distinct <= min(_STEPPED, len(held) / 3), marked=variable.values[held])
    start, length = axis.limits[0], np.ptp(axis.limits)
    texts, firsts, codes = np.unique(_texts(cells), return_index=True, return_inverse=True)
    values = variable.values[held[firsts]]
    return {
        "name": shown(variable.name, _LONGEST_CELL),
        "cells": codes.tolist(),
        "texts": texts.tolist(),
        "places": axis.shares(values).round(4).tolist(),
        "spreads": (axis.spreads(np.array([0, np.nan])) / length).round(4).tolist(),
        "lane": round(axis.lane / length, 4),
        "ticks": [(round((place - start) / length, 4), text) for place, text in axis.ticks(7).items()],
    }


def _rounded(distance: float) -> float:
    return round(distance, 3) if 0.01 <= distance < 1e6 else float(f"{distance:.3g}")


def _texts(cells: pl.Series) -> list[str]:
    return [shown(cell, _LONGEST_CELL) for cell in cells.to_list()]


def _outline(marker: str) -> str:
    """A marker as an SVG path, whose y runs downward."""
    steps = marker_path(marker).iter_segments(simplify=False)
    letters = {1: "M", 2: "L", 4: "C"}
    return "".join(
        letters[int(code)] + " ".join(f"{x:.3f},{-y:.3f}" for x, y in corners.reshape(-1, 2))
        if code in letters
        else "Z"
        for corners, code in steps
    )
