"""The data behind the page's scatterplot: some rows, and the verdict on each."""

import json
from typing import Any

import numpy as np

from nearkin.display.pages import FIRST_ROW
from nearkin.model import State
from nearkin.plot.data import sample_rows
from nearkin.plot.plane import FEW_POINTS, Plane
from nearkin.plot.series import marker_path, marker_width
from nearkin.report.columns import ZOOMS, PageColumns, page_texts
from nearkin.report.verdicts import VOTERS_AT_FIRST, training_answers, verdicts_of
from nearkin.runtime.arrays import Ints
from nearkin.runtime.process import collection_paused

# Points that can be clicked. A browser would slow down under many more.
_MOST_POINTS = 3000
# Fewer are shown until their data takes no more than this, so that the page can be sent by mail.
_MOST_BYTES = 8_000_000
# However small a class is, it gets about this much of an even share of the sample, or all its rows.
_LEAST_SHARE = 0.25
# So many rows of each class come first, so that a tiny one stays whole if the sample must shrink.
_TINY_CLASS = 30


class Explorer:
    """The rows at the positions `wanted` are among those shown, even in a sample. A `live` page asks for more."""

    def __init__(self, state: State, plane: Plane, wanted: Ints, *, live: bool) -> None:
        self.state, self.plane, shuffled = state, plane, _sample(plane.dataset.codes)
        points = np.concatenate([wanted, shuffled[~np.isin(shuffled, wanted)]])[:_MOST_POINTS]
        self.columns = PageColumns(state, plane, points)
        with collection_paused():  # the voters are many small objects
            verdicts = [] if live else list(verdicts_of(state, points))
        fewest = max(len(wanted), FEW_POINTS)
        while True:
            self.data = self._data(points, verdicts) | {"live": live}
            size = len(json.dumps(self.data, separators=(",", ":")))
            if size <= _MOST_BYTES or len(points) <= fewest:
                break
            # Points share their voters, so the data shrinks more slowly than the sample does.
            kept = max(fewest, int(0.8 * len(points) * _MOST_BYTES / size))
            points, verdicts = points[:kept], verdicts[:kept]

    def rows(self, positions: Ints) -> dict[str, Any]:
        """Some training rows, as the page holds them."""
        state, table = self.state, self.state.table.take(positions)
        return {
            "rows": (table.rows + FIRST_ROW).tolist(),
            "ids": state.plan.id and page_texts(table.cells[state.plan.id].to_list()),
            "codes": self.plane.dataset.codes[positions].tolist(),
        } | self.columns.cells(positions)

    def _data(self, points: Ints, verdicts: list[dict[str, Any]]) -> dict[str, Any]:
        """Lists run over the points, and then over the voters that are not among them."""
        state, plane, dataset = self.state, self.plane, self.plane.dataset
        others = np.setdiff1d(state.positions({row for verdict in verdicts for row in verdict["voters"]}), points)
        held = np.concatenate([points, others])
        index = {row: at for at, row in enumerate(state.table.rows[held].tolist())}
        # Rare classes are painted last. The bands of a number are mixed.
        sizes = np.bincount(dataset.codes, minlength=len(dataset.classes))
        layers = (np.argsort(np.argsort(-sizes, kind="stable")) * (dataset.numbers is None)).tolist()
        rows = self.rows(held)
        return rows | {
            "label": rows["label"] | self.columns.label,
            "columns": [cells | column for cells, column in zip(rows["columns"], self.columns.described, strict=True)],
            "pointCount": len(points),
            "lastRow": int(state.table.rows.max()) + FIRST_ROW,
            "sampled": len(points) < len(dataset.codes),
            "series": [
                {
                    "name": name,
                    "color": style.color,
                    "hollow": style.hollow,
                    "path": _outline(style.marker),
                    "layer": layer,
                }
                for name, style, layer in zip(plane.names, plane.styles, layers, strict=False)
            ],
            "markerWidth": round(marker_width(len(points)), 1),
            "votersAtFirst": VOTERS_AT_FIRST,
            "mostZoom": ZOOMS[-1],
            "verdicts": [verdict | {"voters": [index[row] for row in verdict["voters"]]} for verdict in verdicts],
            "answers": page_texts(training_answers(state, others)),
        }


def _sample(codes: Ints) -> Ints:
    """Rows in a random order, any start of which is a sample stratified by class in which rare classes count more."""
    shuffled = sample_rows(len(codes), len(codes))
    sizes = np.bincount(codes)
    by_class = shuffled[np.argsort(codes[shuffled], kind="stable")]
    ranks = np.arange(len(codes)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    weights = np.maximum(sizes, _LEAST_SHARE * len(codes) / len(sizes))
    first = ranks < min(_TINY_CLASS, _MOST_POINTS // (2 * len(sizes)))
    keys = np.where(first, ranks - _TINY_CLASS, ranks / weights[codes[by_class]])
    return by_class[np.argsort(keys, kind="stable")[:_MOST_POINTS]]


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
