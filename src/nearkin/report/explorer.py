"""The data behind the page's scatterplot: some rows, and the verdict on each."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np

from nearkin.display.numbers import format_number
from nearkin.display.pages import FIRST_ROW, printable
from nearkin.model import State, explain_training_rows
from nearkin.plot.canvas import shown
from nearkin.plot.data import sample_rows
from nearkin.plot.plane import FEW_POINTS, Plane
from nearkin.plot.series import marker_path, marker_width
from nearkin.report.columns import ZOOMS, page_column, page_columns, page_texts
from nearkin.runtime.arrays import Ints
from nearkin.runtime.threads import spans

# Points that can be clicked. A browser would slow down under many more.
_MOST_POINTS = 3000
# Fewer are shown until their data takes no more than this, so that the page can be sent by mail.
_MOST_BYTES = 3_000_000
# Ties can seat thousands of voters. The points have room for this many in all, within these bounds for each.
_VOTERS, _FEWEST_VOTERS, _MOST_VOTERS = 60_000, 20, 100
# The page lists as many as `explain` does, until it is asked for the rest.
_VOTERS_AT_FIRST = 15
# Voters' cells that are held at a time, and how many a voter itself is worth.
_EXPLAINED_CELLS, _CELLS_A_VOTER = 1 << 22, 20
# However small a class is, it gets about this much of an even share of the sample, or all its rows.
_LEAST_SHARE = 0.25
# So many rows of each class come first, so that a tiny one stays whole if the sample must shrink.
_TINY_CLASS = 30


def explorer_data(state: State, plane: Plane, wanted: Ints) -> dict[str, Any]:
    """The rows at the positions `wanted` are among those shown, even in a sample."""
    shuffled = _sample(plane.dataset.codes)
    points = np.concatenate([wanted, shuffled[~np.isin(shuffled, wanted)]])[:_MOST_POINTS]
    verdicts = list(_verdicts(state, points))
    fewest = max(len(wanted), FEW_POINTS)
    while True:
        data = _data(state, plane, points, verdicts)
        size = len(json.dumps(data, separators=(",", ":")))
        if size <= _MOST_BYTES or len(points) <= fewest:
            return data
        # Points share their voters, so the data shrinks more slowly than the sample does.
        kept = max(fewest, int(0.8 * len(points) * _MOST_BYTES / size))
        points, verdicts = points[:kept], verdicts[:kept]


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


def _data(state: State, plane: Plane, points: Ints, verdicts: list[dict[str, Any]]) -> dict[str, Any]:
    """Lists run over the points, and then over the voters that are not among them."""
    voters = state.positions({row for verdict in verdicts for row in verdict["voters"]})
    held = np.concatenate([points, np.setdiff1d(voters, points)])
    table, dataset = state.table.take(held), plane.dataset
    index = {row: at for at, row in enumerate(table.rows.tolist())}
    numeric = dataset.numbers is not None
    targets = [format_number(value, 0) if numeric else value for value in state.labels(held).to_list()]
    label = dataset.target_variable()
    # Rare classes are painted last. The bands of a number are mixed.
    sizes = np.bincount(dataset.codes, minlength=len(dataset.classes))
    layers = (np.argsort(np.argsort(-sizes, kind="stable")) * (not numeric)).tolist()
    return {
        "rows": (table.rows + FIRST_ROW).tolist(),
        "lastRow": int(state.table.rows.max()) + FIRST_ROW,
        "sampled": len(points) < len(dataset.codes),
        "ids": state.plan.id and page_texts(table.cells[state.plan.id].to_list()),
        "label": page_column(label, held, targets) | {"verb": f"has {shown(label.name)}" if numeric else "is labeled"},
        "codes": dataset.codes[held].tolist(),
        "series": [
            {"name": name, "color": style.color, "hollow": style.hollow, "path": _outline(style.marker), "layer": layer}
            for name, style, layer in zip(plane.names, plane.styles, layers, strict=False)
        ],
        "columns": list(page_columns(state, plane, held)),
        "markerWidth": round(marker_width(len(points)), 1),
        "votersAtFirst": _VOTERS_AT_FIRST,
        "mostZoom": ZOOMS[-1],
        "verdicts": [verdict | {"voters": [index[row] for row in verdict["voters"]]} for verdict in verdicts],
    }


def _verdicts(state: State, points: Ints) -> Iterator[dict[str, Any]]:
    """What `explain` says of each, with the voters that have most of the vote."""
    k, most = state.settings.k, max(_FEWEST_VOTERS, min(_VOTERS // len(points), _MOST_VOTERS))
    cells = (k + _MOST_VOTERS) * (len(state.plan.columns) + _CELLS_A_VOTER)
    for span in spans(len(points), 1 + _EXPLAINED_CELLS // cells):
        for verdict in explain_training_rows(state, points[span], most=k + _MOST_VOTERS):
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
