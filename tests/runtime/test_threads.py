import multiprocessing
import os
import threading
import weakref

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from threadpoolctl import threadpool_limits

from nearkin.runtime.threads import even_spans, limit_threads, run_all, thread_count


def test_every_task_runs_once_and_idle_threads_end():
    done, used, all_four = [], set(), threading.Barrier(4, timeout=30)
    run_all(done.append, range(1000), 4)
    assert sorted(done) == list(range(1000))
    run_all(lambda _: (used.add(threading.current_thread()), all_four.wait()), range(4), 4)
    for thread in used - {threading.current_thread()}:
        thread.join(30)
        assert not thread.is_alive()


def test_an_idle_thread_keeps_none_of_the_callers_memory():
    table, both = np.empty(2), threading.Barrier(2, timeout=30)
    gone = weakref.ref(table)
    run_all(lambda _, table=table: both.wait(), range(2), 2)
    del table
    assert gone() is None


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_starts_threads_of_its_own():
    both = threading.Barrier(2, timeout=10)
    run_all(lambda _: both.wait(), range(2), 2)
    child = multiprocessing.get_context("fork").Process(target=run_all, args=(lambda _: both.wait(), range(2), 2))
    child.start()
    child.join()
    assert child.exitcode == 0


@given(count=st.integers(0, 500), size=st.integers(1, 100), multiple=st.integers(1, 8), threads=st.integers(1, 5))
def test_even_spans_cover_the_range_in_pieces_of_about_the_size(count, size, multiple, threads):
    with limit_threads(threads):
        pieces = even_spans(count, size, multiple)
    assert [place for piece in pieces for place in range(count)[piece]] == list(range(count))
    assert all(piece.start % multiple == 0 and piece.stop - piece.start < size + multiple for piece in pieces)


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
