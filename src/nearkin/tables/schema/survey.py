"""Deciding what one training column is. No decision depends on the order of the rows."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from nearkin.runtime.arrays import Floats
from nearkin.tables.limits import MAX_NUMBER
from nearkin.tables.parsing.cells import Cells, Reading
from nearkin.tables.parsing.conventions import CHOICES
from nearkin.tables.parsing.conversion import MOST_UNITS
from nearkin.tables.parsing.dates import parse_date
from nearkin.tables.parsing.notation import IN_BRACKETS, Notation, recurs
from nearkin.tables.parsing.numbers import split_number
from nearkin.tables.parsing.spellings import (
    MISSING,
    SAMPLE_SIZE,
    TRUTH,
    Spellings,
    is_comparable,
    is_text,
    sample_spellings,
)
from nearkin.tables.pool import worth_a_query
from nearkin.tables.schema import identifiers
from nearkin.tables.schema.column import Column
from nearkin.tables.schema.embeddings import holds_lists, read_embeddings
from nearkin.tables.schema.target_unit import one_unit
from nearkin.tables.schema.texts import are_messy, are_references, digests, read_texts

AN_ID, A_COUNTER, CONSTANT, EMPTY, FREE_TEXT = "an id", "a row counter", "constant", "empty", "free text"
ALL_DIFFERENT, NOT_COMPARABLE = "nearly all different", "not numbers or text"

# Up to this many distinct numbers may be a scale.
_SHORT_SCALE = 12
# Up to this many numbers, with a word such as "more" or "5more" among them, lose little as categories.
_SHORT_LIST = 4
# Words are mistakes, not categories, up to this share of a short scale (if they recur), and this share otherwise.
_STRAYS_IN_A_SCALE, _STRAYS_IN_A_MEASUREMENT = 0.01, 0.1
# A scale has more than this many numbers for each word, or else it is a list such as S, M, L and 2XL.
_VALUES_PER_WORD = 2
# Text with more distinct values than this share of its cells is too seldom equal to tell rows apart.
_MOSTLY_DISTINCT = 0.6
# A column that is named as an id but repeats more than this, such as store_id, is a category.
_DISTINCT_FOR_AN_ID = 1 / 3
# One that is named as an index but repeats more than this, such as the row of a grid, is a measurement.
_DISTINCT_FOR_AN_INDEX = 0.95
_FEW_ROWS, _FEW_VALUES = 5, 20
_PROSE_NAMES = {"comment", "comments", "description", "note", "notes", "remark", "remarks"}
_BOOLEAN_WORDS = [{"true", "false", "t", "f"}, {"yes", "no", "y", "n"}, {"true", "false", "yes", "no"}]
_SEASON = re.compile("[0-9]{2}([0-9]{2})[-/]([0-9]{2})")
# Numbers up to this size may be fractions, some of them past 100%.
_LARGEST_FRACTION = 3


@dataclass(frozen=True)
class Finding:
    """How a column can be compared, if at all, its features, and any reason to set it aside.

    A `mixed` column is mostly numbers, but is compared as categories. `strays` counts the cells that were taken for
    missing, and `companion` holds the codes of the column's `Column.companion`.
    """

    column: Column | None = None
    values: Floats | None = None
    objection: str | None = None
    mixed: bool = False
    strays: Counter[str] = field(default_factory=Counter)
    companion: Floats | None = None


def survey(cells: Cells, *, kind: str | None = None, wanted: bool = False, find_text: bool = True) -> Finding:
    """Examine a column. The user may have set its `kind` (number, category, text or target), or said it is `wanted`.

    Without `find_text`, only a column that the user named can be text.
    """
    if kind is None and holds_lists(cells.written):
        vectors = read_embeddings(cells.table, cells.name)
        return _finding(Column(cells.name, "embedding", length=vectors.shape[1]), digests(vectors))
    if not is_comparable(cells.dtype):
        return Finding(objection=NOT_COMPARABLE)
    if kind == "category":
        return _categories(cells)
    if kind == "text":
        return _text(cells, forced=True)
    if cells.dtype in (pl.Date, pl.Datetime, pl.Time, pl.Boolean):
        return _finding(Column(cells.name, "boolean" if cells.dtype == pl.Boolean else "date"), cells.quick)
    if cells.dtype == pl.Duration:
        return _finding(Column(cells.name, "number", duration=True), cells.quick)
    if kind is None and cells.name in cells.table.date_formats:
        return _finding(Column(cells.name, "date"), cells.checked(cells.dates(), "date", strict=True))
    if kind is None and cells.name in cells.table.categories and np.isfinite(cells.quick).any():
        return _categories(cells)
    named = None if kind or wanted else _by_name(cells)
    return named or _by_content(cells, kind, wanted=wanted, find_text=find_text)


def _by_name(cells: Cells) -> Finding | None:
    """What follows from a name such as "id" or "index", if anything."""
    is_id = identifiers.is_named_as_id(cells.name)
    if not (is_id or identifiers.is_named_as_index(cells.name)) or _has_fractions(cells):
        return None
    enough = _DISTINCT_FOR_AN_ID if is_id else _DISTINCT_FOR_AN_INDEX
    if _distinct(cells) > enough * (len(cells.quick) - cells.written.null_count()) > 0:
        return Finding(objection=AN_ID)
    return _categories(cells) if is_id else None


def _by_content(cells: Cells, kind: str | None, *, wanted: bool, find_text: bool) -> Finding:
    # A long column is first tried on a sample, so that a million names are not each parsed as a number and a date.
    is_mostly_text = not cells.all_quick and 2 * np.isfinite(cells.quick).sum() <= len(cells.quick)
    sample = sample_spellings(cells.spellings) if is_mostly_text and worth_a_query(len(cells.quick)) else []
    if is_mostly_text and not kind and _may_be(lambda text: parse_date(text).is_date(), sample):
        dates = cells.dates()
        if _fits(cells, dates, _SHORT_SCALE) and not (dates.stray.any() and _are_seasons(cells)):
            column = Column(cells.name, "date", day_first={"dmy": True, "mdy": False}.get(cells.convention or ""))
            return _with_words(cells, column, dates)
    is_code = is_mostly_text and _are_hyphenated_codes(sample or cells.spellings.normalized)
    if kind or (not is_code and _may_be(lambda text: split_number(text)[1] is not None, sample)):
        notation = cells.notation()
        is_short_list = any(map(str.isalpha, notation.units[1:])) and len(
            cells.amounts.first
        ) <= _SHORT_LIST >= _distinct(cells)
        if kind or (_fits(cells, cells.numbers(notation, lenient=False)) and not is_short_list):
            return _numbers(cells, notation, kind)
    objection = _objection_to_categories(cells, sample)
    if (objection == FREE_TEXT if wanted else find_text) and _is_text(cells, sample, scattered=bool(objection)):
        return _text(cells, forced=wanted)
    if objection and not wanted:
        return Finding(objection=objection)
    return replace(_categories_or_booleans(cells), mixed=not is_mostly_text)


def _numbers(cells: Cells, notation: Notation, kind: str | None) -> Finding:
    if kind == "target":
        notation = one_unit(cells, replace(notation, template="{}") if notation.template == IN_BRACKETS else notation)
    elif kind == "number":
        notation = replace(notation, units=notation.units[:1])
    reading = cells.numbers(notation)
    sizes = np.abs(cells.checked(reading, "number", strict=kind == "number"))
    largest = np.fmax.reduce(sizes, initial=0)
    fractions = True if largest <= 1 else None if largest <= _LARGEST_FRACTION else False
    mark = cells.convention if cells.convention in CHOICES["number"] else None
    size = 10.0 ** np.ceil(np.log10(largest.clip(1, MAX_NUMBER)))
    column = Column(
        cells.name, "number", unit=notation.base, fractions=fractions, decimal=mark, forced=kind == "number"
    )
    column = replace(column, notation=replace(notation, size=float(size)))
    if kind == "target":
        if reading.stray.any() and not _fits(cells, reading, scale=0):
            raise cells.error(reading.stray, "is not a number. To predict classes, use --label in place of --target.")
        return replace(_finding(column, reading.values), strays=column.strays(cells, reading))
    finding = _with_words(cells, column, reading)
    if largest > MAX_NUMBER and not finding.objection:
        raise cells.error(
            sizes > MAX_NUMBER, f"is beyond {MAX_NUMBER:g} in size. Leave the cell empty, or scale the column down."
        )
    return finding


def _with_words(cells: Cells, column: Column, reading: Reading) -> Finding:
    """A column of numbers or dates, in which a word that recurs is a value, and any other is missing."""
    values, strays = cells.checked(reading, column.kind), Counter[str]()
    if reading.stray.any():
        found, rows = Spellings(cells.written.gather(np.flatnonzero(reading.stray))), Counter[str]()
        for key, count in zip(found.keys, found.counts.tolist(), strict=True):
            rows[key or ""] += count
        words = sorted(filter(None, rows), key=lambda word: (-rows[word], word))[:MOST_UNITS]
        column = replace(column, words=tuple(word for word in words if recurs(rows[word], len(values))))
        strays = column.strays(cells, reading)
    companion = column.companion_codes(cells) if column.companion() else None
    return replace(_finding(column, values), strays=strays, companion=companion)


def _are_hyphenated_codes(texts: list[str]) -> bool:
    """Whether all are such as 24-397 or 555-2840. The ends of a range are sometimes equally long."""
    shapes = {re.sub("[0-9]", "0", text) for text in texts if text not in MISSING}
    parts = re.fullmatch("(0+)-(0+)", shapes.pop()) if len(shapes) == 1 else None
    return bool(parts and parts[1] != parts[2])


def _are_seasons(cells: Cells) -> bool:
    """Whether the column is such as 2011-12 and 2012-13, some of which could be months."""
    years = [_SEASON.fullmatch(key) for key in cells.spellings.keys if key]
    return all(pair and (int(pair[1]) + 1) % 100 == int(pair[2]) for pair in years)


def _has_fractions(cells: Cells) -> bool:
    """Whether the column is a measurement whatever its name: ID may be a pipe's inner diameter."""
    numbers = cells.quick if cells.convention != "," else cells.numbers().values
    numbers = numbers[np.isfinite(numbers)]
    return 2 * len(numbers) > len(cells.quick) and not identifiers.is_whole(numbers)


def _distinct(cells: Cells) -> int:
    return cells.written.drop_nulls().n_unique() if worth_a_query(len(cells.quick)) else len(cells.spellings.written)


def _may_be(is_one: Callable[[str], bool], sample: list[str]) -> bool:
    return not sample or sum(map(is_one, sample)) >= (len(sample) / 4 if len(sample) == SAMPLE_SIZE else 1)


def _fits(cells: Cells, reading: Reading, scale: int = _SHORT_LIST) -> bool:
    """Whether the column is what `reading` took it for, so that any other cell in it is a stray word."""
    strays = int(reading.stray.sum())
    if not strays or not is_text(cells.dtype):
        return True
    values = reading.values[np.isfinite(reading.values)]
    few, distinct = strays <= max(1, _STRAYS_IN_A_MEASUREMENT * len(values)), len(np.unique(values))
    if _VALUES_PER_WORD * strays >= len(values) and distinct <= _SHORT_SCALE and not few:
        return False
    found = Spellings(cells.written.gather(reading.stray.nonzero()[0]))
    words, has_digit = len(found.distinct), [any(map(str.isdigit, text)) for text in found.written[:SAMPLE_SIZE]]
    # Such strays are no words, but cells that the reading fails on, as that of ranges does on the score 4-2.
    if found.counts[: len(has_digit)][has_digit].sum() > max(1, _STRAYS_IN_A_MEASUREMENT * len(reading.values)):
        return False
    if strays >= len(values):
        return distinct > _SHORT_SCALE * words
    if distinct <= scale:
        return (few and words == strays) or strays <= _STRAYS_IN_A_SCALE * len(values)
    return few or words <= _SHORT_SCALE


def _finding(column: Column, values: Floats) -> Finding:
    """A column with these features, and any objection that they alone show."""
    low, high = float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
    if np.isnan(low):
        return Finding(objection=EMPTY)
    if low == high:
        return Finding(column, values, CONSTANT)
    counter = column.kind == "number" and identifiers.is_counter(values, low, high)
    return Finding(column, values, A_COUNTER if counter else None)


def _category_names(cells: Cells) -> set[str]:
    names = {key for key in cells.spellings.keys if key is not None}
    names |= (
        {text.casefold() for text in cells.table.categories.get(cells.name, ())}
        & {*cells.spellings.normalized}
        & MISSING
    )
    return names | {"na"} if cells.spellings.na_is_a_code() else names


def _categories(cells: Cells) -> Finding:
    names = sorted(_category_names(cells))
    if not names:
        return Finding(objection=EMPTY)
    codes = cells.codes({name: code for code, name in enumerate(names)})
    return Finding(Column(cells.name, "category", tuple(names)), codes, CONSTANT if len(names) == 1 else None)


def _categories_or_booleans(cells: Cells) -> Finding:
    names = _category_names(cells)
    if any(names <= words for words in _BOOLEAN_WORDS) and len({TRUTH[name] for name in names}) == 2:
        return Finding(Column(cells.name, "boolean"), cells.booleans())
    return _categories(cells)


def _is_text(cells: Cells, sample: list[str], *, scattered: bool) -> bool:
    """`scattered` is whether the cells are too seldom equal to be categories."""
    if scattered:
        return not are_references(sample if len(sample) == SAMPLE_SIZE else _counts(cells))
    return are_messy(_counts(cells), cells.name)


def _counts(cells: Cells) -> Counter[str]:
    """How many rows hold each value, in lower case."""
    counts: Counter[str] = Counter()
    spellings = cells.spellings
    for text, key, count in zip(spellings.normalized, spellings.keys, spellings.counts.tolist(), strict=True):
        if key is not None:
            counts[text] += count
    return counts


def _text(cells: Cells, *, forced: bool) -> Finding:
    return _finding(Column(cells.name, "text", forced=forced), digests(read_texts(cells.table, cells.name)))


def _objection_to_categories(cells: Cells, sample: list[str]) -> str | None:
    """Why text is not worth comparing as categories, if it is not."""
    rows = len(cells.quick)
    if len(sample) == SAMPLE_SIZE and _distinct(cells) > _MOSTLY_DISTINCT * rows:
        return FREE_TEXT if _is_prose(sample) else ALL_DIFFERENT
    texts, keys = cells.spellings.normalized, cells.spellings.keys
    distinct = len(set(keys) - {None})
    filled = cells.spellings.counts[[key is not None for key in keys]].sum()
    if distinct == filled >= _FEW_ROWS or _FEW_VALUES <= distinct > _MOSTLY_DISTINCT * filled:
        return FREE_TEXT if _is_prose(texts) else ALL_DIFFERENT
    if _PROSE_NAMES.isdisjoint(identifiers.words_of(cells.name)):
        return None
    # Remarks may be short, but then most rows have none.
    are_remarks = 2 * filled < rows and any(" " in text for text in texts)
    return FREE_TEXT if are_remarks or _is_prose(texts) else None


def _is_prose(texts: list[str]) -> bool:
    return sum(text.count(" ") for text in texts) >= 2 * len(texts)
