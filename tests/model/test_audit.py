import numpy as np
import oracle
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nearkin
from nearkin.model.analysis import audit as auditing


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
def test_suspects_are_outvoted_and_shown_as_by_the_oracle(seed, k):
    random = np.random.default_rng(seed)
    rows = random.integers(0, 4, (60, 2))
    labels = np.where(random.random(60) < 0.1, random.choice(list("abc"), 60), np.where(rows[:, 0] < 2, "a", "b"))
    result = nearkin.fit(rows, labels=labels, k=k, scale="none", plain=True).audit()
    own, classes = oracle.classify(rows, labels, None, k), sorted(set(labels))
    for row, label, suggested, label_share, share, witnesses in result.suspects[:, :6].iter_rows():
        assert labels[row] == label != suggested == own[row].label
        assert [label_share, share] == pytest.approx(own[row].probabilities[[*map(classes.index, (label, suggested))]])
        assert witnesses == [voter for voter, _ in own[row].voters if labels[voter] == suggested][:3]
    copies = {row for row in range(60) if len(set(labels[(rows == rows[row]).all(axis=1)])) > 1}
    assert sorted(result.conflicts["row"]) == sorted(copies)


@pytest.mark.parametrize("settings", [{}, {"k": 1, "plain": True}, {"class_weight": "balanced"}])
def test_flipped_labels_are_listed_with_the_vote_that_explain_shows(settings):
    rows = np.random.default_rng(0).normal(size=(600, 2))
    flipped = np.flatnonzero(np.abs(rows[:, 0]) > 0.5)[:20]
    model = nearkin.fit(rows, labels=(rows[:, 0] > 0) ^ np.isin(np.arange(600), flipped), **settings)
    suspects = model.audit().suspects
    assert len(suspects) - 2 <= np.isin(flipped, suspects["row"]).sum() >= 17
    for suspect, told in zip(suspects.iter_rows(named=True), model.explain_rows(suspects["row"]), strict=True):
        assert suspect["suggested"] == told.label
        assert suspect["suggested_share"] == told.vote_shares[told.label]
        assert suspect["label_share"] == told.vote_shares.get(suspect["label"], 0)


@pytest.mark.parametrize("settings", [{}, {"plain": True}, {"k": 1}, {"k": 10, "class_weight": "balanced"}])
@pytest.mark.parametrize("offset", [0, 3])
def test_a_class_is_not_accused_of_overlapping_or_of_being_rare(settings, offset):
    random = np.random.default_rng(0)
    rows = random.normal(size=(800, 2))
    labels = rows[:, 0] + random.logistic(size=800) > offset
    suspects = nearkin.fit(rows, labels=labels, **settings).audit().suspects
    assert suspects["label"].sum() <= 0.03 * labels.sum()
    assert len(suspects) <= 16


@pytest.mark.parametrize("settings", [{}, {"k": 1, "plain": True}])
def test_slipped_digits_are_listed_and_their_neighbors_are_not(settings):
    random = np.random.default_rng(0)
    area = random.uniform(30, 200, 600)
    price = area * 1000 * random.lognormal(0, 0.05, 600)
    assert len(nearkin.fit({"area": area}, target=price, **settings).audit().suspects) <= 2
    price[:4] *= [10, 10, 0.1, 0.1]
    model = nearkin.fit({"area": area}, target=price, **settings)
    result = model.audit()
    assert sorted(result.suspects["row"][:4]) == [0, 1, 2, 3]
    assert len(result.suspects) <= 6
    row, value, *shown, witnesses = result.suspects.row(0)[:6]
    (told,) = model.explain_rows([row])
    assert [value, *shown] == pytest.approx([price[row], told.prediction, told.low, told.high])
    assert witnesses == [voter.row for voter in told.neighbors[:3]]
    assert "of 600 values" in repr(result)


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


def test_labels_that_are_noise_cost_the_search_of_a_sample_only(monkeypatch):
    random, asked, support = np.random.default_rng(0), [], auditing._support
    model = nearkin.fit(random.normal(size=(6000, 2)), labels=random.integers(0, 2, 6000), plain=True)
    monkeypatch.setattr(auditing, "_support", lambda *given: asked.append(len(given[2])) or support(*given))
    assert model.audit().suspects.is_empty()
    assert sum(asked) == 2000


def test_a_wrong_label_is_found_among_many_small_classes():
    labels = np.arange(200).repeat(4)
    rows = np.random.default_rng(0).normal(labels[:, None], 0.01, (800, 2))
    labels[0] = 77
    assert nearkin.fit(rows, labels=labels, k=3, plain=True).audit().suspects["row", "suggested"].rows() == [(0, 0)]


def test_a_positive_value_that_is_a_tenth_of_its_estimate_is_listed_although_the_range_is_wide():
    random = np.random.default_rng(0)
    load = random.uniform(60, 140, 500)
    load[0] = 10
    assert nearkin.fit(random.random((500, 1)), target=load, k=30).audit().suspects["row"].to_list() == [0]
