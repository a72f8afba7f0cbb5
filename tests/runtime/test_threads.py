import threading

import pytest
from threadpoolctl import threadpool_limits

from nearkin.runtime.threads import limit_threads, run_all, thread_count


def test_every_task_runs_once_and_no_thread_is_left():
    done, before = [], threading.active_count()
    run_all(done.append, range(1000), 4)
    assert (sorted(done), threading.active_count()) == (list(range(1000)), before)


@pytest.mark.parametrize("failure", [KeyboardInterrupt, ValueError])
def test_a_failure_drops_the_tasks_not_yet_begun(failure):
    begun, both = [], threading.Barrier(2, timeout=30)

    def work(task):
        begun.append(task)
        both.wait()
        raise failure(task)

    with pytest.raises(failure):
        run_all(work, range(100), 2)
    assert sorted(begun) == [0, 1]


def test_a_limit_holds_inside_and_tasks_start_no_threads_of_their_own():
    seen = []
    with limit_threads(3), limit_threads(None):
        seen.append(thread_count())
        run_all(lambda _: seen.append(thread_count()), range(2))
    assert seen == [3, 1, 1]


def test_the_default_respects_the_environment_and_threadpoolctl(monkeypatch):
    with threadpool_limits(1):
        assert thread_count() == 1
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert thread_count() == 1


@pytest.mark.parametrize("threads", [0, -1, 1.5, True, "2"])
def test_a_bad_limit_is_refused(threads):
    with pytest.raises(ValueError, match="threads must be"), limit_threads(threads):
        pass
