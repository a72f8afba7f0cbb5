import gc

import pytest

from nearkin.runtime.process import collection_paused


def test_pauses_that_overlap_or_fail_leave_the_collector_running():
    first, second = collection_paused(), collection_paused()
    first.__enter__(), second.__enter__()
    assert not gc.isenabled()
    first.__exit__(None, None, None), second.__exit__(None, None, None)
    with pytest.raises(KeyError), collection_paused():
        raise KeyError
    assert gc.isenabled()


def test_a_collector_that_the_user_stopped_stays_so():
    with collection_paused():
        with collection_paused():
            pass
        assert not gc.isenabled()
