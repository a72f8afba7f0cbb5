import os

import numpy as np
import pytest
from joblib import Parallel, cpu_count, delayed, parallel_config
from threadpoolctl import threadpool_limits

from nearkin import KNeighborsClassifier
from nearkin.estimators.base import threads_for
from nearkin.runtime.threads import thread_count
from nearkin.search import Index


@pytest.fixture(autouse=True)
def every_core(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    with threadpool_limits(cpu_count()):
        yield


def test_n_jobs_counts_as_in_joblib_but_none_is_every_core():
    cores = cpu_count()
    assert [threads_for(n_jobs) for n_jobs in (None, -1, -2, -999, 3)] == [cores, cores, max(1, cores - 1), 1, 3]


@pytest.mark.parametrize("limit", [lambda: threadpool_limits(1), lambda: parallel_config(n_jobs=1)])
def test_a_limit_reaches_the_search(limit, monkeypatch):
    asked, search = [], Index.search

    def watched(*arguments, **options):
        asked.append(thread_count())
        search(*arguments, **options)

    monkeypatch.setattr(Index, "search", watched)
    knn = KNeighborsClassifier().fit(np.eye(6), [0, 1] * 3)
    with limit():
        knn.predict(np.eye(6))
    knn.predict(np.eye(6))
    assert asked == [1, cpu_count()]


def test_a_worker_thread_takes_one_core_and_a_plain_loop_takes_all():
    assert Parallel(2, backend="threading")(delayed(threads_for)(None) for _ in range(2)) == [1, 1]
    assert Parallel(1)([delayed(threads_for)(None)]) == [cpu_count()]


def test_a_worker_process_keeps_to_its_share():
    def share_and_threads():
        return int(os.environ["OMP_NUM_THREADS"]), threads_for(None)

    [(share, threads)] = Parallel(2)([delayed(share_and_threads)()])
    assert threads == min(share, cpu_count())
