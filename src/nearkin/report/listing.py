"""All that the page holds of its rows: the list's columns, in order, with their boxes and their axes."""

from dataclasses import replace
from typing import Any

import numpy as np

from nearkin.encode import Features
from nearkin.model import table_columns, written_names
from nearkin.plot.adapters import ModelData
from nearkin.plot.data import Variable, drawable
from nearkin.plot.plane import Plane
from nearkin.report.axes import ZOOMS, axis_of, ground_of, series_of
from nearkin.report.columns import PageColumn, answer_columns, number_column, written_column
from nearkin.report.fields import Field
from nearkin.report.rows import Rows
from nearkin.report.topic import Topic
from nearkin.runtime.arrays import Ints
from nearkin.tables.names import distinct_names

# An image has hundreds of columns, which nobody reads.
MOST_COLUMNS = 200
# A cell can hold a book. If the texts come to more characters than this, the longest are cut, but never below this.
_MOST_CHARACTERS, _SHORTEST_CUT = 8_000_000, 200
# Digits of a point's place on a component, which is more than any zoom shows.
_COMPONENT_DIGITS = 5


class Listing:
    def __init__(self, topic: Topic, rows: Rows, held: Ints, effects: dict[str, float], most_columns: int) -> None:
        """`held` are the indices of the rows to list, and `effects` has the columns that matter most first."""
        self.topic, self.rows, self.held = topic, rows, held
        plan = topic.state.plan
        self._model_data = ModelData(topic.state)
        self.plane = Plane.of(self._model_data.dataset, None, None)
        self._unlabeled_values = self._model_data.rows(rows.unlabeled_features)

        self.parts = {name: written_names(plan, features) for name, features in table_columns(plan).items()}
        """The table's columns behind each one that reasons speak of. A place has two."""
        ranked = [plan.names.index(part) for name in effects for part in self.parts[name]]
        readable = [at for at in ranked if plan.columns[at].kind != "embedding"]
        self.left_out = max(0, len(readable) - most_columns)
        self.fields = {plan.names[at]: Field(topic.state, at) for at in readable[:most_columns]}

        self._drawn: dict[int, PageColumn] = {}
        """By position in the plot's dataset."""
        self._cells = [self._cell_column(field) for field in self.fields.values()]
        self._answers = answer_columns(topic, rows, held)
        self.cut_at = _cut_long_texts(self._cells)
        """The most characters that a cell has been left with, if any was cut."""
        self._add_axes()

    def as_data(self) -> dict[str, Any]:
        columns = [*self._cells, *self._name_columns(), *self._answers, *self._axes_only()]
        # The address goes by these names. The table's own come first, and so stay as they are.
        for column, name in zip(columns, distinct_names([column.name for column in columns]), strict=True):
            column.extras["key"] = name
        label = next(column for column in self._answers if column.role == "label")
        across, up = (label if at is None else self._drawn[at] for at in self.plane.columns)
        series = series_of(self.plane, self.topic)
        codes = np.append(self.plane.dataset.codes, np.full(len(self.rows.unlabeled), len(series) - 1))
        ids = (self.rows.ids[index] for index in self.held.tolist())
        return {
            "columns": [column.as_data() for column in columns],
            "numbers": self.rows.numbers[self.held].tolist(),
            "sharedIds": sorted({text for text in ids if text not in self.rows.index_of_id}),
            "plot": {
                "across": across.extras["key"],
                "up": up.extras["key"],
                "series": series,
                "codes": codes[self.held].tolist(),
                "mostZoom": ZOOMS[-1],
            },
        }

    def options_of(self, name: str) -> list[str]:
        """A listed column's categories, as the table spells them."""
        return next((column.options or [] for column in self._cells if column.name == name), [])

    def first_order(self) -> Ints:
        """Places in the list, as it is sorted when the page opens."""
        for column in self._answers:
            if column.extras.get("sortsFirst"):
                return np.argsort(-column.variable.values, kind="stable")
        return np.arange(len(self.held))

    def point_of(self, features: Features) -> dict[str, float | None]:
        """One row's value on each axis, by its key."""
        [values] = drawable(self._model_data.rows(features)).tolist()
        point = {}
        for at, column in self._drawn.items():
            is_unseen = column.options is not None and values[at] < 0
            point[column.extras["key"]] = None if is_unseen or np.isnan(values[at]) else values[at]
        return point

    def _name_columns(self) -> list[PageColumn]:
        name = self.topic.state.plan.id
        if name is None:
            return [number_column("Row", "name", self.rows.numbers[self.held].astype(float), "{:.0f}".format)]
        column = written_column(self.rows, self.held, name, "name")
        column.extras["isId"] = True
        return [column]

    def _cell_column(self, field: Field) -> PageColumn:
        name, plan = field.column.name, self.topic.state.plan
        variable = None if field.column.is_wide else self._variable(field.position)
        column = written_column(self.rows, self.held, name, "cell", variable)
        if variable is not None:
            self._drawn[field.position] = column
        if field.column.written_as == "text":  # even if only its numbers are compared
            column.kind = "text"
        column.extras |= {"field": field.as_data(), "place": plan.header.index(name)}
        return column

    def _variable(self, position: int) -> Variable:
        variable = self.plane.dataset.variable(position)
        values = np.append(variable.values, self._unlabeled_values[:, position])
        if variable.categories is not None:
            values[values < 0] = np.nan  # a category that no training row has
        return replace(variable, values=drawable(values[self.held]))

    def _add_axes(self) -> None:
        """Every listed column can be drawn, and so can a text's components and the pair that shows the rows best."""
        dataset = self.plane.dataset
        best_pair = (at for at in self.plane.columns if at is not None)
        for position in sorted({*dataset.components, *best_pair} - self._drawn.keys()):
            variable = self._variable(position)
            values = np.array([float(f"{value:.{_COMPONENT_DIGITS}g}") for value in variable.values.tolist()])
            self._drawn[position] = column = number_column(variable.name, "axis", values, repr)
            column.options = None if variable.categories is None else list(variable.categories)
            column.extras["isComponent"] = position in dataset.components
        for position, column in self._drawn.items():
            column.extras["axis"] = axis_of(column.variable) | ground_of(dataset, position)
        for column in self._answers:
            if column.role != "export" and not column.extras.get("unit"):
                column.extras["axis"] = axis_of(column.variable)

    def _axes_only(self) -> list[PageColumn]:
        return [column for column in self._drawn.values() if column.role == "axis"]


def _cut_long_texts(columns: list[PageColumn]) -> int | None:
    """Cut the ends off the longest cells, if they are too much to hold. Returns the length that they are left with."""
    lengths = np.array([len(text) for column in columns for text in column.texts], np.intp)
    longest = whole = int(lengths.max(initial=0))
    while longest > _SHORTEST_CUT and np.minimum(lengths, longest).sum() > _MOST_CHARACTERS:
        longest = max(longest // 2, _SHORTEST_CUT)
    if longest == whole:
        return None
    for column in columns:
        column.texts = [text if len(text) <= longest else f"{text[:longest]}…" for text in column.texts]
    return longest
