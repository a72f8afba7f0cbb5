import numpy as np
import pytest

import nearkin

ROWS, LABELS = [[1], [2], [4], [4], [9]], ["a", "b", "c", "c", "a"]


@pytest.mark.parametrize(
    ("weights", "curve"),
    [("inverse-square", lambda away: away**-2), ("gaussian", lambda away: np.exp(-3 * (away / 4) ** 2))],
)
@pytest.mark.parametrize("unit", [1, 1e-200, 1e200])
def test_votes_follow_the_curve_in_any_unit(weights, curve, unit):
    verdict = nearkin.classify([0], np.array(ROWS) * unit, LABELS, k=3, weights=weights, metric="manhattan")
    votes = curve(np.array([1.0, 2.0, 4.0]))  # the two rows at 4 share the last place
    assert list(verdict.probabilities.values()) == pytest.approx(votes / votes.sum())


def test_a_copy_takes_the_whole_inverse_square_vote():
    assert nearkin.classify([2], ROWS, LABELS, k=4, weights="inverse-square").probabilities["b"] == 1


@pytest.mark.parametrize("weights", ["inverse-square", "gaussian"])
def test_copies_that_fill_every_seat_vote_equally(weights):
    verdict = nearkin.classify([0], [[0], [0], [0], [0], [1]], ["a", "b", "b", "b", "a"], k=2, weights=weights)
    assert verdict.probabilities == pytest.approx({"a": 0.25, "b": 0.75}, rel=1e-15)
