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
            schema, height = scan.collect_schema(), scan.select(pl.len()).collect().item()
        limits.check_shape(name, height if whole else 0, len(schema))
        if not schema:
            raise ValueError(f"{name} is empty")
        sizes = [size for position, dtype in enumerate(schema.dtypes()) for size in _bytes(pl.nth(position), dtype)]
        start, step = 0, _FIRST_ROWS if sizes else BATCH_ROWS
        # Each slice is a query of its own, so the pages that Polars maps for it are let go before the next.
        while start < max(height, 1):
            step = min(step, BATCH_ROWS, BATCH_CELLS // len(schema))
            with _allowing_offsets():
                if sizes:
                    rows = scan.slice(start, step).select(pl.sum_horizontal(sizes)).collect(engine="streaming")
                    step = max(1, int((rows.to_series().cast(pl.Int64).cum_sum() <= BATCH_BYTES).sum()))
                cells = with_basic_types(scan.slice(start, step).collect())
            if len(cells) != min(step, height - start):
                raise ValueError(f"{name} is a damaged Parquet file: it has fewer rows than it says")
            start, step = start + step, 2 * step
            yield Table(cells, np.arange(len(cells)), name), min(1, start / max(height, 1))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise ValueError(f"{name} is not a readable Parquet file: {str(error).partition(chr(10))[0]}") from None


def _bytes(column: pl.Expr, dtype: pl.DataType) -> list[pl.Expr]:
    """What the cells of a column take, unless that is a few bytes each."""
    if isinstance(dtype, pl.BaseExtension):
        return _bytes(column.ext.storage(), dtype.ext_storage())  # type: ignore[arg-type]
    if isinstance(dtype, pl.Struct):
        return [size for at, part in enumerate(dtype.fields) for size in _bytes(column.struct[at], part.dtype)]  # type: ignore[arg-type]
    if isinstance(dtype, pl.List | pl.Array):
        items = column if isinstance(dtype, pl.List) else column.arr.to_list()
        inner = [items.list.eval(size).list.sum() for size in _bytes(pl.element(), dtype.inner)]  # type: ignore[arg-type]
        return [items.list.len() * 8, *inner]
    return [column.str.len_bytes()] if dtype == pl.String else [column.bin.size()] if dtype == pl.Binary else []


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
