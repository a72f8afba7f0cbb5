"""The columns that nearkin adds to a sheet are never learned, and the user's own always are."""

import numpy as np
import pytest

from nearkin.tables import read_training

RANDOM = np.random.default_rng(0)
OWN = {"x": RANDOM.random(40), "y": [*"ab" * 20]}
ANSWERS = {"prediction": [*"ab" * 20], "confidence": RANDOM.uniform(0.5, 1, 40).round(4)}
DETAILS = {
    "probability_a": RANDOM.random(40),
    "reason_1": [f"x is {n % 3} (+{n % 4})" for n in range(40)],
    "neighbor_1": RANDOM.integers(0, 9, 40),
    "neighbor_1_y": [*"abba" * 10],
}


def compared(table, **options):
    return read_training(table, "y", **options).plan.own_names


@pytest.mark.parametrize("suffix", ["", "_2"])
def test_the_details_of_an_answer_are_set_aside_with_it(suffix):
    assert compared(OWN | {name + suffix: cells for name, cells in (ANSWERS | DETAILS).items()}) == ["x"]


def test_a_reason_is_known_by_its_words_alone():
    assert compared({"reason_1": DETAILS["reason_1"]} | OWN) == ["x"]
    assert compared({"reason_1": DETAILS["reason_1"]} | OWN, use="reason_1") == ["reason_1", "x"]


@pytest.mark.parametrize("answers", [{}, ANSWERS])
def test_the_users_own_columns_of_those_names_stay(answers):
    own = DETAILS | {"reason_1": ["price", "service", "price", "moved"] * 10}
    assert compared(OWN | own | answers) == ["x", *own]
