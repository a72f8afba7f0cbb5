import re

import numpy as np
import oracle
import polars as pl
import pytest

import nearkin
from nearkin.display.pages import lines
from nearkin.model import details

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
    assert ["farther from the training rows" in repr(verdict) for verdict in (near, far)] == [False, True]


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
    with pytest.raises(ValueError, match="no labeled training row at position 0"):
        model.explain_rows([0])


def test_with_a_time_only_rows_of_earlier_days_vote_and_none_of_the_same_day():
    table = {"x": np.arange(30) + 0.5, "day": np.arange(30) // 3, "y": [*"ab" * 15]}
    [verdict] = nearkin.fit(table, "y", time="day", use="x", k=3, **PLAIN).explain_rows([16])
    assert [voter.row for voter in verdict.neighbors] == [14, 13, 12]


def test_the_span_that_the_voters_share_is_that_of_their_own_cells():
    sizes = [90.5, 70.5, 50.5, 30.5, 11.5, 10.5, 80.5, 13.5, 60.5, 40.5]
    [verdict] = nearkin.fit({"size": sizes, "y": [*"ab" * 5]}, "y", k=3, **PLAIN).explain({"size": 12})
    assert "All have size from 10.5 to 13.5." in verdict.view.vote


def test_a_voter_does_not_differ_in_a_cell_that_both_rows_leave_blank():
    table = {"size": [1.5, 2.5, 4.5, 8.5, 20.5, 30.5], "test": [None] * 4 + [1.5, 7.5], "y": [*"aaaabb"]}
    [verdict] = nearkin.fit(table, "y", k=2, **PLAIN).explain({"size": 1.5, "test": None})
    assert [(case.row, case.differs) for case in verdict.view.cases[:2]] == [(0, ()), (1, ("size",))]


def test_a_users_text_stays_text_at_a_prompt_and_in_a_notebook(six):
    model = nearkin.fit(six | {"label": ["</pre><b>\x1b[2J"] * 3 + ["B"] * 3}, label="label", k=3)
    for result in (model.explain({"x": 1, "y": 1})[0], model.evaluate()):
        assert "</pre><b>\\x1b[2J" in repr(result)
        assert "\x1b" not in repr(result)
        assert "<b>" not in result._repr_html_()


def test_the_votes_and_the_base_rate_add_up_to_each_probability(model, penguins):
    new = penguins.drop_nulls().with_columns(pl.col("bill_length_mm") + 4)
    answers = model.predict(new, probabilities=True)
    for verdict, answer in zip(model.explain(new), answers.iter_rows(named=True), strict=True):
        assert (verdict.label, verdict.confidence) == (answer["prediction"], pytest.approx(answer["confidence"]))
        for label, rate in verdict.base_rates.items():
            votes = sum(voter.share for voter in verdict.neighbors if voter.label == label)
            expected = (1 - verdict.base_weight) * votes + verdict.base_weight * rate
            assert verdict.probabilities[label] == pytest.approx(expected) == answer[f"probability_{label}"]
        terms = re.search(
            r": (\S+)% of the vote x (\S+), .* (\S+)% x (\S+), makes (\S+)%", "\n".join(lines(details(verdict)))
        ).groups()
        share, weight, rate, rest, total = map(float, terms)
        assert share * weight + rate * rest == pytest.approx(total, abs=0.15)


def test_the_comparable_rows_add_up_to_the_estimate():
    random = np.random.default_rng(0)
    rows = random.normal(size=(3000, 6))
    values = 1000 * np.exp(rows.sum(axis=1) / 4) + random.normal(0, 20, 3000)
    model = nearkin.fit(rows[20:], target=values[20:])
    for account, answer in zip(model.explain(rows[:20]), model.predict(rows[:20]).rows(), strict=True):
        assert (account.prediction, account.low, account.high) == pytest.approx(answer)
        assert sum(voter.share * voter.adjusted for voter in account.neighbors) == pytest.approx(account.prediction)
        assert [voter.value for voter in account.neighbors] == [values[20 + voter.row] for voter in account.neighbors]
        assert sum(account.column_shares.values()) == pytest.approx(1)
        assert "Each value is adjusted for how its row differs" in repr(account)


def test_an_estimate_can_be_declined_but_has_no_confidence(penguins):
    model = nearkin.fit(penguins, target="body_mass_g", plain=True)
    new = {"flipper_length_mm": [None, 9000, 200]} | {name: [None] * 3 for name in ("species", "island", "sex", "year")}
    new |= {"bill_length_mm": [None] * 3, "bill_depth_mm": [None] * 3}
    assert model.predict(new, max_distance=9).null_count().row(0) == (2, 2, 2)
    assert ["I don't know" in repr(account) for account in model.explain(new, max_distance=9)] == [True, True, False]
    for option in ({"min_confidence": 0.5}, {"probabilities": True}):
        with pytest.raises(ValueError, match=r"min_confidence|no probabilities"):
            model.predict(new, **option)


def test_a_fraction_names_no_row(model):
    with pytest.raises(TypeError, match="integer"):
        model.explain_rows([1.7])
