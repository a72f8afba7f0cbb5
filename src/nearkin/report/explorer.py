"""The data behind the page's scatterplot: some rows, their voters, and where each cell stands on its axis."""

import json
from typing import Any

import numpy as np
import polars as pl

from nearkin.model import Explanation
from nearkin.model.abstention import Abstention
from nearkin.model.core import Core
from nearkin.model.explaining import explain_training_rows
from nearkin.model.page import printable
from nearkin.plot.data import Variable, sample_rows
from nearkin.plot.plane import FEW, Plane, fit_axis
from nearkin.plot.series import marker_path, marker_width
from nearkin.plot.text import shown
from nearkin.runtime.arrays import Ints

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
# However small a class is, it gets about this much of an even share of the sample, or all its rows.
_LEAST_SHARE = 0.25
# Each has ticks of its own.
_ZOOMS = 1, 2, 4, 8, 16, 32


def explorer_data(core: Core, plane: Plane, wanted: Ints) -> dict[str, Any]:
    """The rows at the positions `wanted` are among those shown, even in a sample."""
    shuffled = _sample(plane.dataset.codes)
    points = np.concatenate([wanted, shuffled[~np.isin(shuffled, wanted)]])[:_MOST_POINTS]
    verdicts = explain_training_rows(core, points, Abstention())
    while (size := len(json.dumps(data := _data(core, plane, points, verdicts), separators=(",", ":")))) > _MOST_BYTES:
        if len(points) <= max(len(wanted), FEW):
            break
        kept = max(len(wanted), FEW, int(0.8 * len(points) * _MOST_BYTES / size))
        points, verdicts = points[:kept], verdicts[:kept]
    return data


def _sample(codes: Ints) -> Ints:
    """Rows in a random order, any start of which is a sample stratified by class in which rare classes count more."""
    shuffled = sample_rows(len(codes), len(codes))
    sizes = np.bincount(codes)
    by_class = shuffled[np.argsort(codes[shuffled], kind="stable")]
    ranks = np.arange(len(codes)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    weights = np.maximum(sizes, _LEAST_SHARE * len(codes) / len(sizes))
    return by_class[np.argsort(ranks / weights[codes[by_class]], kind="stable")[:_MOST_POINTS]]


def _data(core: Core, plane: Plane, points: Ints, verdicts: list[Explanation]) -> dict[str, Any]:
    """Lists run over the points, and then over the voters that are not among them."""
    voters = core.positions({voter.row for verdict in verdicts for voter in verdict.neighbors})
    held = np.concatenate([points, np.setdiff1d(voters, points)])
    table, dataset = core.table.take(held), plane.dataset
    index = {row: at for at, row in enumerate(table.rows.tolist())}
    cells = core.plan.cells(table)

    heaviest = np.argsort(-core.settings.space.column_weights, kind="stable").tolist()
    positions = [at for at in dict.fromkeys([*plane.columns, *heaviest]) if at is not None][:_MOST_COLUMNS]
    columns = [_column(dataset.variable(at), held, cells.to_series(at)) for at in positions]
    label = _column(dataset.class_variable(), held, core.labels(held))
    layers = np.argsort(np.argsort(-np.bincount(dataset.codes), kind="stable")).tolist()
    return {
        "rows": (table.rows + FIRST_ROW).tolist(),
        "lastRow": int(core.table.rows.max()) + FIRST_ROW,
        "sampled": len(points) < len(dataset.codes),
        "ids": core.plan.id and _texts(table.cells[core.plan.id]),
        "label": label | {"verb": "is labelled"},
        "codes": dataset.codes[held].tolist(),
        "series": [
            {"name": name, "color": style.color, "hollow": style.hollow, "path": _outline(style.marker), "layer": layer}
            for name, style, layer in zip(plane.names, plane.styles, layers, strict=False)
        ],
        "columns": columns,
        "markerWidth": round(marker_width(len(points)), 1),
        "mostZoom": _ZOOMS[-1],
        "figureNames": ["distance", "vote"],
        "verdicts": [_verdict(verdict, index) for verdict in verdicts],
    }


def _verdict(verdict: Explanation, index: dict[int, int]) -> dict[str, Any]:
    total = sum(voter.weight for voter in verdict.neighbors)
    return {
        "outcome": list(map(printable, verdict.outcome())),
        "remarks": list(map(printable, verdict.remarks())),
        "count": len(verdict.neighbors),
        "voters": [index[voter.row] for voter in verdict.neighbors[:_MOST_VOTERS]],
        "figures": [
            " ".join(f"{voter.distance:.3f}" for voter in verdict.neighbors[:_MOST_VOTERS]),
            " ".join(f"{voter.weight / total:.1%}" for voter in verdict.neighbors[:_MOST_VOTERS]),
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
        "places": axis.shares(values).round(5).tolist(),
        "spreads": (axis.spreads(np.array([0, np.nan])) / length).round(4).tolist(),
        "lane": round(axis.lane / length, 4),
        "ticks": [
            [(round((place - start) / length, 5), text) for place, text in axis.ticks(7 * zoom).items()]
            for zoom in _ZOOMS
        ],
    }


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
