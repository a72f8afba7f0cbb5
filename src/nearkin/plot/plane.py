"""A dataset laid out on two of its columns: the ground that regions and verdicts are drawn on."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, TypeAlias

import numpy as np
from matplotlib.axes import Axes

from nearkin.display.messages import counted
from nearkin.display.numbers import short_number
from nearkin.plot.axis import ColumnAxis
from nearkin.plot.canvas import extent, shown, take_in
from nearkin.plot.data import NO_LABEL, ColumnKey, PlotData, Variable, fixed_rng, sample_rows
from nearkin.plot.legend import draw_legend, name_points
from nearkin.plot.pair import choose_pair
from nearkin.plot.palette import COLORS, UNLABELED, Style, band_styles, class_styles
from nearkin.plot.series import draw_series, marker_width
from nearkin.runtime.arrays import Flags, Floats, Ints

# Up to this many points, each carries its label.
FEW_POINTS = 20
# Rows from which the look of the whole is judged.
_SAMPLE = 20_000
# Missing values get a lane if there are more than this share. Fewer are left out, and counted in a note.
_LANE_FROM = 0.02
# Points are spread out if they would take fewer spots than this share of their number.
_PILED = 0.5
# A class's name stands among its points only if it has this share of the points around that spot.
_OWN_GROUND = 0.8
# Fewer such names than this would look like strays.
_FEWEST_NAMES = 6
# The ground around a spot reaches this share of the axes each way. So many of the largest classes are tried.
_GROUND, _MOST_NAMES = 0.009, 300
# A map takes in more ground until it is as wide as it is high, and its height is this share of its width.
_FLATTEST_MAP = 0.4


Columns: TypeAlias = tuple[int, int | None]
"""The positions across and up. None stands for the labels, where the data has only one column."""
AxisPair: TypeAlias = tuple[ColumnAxis, ColumnAxis]


@dataclass(frozen=True, eq=False)
class Plane:
    dataset: PlotData
    columns: Columns
    axes: AxisPair
    points: Floats
    """Where each row stands, or NaN."""
    styles: list[Style]
    """One for each class, and a last one, at NO_LABEL, for rows without."""

    @classmethod
    def of(
        cls,
        dataset: PlotData,
        x: ColumnKey | None,
        y: ColumnKey | None,
        marked: Floats | None = None,
        avoid: Collection[int] = (),
    ) -> Self:
        """`marked` holds more rows, with all columns, that must be in view. No column in `avoid` is chosen."""
        x, y = (None if column is None else dataset.position(column) for column in (x, y))
        columns = choose_pair(dataset, x, y, avoid)
        variables = [dataset.target_variable() if at is None else dataset.variable(at) for at in columns]
        sample = sample_rows(len(dataset.codes), _SAMPLE)
        # As complex numbers, the distinct pairs are found by one sort.
        pairs = np.nan_to_num(variables[0].values[sample]) + 1j * np.nan_to_num(variables[1].values[sample])
        piled = len(sample) > FEW_POINTS and len(np.unique(pairs)) < _PILED * len(sample)
        across, up = (
            fit_axis(variable, piled, None if marked is None or at is None else marked[:, at])
            for at, variable in zip(columns, variables, strict=True)
        )
        across, up = _framed(dataset, columns, (across, up))
        rng = fixed_rng()
        points = np.column_stack([axis.jittered(axis.variable.values, rng) for axis in (across, up)])
        return cls(dataset, columns, (across, up), points, _styles(dataset))

    @cached_property
    def names(self) -> list[str]:
        """In step with `styles`."""
        return [*map(shown, self.dataset.classes), "(no value)" if self.dataset.bands else "(no label)"]

    @cached_property
    def in_view(self) -> Flags:
        (left, right), (bottom, top) = (axis.limits for axis in self.axes)
        x, y = self.points.T
        return np.asarray((x >= left) & (x <= right) & (y >= bottom) & (y <= top))

    def around(self, points: Floats) -> Self:
        axes = self.axes[0].around(points[:, 0]), self.axes[1].around(points[:, 1])
        return replace(self, axes=_framed(self.dataset, self.columns, axes))

    def draw(self, ax: Axes, vote: Floats | None = None) -> None:
        """Draw the points, the axes and the legend. `vote` holds the points of a subject and its voters."""
        points = self.points.compress(self.in_view, axis=0)
        codes = self.dataset.codes[self.in_view]
        codes[codes == NO_LABEL] = len(self.dataset.classes)
        draw_series(ax, points, codes, self.styles, self.names)
        take_in(ax, points, self.axes[0].limits, self.axes[1].limits)
        if aspect := _aspect(self.dataset, self.columns, self.axes):
            ax.set_aspect(aspect, anchor="W")
            ax.locator_params(axis="x", nbins=4)  # a map may be narrow, and its ticks long
        if self.dataset.classes:
            title = self.dataset.label and shown(self.dataset.label, 24)
            draw_legend(ax, self.names, self.styles, np.bincount(codes), title, subject=vote is not None)
        for axis, drawn, length, rule in zip(
            self.axes, (ax.xaxis, ax.yaxis), extent(ax), (ax.axvline, ax.axhline), strict=True
        ):
            axis.mark(drawn, length)
            if axis.lane:
                rule(axis.low, color="#aaaaaa", linewidth=0.8, linestyle=":")
        if self.dataset.classes:
            self._write_names(ax, points, codes, vote)

    def _write_names(self, ax: Axes, points: Floats, codes: Ints, vote: Floats | None) -> None:
        """Label each of a few points, or each class that has ground of its own once colors repeat."""
        # Points along the lines to the voters, which names should not cover.
        lines = np.empty((0, 2)) if vote is None else np.linspace(vote[0], vote[: FEW_POINTS + 1], 30).reshape(-1, 2)
        if len(points) <= FEW_POINTS:
            gap = marker_width(len(points)) / 2
            if vote is not None:
                gap += 2  # voters have larger markers
            names = [self.names[code] for code in codes]
            if (numbers := self.dataset.numbers) is not None:
                names = ["" if np.isnan(value) else short_number(value) for value in numbers[self.in_view]]
            name_points(ax, points, names, gap=gap, keep_off=np.vstack([points, lines]))
            return
        rows = sample_rows(len(codes), _SAMPLE)
        if len(np.unique(codes[rows])) > len(COLORS):
            fractions = (ax.transScale + ax.transLimits).transform(points[rows])
            homes = rows[list(_homes(fractions, codes[rows]))]
            if len(homes) >= _FEWEST_NAMES:
                name_points(ax, points[homes], [self.names[code] for code in codes[homes]], gap=0, keep_off=lines)

    def notes(self) -> list[str]:
        notes = []
        if absent := np.count_nonzero(np.isnan(self.points[:, 0] + self.points[:, 1])):
            notes.append(f"Not shown: {counted(int(absent), 'row')} with a missing value.")
        if any(axis.step for axis in self.axes):
            notes.append("Points are spread a little, so that equal ones show.")
        if any(column in self.dataset.components for column in self.columns):
            notes.append("A component is one of the two directions in which a text or an embedding varies most.")
        return notes


def fit_axis(variable: Variable, piled: bool, marked: Floats | None = None) -> ColumnAxis:
    """An axis for a column, with room for `marked` values. `piled` says that many points would hide each other."""
    values = variable.values
    lane = np.isnan(values).mean() > _LANE_FROM or (marked is not None and np.isnan(marked).any())
    step = float(variable.categories is not None)
    if piled and not step:
        distinct = np.unique(values[sample_rows(len(values), _SAMPLE)])
        gaps = np.diff(distinct[~np.isnan(distinct)])
        step = float(gaps.min()) if len(gaps) else 0
    covered = values if marked is None else np.append(values, marked)
    return ColumnAxis.covering(variable, covered, step=step, lane=bool(lane))


def longitude_scale(latitudes: ColumnAxis) -> float:
    """The length of a degree of longitude in the middle of a map, in degrees of latitude."""
    return max(float(np.cos(np.radians((latitudes.low + latitudes.high) / 2))), 0.01)


def _aspect(dataset: PlotData, columns: Columns, axes: AxisPair) -> float | None:
    """If this is a map, the length on the ground of a unit up over that of a unit across."""
    if columns[::-1] in dataset.places.items():
        return 1 / longitude_scale(axes[1])
    return longitude_scale(axes[0]) if columns in dataset.places.items() else None


def _framed(dataset: PlotData, columns: Columns, axes: AxisPair) -> AxisPair:
    """The axes, lengthened if they would make a sliver of a map."""
    if not (aspect := _aspect(dataset, columns, axes)):
        return axes
    across, up = axes
    width, height = across.high - across.low, up.high - up.low
    return across.at_least(height * aspect), up.at_least(_FLATTEST_MAP * width / aspect)


def _styles(dataset: PlotData) -> list[Style]:
    if not dataset.classes:
        return [Style(COLORS[0], "o")]
    styles = band_styles if dataset.bands else class_styles
    return [*styles(len(dataset.classes)), UNLABELED]


def _homes(fractions: Floats, codes: Ints) -> Iterator[int]:
    """From the largest class down, the point in the middle of each that has ground of its own."""
    sizes = np.bincount(codes)
    x, y = fractions.T.copy()
    for code in np.argsort(-sizes, kind="stable")[: min(np.count_nonzero(sizes >= 3), _MOST_NAMES)]:
        own = np.flatnonzero(codes == code)
        from_middle = fractions[own] - np.median(fractions[own], axis=0)
        home = own[np.hypot(*from_middle.T).argmin()]
        near = (np.abs(x - x[home]) < _GROUND) & (np.abs(y - y[home]) < _GROUND)
        if np.count_nonzero(near) >= 3 and np.mean(codes[near] == code) >= _OWN_GROUND:
            yield int(home)
