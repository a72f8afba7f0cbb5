"""Tables as plain arrays, for the tests of encoding and tuning."""

import numpy as np

from nearkin.data import Classes, Dataset, Numbers
from nearkin.encode import Features
from nearkin.fitted import Options
from nearkin.model.storage.codec import restore, store
from nearkin.tables import Plan
from nearkin.tuning import tune as tuning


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
    return Dataset(features, Numbers(labels) if numbers else Classes(labels, int(labels.max()) + 1))


def tune(values, categorical, labels, **options):
    return tuning.tune(dataset(values, categorical, labels), Options(**options))[1]


def interacting(rows, seed=0):
    """Features, kinds and a signal that needs a diagonal, an interaction and a category, with some cells missing."""
    rng = np.random.default_rng(seed)
    features = np.column_stack([rng.normal(size=(rows, 5)), rng.integers(0, 8, rows)])
    effects = np.array([0, 2, -1, 1, -2, 0, 1, -1])[features[:, 5].astype(int)]
    signal = features[:, :4].sum(axis=1) + 2 * (features[:, 0] > 0) * (features[:, 4] > 0) + effects
    features[rng.random(features.shape) < 0.01] = np.nan
    return features, np.arange(6) == 5, signal


def place(space, values):
    return space.transform(Features(values, ()))


def plan_to_json(plan):
    return store(plan, "plan", {})


def plan_from_json(data):
    return restore(Plan, data, "plan", {})
