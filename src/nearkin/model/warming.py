"""Compile and load the kernels now, so that no later request waits for them."""

from typing import Any

import numpy as np

from nearkin.model.model import Model
from nearkin.predict.classifier import Classifier
from nearkin.predict.regressor import Regressor
from nearkin.search import Index, Metric

# Made-up tables, as (rows, columns, true dimensions), between which every way of searching dense rows has a use.
_SHAPES = ((3000, 3, 3), (12_000, 40, 40), (12_000, 200, 6))
_QUERIES, _K = 600, 5
# Rows of a model that are put to it, which is enough for the compiled sum of its guide's trees.
_MODEL_ROWS = 2000


def warm_up(*models: Model) -> None:
    """Compile and load the search now, and not in the middle of a request."""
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
    for model in models:
        features = model.state.data.features
        for size in (_MODEL_ROWS, 1):
            model.state.predictor.answer(features.take(np.arange(size) % len(features)))
        model.explain_rows(model.state.table.rows[:1])
