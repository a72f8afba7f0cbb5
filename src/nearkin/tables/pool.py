"""When to hand work to Polars' pool of threads.

The threads do not survive a fork, and in the child any query then waits for them for ever. Casting, gathering or
listing a single Series needs no thread. So reading text and replaying a plan use only those, and bring in the pool
just as a short cut for long columns. For short ones, planning a query would cost more than the work.
"""

import os
import sys
import threading
from collections.abc import Callable, Sequence
from functools import cache
from typing import TypeVar

import polars as pl

from nearkin.runtime.threads import run_all

Item = TypeVar("Item")
Result = TypeVar("Result")

# From this many cells, a query is quicker than a loop in Python.
LONG_COLUMN = 2_000
# How long the pool may take to answer: in a process that has a parent of its own kind, and in any other.
_CHILD_SECONDS, _PATIENCE_SECONDS = 1.0, 5.0
_FIRST_PROCESS = os.getpid()


def worth_a_query(cells: int) -> bool:
    return cells >= LONG_COLUMN and pool_works()


def map_columns(work: Callable[[Item], Result], columns: Sequence[Item], rows: int) -> list[Result]:
    """`work` for each column, on several threads if they are long. Polars gives one Series only one."""
    results: dict[int, Result] = {}

    def run(position: int) -> None:
        results[position] = work(columns[position])

    run_all(run, range(len(columns)), None if worth_a_query(rows) else 1)
    return [results[position] for position in range(len(columns))]


def pool_works() -> bool:
    return not _probe(os.getpid()).is_alive()


def require_pool(name: str) -> None:
    if not pool_works():
        raise ValueError(
            f"{name} cannot be used in a forked process, where Polars has lost its threads. "
            "Do this before the fork, or start processes with the 'spawn' method."
        )


@cache
def _probe(process: int) -> threading.Thread:
    """A thread that ends if the pool answers. Every process asks, since a fork may have come before our import."""
    probe = threading.Thread(target=lambda: pl.read_csv(b"a,b\n1,2\n").select(pl.all() + 1), daemon=True)
    probe.start()
    multiprocessing = sys.modules.get("multiprocessing")
    is_child = process != _FIRST_PROCESS or (multiprocessing and multiprocessing.parent_process())
    probe.join(_CHILD_SECONDS if is_child else _PATIENCE_SECONDS)
    return probe
