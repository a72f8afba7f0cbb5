"""Parquet files, in batches of typed cells."""

from collections.abc import Iterator
from typing import IO

import numpy as np
import polars as pl

from nearkin.tables import limits
from nearkin.tables.parsing.numbers import decimal_mark
from nearkin.tables.table import Table

# A batch's most rows and cells. More means fewer passes over a large row group, and more memory.
BATCH_ROWS, BATCH_CELLS = 1 << 17, 1 << 22


def read_parquet(file: IO[bytes], name: str, *, whole: bool) -> Iterator[tuple[Table, float]]:
    """The rows of a file on disk, in one batch or more, each with the share of the file that has been read."""
    try:
        scan = pl.scan_parquet(file)
        width, height = len(scan.collect_schema()), scan.select(pl.len()).collect().item()
        limits.check_shape(name, height if whole else 0, width)
        if not width:
            raise ValueError(f"{name} is empty")
        step, decimal = min(BATCH_ROWS, BATCH_CELLS // width), None
        # Each slice is a query of its own, so the pages that Polars maps for it are let go before the next.
        for start in range(0, max(height, 1), step):
            cells = scan.slice(start, step).collect()
            if len(cells) != min(step, height - start):
                raise ValueError(f"{name} is a damaged Parquet file: it has fewer rows than it says")
            decimal = decimal if start else decimal_mark(cells)
            yield Table(cells, np.arange(len(cells)), name, decimal=decimal), (start + len(cells)) / max(height, 1)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise ValueError(f"{name} is not a readable Parquet file: {str(error).partition(chr(10))[0]}") from None
