"""Reasons, what-ifs and qualifying rows, against what `predict` itself says."""

import itertools

import numpy as np
import polars as pl
import pytest

import nearkin
from nearkin.cli.app import run

rng = np.random.default_rng(0)
TABLE = pl.DataFrame(
    {
        "age": rng.integers(18, 70, 900),
        "smoker": rng.choice(["no", "yes"], 900, p=[0.8, 0.2]),
        "noise": rng.normal(size=900),
    }
).with_columns(city=pl.Series(rng.choice([*"abcde"], 900)))
TABLE = TABLE.with_columns(cost=100 * pl.col("age") + 9000 * (pl.col("smoker") == "yes") + rng.normal(0, 300, 900))
KNOWN, NEW = TABLE[:850], TABLE[850:].drop("cost")


@pytest.fixture(scope="module", params=["number", "class"])
def model(request):
    if request.param == "number":
        return nearkin.fit(KNOWN, target="cost")
    return nearkin.fit(KNOWN.with_columns(pl.col("cost") > 5500), "cost")


def value_of(model, rows, label):
    if model.classes is None:
        return model.predict(rows)["prediction"].to_numpy()
    return model.predict(rows, probabilities=True)[f"probability_{label}"].to_numpy()


def test_reasons_add_up_and_are_near_the_exact_shapley_values(model):
    for row, one in enumerate(model.explain(NEW[:4])):
        answer = one.prediction if model.classes is None else one.confidence
        assert one.baseline + sum(reason.effect for reason in one.reasons) == pytest.approx(answer, rel=1e-9)
        worth = {
            known: value_of(
                model, KNOWN.with_columns(pl.lit(NEW[row, name]).alias(name) for name in known), one.prediction
            ).mean()
            for size in range(5)
            for known in map(frozenset, itertools.combinations(NEW.columns, size))
        }
        for reason in one.reasons:
            befores = [frozenset(order[: order.index(reason.column)]) for order in itertools.permutations(NEW.columns)]
            exact = np.mean([worth[before | {reason.column}] - worth[before] for before in befores])
            assert reason.effect == pytest.approx(exact, abs=400 if model.classes is None else 0.06)


def test_bulk_reasons_are_those_of_explain(model):
    bulk = model.predict(NEW[:5], reasons=2)
    for text, one in zip(bulk["reason_1"], model.explain(NEW[:5]), strict=True):
        assert text.startswith(str(one.reasons[0]))
    assert set(list(model.column_effects)[:2]) == {"age", "smoker"}


def test_each_change_gives_what_predict_does(model):
    changes = [(row, change) for row, one in enumerate(model.explain(NEW[:6])) for change in one.what_if]
    assert len(changes) >= 6
    for row, change in changes:
        assert change.value in KNOWN[change.column]
        answer = model.predict(NEW.row(row, named=True) | {change.column: change.value}).row(0, named=True)
        assert (answer["prediction"], answer.get("confidence")) == (change.prediction, change.confidence)


def test_the_page_fits_a_screen(model):
    for one in model.explain(NEW[:10]) + model.explain_rows(range(3)):
        lines = repr(one).splitlines()
        assert len(lines) <= 27
        assert max(map(len, lines)) <= 100


def test_little_of_the_vote_is_adjusted_far():
    explained = nearkin.fit(KNOWN, target="cost").explain(NEW)
    far = [
        sum(v.share for v in one.neighbors if abs(v.adjusted - v.value) > KNOWN["cost"].std() / 2) for one in explained
    ]
    assert np.mean(far) < 0.05


def test_the_words_that_mattered_are_named():
    filler = ["the", "box", "came", "today", "and", "was", "blue", "large"]
    texts = [" ".join([*rng.choice(filler, 5), word]) for word in ["broken", "lovely"] * 100]
    [one] = nearkin.fit({"text": texts, "y": ["bad", "good"] * 100}, "y").explain(
        {"text": "the large box came broken today"}
    )
    assert one.reasons[0].words[0] == "broken"
    assert "What would change it" not in repr(one)  # no other text is tried, so the page makes no claim


def test_more_reasons_are_listed_while_the_others_outweigh_the_first():
    table = pl.DataFrame(np.random.default_rng(0).normal(size=(600, 12)))
    model = nearkin.fit(table.with_columns(y=pl.sum_horizontal(pl.all())), target="y")
    [one] = model.explain(dict.fromkeys(table.columns, 1.0))
    assert [bar.text for bar in one.view.reasons][7:] == ["5 other columns"]


@pytest.mark.parametrize("options", [{"target": "cost"}, {"label": "smoker"}])
def test_only_rows_that_match_are_neighbors(options, tmp_path):
    known = pl.concat([KNOWN, KNOWN[:1].with_columns(city=pl.lit("alone"))])
    nearkin.fit(known, same="city", **options).save(tmp_path / "m.nkin")
    model = nearkin.load(tmp_path / "m.nkin")
    new = TABLE[850:].with_columns(city=pl.Series([*"abcde" * 9, "alone", "alone", "nowhere", None, "a"]))
    for city, one, answer in zip(new["city"], model.explain(new), model.predict(new)["prediction"], strict=True):
        assert {voter.cells["city"] for voter in one.neighbors} == {city} - {"nowhere", None}
        assert one.prediction == answer
        assert (answer is None) == (city in ("nowhere", None))
    assert model.explain_rows([850])[0].reason == "no training row qualifies as its neighbor"
    assert model.evaluate().rows == 850


def test_similar_rows_can_be_kept_to_one_city_and_shown_side_by_side():
    pairs = nearkin.similar(KNOWN, k=3, same="city", cells=True)
    assert len(pairs) == 3 * len(KNOWN)
    assert pairs["city"].equals(pairs["neighbor_city"], check_names=False)
    assert pairs["neighbor_age"].to_list() == KNOWN["age"].gather(pairs["neighbor"]).to_list()


def test_with_a_time_a_training_row_is_explained_from_earlier_rows():
    model = nearkin.fit(KNOWN.with_columns(day=np.arange(850) // 10), target="cost", time="day")
    first, later = model.explain_rows([3, 405])
    assert first.prediction is None
    assert max(voter.row for voter in later.neighbors) < 400


def test_the_command_changes_one_cell_of_a_row(tmp_path, capsys):
    KNOWN.write_csv(path := tmp_path / "t.csv")
    assert run(["explain", str(path), "--target", "cost", "--row", "1", "--value", "smoker=yes"]) == 0
    assert {"smoker is yes", f"age is {KNOWN[0, 'age']}"} <= {
        line.split("  ")[-1] for line in capsys.readouterr().out.splitlines()
    }
    assert run(["explain", str(path), "--target", "cost", "--row", "1", "--value", "age=old"]) == 1


def test_a_training_rows_own_target_plays_no_part_in_its_what_ifs():
    others = rng.random((6, len(KNOWN)))
    known = KNOWN.with_columns(
        *(pl.Series(name, column) for name, column in zip("uvwxyz", others, strict=True)),
        cost=pl.col("cost") + 3000 * others.sum(axis=0),
    )
    model = nearkin.fit(known, target="cost")
    assert model.settings.guide
    unchanged = model.explain_rows([5], values={"age": KNOWN[5, "age"]})[0]
    assert unchanged.prediction == pytest.approx(model.explain_rows([5])[0].prediction, rel=1e-9)


def test_a_change_that_changes_nothing_leaves_the_reasons(model):
    [plain] = model.explain_rows([5])
    changed = model.explain_rows([5], values={"city": KNOWN["city"][5]})[0]
    assert [each.effect for each in changed.reasons] == pytest.approx([each.effect for each in plain.reasons], abs=1e-3)


def test_with_a_time_no_later_row_lends_a_what_if_its_value():
    days = np.arange(200)
    model = nearkin.fit({"day": days, "x": days * 3.5 + days % 7, "y": days * 2.0}, target="y", time="day", use=["day"])
    values = [change.value for change in model.explain_rows([20])[0].what_if]
    assert values
    assert max(values) < 80
