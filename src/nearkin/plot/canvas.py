"""Where a figure is drawn, what is written around it, and how it is saved."""

import re
import textwrap
from collections.abc import Mapping, Sequence
from functools import cache
from io import BytesIO
from itertools import pairwise
from typing import Any

import matplotlib
import numpy as np
from matplotlib import font_manager, rcParams
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis
from matplotlib.figure import Figure

from nearkin.display.pages import printable
from nearkin.plot.palette import FAINT_INK, INK
from nearkin.runtime.arrays import Floats

SIZE = (7.6, 5.0)
# Of that width, what is meant for a legend.
_LEGEND_INCHES = 1.3
SMALL_TYPE = 8.5
FOOTNOTE = "footnote"
"""The id of the note under the axes."""
# Sentences, with their spaces and small letters, run narrower than names do.
_PROSE_WIDTH = 0.52
# Characters of a name that a figure shows. More would squeeze the picture out.
LONGEST = 40
# Of ordinary text, as a share of the type size.
CHARACTER_WIDTH = 0.6
# An SVG file cannot hold these characters, nor any file half a surrogate pair.
_UNWRITABLE = re.compile("[\ud800-\udfff\ufffe\uffff]")

# matplotlib's own font has no Chinese, Japanese, Korean, Indic or Thai. These come with the usual systems.
_WIDER_FONTS = (
    *("Noto Sans CJK SC", "Noto Sans CJK JP", "Noto Sans Devanagari", "Noto Sans Thai", "WenQuanYi Zen Hei"),
    *("Microsoft YaHei", "Malgun Gothic", "Nirmala UI", "Leelawadee UI", "Hiragino Sans", "Arial Unicode MS"),
)


class _Sheet(Figure):
    """A figure that we made, and so may resize and restyle."""


def offscreen() -> Axes:
    """Axes that pyplot knows nothing of, so they need no display and no closing."""
    return _Sheet().add_subplot()


def prepare(ax: Axes | None, size: tuple[float, float] = SIZE) -> Axes:
    """The caller's axes, or new ones that `pyplot.show` and notebooks will find."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(FigureClass=_Sheet).add_subplot()
    if isinstance(ax.figure, _Sheet):
        ax.figure.set_size_inches(size)
        ax.figure.set_layout_engine("constrained", w_pad=0.1, h_pad=0.08)
        ax.spines[["top", "right"]].set_visible(False)
    return ax


def extent(ax: Axes) -> tuple[float, float]:
    """The width and height of the axes, in points."""
    return ax.bbox.width * 72 / ax.figure.dpi, ax.bbox.height * 72 / ax.figure.dpi


def take_in(ax: Axes, points: Floats, across: tuple[float, float], up: tuple[float, float]) -> None:
    """Widen the view to these limits, by autoscaling, so that it also holds whatever else is on the caller's axes."""
    ax.update_datalim(np.column_stack([across, up]))
    ax.update_datalim(points)  # a logarithmic scale starts from the least of them above zero
    # The limits have margins already, and matplotlib adds none beyond a sticky edge.
    edges = ax.add_artist(Artist())
    edges.sticky_edges.x[:] = across
    edges.sticky_edges.y[:] = up
    ax.autoscale_view()


def set_ticks(axis: Axis, ticks: Mapping[Any, str], length: float, size: float = 10) -> None:
    """Write evenly spaced ticks on an axis that is `length` points long, aslant if they would touch."""
    widest = max(((len(left) + len(right)) / 2 for left, right in pairwise(ticks.values())), default=0)
    tight = isinstance(axis, XAxis) and (widest + 0.5) * CHARACTER_WIDTH * size * len(ticks) > length
    slant: dict[str, Any] = {}
    if tight:
        slant = {"rotation": 50 if len(ticks) <= 15 else 90, "ha": "right", "va": "center", "rotation_mode": "anchor"}
    axis.set_ticks(list(ticks), list(ticks.values()), fontsize=size, **slant, **literal())


def heading(ax: Axes, title: str, detail: str = "") -> None:
    detail = _wrapped(ax, detail, 9)
    lift = 6 + 12 * len(detail.splitlines())
    ax.set_title(_wrapped(ax, title, 12), loc="left", fontsize=12, pad=lift, **literal())
    if detail:
        ax.annotate(
            detail, (0, 1), (0, 4), "axes fraction", "offset points", va="bottom", fontsize=9, color=INK, **literal()
        )


def footnote(ax: Axes, sentences: Sequence[str]) -> None:
    """Write what a reader must know under the axes."""
    if sentences:
        note = ax.annotate(
            _wrapped(ax, " ".join(sentences), SMALL_TYPE),
            (0, 0),
            xycoords=("axes fraction", ax.xaxis.label),
            xytext=(0, -6),
            textcoords="offset points",
            va="top",
            fontsize=SMALL_TYPE,
            color=FAINT_INK,
            gid=FOOTNOTE,
            **literal(),
        )
        make_room(ax, below=note.get_window_extent().height)


def make_room(ax: Axes, *, beside: float = 0, below: float = 0) -> None:
    """Find some pixels next to the axes: our figure grows, or the caller's axes shrink if no layout engine acts."""
    figure = ax.get_figure(root=True)
    if isinstance(figure, _Sheet):
        figure.set_figwidth(figure.get_figwidth() + max(0, beside / figure.dpi - _LEGEND_INCHES))
    elif figure is not None and figure.get_layout_engine() is None:
        left, bottom, width, height = ax.get_position().bounds
        narrower = min(beside / ax.figure.bbox.width, width / 2)
        shorter = min(below / ax.figure.bbox.height, height / 2)
        ax.set_position((left, bottom + shorter, width - narrower, height - shorter))
        ax.set_in_layout(True)


def render(ax: Axes, format: str, dpi: int = 200) -> bytes:
    """The axes' figure as a file. Text stays text, and the same figure gives the same bytes."""
    figure = ax.get_figure(root=True)
    file = BytesIO()
    assert figure is not None
    undated = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(format)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "nearkin", "pdf.fonttype": 42}):
        figure.savefig(file, format=format, dpi=dpi, metadata=undated)
    return file.getvalue()


def _wrapped(ax: Axes, text: str, size: float) -> str:
    return textwrap.fill(text, max(20, int(extent(ax)[0] / (size * _PROSE_WIDTH))), break_on_hyphens=False)


def shown(value: Any, longest: int = LONGEST) -> str:
    """A value on one line, with control characters spelled out and the middle of a long one left off."""
    text = _UNWRITABLE.sub("\ufffd", printable(value))
    if len(text) <= longest:
        return text
    tail = longest // 3
    return f"{text[: longest - tail - 1]}…{text[-tail:]}"


def literal() -> dict[str, Any]:
    """Properties with which a matplotlib Text shows its string as it is."""
    return {"parse_math": False, "usetex": False, "fontfamily": [*rcParams["font.family"], *_installed_fonts()]}


@cache
def _installed_fonts() -> list[str]:
    installed = set(font_manager.fontManager.get_font_names())
    return [name for name in _WIDER_FONTS if name in installed]
