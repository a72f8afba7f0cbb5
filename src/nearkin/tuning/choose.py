"""Choose whatever the user left open."""

import numpy as np
from numpy.typing import NDArray

from nearkin.tuning.settings import Settings
from nearkin.tuning.space import Floats, plain_space

PLAIN_K = 5


def tune(
    features: Floats,
    categorical: NDArray[np.bool_],
    labels: NDArray[np.intp],
    *,
    k: int | None = None,
    metric: str | None = None,
    weights: str | None = None,
    scale: str | None = None,
    plain: bool = False,
) -> Settings:
    """Settings for a table; so far, those of plain kNN."""
    scale = scale or "standard"
    space = plain_space(features, categorical, scale)
    k = min(PLAIN_K, len(labels)) if k is None else k
    return Settings(k, metric or "euclidean", weights or "uniform", scale, space, {})
