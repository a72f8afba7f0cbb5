"""Tables as plain arrays, for the tests of encoding and tuning."""

import numpy as np

from nearkin import tuning
from nearkin.encode import Features


def mixed(rows, seed=0):
    """Two telling numbers, a telling category and two useless columns, with some cells missing."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(0, 3, rows)
    kind = np.where(rng.random(rows) < 0.5, labels, rng.integers(0, 5, rows))
    telling = [labels + rng.normal(0, 0.6, rows), np.exp(labels % 2 + rng.normal(0, 0.6, rows)), kind]
    features = np.column_stack([*telling, rng.normal(size=rows), rng.integers(0, 4, rows)])
    features[rng.random(features.shape) < 0.03] = np.nan
    return features, np.array([False, False, True, False, True]), labels


def dataset(values, categorical, labels):
    features = Features(values, tuple(np.where(categorical, "category", "number").tolist()))
    numbers = labels.dtype.kind == "f"
    return tuning.Dataset(
        features, tuning.Numbers(labels) if numbers else tuning.Classes(labels, int(labels.max()) + 1)
    )


def tune(values, categorical, labels, **options):
    return tuning.tune(dataset(values, categorical, labels), tuning.Options(**options))[1]


def place(space, values):
    return space.transform(Features(values, ()))
