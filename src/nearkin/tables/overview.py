"""How each column of a training table was read, for its owner to check before anything is tuned."""

from datetime import datetime
from typing import Any

import numpy as np
import polars as pl

from nearkin.display.pages import brief
from nearkin.runtime.arrays import Floats
from nearkin.tables.parsing.dates import to_timedelta
from nearkin.tables.parsing.spellings import as_text, is_comparable
from nearkin.tables.schema.column import Column
from nearkin.tables.table import column_of
from nearkin.tables.training import Training

_SCHEMA = {"column": pl.String, "read_as": pl.String, "example": pl.String, "value": pl.String, "missing": pl.Int64}
_ROWS_FOR_AN_EXAMPLE = 1000


def overview(training: Training) -> pl.DataFrame:
    """A line for each column: what it was read as, a cell as written and as read, and how many cells are missing."""
    plan, lines = training.plan, []
    compared = list(zip(plan.columns, training.features.T, strict=True))
    if plan.target and training.targets is not None:
        compared.append((plan.target, training.targets))
    for name in plan.header:
        cells = column_of(training.table.cells, name).head(_ROWS_FOR_AN_EXAMPLE)
        texts = [text or "" for text in as_text(cells)] if is_comparable(cells.dtype) else [""] * len(cells)
        own = [(column, values) for column, values in compared if name in (column.name, column.part_of)]
        for column, values in own:
            source = own[0][0]
            row = _example_row(column, texts, values[: len(texts)])
            read_as = _read_as(column, source, is_target=column is plan.target)
            lines.append((column.name, read_as, brief(texts[row]), _value(column, values[row]), np.isnan(values).sum()))
        if not own:
            roles = {plan.label: "label", plan.id: "id", plan.group: "group"}
            role = f"set aside: {plan.set_aside[name]}" if name in plan.set_aside else roles.get(name, "ignored")
            lines.append((name, role, brief(next(filter(None, texts), "")), None, None))
    return pl.DataFrame(lines, _SCHEMA, orient="row")


def _read_as(column: Column, source: Column, *, is_target: bool) -> str:
    """A feature's kind, and any currency and unit. `source` is the column that it is read from."""
    kind: str = column.kind
    if is_target:
        kind = "target"
    elif column.duration:
        kind = "duration"
    if column.kind != "number" or source.notation is None:
        return kind
    slot = source.notation.slots[column.slot]
    unit = " ".join(slot.template.replace("{}", " ").split()) or slot.unit
    return f"{kind} ({unit})" if unit else kind


def _example_row(column: Column, texts: list[str], values: Floats) -> int:
    """Of the cells that have a value, the longest number or date, which is the likeliest to be misread."""
    if column.part_of and column.kind == "category":
        return int(np.nan_to_num(values, nan=-1).argmax())
    lengths = np.array(list(map(len, texts))) if column.written_as in ("number", "date") else np.ones(len(texts))
    return int(np.where(np.isnan(values), -1, lengths).argmax())


def _value(column: Column, value: Any) -> str | None:
    if np.isnan(value) or column.is_wide:
        return None
    if column.kind == "category":
        return column.categories[int(value)].removeprefix("# ")
    if column.kind == "date":
        return str(datetime(1970, 1, 1) + to_timedelta(value)).removesuffix(" 00:00:00")
    return str(bool(value)).lower() if column.kind == "boolean" else f"{value:.12g}"
