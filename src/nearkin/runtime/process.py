"""Temporary changes to settings of the whole process, made so that two threads cannot undo each other."""

import gc
import os
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from sys import modules
from typing import Any

_locks = {"blas": threading.RLock(), "openmp": threading.RLock()}
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _locks.update({api: threading.RLock() for api in _locks}))


def serial_blas() -> AbstractContextManager[None]:
    """BLAS on one thread. Several would round differently, and then spin on the cores that a search needs."""
    return _one_thread("blas")


def serial_sklearn() -> AbstractContextManager[None]:
    """scikit-learn for one caller at a time, since it swaps the warning filters, and with OpenMP on one thread."""
    return _one_thread("openmp")


@contextmanager
def _one_thread(api: str) -> Iterator[None]:
    """Limits must not overlap, or the last to end would restore the limit of the first."""
    with _locks[api], _pools(api, "scipy.linalg" in modules, "sklearn" in modules).limit(limits=1):
        yield


@cache
def _pools(api: str, *loaded: bool) -> Any:
    """Finding the pools is slow, so it is done again only once a library that brings one has been `loaded`."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api=api)


@contextmanager
def collection_paused() -> Iterator[None]:
    """Only whoever finds it running stops and restarts it, so callers on several threads leave it as it was."""
    if not gc.isenabled():
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
