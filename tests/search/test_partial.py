"""The search among rows with blanks, against its formula worked out pair by pair."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nearkin.search import costs
from nearkin.search.partial import PartialIndex


def naive_totals(rows, query, weights, typical, caps, power, prior):
    asked = ~np.isnan(query)
    totals = []
    for row in rows:
        shared = asked & ~np.isnan(row)
        total = (weights * np.minimum(np.abs(row - query), caps) ** power)[shared].sum()
        usual = weights * typical
        imagined = prior * usual[asked].sum() + 1e-30
        totals.append(total + usual[asked & ~shared].sum() * (total + imagined) / (usual[shared].sum() + imagined))
    return np.array(totals)


@given(
    seed=st.integers(0, 2**32),
    count=st.sampled_from([2, 63, 65, 300, 4200]),
    width=st.integers(1, 5),
    blank=st.sampled_from([0, 0.3]),
    power=st.sampled_from([1, 2]),
)
@settings(max_examples=40, deadline=None)
def test_both_forms_find_the_rows_that_the_formula_gives(seed, count, width, blank, power):
    rng = np.random.default_rng(seed)
    rows, queries = (rng.normal(size=(size, width)).round(rng.integers(0, 3)) for size in (count, 4))
    rows[rng.random(rows.shape) < blank], queries[rng.random(queries.shape) < 0.3] = np.nan, np.nan
    weights, caps = rng.random(queries.shape), rng.choice([1, np.inf], width)
    k, without = int(rng.integers(1, min(count, 90))), rng.integers(-1, count, 4)
    index, results = PartialIndex(rows, squared=power == 2, caps=caps, prior=0.2), []
    for compiled in (False, True):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(costs, "worth_loading_kernels", lambda *_, answer=compiled: answer)
            results.append(index.neighbors(queries, weights, k, without))
    assert np.array_equal(results[0], results[1])
    for query, own, left_out, totals, found in zip(queries, weights, without, *results[0], strict=True):
        expected = naive_totals(rows, query, own, index.typical_gaps, caps, power, 0.2)
        expected[np.arange(count) == left_out] = np.inf
        assert totals == pytest.approx(np.sort(expected)[:k], rel=1e-4, abs=1e-5)
        assert totals == pytest.approx(expected[found], rel=1e-4, abs=1e-5)
        assert len(set(found)) == k


def test_tied_rows_come_in_the_order_given():
    index = PartialIndex(np.array([[5.0, 0], [1, 7], [1, 8], [1, 9]]), squared=False, prior=0.2)
    assert index.neighbors(np.array([[1, np.nan]]), np.ones((1, 2)), 2)[1].tolist() == [[1, 2]]
