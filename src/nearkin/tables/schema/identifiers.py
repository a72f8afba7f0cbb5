"""Telling columns that name rows or classes from those that measure them.

No rule here depends on the order of the rows.
"""

import math
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.runtime.arrays import Floats

_ID_WORDS = {"id", "ids", "uid", "uuid", "guid"}
_SAVED_INDEX_NAMES = {"unnamed0", "indexlevel0", "rowname", "rownames"}
_SUBJECT = re.compile(
    "(animal|client|customer|household|participant|patient|person|speaker|student|subject|user|writer)"
    " ?(name|number|no|id)?"
)
_INDEX_NAMES = {"index", "idx", "row", "no", "nr", "key", "serial", "obs"}
# "Sample number" is an id and "Reynolds number" is not, so it is the word before that decides.
_NUMBER_WORDS = {"number", "num", "no", "nr", "code", "key"}
_NUMBERED = {
    *["account", "case", "client", "code", "customer", "employee", "id", "invoice", "member", "order", "patient"],
    *["phone", "record", "reference", "row", "s", "sample", "serial", "sl", "sr", "student", "subject", "ticket"],
}
# Numbers that count from 0 or 1 without a repeat are a counter from this many rows; from elsewhere, from this many.
# Lower values would take a designed experiment's x = 1..10, or one row for each age, for an id.
_COUNTER_ROWS, _OFFSET_COUNTER_ROWS = 20, 100
# A first column is a counter too if chance would give it this many repeats, and it has at most this share of them.
_REPEATS_BY_CHANCE, _SHARE_OF_REPEATS = 10, 0.05
# A column codes the label if the odds against any column matching it so well by chance are longer than this.
_ODDS_AGAINST_CHANCE = 1e6
_YEARS = (1500, 2200)
_SIX_DIGITS = 100_000


def words_of(name: str) -> list[str]:
    """A name's words in lower case: "PassengerId" has "passenger" and "id"."""
    return re.findall(r"[^\W_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower())


def is_named_as_id(name: str) -> bool:
    """Whether a column's name says that it holds ids or a saved index."""
    words = words_of(name)
    if not words:
        return name in ("", "#")
    return (
        words[-1] in _ID_WORDS
        or words[0] in _ID_WORDS
        or "".join(words) in _SAVED_INDEX_NAMES
        or (words[-1] in _NUMBER_WORDS and len(words) > 1 and words[-2] in _NUMBERED)
        or (words[-1].endswith("id") and words[-1][:-2] in {*_NUMBERED, "user", "passenger", "person", "item"})
    )


def is_named_as_index(name: str) -> bool:
    """Whether a column has a name that often means a row's number, but may mean a measurement."""
    return "".join(words_of(name)) in _INDEX_NAMES


def is_named_as_subject(name: str) -> bool:
    """Whether a column's name says that it tells people or animals apart."""
    return _SUBJECT.fullmatch(" ".join(words_of(name))) is not None


def are_years(low: float, high: float) -> bool:
    return bool(_YEARS[0] <= low and high <= _YEARS[1])


def is_whole(values: Floats) -> bool:
    return bool((values == np.rint(values)).all())


def is_counter(values: Floats, low: float, high: float) -> bool:
    """Whether whole numbers fill at least half of their range without one repeat, which measurements never do."""
    enough = _COUNTER_ROWS if low in (0, 1) else _OFFSET_COUNTER_ROWS
    fills_its_range = len(values) - 1 <= high - low < 2 * len(values)
    if len(values) < enough or not fills_its_range:
        return False
    return not are_years(low, high) and is_whole(values) and len(np.unique(values)) == len(values)


def is_loose_counter(values: Floats) -> bool:
    """Whether values count rows, with gaps or a slip: they are whole, and repeat far less than measurements would."""
    present = values[~np.isnan(values)]
    if len(present) < max(_COUNTER_ROWS, 0.9 * len(values)) or not is_whole(present):
        return False
    rows, low, high = len(present), present.min(), present.max()
    if (low >= 10 and rows < _OFFSET_COUNTER_ROWS) or low < 0 or are_years(low, high):
        return False
    repeats = rows - len(np.unique(present))
    by_chance = rows**2 / (2 * (high - low + 1))  # as in the birthday problem
    return bool(by_chance >= _REPEATS_BY_CHANCE and repeats <= max(1, _SHARE_OF_REPEATS * min(by_chance, rows)))


def is_code_of(values: Floats | None, answers: NDArray[Any], columns: int) -> bool:
    """Whether a column, one of `columns`, repeats the targets or has one value of its own for each class."""
    if values is None:
        return False
    present = ~np.isnan(values)
    if 2 * present.sum() < len(values):
        return False
    filled, codes = values[present], answers[present]
    if answers.dtype.kind == "f":
        return len(filled) >= _COUNTER_ROWS and np.array_equal(filled, codes)
    of_class = np.full(answers.max() + 1, np.nan)
    of_class[codes] = filled
    if not (of_class[codes] == filled).all() or len(np.unique(filled)) < len(of_class):
        return False
    # The odds are the ways to deal the labels to the rows, over those ways in which the column would code them.
    log_dealings = math.lgamma(len(codes) + 1) - sum(math.lgamma(size + 1) for size in np.bincount(codes))
    log_matches = math.lgamma(len(of_class) + 1)
    return log_dealings - log_matches > math.log(_ODDS_AGAINST_CHANCE * columns)


def is_serial_number(values: Floats) -> bool:
    """Whether values are long, whole, seldom repeated and not rounded as prices are.

    A population looks the same, so this counts only for the first column of a file that has no names to go by.
    """
    return bool(
        len(values) >= _COUNTER_ROWS
        and np.mean(values >= _SIX_DIGITS) > 0.95
        and is_whole(values)
        and np.mean(values % 10 == 0) < 0.5
        and len(np.unique(values)) > 0.9 * len(values)
    )
