"""`warm_up` builds an index once, and a pickle carries it to other processes."""

import pickle
import tracemalloc

import joblib
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import nearkin
from nearkin.search import choice
from nearkin.search.approximate import approximation


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(0)
    return (rng.normal(size=(12_050, 30)) @ rng.normal(size=(30, 128))).astype(np.float32)


@pytest.mark.parametrize(("metric", "recall"), [("euclidean", None), ("cosine", None), ("cosine", 0.9)])
def test_a_mapped_pickle_answers_without_building_or_copying(rows, metric, recall, tmp_path, monkeypatch):
    monkeypatch.setattr(approximation, "_LEAST_GAIN", 0)
    known, new = rows[50:], rows[:50]
    search = nearkin.NearestNeighbors(metric=metric, recall=recall).fit(known)
    nearkin.warm_up(search)
    expected = search.kneighbors(new)
    joblib.dump(search, tmp_path / "search")
    assert (tmp_path / "search").stat().st_size < 2 * known.nbytes
    tracemalloc.start()
    loaded = joblib.load(tmp_path / "search", mmap_mode="r")
    found = [loaded.kneighbors([row]) for row in new]
    for k in range(1, 150):
        loaded.kneighbors(new[:1], k)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.15 * known.nbytes
    assert_array_equal(np.hstack(found), expected)


def test_an_index_laid_out_for_another_processor_is_built_again(rows, monkeypatch):
    search = nearkin.NearestNeighbors().fit(rows[50:])
    nearkin.warm_up(search)
    pickled = pickle.dumps(search)
    monkeypatch.setattr(choice, "_LAYOUT", "another")
    loaded = pickle.loads(pickled)
    assert loaded._index._chooser is None
    assert_array_equal(loaded.kneighbors(rows[:50]), search.kneighbors(rows[:50]))
