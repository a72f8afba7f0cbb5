"""Users' words in a figure. matplotlib would read `$5_$9` as a formula, and leave `_other` out of a legend."""

import re
from functools import cache
from typing import Any

from matplotlib import font_manager, rcParams

from nearkin.model.page import printable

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


def shown(value: Any, longest: int = LONGEST) -> str:
    """A value on one line, with control characters spelled out and the middle of a long one left off."""
    text = _UNWRITABLE.sub("\ufffd", printable(value))
    if len(text) <= longest:
        return text
    tail = longest // 3
    return f"{text[: longest - tail - 1]}…{text[-tail:]}"


def number(value: float) -> str:
    """Thousands are marked only from five digits on, which leaves years alone."""
    return format(value, "z,.12g" if abs(value) >= 1e4 else "z.12g")


def short_number(value: float) -> str:
    """To six digits, or to a whole number if that has more."""
    return number(float(f"{value:.6g}") if abs(value) < 1e6 else round(value, 0))


def literal() -> dict[str, Any]:
    """Properties with which a matplotlib Text shows its string as it is."""
    return {"parse_math": False, "usetex": False, "fontfamily": [*rcParams["font.family"], *_installed_fonts()]}


@cache
def _installed_fonts() -> list[str]:
    installed = set(font_manager.fontManager.get_font_names())
    return [name for name in _WIDER_FONTS if name in installed]
