"""What every public function does around its work: threads, keywords, and notes as warnings."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from nearkin.display.messages import errors_for_caller, for_caller
from nearkin.runtime.threads import limit_threads
from nearkin.tables import Plan, ReadOptions, Table, read_table


class TableWarning(UserWarning):
    """Something was done to a table to read it, such as skipping a row."""


@contextmanager
def public_call(threads: int | None) -> Iterator[None]:
    with limit_threads(threads), errors_for_caller():
        yield


def read_other(source: Any, plan: Plan, reading: ReadOptions) -> Table:
    table = read_table(source, plan, **known_keywords(reading))
    warn(table.notes, depth=1)
    return table


def known_keywords(reading: Any, kind: type = ReadOptions) -> Any:
    if unknown := [name for name in reading if name not in kind.__annotations__]:
        raise TypeError(f"got an unexpected keyword argument {unknown[0]!r}")
    return reading


def warn(notes: Sequence[str], depth: int = 0) -> None:
    for note in notes:
        warnings.warn(for_caller(note), TableWarning, stacklevel=3 + depth)
