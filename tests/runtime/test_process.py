import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from texts import payments
from threadpoolctl import threadpool_info

import nearkin
from nearkin.runtime.process import serial_blas, serial_sklearn


def test_no_thread_of_ours_swaps_the_warning_filters(monkeypatch):
    table = payments(1200).with_columns(noise=np.random.default_rng(0).normal(size=1200))
    nearkin.fit(table, "kind", threads=1)  # compiles, if need be
    threads, enter = set(), warnings.catch_warnings.__enter__
    monkeypatch.setattr(
        warnings.catch_warnings, "__enter__", lambda self: threads.add(threading.get_ident()) or enter(self)
    )
    nearkin.fit(table, "kind", threads=2)
    with warnings.catch_warnings():  # which shows that the swaps are seen
        assert threads == {threading.get_ident()}


def test_limits_from_several_threads_leave_the_pools_as_they_were():
    def work(_):
        with serial_sklearn(), serial_blas():
            return np.linalg.norm(np.ones((200, 200)) @ np.ones((200, 200)))

    before = threadpool_info()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(200)))
    assert threadpool_info() == before
