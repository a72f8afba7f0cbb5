import numpy as np
import oracle
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nearkin


@given(st.integers(0, 999), st.integers(1, 25), st.booleans())
def test_the_pairs_are_the_oracles(seed, k, own):
    random = np.random.default_rng(seed)
    rows, new = random.integers(0, 4, (20, 3)) + 0.5, random.integers(0, 4, (4, 3)) + 0.5
    expected = []
    for row, subject in enumerate(rows if own else new):
        ranked = sorted((gap, at) for at, gap in enumerate(oracle.distances(rows, subject)) if not (own and at == row))
        expected += [(row, rank + 1, at, gap) for rank, (gap, at) in enumerate(ranked[:k])]
    pairs = nearkin.similar(rows, None if own else new, k, scale="none")
    assert pairs.columns == ["row", "rank", "neighbor", "distance"]
    np.testing.assert_allclose(pairs.rows(), expected)


def test_rows_keep_their_numbers_and_ids_and_blank_ones_are_counted():
    table = pl.DataFrame({"tag": list("abcd"), "x": [None, 1.5, 9.5, 2.5]})
    with pytest.warns(nearkin.TableWarning, match="1 row with no value"):
        own = nearkin.similar(table, k=1, id="tag")
    assert own.drop("rank", "distance").rows() == [(1, 3, "b", "d"), (2, 3, "c", "d"), (3, 1, "d", "b")]
    with pytest.warns(nearkin.TableWarning, match="No similar rows for 1 row"):
        new = nearkin.similar(table[1:], {"x": [None, 9.0]}, k=1, id="tag")
    assert new.drop("rank", "distance").rows() == [(1, 1, None, "c")]


def test_a_models_similar_rows_are_its_voters(model, examples):
    pairs = model.similar(examples / "new-penguins.csv", k=1)
    nearest = [verdict.neighbors[0] for verdict in model.explain(examples / "new-penguins.csv")]
    assert pairs.select("neighbor", "distance").rows() == [(voter.row, voter.distance) for voter in nearest]
    assert model.similar(k=1)["neighbor"][7] == model.explain_rows([7])[0].neighbors[0].row


def test_an_impossible_search_is_refused(six):
    with pytest.raises(ValueError, match="at least 1"):
        nearkin.similar(six, k=0)
    with pytest.raises(ValueError, match="only one row"):
        nearkin.similar({"x": [1.5]})


def test_a_nearly_empty_row_is_not_near_every_other_but_a_copy_is():
    rng = np.random.default_rng(0)
    ratings = rng.choice([-1, 1], (4, 60))[np.arange(300) % 4] + rng.normal(0, 0.8, (300, 60))
    ratings[rng.random(ratings.shape) > np.where(np.arange(300) < 270, 0.3, 0.06)[:, None]] = np.nan
    ratings[1] = ratings[0]
    pairs = nearkin.similar(ratings, k=2)
    assert (pairs.filter(pl.col("row") < 270)["neighbor"] >= 270).mean() < 0.1
    assert pairs.row(0) == (0, 1, 1, 0)
    assert pairs["distance"][1] > 0
