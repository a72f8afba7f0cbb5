"""Parquet files, in batches of typed cells."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

import numpy as np
import polars as pl

from nearkin.tables import limits
from nearkin.tables.files.frames import with_basic_types
from nearkin.tables.table import Table

# A batch's most rows, cells, and bytes of text or lists. More means fewer passes over a row group, and more memory.
BATCH_ROWS, BATCH_CELLS, BATCH_BYTES = 1 << 17, 1 << 22, 32 << 20
_FIRST_ROWS = 1 << 12
_ANY_ZONE = "POLARS_IGNORE_TIMEZONE_PARSE_ERROR"
_environment_lock = threading.Lock()


def read_parquet(file: IO[bytes], name: str, *, whole: bool) -> Iterator[tuple[Table, float]]:
    """The rows of a file on disk, in one batch or more, each with the share of the file that has been read."""
    try:
        with _allowing_offsets():
            scan = pl.scan_parquet(file)
            schema = scan.collect_schema()
            height = scan.select(pl.len()).collect().item()
        limits.check_shape(name, height if whole else 0, len(schema))
        if not schema:
            raise ValueError(f"{name} is empty")
        sizes = [size for position, dtype in enumerate(schema.dtypes()) for size in _bytes(pl.nth(position), dtype)]
        start = 0
        step = _FIRST_ROWS if sizes else BATCH_ROWS
        # Each slice is a query of its own, so the pages that Polars maps for it are let go before the next.
        while start < max(height, 1):
            step = min(step, BATCH_ROWS, BATCH_CELLS // len(schema))
            with _allowing_offsets():
                if sizes:
                    step = _rows_that_fit(scan.slice(start, step), sizes)
                cells = with_basic_types(scan.slice(start, step).collect())
            if len(cells) != min(step, height - start):
                raise ValueError(f"{name} is a damaged Parquet file: it has fewer rows than it says")
            start += step
            step *= 2
            yield Table(cells, np.arange(len(cells)), name), min(1, start / max(height, 1))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        first_line = str(error).partition("\n")[0]
        raise ValueError(f"{name} is not a readable Parquet file: {first_line}") from None


def _rows_that_fit(rows: pl.LazyFrame, sizes: list[pl.Expr]) -> int:
    """How many of the first rows fit in BATCH_BYTES, and at least one."""
    row_bytes = rows.select(pl.sum_horizontal(sizes)).collect(engine="streaming").to_series()
    return max(1, int((row_bytes.cast(pl.Int64).cum_sum() <= BATCH_BYTES).sum()))


def _bytes(column: pl.Expr, dtype: pl.DataType) -> list[pl.Expr]:
    """Expressions that add up to the size of each of a column's cells, or none if a cell is only a few bytes."""
    if isinstance(dtype, pl.BaseExtension):
        return _bytes(column.ext.storage(), dtype.ext_storage())  # type: ignore[arg-type]
    if isinstance(dtype, pl.Struct):
        return [size for at, part in enumerate(dtype.fields) for size in _bytes(column.struct[at], part.dtype)]  # type: ignore[arg-type]
    if isinstance(dtype, pl.List | pl.Array):
        items = column if isinstance(dtype, pl.List) else column.arr.to_list()
        inner = [items.list.eval(size).list.sum() for size in _bytes(pl.element(), dtype.inner)]  # type: ignore[arg-type]
        return [items.list.len() * 8, *inner]
    if dtype == pl.String:
        return [column.str.len_bytes()]
    if dtype == pl.Binary:
        return [column.bin.size()]
    return []


@contextmanager
def _allowing_offsets() -> Iterator[None]:
    """Without this switch, Polars panics at a time zone such as +05:30."""
    with _environment_lock:
        is_ours = _ANY_ZONE not in os.environ
        os.environ.setdefault(_ANY_ZONE, "1")
        try:
            yield
        finally:
            if is_ours:
                del os.environ[_ANY_ZONE]
