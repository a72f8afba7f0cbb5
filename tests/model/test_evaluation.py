import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matrices import dataset
from scipy.stats import binomtest
from sklearn import metrics

import nearkin
from nearkin.data import splits
from nearkin.model.analysis import held_out as scorecard


def test_scores_on_a_test_table_are_those_of_scikit_learn():
    random = np.random.default_rng(0)
    table = pl.DataFrame({"x": random.random(300), "kind": random.choice(list("abc"), 300, p=[0.2, 0.5, 0.3])})
    model, test = nearkin.fit(table[:200], label="kind", k=3), table[200:]
    actual, predicted = test["kind"].to_list(), model.predict(test)["prediction"].to_list()
    precision, recall, _, sizes = metrics.precision_recall_fscore_support(actual, predicted, average=None)
    result = model.evaluate(test)
    assert result.accuracy == pytest.approx(metrics.accuracy_score(actual, predicted))
    assert result.balanced_accuracy == pytest.approx(metrics.balanced_accuracy_score(actual, predicted))
    assert result.interval == pytest.approx(binomtest(round(result.accuracy * 100), 100).proportion_ci(method="wilson"))
    assert (result.baseline_label, result.baseline) == ("b", actual.count("b") / 100)
    assert (result.confusion == metrics.confusion_matrix(actual, predicted)).all()
    assert np.allclose([(s.precision, s.recall, s.rows) for s in result.classes], np.c_[precision, recall, sizes])
    assert model.evaluate(test.drop("kind"), labels=actual).accuracy == result.accuracy
    probabilities = model.predict(test, probabilities=True)[:, 2:].to_numpy()
    assert result.log_loss == pytest.approx(metrics.log_loss(actual, probabilities))
    assert result.auc == pytest.approx(metrics.roc_auc_score(actual, probabilities, multi_class="ovr"))


def test_probabilities_that_would_fill_the_memory_are_not_kept(penguins, monkeypatch):
    model = nearkin.fit(penguins, "species", plain=True)
    whole = model.evaluate()
    monkeypatch.setattr(scorecard, "_KEPT_CELLS", 100)
    monkeypatch.setattr(scorecard, "_ASKED_CELLS", 100)
    result = model.evaluate()
    assert (result.probabilities, result.auc) == (None, None)
    assert (result.log_loss, result.confusions) == (whole.log_loss, whole.confusions)


@pytest.fixture(scope="module")
def houses():
    random = np.random.default_rng(0)
    area = random.uniform(30, 200, 900)
    return pl.DataFrame({"area": area, "age": random.random(900), "price": area * 1000 * random.lognormal(0, 0.2, 900)})


def test_scores_of_a_number_are_those_of_scikit_learn(houses):
    known, test = houses[:400], houses[400:]
    model = nearkin.fit(known, target="price")
    result, answers, actual = model.evaluate(test), model.predict(test), test["price"]
    assert result.mae == pytest.approx(metrics.mean_absolute_error(actual, answers["prediction"]))
    assert result.rmse == pytest.approx(metrics.root_mean_squared_error(actual, answers["prediction"]))
    assert result.r2 == pytest.approx(metrics.r2_score(actual, answers["prediction"]))
    assert result.coverage == pytest.approx(((answers["low"] <= actual) & (actual <= answers["high"])).mean())
    assert result.baseline_mae == pytest.approx((actual - known["price"].median()).abs().mean())
    assert result.baseline_rmse == pytest.approx(((actual - known["price"].mean()) ** 2).mean() ** 0.5)

    gaps = model.evaluate(test.drop("price"), labels=[None] * 3 + actual[3:].to_list())
    assert (gaps.rows, gaps.notes) == (497, ("Left out 3 rows with no target.",))


def test_a_number_that_is_noise_scores_no_better_than_the_middle(houses):
    result = nearkin.fit(houses[:400].drop("area"), target="price").evaluate()
    assert result.r2 < 0.02
    assert 0.85 < result.coverage < 0.95


def test_a_constant_has_no_r_squared(houses):
    result = nearkin.fit(houses[:40].with_columns(price=7.0), target="price").evaluate()
    assert (result.mae, result.r2, result.coverage) == (pytest.approx(0), None, 1)
    assert repr(result).startswith("Mean absolute error")


def test_a_class_that_is_never_predicted_is_named_until_it_is_given_weight():
    random = np.random.default_rng(0)
    rows = random.normal(size=(1000, 2))
    labels = np.where(random.random(1000) < 0.04 + 0.06 * (rows[:, 0] > 0), "fraud", "sale")
    (note,) = nearkin.fit(rows, labels=labels, k=25, plain=True).evaluate().notes
    assert note.startswith("'fraud' is never predicted")
    assert 'class_weight="balanced"' in note
    assert nearkin.fit(rows, labels=labels, k=25, plain=True, class_weight="balanced").evaluate().notes == ()


def test_random_labels_with_noise_columns_score_at_chance():
    random = np.random.default_rng(0)
    model = nearkin.fit(random.normal(size=(300, 50)), labels=random.integers(0, 2, 300))
    low, high = model.evaluate().interval
    assert low < 0.5 < high


def test_each_fold_is_answered_as_by_a_model_that_never_saw_it(penguins):
    random = np.random.default_rng(0)
    # Rare categories, some of which only a held-out row has.
    table = penguins.with_columns(nest=pl.Series([f"n{number}" for number in random.geometric(0.1, len(penguins))]))
    model = nearkin.fit(table, label="species", categories="nest")
    scored, done = model.evaluate().probabilities, 0
    for known, held_out in splits.folds(model.state.data, 1)[:2]:
        stranger = nearkin.fit(table[known], label="species", categories="nest")
        expected = stranger.predict(table[held_out], probabilities=True)[:, 2:].to_numpy()
        assert np.array_equal(scored[done : (done := done + len(held_out))], expected)


def test_the_score_depends_on_neither_row_order_nor_class_names(penguins):
    renamed = penguins.reverse().with_columns(pl.col("species").replace("Adelie", "Zebra"))
    first, second = (
        nearkin.fit(table, "species", use="year", k=1, plain=True).evaluate() for table in (penguins, renamed)
    )
    assert sorted(first.confusions.values()) == sorted(second.confusions.values())


@given(st.integers(2, 60), st.integers(1, 8), st.integers(0, 99))
def test_folds_hold_every_row_once_share_each_class_evenly_and_leave_k_rows(rows, k, seed):
    random, k = np.random.default_rng(seed), min(k, rows - 1)
    codes = np.unique(random.integers(0, 3, rows), return_inverse=True)[1]
    data = dataset(random.integers(0, 3, (rows, 2)).astype(float), [False, False], codes)
    parts = [scored for _, scored in splits.folds(data, k)]
    assert sorted(np.concatenate(parts)) == list(range(rows))
    assert all(0 < len(part) <= rows - k for part in parts)
    assert np.ptp([np.bincount(codes[part], minlength=3) for part in parts], axis=0).max() <= 1


def test_a_large_table_is_scored_on_a_sample_and_says_so(penguins, monkeypatch):
    monkeypatch.setattr(splits, "ENOUGH_ROWS", 43)
    result = nearkin.fit(penguins, "species", plain=True).evaluate()
    assert result.rows == 43
    assert "sampled from 344" in repr(result)


def test_labels_that_the_model_never_saw_are_named(model, penguins):
    with pytest.raises(ValueError, match=r"never seen: 'Adelie\.', .*it knows 'Adelie'"):
        model.evaluate(penguins.with_columns(species=" " + pl.col("species") + "."))
    result = model.evaluate(penguins.with_columns(pl.col("species").replace("Chinstrap", "Emperor")))
    assert (result.unseen_labels, result.rows) == ({"Emperor": 68}, 276)
    assert "Left out 68 rows with a label that the model has never seen: 'Emperor'" in repr(result)
    assert f"counted as mistakes, the accuracy is {result.accuracy * 276 / 344:.1%}" in repr(result)


def test_a_test_table_needs_the_label(model, penguins):
    with pytest.raises(ValueError, match="has no column 'species'"):
        model.evaluate(penguins.drop("species"))


def test_six_rows_can_be_scored_but_not_if_all_must_vote(six):
    assert nearkin.fit(six, label="label").evaluate().accuracy == 1
    with pytest.raises(ValueError, match="none can be held out"):
        nearkin.fit(six, label="label", k=6).evaluate()


def test_many_classes_print_as_their_worst_confusions():
    random = np.random.default_rng(0)
    text = repr(nearkin.fit(random.random((400, 2)), labels=np.arange(400) % 50, plain=True).evaluate())
    assert "Most confused" in text
    assert max(map(len, text.splitlines())) < 100


@pytest.mark.parametrize("given", ["labels", "target"])
@pytest.mark.parametrize("method", ["evaluate", "update"])
def test_rows_without_their_labels_are_told_a_keyword_that_works(given, method):
    rows, values = np.arange(12.0)[:, None], np.arange(12) % 2
    call = getattr(nearkin.fit(rows, **{given: values}), method)
    with pytest.raises(ValueError, match=r"as labels=$"):
        call(rows)
    call(rows, labels=values)
