"""From the voters' numbers to an estimate, and to a range that holds the truth nine times in ten.

A guide adjusts each voter's number by how much higher it scores the subject, as an appraiser adjusts a comparable
sale. The adjustment has a voter's part and a subject's part, so one weighted mean of per-row terms serves all.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from nearkin.runtime.arrays import Floats

# A positive target that is more skewed than this is adjusted, and given its range, by ratios.
_SKEWED = 1.0
# The spread that is added to the voters' own, in multiples of their usual spread. The one with the best ranges is kept.
_SPREAD_FLOORS = (0.1, 0.25, 0.5, 1, 2)
# In standard deviations of the target: the least that is added, for where all voters always agree.
_LEAST_SPREAD_FLOOR = 1e-6
# A value is wild if it lies farther outside these quantiles than they are apart.
_TAIL = 0.01
# The largest exponent of a ratio, which keeps it finite.
_MOST_EXPONENT = 100
_LARGEST_LOG = float(np.log(np.finfo(np.float64).max))
# Ranges for exact matches are calibrated on held-out ones if there are so many, and else on this share of the rows
# that are nearest to another.
_FEWEST_EXACT, _NEAREST_SHARE = 20, 0.25


@dataclass(frozen=True)
class IntervalCalibrator:
    """Guide scores and spreads are in standard units: `(value - center) / unit`, of the logarithm if `by_ratio`."""

    by_ratio: bool
    center: float
    unit: float
    never_negative: bool
    adjustment: float = 0.0
    """The share of the difference in guide score that a voter's number is moved by."""
    spread_floor: float = 1.0
    """Added in quadrature to the spread of the voters' numbers."""
    below: float = 0.0
    above: float = 0.0
    """How far the range reaches, in multiples of that spread."""
    exact_floor: float | None = None
    """In place of `spread_floor` where exact matches take the whole vote. They are often one row, with no spread."""

    @classmethod
    def fit(cls, values: Floats) -> Self:
        """With no adjustment, and ranges of no width."""
        lowest, values = values.min(), winsorized(values)
        size = float(np.abs(values).max()) or 1.0  # in units of which no power overflows
        gaps = values / size - (values / size).mean()
        by_ratio = bool(lowest > 0 and (gaps**3).mean() > _SKEWED * gaps.std() ** 3 > 0)
        scaled, size = (np.log(values), 1.0) if by_ratio else (values / size, size)
        return cls(by_ratio, float(scaled.mean()) * size, (float(scaled.std()) or 1) * size, bool(lowest >= 0))

    def allowing(self, lowest: float) -> Self:
        """For training rows that now go as low as this."""
        if self.by_ratio and lowest <= 0:
            raise ValueError(
                f"the model compares numbers by their ratios, so it cannot take {lowest:g}. Fit it afresh."
            )
        return replace(self, never_negative=self.never_negative and bool(lowest >= 0))

    def standardized(self, values: Floats) -> Floats:
        return ((np.log(values.clip(1e-300)) if self.by_ratio else values) - self.center) / self.unit

    def unstandardized(self, standard: Floats) -> Floats:
        scaled = standard * self.unit + self.center
        return np.exp(scaled.clip(max=_LARGEST_LOG)) if self.by_ratio else scaled.clip(self._floor)

    def moved(self, values: Floats, steps: Floats) -> Floats:
        """Values so many standard units higher."""
        if self.by_ratio:
            return values * np.exp((steps * self.unit).clip(-_MOST_EXPONENT, _MOST_EXPONENT))
        return values + steps * self.unit

    def steps(self, scores: Floats | None) -> Floats:
        """Each row's part of the adjustment."""
        return np.zeros(1) if scores is None else self.adjustment * scores[:, 0]

    def terms(self, values: Floats, scores: Floats | None) -> Floats:
        """Shaped (row, term): what `estimate` needs the voters' mean of."""
        standard = self.standardized(values) - self.steps(scores)
        return np.column_stack([self.moved(values, -self.steps(scores)), standard, standard**2])

    def estimate(self, means: Floats, scores: Floats | None) -> Floats:
        return self.moved(means[:, 0], self.steps(scores)).clip(self._floor)

    def ranges(self, estimates: Floats, means: Floats, nearest: Floats) -> tuple[Floats, Floats]:
        """The subjects' lows and highs. `nearest` is each one's distance to its nearest voter."""
        floors: float | Floats = self.spread_floor
        if self.exact_floor is not None:
            floors = np.where(nearest == 0, self.exact_floor, floors)
        scales = np.hypot(_spreads(means), floors)
        return self.around(estimates, self.below * scales, self.above * scales)

    def around(self, estimates: Floats, below: Floats, above: Floats) -> tuple[Floats, Floats]:
        """The values so many standard units below the estimates, and so many above."""
        return self.moved(estimates, -below).clip(self._floor), self.moved(estimates, above)

    def adjusted(self, terms: Floats, means: Floats, scores: Floats) -> Floats:
        """Voters' numbers as they count, given for each its own terms, and its subject's means and scores."""
        steps = self.steps(scores)
        # Where an estimate was held at 0, the adjustment stopped short by as much.
        shortfall = self.estimate(means, scores) - self.moved(means[:, 0], steps)
        return self.moved(terms[:, 0], steps) + shortfall

    def with_ranges(self, errors: Floats, means: Floats, nearest: Floats | None, coverage: float) -> Self:
        """Calibrated on held-out rows' standardized errors, by split conformal prediction.

        `nearest` are their distances to their nearest voters, if exact matches take the whole vote.
        """
        spreads = _spreads(means)
        if nearest is None:
            return self._with_multiples(errors, spreads, coverage)
        is_exact = nearest == 0
        if is_exact.sum() < _FEWEST_EXACT:
            # A lone voter's noise adds to the subject's, which doubles the variance of a well-matched row's error.
            closest = errors[nearest <= np.quantile(nearest, _NEAREST_SHARE)] * np.sqrt(2)
            calibrated = self._with_multiples(errors, spreads, coverage)
            return calibrated._with_exact_floor(closest, np.zeros(len(closest)), coverage)
        if (~is_exact).sum() < _FEWEST_EXACT:
            return self._with_multiples(errors, spreads, coverage)
        calibrated = self._with_multiples(errors[~is_exact], spreads[~is_exact], coverage)
        return calibrated._with_exact_floor(errors[is_exact], spreads[is_exact], coverage)

    def _with_multiples(self, errors: Floats, spreads: Floats, coverage: float) -> Self:
        tail = (1 - coverage) / 2
        usual = float(np.quantile(spreads, 0.75) or np.abs(winsorized(errors)).mean())

        def trial(share: float) -> tuple[float, Self]:
            spread_floor = max(share * usual, _LEAST_SPREAD_FLOOR)
            scales = np.hypot(spreads, spread_floor)
            low, high = np.quantile(errors / scales, [tail, 1 - tail], method="weibull").tolist()
            below, above = max(-low, 0.0), max(high, 0.0)
            misses = np.maximum(-below * scales - errors, errors - above * scales).clip(0)
            interval_score = float(np.mean((below + above) * scales + misses / tail))
            return interval_score, replace(self, spread_floor=spread_floor, below=below, above=above)

        return min(map(trial, _SPREAD_FLOORS), key=lambda pair: pair[0])[1]

    def _with_exact_floor(self, errors: Floats, spreads: Floats, coverage: float) -> Self:
        if not (self.below and self.above):
            return self
        scales = np.where(errors < 0, -errors / self.below, errors / self.above)
        needed = np.sqrt((scales**2 - spreads**2).clip(0))
        return replace(
            self, exact_floor=max(float(np.quantile(needed, coverage, method="weibull")), _LEAST_SPREAD_FLOOR)
        )

    @property
    def _floor(self) -> float:
        return 0 if self.never_negative else -np.inf

    def is_sound(self) -> bool:
        reaches = self.spread_floor, self.below, self.above, self.exact_floor or 0
        return self.unit > 0 and 0 <= self.adjustment <= 1 and min(reaches) >= 0


def winsorized(values: Floats) -> Floats:
    """With wild values drawn in, so that one slip of the keyboard cannot decide the settings."""
    low, high = np.quantile(values, _TAIL, method="higher"), np.quantile(values, 1 - _TAIL, method="lower")
    return values.clip(low - (high - low), high + (high - low)) if high > low else values


def _spreads(means: Floats) -> Floats:
    """The standard deviation of the voters' adjusted numbers."""
    return np.sqrt((means[:, 2] - means[:, 1] ** 2).clip(0))
