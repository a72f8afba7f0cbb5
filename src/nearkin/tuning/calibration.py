"""Make a confidence a probability, and a range hold the truth nine times in ten, on rows that were held out."""

from dataclasses import replace

import numpy as np

from nearkin.data import Classes, Dataset, Numbers
from nearkin.data.splits import Holdout
from nearkin.fitted.intervals import IntervalCalibrator
from nearkin.fitted.settings import Options, Settings
from nearkin.runtime.arrays import Floats
from nearkin.tuning.grid import Rule, Trial, affordable, held_out_means, points_of, run_trials

COVERAGE = 0.9
# Imagined rows of each class, and imagined surprises, which keep every probability away from 0 and 1.
_PRIOR_ROWS = 0.5
_MOST_BASE_WEIGHT = 0.99
# The base weight that those imagined rows give alone.
_UNTESTED = 0.5
# A class of fewer rows than this is small beside the k that would be best with more.
_FEW_ROWS = 12


def calibrate(
    settings: Settings, data: Dataset, everyone: Holdout, options: Options, tried: tuple[Holdout, Trial] | None = None
) -> Settings:
    """The settings with ranges, or with a base weight. `tried` is how they did, if they have been scored."""
    target, rule = data.target, (min(settings.k, everyone.fewest_known), settings.weights)
    if not (everyone.fewest_known and len(everyone.rows)):
        if settings.intervals:
            return settings
        # No row can be tested. An even vote then says nothing of how sure it is, and a weighted one does.
        return replace(settings, base_weight=_UNTESTED if settings.weights == "uniform" else 1 / (len(data) + 1))
    holdout, trial = tried or (None, None)
    if holdout is None or (settings.intervals and settings.guide):
        holdout = affordable(everyone, settings, data, settings.k)
    if not isinstance(target, Classes):
        return replace(settings, intervals=_with_ranges(settings, data, holdout, rule))
    trial = trial or run_trials(settings, data, holdout, [rule], (0.0,))[0]
    return replace(settings, base_weight=_class_base_weight(trial, target, holdout, options))


def _class_base_weight(trial: Trial, target: Classes, holdout: Holdout, options: Options) -> float:
    labels = target.values[holdout.rows]
    shares, rates = trial.true_shares, base_rates(target, options)[labels]
    if target.usual_size >= _FEW_ROWS:
        return least_log_loss_weight(shares, rates, holdout.weights)
    # So few rows vote that the true class often has none. To give it a fair probability would take a base weight that
    # makes every answer too unsure, so only whether the answer is right is scored.
    is_right = shares >= trial.top_shares
    shares = np.where(is_right, trial.top_shares, 1 - trial.top_shares)
    rates = np.where(is_right, rates, 1 - rates)
    # A held-out row lacks itself among its class's n rows, so its odds of being right are (n - 1) / n of a new row's.
    handicaps = 1 + is_right / (np.bincount(target.values)[labels] - 1)
    return least_log_loss_weight(shares, rates, holdout.weights * handicaps)


def _with_ranges(settings: Settings, data: Dataset, holdout: Holdout, rule: Rule) -> IntervalCalibrator:
    assert settings.intervals
    assert isinstance(data.target, Numbers)
    intervals, values, scores = settings.intervals, data.target.values, data.guide_scores
    points = points_of(settings, data)
    [means], nearest = held_out_means(points, intervals.terms(values, scores), settings.metric, holdout, [rule])
    scores = None if scores is None else scores[holdout.rows]
    errors = intervals.standardized(values[holdout.rows]) - intervals.standardized(intervals.estimate(means, scores))
    exact_take_all = settings.k == 1 or settings.weights in ("distance", "inverse-square")
    return intervals.with_ranges(errors, means, nearest if exact_take_all else None, COVERAGE)


def base_rates(target: Classes, options: Options) -> Floats:
    """Each class's weighted share of the rows.

    Whoever asks for plain kNN, or for the vote of k rows, expects its winner. They get even shares, which keep it.
    """
    even = options.plain or options.k is not None
    sizes = np.bincount(target.values, minlength=target.count) + _PRIOR_ROWS
    sizes = np.ones(target.count) if even else sizes * (1 if target.weights is None else target.weights)
    return sizes / np.sort(sizes).sum()


def least_log_loss_weight(shares: Floats, rates: Floats, weights: Floats) -> float:
    """The base weight of least log loss, by bisection. `shares` and `rates` are what each row's true class got."""
    low, high = 0.0, _MOST_BASE_WEIGHT
    for _ in range(20):
        middle = (low + high) / 2
        slope = (weights * (rates - shares) / (shares + middle * (rates - shares))).sum()
        rising = slope + _PRIOR_ROWS / middle - _PRIOR_ROWS / (1 - middle) > 0
        low, high = (middle, high) if rising else (low, middle)
    return high
