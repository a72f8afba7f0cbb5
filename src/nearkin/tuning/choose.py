"""Choose whatever the user left open."""

from dataclasses import replace

import numpy as np

from nearkin.encode import Features, Space
from nearkin.encode.category import MOST_AXES
from nearkin.runtime.arrays import Ints
from nearkin.search.index import check_k
from nearkin.tuning import splits
from nearkin.tuning.dataset import Dataset
from nearkin.tuning.learning import learned_space
from nearkin.tuning.settings import LEARNED, Options, Settings
from nearkin.tuning.targets import Score

PLAIN_K = 5
KS = (1, 3, 5, 7, 10, 15, 20, 30, 50)
# Of tied scores the first wins, as it gives a class of very few rows the best chance.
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


def tune(data: Dataset, options: Options) -> Settings:
    """Settings for a table. What is given is kept, and the rest is tuned, or with `plain` is that of plain kNN."""
    features, rows, counts = data.features, len(data), data.features.category_counts()
    k, metric, weights, scale = options.k, options.metric, options.weights, options.scale
    _check_size(features)
    if k is not None:
        check_k(k, rows, leave_one_out=False)

    def untuned(default_k: int) -> Settings:
        its_scale, its_metric = scale or "standard", metric or "euclidean"
        space = Space.fit(features, counts, its_scale, its_metric)
        return Settings(int(k or min(default_k, rows)), its_metric, weights or "uniform", its_scale, space, {})

    if options.plain or (k and metric and weights and scale) or k == rows or not np.ptp(data.target.values):
        return untuned(PLAIN_K)
    sample = splits.sample(data, _sample_size(counts, k))
    scored = sample.target.predictable()[: min(_SCORED_ROWS, 1 + _MOST_VOTERS // (k or 1))]
    if not len(scored):
        return untuned(1)

    ks = [int(k)] if k else [option for option in KS if option < len(sample)]
    weightings = WEIGHTINGS if not weights and len(sample) >= _FEWEST_ROWS_TO_LEARN else (weights or "uniform",)
    trials: list[tuple[float, Settings]] = []
    for its_scale, its_metric in _candidates(scale, metric, len(sample), bool(counts.any())):
        learned = its_scale == LEARNED
        space = learned_space(sample, counts) if learned else Space.fit(sample.features, counts, its_scale, its_metric)
        scores = sample.target.leave_one_out(space.transform(sample.features), its_metric, scored, ks, weightings)
        best = min(scores, key=_merit)
        curve = {} if k else {score.k: score.accuracy for score in scores if score.weights == best.weights}
        loss = best.loss * len(scored) - (0 if trials else _HEAD_START)
        trials.append((loss, Settings(best.k, its_metric, best.weights, its_scale, space, curve)))

    _, settings = min(trials, key=lambda trial: trial[0])
    if settings.scale == LEARNED or len(sample) == rows:
        return settings
    return replace(settings, space=Space.fit(features, counts, settings.scale, settings.metric))


def _candidates(scale: str | None, metric: str | None, rows: int, has_categories: bool) -> list[tuple[str, str]]:
    """The scales and metrics to try, the favorite first."""
    # Cosine looks at angles, which weights learnt on gaps say nothing about.
    if scale or rows < _FEWEST_ROWS_TO_LEARN or metric == "cosine":
        return [(scale or "standard", name) for name in ([metric] if metric else ["euclidean", "manhattan"])]
    # Plain scales can win where columns are all of one kind, such as pixels or an embedding.
    rivals = [] if has_categories else ["standard", "min-max"]
    return [(LEARNED, metric or "manhattan"), *((rival, metric or "euclidean") for rival in rivals)]


def _merit(score: Score) -> tuple[float, int]:
    """Lower is better. Of tied scores, the one with the most ordinary k wins."""
    return round(score.loss, 9), abs(score.k - PLAIN_K)


def _sample_size(counts: Ints, k: int | None) -> int:
    affordable = max(_SAMPLE_CELLS // int(np.clip(counts, 1, MOST_AXES).sum()), _FEWEST_SAMPLE_ROWS)
    return max(min(_QUICK_SAMPLE_ROWS, affordable), 2 * k) if k else min(_SAMPLE_ROWS, affordable)


def _check_size(features: Features) -> None:
    if (too_large := (features.values > _LARGEST) | (features.values < -_LARGEST)).any():
        row, column = np.argwhere(too_large)[0]
        raise ValueError(
            f"the value at row {row}, column {column} is beyond {_LARGEST:g} in size: scale the column down"
        )
