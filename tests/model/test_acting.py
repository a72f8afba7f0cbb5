"""What-ifs that could happen, a class of interest, and a sheet to hand over."""

import pickle
from itertools import permutations

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nearkin
from nearkin.model.analysis.metrics import caught
from nearkin.model.reasons.surrogate import Surrogate, _Booster


def staff(count, seed):
    rng = np.random.default_rng(seed)
    age, team, hours, rate = rng.integers(20, 60, count), rng.integers(4, size=count), *rng.uniform(10, 40, (2, count))
    has_car = rng.random(count) < 0.6
    table = pl.DataFrame({"age": age, "years": ((age - 20) * rng.random(count)).astype(int), "hours": hours.round()})
    table = table.with_columns(rate=rate.round(), car=np.where(has_car, "own", "none"))
    table = table.with_columns(
        *(pl.Series(f"team_{at}", (team == at) * 1) for at in range(4)),
        wage=pl.col("hours") * pl.col("rate"),
        parking=np.where(has_car, rng.choice(["street", "garage"], count), "no car"),
    )
    score = 40 * table["years"] + table["wage"] + 300 * team + 400 * (table["parking"] == "garage").to_numpy()
    return table.with_columns(score=score + rng.normal(0, 50, count))


KNOWN, NEW = staff(900, 0), staff(40, 1).drop("score")


@pytest.fixture(scope="module")
def scores():
    return nearkin.fit(KNOWN, target="score")


def changed_rows(model, **asked):
    pairs = zip(NEW.to_dicts(), model.explain(NEW, **asked), strict=True)
    found = [(row | change.cells, change) for row, one in pairs for change in one.what_if]
    return pl.DataFrame([row for row, _ in found]), [change for _, change in found]


@pytest.mark.parametrize("change", [None, ["hours"], ["team_0", "team_3"], ["years"], ["parking"]])
def test_a_what_if_is_a_row_that_could_exist_and_gets_the_answer_that_it_says(scores, change):
    rows, changes = changed_rows(scores, change=change)
    assert len(changes) >= 15
    assert scores.predict(rows)["prediction"].to_list() == [each.prediction for each in changes]
    assert (rows.select("^team_.$").sum_horizontal() == 1).all()
    assert (rows["years"] <= rows["age"] - 19).all()
    assert ((rows["car"] == "none") == (rows["parking"] == "no car")).all()
    assert (rows["wage"] / rows["hours"] / rows["rate"]).to_numpy() == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize(
    ("change", "moving"), [("hours", {"hours", "wage"}), ("years", {"years"}), ("parking", {"parking"})]
)
def test_only_the_named_column_changes_and_those_that_it_settles(scores, change, moving):
    assert {name for each in changed_rows(scores, change=change)[1] for name in each.cells} == moving


def test_the_line_of_a_what_if_names_the_cells_that_follow(scores):
    assert ", and with it wage " in repr(scores.explain(NEW[0], change="hours")[0])
    assert scores.explain(NEW[0], change=[])[0].view.what_if is None
    with pytest.raises(ValueError, match="'score' is not compared"):
        scores.explain(NEW[0], change="score")


def customers(count, seed):
    rng = np.random.default_rng(seed)
    spend, plan = rng.normal(size=count), rng.choice(["month", "year", "life"], count, p=[0.8, 0.17, 0.03])
    leaves = rng.random(count) < np.where(plan == "life", 0, 1 / (1 + np.exp(3.2 - 2 * spend)))
    return pl.DataFrame(
        {
            "spend": spend,
            "plan": plan,
            "name": [f"c{seed}-{at}" for at in range(count)],
            "y": np.where(leaves, "gone", "kept"),
        }
    )


@pytest.fixture(scope="module")
def weighted():
    return nearkin.fit(customers(3000, 0), label="y", id="name", class_weight="balanced")


def test_a_rare_value_is_tried_and_what_changes_the_class_comes_first(weighted):
    [one] = weighted.explain({"spend": 0.7, "plan": "month"}, change="plan")
    assert (one.label, one.what_if[0].cells, one.what_if[0].prediction) == ("gone", {"plan": "life"}, "kept")


def test_class_weights_make_the_call_and_leave_the_probability_true(weighted):
    new = customers(4000, 1)
    answers = weighted.predict(new, probabilities=True)
    flagged = answers["prediction"] == "gone"
    assert flagged.mean() > 2 * (new["y"] == "gone").mean()
    assert answers["confidence"].filter(flagged).mean() == pytest.approx(
        (new["y"].filter(flagged) == "gone").mean(), abs=0.04
    )
    assert "The class weights made this call: kept is likelier" in repr(
        weighted.explain({"spend": 1.0, "plan": "month"})[0]
    )


def test_everything_speaks_of_the_class_of_interest(weighted):
    new = customers(30, 2)
    answers, effects = weighted.predict(new, toward="gone", reasons=1), weighted.effects(new, toward="gone")
    assert answers.columns == ["prediction", "confidence", "probability_gone", "reason_1"]
    assert effects.sum_horizontal().to_numpy() == pytest.approx(answers["probability_gone"].to_numpy())
    assert np.corrcoef(effects["spend"], new["spend"])[0, 1] > 0.7
    for one, own, text in zip(
        weighted.explain(new, toward="gone"), effects.to_dicts(), answers["reason_1"], strict=True
    ):
        assert {reason.column: reason.effect for reason in one.reasons} | {"baseline": one.baseline} == own
        assert text.startswith(str(one.reasons[0]))
        assert all((each.probability == each.confidence) == (each.prediction == "gone") for each in one.what_if)
    with pytest.raises(ValueError, match="no class 'left' for toward="):
        weighted.predict(new, toward="left")


def test_the_score_says_what_share_of_a_rare_class_the_top_rows_catch(weighted):
    new = customers(1000, 3)
    scores, risks = weighted.evaluate(new), weighted.predict(new, toward="gone")["probability_gone"]
    is_gone = (new["y"] == "gone").gather(risks.arg_sort(descending=True))
    assert scores.toward == "gone"
    assert scores.caught == pytest.approx(
        {top: is_gone[: int(1000 * top)].sum() / is_gone.sum() for top in (0.05, 0.1, 0.2)}, abs=0.01
    )
    assert caught(np.array([True, False, False, False]), np.ones(4), [0.5]) == [0.5]  # tied rows come in any order


def test_a_sheet_has_each_rows_closest_rows(weighted):
    new = customers(5, 4)
    sheet = weighted.predict(new, neighbors=2).select("^neighbor.*$")
    assert sheet.columns == ["neighbor_1", "neighbor_1_y", "neighbor_2", "neighbor_2_y"]
    closest = [one.neighbors[:2] for one in weighted.explain(new)]
    assert sheet.rows() == [(first.id, first.label, second.id, second.label) for first, second in closest]
    assert weighted.similar(new, k=1)["neighbor_y"].equals(sheet["neighbor_1_y"])


def test_an_explanation_is_a_small_record_that_holds_no_model(scores):
    [one] = scores.explain(NEW[0])
    assert len(pickle.dumps(one)) < len(pickle.dumps(scores)) / 3
    assert repr(pickle.loads(pickle.dumps(one))) == repr(one)


def test_the_range_of_an_exact_match_holds_too():
    rng = np.random.default_rng(0)
    known, new = (rng.integers(12, size=(count, 3)) for count in (1200, 3000))
    model = nearkin.fit(known, target=known.sum(axis=1) + rng.normal(size=1200), weights="inverse-square", scale="none")
    exact = new[model.similar(new, k=1)["distance"].to_numpy() == 0]
    assert 0.86 < model.evaluate(exact, labels=exact.sum(axis=1) + rng.normal(size=len(exact))).coverage < 0.95


@given(seed=st.integers(0, 2**32))
@settings(max_examples=5, deadline=None)
def test_a_surrogates_values_are_the_shapley_values_of_its_trees(seed):
    rng = np.random.default_rng(seed)
    bins, is_ordered = rng.integers(6, size=(3, 300)).astype(np.uint8), np.array([True, False, True])
    answers, background = np.sin(bins[0] * (bins[1] > 2)) + bins[2] * bins[1] / 9, bins[:, :20]
    booster = _Booster(bins, is_ordered, answers)
    trees = [booster.grow(tree) for tree in range(4)]

    def value(row):
        return sum(
            leaves[sum(int(yes[at, row[own]]) << at for at, own in enumerate(inputs))] for inputs, yes, leaves in trees
        )

    expected = np.zeros(3)
    for order in permutations(range(3)):
        for other in background.T:
            row = other.copy()
            for column in order:
                before, row[column] = value(row), bins[column, -1]
                expected[column] += (value(row) - before) / 6 / 20
    surrogate = Surrogate.fit(bins, is_ordered, answers, background, trees=4)
    assert surrogate.shapley_values(bins[:, -1:])[0] == pytest.approx(expected)


@pytest.mark.parametrize("contract_keeps", [False, True])
def test_a_change_that_forces_many_cells_is_listed_only_if_no_other_changes_the_class(contract_keeps):
    rng = np.random.default_rng(0)
    internet, contract = rng.choice(["dsl", "fiber", "none"], 600), rng.choice(["month", "year"], 600)
    extras = {
        f"extra_{name}": np.where(internet == "none", "no line", rng.choice(["on", "off"], 600)) for name in "abcde"
    }
    stays = (internet == "none") | (contract_keeps & (contract == "year"))
    model = nearkin.fit({"internet": internet, "contract": contract, **extras}, np.where(stays, "stays", "leaves"))
    [one] = model.explain({"internet": "dsl", "contract": "month", **dict.fromkeys(extras, "on")})
    [keeping] = [change.cells for change in one.what_if if change.prediction == "stays"]
    no_internet = {"internet": "none", **dict.fromkeys(extras, "no line")}
    assert keeping == ({"contract": "year"} if contract_keeps else no_internet)


def test_the_last_bits_of_the_answers_do_not_choose_between_twin_columns():
    rng = np.random.default_rng(0)
    size, other = rng.integers(8, size=(2, 500))
    bins, answers = np.array([size, 7 - size, other]), np.sin(size) + size * other / 20 + rng.normal(0, 0.1, 500)
    nudged = np.nextafter(answers, rng.choice([-np.inf, np.inf], 500))
    first, second = (Surrogate.fit(bins, np.ones(3, bool), each, bins, trees=20) for each in (answers, nudged))
    assert first.shapley_values(bins) == pytest.approx(second.shapley_values(bins))
