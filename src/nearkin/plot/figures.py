"""The figures that lay rows out on two columns."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from nearkin.model import Model
from nearkin.plot.adapters import adapt
from nearkin.plot.canvas import footnote, heading, prepare
from nearkin.plot.data import ColumnKey, drawable, read_dataset
from nearkin.plot.plane import Plane
from nearkin.plot.shading import shade
from nearkin.plot.voters import draw_vote, locate, needs_zoom, outcome


def scatter(
    data: Any,
    labels: Any = None,
    x: ColumnKey | None = 0,
    y: ColumnKey | None = 1,
    ax: Axes | None = None,
    *,
    target: Any = None,
) -> Axes:
    """Draw two columns of `data`, one series for each class.

    Parameters
    ----------
    data : rows, 2-D array, pandas or Polars frame, dict of columns, or Model
    labels : sequence or str, optional
        One for each row, or the name of a column.
    x, y : int or str, optional
        Columns, by position or name. One that is None is chosen to separate the classes best.
    ax : matplotlib Axes, optional
        By default, those of a new figure. They are returned.
    target : sequence or str, optional
        In place of `labels`, a number by which to color the rows.

    Examples
    --------
    >>> ax = scatter([(1.0, 0.9), (0.8, 1.0), (0.0, 0.1)], ["A", "A", "B"])
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['A', 'B']
    """
    if labels is not None and target is not None:
        raise ValueError("give labels or a target, not both")
    given = labels if target is None else target
    if isinstance(data, Model):
        adapter = adapt(data, None, given)
        dataset = adapter.dataset
        x, y = adapter.column(x), adapter.column(y)
        if y == 1 and len(dataset.names) == 1:
            y = None  # a lone column is drawn against the label
    else:
        dataset = read_dataset(data, given, numeric=None if target is None else True)
    if (x, y) == (0, 1) and dataset.places.get(0) == 1:
        x, y = 1, 0  # longitude goes across
    plane = Plane.of(dataset, x, y)
    ax = prepare(ax)
    plane.draw(ax)
    footnote(ax, plane.notes())
    return ax


def regions(
    model: Any,
    data: Any = None,
    labels: Any = None,
    *,
    x: ColumnKey | None = None,
    y: ColumnKey | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the training rows over what the model predicts at each spot, shaded by its confidence.

    At each spot, the columns that are not drawn take the values that are typical of the rows nearby.

    Parameters
    ----------
    model : Model, or a fitted estimator
    data, labels : optional
        Unless `model` is a table model, the rows and labels that it was fitted on.
    x, y : int or str, optional
        Columns, by position or name. One that is None is chosen to separate the classes best.
    ax : matplotlib Axes, optional
        By default, those of a new figure. They are returned.

    Examples
    --------
    >>> import nearkin
    >>> model = nearkin.fit("examples/penguins.csv", label="species")
    >>> regions(model, x="bill_length_mm", y="bill_depth_mm").figure.savefig("regions.png")
    """
    adapter = adapt(model, data, labels)
    plane = Plane.of(adapter.dataset, adapter.column(x), adapter.column(y), avoid=adapter.dataset.components)
    ax = prepare(ax)
    notes = shade(ax, plane, adapter)
    plane.draw(ax)
    footnote(ax, notes + plane.notes())
    return ax


def verdict(
    model: Any,
    subject: Any,
    data: Any = None,
    labels: Any = None,
    *,
    x: ColumnKey | None = None,
    y: ColumnKey | None = None,
    regions: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """Draw one subject among the training rows, with a line to each voter, and the tally.

    Parameters
    ----------
    model : Model, a fitted estimator of ours, or the result of `nearkin.classify`
    subject : row or Explanation
    data, labels : optional
        Unless `model` is a table model, the rows and labels that it was fitted on.
    x, y : int or str, optional
        Columns, by position or name. One that is None is chosen to separate the classes best.
    regions : bool, default=False
        Shade the plane as `regions` does, with the columns that are not drawn held at the subject's values.
    ax : matplotlib Axes, optional
        By default, those of a new figure. They are returned.

    Examples
    --------
    >>> import nearkin
    >>> model = nearkin.fit("examples/penguins.csv", label="species")
    >>> verdict(model, {"bill_length_mm": 47, "flipper_length_mm": 220}).figure.savefig("verdict.png")
    """
    adapter = adapt(model, data, labels)
    case = adapter.case(subject)
    variables = map(adapter.dataset.variable, range(len(case.subject)))
    marked = np.vstack([drawable(case.subject), np.column_stack([each.values[case.voters] for each in variables])])
    avoid = adapter.dataset.components if regions else ()
    plane = Plane.of(adapter.dataset, adapter.column(x), adapter.column(y), marked, avoid)
    points = locate(plane, case)
    zoomed = needs_zoom(plane, points)
    if zoomed:
        plane = plane.around(points)
    ax = prepare(ax)
    shading_notes = shade(ax, plane, adapter, case) if regions else []
    plane.draw(ax, points)
    notes = draw_vote(ax, plane, case, points)
    if zoomed:
        notes.append("The view is zoomed in on them.")
    heading(ax, *outcome(case.result, adapter.dataset.label))
    footnote(ax, notes + shading_notes + plane.notes())
    return ax
