"""How one column's values are laid along an axis."""

from dataclasses import dataclass, replace
from datetime import UTC
from typing import Any, Self

import matplotlib.dates
import numpy as np
from matplotlib import ticker
from matplotlib.axis import Axis as DrawnAxis

from nearkin.arrays import Floats
from nearkin.plot.canvas import set_ticks
from nearkin.plot.data import Variable
from nearkin.plot.text import literal, shown

# Free space at each end, and the width of the lane for missing values, as shares of the range of the values.
_MARGIN, _LANE = 0.06, 0.12
# How much of the step between two values, or of the lane, their points are spread over.
_SPREAD = 0.7


@dataclass(frozen=True, eq=False)
class Axis:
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
        margin = max(_MARGIN * (high - low), 0.6 * step) or abs(low) * _MARGIN or 0.5
        return cls(variable, low - margin, high + margin, step, lane * _LANE * (high - low + 2 * margin))

    @property
    def limits(self) -> tuple[float, float]:
        return self.low - self.lane, self.high

    def around(self, places: Floats) -> Self:
        """The part of this axis that holds some places, with as much again on each side."""
        low, high = places.min(), places.max()
        reach = max(high - low, self.step) or _MARGIN * (self.high - self.low)
        if self.variable.categories is not None or low < self.low:
            return self
        return replace(self, low=max(self.low, low - reach), high=min(self.high, high + reach), lane=0)

    def centers(self, values: Floats) -> Floats:
        """Where values stand before they are spread. NaN is a missing value with no lane to stand in."""
        return np.where(np.isnan(values), self.low - self.lane / 2, values) if self.lane else values

    def spreads(self, values: Floats) -> Floats:
        """The width over which the points at each value are spread."""
        return _SPREAD * np.where(np.isnan(values), self.lane, self.step)

    def places(self, values: Floats, rng: np.random.Generator) -> Floats:
        if not self.step and not self.lane:
            return values
        return self.centers(values) + self.spreads(values) * rng.uniform(-0.5, 0.5, len(values))

    def values_at(self, places: Floats) -> Floats:
        """The values whose points may stand at these places."""
        first = np.nan_to_num(np.fmin.reduce(self.variable.values))
        values = first + ((places - first) / self.step).round() * self.step if self.step else places
        return np.where(places < self.low, np.nan, values)

    def shares(self, values: Floats) -> Floats:
        """`centers`, from 0 at the start of the axis to 1 at its end."""
        return (self.centers(values) - self.limits[0]) / (self.high - self.limits[0])

    def ticks(self, most: int = 8) -> dict[float, str]:
        """The places to mark, and what to write there."""
        if (categories := self.variable.categories) is not None:
            codes = range(round(self.low + 0.5), min(round(self.high + 0.5), len(categories)))
            marks = {
                float(code): shown(categories[code], 24) if code >= 0 else "(unseen)"
                for code in codes[:: 1 + len(codes) // (4 * most + 1)]
            }
        else:
            marks = dict(zip(*(self._dates(most) if self.variable.dated else self._numbers(most)), strict=True))
            # The first mark keeps clear of the word under the lane.
            marks = {place: text for place, text in marks.items() if self.low + self.lane / 4 <= place <= self.high}
        return ({self.low - self.lane / 2: "missing"} if self.lane else {}) | marks

    def mark(self, drawn: DrawnAxis, length: float) -> None:
        """Name a matplotlib axis that is `length` points long, and put these ticks on it."""
        drawn.set_label_text(shown(self.variable.name, 60), **literal())
        if self.variable.categories is None and not self.variable.dated and not self.lane and not self.step:
            return  # matplotlib's own ticks follow a zoom
        set_ticks(drawn, self.ticks(max(3, int(length / (75 if self.variable.dated else 45)))), length)

    def _numbers(self, most: int) -> tuple[list[float], list[str]]:
        locator = ticker.MaxNLocator(most, steps=[1, 2, 5, 10], integer=self.step >= 1, min_n_ticks=1)
        places = np.asarray(locator.tick_values(self.low, self.high)).tolist()
        return places, [f"{place + 0:,.12g}" if abs(place) >= 1e4 else f"{place + 0:.12g}" for place in places]

    def _dates(self, most: int) -> tuple[list[float], list[str]]:
        dates: Any = matplotlib.dates  # it has no type annotations
        ends = dates.num2date(dates.date2num(np.datetime64(0, "D")) + np.array([self.low, self.high]), UTC)
        days = dates.AutoDateLocator(UTC, minticks=2, maxticks=max(most, 5)).tick_values(*ends)
        moments = np.array([moment.replace(tzinfo=None) for moment in dates.num2date(days, UTC)], "datetime64[s]")
        unit = next(unit for unit in "YMDms" if (moments.astype(f"datetime64[{unit}]") == moments).all())
        texts = moments.astype(f"datetime64[{unit}]").astype(str).tolist()
        return (moments.astype(np.float64) / dates.SEC_PER_DAY).tolist(), [text.replace("T", " ") for text in texts]
