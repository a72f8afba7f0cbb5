"""Writing tables as CSV, TSV or Parquet, with text that stays text in a spreadsheet."""

import gzip
import io
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import IO, Any

import polars as pl

from nearkin.tables.files.output import Destination, atomic_write
from nearkin.tables.names import listed
from nearkin.tables.parsing.spellings import is_text

_SEPARATORS = {".csv": ",", ".tsv": "\t", ".tab": "\t", ".txt": ",", "": ","}
_FORMULA = r"^\s*[=+@-]|^[\t\r]"
# Signed numbers, and signs alone such as + or +/-, compute nothing.
_HARMLESS = r"(?i)^\s*(?:[+-][$€£]?(?:[.,]?[0-9][0-9.,' ]*(?:e[+-]?[0-9]+)?[%€]?|inf|infinity|nan)|[+/-]+|[=@])\s*$"
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def check_table_name(path: Destination) -> str | None:
    """Refuse a name that `write_table` has no format for. Returns the format's separator, or None for Parquet."""
    name = Path(path).name.lower()
    separator = _SEPARATORS.get(Path(name.removesuffix(".gz")).suffix)
    if separator is None and not name.endswith((".parquet", ".pq")):
        raise ValueError(f"cannot write {path}: the name of a table must end in .csv, .tsv or .parquet")
    return separator


def write_table(frames: pl.DataFrame | Iterable[pl.DataFrame], path: Destination | None = None) -> None:
    """Write a frame, or batches of one, in bounded memory.

    The format follows the name: .csv or .tsv, with .gz if wanted, or .parquet. With no `path`, or "-", CSV goes to
    standard output. In CSV and TSV, text that a spreadsheet would run as a formula gets an apostrophe in front.
    """
    frames = [frames] if isinstance(frames, pl.DataFrame) else frames
    if path is None or os.fspath(path) == "-":
        sys.stdout.flush()
        _write_delimited(frames, sys.stdout.buffer, ",")
        return
    separator = check_table_name(path)
    with atomic_write(path) as file:
        if separator is None:
            _write_parquet(frames, file)
        elif os.fspath(path).lower().endswith(".gz"):
            with gzip.GzipFile("", "wb", compresslevel=6, fileobj=file, mtime=0) as packed:
                _write_delimited(frames, packed, separator)
        else:
            _write_delimited(frames, file, separator)


def _write_delimited(frames: Iterable[pl.DataFrame], file: IO[bytes] | gzip.GzipFile, separator: str) -> None:
    for index, frame in enumerate(frames):
        if nested := [name for name, dtype in frame.schema.items() if dtype.is_nested() or dtype == pl.Binary]:
            raise ValueError(f"CSV and TSV cannot hold the values of {listed(nested)}. Write a .parquet file.")
        names = pl.DataFrame([frame.columns], orient="row")
        for part in [frame] if index else [names, frame]:
            # Python does the writing, so that a closed pipe and a full disk raise their usual errors.
            text = io.BytesIO()
            _escaped(part).write_csv(text, separator=separator, include_header=False)
            file.write(_for_terminal(text.getvalue()) if file.isatty() else text.getbuffer())
    file.flush()


def _for_terminal(data: bytes) -> bytes:
    """Text with its control characters spelled out, so that a cell cannot command the terminal."""
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], data.decode()).encode()


def _escaped(frame: pl.DataFrame) -> pl.DataFrame:
    frame = pl.DataFrame({str(position): column for position, column in enumerate(frame)})
    frame = frame.with_columns(
        *(pl.col(dtype).cast(pl.String) for dtype in set(frame.dtypes) if is_text(dtype)),
        pl.col(pl.Duration).dt.to_string(),
    )
    risky = [flag.name for flag in frame.select(_would_run(pl.col(pl.String)).any()) if flag.item()]
    text = pl.col(risky)
    return (
        frame.with_columns(pl.when(_would_run(text)).then("'" + text).otherwise(text).name.keep()) if risky else frame
    )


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
