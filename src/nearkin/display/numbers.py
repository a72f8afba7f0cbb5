"""Numbers with as many digits as mean something."""

from typing import Any

import numpy as np

from nearkin.runtime.arrays import Floats

# Past this many significant digits a float shows only how it was rounded.
_MOST_DIGITS = 12


def rounded(values: Floats, widths: Floats, digits: int, fewest_decimals: int = 0) -> Floats:
    """`values`, to the decimal place that would give `widths` so many significant digits."""
    with np.errstate(all="ignore"):
        units = 10.0 ** np.maximum(_decimals(values, widths, digits), fewest_decimals)
        near = np.round(values * units) / units
    return np.where(np.isfinite(near), near, values)


def format_number(value: float, width: float) -> str:
    """A number to be read beside a range of this width."""
    with np.errstate(all="ignore"):
        decimals = _decimals(value, width, 3)
    if not value or decimals > _MOST_DIGITS or abs(value) >= 1e15:
        return f"{value:.6g}"
    text = f"{value:,.{max(0, int(decimals))}f}"
    return text.rstrip("0").rstrip(".") if "." in text and not width else text


def _decimals(values: Any, widths: Any, digits: int) -> Any:
    """The decimal places that give `widths` so many `digits`, but `values` no more than _MOST_DIGITS."""
    for_widths = digits - 1 - np.floor(np.log10(widths))
    for_values = _MOST_DIGITS - 1 - np.floor(np.log10(np.abs(values)))
    return np.minimum(for_widths, for_values)


def tick_label(value: float) -> str:
    """Thousands are marked only from five digits on, which leaves years alone."""
    return format(value, "z,.12g" if abs(value) >= 1e4 else "z.12g")


def short_number(value: float) -> str:
    """To six digits, or to a whole number if that has more."""
    return tick_label(float(f"{value:.6g}") if abs(value) < 1e6 else round(value, 0))
