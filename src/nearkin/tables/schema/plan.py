"""The column plan: how each column is compared. It is learned once, and replayed on every later table."""

import hashlib
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nearkin.display.messages import counted, for_each, listed, quoted
from nearkin.runtime.arrays import Flags, Floats
from nearkin.tables.names import match_names, suggest
from nearkin.tables.parsing.cells import Cells, quick_numbers
from nearkin.tables.parsing.conventions import CHOICES, Evidence, Settlement
from nearkin.tables.parsing.dates import check_calendar
from nearkin.tables.parsing.spellings import TRUTH, UNSEEN, Spellings, is_text
from nearkin.tables.schema.column import Column
from nearkin.tables.schema.one_row import plain_features
from nearkin.tables.schema.texts import digests
from nearkin.tables.table import Table, column_of

COLUMNS_WITH_A_NOTE = 3
"""Up to this many columns get a note each on any one matter. More share one."""


@dataclass(frozen=True)
class Plan:
    """What was decided about each column of a training table.

    Attributes:
        columns: One for each feature: the compared columns in the table's order, each followed by its companions.
        header: The names of all its columns, by which a table with no header is read.
        label: The label column, unless the labels were given apart.
        id: The column that names a row, if the user chose one.
        set_aside: The columns that we left out, each with the reason.
        named: False if the table had no header.
        decimal: Its decimal mark, for a column that shows none in either table.
        target: How the label column is read, if it holds the numbers to estimate.
        group: The column whose rows are held out together. If it is in `set_aside` too, we chose it.
        time: The column that puts the rows in order of time, if the user chose one.
        time_column: How that column is read.
        separator: That of the training table, if it was a text file.
    """

    columns: tuple[Column, ...]
    header: tuple[str, ...]
    label: str | None
    id: str | None
    set_aside: dict[str, str]
    named: bool = True
    decimal: str | None = None
    target: Column | None = None
    group: str | None = None
    time: str | None = None
    time_column: Column | None = None
    separator: str | None = None

    @property
    def names(self) -> list[str]:
        """The names of the columns that are compared."""
        return [column.name for column in self.columns]

    @cached_property
    def companions(self) -> dict[str, str]:
        """The compared columns that a table does not have, each with the one that it is read from."""
        return {column.name: column.part_of for column in self.columns if column.part_of}

    @property
    def own_names(self) -> list[str]:
        """The compared columns that a table has."""
        return [name for name in self.names if name not in self.companions]

    @cached_property
    def with_companions(self) -> list[tuple[Column, list[Column]]]:
        """Each compared column that a table has, with its companions."""
        pairs: list[tuple[Column, list[Column]]] = []
        for column in self.columns:
            if column.part_of:
                pairs[-1][1].append(column)
            else:
                pairs.append((column, []))
        return pairs

    @property
    def categorical(self) -> Flags:
        """Which features are the codes of categories."""
        return np.array([column.kind == "category" for column in self.columns], dtype=bool)

    @property
    def places(self) -> dict[int, int]:
        """The position of each latitude's longitude."""
        return {at: self.names.index(column.longitude) for at, column in enumerate(self.columns) if column.longitude}

    @property
    def layouts(self) -> list[list[str]]:
        """The columns that a table without names may have: all, all but the label, or just those compared."""
        return [list(self.header), [name for name in self.header if name != self.label], self.own_names]

    def wide_cells(self, table: Table) -> dict[int, NDArray[Any]]:
        """The texts and the embeddings, by position."""
        wide = {at: column for at, column in enumerate(self.columns) if column.is_wide}
        found = self.locate(table) if wide else {}
        cells = {}
        for at, column in wide.items():
            if column.name in found:
                cells[at] = column.read_wide(table, found[column.name])
            else:  # it was left out of a row that was typed by hand
                cells[at] = column.read_wide(replace(table, cells=self.cells(table)), column.name)
        return cells

    def features(self, table: Table, wide: Mapping[int, NDArray[Any]] | None = None) -> Floats:
        """A matrix of rows by `columns`, in original units, with NaN for missing and -1 for an unseen category.

        `wide` are the table's `wide_cells`, if they have been read.
        """
        found = self.locate(table)
        conventions = table.conventions
        if conventions is None:
            conventions = self.settle(self.evidence(table), table)
        check_calendar(table, (found[name] for name in (*self.names, self.label, self.id) if name in found))
        written = self._written(table, found)
        features = self._quick_features(written, conventions, len(table))
        is_complete = np.asarray(np.isfinite(features).all(axis=0)).tolist()
        position = {name: at for at, name in enumerate(self.names)}

        def read(pair: tuple[Column, list[Column]]) -> None:
            column, companions = pair
            at = position[column.name]
            is_cast = is_complete[at] and column.keeps_plain_numbers and not written[at].dtype.is_temporal()
            if column.name not in found or (is_cast and not companions):
                return
            convention = conventions.get(column.name) if column.written_as in CHOICES else column.convention
            cells = Cells(table, found[column.name], features[:, at], convention)
            if wide and at in wide:
                own = [digests(wide[at]), *column.read_companions(cells, companions)]
            else:
                own = column.read(cells, companions)
            for offset, values in enumerate(own):
                features[:, at + offset] = values

        for_each(read, self.with_companions)
        return np.ascontiguousarray(features)

    def _quick_features(self, written: list[pl.Series], conventions: Mapping[str, str | None], rows: int) -> Floats:
        """A matrix of `features` that has only the cells which are numbers beyond doubt."""
        features = np.full((rows, len(self.columns)), np.nan, order="F")
        numeric = [at for at, column in enumerate(self.columns) if column.gains_by_quick_pass(written[at].dtype)]
        marks = [conventions.get(self.columns[at].name) for at in numeric]
        features[:, numeric] = quick_numbers([written[at] for at in numeric], marks, rows)
        return features

    def plain_row(self, row: dict[Any, Any] | None) -> Floats | None:
        """A short cut for one row of numbers, known categories and None: its `features`, or else None."""
        if row is None or not row.keys() <= self._header_names:
            return None
        return plain_features(row, self.with_companions)

    @property
    def _own_columns(self) -> list[Column]:
        return [column for column, _ in self.with_companions]

    @cached_property
    def _header_names(self) -> set[str]:
        return set(self.header)

    def strays(self, table: Table) -> dict[str, Counter[str]]:
        """By column, the cells of a later table that are read as missing although they hold something."""
        found, schema, conventions = self.locate(table), table.cells.schema, table.conventions or {}
        strays = {}
        for column in filter(None, (self.target, *self._own_columns)):
            if column.written_as in CHOICES and column.name in found and is_text(schema[found[column.name]]):
                cells = Cells.of(table, found[column.name], conventions.get(column.name))
                is_all_read = column.kind != "date" and not column.duration and cells.all_quick
                strays[column.name] = Counter() if is_all_read else column.strays(cells)
        return strays

    def targets(self, table: Table) -> Floats:
        """The true numbers of a test table, with NaN where a row has none."""
        if self.target is None:
            raise ValueError("the model was given its targets apart from the table, so give these that way too")
        return self._read(self.target, table)

    def times(self, table: Table) -> Floats | None:
        """Each row's time, if the plan has a column for it."""
        return None if self.time_column is None else self._read(self.time_column, table)

    def groups(self, table: Table) -> NDArray[np.int64] | None:
        """A digest of each row's group, if the plan has a column for it. A row with none is grouped with its copies."""
        if self.group is None:
            return None
        if self.group in self.set_aside and self.group not in self.locate(table):  # the user never asked for it
            names = Spellings(pl.Series([None] * len(table), dtype=pl.String))
        else:
            names = Spellings(column_of(table.cells, self._find(self.group, table)))
        groups = np.array([_digest((key or "").encode()) for key in names.keys], np.int64)[names.codes]
        alone = np.flatnonzero(groups == _digest(b""))
        if len(alone):
            groups[alone] = [_digest(np.sort(row).tobytes()) for row in self.features(table)[alone]]
        return groups

    def _find(self, name: str, table: Table) -> str:
        if (found := self.locate(table).get(name)) is None:
            raise ValueError(f"{table.name} has no column {quoted(name)}. {suggest(name, table.cells.columns)}")
        return found

    def _read(self, column: Column, table: Table) -> Floats:
        """A column that need not be among those compared."""
        name = self._find(column.name, table)
        check_calendar(table, [name])
        evidence = self.evidence(table) | {column.name: Evidence(column.kind).add(table, name)}
        return column.read(Cells.of(table, name, self.settle(evidence, table)[column.name]))[0]

    def evidence(self, table: Table, so_far: dict[str, Evidence] | None = None) -> dict[str, Evidence]:
        """What the compared columns show of how numbers and dates are written, added to that of earlier batches."""
        evidence = {} if so_far is None else so_far
        found, schema = self.locate(table), table.cells.schema
        for column in self._own_columns:
            if column.written_as in CHOICES and column.name in found and is_text(schema[found[column.name]]):
                evidence.setdefault(column.name, Evidence(column.written_as)).add(table, found[column.name])
        return evidence

    def is_firm(self, evidence: Mapping[str, Evidence]) -> bool:
        """Whether no later batch can turn the reading of those that gave `evidence`."""
        return all(own.is_firm(self._conventions[name]) for name, own in evidence.items())

    def settle(self, evidence: Mapping[str, Evidence], table: Table) -> dict[str, str | None]:
        """The decimal mark or date order of each column in `evidence`."""
        if not evidence:
            return {}
        dotted = [
            each.name
            for each in (self.time_column, *self.columns)
            if each and each.calendar and each.calendar.is_dotted
        ]
        return Settlement(evidence, table, self._conventions, self.decimal, self.separator, dotted).conventions()

    @cached_property
    def _conventions(self) -> dict[str, str | None]:
        return {column.name: column.convention for column in (self.time_column, self.target, *self.columns) if column}

    def for_writing(self, table: Table) -> Table:
        """`table`, marked with what each column is, so that a workbook gets numbers typed and codes as spelled."""
        kinds: dict[str | None, str] = dict.fromkeys([self.label, self.id, self.group], "code")
        for column in filter(None, (self.time_column, self.target, *self.columns)):
            kinds[column.name] = column.written_as if column.written_as in CHOICES else "code"
        found, conventions = self._locate(table), table.conventions or self._conventions
        return replace(
            table,
            kinds={theirs: kinds[name] for name, theirs in found.items() if name in kinds},
            conventions={theirs: conventions[name] for name, theirs in found.items() if name in conventions},
            calendars={
                found[each.name]: each.calendar for each in self.columns if each.calendar and each.name in found
            },
        )

    def cells(self, table: Table) -> pl.DataFrame:
        """The compared columns of `table` as written, under the plan's names and in its order."""
        return pl.DataFrame(dict(zip(self.names, self._written(table, self.locate(table)), strict=True)))

    def with_cells(self, row: Table | None, typed: Table) -> Table:
        """A row with cells that were typed by hand in place of its own. Among those, a stray word is an error."""
        found = self.locate(typed)
        self._refuse_unreadable(typed, found)
        if row is None:
            return typed
        if row.lines is None:
            for column in self.columns:
                if column.kind == "embedding" and column.name not in found:
                    name = quoted(column.name)
                    raise ValueError(f"a training row's embedding is not kept as written, so give {name} too")
        own = self.cells(row)
        cells = {name: typed.cells[found[name]] if name in found else own[name] for name in self.own_names}
        kept = {name: way for name, way in (row.conventions or self._conventions).items() if name not in found}
        return replace(typed, cells=pl.DataFrame(cells), conventions=kept | dict(typed.conventions or {}))

    def _refuse_unreadable(self, typed: Table, found: Mapping[str, str]) -> None:
        for name, strays in self.strays(typed).items():
            if strays and name != self.label:
                first = next(iter(strays))
                raise ValueError(f"column {quoted(name)}: {quoted(first)} is not a value that the model can read")
        for column in self.columns:
            if column.kind == "boolean" and column.name in found:
                spellings = Spellings(typed.cells[found[column.name]])
                for text, key in zip(spellings.written, spellings.keys, strict=True):
                    if key and key not in TRUTH:
                        raise ValueError(f"column {quoted(column.name)}: {quoted(text)} is neither yes nor no")

    def locate(self, table: Table) -> dict[str, str]:
        """What `table` calls each training column that it has. It must have all that are compared."""
        found = self._locate(table)
        return found | {name: found[source] for name, source in self.companions.items() if source in found}

    def _locate(self, table: Table) -> dict[str, str]:
        names = table.cells.columns
        found = match_names(self.header, names) if table.named else {}
        absent = [name for name in self.own_names if name not in found]
        if table.partial:
            if unknown := sorted(set(names) - set(found.values())):
                raise ValueError(f"the model has no column {quoted(unknown[0])}. {suggest(unknown[0], self.own_names)}")
        elif not table.named or (absent and not self.named and not found):
            return self._by_position(table)
        elif absent:
            spare = [name for name in names if name not in found.values()] or names
            raise ValueError(
                f"{table.name} has no column {listed(absent)}, which the model compares. "
                + suggest(absent[0], spare, otherwise=f"It has {listed(names)}. Add it, or fit with --ignore.")
            )
        repeated = {name.removesuffix(" (2)") for name in set(names) - set(found.values()) if name.endswith(" (2)")}
        if repeated and (twice := [name for name in self.names if found.get(name) in repeated]):
            raise ValueError(f"{table.name} has two columns called {listed(twice)}. Rename or remove one.")
        return found

    def nothing_to_compare(self, features: Floats) -> Flags:
        """Which rows hold only missing cells and unseen categories."""
        return np.asarray((np.isnan(features) | ((features == UNSEEN) & self.categorical)).all(axis=1))

    def unseen(self, table: Table, features: Floats) -> dict[str, list[str]]:
        """The values in `table` that training did not have, by column. `features` are those of `table`."""
        unseen, found = {}, self.locate(table)
        for position, column in enumerate(self.columns):
            if column.kind in ("category", "boolean") and column.name in found and not column.part_of:
                codes = features[:, position]
                rows = np.flatnonzero(codes == UNSEEN if column.kind == "category" else np.isnan(codes))
                if not len(rows):
                    continue
                values = Spellings(column_of(table.cells, found[column.name]).gather(rows))
                if words := {text.strip() for text, key in zip(values.written, values.keys, strict=True) if key}:
                    unseen[column.name] = sorted(words)
        return unseen

    def without_text(self, positions: Collection[int], reason: str) -> Self:
        """With some texts set aside. If numbers were read from one, the first of them takes its place instead."""
        columns: list[Column] = []
        for at, column in enumerate(self.columns):
            if at - 1 in positions and column.part_of:
                text = self.columns[at - 1]
                column = replace(column, name=text.name, part_of=None, notation=text.notation, decimal=text.decimal)
            if at not in positions:
                columns.append(column)
        gone = {self.columns[at].name: reason for at in positions}
        for column in columns:
            gone.pop(column.name, None)
        return replace(self, columns=tuple(columns), set_aside=self.set_aside | gone)

    def is_sound(self) -> bool:
        """Whether the fields agree with each other, which those from a damaged file may not."""
        target, time = self.target, self.time_column
        longitudes = [column.longitude or "" for column in self.columns if column.kind == "latitude"]
        named = {*self.own_names, *self.companions.values(), self.label, self.id, self.group, self.time} - {None}
        if time is None:
            has_sound_time = self.time is None
        else:
            has_sound_time = time.name == self.time and time.kind in ("number", "date")
        return (
            bool(self.columns)
            and not self.columns[0].part_of
            and all(_belong_together(*pair) for pair in self.with_companions)
            and all(len(set(names)) == len(names) for names in (self.header, self.names))
            and named <= set(self.header)
            and sorted(longitudes) == sorted(column.name for column in self.columns if column.kind == "longitude")
            and (target is None or (target.name == self.label and target.kind == "number"))
            and has_sound_time
            and self.decimal in (None, *CHOICES["number"])
        )

    def _written(self, table: Table, found: dict[str, str]) -> list[pl.Series]:
        columns = table.cells.to_dict()
        absent = pl.Series([None] * len(table) if table.partial else [], dtype=pl.String)
        return [columns[found[name]] if name in found else absent for name in self.names]

    def _by_position(self, table: Table) -> dict[str, str]:
        for layout in self.layouts:
            if len(layout) == table.cells.width:
                return dict(zip(layout, table.cells.columns, strict=True))
        widths = " or ".join(str(width) for width in sorted({len(layout) for layout in self.layouts}))
        raise ValueError(
            f"{table.name} has {counted(table.cells.width, 'column')} and none of the model's column names. "
            f"To be matched by position it needs {widths}, in the order of the training table."
        )


def stray_notes(strays: Mapping[str, Counter[str]]) -> list[str]:
    """On the cells that were taken for missing, by column. Many columns share one note."""
    strays = {name: cells for name, cells in strays.items() if cells}
    if len(strays) > COLUMNS_WITH_A_NOTE:
        return [_stray_note(list(strays), sum(strays.values(), Counter()))]
    return [_stray_note([name], cells) for name, cells in strays.items()]


def _stray_note(names: list[str], cells: Counter[str]) -> str:
    commonest = sorted(cells, key=lambda cell: (-cells[cell], cell))
    return f"Took {counted(cells.total(), 'cell')} of {listed(names)} for missing: {listed(commonest)}."


def _belong_together(column: Column, companions: list[Column]) -> bool:
    slots = len(column.notation.slots) if column.notation else 1
    has_its_words = not column.words or (bool(companions) and set(column.words) <= set(companions[-1].categories))
    return has_its_words and all(each.part_of == column.name and each.slot < slots for each in companions)


def _digest(data: bytes) -> int:
    return int.from_bytes(hashlib.blake2b(data, digest_size=8).digest(), signed=True)
