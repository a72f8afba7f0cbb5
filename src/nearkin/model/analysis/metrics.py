"""The arithmetic of scores."""

from collections.abc import Sequence
from math import sqrt

import numpy as np

from nearkin.runtime.arrays import Flags, Floats, Ints

# The normal quantile for a 95% interval.
_Z = 1.959964
# What a probability of 0 counts as. Only a model with plain vote shares gives one.
_LEAST_PROBABILITY = float(np.finfo(np.float64).eps)


def log_loss(probabilities: Floats) -> float:
    """From the probability that each row gave to its true class."""
    return float(-np.log(np.maximum(probabilities, _LEAST_PROBABILITY)).mean()) + 0.0


def auc(truth: Ints, probabilities: Floats) -> float | None:
    """The area under the ROC curve of each class against the rest, averaged. It takes two classes to have one."""
    present = np.unique(truth)
    if len(present) < 2:
        return None
    return float(np.mean([_auc(truth == code, probabilities[:, code]) for code in present]))


def _auc(positive: Flags, scores: Floats) -> float:
    """The share of (positive, negative) pairs that are in the right order, with a tie counted as half."""
    negatives = np.sort(scores[~positive])
    below, not_above = (np.searchsorted(negatives, scores[positive], side).mean() for side in ("left", "right"))
    return float((below + not_above) / 2 / len(negatives))


def caught(positive: Flags, scores: Floats, top_shares: Sequence[float]) -> list[float]:
    """The share of the positives that is among each top share of the rows by score. Tied rows come in any order."""
    _, ranks, sizes = np.unique(-scores, return_inverse=True, return_counts=True)
    rows, found = (np.append(0, np.cumsum(counts)) for counts in (sizes, np.bincount(ranks, positive)))
    return np.interp(top_shares, rows / rows[-1], found / found[-1]).tolist()


def root_mean_square(values: Floats) -> float:
    return float(np.hypot.reduce(np.abs(values))) / sqrt(len(values))  # squares may overflow


def wilson(right: Flags, clusters: Ints) -> tuple[float, float]:
    """The 95% interval of a share. Rows of one cluster that fare alike count as fewer rows."""
    share, rows = float(right.mean()), float(len(right))
    if 0 < share < 1:
        rows = share * (1 - share) / max(_variance((right - share) / rows, clusters), share * (1 - share) / rows)
    else:
        rows = len(np.unique(clusters))
    middle = (share * rows + _Z**2 / 2) / (rows + _Z**2)
    half = _Z * sqrt(share * (1 - share) * rows + _Z**2 / 4) / (rows + _Z**2)
    return (middle - half if share else 0.0), (middle + half if share < 1 else 1.0)


def error_of_difference(first: Floats, first_clusters: Ints, second: Floats, second_clusters: Ints) -> float:
    """The standard error of the difference of two means. A cluster that is in both pairs them."""
    parts = np.concatenate([(first - first.mean()) / len(first), (second.mean() - second) / len(second)])
    return sqrt(_variance(parts, np.concatenate([first_clusters, second_clusters])))


def _variance(parts: Floats, clusters: Ints) -> float:
    """That of a sum whose `parts` are independent only between clusters."""
    return float(np.square(np.bincount(np.unique(clusters, return_inverse=True)[1], parts)).sum())
