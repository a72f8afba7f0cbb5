"""Gather the results and the figures, and fill in the template."""

from base64 import b64encode
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text

from nearkin import __version__, plot
from nearkin.display.messages import counted
from nearkin.display.numbers import format_number
from nearkin.display.pages import FIRST_ROW, Heading, percent_or_dash, printable
from nearkin.model import ClassEvaluation, Model, State
from nearkin.plot import canvas
from nearkin.plot.adapters import ModelData
from nearkin.plot.plane import Plane
from nearkin.plot.scores import ConfusionTable
from nearkin.report.explorer import Explorer
from nearkin.runtime.threads import limit_threads

_SUSPECTS = 20
# About the width of a phone, where the smallest text then takes 10 pixels.
_FIGURE_INCHES = 3.8, 3.4


class _Image(NamedTuple):
    address: str
    caption: str


class _ColumnUse(NamedTuple):
    """What became of a column of the table. Only one that is compared has the last two."""

    name: str
    use: str
    missing: int | None
    effect: float | None


def render(model: Model, test: Any = None) -> str:
    """The report as HTML that needs no other file. `test` is a labeled table to score on, as for `evaluate`."""
    return page(model, test, live=False)[0]


def page(model: Model, test: Any, *, live: bool) -> tuple[str, Explorer]:
    """The page, and the source of any further rows that a `live` one asks for."""
    state, evaluation, audit = model.state, model.evaluate(test), model.audit()
    plane = Plane.of(ModelData(state).dataset, None, None)
    x, y = plane.columns
    figures = {}
    if x not in plane.dataset.components and y not in plane.dataset.components:
        figures["regions"] = _image(lambda ax: plot.regions(model, x=x, y=y, ax=ax), legend=False)
    if model.settings.accuracy_by_k or model.settings.error_by_k:
        figures["k"] = _image(partial(plot.accuracy_by_k, model))
    if not isinstance(evaluation, ClassEvaluation):
        figures["estimates"] = _image(partial(plot.estimates, evaluation))
    elif evaluation.probabilities is not None and len(evaluation.classes) > 1:
        figures["calibration"] = _image(partial(plot.calibration, evaluation))
        figures["precision_recall"] = _image(partial(plot.precision_recall, evaluation))
    with limit_threads(model.threads):
        explorer = Explorer(state, plane, state.positions(audit.listed["row"].head(_SUSPECTS)), live=live)
    template = _environment().get_template("report.html")
    html = template.render(
        state=state,
        name=Path(state.table.name).name,
        columns=_columns(state, evaluation.column_effects),
        largest=max(evaluation.column_effects.values()) or 1,
        evaluation=evaluation,
        confusion=ConfusionTable.of(evaluation) if isinstance(evaluation, ClassEvaluation) else None,
        audit=audit.page(FIRST_ROW, _SUSPECTS),
        figures=figures,
        explorer=explorer.data,
        version=__version__,
    )
    return html, explorer


def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("nearkin.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "text": printable,
        "counted": counted,
        "percent": percent_or_dash,
        "figure": lambda value: format_number(value, value),
    }
    environment.tests |= {"heading": lambda part: isinstance(part, Heading)}
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment


def _image(draw: Callable[[Axes], Any], *, legend: bool = True) -> _Image:
    """Draw a figure, and move its footnote out of it, to where the page can wrap it."""
    ax = Figure(_FIGURE_INCHES, layout="constrained").add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    draw(ax)
    if not legend and (drawn := ax.get_legend()):
        drawn.remove()
    caption = ""
    for text in ax.findobj(Text):
        if text.get_gid() == canvas.FOOTNOTE:
            caption = text.get_text()
            text.remove()
    # In an <img>, nothing that a figure holds can act on the page.
    return _Image("data:image/svg+xml;base64," + b64encode(canvas.render(ax, "svg", 250)).decode(), caption)


def _columns(state: State, effects: dict[str, float]) -> list[_ColumnUse]:
    plan = state.plan
    effects = effects | {
        column.name: effects[f"{column.name} and {column.longitude}"] for column in plan.columns if column.longitude
    }
    uses = dict.fromkeys(plan.header, "left out")
    uses |= {name: f"set aside: {reason}" for name, reason in plan.set_aside.items()}
    roles = {plan.group: "the group", plan.time: "the time", plan.id: "the id"}
    roles[plan.label] = "the target" if state.classes is None else "the label"
    uses |= {name: role for name, role in roles.items() if name is not None}
    for column in plan.columns:
        uses[column.name] = f"category ({len(column.categories):,} values)" if column.categories else column.kind
    missing = dict(zip(plan.names, np.isnan(state.data.features.values).sum(axis=0).tolist(), strict=True))
    return [_ColumnUse(name, use, missing.get(name), effects.get(name)) for name, use in uses.items()]
