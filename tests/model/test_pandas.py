"""A pandas frame is answered by one, with its index and its types."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest

import nearkin


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    size = rng.normal(size=80).round(2)
    columns = {
        "size": size.astype(np.float32),
        "count": pd.array(rng.integers(9, size=80), "Int16"),
        "seen": pd.date_range("2024-03-01 09:00", periods=80, tz="Asia/Kolkata"),
        "kind": pd.Categorical(np.where(size > 0, "big", "small"), ["small", "big"], ordered=True),
        "is_new": pd.array(rng.random(80) < 0.5, "boolean"),
    }
    return pd.DataFrame(columns).set_axis(pd.Index([f"r{at}" for at in rng.permutation(80)], name="tag"))


def test_answers_join_their_table(table):
    model = nearkin.fit(table[10:], label="kind")
    for new in (table[:10], table[:1]):
        answers = model.predict(new, neighbors=len(new) - 1)
        assert answers.index.equals(new.index)
        assert answers["prediction"].dtype == table["kind"].dtype
        assert (new.join(answers)["prediction"] == new["kind"]).mean() > 0.7
    assert model.effects(table[:10]).index.equals(table.index[:10])
    assert isinstance(model.predict({"size": 1.0}), pl.DataFrame)


def test_filling_changes_no_other_cell_and_no_type(table):
    gappy = table.copy()
    for at in range(5):
        gappy.iloc[at, at] = None
    result = nearkin.impute(gappy, details=True)
    pd.testing.assert_frame_equal(result.table[5:], table[5:])
    assert result.table.notna().all(axis=None)
    assert result.table["seen"].isin(table["seen"]).all()
    assert result.cells.index.equals(table.index[:5])
    voters = result.explain(0, "size")
    assert voters["size"].to_list() == table.loc[voters.index, "size"].to_list()
    assert gappy.isna().sum().sum() == 5


def test_a_result_that_refers_to_rows_has_their_labels(table):
    table.loc["r7", "size"], table.loc[table["size"].idxmin(), "kind"] = 99, "big"
    assert nearkin.outliers(table).index[0] == "r7"
    model = nearkin.fit(table, label="kind", use="seen").update(remove=[0])
    suspects = model.audit().suspects
    assert table["size"].idxmin() in suspects.index
    assert suspects["size"].equals(table.loc[suspects.index, "size"])
    for pairs in (
        nearkin.similar(table, k=2),
        model.similar(table[:5], k=2),
        nearkin.similar(table, k=1, label="kind"),
    ):
        assert pairs.index.equals(table.index[pairs["row"]])
        assert pairs["neighbor_index"].to_list() == table.index[pairs["neighbor"]].to_list()
    assert isinstance(nearkin.columns(table, group="count"), pd.DataFrame)


def test_added_rows_bring_their_labels_and_a_saved_model_has_none(table, tmp_path):
    model = nearkin.fit(table[:70], label="kind")
    assert model.update(add=table[70:]).similar(k=1).index.equals(table.index)
    model.save(tmp_path / "m.nkin")
    assert isinstance(nearkin.load(tmp_path / "m.nkin").similar(k=1), pl.DataFrame)


def test_a_pickle_holds_no_index():
    frame = pd.DataFrame({"x": range(8), "label": list("aabbaabb")}, index=[f"private{n}" for n in range(8)])
    pickled = pickle.dumps(nearkin.fit(frame, "label"))
    assert b"private" not in pickled
    assert pickle.loads(pickled).predict(frame).index.equals(frame.index)
