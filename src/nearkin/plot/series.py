"""The points: one series for each class.

Drawn one after another, a million points would be slow, fill an SVG file with megabytes, and leave only the last
class in sight. So a *crowd* is drawn differently. The view is cut into cells a little smaller than a marker, and
each cell shows one of its points, by weighted random sampling. Every class has the same total weight, so a rare
class shows through a common one. Each view is sampled afresh, so zooming brings out more.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist, allow_rasterization
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.collections import PathCollection
from matplotlib.markers import MarkerStyle
from matplotlib.path import Path
from matplotlib.transforms import Affine2D, IdentityTransform

from nearkin.plot.data import fixed_rng
from nearkin.plot.palette import COLORS, Style
from nearkin.runtime.arrays import Floats, Ints

# From this many points on, markers would hide each other and vector files grow large.
CROWD = 1500
# The side of a cell, in marker widths. Smaller cells show more points, and more of them half covered.
_CELL = 0.7
# A crowd is painted in this many layers, each with some of every class, so that none lies on top throughout.
_LAYERS = 6
# Among a few classes, one with less than this share of a crowd would be specks, so it keeps markers of full size.
_RARE = 0.01


def marker_width(count: int) -> float:
    """How wide a marker is, in points, with this many in view."""
    return float(np.clip(17 * max(count, 1) ** -0.19, 1.3, 9))


def marker_path(marker: str) -> Path:
    """A marker's outline, about 1 wide and centered on 0."""
    shape = MarkerStyle(marker)
    # At one size, matplotlib's squares and diamonds look far heavier than its triangles.
    scale = {"o": 1, "s": 0.92, "D": 0.85, "d": 0.95}.get(marker, 1.12)
    return shape.get_path().transformed(shape.get_transform() + Affine2D().scale(scale))


def draw_series(ax: Axes, points: Floats, codes: Ints, styles: Sequence[Style], names: Sequence[str]) -> None:
    """Add one collection for each class that has points."""
    sizes = np.bincount(codes, minlength=len(styles))
    # NumPy sorts narrow whole numbers in linear time.
    in_class_order = np.argsort(codes.astype(np.min_scalar_type(len(styles))), kind="stable")
    groups = np.split(points.take(in_class_order, axis=0), np.cumsum(sizes)[:-1])
    members = []
    for group, style, name in zip(groups, styles, names, strict=True):
        if not len(group):
            continue
        look: dict[str, Any] = {"label": name, "zorder": 2.5 - len(group) / len(points)}  # smaller classes on top
        if len(points) < CROWD:
            draw_markers(ax, group, style, marker_width(len(points)), **look)
        elif len(group) < min(_RARE * len(points), CROWD / len(styles)) and len(styles) <= len(COLORS):
            draw_markers(ax, group, style, marker_width(CROWD), **look)
        else:
            members.append((draw_markers(ax, group, style, marker_width(len(points)), _Member, **look), style))
    if members:
        ax.add_artist(Crowd(members))


def draw_markers(
    ax: Axes, points: Floats, style: Style, width: float, kind: type[PathCollection] = PathCollection, **look: Any
) -> PathCollection:
    edge: dict[str, Any] = {"edgecolors": "white", "linewidths": 0.3}
    if style.hollow:
        edge = {"edgecolors": style.color, "linewidths": 0.8}
    markers = kind(
        [marker_path(style.marker)],
        [width**2],
        offsets=points,
        offset_transform=ax.transData,
        transform=IdentityTransform(),
        in_layout=False,
        **({"facecolors": style.face} | edge | look),
    )
    ax.add_collection(markers, autolim=False)
    return markers


class _Member(PathCollection):
    """A series that leaves its drawing to the crowd."""

    def draw(self, renderer: RendererBase) -> None:
        self.stale = False


class Crowd(Artist):
    """Draws many series at once, as pixels even in a vector file."""

    zorder = 2

    def __init__(self, members: Sequence[tuple[PathCollection, Style]]) -> None:
        super().__init__()
        self.set(rasterized=True, in_layout=False)
        self._members = sorted(members, key=lambda member: member[0].zorder)
        self._view: Any = None

    @allow_rasterization  # type: ignore[untyped-decorator]
    def draw(self, renderer: RendererBase) -> None:
        assert self.axes is not None
        members = [(series, style) for series, style in self._members if series.get_visible()]
        if not members or not self.get_visible():
            return
        pixel = self.axes.figure.dpi / 72
        # Saving a figure draws it twice, once only to measure it.
        view = self.axes.viewLim.bounds, self.axes.bbox.bounds, self.axes.get_xscale(), self.axes.get_yscale(), members
        if self._view != view:
            self._sampled = _sample_cells(self.axes, [series for series, _ in members], pixel)
            self._view = view
        width, layers = self._sampled
        pen = renderer.new_gc()
        pen.set_clip_rectangle(self.axes.bbox.frozen())
        size = Affine2D().scale(width * pixel)
        paths = [marker_path(style.marker) for _, style in members]
        for layer in layers:
            for (series, style), path, points in zip(members, paths, layer, strict=True):
                pen.set_foreground(style.color)
                pen.set_linewidth(width / 4 if style.hollow else 0)
                face = None if style.hollow else tuple(np.ravel(series.get_facecolor())[:4])
                if len(points):
                    renderer.draw_markers(pen, path, size, Path(points), IdentityTransform(), face)
        pen.restore()
        self.stale = False


def _sample_cells(ax: Any, members: Sequence[PathCollection], pixel: float) -> tuple[float, list[list[Floats]]]:
    """The marker width, and the points to paint (in pixels) by layer and then by series."""
    left, bottom, right, top = ax.bbox.extents
    rng = fixed_rng()
    in_view, keys = [], []
    for series in members:
        points = ax.transData.transform(series.get_offsets())
        x, y = points.T
        in_view.append(points.compress((x >= left) & (x <= right) & (y >= bottom) & (y <= top), axis=0))
        # The lowest key wins. Of exponential keys, each does so in inverse proportion to its mean.
        keys.append(rng.standard_exponential(len(in_view[-1])) * len(points))

    width = marker_width(sum(map(len, in_view)))
    side = max(1, _CELL * width * pixel)
    across, up = int((right - left) / side) + 1, int((top - bottom) / side) + 1
    cells = [
        ((y - bottom) / side).astype(np.intp) * across + ((x - left) / side).astype(np.intp)
        for x, y in map(np.transpose, in_view)
    ]
    lowest = np.full(across * up, np.inf)
    for cell, key in zip(cells, keys, strict=True):
        np.minimum.at(lowest, cell, key)

    # The lowest keys of all go on last, where no neighbor can cover them.
    winning = np.sort(lowest[lowest < np.inf])
    steps = winning[np.arange(1, _LAYERS) * len(winning) // _LAYERS] if len(winning) else winning
    layers: list[list[Floats]] = [[] for _ in range(_LAYERS)]
    for points, cell, key in zip(in_view, cells, keys, strict=True):
        won = np.flatnonzero(key == lowest[cell])
        depths = np.searchsorted(steps, key[won])
        for depth, layer in enumerate(layers):
            layer.append(points[won[depths == depth]])
    return width, layers[::-1]
