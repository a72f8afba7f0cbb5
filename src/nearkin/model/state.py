"""The fitted state: a predictor, and the table whose names its answers are given in."""

import operator
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime, timezone
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from nearkin.data import Dataset
from nearkin.display.messages import IN_COMMAND, NotForStoring, counted, quoted
from nearkin.display.numbers import format_number
from nearkin.display.pages import FIRST_ROW, Heading, Page
from nearkin.encode import Block, Features
from nearkin.fitted import Options, Settings
from nearkin.model.cell_types import from_list, storable, to_list
from nearkin.model.pandas_frames import Origin
from nearkin.model.predictor import Predictor
from nearkin.runtime.arrays import Flags, Floats, Ints
from nearkin.tables import Plan, Table, read_targets
from nearkin.tables.files.frames import to_series
from nearkin.tables.guesses import earlier_answers
from nearkin.tables.table import column_of

# A coordinate past this may overflow once it is squared and added to others.
_HUGE = 1e150
_ROWS_NAMED = 8


def kept_columns(plan: Plan) -> list[str]:
    """Only what `explain` shows. A column that was ignored or set aside is no part of a model."""
    return plan.names if plan.id is None or plan.id in plan.names else [*plan.names, plan.id]


def shown_cells(plan: Plan, table: Table, features: Features) -> dict[str, pl.Series]:
    """The compared columns as written, but for an embedding, which is only described."""
    cells = plan.cells(table).to_dict()
    for at, vectors in features.wide.items():
        if features.kinds[at] == "embedding":
            described = pl.Series([f"[{counted(vectors.shape[1], 'number')}]", None])
            cells[plan.names[at]] = described.gather(np.isnan(features.values[:, at]).astype(np.intp))
    return cells


def kept_cells(plan: Plan, table: Table, features: Features) -> Table:
    """All that a model keeps of a table, which is no more of a text than is compared."""
    cells = shown_cells(plan, table, features)
    for column in plan.columns:
        if column.kind == "text" and column.length and cells[column.name].dtype == pl.String:
            texts = [text and text[: column.length] for text in cells[column.name]]
            cells[column.name] = pl.Series(texts, dtype=pl.String)
    if plan.id is not None and plan.id not in cells:
        cells[plan.id] = table.cells[plan.locate(table)[plan.id]]
    kept = pl.DataFrame({name: storable(column.alias("")) for name, column in cells.items()})
    return Table(kept, table.rows, table.name)


def left_out(causes: Mapping[str, Any]) -> list[str]:
    """A note for each cause, given how many rows it left out."""
    return [f"Left out {counted(int(rows), 'row')} with {cause}." for cause, rows in causes.items() if rows]


def name_rows(rows: Ints, ids: list[Any] | None, values: Floats) -> str:
    """By their ids, or else by their numbers as the caller counts them."""
    names = list(map(quoted, ids)) if ids else [f"row {row + (FIRST_ROW if IN_COMMAND.get() else 0)}" for row in rows]
    parts = [f"{name} ({format_number(value, 0)})" for name, value in zip(names[:_ROWS_NAMED], values, strict=False)]
    more = f" and {len(rows) - _ROWS_NAMED:,} more" if len(rows) > _ROWS_NAMED else ""
    return ", ".join(parts) + more


@dataclass(frozen=True, eq=False, repr=False)
class State:
    """All that a model holds. Evaluation, explanation, audit, storage and the figures work from this."""

    table: Table
    """The training rows: the `cells` of `kept_columns` as written, and `rows`, their positions in the table given."""
    plan: Plan
    classes: pl.Series | None
    """The label that each code stands for, or None if the target is a number."""
    notes: tuple[str, ...]
    """What was set aside or merged on reading, a line each."""
    options: Options
    predictor: Predictor
    balanced: bool = False
    """Whether the class weights were set to balance the classes, as that of a class added later then is."""
    next_row: int = 0
    """The first row number that has never been used, or 0 if an older format did not record it."""
    origin: Origin | None = None
    """If the table was a pandas frame, the rows' labels there. They may be private, so no file or pickle has them."""

    @property
    def stored_notes(self) -> tuple[str, ...]:
        return tuple(note for note in self.notes if not isinstance(note, NotForStoring))

    def __getstate__(self) -> dict[str, Any]:
        cells = {column.name: to_list(column.alias("")) for column in self.table.cells}
        classes = None if self.classes is None else to_list(self.classes)
        table = cells, self.table.rows, self.table.name
        return vars(self) | {"table": table, "classes": classes, "notes": self.stored_notes, "origin": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        cells, *rest = state["table"]
        table = Table(pl.DataFrame({name: from_list(*column) for name, column in cells.items()}), *rest)
        vars(self).update(state, table=table, classes=state["classes"] and from_list(*state["classes"]))

    @property
    def data(self) -> Dataset:
        return self.predictor.data

    @property
    def settings(self) -> Settings:
        return self.predictor.settings

    @property
    def column_weights(self) -> dict[str, float]:
        """How much each column counts, heaviest first."""
        weights = self.settings.space.column_weights.tolist()
        for latitude, longitude in self.data.features.places.items():
            weights[longitude] = weights[latitude]  # which has the coordinates of both
        return dict(sorted(zip(self.plan.names, weights, strict=True), key=lambda pair: -pair[1]))

    @cached_property
    def class_list(self) -> list[Any]:
        """The classes as Python's values. Times get their offsets, since Python takes a repeated hour for one."""
        labels = [] if self.classes is None else self.classes.to_list()
        if isinstance(labels[0], datetime) and labels[0].tzinfo and len(set(labels)) < len(labels):
            return [label.astimezone(timezone(label.utcoffset())) for label in labels]
        return labels

    @property
    def label_noun(self) -> str:
        return "target" if self.classes is None else "label"

    @property
    def label_name(self) -> str:
        return self.plan.label or self.label_noun

    def with_recall(self, recall: float) -> Self:
        near = self.settings.for_near_copies
        settings = replace(self.settings, recall=recall, for_near_copies=near and replace(near, recall=recall))
        predictor = Predictor(self.data, settings)
        return replace(self, options=replace(self.options, recall=recall), predictor=predictor)

    def positions(self, rows: Iterable[int]) -> Ints:
        """Where rows of the table given are in `table` and `data`."""
        wanted = np.fromiter(map(operator.index, rows), np.int64)
        positions = np.searchsorted(self.table.rows, wanted).clip(max=len(self.table) - 1)
        if (absent := self.table.rows[positions] != wanted).any():
            raise ValueError(f"there is no labeled training row at position {wanted[absent][0]}")
        return positions

    def name_rows(self, positions: Ints, values: Floats) -> str:
        """Some training rows in a sentence, each with a number."""
        ids = None if self.plan.id is None else self.table.cells[self.plan.id].gather(positions).to_list()
        return name_rows(self.table.rows[positions], ids, values)

    def labels(self, positions: Ints) -> pl.Series:
        """The classes, or numbers, of some training rows."""
        values = self.data.target.values[positions]
        return pl.Series(values) if self.classes is None else self.classes.gather(values)

    def read_labels(self, table: Table, given: Any) -> pl.Series:
        """Another table's classes as written, or its numbers with NaN for none: those `given`, or else its column."""
        name, noun = self.plan.label, self.label_noun
        if given is not None:
            if len(labels := to_series(given)) != len(table):
                raise ValueError(f"{table.name} has {counted(len(table), 'row')} but {counted(len(labels), noun)}")
            return pl.Series(read_targets(labels)) if self.classes is None else labels
        if name is None:
            raise ValueError(f"the model was given its {noun}s apart from its table, so give these rows' as labels=")
        if (column := self.plan.locate(table).get(name)) is None:
            raise ValueError(f"{table.name} has no column {quoted(name)}, so its rows have no {noun}")
        table.require_values(column)
        labels = pl.Series(self.plan.targets(table)) if self.classes is None else column_of(table.cells, column)
        vouched = set(self.plan.header) - self.plan.set_aside.keys()
        guessed = np.flatnonzero(earlier_answers(table, column, self.classes is None, vouched).guessed)
        return labels.clone().scatter(guessed, np.nan if self.classes is None else None)

    def nothing_to_compare(self, features: Features) -> Flags:
        """Which rows hold only missing cells and unseen categories, but for those in columns that cannot count."""
        if self.settings.space.column_weights.all():
            return self.plan.nothing_to_compare(features.values)
        is_placed = np.array([type(encoder) is not Block for encoder in self.settings.space.encoders])
        return self.plan.nothing_to_compare(np.where(is_placed, features.values, np.nan))

    @contextmanager
    def locating_faults(self, table: Table, features: Features) -> Iterator[None]:
        """Surrounds a search for the rows of `table`, to name in the user's terms one that cannot be measured."""
        with np.errstate(over="ignore", invalid="ignore"):
            try:
                yield
            except ValueError as error:
                for row, coordinate in np.argwhere(~(np.abs(self.settings.space.transform(features)) < _HUGE))[:1]:
                    column = self.plan.names[self.settings.space.sources[coordinate]]
                    raise ValueError(f"{table.place(row, column)}: the number is too large to compare") from error
                raise

    def summary(self) -> Page:
        """What the model is, and its settings."""
        compared = {column.part_of or column.name for column in self.plan.columns}
        rows, columns = counted(len(self.table), "row"), counted(len(compared), "column")
        if self.classes is None:
            what = f"{self.plan.label or 'the targets'} (a number)"
        else:
            what = f"{self.plan.label or 'the labels'} ({len(self.classes):,} class{'es' * (len(self.classes) > 1)})"
        title = f"A model of {what}, from {rows} and {columns}"
        return [Heading(title), str(self.settings)]
