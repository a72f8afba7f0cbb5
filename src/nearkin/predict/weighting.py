"""How much a voter's distance counts."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from nearkin.runtime.arrays import Floats
from nearkin.search import TOLERANCE

Weighting: TypeAlias = str | Callable[[Floats], Any] | None
"""A name, or a function from distances shaped (query, voter) to weights of that shape. None is "uniform"."""

# The k-th voter gets e^-3, a twentieth, of a copy's vote. Saved models name this curve, so it must not change.
_GAUSSIAN_DECAY = 3


def _relative(distances: Floats, kth: Floats) -> Floats:
    """Distances as fractions of the k-th, or all 1 where that is 0."""
    relative: Floats = distances / np.where(kth > 0, kth, 1)
    relative[:, kth == 0] = 1
    return relative


def _inverse(distances: Floats, kth: Floats) -> Floats:
    weights = 1 / distances
    if distances[np.isinf(weights)].any():  # these would pass for copies of the query
        raise ValueError("distances are too small for float64: scale the data up")
    return weights


# From distances shaped (slot, query), and each query's k-th distance, to weights. An infinite one takes the whole vote.
_NAMED: dict[str, Callable[[Floats, Floats], Floats]] = {
    "distance": _inverse,
    "inverse-square": lambda distances, kth: 1 / _relative(distances, kth) ** 2,
    "gaussian": lambda distances, kth: np.exp(-_GAUSSIAN_DECAY * _relative(distances, kth) ** 2),
}
NAMES = ("uniform", *_NAMED)


def is_uniform(weights: Weighting) -> bool:
    """Whether distance plays no part. Refuses an unknown weighting."""
    if not (weights is None or callable(weights) or (isinstance(weights, str) and weights in NAMES)):
        raise ValueError(f"unknown weights {weights!r}: use one of {', '.join(NAMES)}")
    return weights is None or weights == "uniform"


def distance_weights(name: str, distances: Floats, kth: Floats) -> Floats:
    """Weights shaped (slot, query), for a named weighting that is not uniform."""
    with np.errstate(divide="ignore", over="ignore"):
        return _NAMED[name](np.minimum(distances, kth * (1 + TOLERANCE)), kth)
