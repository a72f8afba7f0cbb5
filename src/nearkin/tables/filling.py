"""Putting answers into a table's empty labels, with every other cell left as it was."""

from dataclasses import replace

import numpy as np
import polars as pl

from nearkin.tables.files.frames import Percentage, as_written
from nearkin.tables.parsing.spellings import as_text, is_text
from nearkin.tables.schema.plan import Plan
from nearkin.tables.table import Table, column_of


def fill_labels(table: Table, plan: Plan, answers: pl.Series) -> Table:
    """`table`, as `read_labeled` gave it, with its label replaced in each row where `answers` is not null.

    The answers are written as the column's other cells are: in their type, or with their decimal mark and unit.
    """
    assert plan.label is not None
    cells, answers, originals = column_of(table.cells, plan.label), answers.alias(""), dict(table.originals)
    rows = np.flatnonzero(answers.is_not_null().to_numpy())
    values = answers.gather(rows).to_list()
    if plan.target and is_text(cells.dtype):
        mark, unit = plan.target.decimal or ".", plan.target.unit
        texts = [f"{as_written(value)}".replace(".", mark) + unit for value in values]
        values = [
            Percentage(value / 100) if unit == "%" else text if unit else value
            for value, text in zip(values, texts, strict=True)
        ]
        filled = as_text(cells).clone().scatter(rows, texts)
    elif plan.target and cells.dtype == pl.Duration:
        filled = cells.clone().scatter(
            rows, (answers.gather(rows) * 86_400_000).cast(pl.Int64).cast(pl.Duration("ms")).cast(cells.dtype)
        )
    elif plan.target:
        filled = cells.cast(pl.Float64).clone().scatter(rows, values)
    else:  # a copy of a cell that holds the class, whatever its type
        sources = {(text or "").strip(): row for row, text in enumerate(as_text(cells).to_list())}
        order = np.arange(len(cells))
        order[rows] = [sources[text.strip()] for text in as_text(answers.gather(rows)).to_list()]
        filled = cells.gather(order)
        values = [originals[plan.label][row] for row in order[rows]] if plan.label in originals else []
    if plan.label in originals:
        changed = dict(zip(rows.tolist(), values, strict=True))
        originals[plan.label] = [changed.get(row, value) for row, value in enumerate(originals[plan.label])]
    return replace(table, cells=pl.DataFrame(table.cells.to_dict() | {plan.label: filled}), originals=originals)
