import os

import numpy as np
import pytest
from joblib import Parallel, delayed, parallel_config
from threadpoolctl import threadpool_limits

from nearkin import KNeighborsClassifier
from nearkin.estimators.threads import thread_count
from nearkin.search import Searcher
from nearkin.search.threads import core_count


@pytest.fixture(autouse=True)
def every_core(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    with threadpool_limits(core_count()):
        yield


def test_n_jobs_counts_as_in_joblib_but_none_is_every_core():
    cores = core_count()
    assert [thread_count(n_jobs) for n_jobs in (None, -1, -2, -999, 3)] == [cores, cores, max(1, cores - 1), 1, 3]


@pytest.mark.parametrize("limit", [lambda: threadpool_limits(1), lambda: parallel_config(n_jobs=1)])
def test_a_limit_reaches_the_search(limit, monkeypatch):
    asked, search = [], Searcher.search

    def watched(*arguments, threads):
        asked.append(threads)
        search(*arguments, threads=threads)

    monkeypatch.setattr(Searcher, "search", watched)
    knn = KNeighborsClassifier().fit(np.eye(6), [0, 1] * 3)
    with limit():
        knn.predict(np.eye(6))
    knn.predict(np.eye(6))
    assert asked == [1, core_count()]


def test_a_worker_thread_takes_one_core_and_a_plain_loop_takes_all():
    assert Parallel(2, backend="threading")(delayed(thread_count)(None) for _ in range(2)) == [1, 1]
    assert Parallel(1)([delayed(thread_count)(None)]) == [core_count()]


def test_a_worker_process_keeps_to_its_share():
    def share_and_threads():
        return int(os.environ["OMP_NUM_THREADS"]), thread_count(None)

    [(share, threads)] = Parallel(2)([delayed(share_and_threads)()])
    assert threads == min(share, core_count())
