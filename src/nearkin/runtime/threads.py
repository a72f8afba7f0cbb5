"""Run blocks of work on several cores.

Threads last for one call. No pool is left behind, so a fork, or many callers at once, has nothing to trip over.
"""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from numbers import Integral
from typing import Any, TypeVar

Task = TypeVar("Task")

_limit: ContextVar[int | None] = ContextVar("threads", default=None)


@contextmanager
def limit_threads(threads: int | None) -> Iterator[None]:
    """Everything called inside, on this thread, uses so many threads. None changes nothing."""
    if threads is not None and (not isinstance(threads, Integral) or isinstance(threads, bool) or threads < 1):
        raise ValueError(f"threads must be a whole number of at least 1, not {threads!r}")
    token = _limit.set(_limit.get() if threads is None else int(threads))
    try:
        yield
    finally:
        _limit.reset(token)


def thread_count() -> int:
    """The limit that was set, or else every core that the container, OMP_NUM_THREADS and threadpoolctl allow."""
    if limit := _limit.get():
        return limit
    cores, pools = _machine(os.getpid(), "sklearn" in sys.modules)
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return min([cores, (asked.isdecimal() and int(asked)) or cores, *(pool.num_threads for pool in pools)])


@cache
def _machine(*_: object) -> tuple[int, list[Any]]:
    """The cores and the thread pools. Finding them is slow, so it is done again only for a new process or pool."""
    from joblib import cpu_count
    from threadpoolctl import ThreadpoolController

    pools = ThreadpoolController()
    return cpu_count(), pools.select(user_api="openmp").lib_controllers or pools.lib_controllers


def spans(count: int, size: int) -> list[slice]:
    """Cut range(count) into pieces of `size`."""
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def run_all(work: Callable[[Task], object], tasks: Iterable[Task], threads: int | None = None) -> None:
    """Do every task, on this thread and `threads - 1` others. An error, or Ctrl-C, drops the tasks not yet begun."""
    waiting = deque(enumerate(tasks))
    threads = 1 if len(waiting) < 2 else min(threads or thread_count(), len(waiting))
    if threads == 1:
        for _, task in waiting:
            work(task)
        return
    failures: dict[int, BaseException] = {}

    def drain() -> None:
        while True:
            try:
                position, task = waiting.popleft()
            except IndexError:
                return
            try:
                with limit_threads(1):
                    work(task)
            except BaseException as failure:
                failures[position if isinstance(failure, Exception) else -1] = failure
                waiting.clear()

    others = [threading.Thread(target=drain) for _ in range(threads - 1)]
    try:
        for other in others:
            other.start()
        drain()
    finally:
        waiting.clear()
    for other in others:
        other.join()
    if failures:
        raise failures[min(failures)]
