"""Reading a source of any kind, whole or in batches."""

import gzip
import os
import string
import sys
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, TypedDict, Unpack

import numpy as np

from nearkin.display.messages import quoted
from nearkin.tables import limits
from nearkin.tables.files.footer import TOTALS
from nearkin.tables.files.formats import read_file
from nearkin.tables.files.frames import from_memory
from nearkin.tables.files.header import Expected
from nearkin.tables.parsing.conventions import ADVICE, CHOICES, Evidence
from nearkin.tables.schema.plan import Plan, stray_notes
from nearkin.tables.table import Table, joined

_SEPARATOR_NAMES: dict[Any, str] = {"tab": "\t", "\\t": "\t", "space": " "}
_SEPARATORS = [*string.punctuation.replace('"', ""), "\t", " "]
Progress = Callable[[int, float | None], None]


class ReadOptions(TypedDict, total=False):
    """What a table may not show by itself.

    Attributes:
        encoding: That of a text file, if it is not UTF-8.
        decimal: The decimal mark, "." or ",", of any column that does not plainly show its own.
        date_order: Likewise "dmy" or "mdy", for dates such as 01/02/2024.
        separator: What stands between a text file's cells: one character, "tab", or "space" for any run of spaces.
        skip_rows: How many lines or rows of a file to skip. The next is the header.
        no_header: Whether the file starts with data.
        sheet: The sheet of a workbook, by name or position.
    """

    encoding: str | None
    decimal: str | None
    date_order: str | None
    separator: str | None
    skip_rows: int | None
    no_header: bool
    sheet: str | int | None


def read_table(source: Any, plan: Plan | None = None, **options: Unpack[ReadOptions]) -> Table:
    """Read a whole table.

    Args:
        source: A path to a text file (gzipped or not), a JSON or Parquet file or a workbook; "-" for standard input;
            a pandas or Polars frame; a 2-D array or list; a mapping of columns; a mapping of one row's values, or a
            list of those; or a Table.
        plan: The plan that will be replayed on it. Its names show where the header is, and stand in for a missing one.
    """
    table = _with_names(read_whole(source, _expected(plan, source), options), plan)
    if plan is None or table.conventions is not None:
        return table
    table = replace(table, conventions=plan.settle(plan.evidence(table), table))
    return replace(table, notes=(*table.notes, *stray_notes(plan.strays(table))))


def read_batches(
    source: Any, plan: Plan | None = None, *, progress: Progress | None = None, **options: Unpack[ReadOptions]
) -> Iterator[Table]:
    """The rows of `read_table` in one batch or more. Text and Parquet files take bounded memory, however long.

    When the caller has dealt with a batch, `progress` is told the rows so far and the share of the file that has been
    read, or None for a pipe.
    """

    def batches() -> Iterator[tuple[Table, float | None]]:
        for batch, share in _batches(source, _expected(plan, source), options, whole=False):
            yield _with_names(batch, plan), share

    can_reread = _is_path(source) and os.fspath(source) != "-" and Path(source).expanduser().is_file()
    rows = 0
    has_seen_all = False
    evidence: dict[str, Evidence] = {}
    in_use: dict[str, str] = {}
    for batch, share in batches():
        if plan is not None and batch.conventions is None:
            if not has_seen_all:
                plan.evidence(batch, evidence)
                if can_reread and not plan.is_firm(evidence):  # later rows may yet decide how these are read
                    evidence = {}
                    for other, _ in batches():
                        plan.evidence(other, evidence)
                    has_seen_all = True
            conventions = plan.settle(evidence, batch)
            _refuse_a_change(batch, conventions, evidence, in_use, rows)
            batch = replace(batch, conventions=conventions)
        yield batch
        rows += len(batch)
        if progress:
            progress(rows, share)


def _refuse_a_change(
    batch: Table,
    conventions: Mapping[str, str | None],
    evidence: dict[str, Evidence],
    in_use: dict[str, str],
    rows: int,
) -> None:
    """Refuse a batch whose conventions show that the `rows` before it were misread.

    `in_use` has the convention by which each column's ambiguous cells have been read so far. It is added to.
    """
    for name, own in evidence.items():
        if not own.ambiguous:
            continue
        convention = conventions[name] or "."
        if in_use.setdefault(name, convention) != convention:
            was_named = batch.decimal if own.kind == "number" else batch.date_order
            advice = "Write the whole column in one way." if was_named else ADVICE[own.kind]
            raise ValueError(
                f"{batch.name}, column {quoted(name)}: the rows after row {rows:,} show that earlier ones "
                f"were misread. {advice}"
            )


def read_whole(source: Any, expected: Expected, options: ReadOptions) -> Table:
    """Read a table into memory, within the limits."""
    batches, size = [], 0
    for batch, _ in _batches(source, expected, options, whole=True):
        batches.append(batch)
        if _is_path(source):
            size += int(batch.cells.estimated_size())
            limits.check(batch.name, size, limits.MAX_UNPACKED_BYTES, "bytes when unpacked")
            limits.check_shape(batch.name, int(batch.rows.max(initial=-1)) + 1, batch.cells.width)
    return joined(batches)


def _is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def _expected(plan: Plan | None, source: Any) -> Expected:
    if plan is None:
        return Expected()
    if not _is_path(source):
        return Expected(embeddings=tuple(column.name for column in plan.columns if column.kind == "embedding"))
    categories = tuple(word for word in TOTALS if any(word in column.categories for column in plan.columns))
    return Expected(plan.header, tuple(len(layout) for layout in plan.layouts), not plan.named, categories)


def _with_names(table: Table, plan: Plan | None) -> Table:
    """The table with the names of the plan's columns, if it had no header."""
    if plan is None or table.named:
        return table
    names = {ours: name for name, ours in plan.locate(table).items() if name not in plan.companions}
    notes = table.notes
    starts_a_file = table.lines is not None and len(table) > 0 and table.rows[0] == 0
    if plan.named and starts_a_file:
        notes += (f"{table.name} has no header, so its columns are taken in the order of the training table.",)
    return replace(table, cells=table.cells.rename(names), named=True, notes=notes)


def _with_layout(expected: Expected, options: ReadOptions) -> Expected:
    """With what the user said of the table's layout, once that is checked."""
    separator = _SEPARATOR_NAMES.get(options.get("separator"), options.get("separator"))
    if separator is not None and separator not in _SEPARATORS:
        raise ValueError(f"--separator is one mark of punctuation, 'tab' or 'space', not {quoted(separator)}")
    skip_rows = options.get("skip_rows")
    if skip_rows is not None and (not isinstance(skip_rows, int) or skip_rows < 0):
        raise ValueError(f"--skip-rows is a whole number from 0, not {quoted(skip_rows)}")
    no_header = bool(options.get("no_header"))
    return replace(expected, separator=separator, skip_rows=skip_rows, no_header=no_header, sheet=options.get("sheet"))


def _named_conventions(options: ReadOptions) -> dict[str, Any]:
    """The decimal mark and the order of dates, if the user named them, as fields of a `Table`."""
    named = {}
    for option, kind in (("decimal", "number"), ("date_order", "date")):
        value = options.get(option)
        if value is None:
            continue
        first, second = CHOICES[kind]
        if value not in (first, second):
            raise ValueError(f"--{option.replace('_', '-')} is {first!r} or {second!r}, not {quoted(value)}")
        named[option] = value
    return named


def _batches(
    source: Any, expected: Expected, options: ReadOptions, *, whole: bool
) -> Iterator[tuple[Table, float | None]]:
    expected = _with_layout(expected, options)
    named = _named_conventions(options)
    if not _is_path(source):
        table = source if isinstance(source, Table) else from_memory(source, expected.embeddings)
        yield replace(table, **named), 1.0
        return
    piped = os.fspath(source) == "-"
    name = "standard input" if piped else Path(source).name or os.fspath(source)
    if not piped and Path(source).expanduser().is_dir():
        raise ValueError(f"{os.fspath(source)} is a folder. Name one table: a CSV, TSV, Parquet or xlsx file.")
    try:
        with ExitStack() as stack:
            file = sys.stdin.buffer if piped else stack.enter_context(Path(source).expanduser().open("rb"))
            rows = 0
            for batch, share in read_file(file, name, expected, options.get("encoding"), whole=whole):
                yield replace(batch, rows=np.arange(rows, rows + len(batch)), **named), share
                rows += len(batch)
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise ValueError(f"{name} is damaged or cut short: it cannot be unpacked") from None
    except OSError as error:
        raise ValueError(f"cannot read {name if piped else os.fspath(source)}: {error.strerror or error}") from None
