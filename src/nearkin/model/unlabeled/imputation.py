"""The result of filling a table's gaps, and how it reads."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from nearkin.display.messages import counted, quoted
from nearkin.display.numbers import format_number
from nearkin.display.pages import Grid, Heading, Page, Readable, brief, percent
from nearkin.encode import Features
from nearkin.model.pandas_frames import Frame, Origin, as_given, to_pandas, with_cells
from nearkin.model.unlabeled.column_filler import ColumnFiller
from nearkin.model.unlabeled.fill_kinds import FillKind
from nearkin.tables import Table

_COLUMNS_SHOWN = 6


@dataclass(frozen=True, eq=False, repr=False)
class Imputation(Readable):
    """A table with its gaps filled, and how that was done. It prints as a summary.

    Attributes
    ----------
    table : DataFrame
    cells : DataFrame
        A line for each filled cell: `row`, `column`, `value` as text, and a category's `confidence`, or a number's
        `low` and `high`, which hold the truth nine times in ten.
    scores : DataFrame
        A line for each `column`: how many cells were `filled`; the `error` on cells that were hidden from the model,
        with what the gaps' rows lack hidden too, as a share that was wrong or a mean absolute error; the `guess_error`
        of its typical value; and whether it is `useful`.
    notes : tuple of str

    Examples
    --------
    >>> import nearkin
    >>> result = nearkin.impute("examples/penguins.csv", details=True)
    >>> len(result.cells), result.explain(8, "sex").columns[:3]
    (19, ['row', 'share', 'sex'])
    """

    filled: Table
    filled_cells: pl.DataFrame
    column_scores: pl.DataFrame
    """`table`, `cells` and `scores`, whatever kind of table was given."""
    notes: tuple[str, ...]
    _features: Features
    _fillers: dict[str, ColumnFiller]
    _given: Any = None
    _source_origin: Origin | None = None
    """The table that was filled and the rows of the source, where those were pandas frames."""

    @cached_property
    def table(self) -> Frame:
        if self._given is None:
            return self.filled.cells
        rows, names = self.filled_cells["row"].to_numpy(), self.filled_cells["column"]
        by_position = {
            self.filled.cells.get_column_index(name): rows[(names == name).to_numpy()] for name in set(names)
        }
        return with_cells(self._given, self.filled.cells, by_position)

    @cached_property
    def cells(self) -> Frame:
        return as_given(self.filled_cells, Origin.of(self._given), self.filled_cells["row"])

    @cached_property
    def scores(self) -> Frame:
        return self.column_scores if self._given is None else to_pandas(self.column_scores)

    def explain(self, row: int, column: str | int) -> Frame:
        """The rows behind one filled cell, heaviest first: `row` in the source, `share` of the vote, and cells."""
        name = self.filled.find(column)
        if self.filled_cells.filter(pl.col("row") == row, pl.col("column") == name).is_empty():
            raise ValueError(f"that row's cell of {quoted(name)} was not filled in")
        filler = self._fillers[name]
        model, plan = filler.model, filler.source.plan
        subject = filler.with_wordings(self._features.take(self.filled.rows == row))
        voters = model.predictor.explain(model.subjects(subject)).voters
        order = np.argsort(-voters.weights, kind="stable")
        rows = filler.source.table.take(model.rows[voters.rows[order]])
        weights = model.predictor.settings.space.column_weights[: len(model.inputs)]
        heaviest = [plan.columns[model.inputs[at]] for at in np.argsort(-weights, kind="stable")]
        shown = {"row": rows.rows, "share": voters.weights[order] / voters.totals[0]}
        for own in list(dict.fromkeys(each.part_of or each.name for each in (filler.column, *heaviest)))[
            :_COLUMNS_SHOWN
        ]:
            shown[f"{own} (cell)" if own in shown else own] = rows.cells[own]
        return as_given(pl.DataFrame(shown), self._source_origin, rows.rows)

    def page(self) -> Page:
        rows = [
            [brief(name), f"{count:,}", self._error(name, ours), self._error(name, guess)]
            for name, count, ours, guess, _ in self.column_scores.rows()
        ]
        grid = Grid(["column", "filled", "on cells that were hidden", "a guess of the typical value"], rows)
        return [Heading(f"Filled {counted(len(self.filled_cells), 'cell')}."), *([grid] if rows else []), *self.notes]

    def _error(self, name: str, value: float | None) -> str:
        filler = self._fillers[name]
        if value is None:
            return "-"
        if filler.kind == FillKind.VOTE:
            return f"wrong in {percent(value)}"
        unit = " days" if filler.column.kind == "date" or filler.column.duration else ""
        return f"off by {format_number(value, value)}{unit}"
