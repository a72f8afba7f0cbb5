"""Compile and load the kernels now, so that no later request waits for them."""

from dataclasses import replace
from typing import Any

import numpy as np

from nearkin.fitted.tree_layout import BINS
from nearkin.model.model import Model, fit
from nearkin.predict.classifier import Classifier
from nearkin.predict.regressor import Regressor
from nearkin.search import Index, Metric

# Made-up tables, as (rows, columns, true dimensions), between which every way of searching dense rows has a use.
_SHAPES = ((3000, 3, 3), (5000, 200, 6))
_QUERIES, _K = 600, 5


def warm_up(*models: Model) -> None:
    """Compile and load the search of dense rows now, and not in the middle of a request.

    The first time on a machine, it takes up to half a minute. The result is cached, and the cache may be read-only.

    Parameters
    ----------
    *models : Model
        Only what these need. With none, Euclidean, Manhattan and cosine distance, in float32 and float64.

    Examples
    --------
    >>> import nearkin
    >>> model = nearkin.fit("examples/penguins.csv", label="species")
    >>> warm_up(model)
    """
    from nearkin.fitted.leaf_sums import add_leaves  # loads Numba

    if strays := [each for each in models if not isinstance(each, Model)]:
        raise TypeError(f"warm_up takes a Model or nothing, not a {type(strays[0]).__name__}")
    rng = np.random.default_rng(0)
    metrics = {model.settings.metric for model in models} or {"euclidean", "manhattan", "cosine"}
    dtypes: list[Any] = [np.float64] if models else [np.float32, np.float64]
    for count, width, rank in _SHAPES:
        table = rng.normal(size=(count, rank)) @ rng.normal(size=(rank, width))
        table[1::50] = table[::50]  # copies have kernels of their own
        for metric in sorted(metrics):
            for dtype in dtypes:
                Index(table.astype(dtype), Metric.named(metric)).try_every_algorithm(table[:_QUERIES], _K)
    rows, codes = table[:, :3], np.arange(len(table)) % 3
    for weights in ("uniform", "gaussian"):
        for known in (rows, rows[::2]):
            Classifier(known, codes[: len(known)], algorithm="kd_tree").predict(rows, _K, weights)
            Regressor(known, known, algorithm="kd_tree").predict(rows, _K, weights)
    stump = np.zeros((1, 1, BINS), np.uint8), np.zeros((1, 1, 1, 1, 4), np.uint8), np.zeros((1, 1, 1, 2), np.int16)
    add_leaves(np.zeros((1, 1), np.uint8), *stump, np.zeros((1, 1), np.int64))
    if not models:
        fit(table[:_QUERIES, :3], target=table[:_QUERIES, 0])  # which grows a guide
    for model in models:
        first = model.state.data.features.take(slice(1))
        model.state.predictor.answer(first)
        model.state.predictor.answer(replace(first, values=np.full(first.values.shape, np.nan)))
        model.explain_rows(model.state.table.rows[:1])
