"""Results go to standard output; notes and progress go to standard error."""

import io
import json
import logging
import re
import shutil
import sys
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TextIO

import polars as pl
import typer

from nearkin.display.messages import IN_COMMAND, counted
from nearkin.display.pages import Grid, Heading, Page, lines, percent, printable
from nearkin.model import TableWarning, as_json
from nearkin.runtime.progress import PROGRESS
from nearkin.tables import Table, write_table

# Seconds before progress appears, so that a quick job neither flickers nor pays for importing Rich.
_PATIENCE = 0.7
_ROWS_ON_SCREEN = 100
GLYPHS_MATTER = ContextVar("glyphs_matter", default=False)
"""Whether a figure is being drawn in a format whose text is not left to the browser's fonts."""


def show(page: Page) -> None:
    """Print a result: fitted to the screen on a terminal, and whole in a pipe."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # its encoding may lack some of the user's characters
    for line in lines(page, _width(sys.stdout)):
        typer.echo(typer.style(line, bold=True) if isinstance(line, Heading) else line)


def deliver(frames: Iterable[pl.DataFrame | Table], output: Path | None, answers: int = 0, shares: int = 0) -> Page:
    """Write a table to a file or a pipe. For a terminal, return its first rows instead.

    The last `answers` columns are then never cut off, and the last `shares` columns of floats are shown in percent.
    """
    if output is not None or not sys.stdout.isatty():
        write_table(frames, output)
        return []
    rows: list[list[object]] = []
    count = 0
    for part in frames:
        frame = _visible_cells(part) if isinstance(part, Table) else part
        floats = [at for at, dtype in enumerate(frame.dtypes) if dtype == pl.Float64]
        percents = floats[-shares:] if shares else []
        for row in frame.head(_ROWS_ON_SCREEN - len(rows)).iter_rows():
            rows.append([percent(cell) if at in percents and cell is not None else cell for at, cell in enumerate(row)])
        count += len(frame)
    page: Page = [Grid(frame.columns, rows, keep_last=answers)]
    if count > len(rows):
        page.append(f"  and {counted(count - len(rows), 'more row')}: -o FILE writes them all")
    return page


def _visible_cells(table: Table) -> pl.DataFrame:
    return pl.DataFrame([column for column in table.cells if column.name not in table.hidden])


def show_json(data: Any) -> None:
    print(json.dumps(as_json(data), indent=2))


def note(*messages: str) -> None:
    """Tell the user something that is not the result, a line each."""
    for line in lines(list(messages), _width(sys.stderr)):
        print(line, file=sys.stderr)


def _width(stream: TextIO) -> int | None:
    return shutil.get_terminal_size().columns if stream.isatty() else None


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(record.getMessage())


@contextmanager
def showing_logs() -> Iterator[None]:
    """Pass on what the library says it is doing, such as compiling. Commands print a table's notes themselves."""
    logger, handler = logging.getLogger("nearkin"), _Notes()
    lacks_glyphs = False

    def show_warning(message: Any, *_: Any, **__: Any) -> None:
        """Matplotlib warns of each character that its fonts lack."""
        nonlocal lacks_glyphs
        if not re.match("Glyph |Matplotlib currently does not support", str(message)):
            note(str(message))
        elif not lacks_glyphs and GLYPHS_MATTER.get():
            lacks_glyphs = True
            note("No installed font has some of the characters, which are drawn as boxes. An .svg file keeps them.")

    level = logger.level
    outside = IN_COMMAND.set(True)
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        with warnings.catch_warnings(action="ignore", category=TableWarning):
            warnings.showwarning = show_warning
            yield
    finally:
        IN_COMMAND.reset(outside)
        logger.removeHandler(handler)
        logger.setLevel(level)


@contextmanager
def working(activity: str) -> Iterator[Callable[[int, float | None], None]]:
    """Show on a terminal that long work goes on. Yields a function that takes the rows done, and their share."""
    state: dict[str, Any] = {"description": printable(activity), "total": None}
    redraw: list[Callable[[], None]] = []

    def advance(rows: int, share: float | None) -> None:
        report(f"{rows:,} rows", share)

    def report(step: str, share: float | None) -> None:
        state["description"] = f"{printable(activity)}: {step[:1].lower()}{step[1:]}"
        if share is not None:
            state.update(total=1, completed=share)
        for draw in redraw:
            draw()

    def appear() -> None:
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

        columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
        display = Progress(
            *columns, console=Console(stderr=True, soft_wrap=True), transient=True, redirect_stdout=False
        )
        task = display.add_task(**state)
        redraw.append(lambda: display.update(task, **state))
        displays.enter_context(display)

    timer = threading.Timer(_PATIENCE, appear)
    outside = PROGRESS.set(report)
    with ExitStack() as displays:
        try:
            if sys.stderr.isatty():
                timer.start()
            yield advance
        finally:
            PROGRESS.reset(outside)
            timer.cancel()
            if timer.is_alive():
                timer.join()
