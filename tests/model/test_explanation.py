import numpy as np
import oracle
import polars as pl
import pytest

import nearkin

PLAIN = {"scale": "none", "plain": True}


def test_voters_keep_their_row_id_and_cells_although_rows_were_set_aside(tmp_path):
    path = tmp_path / "fruit.csv"
    path.write_text("tag,size,skin,kind\nn1,5.00,Red,\nn2,1.50,Red,cherry\nn3,7,green,\nn4,9.10,GREEN,melon\n")
    [verdict] = nearkin.fit(path, label="kind", id="tag", k=1, **PLAIN).explain({"size": "9", "skin": "green"})
    [voter] = verdict.neighbors
    assert isinstance(verdict, nearkin.Verdict)
    assert (voter.row, voter.id, voter.label, voter.cells) == (3, "n4", "melon", {"size": "9.10", "skin": "GREEN"})
    assert voter.distance == pytest.approx(0.1)
    assert verdict.subject == {"size": "9", "skin": "green"}
    assert verdict.supporters == (voter,)


@pytest.mark.parametrize(("metric", "share"), [("euclidean", 16 / 25), ("manhattan", 4 / 7), ("chebyshev", 1)])
def test_columns_account_for_the_distance_as_the_metric_adds_them(metric, share):
    model = nearkin.fit({"x": [3.0, 50.5], "y": [4.0, 70.5], "c": ["a", "b"]}, "c", k=1, metric=metric, **PLAIN)
    [verdict] = model.explain({"x": 0, "y": 0})
    assert list(verdict.column_shares.items()) == [("y", pytest.approx(share)), ("x", pytest.approx(1 - share))]


def test_a_subject_beyond_the_data_is_called_far(model, penguins):
    typical = penguins.head(1).with_columns(pl.col("bill_length_mm") + 0.1)
    near, far = model.explain(pl.concat([typical, typical.with_columns(pl.col("bill_length_mm") * 10)]))
    assert (near.far, far.far) == (False, True)
    assert ["farther from the data" in repr(verdict) for verdict in (near, far)] == [False, True]


def test_an_unseen_category_is_named(model):
    [verdict] = model.explain({"island": "Mars", "bill_length_mm": 40})
    assert verdict.unseen == ("island",)
    assert "No training row has 'Mars' for island" in repr(verdict)


def test_a_blank_row_has_no_voters(model):
    [verdict] = model.explain({"island": "Mars"})
    assert (verdict.label, verdict.neighbors) == (None, ())
    assert "no value to compare" in repr(verdict)


def test_a_training_row_is_left_out_of_its_own_vote_but_its_copy_is_not():
    random = np.random.default_rng(0)
    rows, labels = random.integers(0, 3, (30, 2)), random.choice(["a", "b"], 30)
    model = nearkin.fit(np.vstack([[[9, 9]], rows]), labels=[None, *labels.tolist()], k=3, **PLAIN)
    expected = oracle.classify(rows, labels, None, 3)
    for verdict, outcome in zip(model.explain_rows(range(1, 31)), expected, strict=True):
        assert verdict.label == outcome.label
        assert [voter.row - 1 for voter in verdict.neighbors] == [row for row, _ in outcome.voters]
    with pytest.raises(ValueError, match="no labelled training row at position 0"):
        model.explain_rows([0])


def test_a_users_text_stays_text_at_a_prompt_and_in_a_notebook(six):
    model = nearkin.fit(six | {"label": ["</pre><b>\x1b[2J"] * 3 + ["B"] * 3}, label="label", k=3)
    for result in (model.explain({"x": 1, "y": 1})[0], model.evaluate()):
        assert "</pre><b>\\x1b[2J" in repr(result)
        assert "\x1b" not in repr(result)
        assert "<b>" not in result._repr_html_()
