"""Run blocks of work on several cores.

Threads last for one call. No pool is left behind, so a fork, or many callers at once, has nothing to trip over.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable
from typing import TypeVar

Task = TypeVar("Task")


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def spans(count: int, size: int) -> list[slice]:
    """Cut range(count) into pieces of `size`."""
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def run_all(work: Callable[[Task], object], tasks: Iterable[Task], threads: int) -> None:
    """Do every task, on this thread and `threads - 1` others. An error, or Ctrl-C, drops the tasks not yet begun."""
    if threads == 1:
        for task in tasks:
            work(task)
        return
    waiting = deque(enumerate(tasks))
    failures: dict[int, BaseException] = {}

    def drain() -> None:
        while True:
            try:
                position, task = waiting.popleft()
            except IndexError:
                return
            try:
                work(task)
            except BaseException as failure:
                failures[position if isinstance(failure, Exception) else -1] = failure
                waiting.clear()

    others = [threading.Thread(target=drain) for _ in range(min(threads, len(waiting)) - 1)]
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
