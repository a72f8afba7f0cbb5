"""The columns of the rows that the page holds: their cells as text, and where each stands on an axis."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from nearkin.model import State
from nearkin.plot.canvas import shown
from nearkin.plot.data import PlotData, Variable
from nearkin.plot.plane import Plane, fit_axis, longitude_scale
from nearkin.runtime.arrays import Floats, Ints

# An image has hundreds of columns, and a cell can hold a book.
_MOST_COLUMNS, _LONGEST_CELL = 20, 300
# A column of numbers with no more distinct values than this has its points spread.
_STEPPED = 30
# Each has ticks of its own.
ZOOMS = 1, 2, 4, 8, 16, 32


def page_columns(state: State, plane: Plane, held: Ints) -> Iterator[dict[str, Any]]:
    """The two that are drawn first, and then the heaviest. One with `texts` is listed, and one with `centers` can be an
    axis: a text is only listed, and its components are only axes."""
    dataset, cells, weights = plane.dataset, state.plan.cells(state.table.take(held)), state.column_weights
    heaviest = sorted(range(dataset.column_count), key=[-weights[name] for name in cells.columns].__getitem__)
    positions = [at for at in dict.fromkeys([*plane.columns, *heaviest]) if at is not None][:_MOST_COLUMNS]
    positions += [at for at in sorted(dataset.components) if at not in positions]
    for at in positions:
        if at in dataset.components:
            values = dataset.variable(at).values[held]
            yield {"cells": list(range(len(held)))} | _axis(dataset.variable(at), held, values)
            if at < dataset.column_count:
                yield {"name": shown(cells.columns[at])} | _distinct(cells.to_series(at).to_list())[0]
        else:
            column = page_column(dataset.variable(at), held, cells.to_series(at).to_list())
            yield column | _ground(dataset, at)


def page_column(variable: Variable, held: Ints, cells: list[Any]) -> dict[str, Any]:
    written, firsts = _distinct(cells)
    return written | _axis(variable, held, variable.values[held[firsts]])


def _distinct(cells: list[Any]) -> tuple[dict[str, Any], Ints]:
    """Each distinct cell is written once. Also returns where each first stands."""
    texts, firsts, codes = np.unique(page_texts(cells), return_index=True, return_inverse=True)
    return {"cells": codes.tolist(), "texts": texts.tolist()}, firsts


def _axis(variable: Variable, held: Ints, values: Floats) -> dict[str, Any]:
    """The centers of `values`, and the spreads, are fractions of the axis."""
    distinct = len(np.unique(variable.values[held]))
    axis = fit_axis(variable, distinct <= min(_STEPPED, len(held) / 3), marked=variable.values[held])
    start, length = axis.limits[0], np.ptp(axis.limits)
    return {
        "name": shown(variable.name, _LONGEST_CELL),
        "centers": axis.fractions(values).round(5).tolist(),
        "spreads": (axis.spreads(np.array([0, np.nan])) / length).round(4).tolist(),
        "lane": round(axis.lane / length, 4),
        "length": float(length),
        "ticks": [
            [(round((at - start) / length, 5), text) for at, text in axis.ticks(7 * zoom).items()] for zoom in ZOOMS
        ],
    }


def _ground(dataset: PlotData, position: int) -> dict[str, Any]:
    """For half of a place, which place it is, and how long a degree is on the ground."""
    for latitude, longitude in dataset.places.items():
        if position in (latitude, longitude):
            scale = longitude_scale(fit_axis(dataset.variable(latitude), False)) if position == longitude else 1
            return {"place": latitude, "degree": scale}
    return {}


def page_texts(cells: list[Any]) -> list[str]:
    texts = ["" if cell is None else str(cell) for cell in cells]
    cleaned = {text: shown(text, _LONGEST_CELL) for text in set(texts)}
    return [cleaned[text] for text in texts]
