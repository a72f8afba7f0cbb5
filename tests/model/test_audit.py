import numpy as np
import oracle
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nearkin


@pytest.mark.parametrize("seed", range(5))
def test_changed_labels_come_first(penguins, seed):
    random, labels = np.random.default_rng(seed), penguins["species"].to_list()
    changed = random.choice(len(labels), 8, replace=False)
    for row in changed:
        labels[row] = str(random.choice(sorted(set(labels) - {labels[row]})))
    first = nearkin.fit(penguins.with_columns(species=pl.Series(labels)), label="species").audit().suspects.head(10)
    found = first.filter(pl.col("row").is_in(changed.tolist()))
    assert len(found) >= 7
    assert (found["suggested"] == penguins["species"].gather(found["row"])).sum() >= 7


@given(st.integers(0, 999), st.integers(1, 8))
def test_suspects_are_the_rows_that_the_oracle_outvotes(seed, k):
    random = np.random.default_rng(seed)
    rows, labels = random.integers(0, 4, (30, 2)), random.choice(list("abc"), 30)
    result = nearkin.fit(rows, labels=labels, k=k, scale="none", plain=True).audit()
    own, jury = (oracle.classify(rows, labels, None, seats) for seats in (k, result.k))
    outvoted = {row for row in range(30) if labels[row] not in (own[row].label, jury[row].label)}
    assert sorted(result.suspects["row"]) == sorted(outvoted)
    for row, label, suggested, _, share, witnesses in result.suspects.iter_rows():
        assert (label, suggested) == (labels[row], jury[row].label)
        assert share == pytest.approx(jury[row].probabilities.max())
        assert witnesses == [voter for voter, _ in jury[row].voters if labels[voter] == suggested][:3]
    copies = {row for row in range(30) if len(set(labels[(rows == rows[row]).all(axis=1)])) > 1}
    assert sorted(result.conflicts["row"]) == sorted(copies)


def test_identical_rows_with_different_labels_are_grouped_under_their_own_numbers_and_ids():
    table = pl.DataFrame(
        {
            "tag": list("pqrstuv"),
            "x": [1.5, 1.5, None, 1.5, None, 0.0, -0.0],
            "y": [2.5, 2.5, 7.5, 2.5, 7.5, 4.5, 4.5],
            "kind": [None, "a", "a", "b", "b", "a", "b"],
        }
    )
    result = nearkin.fit(table, label="kind", id="tag", k=1).audit()
    assert result.conflicts.rows() == [
        *[(0, 1, "q", "a"), (0, 3, "s", "b")],
        *[(1, 2, "r", "a"), (1, 4, "t", "b")],
        *[(2, 5, "u", "a"), (2, 6, "v", "b")],
    ]
    assert "in 3 groups" in repr(result)


@pytest.mark.parametrize("settings", [{}, {"plain": True}, {"k": 6}])
def test_a_clean_tiny_table_has_no_suspects(six, settings):
    assert "No label is contradicted" in repr(nearkin.fit(six, label="label", **settings).audit())
