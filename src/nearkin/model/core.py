"""The fitted core: a predictor, and the table whose names its answers are given in."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from nearkin.encode import Features
from nearkin.model.abstention import Abstention
from nearkin.model.members import from_list, storable, to_list
from nearkin.model.page import Heading, Page
from nearkin.model.predictor import Predictor
from nearkin.runtime.arrays import Flags, Ints
from nearkin.tables import Plan, Table
from nearkin.tables.names import counted
from nearkin.tables.table import column_of
from nearkin.tuning import Dataset, Options, Settings

# A coordinate past this may overflow once it is squared and added to others.
_HUGE = 1e150


def kept_columns(plan: Plan) -> list[str]:
    """Only what `explain` shows. A column that was ignored or set aside is no part of a model."""
    return plan.names if plan.id is None or plan.id in plan.names else [*plan.names, plan.id]


def kept_cells(plan: Plan, table: Table) -> Table:
    """All that a model keeps of a table."""
    cells = {name: storable(column_of(table.cells, name)) for name in kept_columns(plan)}
    return Table(pl.DataFrame(cells), table.rows, table.name)


@dataclass(frozen=True, eq=False, repr=False)
class Core:
    """All that a model holds. Evaluation, explanation, audit, storage and the figures work from this."""

    table: Table
    """The training rows: the `cells` of `kept_columns` as written, and `rows`, their positions in the table given."""
    plan: Plan
    classes: pl.Series
    """The label that each code stands for."""
    notes: tuple[str, ...]
    """What was set aside or merged on reading, a line each."""
    options: Options
    predictor: Predictor

    def __getstate__(self) -> dict[str, Any]:
        cells = {column.name: to_list(column.alias("")) for column in self.table.cells}
        return vars(self) | {"table": (cells, self.table.rows, self.table.name), "classes": to_list(self.classes)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        cells, *rest = state["table"]
        table = Table(pl.DataFrame({name: from_list(*column) for name, column in cells.items()}), *rest)
        vars(self).update(state, table=table, classes=from_list(*state["classes"]))

    @property
    def data(self) -> Dataset:
        return self.predictor.data

    @property
    def settings(self) -> Settings:
        return self.predictor.settings

    @property
    def column_weights(self) -> dict[str, float]:
        """How much each column counts, heaviest first."""
        weights = zip(self.plan.names, self.settings.space.column_weights.tolist(), strict=True)
        return dict(sorted(weights, key=lambda pair: -pair[1]))

    def positions(self, rows: Iterable[int]) -> Ints:
        """Where rows of the table given are in `table` and `data`."""
        wanted = np.fromiter(rows, np.int64)
        positions = np.searchsorted(self.table.rows, wanted).clip(max=len(self.table) - 1)
        if (absent := self.table.rows[positions] != wanted).any():
            raise ValueError(f"there is no labelled training row at position {wanted[absent][0]}")
        return positions

    def labels(self, positions: Ints) -> pl.Series:
        """Those of some training rows."""
        return self.classes.gather(self.data.target.values[positions])

    def nothing_to_compare(self, features: Features) -> Flags:
        """Which rows hold only missing cells and unseen categories, in the columns that count at all."""
        counts, values = self.settings.space.column_weights > 0, features.values
        return self.plan.nothing_to_compare(values if counts.all() else np.where(counts, values, np.nan))

    def predict(self, table: Table, features: Features, abstention: Abstention) -> pl.DataFrame:
        """`Model.predict`, for a table that has been read, and its features."""
        blank = self.nothing_to_compare(features)
        with self.locating_faults(table, features):
            answers = self.predictor.answer(features.take(~blank) if blank.any() else features)
        # NaN stands for null until the columns are made.
        columns = np.full((2, len(features)), np.nan)
        declined = abstention.unsure(answers.confidence) | abstention.far(answers.nearest)
        columns[:, ~blank] = np.where(declined, np.nan, answers.prediction), answers.confidence
        codes, shares = (pl.Series(column, nan_to_null=True) for column in columns)
        return pl.DataFrame({"prediction": self.classes.gather(codes.cast(pl.UInt32)), "confidence": shares})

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
        rows, columns = counted(len(self.table), "row"), counted(len(self.plan.names), "column")
        classes = f"{len(self.classes):,} class{'es' * (len(self.classes) > 1)}"
        title = f"A model of {self.plan.label or 'the labels'} ({classes}), from {rows} and {columns}"
        return [Heading(title), str(self.settings)]
