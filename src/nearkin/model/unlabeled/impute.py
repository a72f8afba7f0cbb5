"""Fill a table's missing cells, each column by a model of its own."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from nearkin.display.messages import listed
from nearkin.encode import Features
from nearkin.fitted import Options
from nearkin.model.predictor import Answers
from nearkin.model.unlabeled.column_filler import ColumnFiller
from nearkin.model.unlabeled.fill_kinds import FillKind
from nearkin.model.unlabeled.gap_model import KnownRows, Test
from nearkin.model.unlabeled.imputation import Imputation
from nearkin.model.unlabeled.rows import constant_columns, without_places
from nearkin.runtime.arrays import Flags, Ints
from nearkin.runtime.threads import run_all
from nearkin.tables import Table, Training
from nearkin.tables.filling import fill_gaps
from nearkin.tables.guesses import earlier_answers
from nearkin.tables.parsing.spellings import NO_QUANTITY, Spellings, as_text, is_comparable
from nearkin.tables.schema.finding import A_COUNTER, EMPTY
from nearkin.tables.table import column_of

_SCORES = {
    "column": pl.String,
    "filled": pl.Int64,
    "error": pl.Float64,
    "guess_error": pl.Float64,
    "useful": pl.Boolean,
}
_CELLS = {
    "row": pl.Int64,
    "column": pl.String,
    "value": pl.String,
    "confidence": pl.Float64,
    "low": pl.Float64,
    "high": pl.Float64,
}
_AN_ID = "an id or a phone number cannot be estimated"
_OUR_OWN = "they show which labels are your own. To fill a column anyway, name it in --use"
_NOT_COMPARED = "only numbers, dates, booleans and categories that are compared are filled"


def counters(source: Training) -> list[str]:
    """The columns that count the rows. A week's number is one, and can carry a trend, so they are worth comparing."""
    return [name for name, why in source.plan.set_aside.items() if why == A_COUNTER]


def columns_to_use(source: Training, new: Table | None) -> list[str]:
    """Those that were set aside, and that filling needs: counters, and constants that have gaps."""
    table = source.table if new is None else new
    found = source.plan.locate(table)
    constants = [name for name in constant_columns(source, table) if _is_empty(table, found[name]).any()]
    return [*constants, *(name for name in counters(source) if name in found)]


def impute(
    source: Training,
    new: Table | None,
    options: Options,
    *,
    leave_guesses: bool,
    vouched: Collection[str],
    ids: Collection[str],
) -> Imputation:
    """Columns in `vouched` are the user's own, even if they look like those that `predict` adds. `ids` stay empty."""
    plan, table = source.plan, source.table if new is None else new
    known = KnownRows(without_places(Features.of(source), source.features))
    features = known.features if new is None else without_places(Features.read(plan, new), plan.features(new))
    found = plan.locate(table)
    filling = _Filling(table, plan.for_writing(table), features, leave_guesses)
    left = _reasons_to_leave(source, table, [found.get(name, name) for name in vouched])
    to_fill: dict[str, tuple[Ints, ColumnFiller]] = {}
    for at, column in enumerate(plan.columns):
        name = found.get(column.name)
        if column.is_wide or column.part_of or name is None or name in left:
            continue
        gaps = np.flatnonzero(np.isnan(features.values[:, at]) & _is_empty(table, name))
        filler = ColumnFiller(source, known, at, options)
        if not len(gaps) or not len(filler.donors):
            continue
        if column.name in ids or filler.kind == FillKind.NONE:
            left[name] = _AN_ID
        else:
            to_fill[name] = gaps, filler
    estimates: dict[str, _Estimates] = {}
    run_all(lambda name: estimates.update({name: _Estimates.of(features, *to_fill[name])}), to_fill)
    for name in to_fill:
        filling.fill(name, estimates[name])
    unfilled = [name for name in found.values() if name not in to_fill]
    return filling.result(_notes(table, unfilled, left, filling))


class _Estimates(NamedTuple):
    """What a column's model makes of its gaps. No column's depend on another's."""

    gaps: Ints
    filler: ColumnFiller
    rows: Features
    test: Test
    answers: Answers

    @classmethod
    def of(cls, features: Features, gaps: Ints, filler: ColumnFiller) -> Self:
        filler = filler.fitted()
        rows = filler.with_wordings(features.take(gaps))
        return cls(gaps, filler, rows, filler.model.test(rows), filler.model.answer(rows))


class _Filling:
    """A table as its columns are filled in turn."""

    def __init__(self, table: Table, filled: Table, features: Features, leave_guesses: bool) -> None:
        self.table, self.filled, self.features, self.leave_guesses = table, filled, features, leave_guesses
        self.fillers: dict[str, ColumnFiller] = {}
        self.cells = [pl.DataFrame(schema=_CELLS)]
        self.scores: list[tuple[Any, ...]] = []

    def fill(self, name: str, estimates: _Estimates) -> None:
        gaps, filler, rows, test, answers = estimates
        answered = np.flatnonzero((answers.nearest < np.inf) & (test.is_useful or not self.leave_guesses))
        self.fillers[name] = filler
        self.scores.append((name, len(answered), test.error, test.guess_error, test.is_useful))
        if not len(answered):
            return
        column, source, gaps = filler.column, filler.source, gaps[answered]
        mark = (self.table.conventions or {}).get(column.name) or column.decimal or source.plan.decimal
        number = replace(column, decimal=mark)
        given = filler.cells(rows, answers, number).gather(answered)
        self.filled = fill_gaps(
            self.filled,
            name,
            gaps,
            given,
            number if filler.kind == FillKind.ESTIMATE else None,
            filler.examples,
            is_typed=source.table.separator is None,
        )
        written = as_text(column_of(self.filled.cells, name).gather(gaps))
        listed = {"row": self.table.rows[gaps], "column": name, "value": written}
        for part in ("confidence", "low", "high"):
            values = getattr(answers, part)
            is_told = values is not None and (part == "confidence" or column.written_as == "number")
            listed[part] = values[answered] if is_told else None
        self.cells.append(pl.DataFrame(listed, _CELLS))

    def result(self, notes: list[str]) -> Imputation:
        cells = pl.concat(self.cells).sort("row", maintain_order=True)
        scores = pl.DataFrame(self.scores, _SCORES, orient="row")
        return Imputation(self.filled, cells, scores, tuple(notes), self.features, self.fillers)


def _reasons_to_leave(source: Training, table: Table, vouched: list[str]) -> dict[str, str]:
    """By column of `table`."""
    found = source.plan.locate(table)
    empty = [found[name] for name, why in source.plan.set_aside.items() if why == EMPTY and name in found]
    # No label is named, but one that was filled in would be among the fullest columns.
    fullest = min(table.cells, key=lambda cells: (not is_comparable(cells.dtype), cells.null_count())).name
    added = earlier_answers(table, fullest, False, vouched).columns
    return dict.fromkeys(empty, f"{source.table.name} has no value there to learn from") | dict.fromkeys(
        added, _OUR_OWN
    )


def _notes(table: Table, unfilled: list[str], reasons: dict[str, str], filling: _Filling) -> list[str]:
    by_reason: dict[str, list[str]] = {}
    for name in dict.fromkeys(unfilled):
        if _is_empty(table, name).any():
            by_reason.setdefault(reasons.get(name, _NOT_COMPARED), []).append(name)
    if not by_reason and not filling.scores:
        return [f"{table.name} has no missing cell, so it is unchanged."]
    return [f"Left the gaps in {listed(names)}: {reason}." for reason, names in by_reason.items()]


def _is_empty(table: Table, name: str) -> Flags:
    """A stray word is missing to a model, but it is the user's cell, and so is a formula."""
    if not is_comparable((cells := column_of(table.cells, name)).dtype):
        return cells.is_null().to_numpy()
    if cells.dtype.is_numeric():
        return np.isnan(cells.cast(pl.Float64).to_numpy()) & ~table.formulas(name)
    spellings = Spellings(cells)
    is_missing = np.array([text in NO_QUANTITY for text in spellings.normalized], bool)
    return is_missing[spellings.codes] & ~table.formulas(name)
