"""A color and a marker for each class."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex

from nearkin.runtime.arrays import Floats, Ints

# Every two of these are about 20 or more apart in CIELAB, with full color vision and without any one kind of cone.
COLORS = (
    *("#0072b2", "#e69f00", "#882255", "#44aa99", "#9687ff", "#5a4b00"),
    *("#d23c5a", "#a5c378", "#002d87", "#e1a5f0", "#a5781e"),
)
# One more than the colors, so each color meets every marker. With hollow ones too, 264 classes all differ.
MARKERS = ("o", "^", "s", "D", "v", "P", "X", "<", ">", "p", "d", "H")
INK, FAINT_INK = "#222222", "#666666"


class Style(NamedTuple):
    color: str
    marker: str
    hollow: bool = False

    @property
    def face(self) -> str:
        return "none" if self.hollow else self.color


UNLABELED = Style("#999999", "o", hollow=True)
REFERENCE: dict[str, Any] = {"color": FAINT_INK, "linestyle": "--", "linewidth": 1, "zorder": 1}
SUBJECT: dict[str, Any] = {"marker": "*", "markersize": 15, "color": INK, "markerfacecolor": "white", "linestyle": ""}


def band_styles(count: int) -> list[Style]:
    """From dark to light. The scale's last yellow would not show on white."""
    return [Style(to_hex(colormaps["viridis"](share)), "o") for share in np.linspace(0, 0.93, count)]


def class_styles(sizes: Ints, centers: Floats) -> list[Style]:
    """Style classes of these sizes. Where colors must repeat, classes whose centers are close get different ones."""
    if len(sizes) <= len(COLORS):
        return [Style(COLORS[code], MARKERS[code]) for code in range(len(sizes))]
    chosen = [UNLABELED] * len(sizes)
    uses = np.zeros(len(COLORS), np.intp)
    # How far each class is from the nearest one that has each color.
    gaps = np.full((len(COLORS), len(sizes)), np.inf)
    for code in np.argsort(-sizes, kind="stable"):
        # A color may run a little ahead of the others, or the last class of each round would have no choice.
        free = (uses <= uses.min() + 1) & (uses // len(MARKERS) == uses.min() // len(MARKERS))
        color = np.where(free, gaps[:, code], -1).argmax()
        hollow = uses[color] // len(MARKERS) % 2 == 1
        chosen[code] = Style(COLORS[color], MARKERS[(color + uses[color]) % len(MARKERS)], bool(hollow))
        uses[color] += 1
        np.fmin(gaps[color], np.hypot(*(centers - centers[code]).T), out=gaps[color])
    return chosen
