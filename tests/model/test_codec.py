import json
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

import numpy as np
import pytest
from matrices import mixed, place, tune
from numpy.typing import NDArray

from nearkin.fitted import Settings
from nearkin.model.storage.codec import restore, store
from nearkin.model.storage.names import STORED_NAMES
from nearkin.runtime.arrays import Floats, Ints


@dataclass(frozen=True)
class Leaf:
    size: int

    def is_sound(self):
        return self.size > 0


@dataclass(frozen=True)
class Sample:
    parts: tuple[Leaf | Literal["none"], ...] = (Leaf(2), "none")
    shares: dict[int, float] | None = None
    weights: Floats | None = None
    gaps: Annotated[Floats, "NaN"] | None = None
    codes: Ints | None = None
    anything: NDArray[Any] | None = None


@pytest.fixture(autouse=True)
def stored_names(monkeypatch):
    monkeypatch.setitem(STORED_NAMES, Leaf, "Leaf size")
    monkeypatch.setitem(STORED_NAMES, Sample, "Sample parts shares weights gaps codes anything")


def test_a_stored_name_is_not_the_codes(monkeypatch):
    monkeypatch.setitem(STORED_NAMES, Leaf, "Tip length")
    assert store(Leaf(3), "top", {}) == {"Tip": {"length": 3}}
    assert there_and_back(Leaf(3), Leaf) == Leaf(3)


def there_and_back(record, hint=Sample):
    data = json.dumps(store(record, "top", members := {}))
    return restore(hint, json.loads(data), "top", members)


@pytest.mark.parametrize("size", [0, 3, 3000])
def test_a_record_comes_back_whole(size):
    floats = np.random.default_rng(0).normal(size=(size, 2))
    arrays = {"weights": floats, "gaps": floats * np.nan, "codes": np.arange(size, dtype=np.uint32)}
    for anything in (floats.astype(np.float16), np.array(["a", None] * size, object)):
        record = Sample(shares={3: 0.1}, anything=anything, **arrays)
        np.testing.assert_equal(vars(back := there_and_back(record)), vars(record))
        assert (back.anything.dtype, back.codes.dtype) == (anything.dtype, np.uint32)


@pytest.mark.parametrize(
    "change",
    [
        {"parts": (Leaf(0),)},
        {"parts": (Leaf(True),)},
        {"parts": (Sample(),)},
        {"parts": ("other",)},
        {"parts": 3},
        {"shares": {"3": 0.1}},
        {"shares": {3: np.inf}},
        {"weights": np.array([np.nan])},
        {"weights": np.ones(2, np.float32)},
        {"gaps": np.array([np.inf])},
        {"codes": np.ones(2)},
        {"codes": np.ones(2, np.uint64)},
        {"anything": np.array([1], object)},
    ],
)
def test_what_the_annotations_do_not_allow_is_refused(change):
    with pytest.raises(ValueError, match="top/"):
        there_and_back(Sample(**change))


@pytest.mark.parametrize("plain", [False, True])
def test_stored_settings_place_rows_to_the_bit(plain):
    table = mixed(200)
    loaded = there_and_back(settings := tune(*table, plain=plain), Settings)
    assert (repr(loaded), loaded.accuracy_by_k) == (repr(settings), settings.accuracy_by_k)
    assert (place(loaded.space, table[0]) == place(settings.space, table[0])).all()


def test_an_impossible_encoder_is_refused():
    space = tune(*mixed(200)).space
    number, category = space.encoders[0], space.encoders[2]
    for encoder in (
        replace(number, spread=0.0),
        replace(number, knots=-number.knots),
        replace(number, table=number.table[:, 1:]),
        replace(category, table=np.zeros((1000, 2))),
    ):
        with pytest.raises(ValueError, match="not sound"):
            there_and_back(encoder, type(encoder))
