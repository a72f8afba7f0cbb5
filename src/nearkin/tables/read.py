"""Opening a source of any kind, whole or in batches. A file's format is known by its first bytes, not its name."""

import gzip
import io
import os
import sys
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np

from nearkin.tables import limits
from nearkin.tables.files.delimited import read_delimited
from nearkin.tables.files.footer import without_footer
from nearkin.tables.files.frames import from_memory
from nearkin.tables.files.header import Expected
from nearkin.tables.files.parquet import read_parquet
from nearkin.tables.pool import require_pool
from nearkin.tables.schema.plan import Plan
from nearkin.tables.table import Table, joined

Progress = Callable[[int, float | None], None]

_GZIP, _PARQUET, _ZIP, _OLD_EXCEL = b"\x1f\x8b", b"PAR1", b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


def read_table(source: Any, plan: Plan | None = None, *, encoding: str | None = None) -> Table:
    """Read a whole table.

    Args:
        source: A path to a CSV or TSV file (gzipped or not), a Parquet file or an xlsx workbook; "-" for standard
            input; a pandas or Polars frame; a 2-D array or list; a mapping of columns; a mapping of one row's values,
            or a list of those; or a Table.
        plan: The plan that will be replayed on it. Its names show where the header is, and stand in for a missing one.
        encoding: That of a text file, if it is not UTF-8.
    """
    return _with_names(read_whole(source, _expected(plan), encoding), plan)


def read_batches(
    source: Any, plan: Plan | None = None, *, encoding: str | None = None, progress: Progress | None = None
) -> Iterator[Table]:
    """The rows of `read_table` in one batch or more. Text and Parquet files take bounded memory, however long.

    When the caller has dealt with a batch, `progress` is told the rows so far and the share of the file that has been
    read, or None for a pipe.
    """
    rows = 0
    for batch, share in _batches(source, _expected(plan), encoding, whole=False):
        yield _with_names(batch, plan)
        rows += len(batch)
        if progress:
            progress(rows, share)


def read_whole(source: Any, expected: Expected, encoding: str | None) -> Table:
    """Read a table into memory, within the limits."""
    batches, size = [], 0
    for batch, _ in _batches(source, expected, encoding, whole=True):
        batches.append(batch)
        if batch.sample is not None:
            size += int(batch.cells.estimated_size())
            limits.check(batch.name, size, limits.MAX_UNPACKED_BYTES, "bytes when unpacked")
            limits.check_shape(batch.name, int(batch.rows.max(initial=-1)) + 1, batch.cells.width)
    return joined(batches)


def _expected(plan: Plan | None) -> Expected:
    if plan is None:
        return Expected()
    return Expected(plan.header, tuple(len(layout) for layout in plan.layouts), headerless=not plan.named)


def _with_names(table: Table, plan: Plan | None) -> Table:
    if plan is None or table.named:
        return table
    names = {ours: name for name, ours in plan.locate(table).items()}
    cells = table.cells.rename(names)
    sample = cells if table.sample is table.cells else None if table.sample is None else table.sample.rename(names)
    notes = table.notes
    if plan.named and table.lines is not None and not table.rows[:1].any():
        notes += (f"{table.name} has no header, so its columns are taken in the order of the training table.",)
    return replace(table, cells=cells, sample=sample, named=True, notes=notes)


def _batches(
    source: Any, expected: Expected, encoding: str | None, *, whole: bool
) -> Iterator[tuple[Table, float | None]]:
    if not isinstance(source, str | os.PathLike):
        yield source if isinstance(source, Table) else from_memory(source), 1.0
        return
    piped = os.fspath(source) == "-"
    name = "standard input" if piped else Path(source).name or os.fspath(source)
    try:
        with ExitStack() as stack:
            file = sys.stdin.buffer if piped else stack.enter_context(Path(source).expanduser().open("rb"))
            rows, sample = 0, None
            for batch, share in _file_batches(file, name, expected, encoding, whole=whole):
                sample = batch.cells if sample is None else sample
                yield replace(batch, rows=np.arange(rows, rows + len(batch)), sample=sample), share
                rows += len(batch)
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise ValueError(f"{name} is damaged or cut short: it cannot be unpacked") from None
    except OSError as error:
        raise ValueError(f"cannot read {name if piped else os.fspath(source)}: {error.strerror or error}") from None


def _file_batches(
    file: IO[bytes], name: str, expected: Expected, encoding: str | None, *, whole: bool
) -> Iterator[tuple[Table, float | None]]:
    size = _size(file)
    start, stream = _peek(file)
    packed = start.startswith(_GZIP)
    if packed:
        start, stream = _peek(gzip.GzipFile(fileobj=stream))
    if start == _OLD_EXCEL:
        raise ValueError(f"{name} is an old or password-protected Excel file. Save it as a plain xlsx or CSV file.")
    if start in (_PARQUET, _ZIP):
        require_pool(name)
    if start == _PARQUET and size and not packed:
        yield from read_parquet(file, name, whole=whole)
    elif start == _PARQUET:
        with tempfile.TemporaryFile() as copy:  # Parquet is read from its end, which a stream does not allow
            _copy(stream, copy, name, limits.MAX_UNPACKED_BYTES)
            yield from read_parquet(copy, name, whole=whole)
    elif start == _ZIP:
        from nearkin.tables.files.workbook import read_workbook

        data = io.BytesIO()
        _copy(stream, data, name, limits.MAX_WORKBOOK_BYTES)
        yield next(without_footer([read_workbook(data.getvalue(), name, expected)])), 1.0
    else:
        for batch in without_footer(read_delimited(stream, name, expected, encoding)):
            yield batch, file.tell() / size if size else None


def _size(file: IO[bytes]) -> int:
    """The size of a file on disk, or 0 for a pipe."""
    try:
        return os.fstat(file.fileno()).st_size if file.seekable() else 0
    except io.UnsupportedOperation:
        return 0


def _peek(stream: Any) -> tuple[bytes, IO[bytes]]:
    """A stream's first four bytes, and a stream that still has them."""
    buffered = stream if hasattr(stream, "peek") else io.BufferedReader(stream)
    return buffered.peek(4)[:4], buffered


def _copy(stream: IO[bytes], target: IO[bytes], name: str, limit: int) -> None:
    while block := stream.read(1 << 20):
        target.write(block)
        limits.check(name, target.tell(), limit, "bytes when unpacked")
    target.seek(0)
