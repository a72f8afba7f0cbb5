"""From a JSON list of rows to a table. A program would never see a note, so a cell that cannot be read is an error."""

from collections.abc import Collection
from typing import Any

from starlette.exceptions import HTTPException

from nearkin.display.messages import quoted
from nearkin.model import State
from nearkin.tables import Table, read_table
from nearkin.tables.names import name_key

# As many as a body of 10 MB can spell out, at two bytes each. Only rows that leave most cells out can come to more.
MAX_CELLS = 5_000_000
# Of lists and objects within one cell. Polars takes seconds over a list that is some hundreds deep.
_MOST_LEVELS = 8

Row = dict[str, Any]


class RowReader:
    """Keeps only the columns that a model compares, so that no other key costs any memory.

    A nested object's values are columns with names such as address.city, as they are in a JSON file.
    """

    def __init__(self, state: State) -> None:
        self._plan = plan = state.plan
        self._compared = {column.name: column for column in plan.columns if not column.part_of}
        self._cells_in_a_row = sum(column.length if column.kind == "embedding" else 1 for column in plan.columns)
        # A JSON file leaves out a row's blanks. Where training had none, a key that no row has is a mistake.
        self._optional = [name for name in self._compared if state.table.cells[name].has_nulls()]
        self._header = set(plan.header)
        self._objects = _nested_objects(plan.header, self._compared)
        self._known = {*self._header, *self._objects}
        self._by_name_key = {name_key(name): name for name in (*sorted(self._known), *self._compared)}

    def read(self, rows: Any) -> Table:
        """The table of one row or more."""
        if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
            raise ValueError('the body must be a list of rows, such as [{"column": 1}]')
        most_rows = MAX_CELLS // self._cells_in_a_row
        if len(rows) > most_rows:
            raise HTTPException(413, f"this model takes at most {most_rows:,} rows at a time")
        kept = [self._compared_cells(row) for row in rows]
        kept[0] = dict.fromkeys(self._optional) | kept[0]
        if not any(kept):
            raise ValueError(f"the table has no column {quoted(next(iter(self._compared)))}, which the model compares")
        return self._plan.with_cells(None, read_table(kept, self._plan))

    def _compared_cells(self, row: Row) -> Row:
        """The row's cells under the model's names."""
        cells: Row = {}
        unknown: list[str] = []
        self._collect(row, "", cells, unknown)
        # In a table, a misspelled name would pass for a blank.
        if unknown and len(cells) < len(self._compared):
            lacking = next(name for name in self._compared if name not in cells)
            raise ValueError(f"a row lacks {quoted(lacking)}, and the model has no column {quoted(unknown[0])}")
        return cells

    def _collect(self, values: Row, prefix: str, cells: Row, unknown: list[str]) -> None:
        """Add the compared values of a row, or of an object in it, to `cells`, and its strange names to `unknown`."""
        for key, value in values.items():
            given = prefix + key
            name = given if given in self._known else self._by_name_key.get(name_key(given), given)
            if name in self._objects and isinstance(value, dict):
                self._collect(value, f"{name}.", cells, unknown)
            elif name in self._objects and value is None:
                for column in self._objects[name]:
                    cells.setdefault(column, None)
            elif name in self._compared:
                if name == given or name not in cells:  # the model's own spelling wins
                    cells[name] = self._checked(name, value)
            elif name not in self._header:
                unknown.append(given)

    def _checked(self, name: str, value: Any) -> Any:
        column = self._compared[name]
        if isinstance(value, dict):
            raise ValueError(f"column {quoted(name)} holds an object, not a value")
        if isinstance(value, list) and _is_deeper(value, _MOST_LEVELS):
            raise ValueError(f"column {quoted(name)} holds a list that is nested more than {_MOST_LEVELS} deep")
        if column.kind == "embedding" and isinstance(value, int | float):
            raise ValueError(f"column {quoted(name)} holds {quoted(value)}, not a list of numbers")
        if column.kind == "boolean" and isinstance(value, list):
            raise ValueError(f"column {quoted(name)} holds a list, not yes or no")
        # In a table, true would pass for a 1.
        if isinstance(value, bool) and column.written_as in ("number", "date") and not column.fractions:
            raise ValueError(f"column {quoted(name)} holds true or false, not a {column.written_as}")
        return value


def _is_deeper(value: list[Any] | Row, levels: int) -> bool:
    """Whether a list or an object has more than so many levels, counting itself."""
    if levels == 0:
        return True
    items = value.values() if isinstance(value, dict) else value
    if {list, dict}.isdisjoint(map(type, items)):  # a quick way past the numbers of an embedding
        return False
    return any(_is_deeper(item, levels - 1) for item in items if isinstance(item, list | dict))


def _nested_objects(header: Collection[str], compared: Collection[str]) -> dict[str, list[str]]:
    """The objects that names such as address.city imply, each with the compared columns that a null there blanks."""
    objects: dict[str, list[str]] = {}
    for name in header:
        for end, letter in enumerate(name):
            if letter == ".":
                objects.setdefault(name[:end], [])
                if name in compared:
                    objects[name[:end]].append(name)
    for name, columns in objects.items():
        if name in compared:  # some rows have a value there, and others an object
            columns.append(name)
    return objects
