"""Choose whatever the user left open."""

from dataclasses import replace

import numpy as np

from nearkin.predict.classifier import Classifier
from nearkin.predict.weighting import is_uniform
from nearkin.runtime.arrays import Flags, Floats, Ints
from nearkin.search import Index, Metric
from nearkin.search.index import check_k
from nearkin.tuning.learning import learned_space
from nearkin.tuning.plain import MOST_AXES, SCALES, plain_space
from nearkin.tuning.sample import canonical_sample
from nearkin.tuning.scores import Score, leave_one_out
from nearkin.tuning.settings import LEARNED, Settings
from nearkin.tuning.space import Space

PLAIN_K = 5
KS = (1, 3, 5, 7, 10, 15, 20, 30, 50)
# Of level scores the first wins, as it gives a class of very few rows the best chance.
WEIGHTINGS = ("inverse-square", "gaussian", "uniform")

# Rows in the sample, and those of them that are scored: more would choose better, and cost time.
_SAMPLE_ROWS, _SCORED_ROWS = 10_000, 2000
# The sample when k is given. Little else depends on how densely the rows lie, so a small one serves.
_QUICK_SAMPLE_ROWS = 2000
# A wide table gets a sample of about this many coordinates, but of no fewer rows than this.
_SAMPLE_CELLS, _FEWEST_SAMPLE_ROWS = 2_000_000, 500
# Voters held for all the scored rows together, which bounds memory when a huge k is given.
_MOST_VOTERS = 1_000_000
# With fewer rows, column and vote weights would be learnt from chance.
_FEWEST_ROWS_TO_LEARN = 30
# The first candidate is kept unless another does better by this sum of Brier scores: one wholly wrong row.
_HEAD_START = 2
# Up to here, no gap or spread overflows.
_LARGEST = 1e300


def tune(
    features: Floats,
    categorical: Flags,
    labels: Ints,
    *,
    k: int | None = None,
    metric: str | None = None,
    weights: str | None = None,
    scale: str | None = None,
    plain: bool = False,
) -> Settings:
    """Settings for a table. What is given is kept, and the rest is tuned, or with `plain` is that of plain kNN.

    `features` has NaN for a missing cell, and codes from 0 in its `categorical` columns. `labels` are codes from 0.
    Learnt column weights are a way of scaling, so a given `scale` leaves all columns counting alike.
    """
    features = np.asarray(features, np.float64)
    _check_table(features, categorical, labels)
    _check_choices(k, metric, weights, scale, len(labels))
    levels = np.zeros(len(categorical), np.intp)
    levels[categorical] = np.fmax.reduce(features[:, categorical], initial=0) + 1

    def untuned(default_k: int) -> Settings:
        its_scale, its_metric = scale or "standard", metric or "euclidean"
        space = _plain_space(features, levels, its_scale, its_metric)
        return Settings(int(k or min(default_k, len(labels))), its_metric, weights or "uniform", its_scale, space, {})

    if plain or (k and metric and weights and scale) or k == len(labels) or labels.min() == labels.max():
        return untuned(PLAIN_K)
    if metric == "cosine":  # so that a row with no direction is refused by its own number, not by that in the sample
        Index(untuned(PLAIN_K).space.transform(features), Metric.named(metric))
    sample, classes = canonical_sample(features, labels, _sample_size(levels, k))
    # The only row of a class cannot be classified by the others, whatever the settings.
    scored = np.flatnonzero(np.bincount(classes)[classes] > 1)[: min(_SCORED_ROWS, 1 + _MOST_VOTERS // (k or 1))]
    if not len(scored):
        return untuned(1)

    ks = [int(k)] if k else [option for option in KS if option < len(sample)]
    weightings = WEIGHTINGS if not weights and len(sample) >= _FEWEST_ROWS_TO_LEARN else (weights or "uniform",)
    trials: list[tuple[float, Settings]] = []
    for its_scale, its_metric in _candidates(scale, metric, len(sample), bool(levels.any())):
        learned = its_scale == LEARNED
        space = (
            learned_space(sample, levels, classes) if learned else _plain_space(sample, levels, its_scale, its_metric)
        )
        classifier = Classifier(space.transform(sample), classes, metric=its_metric)
        scores = leave_one_out(classifier, scored, ks, weightings)
        best = min(scores, key=_merit)
        curve = {} if k else {score.k: score.accuracy for score in scores if score.weights == best.weights}
        loss = best.brier * len(scored) - (0 if trials else _HEAD_START)
        trials.append((loss, Settings(best.k, its_metric, best.weights, its_scale, space, curve)))

    _, settings = min(trials, key=lambda trial: trial[0])
    if settings.scale == LEARNED or len(sample) == len(features):
        return settings
    return replace(settings, space=_plain_space(features, levels, settings.scale, settings.metric))


def _candidates(scale: str | None, metric: str | None, rows: int, has_categories: bool) -> list[tuple[str, str]]:
    """The scales and metrics to try, the favorite first."""
    # Cosine looks at angles, which weights learnt on gaps say nothing about.
    if scale or rows < _FEWEST_ROWS_TO_LEARN or metric == "cosine":
        return [(scale or "standard", name) for name in ([metric] if metric else ["euclidean", "manhattan"])]
    # Plain scales can win where columns are all of one kind, such as pixels or an embedding.
    rivals = [] if has_categories else ["standard", "min-max"]
    return [(LEARNED, metric or "manhattan"), *((rival, metric or "euclidean") for rival in rivals)]


def _merit(score: Score) -> tuple[float, int]:
    """Lower is better. Of level scores, the one with the most ordinary k wins."""
    return round(score.brier, 9), abs(score.k - PLAIN_K)


def _sample_size(levels: Ints, k: int | None) -> int:
    affordable = max(_SAMPLE_CELLS // int(np.clip(levels, 1, MOST_AXES).sum()), _FEWEST_SAMPLE_ROWS)
    return max(min(_QUICK_SAMPLE_ROWS, affordable), 2 * k) if k else min(_SAMPLE_ROWS, affordable)


def _plain_space(features: Floats, levels: Ints, scale: str, metric: str) -> Space:
    fold = Metric.named(metric).norm
    return plain_space(features, levels, scale, np.inf if metric == "chebyshev" else fold.power)


def _check_table(features: Floats, categorical: Flags, labels: Ints) -> None:
    if features.shape != (len(labels), len(categorical)):
        raise ValueError(f"{len(labels)} labels and {len(categorical)} columns do not fit the shape {features.shape}")
    if not features.size:
        raise ValueError("there is nothing to learn from: the table has no rows, or no columns")
    if (too_large := (features > _LARGEST) | (features < -_LARGEST)).any():
        row, column = np.argwhere(too_large)[0]
        raise ValueError(
            f"the value at row {row}, column {column} is beyond {_LARGEST:g} in size: scale the column down"
        )


def _check_choices(k: int | None, metric: str | None, weights: str | None, scale: str | None, rows: int) -> None:
    if k is not None:
        check_k(k, rows, leave_one_out=False)
    if metric is not None:
        Metric.named(metric)
    if scale is not None and scale not in SCALES:
        raise ValueError(f"unknown scale {scale!r}: use one of {', '.join(SCALES)}")
    is_uniform(weights)  # which refuses an unknown name
