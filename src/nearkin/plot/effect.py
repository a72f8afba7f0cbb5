"""One column's effect on the answer, against its value."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from nearkin.display.messages import quoted
from nearkin.display.numbers import tick_label
from nearkin.model import Model, Question, training_effects
from nearkin.plot.adapters import adapt
from nearkin.plot.axis import ColumnAxis
from nearkin.plot.canvas import SIZE, extent, footnote, heading, prepare, shown
from nearkin.plot.palette import COLORS, REFERENCE
from nearkin.runtime.threads import limit_threads

# More dots would only hide each other.
_MOST_ROWS = 2000


def effects(model: Model, x: str, *, toward: Any = None, ax: Axes | None = None) -> Axes:
    """Draw how far one column moves the answer of each training row, against that row's cell.

    Parameters
    ----------
    model : Model
    x : str
        The column.
    toward : class, optional
        The class whose probability is meant. By default, the rarest.
    ax : matplotlib Axes, optional
        By default, those of a new figure. They are returned.

    Examples
    --------
    >>> import nearkin
    >>> model = nearkin.fit("examples/homes.csv", target="price")
    >>> effects(model, "area").figure.savefig("area.png")
    """
    adapter = adapt(model, None, None)
    model = getattr(model, "model_", model)  # a TableClassifier or TableRegressor
    name = str(adapter.column(x))
    state = model.state
    feature = adapter.dataset.names.index(name)
    if state.plan.columns[feature].is_wide:
        raise ValueError(f"{quoted(x)} is a text or an embedding, so it has no axis to draw its effect against")
    if toward is None and state.classes is not None:
        toward = state.class_list[np.bincount(state.data.target.values).argmin()]
    positions = state.predictor.order[:_MOST_ROWS]
    with limit_threads(model.threads):
        values = training_effects(state, positions, feature, Question.of(state, toward=toward).toward)

    variable = adapter.dataset.variable(feature)
    cells = variable.values[positions]
    is_drawn = ~np.isnan(values)
    step = float(variable.categories is not None)
    axis = ColumnAxis.covering(variable, cells[is_drawn], step=step, lane=bool(np.isnan(cells[is_drawn]).any()))
    heights = values if state.classes is None else 100 * values
    ax = prepare(ax, (SIZE[0], 4))
    ax.axhline(0, **REFERENCE)
    across = axis.jittered(cells[is_drawn], np.random.default_rng(0))
    ax.scatter(across, heights[is_drawn], s=10, color=COLORS[0], alpha=0.5, linewidths=0)
    ax.set_xlim(axis.limits)
    axis.mark(ax.xaxis, extent(ax)[0])
    ax.yaxis.set_major_formatter(lambda value, _: tick_label(value))
    ax.set_ylabel("effect" if state.classes is None else "effect in percentage points")
    moved = shown(state.label_name, 30) if state.classes is None else f"the chance of {shown(toward, 30)}"
    heading(ax, f"How {shown(name, 30)} moves {moved}")
    footnote(ax, ["Each dot is a training row. Its height is how far this cell moves its answer from the average one."])
    return ax
