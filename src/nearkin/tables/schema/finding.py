"""What the survey of a training column finds."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from nearkin.runtime.arrays import Floats
from nearkin.tables.schema import identifiers
from nearkin.tables.schema.column import Column

AN_ID, A_COUNTER, CONSTANT, EMPTY, FREE_TEXT = "an id", "a row counter", "constant", "empty", "free text"
ALL_DIFFERENT, NOT_COMPARABLE = "nearly all different", "not numbers or text"


@dataclass(frozen=True)
class Finding:
    """How a column can be compared, if at all, its features, and any reason to set it aside.

    Attributes:
        mixed: Whether it is mostly numbers, but is compared as categories.
        strays: The cells that were taken for missing.
        companions: The further features that are read from its cells.
        notes: For a target, on any part of its cells that is not estimated.
    """

    column: Column | None = None
    values: Floats | None = None
    objection: str | None = None
    mixed: bool = False
    strays: Counter[str] = field(default_factory=Counter)
    companions: tuple["Finding", ...] = ()
    notes: tuple[str, ...] = ()


def finding_of(column: Column, values: Floats) -> Finding:
    """A column with these features, and any objection that they alone show."""
    low, high = float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
    if np.isnan(low):
        return Finding(objection=EMPTY)
    if low == high:
        return Finding(column, values, CONSTANT)
    is_counter = column.kind == "number" and identifiers.is_counter(values, low, high)
    return Finding(column, values, A_COUNTER if is_counter else None)
