"""Version 0.3.0 saved these files. The expected features are those that it read."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import nearkin
from nearkin.tables import read_table

UNITS, MISREAD = (Path(__file__).with_name(f"format-3-{name}.nkin") for name in ("units", "misread"))
NEW = {
    "weight": ["70 kg", "150 lb", "80000 g"],
    "height": ["170 cm", "1.8 m", "165 cm (approx.)"],
    "fee": ["$300", "¥300", "Free"],
    "floor": ["3 out of 12", "8 out of 77", "2"],
    "born": ["20/03/64", "14/03/75", "2001-01-01"],
}
FEATURES = [[70, 170, 300, 0, 3, 34412], [68.0388555, 180, 300, 1, 8, 1898], [80, 165, np.nan, 2, 2, 11323]]


def test_units_currencies_words_and_second_numbers_are_read_as_they_were(tmp_path):
    model = nearkin.load(UNITS)
    model.save(tmp_path / "again.nkin")
    for each in (model, nearkin.load(tmp_path / "again.nkin")):
        plan = each.state.plan
        assert_allclose(plan.features(read_table(NEW, plan)), FEATURES)


def test_a_remark_that_became_a_template_goes_with_its_row(tmp_path):
    assert UNITS.read_bytes().count(b"private remark") == 3  # a cell, its column's template, and the target's
    model = nearkin.load(UNITS).update(remove=["P7"])
    model.save(tmp_path / "m.nkin")
    assert b"private" not in (tmp_path / "m.nkin").read_bytes() + pickle.dumps(model)
    assert (model.state.plan.target.with_unit("5"), model.state.plan.columns[1].with_unit("5")) == ("R$5", "5 cm")


def test_a_training_cell_that_was_misread_is_corrected_and_so_matches_a_new_one():
    model = nearkin.load(MISREAD)
    assert "Corrected numbers in 'time'" in model.notes[-1]
    [nearest, *_] = model.explain({"time": "194 mins"})[0].neighbors
    assert (nearest.cells["time"], nearest.distance) == ("3 hrs and 14 mins", pytest.approx(0, abs=1e-9))
