"""How far an estimate's range reaches, given held-out errors whose quantiles are known."""

import numpy as np
import pytest

from nearkin.fitted.intervals import IntervalCalibrator


def test_the_ranges_of_exact_matches_hold_nine_in_ten_when_errors_are_lopsided():
    # The other rows' errors reach from -1 to 4, and those of the exact matches twice as far. All voters agree.
    errors = np.concatenate([np.linspace(-1, 4, 200), np.linspace(-2, 8, 200)])
    means, nearest = np.zeros((400, 3)), np.repeat([1.0, 0.0], 200)
    calibrator = IntervalCalibrator(by_ratio=False, center=0, unit=1, never_negative=False)
    low, high = calibrator.with_ranges(errors, means, nearest, 0.9).ranges(np.zeros(400), means, nearest)
    assert (low[0], high[0]) == pytest.approx((-0.75, 3.75), abs=0.05)
    assert (low[-1], high[-1]) == pytest.approx((-1.5, 7.5), abs=0.1)
