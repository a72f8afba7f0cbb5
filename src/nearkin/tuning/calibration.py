"""Make a confidence a probability, and a range hold the truth nine times in ten, on rows that were held out."""

from dataclasses import replace

import numpy as np

from nearkin.data import Classes, Dataset, Numbers
from nearkin.data.splits import Holdout
from nearkin.fitted.intervals import IntervalCalibrator
from nearkin.fitted.settings import REACH_PERCENTILE, REACH_ROWS, Options, Settings
from nearkin.runtime.arrays import Floats
from nearkin.search import Index, Metric
from nearkin.tuning.grid import Rule, Trial, affordable, held_out_means, points_of, run_trials

COVERAGE = 0.9
# Imagined rows of each class, and imagined surprises, which keep every probability away from 0 and 1.
_PRIOR_ROWS = 0.5
_MOST_BASE_WEIGHT = 0.99


def calibrate(
    settings: Settings, data: Dataset, everyone: Holdout, options: Options, tried: tuple[Holdout, Trial] | None = None
) -> Settings:
    """The settings with ranges, or with a base weight. `tried` is how they did, if they have been scored."""
    target, rule = data.target, (min(settings.k, everyone.fewest_known), settings.weights)
    if not (everyone.fewest_known and len(everyone.rows)):
        return settings if settings.intervals else replace(settings, base_weight=1 / (len(data) + 1))
    holdout, trial = tried or (None, None)
    if holdout is None or (settings.intervals and settings.guide):
        holdout = affordable(everyone, settings, data, settings.k)
    if not isinstance(target, Classes):
        return replace(settings, intervals=_with_ranges(settings, data, holdout, rule))
    trial = trial or run_trials(settings, data, holdout, [rule], (0.0,))[0]
    rates = base_rates(target, options)[target.values[holdout.rows]]
    return replace(settings, base_weight=_base_weight(trial.true_shares, rates, holdout.weights))


def _with_ranges(settings: Settings, data: Dataset, holdout: Holdout, rule: Rule) -> IntervalCalibrator:
    assert settings.intervals
    assert isinstance(data.target, Numbers)
    intervals, values, scores = settings.intervals, data.target.values, data.guide_scores
    points = points_of(settings, data)
    means = held_out_means(points, intervals.terms(values, scores), settings.metric, holdout, [rule])[0]
    scores = None if scores is None else scores[holdout.rows]
    return intervals.with_ranges(means, scores, values[holdout.rows], COVERAGE)


def held_out_reach(settings: Settings, data: Dataset) -> float | None:
    """The distance within which nearly every row has another from outside its own group."""
    holdout, points = Holdout.of(replace(data, times=None)).some(REACH_ROWS), points_of(settings, data)
    if not len(holdout.rows):
        return None
    metric = Metric.named(settings.metric)
    nearest = [
        Index(points[known], metric).neighbors(asked, 1)[0] for known, asked, *_ in holdout.qualified_searches(points)
    ]
    return float(np.percentile(np.vstack(nearest), REACH_PERCENTILE, method="higher"))


def base_rates(target: Classes, options: Options) -> Floats:
    """Each class's weighted share of the rows.

    Whoever asks for plain kNN, or for the vote of k rows, expects its winner. They get even shares, which keep it.
    """
    even = options.plain or options.k is not None
    sizes = np.bincount(target.values, minlength=target.count) + _PRIOR_ROWS
    sizes = np.ones(target.count) if even else sizes * (1 if target.weights is None else target.weights)
    return sizes / np.sort(sizes).sum()


def _base_weight(shares: Floats, rates: Floats, weights: Floats) -> float:
    """That of least log loss, by bisection. `shares` and `rates` are what each row's true class got."""
    low, high = 0.0, _MOST_BASE_WEIGHT
    for _ in range(20):
        middle = (low + high) / 2
        slope = (weights * (rates - shares) / (shares + middle * (rates - shares))).sum()
        rising = slope + _PRIOR_ROWS / middle - _PRIOR_ROWS / (1 - middle) > 0
        low, high = (middle, high) if rising else (low, middle)
    return high
