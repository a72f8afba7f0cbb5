"""A table with no label, in the forms that code written for labeled ones takes."""

from dataclasses import replace

import numpy as np

from nearkin.data import Classes, Dataset
from nearkin.data.order import shuffled
from nearkin.encode import Features, Space
from nearkin.fitted import Options
from nearkin.runtime.arrays import Floats, Ints
from nearkin.tuning.text import fit_blocks


def shuffled_rows(features: Features) -> Ints:
    """In an order that depends on their cells alone."""
    return shuffled(_one_class(features))


def plain_space(features: Features, scale: str, metric: str) -> tuple[Space, Features]:
    """The space in which every column counts alike, and the features with their text projected."""
    data, blocks = fit_blocks(_one_class(features), Options(plain=True))
    return Space.fit(data.features, features.category_counts(), scale, metric, blocks), data.features


def without_places(features: Features, values: Floats) -> Features:
    """With latitudes and longitudes as plain numbers, which are their `values` even where the other half is missing."""
    kinds = tuple("number" if kind in ("latitude", "longitude") else kind for kind in features.kinds)
    return replace(features, values=values, kinds=kinds, places={})


def _one_class(features: Features) -> Dataset:
    return Dataset(features, Classes(np.zeros(len(features), np.intp), 1))
