"""How each column's gaps are filled, so that a filled cell is one that its column could hold."""

from enum import Enum, auto

import numpy as np
import polars as pl

from nearkin.runtime.arrays import Floats
from nearkin.tables import Column
from nearkin.tables.filling import NumberStyle
from nearkin.tables.parsing.spellings import as_text, is_text
from nearkin.tables.schema.identifiers import is_named_as_id, is_named_as_subject, is_whole, words_of

_PHONE_WORDS = {"phone", "telephone", "tel", "mobile", "fax"}
_CODE_WORDS = {"zip", "zipcode", "postal", "postcode", "pincode", "code"}
# Whole numbers that all have the same count of digits are codes from the first count, if they repeat and are not round.
# From the second they are phone or account numbers. Text with that many digits, less two for an area code, is too.
_CODE_DIGITS, _ID_DIGITS = 5, 9
_DATE_DIGITS = 8
# A column is a list of set values if under this share of its cells are the only one of theirs: a new cell would have
# a new value as seldom (Good and Turing).
_FEW_LONE_VALUES = 0.02
# With fewer values, a column lists kinds, whatever its name.
_FEWEST_IDS = 10
# Decimals are counted after a small number's leading zeros.
_MOST_DECIMALS = 6
# Rounding multiplies by a power of ten, which for a smaller number would overflow.
_SMALLEST = np.float64(1e-290)


class FillKind(Enum):
    ESTIMATE = auto()
    """A number, written in the column's style."""
    NEAREST_CELL = auto()
    """A copy of the cell that is nearest to an estimate: for dates, short lists, and cells with more in them."""
    VOTE = auto()
    """A copy of the cell that wins a vote: for categories and codes, of which a mean says nothing."""
    NONE = auto()
    """An id belongs to somebody else, and an estimate of one to nobody."""


def fill_kind(column: Column, values: Floats, cells: pl.Series) -> FillKind:
    """`values` are the column's known ones, and `cells` all of it as written."""
    distinct, counts = np.unique(values, return_counts=True)
    digits = _digits(distinct) if column.kind == "number" else None
    if len(distinct) >= _FEWEST_IDS and _holds_ids(column, digits, cells):
        return FillKind.NONE
    if column.kind in ("category", "boolean"):
        return FillKind.VOTE
    if digits == _DATE_DIGITS and _are_dates(distinct):
        return FillKind.NEAREST_CELL
    is_named_as_code = is_whole(distinct) and bool(_CODE_WORDS.intersection(words_of(column.name)[-1:]))
    is_repeated_code = (digits or 0) >= _CODE_DIGITS and counts.mean() >= 2 and np.mean(values % 10 > 0) > 1 / 2
    if column.kind == "number" and (is_named_as_code or is_repeated_code or _has_leading_zeros(cells)):
        return FillKind.VOTE
    is_list = len(distinct) == 1 or np.count_nonzero(counts == 1) < _FEW_LONE_VALUES * len(values)
    # Where whole numbers leave few out, rounding comes to the same.
    is_dense = len(distinct) > 1 and is_whole(distinct) and np.ptp(distinct) < len(distinct)
    return FillKind.ESTIMATE if column.takes_estimates and (is_dense or not is_list) else FillKind.NEAREST_CELL


def rounded_as(estimates: Floats, values: Floats, cells: pl.Series, column: Column) -> pl.Series:
    """To as many decimals as the column's numbers have, or failing that, as many significant digits."""
    if cells.dtype == pl.Float32:  # its 0.1 was widened to 0.10000000149
        values = as_text(cells).cast(pl.Float64).drop_nulls().drop_nans().to_numpy()
    estimates = estimates.clip(values.min(), values.max())
    if not NumberStyle.of(column, cells).exponent and (decimals := _fewest_decimals(values)) is not None:
        return pl.Series(estimates.round(decimals) + 0.0)
    sizes = np.abs(values).clip(_SMALLEST)
    decimals = _fewest_decimals(sizes / 10 ** np.floor(np.log10(sizes)))
    return pl.Series([float(f"{each:.{_MOST_DECIMALS if decimals is None else decimals}e}") for each in estimates])


def _fewest_decimals(numbers: Floats) -> int | None:
    leading_zeros = -int(np.log10(np.abs(numbers).max().clip(_SMALLEST, 1)))
    counts = range(_MOST_DECIMALS + 1 + leading_zeros)
    return next((count for count in counts if np.allclose(numbers.round(count), numbers, 1e-12, 0)), None)


def _holds_ids(column: Column, digits: int | None, cells: pl.Series) -> bool:
    words = words_of(column.name)
    is_named_as_phone = bool(_PHONE_WORDS.intersection(words)) and words[-1] in {*_PHONE_WORDS, "number", "no"}
    if column.kind == "category":
        texts = as_text(cells).drop_nulls()
        are_digits = texts.str.contains(rf"^[-+().\s]*(\d[-().\s]*){{{_ID_DIGITS - 2},}}$").mean()
        has_digits = texts.str.contains(r"\d{3}").all()
        if float(are_digits or 0) > 1 / 2 or (is_named_as_phone and has_digits):  # type: ignore[arg-type]
            return True
    elif (digits or 0) >= (_ID_DIGITS - 2 if is_named_as_phone else _ID_DIGITS):
        return True
    return is_named_as_id(column.name) or is_named_as_subject(column.name)


def _digits(distinct: Floats) -> int | None:
    """How many digits the numbers have, if they are whole and all have the same count."""
    if distinct[0] < 1 or not is_whole(distinct):
        return None
    shortest, longest = (len(f"{end:.0f}") for end in (distinct[0], distinct[-1]))
    return shortest if shortest == longest else None


def _are_dates(numbers: Floats) -> bool:
    """Such as 20240131."""
    months, days = numbers // 100 % 100, numbers % 100
    return bool(((months >= 1) & (months <= 12) & (days >= 1) & (days <= 31)).all())


def _has_leading_zeros(cells: pl.Series) -> bool:
    """Whether whole numbers are written as codes are, so that only the column's own spellings will do."""
    return is_text(cells.dtype) and as_text(cells).str.contains(r"^\s*0[0-9]+\s*$").any()
