"""A color and a marker for each class. A number is cut into bands, which are then drawn as classes are."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex

from nearkin.display.numbers import tick_label
from nearkin.runtime.arrays import Floats, Ints

# Every two of these are about 20 or more apart in CIELAB, with full color vision and without any one kind of cone.
COLORS = (
    *("#0072b2", "#e69f00", "#882255", "#44aa99", "#9687ff", "#5a4b00"),
    *("#d23c5a", "#a5c378", "#002d87", "#e1a5f0", "#a5781e"),
)
# One more than the colors, so each color meets every marker. With hollow ones too, 264 classes all differ.
MARKERS = ("o", "^", "s", "D", "v", "P", "X", "<", ">", "p", "d", "H")
INK, FAINT_INK = "#222222", "#666666"
# More shades of one scale could not be told apart.
_MOST_BANDS = 8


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


def class_styles(count: int) -> list[Style]:
    """Colors and markers both go round. After every pairing has been used, markers are hollow."""
    pairings = len(COLORS) * len(MARKERS)
    return [
        Style(COLORS[code % len(COLORS)], MARKERS[code % len(MARKERS)], code // pairings % 2 == 1)
        for code in range(count)
    ]


@dataclass(frozen=True, eq=False)
class Bands:
    """Each holds about as many rows, so skewed values such as prices use every color."""

    edges: Floats
    """Where each band but the first starts."""
    names: list[str]

    @classmethod
    def of(cls, values: Floats) -> Self:
        """`values` has no NaN."""
        distinct = np.unique(values)
        if len(distinct) <= _MOST_BANDS:
            return cls(distinct[:-1] / 2 + distinct[1:] / 2, [tick_label(value) for value in distinct])
        cuts = np.quantile(values, np.arange(1, _MOST_BANDS) / _MOST_BANDS, method="higher")
        # A heap of rows at the least value is a band of its own.
        cuts = np.unique(np.maximum(cuts, distinct[1]))
        gaps = np.diff([distinct[0], *cuts, np.inf])
        # The roundest numbers that move no edge more than a quarter of the way to the next.
        decimals = -np.floor(np.log10(np.minimum(gaps[:-1], gaps[1:]) / 2)).astype(int)
        edges = np.array(list(map(round, cuts.tolist(), decimals.tolist())), np.float64).clip(max=distinct[-1])
        texts = [tick_label(edge) for edge in edges]
        return cls(edges, [f"under {texts[0]}", *map(" to ".join, pairwise(texts)), f"{texts[-1]} and over"])

    def codes(self, values: Floats | Ints) -> Ints:
        return np.searchsorted(self.edges, values, side="right")
