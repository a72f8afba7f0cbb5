"""Run blocks of work on several cores.

A call acquires idle threads, or starts them, and has them to itself. So many callers at once have nothing to trip over.
A thread that stays idle for a moment ends.
"""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from numbers import Integral
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

Task = TypeVar("Task")

# Seconds that an idle thread waits for more. A search has several steps, and starting one anew for each costs a tenth.
_LINGER = 0.02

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


def even_spans(count: int, size: int, multiple: int = 1) -> list[slice]:
    """Pieces of up to about `size`, and as many for each thread. A third of `size` is worth a thread."""
    pieces = -(-3 * count // size)
    threads = min(pieces, thread_count()) if pieces > 1 else 1
    pieces = threads * -(-count // (size * threads)) or 1
    return spans(count, multiple * -(-count // (pieces * multiple)) or 1)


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

    with ExitStack() as acquired:
        for _ in range(threads - 1):
            acquired.callback(_Worker.acquire(drain).release)
        acquired.callback(waiting.clear)
        drain()
    if failures:
        raise failures[min(failures)]


class _Worker:
    def __init__(self) -> None:
        self.wake_up, self.busy = SimpleQueue[None](), threading.Lock()
        self.task: Callable[[], None] | None = None
        threading.Thread(target=self._serve, daemon=True).start()

    @classmethod
    def acquire(cls, task: Callable[[], None]) -> "_Worker":
        try:
            worker = _idle.pop()
        except IndexError:
            worker = cls()
        worker.task = task
        worker.wake_up.put(None)
        return worker

    def release(self) -> None:
        """Wait for the task, if it has begun."""
        self.task = None
        try:
            with self.busy:
                pass
        finally:
            _idle.append(self)

    def _serve(self) -> None:
        while True:
            try:
                self.wake_up.get(timeout=_LINGER)
            except Empty:
                with suppress(ValueError):  # it is acquired
                    return _idle.remove(self)
            with self.busy:
                if task := self.task:
                    task()
                del task  # it holds the caller's arrays


_idle: list[_Worker] = []
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)
