"""One question at a time, from plain lists or arrays. Nothing is scaled or tuned."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.predict.classifier import Classifier
from nearkin.predict.verdict import Verdict
from nearkin.predict.weighting import Weighting
from nearkin.search import Index, Metric, as_rows
from nearkin.search.rows import check_cells


def distance(a: Any, b: Any, metric: str = "euclidean", *, p: float = 2) -> float:
    """How far apart two rows are.

    Parameters
    ----------
    a, b : sequence of numbers
    metric : {"euclidean", "manhattan", "chebyshev", "cosine", "minkowski"}, default="euclidean"
    p : float, default=2
        The power of the Minkowski metric.

    Returns
    -------
    float

    Examples
    --------
    >>> distance((0, 0), (3, 4))
    5.0
    """
    chosen = Metric.named(metric, p)
    first, second = _one_row(a, "a"), _one_row(b, "b")
    if first.size != second.size:
        raise ValueError(f"a has {first.size} values, but b has {second.size}")
    return float(Index(second, chosen).neighbors(first, 1)[0][0, 0])


def classify(
    subject: Any,
    data: Any,
    labels: Any,
    k: int = 5,
    *,
    metric: str = "euclidean",
    weights: Weighting = "uniform",
    p: float = 2,
) -> Verdict:
    """Let the k rows nearest to one vote. Nothing is scaled or tuned.

    Parameters
    ----------
    subject : sequence of numbers
    data : rows of numbers
    labels : sequence
        One for each row.
    k : int, default=5
    weights : {"uniform", "distance"}, default="uniform"
    metric : {"euclidean", "manhattan", "chebyshev", "cosine", "minkowski"}, default="euclidean"
    p : float, default=2
        The power of the Minkowski metric.

    Returns
    -------
    Verdict

    Examples
    --------
    >>> classify([0.2], [[0.0], [0.3], [1.0]], ["low", "low", "high"], k=3).label
    'low'
    """
    chosen = Metric.named(metric, p)
    return Classifier(data, labels, metric=chosen).verdicts(_one_row(subject, "the subject"), k, weights)[0]


def _one_row(values: Any, name: str) -> NDArray[Any]:
    if np.ndim(values) != 1:
        raise ValueError(f"{name} must be one row of numbers, but its shape is {np.shape(values)}")
    row = as_rows(np.ma.atleast_2d(values) if np.ma.isMaskedArray(values) else [values], name)
    # The search would find the same faults, but could not call the row by this name.
    check_cells(row, name)
    return row
