import os
import pickle
import subprocess
import sys
import time

import dask
import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster, wait
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import nearkin
import nearkin.dask
from nearkin.dask.shard import Shard
from nearkin.search import Metric

pytestmark = pytest.mark.slow

rng = np.random.default_rng(0)
X, Q = rng.integers(4, size=(600, 3)).astype(float), rng.integers(4, size=(90, 3)) + rng.integers(2, size=(90, 1)) / 2
y = np.array(["ant", "bee", "cat"])[rng.choice(3, 600, p=[0.6, 0.3, 0.1])]
CHUNKS = ((250, 2, 0, 148, 200), (2, 1))


@pytest.fixture(autouse=True)
def in_this_thread(request):
    with dask.config.set({} if "client" in request.fixturenames else {"scheduler": "synchronous"}):
        yield


@pytest.fixture(scope="module")
def client():
    options = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0", "dashboard": False},
    }
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster, Client(cluster) as client:
        yield client


def answers(knn, queries):
    return dask.compute(knn.predict(queries), knn.predict_proba(queries), *knn.kneighbors(queries))


def assert_same(ours, theirs):
    for left, right in zip(ours, theirs, strict=True):
        assert_array_equal(left, right, strict=True)


@settings(max_examples=40)
@given(
    seed=st.integers(0, 999),
    shards=st.sampled_from([1, 3, 12]),
    k=st.sampled_from([1, 5, 40]),
    metric=st.sampled_from(["euclidean", "chebyshev", "cosine", "hamming"]),
    algorithm=st.sampled_from(["pairwise", "kd_tree"]),
    weights=st.sampled_from(["uniform", "distance"]),
    class_weight=st.sampled_from([None, "balanced", {"ant": 0, "cat": 0.3}]),
    weigh_rows=st.booleans(),
)
def test_any_cut_into_shards_gives_one_machines_answers(seed, shards, k, weigh_rows, **options):
    rng = np.random.default_rng(seed)
    order = np.argsort(y) if seed % 2 else np.arange(600)  # sorted, so that shards lack classes
    rows, labels, weights = X[order] + 1, y[order], rng.integers(3, size=600) if weigh_rows else None
    sizes = np.diff([0, *np.sort(rng.integers(601, size=shards - 1)), 600]).tolist()
    ours = nearkin.dask.KNeighborsClassifier(k, **options).fit(da.from_array(rows, (tuple(sizes), 3)), labels, weights)
    theirs = nearkin.KNeighborsClassifier(k, **options).fit(rows, labels, weights)
    assert_same(answers(ours, da.from_array(Q + 1, ((50, 0, 40), 3))), answers(theirs, Q + 1))


@settings(max_examples=25)
@given(
    seed=st.integers(0, 999),
    k=st.sampled_from([1, 5, 40]),
    shape=st.sampled_from([(), (2,)]),
    algorithm=st.sampled_from(["pairwise", "kd_tree"]),
    weights=st.sampled_from(["uniform", "distance"]),
    weigh_rows=st.booleans(),
)
def test_the_regressor_gives_one_machines_means(seed, k, shape, weigh_rows, **options):
    rng = np.random.default_rng(seed)
    values, weights = rng.random((600, *shape)), rng.random(600) * (np.arange(600) > 251) if weigh_rows else None
    ours = nearkin.dask.KNeighborsRegressor(k, **options).fit(
        da.from_array(X, CHUNKS), da.from_array(values, 170), weights
    )
    theirs = nearkin.KNeighborsRegressor(k, **options).fit(X, values, weights)
    assert_allclose(ours.predict(da.from_array(Q, ((50, 0, 40), 3))).compute(), theirs.predict(Q), 1e-13, strict=True)
    assert_same(dask.compute(*ours.kneighbors(Q)), theirs.kneighbors(Q))
    assert ours.score(X, values, weights) == pytest.approx(theirs.score(X, values, weights))


def test_fractional_row_weights_agree_but_for_rounding():
    weights = rng.random(600)
    ours = nearkin.dask.KNeighborsClassifier(class_weight="balanced").fit(da.from_array(X, CHUNKS), y, weights)
    theirs = nearkin.KNeighborsClassifier(class_weight="balanced").fit(X, y, weights)
    assert_allclose(ours.predict_proba(Q).compute(), theirs.predict_proba(Q), rtol=1e-13)
    assert ours.score(X, y, weights) == pytest.approx(theirs.score(X, y, weights))


def test_training_rows_are_read_once_and_queries_only_on_compute():
    reads = []

    def watched(table, name):
        return da.from_array(table, (200, 3)).map_blocks(lambda chunk: reads.append(name) or chunk, meta=table[:0])

    knn = nearkin.dask.KNeighborsClassifier(class_weight="balanced").fit(watched(X, "X"), y)
    lazy = knn.predict(watched(Q, "Q"))
    assert reads == ["X"] * 3
    lazy.compute()
    lazy.compute()
    assert reads == ["X"] * 3 + ["Q"] * 2


def test_arrays_of_unknown_length_and_sparse_chunks_work():
    rows, labels, queries = da.from_array(X, 200), da.from_array(y.astype(object), 170), da.from_array(Q, 40)
    kept = rows[:, 0] > 0
    ours = nearkin.dask.KNeighborsClassifier().fit(rows[kept], labels.rechunk(200)[kept])
    theirs = nearkin.KNeighborsClassifier().fit(X[X[:, 0] > 0], y.astype(object)[X[:, 0] > 0])
    assert_same(answers(ours, queries[queries[:, 1] > 1]), answers(theirs, Q[Q[:, 1] > 1]))
    ours.fit(rows.map_blocks(sparse.csr_array), labels)
    assert_same(answers(ours, queries.map_blocks(sparse.csr_array)), answers(theirs.fit(X, y.astype(object)), Q))


def test_what_a_shard_sends_does_not_grow_with_ties():
    corners = np.vstack([np.eye(200), -np.eye(200)])
    shard = Shard(0, Metric.named("l2"), "auto", None)
    shard.fit_classes(corners, np.arange(400) % 2, None, class_weight=None)
    neighborhood = shard.neighborhood(np.zeros((1, 200)), k=5)
    assert neighborhood.counts.tolist() == [[200], [200]]


@pytest.mark.parametrize(
    ("options", "rows", "labels", "queries", "message"),
    [
        ({}, np.where(np.eye(600, 3, -403), np.nan, X), y, Q, "NaN at row 3, column 0 .* starts at row 400"),
        ({}, X, y, Q * np.nan, "new data contains NaN at row 0"),
        ({}, X, y[1:], Q, "each of 600 rows"),
        ({}, X, X[:, 0] / 7, Q, "continuous"),
        ({}, X, y, Q[:, :2], "expecting 3 features"),
        ({}, X, y, None, "leave-one-out"),
        ({"n_neighbors": 601}, X, y, Q, "only 600 training rows"),
        ({"metric": "precomputed"}, X, y, Q, "precomputed"),
        ({"class_weight": {"dog": 2}}, X, y, Q, "'dog'"),
        ({"class_weight": dict.fromkeys(y, 0)}, X, y, Q, "weight of zero"),
    ],
)
def test_bad_input_is_named(options, rows, labels, queries, message):
    with pytest.raises(ValueError, match=message):
        nearkin.dask.KNeighborsClassifier(**options).fit(da.from_array(rows, CHUNKS), labels).predict(queries).compute()


def test_two_worker_processes_give_one_machines_answers(client):
    options = {"weights": "distance", "class_weight": "balanced"}
    ours = nearkin.dask.KNeighborsClassifier(**options).fit(da.from_array(X, CHUNKS), da.from_array(y, 170))
    theirs = nearkin.KNeighborsClassifier(**options).fit(X, y)
    assert_same(answers(ours, da.from_array(Q, 40)), answers(theirs, Q))


def test_searches_are_sent_to_their_shards(client):
    def wishes(dask_scheduler):
        return {
            (source.key, *task.worker_restrictions)
            for task in dask_scheduler.tasks.values()
            for source in task.dependencies
            if task.loose_restrictions
        }

    knn = nearkin.dask.KNeighborsClassifier().fit(da.from_array(X, CHUNKS), y)
    homes = {(key, *workers) for key, workers in client.who_has(client.futures_of(knn._shards)).items()}
    predictions = knn.predict(Q).persist()
    wait(predictions)
    assert len(homes) == 4
    assert homes <= client.run_on_scheduler(wishes)


def test_a_worker_ended_mid_run_changes_nothing(client, tmp_path):
    def held_back(chunk, block_id):
        while block_id[0] == 2 and not (tmp_path / "go").exists():
            time.sleep(0.02)
        return chunk

    knn = nearkin.dask.KNeighborsClassifier(class_weight="balanced").fit(da.from_array(X, CHUNKS), y)
    holders = client.who_has([future for shard in knn._shards for future in client.futures_of(shard)])
    victim = next(iter(holders.values()))[0]
    shares = knn.predict_proba(da.from_array(Q, (30, 3)).map_blocks(held_back, meta=Q[:0])).persist()
    wait(client.futures_of(shares), return_when="FIRST_COMPLETED")
    client.restart_workers([victim])
    (tmp_path / "go").touch()
    assert victim not in client.nthreads()
    assert_array_equal(
        shares.compute(), nearkin.KNeighborsClassifier(class_weight="balanced").fit(X, y).predict_proba(Q)
    )


def test_a_scipy_matrix_is_taken_as_it_is():
    sharded = nearkin.dask.KNeighborsClassifier().fit(sparse.csr_array(X), y)
    assert_array_equal(sharded.predict(sparse.coo_matrix(Q)), nearkin.KNeighborsClassifier().fit(X, y).predict(Q))


def test_shards_in_this_process_can_be_pickled():
    sharded = nearkin.dask.KNeighborsClassifier().fit(da.from_array(X, CHUNKS), y)
    assert_array_equal(pickle.loads(pickle.dumps(sharded)).predict(Q), sharded.predict(Q))


def test_shards_on_a_cluster_are_not_pickled_as_if_they_were_saved(client):
    with pytest.raises(TypeError, match="on the cluster"):
        pickle.dumps(nearkin.dask.KNeighborsClassifier().fit(X, y))


def test_query_planning_is_refused_by_name():
    script = "import nearkin.dask; nearkin.dask.KNeighborsClassifier(1).fit([[0], [1]], [0, 1])"
    environment = {**os.environ, "DASK_ARRAY__QUERY_PLANNING": "True"}
    run = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    assert '"array.query-planning" to False' in run.stderr.splitlines()[-1]
