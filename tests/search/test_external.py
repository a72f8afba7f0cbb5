import pickle

import numpy as np
import oracle
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import neighbors
from sklearn.pipeline import make_pipeline

from nearkin import KNeighborsClassifier, NearestNeighbors
from nearkin.search.external import NAMES

rng = np.random.default_rng(0)
X, Q = rng.normal(size=(2, 60, 12)) * (rng.random((2, 60, 12)) < 0.6)
y = rng.integers(3, size=60)


def gap(a, b, scale=1):
    return scale * abs(a - b).sum()


PARAMS = {
    "seuclidean": {"V": X.var(axis=0)},
    "mahalanobis": {"VI": np.linalg.inv(np.cov(X.T))},
    "pyfunc": {"func": gap},
}
OTHERS = [("minkowski", {"w": rng.random(12)}), ("mahalanobis", {"V": np.cov(X.T)}), (gap, {"scale": 2})]


@pytest.mark.filterwarnings("ignore:Data was converted")
@pytest.mark.parametrize(("metric", "params"), [(name, PARAMS.get(name)) for name in NAMES] + OTHERS)
def test_every_metric_of_scikit_learn_gives_its_distances(metric, params):
    rows, queries = {
        "haversine": (X[:, :2] / 3, Q[:, :2] / 3),
        "precomputed": (cdist(X, X), cdist(Q, X)),
        "nan_euclidean": (np.where(X > 1, np.nan, X), np.where(Q > 1, np.nan, Q)),
    }.get(metric, (X, Q))
    ours, theirs = (
        kind(metric=metric, metric_params=params).fit(rows, y)
        for kind in (KNeighborsClassifier, neighbors.KNeighborsClassifier)
    )
    for asked in (queries, None):
        assert_allclose(pickle.loads(pickle.dumps(ours)).kneighbors(asked)[0], theirs.kneighbors(asked)[0])


@pytest.mark.parametrize("metric", ["hamming", "precomputed"])
@pytest.mark.parametrize("leave_one_out", [False, True])
def test_ties_and_absent_rows_follow_the_same_vote(metric, leave_one_out):
    rows, queries, weights = X > 0, X > 0 if leave_one_out else Q > 0, np.arange(60) % 4
    among, away = cdist(rows, rows, "hamming"), cdist(queries, rows, "hamming")
    given, asked = (among, away) if metric == "precomputed" else (rows, queries)
    shares = KNeighborsClassifier(metric=metric).fit(given, y, weights).predict_proba(None if leave_one_out else asked)
    outcomes = [
        oracle.vote(line, y, 5, "uniform", weights, at if leave_one_out else -1) for at, line in enumerate(away)
    ]
    assert_allclose(shares, [outcome.probabilities for outcome in outcomes])


def test_a_graph_of_neighbors_serves_as_precomputed_distances():
    graph = make_pipeline(neighbors.KNeighborsTransformer(n_neighbors=5), KNeighborsClassifier(metric="precomputed"))
    direct = KNeighborsClassifier().fit(X, y)
    assert_array_equal(graph.fit(X, y).predict_proba(Q), direct.predict_proba(Q))
    assert_array_equal(graph[-1].predict_proba(None), direct.predict_proba(None))
    with pytest.raises(ValueError, match="too few finite"):
        graph[-1].kneighbors(None, 9)


@pytest.mark.parametrize("rows", [X[:20], sparse.csr_array(X[:20])])
@pytest.mark.parametrize("queries", [Q[:3], sparse.csr_array(Q[:3])])
def test_a_function_takes_any_mix_of_sparse_and_dense(rows, queries):
    found = KNeighborsClassifier(metric=gap).fit(rows, y[:20]).kneighbors(queries)
    assert_allclose(found, oracle.neighbors(X[:20], Q[:3], 5, "manhattan"))


def test_an_undefined_distance_makes_no_neighbor():
    knn = KNeighborsClassifier(2, metric="nan_euclidean").fit([[np.nan, 0], [5, 5], [9, 9]], [0, 1, 1])
    assert knn.kneighbors([[0, np.nan]], return_distance=False).tolist() == [[1, 2]]
    with pytest.raises(ValueError, match="too few finite"):
        knn.predict([[np.nan, np.nan]])


def test_rounding_below_zero_counts_as_zero():
    knn = KNeighborsClassifier(1, metric=lambda a, b: gap(a, b) - 1e-16).fit(X[:9], y[:9])
    assert not knn.kneighbors(X[:9])[0].any()


@pytest.mark.parametrize(
    ("metric", "rows", "message"),
    [
        ("seuclidean", X, "needs 'V'"),
        ("haversine", X, "2 dimensions"),
        ("jaccard", sparse.csr_array(X), "not valid for sparse"),
        ("canberra", np.where(np.eye(60, 12, -4), np.nan, X), "NaN at row 4, column 0"),
        ("precomputed", abs(X), "square"),
        ("precomputed", -np.eye(60, k=1), "below 0 at row 0, column 1"),
        (lambda a, b: -a @ b, X, "negative distance"),
    ],
)
def test_bad_input_is_named(metric, rows, message):
    with pytest.raises(ValueError, match=message):
        KNeighborsClassifier(metric=metric).fit(rows, y).predict(rows)


@pytest.mark.parametrize("seed", range(4))
def test_a_sparse_table_in_any_order_gives_its_nearest_stored_cells(seed, monkeypatch):
    monkeypatch.setattr("nearkin.search.costs.LOAD_KERNELS", -1 if seed % 2 else np.inf)
    rng = np.random.default_rng(seed)
    columns = np.array([rng.permutation(90)[:60] for _ in range(90)])
    cells = rng.integers(0, 3 if seed < 2 else 999, columns.shape).astype(float)
    graph = sparse.csr_array((cells.ravel(), columns.ravel(), np.arange(91) * 60))
    table = np.full((90, 90), np.inf)
    np.put_along_axis(table, columns, cells, axis=1)
    search = NearestNeighbors(n_neighbors=4, metric="precomputed").fit(graph)
    for queries, known in ((graph, table), (None, np.where(np.eye(90), np.inf, table))):
        distances, rows = search.kneighbors(queries)
        assert_array_equal(rows, known.argsort(axis=1, kind="stable")[:, :4])
        assert_array_equal(distances, np.sort(known)[:, :4])
        within = search.radius_neighbors(queries, 1, return_distance=False)
        assert [set(each) for each in within] == [set(np.flatnonzero(line <= 1)) for line in known]
    assert_array_equal(graph.indices, columns.ravel())


@pytest.mark.parametrize("load_kernels", [-1, np.inf])
def test_a_repeated_cell_of_a_sparse_table_is_their_sum(load_kernels, monkeypatch):
    monkeypatch.setattr("nearkin.search.costs.LOAD_KERNELS", load_kernels)
    search = NearestNeighbors(n_neighbors=2, metric="precomputed").fit(sparse.csr_array(np.ones((4, 4))))
    queries = sparse.csr_array(([1.0, 2.5, 2.0, 9.0], [1, 2, 1, 0], [0, 4]), shape=(1, 4))
    assert_array_equal(search.kneighbors(queries), ([[2.5, 3]], [[2, 1]]))
