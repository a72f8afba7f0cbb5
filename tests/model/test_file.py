import hashlib
import io
import json
import zipfile
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nearkin
from nearkin.model.storage import archive as model_file

# Never write this file again: it stands for the models that users have saved. It was fitted to every fourth row of
# examples/penguins.csv, with an id, a date and a boolean column made up.
FORMAT_1 = Path(__file__).with_name("format-1.nkin")
FEATURES, CODES = "data/features/values.npy", "data/target/values.npy"


@pytest.fixture(scope="module")
def saved(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "penguins.nkin"
    model.save(path)
    return path


def rewritten(saved, changes, *, seal=True, compression=zipfile.ZIP_STORED):
    """A copy with some members changed, and with a checksum to match if `seal`."""
    with zipfile.ZipFile(saved) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members |= {name: change(members[name]) for name, change in changes.items()}
    if seal:
        del members["sha256.txt"]
        members["sha256.txt"] = "".join(f"{hashlib.sha256(v).hexdigest()}  {name}\n" for name, v in members.items())
    path = saved.with_name("changed.nkin")
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return path


def array(change):
    def apply(data):
        np.save(file := io.BytesIO(), change(np.load(io.BytesIO(data))))
        return file.getvalue()

    return apply


def header(**values):
    return lambda data: json.dumps(json.loads(data) | values).encode()


def test_a_file_of_the_first_format_opens_whole():
    model = nearkin.load(FORMAT_1)
    new = {
        "island": ["Dream", "Biscoe"],
        "bill_length_mm": [43.0, 47.5],
        "bill_depth_mm": [17.9, 14.2],
        "flipper_length_mm": [192, 210],
        "sex": ["female", "male"],
        "seen": ["2008-11-20", "2009-11-02"],
        "heavy": ["no", "yes"],
    }
    assert model.predict(new).rows() == [("Chinstrap", 1.0), ("Gentoo", 1.0)]
    first, second = (verdict.neighbors[0] for verdict in model.explain(new))
    assert (first.row, first.id, second.row, second.id) == (76, "P76", 60, "P60")
    assert (first.distance, second.distance) == pytest.approx((1.4328231038649015, 0.6526798006226476), rel=1e-12)
    assert [first.cells[name] for name in new] == ["Dream", 46.4, 17.8, 191, "female", date(2008, 11, 21), False]
    assert (model.settings.k, model.settings.metric, model.notes) == (
        3,
        "manhattan",
        ("Set aside 1 row with no label.",),
    )
    assert model.evaluate().rows == model.audit().rows == 85


# These two are never written again either. They were fitted to random numbers, and between them hold every kind of
# encoder, a guide of each kind, class weights, groups and times.
def test_a_file_of_classes_in_the_second_format_opens_whole():
    model = nearkin.load(FORMAT_1.with_name("format-2-classes.nkin"))
    new = {"a": 0.5, "b": -1, "c": 0.2, "d": 0.1, "shop": "north", "note": "glad today", "latitude": 45, "longitude": 1}
    [verdict] = model.explain(new | {"vector": [0.1, 0.2, 0.3]})
    voter = verdict.neighbors[0]
    assert (verdict.label, voter.id, voter.cells["note"]) == ("low", "r288", "glad still")
    assert (verdict.confidence, voter.distance, voter.kilometers) == pytest.approx((0.71487, 4.04369, 357.11), rel=1e-4)
    # Its class weights once showed in the probabilities too, which made this 0.61332.
    assert verdict.confidence == pytest.approx(0.61332 / 0.81633 / (0.61332 / 0.81633 + 0.38668 / 1.29032), rel=1e-4)
    assert (model.state.plan.group, model.state.balanced) == ("who", True)
    assert model.update(remove="r288").explain_rows([0])[0].column_shares["(guide)"] > 0


def test_a_file_of_a_number_in_the_second_format_opens_whole():
    model = nearkin.load(FORMAT_1.with_name("format-2-number.nkin"))
    [account] = model.explain({"a": 0.5, "b": -1, "c": 0.2, "d": 0.1, "shop": "north", "day": 300})
    voter = account.neighbors[0]
    assert (account.prediction, account.low, account.high) == pytest.approx((51.264799, 41.297040, 63.449324))
    assert (voter.distance, voter.adjusted) == pytest.approx((0.9293167, 56.927014))
    assert (voter.id, voter.cells["day"], model.state.plan.time) == ("r461", 164, "day")


def test_a_first_format_model_keeps_its_answers_when_saved_again(penguins, tmp_path):
    old, new = nearkin.load(FORMAT_1), penguins.with_columns(seen=date(2008, 11, 20), heavy=False)
    old.save(tmp_path / "m.nkin")
    assert (
        nearkin.load(tmp_path / "m.nkin").predict(new, probabilities=True).equals(old.predict(new, probabilities=True))
    )


def test_a_loaded_model_is_the_model_that_was_saved(model, saved, penguins):
    loaded = nearkin.load(saved)
    assert loaded.predict(penguins).equals(model.predict(penguins))
    assert loaded.explain(penguins[:20]) == model.explain(penguins[:20])
    assert repr((loaded, loaded.evaluate(), loaded.audit())) == repr((model, model.evaluate(), model.audit()))
    loaded.save(again := saved.with_name("again"))
    assert again.read_bytes() == saved.read_bytes()


@pytest.mark.parametrize("labels", [[1, 2, 1], [True, False, True], [date(2020, 1, d) for d in (1, 2, 1)], list("aba")])
def test_a_frames_types_and_odd_names_survive(tmp_path, labels):
    frame = pl.DataFrame(
        {
            "^when$": pl.Series([datetime(2020, 1, 5), None, datetime(2021, 3, 1)]),
            "*": pl.Series(["x", "y", "x"], dtype=pl.Categorical),
            "price": [Decimal("1.50"), Decimal("2.25"), None],
            "row": [70, 5, 31],
            "label": labels,
        }
    )
    model = nearkin.fit(frame, label="label", id="row", k=np.int64(2))
    model.save(tmp_path / "m.nkin")
    loaded = nearkin.load(tmp_path / "m.nkin")
    assert loaded.explain(frame) == model.explain(frame)
    assert loaded.predict(frame).equals(model.predict(frame))
    assert loaded.audit().suspects.equals(model.audit().suspects)


def test_columns_that_are_not_compared_stay_out_of_the_file(six, tmp_path):
    nearkin.fit(six | {"secret": [f"private{n}" for n in range(6)]}, "label", ignore="secret").save(tmp_path / "m.nkin")
    with zipfile.ZipFile(tmp_path / "m.nkin") as archive:
        assert archive.read("cells.csv").startswith(b"0,1.0,0.9\n1,0.8,1.0\n")
    assert b"private" not in (tmp_path / "m.nkin").read_bytes()


@given(st.data())
def test_a_file_cut_short_anywhere_is_refused(saved, data):
    whole, path = saved.read_bytes(), saved.with_name("short.nkin")
    path.write_bytes(whole[: data.draw(st.integers(0, len(whole) - 1))])
    with pytest.raises(ValueError, match=r"short.nkin is (damaged|not a nearkin model)"):
        nearkin.load(path)


@given(st.data())
def test_a_changed_byte_is_refused_or_changes_nothing(saved, data):
    changed, path = bytearray(saved.read_bytes()), saved.with_name("flipped.nkin")
    changed[data.draw(st.integers(-600, len(changed) - 1))] ^= data.draw(st.integers(1, 255))
    path.write_bytes(changed)
    try:
        nearkin.load(path).save(path)
    except ValueError:
        return
    assert path.read_bytes() == saved.read_bytes()


def test_an_edit_is_caught_by_the_checksum_alone(saved):
    edit = {FEATURES: array(np.flipud)}
    assert nearkin.load(rewritten(saved, edit)).state.data.features.values.shape == (344, 7)
    with pytest.raises(ValueError, match="is damaged"):
        nearkin.load(rewritten(saved, edit, seal=False))


@pytest.mark.parametrize(
    "changes",
    [
        {CODES: array(lambda codes: codes + 1)},
        {CODES: array(lambda codes: codes - 1)},
        {CODES: array(lambda codes: codes[1:])},
        {CODES: array(lambda codes: codes.astype(object))},
        {FEATURES: array(lambda features: features[:, 1:].copy())},
        {FEATURES: array(lambda features: features + 1e9)},
        {FEATURES: lambda data: data.replace(b"(344, 7), }         ", b"(344000000000, 7), }")},
        {FEATURES: lambda data: data.replace(b"}", b"{", 1)},
        {"classes.csv": lambda data: b"0,Adelie\n1,Gentoo\n"},
        {"classes.csv": lambda data: data.replace(b"Gentoo", b"Adelie")},
        {"cells.csv": lambda data: data * 2},
        {"cells.csv": lambda data: b"9" + data[1:]},
        {"cells.csv": lambda data: data[:-20] + b"\n"},
        {"nearkin.json": header(types={"cells": [["read_csv", "x"]] * 7, "classes": [["String"]]})},
        {"nearkin.json": header(settings={})},
        {"nearkin.json": header(options={"Options": {"k": "1"}})},
        {"nearkin.json": header(plan=[])},
        {"nearkin.json": lambda data: b"[" * 100_000},
    ],
)
def test_parts_that_do_not_fit_are_refused_even_with_a_matching_checksum(saved, changes):
    with pytest.raises(ValueError, match="is damaged"):
        nearkin.load(rewritten(saved, changes))


def test_an_oversized_or_compressed_file_is_refused_unread(saved, monkeypatch):
    packed = rewritten(saved, {}, compression=zipfile.ZIP_DEFLATED)
    monkeypatch.delattr(zipfile.ZipFile, "read")
    with pytest.raises(ValueError, match="is damaged") as refusal:
        nearkin.load(packed)
    assert "compressed" in str(refusal.value.__cause__)
    monkeypatch.setattr(model_file, "MAX_BYTES", 1000)
    with pytest.raises(ValueError, match="more than 1,000 bytes"):
        nearkin.load(saved)


def test_a_model_too_large_to_open_is_not_saved(model, tmp_path, monkeypatch):
    monkeypatch.setattr(model_file, "MAX_BYTES", 1000)
    with pytest.raises(ValueError, match="more than 1,000 bytes"):
        model.save(tmp_path / "m.nkin")
    assert not list(tmp_path.iterdir())


def test_a_newer_file_asks_for_a_newer_version(saved):
    with pytest.raises(ValueError, match="newer version of nearkin"):
        nearkin.load(rewritten(saved, {"nearkin.json": header(format=model_file.FORMAT + 1)}, seal=False))


def test_a_table_is_not_a_model(examples):
    with pytest.raises(ValueError, match="not a nearkin model"):
        nearkin.load(examples / "penguins.csv")


def test_weights_that_are_a_function_are_not_saved(six, tmp_path):
    with pytest.raises(ValueError, match="holds no code"):
        nearkin.fit(six, "label", weights=np.ones_like).save(tmp_path / "m.nkin")


def test_a_vote_by_likeness_is_as_it_was_saved():
    model = nearkin.load(FORMAT_1.with_name("format-2-likeness.nkin"))
    answers = model.predict({"a": [0.2, 0.5, 0.9, 0.45], "b": [0.9, 0.4, 0.25, 0.45], "c": [0.1, 0.6, 0.3, 0.83]})
    assert (model.settings.likeness, answers["prediction"].to_list()) == (0.35, [*"pppq"])
    assert answers["confidence"].to_list() == pytest.approx([0.646756154, 0.678427573, 0.812512392, 0.649360044])


def test_a_file_in_the_third_format_opens_whole():
    """It has a unit, a recurring word, a column that must match, and the guide's score as a coordinate."""
    model = nearkin.load(FORMAT_1.with_name("format-3.nkin"))
    row = {"district": "Harbor", "area": "900 sq ft", "rooms": 3, "floor": 2, "built": 1990, "garage": "no"}
    assert model.predict(row).row(0) == pytest.approx((346818.8, 295865.0, 397597.7))
    assert model.predict(row | {"area": "Studio"})["prediction"].item() == pytest.approx(317149.4)
    assert {voter.cells["garage"] for voter in model.explain(row)[0].neighbors} == {"no"}


def test_a_file_in_the_fourth_format_opens_whole():
    """It has two numbers in a cell, two units, German dates, a guide, a wild target and settings for near-copies."""
    model = nearkin.load(FORMAT_1.with_name("format-4.nkin"))
    names = ["pressure", "weight", "income", "seen", *"abcd"]
    stranger = dict(zip(names, ["126/83", "176 lb", ">50K", "3. Mai 2020", 0, 0, 0, 0], strict=True))
    assert model.predict(stranger).row(0) == pytest.approx((434.334036, 408.015036, 462.187189))
    cells = ["119/97", "91.9 kg", ">50K", "13. Januar 2020", -0.697, 1.321, 0.59, -1.757]
    assert model.predict(dict(zip(names, cells, strict=True))).row(0) == pytest.approx(
        (489.99139, 487.99515, 491.98781)
    )
    assert (model.state.data.target.values[10], model.state.data.target.counted[10]) == (4e6, 518)
