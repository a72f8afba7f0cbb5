import pickle
import tracemalloc

import numpy as np
import oracle
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import sparse

from nearkin import KNeighborsClassifier
from nearkin.search import Index, Metric

METRICS = ["euclidean", "manhattan", "cosine", "chebyshev", "minkowski"]
CELLS = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "tied": lambda rng, shape: rng.integers(1, 3, shape).astype(float),
    "nearly equal": lambda rng, shape: 1 + rng.integers(4, size=shape) * 2.0**-45,
    "of every scale": lambda rng, shape: rng.normal(size=shape) * 10.0 ** rng.integers(-20, 20, shape),
}


def thin(rng, shape, density, cells="normal"):
    table = CELLS[cells](rng, shape) * (rng.random(shape) < density)
    table[~table.any(axis=1), 0] = 1
    return table


@pytest.mark.parametrize("name", METRICS)
@given(
    seed=st.integers(0, 999),
    k=st.sampled_from([1, 3, 12, 59]),
    density=st.sampled_from([0.03, 0.3, 1]),
    cells=st.sampled_from(sorted(CELLS)),
    timestamp=st.sampled_from([0, 1e-3, 3600]),
    leave_one_out=st.booleans(),
)
def test_the_kernel_equals_the_oracle_to_the_bit(name, seed, k, density, cells, timestamp, leave_one_out):
    rng = np.random.default_rng(seed)
    table = thin(rng, (70, 25), density, cells)
    if timestamp:
        table[:, 9] = 1.7e9 + timestamp * rng.random(70)
    table[50:65] = table[:15]
    stored = wide(table)
    found = Index(stored[:60], Metric.named(name, 1.5)).neighbors(None if leave_one_out else stored[60:], k)
    assert_array_equal(found, oracle.neighbors(table[:60], None if leave_one_out else table[60:], k, name, 1.5))


@pytest.mark.parametrize("name", METRICS)
@pytest.mark.parametrize("width", [20, 1500], ids=["made dense", "kept sparse"])
def test_any_mix_of_sparse_and_dense_gives_the_dense_answers(name, width):
    rng = np.random.default_rng(0)
    rows, queries = (thin(rng, (count, width), 4 / width, "tied").astype(np.float32) / 3 for count in (150, 20))
    labels, weights = rng.integers(3, size=150), rng.integers(3, size=150)

    def answers(rows, queries):
        knn = KNeighborsClassifier(metric=name, p=3, weights="distance").fit(rows, labels, weights)
        knn = pickle.loads(pickle.dumps(knn))
        return [*knn.kneighbors(queries), knn.predict_proba(queries), knn.predict(None), knn.explain(queries)]

    expected = answers(rows, queries)
    for pair in [
        (sparse.csr_array(rows), queries),
        (rows, sparse.coo_matrix(queries)),
        map(sparse.csc_array, (rows, queries)),
    ]:
        for ours, dense in zip(answers(*pair), expected, strict=True):
            assert_array_equal(ours, dense)


def wide(table):
    return sparse.hstack([sparse.csr_array(table), sparse.csr_array((len(table), 50_000))], format="csr")


def test_unsorted_repeated_and_stored_zero_cells_are_read_as_their_dense_form():
    rows = sparse.csr_array(([1.0, 2, 3, 0, 5], [9, 2, 9, 4, 2], [0, 3, 4, 5]), (3, 50_000))
    distances, _ = KNeighborsClassifier(2, p=1).fit(rows, [0, 1, 2]).kneighbors()
    assert distances.tolist() == [[6, 7], [5, 6], [5, 7]]
    assert rows.indices.tolist() == [9, 2, 9, 4, 2]


def test_a_wide_table_of_few_distinct_rows_takes_little_memory():
    rng = np.random.default_rng(0)
    points = sparse.random_array((10, 50_000), density=4e-4, rng=rng, format="csr")
    picks = rng.integers(10, size=20_000)
    rows, knn = points[picks], KNeighborsClassifier(n_jobs=1)
    knn.fit(points, range(10)).predict(points)  # compiling takes memory too
    tracemalloc.start()
    predictions = knn.fit(rows, picks).predict(rows[:500])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_array_equal(predictions, picks[:500])
    assert peak < 50e6  # the dense form takes 8,000 MB, and all the distances 80


@pytest.mark.parametrize(
    ("name", "table", "message"),
    [
        ("euclidean", [[1, 0], [0, 0], [0, np.nan]], "NaN at row 2, column 1"),
        ("euclidean", [[1e200, 0], [0, 1e200], [3e200, 0]], "too large"),
        ("euclidean", [[1e-200, 0], [0, 1e-200], [3e-200, 0]], "too small"),
    ],
)
def test_bad_cells_are_refused(name, table, message):
    with pytest.raises(ValueError, match=message):
        KNeighborsClassifier(1, metric=name).fit(wide(np.array(table)), [0, 1, 0]).predict(None)


def test_a_huge_shared_column_overflows_only_the_screen():
    rows = wide(np.array([[1e200, 1], [1e200, 2], [1e200, 4]]))
    assert KNeighborsClassifier(1).fit(rows, [0, 1, 0]).kneighbors()[0].tolist() == [[1], [1], [2]]
