"""Work is counted in calls, which unlike seconds do not depend on what else the machine is doing."""

import cProfile

import numpy as np
import pytest

import nearkin
from nearkin import plot


def calls(draw, width):
    rng = np.random.default_rng(0)
    model = nearkin.fit({f"c{at}": rng.choice(list("uvw"), 30) for at in range(width)}, labels=[0, 1] * 15, plain=True)
    with cProfile.Profile() as profile:
        draw(model)
    return sum(entry.callcount for entry in profile.getstats())


@pytest.mark.parametrize("draw", [plot.regions, lambda model: plot.verdict(model, {"c0": "u"})], ids=range(2))
def test_work_grows_no_faster_than_the_columns_of_categories(draw):
    assert calls(draw, 120) < 4 * calls(draw, 30)
