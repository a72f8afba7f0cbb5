"""How one column's values are laid along an axis."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from matplotlib import ticker
from matplotlib.axis import Axis

from nearkin.display.numbers import tick_label
from nearkin.plot.canvas import literal, set_ticks, shown
from nearkin.plot.data import Variable, as_days
from nearkin.runtime.arrays import Floats

# Free space at each end, and the width of the lane for missing values, as shares of the range of the values.
_MARGIN, _LANE = 0.06, 0.12
# How much of the step between two values, or of the lane, their points are spread over.
_SPREAD = 0.7
# Each unit of time: its length in days, and how many of it may lie between two ticks.
_CALENDAR = {
    "s": (1 / 86_400, (1, 5, 15, 30)),
    "m": (1 / 1440, (1, 5, 15, 30)),
    "h": (1 / 24, (1, 3, 6, 12)),
    "D": (1, (1, 2, 7, 14)),
    "M": (30.436875, (1, 3, 6)),
    "Y": (365.2425, (1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000)),
}


@dataclass(frozen=True, eq=False)
class ColumnAxis:
    """Categories stand at 0, 1, 2 and so on. Missing values may have a lane of their own below `low`."""

    variable: Variable
    low: float
    high: float
    step: float = 0
    """The gap between neighboring values, if points are spread out to fill it."""
    lane: float = 0
    """The width of the lane."""

    @classmethod
    def covering(cls, variable: Variable, values: Floats, *, step: float, lane: bool) -> Self:
        low, high = np.fmin.reduce(values, initial=np.nan), np.fmax.reduce(values, initial=np.nan)
        if np.isnan(low):
            low = high = 0
        if variable.categories is not None:
            return cls(variable, low - 0.5, high + 0.5, step, float(lane))
        margin = _MARGIN * (high - low)
        if step > margin / 2:
            margin = step / 2
        margin = margin or _MARGIN * abs(low) or 0.5  # a lone value has no range to take a share of
        lane_width = _LANE * (high - low + 2 * margin) if lane else 0.0
        return cls(variable, low - margin, high + margin, step, lane_width)

    @property
    def limits(self) -> tuple[float, float]:
        return self.low - self.lane, self.high

    def around(self, coordinates: Floats) -> Self:
        """The part of this axis that holds some coordinates, with as much again on each side."""
        low, high = coordinates.min(), coordinates.max()
        span = max(high - low, self.step) or _MARGIN * (self.high - self.low)
        if self.variable.categories is not None or low < self.low:
            return self
        return replace(self, low=max(self.low, low - span), high=min(self.high, high + span), lane=0)

    def at_least(self, length: float) -> Self:
        extra = max(0, length - (self.high - self.low)) / 2
        return replace(self, low=self.low - extra, high=self.high + extra)

    def centers(self, values: Floats) -> Floats:
        """Where values stand before they are spread. NaN is a missing value with no lane to stand in."""
        return np.where(np.isnan(values), self.low - self.lane / 2, values) if self.lane else values

    def spreads(self, values: Floats) -> Floats:
        """The width over which the points at each value are spread."""
        return _SPREAD * np.where(np.isnan(values), self.lane, self.step)

    def jittered(self, values: Floats, rng: np.random.Generator) -> Floats:
        """Where values stand once they are spread."""
        if not self.step and not self.lane:
            return values
        return self.centers(values) + self.spreads(values) * rng.uniform(-0.5, 0.5, len(values))

    def values_at(self, coordinates: Floats) -> Floats:
        """The values whose points may stand at these coordinates."""
        first = np.nan_to_num(np.fmin.reduce(self.variable.values))
        values = first + ((coordinates - first) / self.step).round() * self.step if self.step else coordinates
        return np.where(coordinates < self.low, np.nan, values)

    def fractions(self, values: Floats) -> Floats:
        """`centers`, from 0 at the start of the axis to 1 at its end."""
        return (self.centers(values) - self.limits[0]) / (self.high - self.limits[0])

    def ticks(self, most: int = 8) -> dict[float, str]:
        """The coordinates to mark, and what to write there."""
        if (categories := self.variable.categories) is not None:
            codes = range(round(self.low + 0.5), min(round(self.high + 0.5), len(categories)))
            marks = {
                float(code): shown(categories[code], 24) if code >= 0 else "(unseen)"
                for code in codes[:: 1 + len(codes) // (4 * most + 1)]
            }
        else:
            coordinates, texts = self._dates(most) if self.variable.dated else self._numbers(most)
            marks = dict(zip(coordinates, texts, strict=True))
            # The first mark keeps clear of the word under the lane.
            marks = {at: text for at, text in marks.items() if self.low + self.lane / 4 <= at <= self.high}
        if self.lane:
            return {self.low - self.lane / 2: "missing", **marks}
        return marks

    def mark(self, drawn: Axis, length: float) -> None:
        """Name a matplotlib axis that is `length` points long, and put these ticks on it."""
        drawn.set_label_text(shown(self.variable.name, 60), **literal())
        if self.variable.categories is not None or self.variable.dated or self.lane or self.step:
            points_per_tick = 60 if self.variable.dated else 45
            set_ticks(drawn, self.ticks(max(3, int(length / points_per_tick))), length)
        elif drawn.get_scale() != "linear":
            return
        # Otherwise matplotlib's own ticks can follow a zoom. But a factor such as 1e7 would be written over the title.
        elif 1e-4 < max(abs(self.low), abs(self.high)) < 1e5:
            drawn.set_major_formatter(ticker.ScalarFormatter(useOffset=False))
        else:
            drawn.set_major_locator(ticker.MaxNLocator(max(2, int(length / 90)), steps=[1, 2, 5, 10]))
            drawn.set_major_formatter(lambda value, _: tick_label(value))

    def _numbers(self, most: int) -> tuple[list[float], list[str]]:
        if self.step * most >= self.high - self.low:
            coordinates = np.unique(self.values_at(np.linspace(self.low, self.high, 2 * most + 2)[1:-1])).tolist()
        else:
            locator = ticker.MaxNLocator(most, steps=[1, 2, 5, 10], integer=self.step >= 1, min_n_ticks=1)
            coordinates = np.asarray(locator.tick_values(self.low, self.high)).tolist()
        return coordinates, [tick_label(at) for at in coordinates]

    def _dates(self, most: int) -> tuple[list[float], list[str]]:
        # matplotlib's dates end at the year 9999, and so would fail on the margin beyond the "never" of many databases.
        steps = (
            (unit, step)
            for unit, (days, steps) in _CALENDAR.items()
            for step in steps
            if step * days * most >= self.high - self.low
        )
        unit, step = next(steps, ("Y", 10**6))
        first_year = 1970 if unit == "Y" else 0  # so that ticks fall on round years, not on round counts from 1970
        low, high = (np.array([self.low, self.high]) / _CALENDAR[unit][0] + first_year) // step
        moments = (np.arange(int(low), int(high) + 2) * step - first_year).astype(f"datetime64[{unit}]")
        texts = np.datetime_as_string(moments.astype("datetime64[m]") if unit == "h" else moments)
        return as_days(moments).tolist(), [text.replace("T", " ") for text in texts.tolist()]
