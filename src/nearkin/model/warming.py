"""Compile and load the kernels and build the indexes now, so that no later request waits for them."""

from dataclasses import replace
from typing import Any

import numpy as np

from nearkin.fitted.tree_layout import BINS
from nearkin.model.model import Model, fit
from nearkin.model.predictor.partial_vote import BANDS
from nearkin.predict.classifier import Classifier
from nearkin.predict.regressor import Regressor
from nearkin.search import Index, Metric

# Made-up tables, as (rows, columns, true dimensions), between which every way of searching dense rows has a use.
_SHAPES = ((3000, 3, 3), (5000, 200, 6))
_QUERIES, _K = 600, 5


def warm_up(*fitted: Any) -> None:
    """Compile the search and build its index now, and not in the middle of a request.

    The first time on a machine, it takes up to half a minute. The result is cached, and the cache may be read-only.

    Parameters
    ----------
    *fitted : Model, or a fitted estimator of nearkin's
        Only what these need. With none, the kernels for Euclidean, Manhattan and cosine distance, in float32 and
        float64. A drop-in's pickle then holds its index, which `joblib.load(path, mmap_mode="r")` lets processes share.

    Examples
    --------
    >>> import nearkin
    >>> warm_up(nearkin.fit("examples/penguins.csv", label="species"))
    >>> warm_up(search := nearkin.NearestNeighbors(n_neighbors=2).fit([[0], [1], [3]]))
    """
    if strays := [each for each in fitted if not isinstance(each, Model) and not hasattr(each, "_warm_up")]:
        raise TypeError(
            f"warm_up takes a Model, an estimator that has an index, or nothing, not a {type(strays[0]).__name__}"
        )
    if not fitted:
        _load_kernels({"euclidean", "manhattan", "cosine"}, [np.float32, np.float64])
        table = np.random.default_rng(0).normal(size=(_QUERIES, 3))
        fit(table, target=table[:, 0])  # which grows a guide
    for each in fitted:
        if isinstance(each, Model):
            _warm_model(each)
        else:
            each._warm_up()


def _warm_model(model: Model) -> None:
    _load_kernels({model.settings.metric}, [np.float64])
    predictor, first = model.state.predictor, model.state.data.features.take(slice(1))
    predictor.voting.index.build(model.settings.k)
    predictor.answer(first)
    for band in range(len(BANDS) + 1):
        predictor.partial_vote.rule_for(band)
    predictor.answer(replace(first, values=np.full(first.values.shape, np.nan)))
    model.explain_rows(model.state.table.rows[:1])


def _load_kernels(metrics: set[str], dtypes: list[Any]) -> None:
    from nearkin.fitted.leaf_sums import add_leaves  # loads Numba

    rng = np.random.default_rng(0)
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
