"""The columns of the rows that the page holds: their cells as text, and where each stands on an axis."""

from typing import Any

import numpy as np

from nearkin.display.numbers import format_number
from nearkin.model import State
from nearkin.plot.axis import ColumnAxis
from nearkin.plot.canvas import shown
from nearkin.plot.data import PlotData, Variable
from nearkin.plot.plane import Plane, fit_axis, longitude_scale
from nearkin.runtime.arrays import Ints

# An image has hundreds of columns, and a cell can hold a book.
_MOST_AXES, _MOST_COLUMNS, _LONGEST_CELL = 20, 200, 300
# A column of numbers with no more distinct values than this has its points spread.
_STEPPED = 30
# Each has ticks of its own.
ZOOMS = 1, 2, 4, 8, 16, 32


class PageColumns:
    """The two that are drawn first, and then the heaviest. One with `texts` is listed, and one with `centers` can be an
    axis: a text is only listed, and its components are only axes. The axes suit the rows at `points`."""

    def __init__(self, state: State, plane: Plane, points: Ints) -> None:
        self.state, dataset, names = state, plane.dataset, state.plan.names
        heaviest = sorted(range(dataset.column_count), key=[-state.column_weights[name] for name in names].__getitem__)
        positions = [at for at in dict.fromkeys([*plane.columns, *heaviest]) if at is not None][:_MOST_COLUMNS]
        drawn = {*positions[:_MOST_AXES], *dataset.components}
        # Each is the name of a listed column, and an axis; or only one of those.
        self._parts: list[tuple[str | None, ColumnAxis | None]] = []
        self.described: list[dict[str, Any]] = []
        for at in dict.fromkeys([*positions, *sorted(dataset.components)]):
            name = names[at] if at < len(names) and names[at] not in state.plan.companions else None
            axis = _axis(dataset.variable(at), points) if at in drawn and (name or at in dataset.components) else None
            if axis and at in dataset.components:
                self._parts.append((None, axis))
                self.described.append(_described(axis))
                axis = None
            if name:
                self._parts.append((name, axis))
                self.described.append(
                    {"name": shown(name, _LONGEST_CELL), "key": name}
                    | (_described(axis) | _ground(dataset, at) if axis else {})
                )
        self._label = _axis(dataset.target_variable(), points)
        verb = "is labeled" if dataset.numbers is None else f"has {shown(self._label.variable.name)}"
        self.label = _described(self._label) | {"verb": verb}

    def cells(self, positions: Ints) -> dict[str, Any]:
        labels, table = self.state.labels(positions).to_list(), self.state.table.take(positions)
        labels = [format_number(value, 0) for value in labels] if self.state.classes is None else labels
        return {
            "label": _cells(labels, self._label, positions),
            "columns": [
                _cells(table.cells[name].to_list() if name else None, axis, positions) for name, axis in self._parts
            ],
        }


def _cells(written: list[Any] | None, axis: ColumnAxis | None, positions: Ints) -> dict[str, Any]:
    """Each distinct cell is written once, with its center as a fraction of the axis."""
    column: dict[str, Any] = {"cells": list(range(len(positions)))}
    if written is not None:
        texts, firsts, codes = np.unique(page_texts(written), return_index=True, return_inverse=True)
        column, positions = {"cells": codes.tolist(), "texts": texts.tolist()}, positions[firsts]
    if axis:
        column["centers"] = np.nan_to_num(axis.fractions(axis.variable.values[positions]), nan=-1).round(5).tolist()
    return column


def _axis(variable: Variable, points: Ints) -> ColumnAxis:
    distinct = len(np.unique(variable.values[points]))
    return fit_axis(variable, distinct <= min(_STEPPED, len(points) / 3), marked=variable.values[points])


def _described(axis: ColumnAxis) -> dict[str, Any]:
    """Its spreads, lane and ticks are fractions of the axis."""
    start, length = axis.limits[0], np.ptp(axis.limits)
    return {
        "name": shown(axis.variable.name, _LONGEST_CELL),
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
