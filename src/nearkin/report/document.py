"""Gather the results and the figures, and fill in the template."""

from base64 import b64encode
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from nearkin import __version__, plot
from nearkin.model import Model
from nearkin.model.page import Grid, Heading, printable
from nearkin.model.summary import describe_settings
from nearkin.plot import canvas
from nearkin.plot.adapters import adapt
from nearkin.plot.plane import Plane
from nearkin.report.explorer import FIRST_ROW, explorer_data
from nearkin.tables.names import counted

_SUSPECTS = 20


def render(model: Model, test: Any = None) -> str:
    """The report as HTML that needs no other file. `test` is a labelled table to score on, as for `evaluate`."""
    evaluation, audit = model.evaluate(test), model.audit()
    plane = Plane.of(adapt(model, None, None).dataset, None, None)
    x, y = plane.columns
    weighted = len(set(model.column_weights.values())) > 1
    figures = {
        "regions": _image(lambda ax: plot.regions(model, x=x, y=y, ax=ax)),
        "confusion": _image(lambda ax: plot.confusion(evaluation, ax)),
        "weights": _image(lambda ax: plot.column_weights(model, ax)) if weighted else None,
        "k": _image(lambda ax: plot.accuracy_by_k(model, ax)) if model.settings.accuracy_by_k else None,
    }
    template = _environment().get_template("report.html")
    return template.render(
        model=model,
        name=Path(model.table.name).name,
        settings=describe_settings(model.settings),
        columns=_columns(model),
        evaluation=evaluation,
        audit=audit.page(FIRST_ROW, _SUSPECTS),
        figures=figures,
        explorer=explorer_data(model, plane, model.positions(audit.suspects["row"].head(_SUSPECTS))),
        version=__version__,
    )


def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("nearkin.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"text": printable, "counted": counted, "percent": _percent}
    environment.tests |= {"heading": lambda part: isinstance(part, Heading)}
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment


def _image(draw: Callable[[Any], Any]) -> str:
    """A figure as an address. In an <img>, nothing that it holds can act on the page."""
    return "data:image/svg+xml;base64," + b64encode(canvas.render(draw(canvas.offscreen()), "svg", 150)).decode()


def _columns(model: Model) -> Grid:
    """What became of each column of the table."""
    plan, weights = model.plan, model.column_weights
    uses = dict.fromkeys(plan.header, ("left out", "", ""))
    uses |= {name: (f"set aside: {reason}", "", "") for name, reason in plan.set_aside.items()}
    uses |= {name: (use, "", "") for name, use in ((plan.id, "the id"), (plan.label, "the label")) if name is not None}
    for column, missing in zip(plan.columns, np.isnan(model.features).sum(axis=0).tolist(), strict=True):
        kind = f"category ({len(column.categories):,} values)" if column.categories else column.kind
        uses[column.name] = kind, f"{missing:,}", f"{weights[column.name]:.2f}"
    return Grid(["column", "read as", "missing", "weight"], [[name, *use] for name, use in uses.items()])


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"
