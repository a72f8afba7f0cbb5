"""How the plot lays each column along an axis, and the marker of each class."""

from typing import Any

import numpy as np

from nearkin.plot.axis import ColumnAxis
from nearkin.plot.data import PlotData, Variable
from nearkin.plot.plane import Plane, fit_axis, longitude_scale
from nearkin.plot.series import marker_path
from nearkin.report.topic import Topic

# Each has ticks of its own.
ZOOMS = 1, 2, 4, 8, 16, 32
_TICKS_IN_VIEW = 7
# A column of numbers with no more distinct values than this has its points spread.
_STEPPED = 30
_PATH_LETTERS = {1: "M", 2: "L", 4: "C"}


def axis_of(variable: Variable) -> dict[str, Any]:
    """In the column's own units. Blanks stand in a `lane` at the start, and equal values are spread over a `step`."""
    values = variable.values
    is_piled = len(np.unique(values)) <= min(_STEPPED, len(values) / 3)
    axis = fit_axis(variable, is_piled, marked=values)
    start, end = axis.limits
    return {"start": start, "end": end, "lane": axis.lane, "step": axis.step, "ticks": _ticks(axis)}


def _ticks(axis: ColumnAxis) -> list[list[tuple[float, str]]]:
    by_zoom = (axis.ticks(_TICKS_IN_VIEW * zoom) for zoom in ZOOMS)
    return [list(ticks.items()) for ticks in by_zoom]


def ground_of(dataset: PlotData, position: int) -> dict[str, Any]:
    """For half of a place, which place it is, and how long its degree is on the ground."""
    for latitude, longitude in dataset.places.items():
        if position == latitude:
            return {"place": latitude, "degree": 1}
        if position == longitude:
            return {"place": latitude, "degree": longitude_scale(fit_axis(dataset.variable(latitude), False))}
    return {}


def series_of(plane: Plane, topic: Topic) -> list[dict[str, Any]]:
    """One for each class or band of numbers, and a last one for rows with no label."""
    names = [*map(topic.with_units, plane.names[:-1]), f"no {topic.name}"]
    return [
        {"name": name, "color": style.color, "isHollow": style.hollow, "path": _outline(style.marker)}
        for name, style in zip(names, plane.styles, strict=True)
    ]


def _outline(marker: str) -> str:
    """A marker as an SVG path, whose y runs downward."""
    steps = []
    for corners, code in marker_path(marker).iter_segments(simplify=False):
        points = " ".join(f"{x:.3f},{-y:.3f}" for x, y in corners.reshape(-1, 2))
        steps.append(_PATH_LETTERS[int(code)] + points if code in _PATH_LETTERS else "Z")
    return "".join(steps)
