import threading

import pytest

from nearkin.runtime.threads import run_all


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
