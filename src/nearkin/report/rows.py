"""The rows that the page can speak of, with or without a label, and which of them it holds."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from nearkin.display.pages import FIRST_ROW
from nearkin.encode import Features
from nearkin.model import Explanation, Question, State, explain_in_bulk, explain_new
from nearkin.plot.data import sample_rows
from nearkin.runtime.arrays import Ints
from nearkin.runtime.threads import spans
from nearkin.tables import UNLABELED, Plan, Table, match_labels, read_labeled
from nearkin.tables.parsing.spellings import as_text
from nearkin.tables.table import column_of

# So many training rows are sought in the table that is said to be the model's.
_ROWS_CHECKED = 20
# Rows with no label that are explained at a time. Each lists all of its voters.
_EXPLAINED_AT_ONCE = 200
# In a sample, the rows with no label may take this share of the room, and those that look wrong this.
_UNLABELED_SHARE, _SUSPECT_SHARE = 0.5, 0.1
# However small a class is, it gets about this much of an even share of a sample, or all its rows.
_LEAST_SHARE = 0.25


class Rows:
    """A row's index counts through the training rows, as their positions do, and then through those with no label."""

    def __init__(self, state: State, source: Any) -> None:
        """`source` is the table that the model was fitted on, or None."""
        self.state = state
        self.labeled_count = len(state.table)
        if source is None:
            self._labeled = state.table
            self._unlabeled = state.table.take(np.empty(0, np.intp))
            self.unlabeled = self._unlabeled
            self.unlabeled_features = state.data.features.take(slice(0))
        else:
            self._labeled, self._unlabeled = _split(state, read_labeled(source, state.plan.label))
            self.unlabeled = _readable(state.plan, self._unlabeled)
            self.unlabeled_features = Features.read(state.plan, self.unlabeled)
        self.numbers: Ints = np.concatenate([state.table.rows, self.unlabeled.rows]) + FIRST_ROW
        """By which people know them."""
        self._texts: dict[str, pl.Series] = {}

    def __len__(self) -> int:
        return len(self.numbers)

    def texts(self, name: str) -> pl.Series:
        """The id or a compared column, as written, with "" for an empty cell."""
        if name not in self._texts:
            parts = [as_written(column_of(table.cells, name)) for table in (self._labeled, self._unlabeled)]
            self._texts[name] = pl.concat(parts, rechunk=True)
        return self._texts[name]

    @cached_property
    def ids(self) -> list[str]:
        """All are "" if the model has no id."""
        name = self.state.plan.id
        return [""] * len(self) if name is None else self.texts(name).to_list()

    @cached_property
    def index_of_id(self) -> dict[str, int]:
        """For the ids that only one row has."""
        found: dict[str, int | None] = {"": None}
        for index, text in enumerate(self.ids):
            found[text] = None if text in found else index
        return {text: index for text, index in found.items() if index is not None}

    def index_of_number(self, number: int) -> int | None:
        if not FIRST_ROW <= number <= int(self.numbers.max()):
            return None
        return next(iter(np.flatnonzero(self.numbers == number).tolist()), None)

    def identity(self, index: int) -> dict[str, Any]:
        """What the page calls a row, and whether an address can go by its id."""
        text = self.ids[index]
        return {"number": int(self.numbers[index]), "id": text, "isUnique": text in self.index_of_id}

    def held(self, most: int, suspects: Ints) -> Ints:
        """At most so many indices, in the table's order. A sample favors unlabeled rows, suspects and rare classes."""
        unlabeled = np.arange(self.labeled_count, len(self))
        indices: Ints = np.arange(len(self))
        if len(self) > most:
            ranked = np.concatenate(
                [
                    unlabeled[: int(_UNLABELED_SHARE * most)],
                    suspects[: int(_SUSPECT_SHARE * most)],
                    _stratified(self.state),
                    unlabeled,
                ]
            )
            firsts = np.unique(ranked, return_index=True)[1]
            indices = ranked[np.sort(firsts)[:most]]
        return indices[np.argsort(self.numbers[indices])]

    def explained(self, indices: Ints, question: Question) -> Iterator[tuple[int, Explanation]]:
        """Some rows' indices and explanations, in any order."""
        is_labeled = indices < self.labeled_count
        yield from explain_in_bulk(self.state, indices[is_labeled], question)
        others = indices[~is_labeled]
        for span in spans(len(others), _EXPLAINED_AT_ONCE):
            table = self.unlabeled.take(others[span] - self.labeled_count)
            yield from zip(others[span].tolist(), explain_new(self.state, table, question), strict=True)


def as_written(cells: pl.Series) -> pl.Series:
    """Cells of any type as text, with "" for an empty one. A moment has no more digits than it needs."""
    if cells.dtype.is_float():
        cells = cells.fill_nan(None)
    texts = as_text(cells).fill_null("")
    return texts.str.replace(r"( 00:00:00)?\.0+$", "") if cells.dtype == pl.Datetime else texts


def _split(state: State, table: Table) -> tuple[Table, Table]:
    """The rows of the model's own table that it learned from, and those that have no label."""
    plan = state.plan
    is_learned = np.isin(table.rows, state.table.rows)
    # A few rows by themselves might not show their decimal mark or their order of day and month.
    table = replace(table, conventions={column.name: column.convention for column in plan.columns})
    labeled = table.take(np.flatnonzero(is_learned))
    if not _is_training_table(state, labeled):
        raise ValueError(f"{table.name} is not the table that the model was fitted on")
    others = np.flatnonzero(~is_learned)
    if plan.label is not None and len(others):
        labels = state.read_labels(replace(table, conventions=None), None).gather(others)
        has_none = labels.is_nan() if state.classes is None else match_labels(labels, state.classes) == UNLABELED
        others = others[np.asarray(has_none)]
    return labeled, table.take(others)


def _is_training_table(state: State, table: Table) -> bool:
    plan = state.plan
    if len(table) != len(state.table) or not {*plan.own_names, plan.id} <= {*table.cells.columns, None}:
        return False
    checked = sample_rows(len(table), _ROWS_CHECKED)
    theirs, ours = Features.read(plan, table.take(checked)), state.data.features.take(checked)
    return np.array_equal(theirs.values, ours.values, equal_nan=True)


def _readable(plan: Plan, table: Table) -> Table:
    """With blanks for any cells that the model refuses, such as a latitude of 200, so that they stop no page."""
    if _can_be_read(plan, table):
        return table
    cells = table.cells.to_dict()
    for name in plan.own_names:
        alone = replace(table, cells=pl.DataFrame({name: cells[name]}), partial=True)
        if not _can_be_read(plan, alone):
            refused = [row for row in range(len(alone)) if not _can_be_read(plan, alone.take(np.array([row])))]
            cells[name] = cells[name].clone().scatter(refused, None)
    return replace(table, cells=pl.DataFrame(cells))


def _can_be_read(plan: Plan, table: Table) -> bool:
    try:
        Features.read(plan, table)
    except ValueError:
        return False
    return True


def _stratified(state: State) -> Ints:
    """Training rows in a random order, any start of which is a sample in which rare classes count more."""
    shuffled = sample_rows(len(state.table), len(state.table))
    if state.classes is None:
        return shuffled
    codes = state.data.target.strata
    sizes = np.bincount(codes)
    by_class = shuffled[np.argsort(codes[shuffled], kind="stable")]
    ranks_in_class = np.arange(len(codes)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    weights = np.maximum(sizes, _LEAST_SHARE * len(codes) / len(sizes))
    return by_class[np.argsort(ranks_in_class / weights[codes[by_class]], kind="stable")]
