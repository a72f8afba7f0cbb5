import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np
import oracle
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import nearkin
from nearkin.encode import Space
from nearkin.model import predictor
from nearkin.runtime.threads import thread_count

METRICS, WEIGHTS = st.sampled_from(["euclidean", "manhattan", "chebyshev"]), st.sampled_from(["uniform", "distance"])


@given(st.integers(0, 999), st.integers(1, 9), METRICS, WEIGHTS)
def test_a_plain_unscaled_model_answers_as_the_oracle_does(seed, k, metric, weights):
    random = np.random.default_rng(seed)
    rows, queries, labels = (
        random.integers(0, 4, (40, 3)),
        random.integers(0, 4, (6, 3)),
        random.choice(list("abc"), 40),
    )
    model = nearkin.fit(rows, labels=labels, k=k, metric=metric, weights=weights, scale="none", plain=True)
    expected = oracle.classify(rows, labels, queries, k, metric, weights=weights)
    answers, verdicts = model.predict(queries), model.explain(queries)
    assert answers["prediction"].to_list() == [v.label for v in verdicts] == [outcome.label for outcome in expected]
    assert answers["confidence"].to_list() == [verdict.confidence for verdict in verdicts]
    for verdict, outcome in zip(verdicts, expected, strict=True):
        assert [voter.row for voter in verdict.neighbors] == [row for row, _ in outcome.voters]
        assert [verdict.vote_shares.get(label, 0) for label in model.classes] == pytest.approx(outcome.probabilities)
        assert verdict.tied == outcome.tied


def test_the_founding_example_needs_no_settings(six):
    answers = nearkin.fit(six, label="label").predict({"x": [0.2, 0.7], "y": [0.4, 0.4]})
    assert answers.columns == ["prediction", "confidence"]
    assert answers["prediction"].to_list() == ["B", "A"]


def test_a_row_with_nothing_to_compare_keeps_its_place_and_gets_no_answer(six):
    answers = nearkin.fit(six, label="label", k=3).predict(pl.DataFrame({"x": [0.0, None, 1.0], "y": [0.0, None, 1.0]}))
    assert answers["prediction"].to_list() == ["B", None, "A"]
    assert answers["confidence"].is_null().to_list() == [False, True, False]


def test_a_column_that_counts_for_nothing_has_no_share_of_the_distance(six):
    plain = nearkin.fit(six, "label", k=3, plain=True)
    x, y = plain.settings.space.encoders
    space = Space((x, replace(y, table=y.table[:0])), np.array([2.0, 0.0]))
    model = nearkin.Model(
        replace(plain.state, predictor=predictor.Predictor(plain.state.data, replace(plain.settings, space=space)))
    )
    assert model.predict({"x": 1.0})["prediction"].item() == "A"
    assert model.explain({"x": 0.5, "y": 9})[0].column_shares == {"x": 1, "y": 0}


def test_no_rows_get_no_answers(model, penguins):
    assert model.predict(penguins.clear()).schema == {"prediction": pl.String, "confidence": pl.Float64}
    assert model.explain(penguins.clear()) == []


@pytest.mark.parametrize(
    ("limits", "expected"),
    [
        ({"min_confidence": 0.55}, ["B", "A"]),
        ({"min_confidence": 0.67}, ["B", None]),
        ({"max_distance": 0.4}, ["B", None]),
        ({"max_distance": 0}, [None, None]),
    ],
)
def test_the_users_limits_leave_the_prediction_empty(six, limits, expected):
    model, new = nearkin.fit(six, label="label", k=3, scale="none", plain=True), {"x": [0.2, 0.7], "y": [0.4, 0.4]}
    answers, verdicts = model.predict(new, **limits), model.explain(new, **limits)
    assert answers["prediction"].to_list() == [verdict.label for verdict in verdicts] == expected
    assert answers["confidence"].equals(model.predict(new)["confidence"])
    assert ["I don't know" in repr(verdict) for verdict in verdicts] == [label is None for label in expected]


@pytest.mark.parametrize("limits", [{"min_confidence": 80}, {"min_confidence": np.nan}, {"max_distance": -1}])
def test_impossible_limits_are_refused(model, penguins, limits):
    with pytest.raises(ValueError, match=r"minimum confidence|maximum distance"):
        model.predict(penguins, **limits)


@pytest.mark.parametrize("labels", [[3, 3, 3, 10, 10, 10], [True] * 3 + [False] * 3, ["007"] * 3 + ["+"] * 3])
def test_labels_come_back_as_they_were_given(six, labels):
    assert nearkin.fit(six | {"label": labels}, label="label", k=1).predict(six)["prediction"].to_list() == labels


def test_shuffling_the_training_rows_changes_no_answer(penguins):
    new = penguins.with_columns(pl.col("bill_length_mm") + 3)
    answers = [nearkin.fit(penguins.sample(fraction=1, shuffle=True, seed=s), "species").predict(new) for s in (1, 2)]
    assert answers[0].equals(answers[1])


def test_answers_do_not_depend_on_how_many_rows_are_placed_at_a_time(model, penguins, monkeypatch):
    whole = model.predict(penguins)
    monkeypatch.setattr(predictor.routing, "_COORDINATES", 500)
    assert model.predict(penguins).equals(whole)


def test_a_model_serves_many_threads_and_survives_pickling(model, penguins):
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(pickle.loads(pickle.dumps(model)).predict, [penguins] * 8))
    assert all(answer.equals(model.predict(penguins)) for answer in answers)


def test_a_pickle_holds_only_the_cells_that_the_model_uses(six):
    table = six | {"secret": [f"private to row {n}" for n in range(6)], "label": ["A", "A", None, "B", "B", "B"]}
    table["tag"] = [f"a long tag of row {n}" for n in range(6)]
    pickled = pickle.dumps(model := nearkin.fit(table, "label", ignore="secret", id="tag"))
    assert (b"private" in pickled, b"of row 2" in pickled) == (False, False)
    assert pickle.loads(pickled).explain(six) == model.explain(six)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_after_a_fork_a_model_answers_and_nothing_hangs(examples, six, tmp_path):
    model, new = nearkin.fit(examples / "penguins.csv", label="species"), examples / "new-penguins.csv"
    expected = model.predict(new).rows()
    model.save(path := tmp_path / "m.nkin")

    def child():
        assert model.predict(new).rows() == expected
        assert [(verdict.label, verdict.confidence) for verdict in model.explain(new)] == expected
        assert nearkin.fit(six, label="label").evaluate().rows == 6
        assert pickle.loads(pickle.dumps(model)).predict(new).rows() == expected
        for needs_polars_threads in (model.audit, lambda: model.save(path), lambda: nearkin.load(path)):
            with pytest.raises(ValueError, match="forked process"):
                needs_polars_threads()

    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    process.join(60)
    process.kill()
    assert process.exitcode == 0


@pytest.mark.parametrize("method", ["predict", "explain", "evaluate"])
def test_a_number_too_large_to_compare_is_named_by_its_row_and_column(six, method):
    model = nearkin.fit(six, label="label", k=3, plain=True)
    new = pl.DataFrame({"x": [None, 1.0, 1.0], "y": [None, 1.0, 1e300], "label": list("AAA")})
    with pytest.raises(ValueError, match=r"row 3 .*column 'y': the number is too large"):
        getattr(model, method)(new)


def test_one_class_is_always_the_answer_and_a_note_says_so(six):
    model = nearkin.fit(six | {"label": ["A"] * 6}, label="label")
    assert model.predict({"x": 5, "y": 5}).rows() == [("A", 1.0)]
    assert "Every row has the label 'A'" in repr(model)


def test_a_class_of_one_row_is_kept_and_named(six):
    model = nearkin.fit(six | {"label": list("AAABBC")}, label="label", k=1)
    assert model.predict({"x": 0.1, "y": 0.1})["prediction"].item() == "C"
    assert "only one row of 'C'" in repr(model)


@pytest.mark.parametrize("labels", [np.linspace(0, 1, 200), np.arange(200) ** 2, np.arange(200) % 40 / 8])
@pytest.mark.parametrize("as_text", [False, True])
def test_a_measurement_is_refused_as_a_label_unless_the_user_insists(labels, as_text):
    table = {"x": np.random.default_rng(0).random(200), "price": labels.astype(str) if as_text else labels}
    with pytest.raises(ValueError, match="'price' looks like a measurement"):
        nearkin.fit(table, label="price")
    assert len(nearkin.fit(table, label="price", categories="price", plain=True).classes) == len(set(labels))


@pytest.mark.parametrize("labels", [np.arange(200) % 9 / 2, np.arange(200) // 2, np.arange(200)])
def test_grades_and_numbered_classes_are_no_measurement(labels):
    model = nearkin.fit(np.random.default_rng(0).random((200, 2)), labels=labels, plain=True)
    assert "measurement" not in repr(model)


def test_a_training_row_with_no_values_has_no_vote(six):
    table = {"x": [None, *six["x"]], "y": [None, *six["y"]], "label": ["0", *six["label"]]}
    model = nearkin.fit(table, label="label", k=3, plain=True)
    [verdict] = model.explain({"x": 0.7, "y": 0.6})
    assert (verdict.label, {voter.row for voter in verdict.neighbors}) == ("A", {1, 2, 3})
    assert (model.classes.to_list(), model.notes) == (["A", "B"], ("Set aside 1 row with no value to compare.",))


def test_labels_given_apart_keep_every_class():
    model = nearkin.fit([[None], [None], [1.5], [4.0]], labels=["a", "b", "b", "c"])
    assert (model.classes.to_list(), model.state.table.rows.tolist()) == (["a", "b", "c"], [0, 2, 3])


def test_fit_takes_rows_and_labels_as_scikit_learn_does(six):
    model = nearkin.fit(np.c_[six["x"], six["y"]], np.array(six["label"]), k=3, ignore=None, categories=None)
    assert model.predict([[0.2, 0.4], [0.7, 0.4]])["prediction"].to_list() == ["B", "A"]
    with pytest.raises(ValueError, match="reshape"):
        nearkin.fit(np.zeros((6, 2, 2)), six["label"])


def test_a_table_with_almost_nothing_left_to_compare_is_refused():
    table = {"y": ["p", "q"] * 100, "id": range(200), "extra": ["x", "z", "z"] * 3 + [None] * 191}
    with pytest.raises(ValueError, match=r"only 9 of the 200 rows .* 'extra'.*'id' \(an id\)"):
        nearkin.fit(table, "y")


def test_what_was_done_to_read_a_table_is_a_warning_at_the_callers_line(six, tmp_path):
    (tmp_path / "new.csv").write_text("0.2,0.4\n0.7,0.4\n")
    model = nearkin.fit(six, "label")
    for method in (model.predict, model.explain, model.similar):
        with pytest.warns(nearkin.TableWarning, match="has no header") as caught:
            method(tmp_path / "new.csv")
        assert caught[0].filename == __file__


@given(st.integers(0, 999), st.sampled_from(["balanced", {1: 3.5}, {"0": 0.5, 2: 2}]))
def test_class_weights_multiply_the_votes(seed, class_weight):
    random = np.random.default_rng(seed)
    rows, labels = random.random((40, 2)), np.append([0, 1, 2], random.choice(3, 37, p=[0.6, 0.3, 0.1]))
    factors = 1 / np.bincount(labels)
    if class_weight != "balanced":
        factors = np.array([class_weight.get(label, class_weight.get(str(label), 1)) for label in range(3)])
    [verdict] = nearkin.fit(rows, labels, class_weight=class_weight, scale="none", plain=True).explain([[0.5, 0.5]])
    votes = oracle.classify(rows, labels, [[0.5, 0.5]], 5)[0].probabilities * factors
    assert [verdict.vote_shares.get(label, 0) for label in range(3)] == pytest.approx(votes / votes.sum())


@pytest.mark.parametrize("class_weight", ["even", {"C": 2}, {"A": 0}, {"A": np.nan}, {"A": "2"}, [1, 2]])
def test_impossible_class_weights_are_refused(six, class_weight):
    with pytest.raises(ValueError, match=r"class_weight must|no class 'C'|weight of 'A'"):
        nearkin.fit(six, "label", class_weight=class_weight)


def test_the_thread_setting_holds_for_the_fit_and_the_methods(six, monkeypatch):
    seen, place = set(), Space.transform
    monkeypatch.setattr(Space, "transform", lambda *arguments: seen.add(thread_count()) or place(*arguments))
    model = nearkin.fit(six, "label", threads=37)
    model.predict(six), model.explain(six), model.evaluate(), model.similar(six), model.update(add=six)
    nearkin.similar(six, threads=37)
    nearkin.TableRegressor(threads=37).fit(np.c_[six["x"]], six["y"]).predict([[1.0]])
    assert seen == {37}


def test_a_mistyped_keyword_is_refused(six, model):
    with pytest.raises(TypeError, match=r"^got an unexpected keyword argument 'name'"):
        nearkin.fit(six, "label", name="x")
    with pytest.raises(TypeError, match=r"^got an unexpected keyword argument 'probability'"):
        model.predict({"sex": "male"}, probability=True)


def test_the_order_of_the_columns_changes_no_answer(penguins):
    new = penguins.with_columns(pl.col("bill_length_mm") + 3)
    for answer in ({"label": "species"}, {"target": "body_mass_g"}):
        first, second = (nearkin.fit(table, **answer).predict(new) for table in (penguins, penguins[:, ::-1]))
        assert first.equals(second)


def test_a_metrics_other_name_gives_the_same_model():
    rows = np.random.default_rng(0).normal(size=(1200, 4))
    labels = rows[:, 0] * rows[:, 1] > 0
    assert str(nearkin.fit(rows, labels, metric="l1").settings) == str(
        nearkin.fit(rows, labels, metric="manhattan").settings
    )


def test_labels_that_would_be_ignored_are_refused(six):
    model = nearkin.fit(six, "label")
    for call in (partial(nearkin.fit, six, "label"), model.evaluate, partial(model.update, remove=0)):
        with pytest.raises(ValueError, match="labels"):
            call(labels=list("AABBBB"))


def test_python_is_told_of_keywords_and_not_options(six):
    with pytest.raises(ValueError, match=r"name the label column with label=: "):
        nearkin.fit(six)
    assert "name it in use=." in nearkin.fit(six | {"same": [1] * 6}, "label").notes[0]


@pytest.mark.parametrize("options", [{"label": "kind"}, {"target": "size"}])
def test_one_row_as_a_mapping_gets_what_a_table_of_it_does(options):
    rng = np.random.default_rng(0)
    table = pl.DataFrame(
        {"size": rng.normal(size=80), "floor": rng.integers(9, size=80), "kind": rng.choice(["A b", "C"], 80)}
    )
    model = nearkin.fit(table, **options)
    for row in table[:10].to_dicts():
        assert_frame_equal(model.predict(row), model.predict(pl.DataFrame([row])), check_exact=True)


@pytest.mark.parametrize("goal", ["label", "target"])
def test_a_row_asked_alone_in_any_form_gets_the_answer_that_it_gets_in_a_batch(goal):
    rng = np.random.default_rng(0)
    table = pl.DataFrame({"a": rng.normal(size=620).astype(np.float32), "b": rng.integers(9, size=620)})
    table = table.with_columns(c=rng.choice(["red", "Blue"], 620), y=(pl.col("a") * pl.col("b")).sign())
    model = nearkin.fit(table[20:], **{goal: "y"})
    new = table[:20].with_columns(pl.col("b").replace(3, None), pl.Series("c", ["RED", "green", "blue ", None] * 5))
    for at, expected in enumerate(model.predict(new).iter_rows()):
        row = new.row(at, named=True)
        for form in (row, [row], new[at]):
            assert model.predict(form).rows() == [expected]
        assert tuple(model.predict(pd.DataFrame([row])).iloc[0]) == expected
