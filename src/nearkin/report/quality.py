"""What the template needs for "How good is it?", besides the evaluation itself: figures, and the columns' fates."""

from base64 import b64encode
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text

from nearkin import plot
from nearkin.model import ClassEvaluation, Evaluation, Model, State
from nearkin.plot import canvas

# About the width of a phone, where the smallest text then takes 10 pixels.
_FIGURE_INCHES = 3.8, 3.4
_DOTS_AN_INCH = 250


class Image(NamedTuple):
    address: str
    caption: str


class ColumnUse(NamedTuple):
    """What became of a column of the table. Only for one that is compared are the blanks counted."""

    name: str
    use: str
    blanks: int | None


def figures_of(model: Model, evaluation: Evaluation) -> dict[str, Image]:
    figures = {}
    if model.settings.accuracy_by_k or model.settings.error_by_k:
        figures["k"] = _image(partial(plot.accuracy_by_k, model))
    if not isinstance(evaluation, ClassEvaluation):
        figures["estimates"] = _image(partial(plot.estimates, evaluation))
    elif evaluation.probabilities is not None and len(evaluation.classes) > 1:
        figures["calibration"] = _image(partial(plot.calibration, evaluation))
        figures["precision_recall"] = _image(partial(plot.precision_recall, evaluation))
    return figures


def _image(draw: Callable[[Axes], Any]) -> Image:
    """Draw a figure, and move its footnote out of it, to where the page can wrap it."""
    ax = Figure(_FIGURE_INCHES, layout="constrained").add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    draw(ax)
    ax.set_title(" ", loc="left")  # the page has its own, and a legend may need the room
    caption = ""
    for text in ax.findobj(Text):
        if text.get_gid() == canvas.FOOTNOTE:
            caption = text.get_text()
            text.remove()
    # In an <img>, nothing that a figure holds can act on the page.
    return Image("data:image/svg+xml;base64," + b64encode(canvas.render(ax, "svg", _DOTS_AN_INCH)).decode(), caption)


def column_uses(state: State) -> list[ColumnUse]:
    plan = state.plan
    uses = dict.fromkeys(plan.header, "left out")
    uses |= {name: f"set aside: {reason}" for name, reason in plan.set_aside.items()}
    roles = {plan.group: "the group", plan.time: "the time", plan.id: "the id", plan.label: "what is predicted"}
    uses |= {name: role for name, role in roles.items() if name is not None}
    for column in plan.columns:
        if not column.part_of:
            uses[column.name] = f"category ({len(column.categories):,} values)" if column.categories else column.kind
    blanks = dict(zip(plan.names, np.isnan(state.data.features.values).sum(axis=0).tolist(), strict=True))
    return [ColumnUse(name, use, blanks.get(name)) for name, use in uses.items()]
