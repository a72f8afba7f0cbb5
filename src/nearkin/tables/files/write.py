"""Writing tables as CSV, TSV, Parquet or xlsx, with text that stays text in a spreadsheet."""

import gzip
import io
import json
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import IO, Any

import numpy as np
import polars as pl

from nearkin.display.messages import listed, quoted
from nearkin.tables import limits
from nearkin.tables.files.output import Destination, atomic_write
from nearkin.tables.files.values import as_written
from nearkin.tables.parsing.dates import check_calendar
from nearkin.tables.parsing.spellings import is_text
from nearkin.tables.parsing.tokens import CURRENCY_SIGN, NUMERAL_UNDER
from nearkin.tables.sheet import NoValue
from nearkin.tables.table import Table, column_of

Batch = pl.DataFrame | Table

_SEPARATORS = {".csv": ",", ".tsv": "\t", ".tab": "\t", ".txt": ",", "": ","}
_FORMULA = r"^\s*[=+@-]|^[\t\r]"
# Signed numbers, phone numbers, and signs alone such as + or +/-, compute nothing.
_SIGNED_NUMBER = rf"[+-]{CURRENCY_SIGN}?(?:{'|'.join(NUMERAL_UNDER.values())}) ?(?:%|{CURRENCY_SIGN})?"
_HARMLESS = rf"^\s*(?:{_SIGNED_NUMBER}|[+-](?i:inf|infinity|nan)|[+-][0-9 ]+|[+/-]+|[=@])\s*$"
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def check_table_name(path: Destination) -> str | None:
    """Refuse a name that `write_table` has no format for. Returns the format's separator, if it is text."""
    name = Path(path).name.lower()
    separator = _SEPARATORS.get(Path(name.removesuffix(".gz")).suffix)
    if separator is None and not name.endswith((".parquet", ".pq", ".xlsx")):
        raise ValueError(f"cannot write {path}: the name of a table must end in .csv, .tsv, .parquet or .xlsx")
    return separator


def checked_batches(batches: Iterable[Table], path: Destination | None, added: int = 0) -> Iterable[Table]:
    """`batches`, which will gain `added` columns. For a sheet they are all read now, and refused if too large."""
    if not _is_sheet(path):
        return batches
    return list(_fitting_a_sheet(batches, os.fspath(path or ""), added))


def check_size(path: Destination | None, rows: int, columns: int) -> None:
    """Refuse a table that is too large for the format of `path`."""
    if _is_sheet(path) and (rows > limits.MAX_ROWS_WRITTEN or columns > limits.MAX_COLUMNS_WRITTEN):
        most = f"{limits.MAX_ROWS_WRITTEN:,} rows and {limits.MAX_COLUMNS_WRITTEN:,} columns"
        raise ValueError(f"cannot write {path}: a sheet holds at most {most}. Write a .csv or .parquet file.")


def _is_sheet(path: Destination | None) -> bool:
    return path is not None and os.fspath(path).lower().endswith(".xlsx")


def _fitting_a_sheet(tables: Iterable[Table], path: Destination, added: int) -> Iterator[Table]:
    rows = 0
    for table in tables:
        rows += len(table)
        check_size(path, rows, table.cells.width + added)
        _refuse_nested(table.cells, "A sheet")
        check_calendar(table, table.cells.columns)
        for name, dtype in table.cells.schema.items():
            lengths = column_of(table.cells, name).cast(pl.String).str.len_chars() if is_text(dtype) else pl.Series([0])
            if len(name) > limits.MAX_CHARACTERS_WRITTEN or (lengths > limits.MAX_CHARACTERS_WRITTEN).any():
                raise ValueError(
                    f"cannot write {path}: column {quoted(name)} has more than {limits.MAX_CHARACTERS_WRITTEN:,} "
                    "characters in one cell, which a sheet cannot hold. Write a .csv or .parquet file."
                )
        yield table


def _refuse_nested(frame: pl.DataFrame, what: str) -> None:
    if nested := [name for name, dtype in frame.schema.items() if dtype.is_nested() or dtype == pl.Binary]:
        raise ValueError(f"{what} cannot hold the values of {listed(nested)}. Write a .parquet file.")


def write_table(batches: Batch | Iterable[Batch], path: Destination | None = None) -> None:
    """Write a frame or a table, or batches of one, in bounded memory.

    The format follows the name: .csv or .tsv, with .gz if wanted, .parquet or .xlsx. With no `path`, or "-", CSV goes
    to standard output. In CSV and TSV, text that a spreadsheet would run as a formula gets an apostrophe in front.
    In a sheet, a `Table` from a text file has its numbers and dates typed; a frame's text stays text.
    """
    batches = [batches] if isinstance(batches, Batch) else batches
    tables = (batch if isinstance(batch, Table) else Table(batch, np.arange(len(batch))) for batch in batches)
    if path is None or os.fspath(path) == "-":
        sys.stdout.flush()
        _write_delimited(tables, sys.stdout.buffer, ",")
        return
    separator = check_table_name(path)
    with atomic_write(path) as file:
        if _is_sheet(path):
            from nearkin.tables.files.xlsx.writer import write_sheet

            write_sheet(_fitting_a_sheet(tables, path, 0), file)
        elif separator is None:
            _write_parquet(map(_all_cells, tables), file)
        elif os.fspath(path).lower().endswith(".gz"):
            with gzip.GzipFile("", "wb", compresslevel=6, fileobj=file, mtime=0) as packed:
                _write_delimited(tables, packed, separator)
        else:
            _write_delimited(tables, file, separator)


def _write_delimited(tables: Iterable[Table], file: IO[bytes] | gzip.GzipFile, separator: str) -> None:
    for index, table in enumerate(tables):
        frame = _lists_as_text(_all_cells(table))
        _refuse_nested(frame, "CSV and TSV")
        check_calendar(table, frame.columns)
        parts = [frame]
        if index == 0:
            header = pl.DataFrame([[name or None for name in table.written_names]], orient="row")
            parts = [header, frame]
        for part in parts:
            # Python does the writing, so that a closed pipe and a full disk raise their usual errors.
            text = io.BytesIO()
            _escaped(part).write_csv(text, separator=separator, include_header=False, decimal_comma=table.decimal_comma)
            file.write(_for_terminal(text.getvalue()) if file.isatty() else text.getbuffer())
    file.flush()


def _all_cells(table: Table) -> pl.DataFrame:
    """With a workbook's errors and formulas, which make their columns text."""
    columns = table.cells.to_dict()
    if table.sheet:
        for name in columns:
            cells = table.sheet_cells(name) or ()
            if any(isinstance(cell, NoValue) for cell in cells):
                columns[name] = pl.Series(list(map(as_written, cells)), dtype=pl.String)
    return pl.DataFrame(columns)


def left_behind(table: Table, path: Destination | None) -> list[str]:
    """A note on what a workbook has that the table will lack, once it is written to `path`."""
    if table.sheet is None:
        return []
    lost = list(table.sheet.left_behind)
    if (table.sheet.hidden_columns or table.sheet.hidden_rows) and not _is_sheet(path):
        lost.append("the hiding of rows and columns")
    return [f"Not carried over from {table.name}: {'; '.join(lost)}."]


def _lists_as_text(frame: pl.DataFrame) -> pl.DataFrame:
    """An embedding is written as [0.5, -1.0], which reads back the same, and any other list as JSON."""
    columns = {}
    for name, cells in frame.to_dict().items():
        if isinstance(cells.dtype, pl.List | pl.Array) and cells.dtype.inner.is_numeric():
            lists = cells.alias("").cast(pl.List(pl.Float64 if cells.dtype.inner.is_float() else cells.dtype.inner))
            columns[name] = "[" + lists.list.eval(pl.element().cast(pl.String).fill_null("nan")).list.join(", ") + "]"
        elif isinstance(cells.dtype, pl.List):
            texts = [
                cell if cell is None else json.dumps(cell, ensure_ascii=False, default=str) for cell in cells.to_list()
            ]
            columns[name] = pl.Series(texts, dtype=pl.String)
    return pl.DataFrame(frame.to_dict() | columns) if columns else frame


def _for_terminal(data: bytes) -> bytes:
    """Text with its control characters spelled out, so that a cell cannot command the terminal."""
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], data.decode()).encode()


def _escaped(frame: pl.DataFrame) -> pl.DataFrame:
    """With an apostrophe before any text that a spreadsheet would run as a formula."""
    frame = pl.DataFrame({str(position): column for position, column in enumerate(frame)})
    frame = frame.with_columns(
        *(pl.col(dtype).cast(pl.String) for dtype in set(frame.dtypes) if is_text(dtype)),
        pl.col(pl.Duration).dt.to_string(),
    )
    risky = [flag.name for flag in frame.select(_would_run(pl.col(pl.String)).any()) if flag.item()]
    if not risky:
        return frame
    text = pl.col(risky)
    return frame.with_columns(pl.when(_would_run(text)).then("'" + text).otherwise(text).name.keep())


def _would_run(text: pl.Expr) -> pl.Expr:
    return text.str.contains(_FORMULA) & ~text.str.contains(_HARMLESS)


def _write_parquet(frames: Iterable[pl.DataFrame], file: IO[bytes]) -> None:
    # Polars calls this interface unstable, but has no other that writes batches to one Parquet file.
    from polars.io.plugins import register_io_source

    batches = iter(frames)
    first = next(batches)
    # Polars calls back for each batch and each write, and would bury an error from either inside one of its own.
    failures: list[BaseException] = []

    @contextmanager
    def noting_failure() -> Iterator[None]:
        try:
            yield
        except (Exception, KeyboardInterrupt) as error:
            failures.append(error)
            raise

    def source(*_: object) -> Iterator[pl.DataFrame]:
        with noting_failure():
            yield from chain([first], batches)

    class Sink(io.BytesIO):
        def write(self, data: Any) -> int:
            with noting_failure():
                return file.write(data)

    try:
        register_io_source(source, schema=first.schema).sink_parquet(Sink())
    finally:
        if failures:
            raise failures[0] from None
