import numpy as np
import pytest


@pytest.fixture
def mixed():
    """Two telling numbers, a telling category and two useless columns, with some cells missing."""

    def make(rows, seed=0):
        rng = np.random.default_rng(seed)
        labels = rng.integers(0, 3, rows)
        kind = np.where(rng.random(rows) < 0.5, labels, rng.integers(0, 5, rows))
        telling = [labels + rng.normal(0, 0.6, rows), np.exp(labels % 2 + rng.normal(0, 0.6, rows)), kind]
        features = np.column_stack([*telling, rng.normal(size=rows), rng.integers(0, 4, rows)])
        features[rng.random(features.shape) < 0.03] = np.nan
        return features, np.array([False, False, True, False, True]), labels

    return make
