"""Say which class is which: in a legend beside the axes, and by names among the points."""

import math
from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke
from matplotlib.transforms import Bbox

from nearkin.plot.canvas import CHARACTER_WIDTH, SMALL_TYPE, extent, literal, make_room
from nearkin.plot.palette import INK, SUBJECT, Style
from nearkin.plot.series import marker_path
from nearkin.runtime.arrays import Floats, Ints

# The legend takes columns until it is this wide, as a share of the axes. Then it leaves off the smallest classes.
_WIDEST = 0.3
# Where a name may stand from its point, in order of liking.
_SIDES = ((1, 1), (1, -1), (-1, 1), (-1, -1), (1, 0), (-1, 0), (0, 1), (0, -1))
# For a name to leave the axes is as bad as to overlap this many things.
_OUTSIDE_CLASHES = 9


def draw_legend(
    ax: Axes, names: Sequence[str], styles: Sequence[Style], sizes: Ints, title: str | None, *, subject: bool
) -> None:
    """List the classes whose size is above 0, or as many of the largest as can be read."""
    present = np.flatnonzero(sizes)
    if not len(present):
        return
    width, height = extent(ax)
    size = SMALL_TYPE if len(present) > 12 else 10
    rows = max(3, int(height / (1.35 * size)) - 2)
    column_width = size * (2.4 + CHARACTER_WIDTH * max(len(names[code]) for code in present.tolist()))
    room = rows * max(1, int(_WIDEST * width / column_width))
    if subject:
        room -= 1
    listed = np.sort(present[np.argsort(-sizes[present], kind="stable")[:room]])
    if len(listed) < len(present):
        title = "\n".join(filter(None, [title, f"largest {len(listed)} of {len(present):,}"]))
    entries = [(swatch(styles[code], size), names[code]) for code in listed]
    if subject:
        entries.append((Line2D([], [], **SUBJECT), "subject"))
    legend = ax.legend(
        [handle for handle, _ in entries],
        ["?"] * len(entries),
        loc="upper left",
        bbox_to_anchor=(1.01, 1),
        ncols=math.ceil(len(entries) / rows),
        frameon=False,
        fontsize=size,
        title=title,
        title_fontsize=size,
        alignment="left",
        borderaxespad=0,
        handlelength=1,
        handletextpad=0.5,
        columnspacing=0.9,
        labelspacing=0.35,
    )
    _fill_in(legend, [name for _, name in entries])
    make_room(ax, beside=legend.get_window_extent().width)


def small_legend(ax: Axes, names: Mapping[Line2D, str], where: Literal["best", "upper left"] = "best") -> None:
    """A few entries, inside the axes."""
    legend = ax.legend(list(names), ["?"] * len(names), loc=where, fontsize=SMALL_TYPE, edgecolor="none")
    _fill_in(legend, list(names.values()))


def _fill_in(legend: Legend, names: Sequence[str]) -> None:
    """Names go in once the legend stands, or matplotlib would drop those that start with an underscore."""
    legend.get_title().set(**literal())
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=name, **literal())


def name_points(ax: Axes, points: Floats, names: Sequence[str], *, gap: float, keep_off: Floats) -> None:
    """Write each name `gap` points from its point, on the side that is freest of other names and of `keep_off`.

    With no gap a name stands on its point, or is left out if an earlier one is in the way.
    """
    # The layout is not settled yet, so measure as if it will leave the axes somewhat smaller.
    frame = Bbox.from_bounds(0, 0, *(0.85 * np.array(extent(ax))))
    size = 10 if gap else SMALL_TYPE - 1
    to_fractions = ax.transScale + ax.transLimits
    taken = [Bbox([spot - 4, spot + 4]) for spot in to_fractions.transform(keep_off) * frame.size]
    for point, name in zip(points, names, strict=True):
        spot = to_fractions.transform(point) * frame.size
        half = np.array([len(name) * CHARACTER_WIDTH + 0.3, 1]) * size / 2
        sides = np.array(_SIDES if gap else [(0, 0)])
        boxes = [Bbox([center - half, center + half]) for center in spot + sides * (half + gap)]
        clashes = [_clashes(box, taken, frame) for box in boxes]
        best = int(np.argmin(clashes))
        if gap or not clashes[best]:
            taken.append(boxes[best])
            ax.annotate(
                name,
                tuple(point),
                xytext=tuple(sides[best] * gap),
                textcoords="offset points",
                ha={-1: "right", 0: "center", 1: "left"}[sides[best, 0]],
                va={-1: "top", 0: "center", 1: "bottom"}[sides[best, 1]],
                fontsize=size,
                color=INK,
                path_effects=[] if gap else [withStroke(linewidth=2, foreground="white")],
                zorder=6,
                in_layout=False,
                **literal(),
            )


def _clashes(box: Bbox, taken: list[Bbox], frame: Bbox) -> int:
    is_inside = frame.count_contains(box.corners()) == 4
    return box.count_overlaps(taken) + (0 if is_inside else _OUTSIDE_CLASHES)


def swatch(style: Style, size: float = SMALL_TYPE) -> Line2D:
    path = marker_path(style.marker)
    return Line2D(
        [],
        [],
        linestyle="none",
        marker=path,
        markersize=1.4 * size * np.abs(np.asarray(path.vertices)).max(),
        color=style.color,
        markerfacecolor=style.face,
        markeredgewidth=0.8 if style.hollow else 0.0,
    )
