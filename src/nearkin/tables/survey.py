"""Deciding what one training column is. No decision depends on the order of the rows."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from nearkin.tables import identifiers
from nearkin.tables.cells import TRUTH, Cells, Floats, Reading, is_comparable, is_text
from nearkin.tables.plan import Column

AN_ID, A_COUNTER, CONSTANT, EMPTY, FREE_TEXT = "an id", "a row counter", "constant", "empty", "free text"
ALL_DIFFERENT, NOT_COMPARABLE = "nearly all different", "not numbers or text"

# Up to this many distinct numbers may be a scale with a word at its end, such as 2, 3, 4, 5more.
_SHORT_SCALE = 12
# Words are mistakes, not categories, up to this share of a short scale, and up to this share of other numbers.
_STRAYS_IN_A_SCALE, _STRAYS_IN_A_MEASUREMENT = 0.01, 0.1
# Text with more distinct values than this share of its cells is too seldom equal to tell rows apart.
_MOSTLY_DISTINCT = 0.6
# A column that is named as an id but repeats more than this, such as store_id, is a category.
_DISTINCT_FOR_AN_ID = 1 / 3
_FEW_ROWS, _FEW_VALUES = 5, 20
_PROSE_NAMES = {"comment", "comments", "description", "note", "notes", "remark", "remarks"}
_BOOLEAN_WORDS = [{"true", "false", "t", "f"}, {"yes", "no", "y", "n"}, {"true", "false", "yes", "no"}]
_ADVICE = ", or name the column in --categories or --ignore"


@dataclass(frozen=True)
class Finding:
    """How a column can be compared, if at all, its features, and any reason to set it aside."""

    column: Column | None = None
    values: Floats | None = None
    objection: str | None = None


def survey(cells: Cells, *, kind: str | None = None, wanted: bool = False) -> Finding:
    """Examine a column. The user may have set its `kind` ("number" or "category"), or said that it is `wanted`."""
    if not is_comparable(cells.dtype):
        return Finding(objection=NOT_COMPARABLE)
    if kind == "category":
        return _categories(cells)
    if cells.dtype in (pl.Date, pl.Datetime, pl.Time, pl.Boolean):
        return _quantity(Column(cells.name, "boolean" if cells.dtype == pl.Boolean else "date"), cells.plain)
    unit = cells.usual_unit()
    numbers = cells.numbers(unit)
    if kind is None and not wanted and (finding := _named_id(cells, numbers)):
        return finding
    if kind == "number" or _fits(cells, numbers):
        values = cells.checked(numbers, "number", "" if kind else _ADVICE)
        return _quantity(Column(cells.name, "number", unit=unit), values)
    dates = cells.dates(None)
    if _fits(cells, dates):
        values = cells.checked(dates, "date", _ADVICE)
        return _quantity(Column(cells.name, "date", day_first=cells.day_first()), values)
    return _text(cells)


def _named_id(cells: Cells, numbers: Reading) -> Finding | None:
    if not identifiers.is_named_as_id(cells.name):
        return None
    if not numbers.stray.any() and not identifiers.is_whole(numbers.values[~np.isnan(numbers.values)]):
        return None  # a measurement, such as a pipe's inner diameter
    finding = _categories(cells)
    if finding.column is None or finding.values is None:
        return finding
    many = len(finding.column.categories) > _DISTINCT_FOR_AN_ID * np.isfinite(finding.values).sum()
    return Finding(objection=AN_ID) if many else finding


def _fits(cells: Cells, reading: Reading) -> bool:
    """Whether the column is what `reading` took it for, so that any other cell in it is a mistake."""
    strays = int(reading.stray.sum())
    if not strays or not is_text(cells.dtype):
        return True
    values = reading.values[np.isfinite(reading.values)]
    if strays >= len(values):
        return False
    if len(np.unique(values)) <= _SHORT_SCALE:
        return strays <= max(1, _STRAYS_IN_A_SCALE * len(values))
    words = cells.written.filter(reading.stray).n_unique()
    return strays <= _STRAYS_IN_A_MEASUREMENT * len(values) or words <= _SHORT_SCALE


def _quantity(column: Column, values: Floats) -> Finding:
    low, high = float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
    if np.isnan(low):
        return Finding(objection=EMPTY)
    if low == high:
        return Finding(column, values, CONSTANT)
    counter = column.kind == "number" and identifiers.is_counter(values, low, high)
    return Finding(column, values, A_COUNTER if counter else None)


def _categories(cells: Cells) -> Finding:
    names = cells.spellings.keys.drop_nulls().unique().sort()
    if names.is_empty():
        return Finding(objection=EMPTY)
    column = Column(cells.name, "category", tuple(names.to_list()))
    return Finding(column, cells.codes(names), CONSTANT if len(names) == 1 else None)


def _text(cells: Cells) -> Finding:
    finding = _categories(cells)
    if finding.column is None or finding.values is None:
        return finding
    names = finding.column.categories
    if any(words.issuperset(names) for words in _BOOLEAN_WORDS) and len({TRUTH[name] for name in names}) == 2:
        return Finding(Column(cells.name, "boolean"), cells.booleans())
    filled = int(np.isfinite(finding.values).sum())
    return Finding(finding.column, finding.values, finding.objection or _objection_to_text(cells, len(names), filled))


def _objection_to_text(cells: Cells, distinct: int, filled: int) -> str | None:
    scattered = distinct == filled >= _FEW_ROWS or (distinct >= _FEW_VALUES and distinct > _MOSTLY_DISTINCT * filled)
    if not scattered and _PROSE_NAMES.isdisjoint(identifiers.words_of(cells.name)):
        return None
    spaces = cells.spellings.tidy.str.count_matches(" ", literal=True).to_numpy().mean()
    return FREE_TEXT if spaces >= 2 else ALL_DIFFERENT if scattered else None
