"""The data behind the page's scatterplot: some rows, their voters, and where each cell stands on its axis."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np

from nearkin.model.core import Core
from nearkin.model.digits import figure
from nearkin.model.explaining import explain_training_rows
from nearkin.model.page import printable
from nearkin.plot.data import PlotData, Variable, sample_rows
from nearkin.plot.plane import FEW, Plane, fit_axis, longitude_scale
from nearkin.plot.series import marker_path, marker_width
from nearkin.plot.text import shown
from nearkin.runtime.arrays import Floats, Ints
from nearkin.runtime.threads import spans

FIRST_ROW = 1
"""The page counts rows as the command does."""

# Points that can be clicked. A browser would slow down under many more.
_MOST_POINTS = 3000
# Fewer are shown until their data takes no more than this, so that the page can be sent by mail.
_MOST_BYTES = 3_000_000
# Ties can seat thousands of voters. The points share this many places for them, within these bounds for each.
_VOTERS, _FEWEST_VOTERS, _MOST_VOTERS = 60_000, 20, 100
# The page lists as many as `explain` does, until it is asked for the rest.
_VOTERS_AT_FIRST = 15
# Voters' cells that are held at a time.
_EXPLAINED_CELLS = 1 << 22
# An image has hundreds of columns, and a cell can hold a book.
_MOST_COLUMNS, _LONGEST_CELL = 20, 300
# A column of numbers with no more distinct values than this has its points spread.
_STEPPED = 30
# However small a class is, it gets about this much of an even share of the sample, or all its rows.
_LEAST_SHARE = 0.25
# So many rows of each class come first, so that a tiny one stays whole if the sample must shrink.
_TINY_CLASS = 30
# Each has ticks of its own.
_ZOOMS = 1, 2, 4, 8, 16, 32


def explorer_data(core: Core, plane: Plane, wanted: Ints) -> dict[str, Any]:
    """The rows at the positions `wanted` are among those shown, even in a sample."""
    shuffled = _sample(plane.dataset.codes)
    points = np.concatenate([wanted, shuffled[~np.isin(shuffled, wanted)]])[:_MOST_POINTS]
    verdicts = list(_verdicts(core, points))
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
    keys = np.where(
        ranks < min(_TINY_CLASS, _MOST_POINTS // (2 * len(sizes))),
        ranks - _TINY_CLASS,
        ranks / weights[codes[by_class]],
    )
    return by_class[np.argsort(keys, kind="stable")[:_MOST_POINTS]]


def _data(core: Core, plane: Plane, points: Ints, verdicts: list[dict[str, Any]]) -> dict[str, Any]:
    """Lists run over the points, and then over the voters that are not among them."""
    voters = core.positions({row for verdict in verdicts for row in verdict["voters"]})
    held = np.concatenate([points, np.setdiff1d(voters, points)])
    table, dataset = core.table.take(held), plane.dataset
    index = {row: at for at, row in enumerate(table.rows.tolist())}
    numeric = dataset.numbers is not None
    targets = [figure(value, 0) if numeric else value for value in core.labels(held).to_list()]
    label = dataset.target_variable()
    # Rare classes are painted last. The bands of a number are mixed.
    sizes = np.bincount(dataset.codes, minlength=len(dataset.classes))
    layers = (np.argsort(np.argsort(-sizes, kind="stable")) * (not numeric)).tolist()
    return {
        "rows": (table.rows + FIRST_ROW).tolist(),
        "lastRow": int(core.table.rows.max()) + FIRST_ROW,
        "sampled": len(points) < len(dataset.codes),
        "ids": core.plan.id and _texts(table.cells[core.plan.id].to_list()),
        "label": _column(label, held, targets) | {"verb": f"has {shown(label.name)}" if numeric else "is labelled"},
        "codes": dataset.codes[held].tolist(),
        "series": [
            {"name": name, "color": style.color, "hollow": style.hollow, "path": _outline(style.marker), "layer": layer}
            for name, style, layer in zip(plane.names, plane.styles, layers, strict=False)
        ],
        "columns": list(_columns(core, plane, held)),
        "markerWidth": round(marker_width(len(points)), 1),
        "votersAtFirst": _VOTERS_AT_FIRST,
        "mostZoom": _ZOOMS[-1],
        "verdicts": [verdict | {"voters": [index[row] for row in verdict["voters"]]} for verdict in verdicts],
    }


def _verdicts(core: Core, points: Ints) -> Iterator[dict[str, Any]]:
    """What `explain` says of each, with the voters that have most of the vote."""
    k, most = core.settings.k, max(_FEWEST_VOTERS, min(_VOTERS // len(points), _MOST_VOTERS))
    for span in spans(len(points), 1 + _EXPLAINED_CELLS // ((k + _MOST_VOTERS) * max(len(core.plan.columns), 20))):
        for verdict in explain_training_rows(core, points[span], most=k + _MOST_VOTERS):
            ranked = np.argsort([-voter.share for voter in verdict.neighbors], kind="stable")[:most].tolist()
            listed = sorted(ranked[:_VOTERS_AT_FIRST]) + sorted(ranked[_VOTERS_AT_FIRST:])
            voters = [verdict.neighbors[at] for at in listed]
            yield {
                "outcome": list(map(printable, verdict.outcome())),
                "remarks": list(map(printable, verdict.remarks())),
                "count": verdict.voter_count,
                "voters": [voter.row for voter in voters],
                # Pairs, since the order of an object's keys would be lost. One string takes less room than a list.
                "figures": [(name, " ".join(texts)) for name, texts in verdict.figures(voters).items()],
            }


def _columns(core: Core, plane: Plane, held: Ints) -> Iterator[dict[str, Any]]:
    """The two that are drawn first, and then the heaviest. One with `texts` is listed, and one with `places` can be an
    axis: a text is only listed, and its components are only axes."""
    dataset, cells, weights = plane.dataset, core.plan.cells(core.table.take(held)), core.column_weights
    heaviest = sorted(range(dataset.column_count), key=[-weights[name] for name in cells.columns].__getitem__)
    positions = [at for at in dict.fromkeys([*plane.columns, *heaviest]) if at is not None][:_MOST_COLUMNS]
    positions += [at for at in sorted(dataset.components) if at not in positions]
    for at in positions:
        if at in dataset.components:
            values = dataset.variable(at).values[held]
            yield {"cells": list(range(len(held)))} | _axis(dataset.variable(at), held, values)
        if at in dataset.components and at < dataset.column_count:
            yield {"name": shown(cells.columns[at])} | _distinct(cells.to_series(at).to_list())[0]
        elif at < dataset.column_count:
            column = _column(dataset.variable(at), held, cells.to_series(at).to_list())
            yield column | _ground(dataset, at)


def _column(variable: Variable, held: Ints, cells: list[Any]) -> dict[str, Any]:
    written, firsts = _distinct(cells)
    return written | _axis(variable, held, variable.values[held[firsts]])


def _distinct(cells: list[Any]) -> tuple[dict[str, Any], Ints]:
    """Each distinct cell is written once. Also returns where each first stands."""
    texts, firsts, codes = np.unique(_texts(cells), return_index=True, return_inverse=True)
    return {"cells": codes.tolist(), "texts": texts.tolist()}, firsts


def _axis(variable: Variable, held: Ints, values: Floats) -> dict[str, Any]:
    """Places, which are those of `values`, and spreads are shares of the axis."""
    distinct = len(np.unique(variable.values[held]))
    axis = fit_axis(variable, distinct <= min(_STEPPED, len(held) / 3), marked=variable.values[held])
    start, length = axis.limits[0], np.ptp(axis.limits)
    return {
        "name": shown(variable.name, _LONGEST_CELL),
        "places": axis.shares(values).round(5).tolist(),
        "spreads": (axis.spreads(np.array([0, np.nan])) / length).round(4).tolist(),
        "lane": round(axis.lane / length, 4),
        "length": float(length),
        "ticks": [
            [(round((place - start) / length, 5), text) for place, text in axis.ticks(7 * zoom).items()]
            for zoom in _ZOOMS
        ],
    }


def _ground(dataset: PlotData, position: int) -> dict[str, Any]:
    """For half of a place, which place it is, and how long a degree is on the ground."""
    for latitude, longitude in dataset.places.items():
        if position in (latitude, longitude):
            scale = longitude_scale(fit_axis(dataset.variable(latitude), False)) if position == longitude else 1
            return {"place": latitude, "degree": scale}
    return {}


def _texts(cells: list[Any]) -> list[str]:
    return [shown(cell, _LONGEST_CELL) for cell in cells]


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
