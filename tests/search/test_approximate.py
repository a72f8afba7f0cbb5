"""`recall=` holds for whatever is asked. The tables are small, so the index is made to count as the quicker."""

import pickle

import numpy as np
import oracle
import pytest
from numpy.testing import assert_array_equal

import nearkin
from nearkin.search.approximate import approximation

KNOWN = 12_000


@pytest.fixture(scope="module", params=[40, 72], ids=["the scan's clusters", "the inverted index"])
def rows(request):
    rng = np.random.default_rng(0)
    return (rng.normal(size=(13_000, 14)) @ rng.normal(size=(14, request.param))).astype(np.float32)


@pytest.fixture
def _always_approximate(monkeypatch):
    monkeypatch.setattr(approximation, "_LEAST_GAIN", 0)


def recall_of(search, known, queries):
    exact = nearkin.NearestNeighbors(**search.get_params() | {"recall": None}).fit(known)
    return (search.kneighbors(queries)[0] <= exact.kneighbors(queries)[0][:, -1:]).mean()


@pytest.mark.usefixtures("_always_approximate")
class TestAnIndex:
    @pytest.mark.parametrize(("metric", "recall"), [("euclidean", 0.99), ("manhattan", 0.9), ("cosine", 0.95)])
    def test_the_recall_is_what_was_asked_and_distances_are_exact(self, rows, metric, recall):
        known, new = rows[:KNOWN], rows[KNOWN:]
        search = nearkin.NearestNeighbors(n_neighbors=10, metric=metric, recall=recall).fit(known)
        actual = recall_of(search, known, new)
        assert recall - 0.005 <= actual < 1
        assert search.measure_recall(new) == pytest.approx(actual, abs=1e-9)
        distances, found = search.kneighbors(new)
        assert_array_equal(distances[7], oracle.distances(known[found[7]], new[7], metric))

    @pytest.mark.parametrize(("copies", "k"), [(2, 1), (4, 3)])
    def test_near_copies_among_the_rows_do_not_lower_it(self, rows, copies, k):
        originals = rows[: KNOWN // copies].repeat(copies, axis=0)
        known = originals + np.random.default_rng(1).normal(0, 1e-3, originals.shape).astype(np.float32)
        search = nearkin.NearestNeighbors(n_neighbors=k, recall=0.99).fit(known)
        assert recall_of(search, known, rows[KNOWN:]) > 0.98

    def test_queries_far_from_every_cluster_search_more_widely(self, rows):
        rng, width = np.random.default_rng(1), rows.shape[1]
        known = (rng.normal(size=(600, width)).repeat(20, axis=0) + rng.normal(0, 0.3, (KNOWN, width))).astype(
            np.float32
        )
        search = nearkin.NearestNeighbors(recall=0.95).fit(known)
        assert recall_of(search, known, rng.normal(size=(500, width))) > 0.92

    def test_threads_batches_and_pickling_change_nothing(self, rows):
        search = nearkin.NearestNeighbors(recall=0.8).fit(rows[:KNOWN])
        again = pickle.loads(pickle.dumps(search.set_params(n_jobs=1)))
        whole = search.set_params(n_jobs=2).kneighbors(rows[KNOWN:])[1]
        assert search.measure_recall(rows[KNOWN:]) < 0.99
        assert_array_equal(np.vstack([again.kneighbors([row])[1] for row in rows[KNOWN:][:60]]), whole[:60])

    def test_a_graph_leaves_each_row_out_of_its_own_list(self, rows):
        search = nearkin.NearestNeighbors(recall=0.9).fit(rows)
        assert (search.kneighbors()[1] != np.arange(len(rows))[:, None]).all()
        assert 0.895 < recall_of(search, rows, None) < 1

    @pytest.mark.parametrize("k", [200, 400])
    def test_k_may_be_larger_than_the_clusters_that_a_low_recall_visits(self, rows, k):
        assert np.isfinite(nearkin.NearestNeighbors(recall=0.01).fit(rows).kneighbors(rows[:20], k)[0]).all()

    def test_a_table_model_keeps_its_recall(self, rows, tmp_path):
        nearkin.fit(rows, rows[:, 0] > 0, plain=True, recall=0.9).save(tmp_path / "m.nkin")
        assert 0.895 <= nearkin.load(tmp_path / "m.nkin").measure_recall() < 1
        assert nearkin.load(tmp_path / "m.nkin", recall=1).measure_recall() == 1


def test_the_search_is_exact_where_that_is_as_quick(rows):
    assert nearkin.NearestNeighbors(recall=0.5).fit(rows[:, :2]).measure_recall() == 1


@pytest.mark.parametrize("recall", [0, 99, "high", True])
def test_a_recall_is_a_share(recall):
    with pytest.raises(ValueError, match="recall must be a share"):
        nearkin.NearestNeighbors(recall=recall).fit([[0.0]])
