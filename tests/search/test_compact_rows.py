"""Wide rows of narrow cells keep their size in an index, and get the answers that float64 would."""

import pickle
import tracemalloc

import numpy as np
import oracle
import pytest
from numpy.testing import assert_array_equal

from nearkin.search import Index, Metric


def table(rng, count, width, dtype):
    """Over the type's whole range, with a copy and a row of zeros."""
    if dtype is np.float16:  # subnormal numbers too
        rows = rng.normal(size=(count, width)) * 10.0 ** rng.integers(-7, 4, (count, 1))
    else:
        limits = (0, 1) if dtype is bool else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        rows = rng.integers(*limits, (count, width), endpoint=True)
    rows[1], rows[2] = rows[0], 0
    return rows.astype(dtype)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int16, np.float16, bool])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_every_algorithm_matches_the_oracle(dtype, metric):
    rng = np.random.default_rng(0)
    rows, queries = table(rng, 1500, 70, dtype), table(rng, 200, 70, dtype)
    for asked in (queries, queries[:2] / 3, None):
        expected = oracle.neighbors(rows.astype(float), asked if asked is None else asked.astype(float), 4, metric)
        for algorithm in ("brute", "kd_tree", "pairwise"):
            found = Index(rows, Metric.named(metric), algorithm=algorithm).neighbors(asked, 4)
            assert_array_equal(found[1], expected[1])
            assert_array_equal(found[0], expected[0])


@pytest.mark.parametrize("dtype", [np.int8, np.float16, bool])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_an_index_and_its_pickle_stay_near_the_size_of_the_rows(dtype, metric):
    rows = table(np.random.default_rng(0), 6000, 384, dtype)
    expected = Index(rows, Metric.named(metric), algorithm="brute").neighbors(rows[:999], 3)  # compiles
    tracemalloc.start()
    index = Index(rows, Metric.named(metric), algorithm="brute")
    index.neighbors(rows[:999], 3)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert rows.nbytes < held < 2.5 * rows.nbytes
    data = pickle.dumps(index)
    assert len(data) < 1.1 * rows.nbytes
    assert_array_equal(pickle.loads(data).neighbors(rows[:999], 3), expected)
