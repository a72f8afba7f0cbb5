"""Text, through the model."""

import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from texts import gibberish, payments

import nearkin


@pytest.fixture(scope="module")
def model():
    return nearkin.fit(payments(200), "kind")


def accuracy(model, table):
    return (model.predict(table)["prediction"] == table["kind"]).mean()


def measured(rows=150):
    random = np.random.default_rng(1)
    x, y = random.normal(size=(2, rows))
    return pl.DataFrame({"x": x, "y": y, "kind": np.where(x + random.normal(size=rows) > 0, "a", "b")})


def test_text_is_compared_by_default_and_a_note_says_that_it_is_stored(model):
    assert accuracy(model, payments(100, seed=1)) == 1
    assert any("'description' as text" in note and "saved model" in note for note in model.notes)
    assert model.column_weights["description"] > model.column_weights["amount"]


def test_typos_case_and_spacing_matter_little(model):
    new = {"description": ["pret  a mangr", "Trainlin.com", "ＶＯＤＡＦＯＮＥ"], "amount": [30] * 3}  # noqa: RUF001
    assert model.predict(new)["prediction"].to_list() == ["food", "travel", "bills"]


@pytest.mark.parametrize(
    ("letters", "food", "travel"),
    [
        ("的一是在不了有和人这中大为上个国我以要他", "餐厅", "机票"),
        ("กขคงจฉชซญดตถทนบปผพมยรลว", "อาหาร", "เดินทาง"),
        ("कखगघचछजझटठडतथदधनपफबभम", "भोजन", "यात्रा"),
        ("абвгдежзиклмнопрстуф", "обед", "поезд"),
    ],
)
def test_any_script_works_even_without_spaces(letters, food, travel):
    kinds = ["food", "travel"] * 50
    noise = gibberish(100, words=1, letters=letters)
    words = [
        f"{some[:3]}{food if kind == 'food' else travel}{some[3:]}" for some, kind in zip(noise, kinds, strict=True)
    ]
    table = pl.DataFrame({"message": words, "kind": kinds})
    assert accuracy(nearkin.fit(table[:70], "kind"), table[70:]) == 1


@pytest.mark.parametrize("junk", [gibberish(150), gibberish(150, words=1, letters="0123456789abcdef")])
def test_text_that_says_nothing_changes_nothing_and_is_not_stored(junk, tmp_path):
    table = measured()
    model = nearkin.fit(table.with_columns(name=pl.Series(junk)), "kind")
    assert model.predict(table).equals(nearkin.fit(table, "kind").predict(table))
    assert any("'name' (text that does not help)" in note for note in model.notes)
    model.save(tmp_path / "model.nkin")
    assert junk[0].encode() not in (tmp_path / "model.nkin").read_bytes()


def test_forced_text_counts_and_does_not_flatter_the_score():
    table = pl.DataFrame({"name": gibberish(200), "kind": np.random.default_rng(0).choice(["a", "b"], 200)})
    model = nearkin.fit(table.with_columns(x=measured(200)["x"]), "kind", text="name")
    assert model.column_weights["name"] > 0
    assert model.evaluate().accuracy < 0.6


def test_a_serial_number_in_text_does_not_give_a_sorted_label_away():
    serials = [f"{name} no{1000 + row}" for row, name in enumerate(gibberish(200, words=1))]
    model = nearkin.fit({"reference": serials, "kind": ["a"] * 100 + ["b"] * 100}, "kind")
    assert model.evaluate().accuracy < 0.6


def test_plain_leaves_text_aside_unless_it_is_named_or_alone():
    table, new = payments(120), payments(40, seed=1)
    assert list(nearkin.fit(table, "kind", plain=True).column_weights) == ["amount"]
    assert accuracy(nearkin.fit(table, "kind", plain=True, text="description"), new) > 0.7
    assert accuracy(nearkin.fit(table.drop("amount"), "kind", plain=True), new) > 0.9


def test_neither_order_nor_class_names_nor_threads_change_an_answer(model):
    new = payments(50, seed=2).with_columns(pl.col("description").str.slice(6))
    other = payments(200).reverse().select("kind", "amount", "description").with_columns(pl.col("kind").str.reverse())
    answers = nearkin.fit(other, "kind", threads=1).predict(new).with_columns(pl.col("prediction").str.reverse())
    assert answers["prediction"].equals(model.predict(new)["prediction"])
    np.testing.assert_allclose(answers["confidence"], model.predict(new)["confidence"], rtol=1e-9)


def test_a_row_is_as_far_from_its_voters_in_any_batch(model, monkeypatch):
    new = payments(12, seed=3)
    together = [[voter.distance for voter in each.neighbors] for each in model.explain(new)]
    assert together == [[voter.distance for voter in model.explain(row)[0].neighbors] for row in new.iter_slices(1)]
    monkeypatch.setattr("nearkin.encode.text._BATCH_CHARACTERS", 70)
    assert together == [[voter.distance for voter in each.neighbors] for each in model.explain(new)]


def test_a_table_larger_than_the_sample_is_placed_whole(monkeypatch):
    monkeypatch.setattr("nearkin.tuning.text._ROWS", 60)
    model = nearkin.fit(payments(200), "kind")
    assert model.state.data.features.projected[0].any(axis=1).all()
    assert accuracy(model, payments(100, seed=1)) > 0.95


def test_explain_shows_the_voters_text_and_its_share(model):
    [explanation] = model.explain({"description": "UBER TRIP 12 LEEDS", "amount": 30})
    assert explanation.neighbors[0].cells["description"].startswith("UBER TRIP")
    assert explanation.neighbors[0].cells["description"] in str(explanation)
    assert explanation.column_shares["description"] > 0.5


def test_a_saved_model_gives_the_same_answers(model, tmp_path):
    model.save(tmp_path / "model.nkin")
    loaded, new = nearkin.load(tmp_path / "model.nkin"), payments(50, seed=4)
    assert loaded.predict(new).equals(model.predict(new))
    assert loaded.evaluate().accuracy == model.evaluate().accuracy


def test_update_adds_a_class_of_words_that_the_model_never_saw(model):
    added = payments(30, seed=5, merchants={"films": ["NETFLIX SUBSCRIPTION", "ODEON CINEMAS"]})
    updated = model.update(add=added)
    assert accuracy(updated, payments(30, seed=6, merchants={"films": ["NETFLIX SUBSCRIPTION", "ODEON CINEMAS"]})) > 0.9
    assert accuracy(updated, payments(100, seed=1)) == 1


def test_a_number_is_estimated_from_text():
    def priced(table):
        return table.with_columns(price=pl.col("kind").replace_strict({"food": 5.0, "travel": 50.0, "bills": 80.0}))

    new = priced(payments(50, seed=1))
    estimates = nearkin.fit(priced(payments(200)).drop("kind"), target="price").predict(new)["prediction"]
    assert (estimates - new["price"]).abs().mean() < 1


def test_a_missing_text_is_nothing_to_compare(model):
    new = pl.DataFrame({"description": [None, " N/A ", "", None], "amount": [None, None, None, 30.0]})
    assert model.predict(new)["prediction"].is_null().to_list() == [True, True, True, False]


def test_all_of_a_long_cell_is_compared(tmp_path):
    start, table = "UBER TRIP " * 300, payments(100)
    table[0, "description"], table[1, "description"] = start + "GREGGS BAKERY", start + "TRAINLINE"
    nearkin.fit(table, "kind").save(tmp_path / "model.nkin")
    pairs = nearkin.load(tmp_path / "model.nkin").similar(table[1].with_columns(amount=table["amount"][0]), k=100)
    assert pairs.filter(neighbor=0)["distance"].item() > 0


def test_more_classes_than_scores():
    names = gibberish(120, words=1)
    merchants = {name: [name] for name in names}
    model = nearkin.fit(payments(900, merchants=merchants).drop("amount"), "kind")
    assert accuracy(model, payments(200, seed=1, merchants=merchants)) > 0.95


def test_a_table_of_numbers_categories_and_places_does_not_import_scikit_learn():
    program = """if True:
        import sys, nearkin
        rows = range(100)
        table = {"lat": [row / 3 for row in rows], "lon": [row % 7 for row in rows]}
        table["reference"] = [f"INV-{row}" for row in rows]
        nearkin.fit(table | {"city": ["New York", "Los Angeles"] * 50, "kind": list("aabb") * 25}, "kind")
        assert not {"sklearn", "scipy", "numba"} & set(sys.modules)
    """
    subprocess.run([sys.executable, "-c", program], check=True)


def test_text_that_helps_only_beside_a_number_is_kept():
    rng = np.random.default_rng(0)
    names = np.array(["".join(rng.choice(list("kanorilutemso"), 6)) + " Road" for _ in range(80)])
    district, area = rng.integers(80, size=1200), rng.lognormal(4.6, 0.7, 1200)
    table = pl.DataFrame(
        {"district": names[district], "area": area, "price": area * rng.lognormal(0, 0.15, 80)[district]}
    )
    default, ignored = (
        nearkin.fit(table[:800], target="price", ignore=name).evaluate(table[800:]).mae for name in (None, "district")
    )
    assert default < 0.6 * ignored
