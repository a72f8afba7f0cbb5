import pickle

import numpy as np
import oracle
import pytest
from numpy.testing import assert_array_equal

import nearkin


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(0)
    return (rng.normal(size=(14_000, 14)) @ rng.normal(size=(14, 40))).astype(np.float32)


def recall_of(found, true):
    return (found[:, :, None] == true[:, None]).any(axis=2).mean()


@pytest.mark.parametrize(("metric", "recall"), [("euclidean", 0.99), ("manhattan", 0.9), ("cosine", 0.95)])
def test_the_recall_is_what_was_asked_and_distances_are_exact(rows, metric, recall):
    known, new = rows[:12_000], rows[12_000:]
    search = nearkin.NearestNeighbors(n_neighbors=10, metric=metric, recall=recall).fit(known)
    distances, found = search.kneighbors(new)
    actual = recall_of(found, nearkin.NearestNeighbors(n_neighbors=10, metric=metric).fit(known).kneighbors(new)[1])
    assert recall - 0.003 <= actual < 1 - (1 - recall) / 10
    assert search.measure_recall(new) == pytest.approx(actual, abs=1e-9)
    assert_array_equal(distances[7], oracle.distances(known[found[7]], new[7], metric))


def test_threads_batches_and_pickling_change_nothing(rows):
    search = nearkin.NearestNeighbors(recall=0.8).fit(rows[:12_000])
    again = pickle.loads(pickle.dumps(search.set_params(n_jobs=1)))
    whole = search.set_params(n_jobs=2).kneighbors(rows[12_000:])[1]
    assert_array_equal(np.vstack([again.kneighbors(rows[[row]])[1] for row in range(12_000, 12_060)]), whole[:60])


def test_k_may_be_larger_than_the_clusters_that_a_low_recall_visits(rows):
    assert np.isfinite(nearkin.NearestNeighbors(recall=0.01).fit(rows).kneighbors(rows[:20], 400)[0]).all()


def test_a_large_batch_that_falls_short_says_so(rows):
    rng = np.random.default_rng(1)
    centers = rng.normal(size=(600, 40))
    search = nearkin.NearestNeighbors(recall=0.95).fit(centers.repeat(20, axis=0) + rng.normal(0, 0.3, (12_000, 40)))
    with pytest.warns(UserWarning, match="the recall is about"):
        search.kneighbors(rng.normal(size=(2000, 40)))


def test_a_table_model_keeps_its_recall(rows, tmp_path):
    nearkin.fit(rows, rows[:, 0] > 0, plain=True, recall=0.9).save(tmp_path / "m.nkin")
    assert 0.897 <= nearkin.load(tmp_path / "m.nkin").measure_recall() < 0.99
    assert nearkin.load(tmp_path / "m.nkin", recall=1).measure_recall() == 1


@pytest.mark.parametrize("recall", [0, 99, "high", True])
def test_a_recall_is_a_share(recall):
    with pytest.raises(ValueError, match="recall must be a share"):
        nearkin.NearestNeighbors(recall=recall).fit([[0.0]])
