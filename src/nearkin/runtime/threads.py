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
    limits = [cores, *(pool.num_threads for pool in pools)]
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    if asked.isdecimal() and int(asked) > 0:
        limits.append(int(asked))
    return min(limits)


@cache
def _machine(process_id: int, has_sklearn: bool) -> tuple[int, list[Any]]:
    """The cores, and the pools whose limits hold for us: OpenMP's, or BLAS's until scikit-learn has loaded OpenMP.

    Finding them is slow. The arguments are only the cache's key, so that it is done again when they may have changed.
    """
    from joblib import cpu_count
    from threadpoolctl import ThreadpoolController

    pools = ThreadpoolController()
    return cpu_count(), pools.select(user_api="openmp").lib_controllers or pools.lib_controllers


def spans(count: int, size: int) -> list[slice]:
    """Cut range(count) into pieces of `size`."""
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def even_spans(count: int, size: int, multiple: int = 1) -> list[slice]:
    """Cut range(count) into equal pieces of up to about `size`, as many for each thread, in steps of `multiple`."""
    if not count:
        return []
    worthwhile_threads = _divide_up(3 * count, size)  # a third of `size` is worth a thread
    threads = min(worthwhile_threads, thread_count()) if worthwhile_threads > 1 else 1
    pieces = threads * _divide_up(count, size * threads)
    return spans(count, multiple * _divide_up(count, pieces * multiple))


def _divide_up(dividend: int, divisor: int) -> int:
    return -(-dividend // divisor)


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
                # The earliest task's error is the one raised, but Ctrl-C comes before any.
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
                with suppress(ValueError):  # it is not among the idle, so a caller has it and it must stay
                    _idle.remove(self)
                    return
            with self.busy:
                if task := self.task:
                    task()
                del task  # it holds the caller's arrays


_idle: list[_Worker] = []
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)
