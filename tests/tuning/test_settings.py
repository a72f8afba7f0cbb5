import json

import numpy as np
import pytest

from nearkin.tuning import Settings, tune


@pytest.fixture
def table(mixed):
    return mixed(200)


@pytest.mark.parametrize("plain", [False, True])
def test_stored_settings_come_back_whole(table, plain):
    settings = tune(*table, plain=plain)
    data, arrays = settings.to_data()
    loaded = Settings.from_data(json.loads(json.dumps(data)), arrays)
    assert repr(loaded) == repr(settings)
    assert loaded.accuracy_by_k == settings.accuracy_by_k
    assert (loaded.space.transform(table[0]) == settings.space.transform(table[0])).all()


@pytest.mark.parametrize("value", [None, 0, -1, 1.5, True, "other", [1], [[1, 2]], [["1", 0.5]], {"a": 1}])
def test_damaged_data_is_refused(table, value):
    data, arrays = tune(*table, plain=True).to_data()
    for name in data:
        with pytest.raises(ValueError, match="damaged"):
            Settings.from_data(data | {name: value}, arrays)


@pytest.mark.parametrize(
    "damage",
    [
        lambda array: array[:-1],
        lambda array: array[None],
        lambda array: array.flat[0],
        lambda array: array.astype(np.float32),
        lambda array: array * np.nan,
    ],
)
def test_damaged_arrays_are_refused(table, damage):
    data, arrays = tune(*table).to_data()
    for name, array in arrays.items():
        with pytest.raises(ValueError, match="damaged"):
            Settings.from_data(data, arrays | {name: np.asarray(damage(array))})


@pytest.mark.parametrize(
    ("name", "factor"), [("spreads", 0), ("knots", -1), ("column_weights", -1), ("shapes", -1), ("shapes", 2**40)]
)
def test_impossible_values_are_refused(table, name, factor):
    data, arrays = tune(*table).to_data()
    with pytest.raises(ValueError, match="damaged"):
        Settings.from_data(data, arrays | {name: arrays[name] * factor})


def test_a_missing_part_is_named(table):
    data, arrays = tune(*table, plain=True).to_data()
    del arrays["tables"]
    with pytest.raises(ValueError, match="'tables' is missing"):
        Settings.from_data(data, arrays)
