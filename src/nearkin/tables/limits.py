"""How large a table may be. Each limit is above real use, and ends a hopeless job before it takes all the memory.

A table that is read in batches has no limit on its rows, cells or bytes.
"""

MAX_ROWS = 200_000_000
MAX_COLUMNS = 100_000
MAX_CELLS = 2_000_000_000
MAX_CLASSES = 100_000
MAX_UNPACKED_BYTES = 16 << 30
MAX_ROW_CHARACTERS = 16 << 20
# Sums and differences of numbers up to this size do not overflow.
MAX_NUMBER = 1e300
# A workbook is held whole. Its cells are the rows that hold anything, times the columns that do.
MAX_WORKBOOK_BYTES = 2 << 30
MAX_SHEET_CELLS = 100_000_000
# What Excel opens. One of its rows is the header.
MAX_ROWS_WRITTEN, MAX_COLUMNS_WRITTEN, MAX_CHARACTERS_WRITTEN = (1 << 20) - 1, 1 << 14, (1 << 15) - 1


def check(name: str, count: int, limit: int, things: str) -> None:
    """Refuse the table called `name` if its `count` of `things` is past the limit."""
    if count > limit:
        raise ValueError(f"{name} has more than {limit:,} {things}, which is the limit")


def check_shape(name: str, rows: int, columns: int) -> None:
    """Refuse a table that is too large to hold whole."""
    check(name, columns, MAX_COLUMNS, "columns")
    check(name, rows, MAX_ROWS, "rows")
    check(name, rows * columns, MAX_CELLS, "cells")
