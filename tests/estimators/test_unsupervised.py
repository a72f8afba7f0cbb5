import numpy as np
import oracle
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context, get_config, neighbors
from sklearn.cluster import DBSCAN
from sklearn.manifold import TSNE
from sklearn.pipeline import make_pipeline

from nearkin import KNeighborsTransformer, NearestNeighbors, radius_neighbors_graph

rng = np.random.default_rng(0)
X, Q = rng.normal(size=(120, 3)), rng.normal(size=(25, 3))


@given(
    seed=st.integers(0, 999),
    radius=st.sampled_from([0, 1, 2**0.5, 2, np.inf]),
    metric=st.sampled_from(["euclidean", "manhattan", "chebyshev", "cosine"]),
    algorithm=st.sampled_from(["pairwise", "kd_tree", "brute"]),
    form=st.sampled_from([np.asarray, sparse.csr_array]),
    leave_one_out=st.booleans(),
)
def test_a_radius_holds_the_oracles_rows_in_order(seed, radius, metric, algorithm, form, leave_one_out):
    rng = np.random.default_rng(seed)
    rows, queries = rng.integers(3, size=(60, 3)), None if leave_one_out else rng.integers(3, size=(9, 3))
    search = NearestNeighbors(radius=radius, metric=metric, algorithm=algorithm).fit(form(rows))
    found = search.radius_neighbors(None if leave_one_out else form(queries))
    everything = oracle.neighbors(rows, queries, 60 - leave_one_out, metric)
    for distances, listed, away, order in zip(*found, *everything, strict=True):
        assert_array_equal([distances, listed], [away[away <= radius], order[away <= radius]])


@pytest.mark.parametrize("metric", ["euclidean", "canberra", "haversine"])
@pytest.mark.parametrize("mode", ["connectivity", "distance"])
@pytest.mark.parametrize(
    "interface", [{}, {"sparse_interface": "sparray"}] if "sparse_interface" in get_config() else [{}]
)
def test_graphs_are_scikit_learns(metric, mode, interface):
    def graphs(kind):
        search = kind(metric=metric, radius=0.8).fit(X[:, :2])
        yield from (search.kneighbors_graph(queries, mode=mode) for queries in (Q[:, :2], None))
        yield from (search.radius_neighbors_graph(queries, mode=mode) for queries in (Q[:, :2], None))
        yield neighbors.radius_neighbors_graph(search, 0.5, mode=mode, metric=metric, include_self=True)

    with config_context(**interface):
        for ours, theirs in zip(graphs(NearestNeighbors), graphs(neighbors.NearestNeighbors), strict=True):
            assert (type(ours), ours.nnz) == (type(theirs), theirs.nnz)
            assert_allclose(ours.toarray(), theirs.toarray())


def test_each_query_may_have_its_own_radius():
    radii = rng.random(25)
    ours, theirs = (
        kind().fit(X).radius_neighbors(Q, radii, sort_results=True)[1]
        for kind in (NearestNeighbors, neighbors.NearestNeighbors)
    )
    assert list(map(list, ours)) == list(map(list, theirs))


@pytest.mark.parametrize("radius", [-1, np.nan, "near", [1, 2]])
def test_a_bad_radius_is_named(radius):
    with pytest.raises(ValueError, match="radi"):
        NearestNeighbors(radius=radius).fit(X)
    with pytest.raises(ValueError, match="radi"):
        NearestNeighbors().fit(X).radius_neighbors(Q, radius)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "last",
    [
        DBSCAN(0.6, metric="precomputed"),
        neighbors.LocalOutlierFactor(10, metric="precomputed"),
        TSNE(perplexity=5, metric="precomputed", init="random", max_iter=250, random_state=0),
    ],
)
def test_the_transformer_feeds_scikit_learns_estimators(last):
    pipelines = (
        make_pipeline(kind(n_neighbors=30), last) for kind in (KNeighborsTransformer, neighbors.KNeighborsTransformer)
    )
    ours, theirs = (each.fit_transform(X) if isinstance(last, TSNE) else each.fit_predict(X) for each in pipelines)
    assert len(np.unique(ours)) > 1
    assert_allclose(ours, theirs)


def test_under_cosine_a_row_is_at_zero_from_itself_in_a_graph():
    rows = np.random.default_rng(0).normal(size=(200, 5))
    assert radius_neighbors_graph(rows, 0.0, metric="cosine", include_self=True).nnz == 200
