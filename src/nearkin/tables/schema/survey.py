"""Deciding what one training column is. No decision depends on the order of the rows."""

from collections import Counter
from dataclasses import replace

import numpy as np
import polars as pl

from nearkin.tables.parsing.cells import Cells
from nearkin.tables.parsing.spellings import MISSING, SAMPLE_SIZE, TRUTH, is_comparable
from nearkin.tables.pool import worth_a_query
from nearkin.tables.schema import identifiers, quantities
from nearkin.tables.schema.column import Column
from nearkin.tables.schema.companions import with_numbers
from nearkin.tables.schema.embeddings import holds_lists, read_embeddings
from nearkin.tables.schema.finding import (
    ALL_DIFFERENT,
    AN_ID,
    CONSTANT,
    EMPTY,
    FREE_TEXT,
    NOT_COMPARABLE,
    Finding,
    finding_of,
)
from nearkin.tables.schema.texts import are_messy, are_references, digests, read_texts

# Text with more distinct values than this share of its cells is too seldom equal to tell rows apart.
_MOSTLY_DISTINCT = 0.6
# A column that is named as an id but repeats more than this, such as store_id, is a category.
_DISTINCT_FOR_AN_ID = 1 / 3
# One that is named as an index but repeats more than this, such as the row of a grid, is a measurement.
_DISTINCT_FOR_AN_INDEX = 0.95
_FEW_ROWS, _FEW_VALUES = 5, 20
_PROSE_NAMES = {"comment", "comments", "description", "note", "notes", "remark", "remarks"}
_BOOLEAN_WORDS = [{"true", "false", "t", "f"}, {"yes", "no", "y", "n"}, {"true", "false", "yes", "no"}]
# The spellings of a short list have at least this many rows each, on average.
_ROWS_OF_A_SPELLING = 2


def survey(cells: Cells, *, kind: str | None = None, wanted: bool = False, find_text: bool = True) -> Finding:
    """Examine a column. The user may have set its `kind`, or said that it is `wanted`.

    The kinds are number, category, text, target and time. Without `find_text`, only a column that the user named can
    be text.
    """
    if kind is None and holds_lists(cells.written):
        vectors = read_embeddings(cells.table, cells.name)
        return finding_of(Column(cells.name, "embedding", length=vectors.shape[1]), digests(vectors))
    if not is_comparable(cells.dtype):
        return Finding(objection=NOT_COMPARABLE)
    if kind == "category":
        return _categories(cells)
    if kind == "text":
        return _text(cells, forced=True)
    if typed := _by_type(cells):
        return typed
    if kind == "number":
        return quantities.as_named_numbers(cells)
    if kind == "target":
        return quantities.as_target(cells)
    declared = _as_declared(cells)
    named = None if declared or wanted else _by_name(cells)
    return declared or named or _by_content(cells, is_time=kind == "time", wanted=wanted, find_text=find_text)


def _by_type(cells: Cells) -> Finding | None:
    """A frame's or a workbook's booleans, dates and durations."""
    if cells.dtype == pl.Boolean:
        return finding_of(Column(cells.name, "boolean"), cells.quick)
    if cells.dtype == pl.Duration:
        return finding_of(Column(cells.name, "number", duration=True), cells.quick)
    if cells.dtype.is_temporal():
        return finding_of(Column(cells.name, "date", calendar=quantities.calendar_of(cells)), cells.quick)
    return None


def _as_declared(cells: Cells) -> Finding | None:
    """What the source declares a column to be, if that could be mistaken for anything else."""
    if cells.name in cells.table.date_formats:
        reading = cells.dates()
        cells.check(reading, "date", strict=True)
        return finding_of(Column(cells.name, "date"), reading.values)
    if cells.name in cells.table.categories and np.isfinite(cells.quick).any():
        return _categories(cells)
    return None


def _by_name(cells: Cells) -> Finding | None:
    """What follows from a name such as "id" or "index", if anything."""
    is_id = identifiers.is_named_as_id(cells.name)
    if not (is_id or identifiers.is_named_as_index(cells.name)) or _has_fractions(cells):
        return None
    enough = _DISTINCT_FOR_AN_ID if is_id else _DISTINCT_FOR_AN_INDEX
    filled = len(cells.quick) - cells.written.null_count()
    if filled > 0 and _distinct(cells) > enough * filled:
        return Finding(objection=AN_ID)
    return _categories(cells) if is_id else None


def _by_content(cells: Cells, *, is_time: bool, wanted: bool, find_text: bool) -> Finding:
    """The first that fits: dates, numbers, a short list, text, or categories."""
    if not cells.is_mostly_cast and (dates := quantities.as_dates(cells)):
        return dates
    has_numbers = cells.is_mostly_cast or quantities.may_hold_numbers(cells.spellings, cells.name)
    if has_numbers and (numbers := _numbers(cells, may_be_a_list=not is_time)):
        return numbers
    finding = _words(cells, wanted=wanted, find_text=find_text)
    if has_numbers and finding.column and finding.column.kind != "boolean" and not finding.objection:
        return _with_numbers_inside(finding, cells)
    return finding


def _numbers(cells: Cells, *, may_be_a_list: bool) -> Finding | None:
    """The column as numbers, unless it is something else, or a short list such as bands."""
    if (notation := quantities.notation_of(cells)) is None:
        return None
    reading = cells.numbers(notation)
    if not quantities.are_numbers(cells, reading):
        return None
    is_worded = may_be_a_list and not quantities.are_plain_amounts(cells, notation, reading)
    if is_worded and _is_short_list(cells, quantities.SHORT_SCALE):
        return None
    return quantities.as_numbers(cells, notation, reading)


def _words(cells: Cells, *, wanted: bool, find_text: bool) -> Finding:
    """The column as text, booleans or categories."""
    objection = _objection_to_categories(cells)
    may_be_text = objection == FREE_TEXT if wanted else find_text
    if may_be_text and _is_text(cells, scattered=bool(objection)):
        return _text(cells, forced=wanted)
    if objection and not wanted:
        return Finding(objection=objection)
    return replace(_categories_or_booleans(cells), mixed=cells.is_mostly_cast)


def _with_numbers_inside(finding: Finding, cells: Cells) -> Finding:
    """A short list gains the order of its numbers, if most of it has one. Anything else gains those with a unit."""
    is_a_list = _is_short_list(cells, quantities.SHORT_LIST)
    if (notation := quantities.notation_of(cells, in_text=not is_a_list, with_names=is_a_list)) is None:
        return finding
    reading = cells.numbers(notation)
    spellings_read = len(np.unique(cells.spellings.codes[reading.is_read]))
    spellings_unread = len(np.unique(cells.spellings.codes[reading.stray]))
    if is_a_list and spellings_read < spellings_unread:
        return finding
    return with_numbers(finding, cells, notation, reading)


def _is_short_list(cells: Cells, most: int) -> bool:
    if _distinct(cells) > SAMPLE_SIZE:
        return False
    counts = cells.spellings.counts[[key is not None for key in cells.spellings.keys]]
    distinct = len(set(cells.spellings.keys) - {None})
    return distinct <= most and bool(counts.sum() >= _ROWS_OF_A_SPELLING * distinct)


def _has_fractions(cells: Cells) -> bool:
    """Whether the column is a measurement whatever its name: ID may be a pipe's inner diameter."""
    numbers = cells.quick if cells.convention != "," else cells.numbers().values
    numbers = numbers[np.isfinite(numbers)]
    return 2 * len(numbers) > len(cells.quick) and not identifiers.is_whole(numbers)


def _distinct(cells: Cells) -> int:
    return cells.written.drop_nulls().n_unique() if worth_a_query(len(cells.quick)) else len(cells.spellings.written)


def _category_names(cells: Cells) -> set[str]:
    names = {key for key in cells.spellings.keys if key is not None}
    declared = {text.casefold() for text in cells.table.categories.get(cells.name, ())}
    names |= declared & {*cells.spellings.normalized} & MISSING  # such as "none", if the file lists it as a value
    if cells.spellings.na_is_a_code():
        names.add("na")
    return names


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


def _is_text(cells: Cells, *, scattered: bool) -> bool:
    """`scattered` is whether the cells are too seldom equal to be categories."""
    if scattered:
        return not are_references(_sample(cells))
    return are_messy(_counts(cells), cells.name)


def _sample(cells: Cells) -> list[str]:
    """Some of the distinct values, or all of a few, in lower case."""
    sample = cells.spellings.sample
    return [text for text, key in zip(sample.normalized, sample.keys, strict=True) if key is not None]


def _counts(cells: Cells) -> Counter[str]:
    """How many rows hold each value, in lower case."""
    counts: Counter[str] = Counter()
    spellings = cells.spellings
    for text, key, count in zip(spellings.normalized, spellings.keys, spellings.counts.tolist(), strict=True):
        if key is not None:
            counts[text] += count
    return counts


def _text(cells: Cells, *, forced: bool) -> Finding:
    return finding_of(Column(cells.name, "text", forced=forced), digests(read_texts(cells.table, cells.name)))


def _objection_to_categories(cells: Cells) -> str | None:
    """Why text is not worth comparing as categories, if it is not."""
    rows = len(cells.quick)
    if worth_a_query(rows) and _distinct(cells) > _MOSTLY_DISTINCT * rows:
        return FREE_TEXT if _is_prose(_sample(cells)) else ALL_DIFFERENT
    texts, keys = cells.spellings.normalized, cells.spellings.keys
    distinct = len(set(keys) - {None})
    filled = cells.spellings.counts[[key is not None for key in keys]].sum()
    are_all_different = distinct == filled and filled >= _FEW_ROWS
    are_mostly_different = distinct >= _FEW_VALUES and distinct > _MOSTLY_DISTINCT * filled
    if are_all_different or are_mostly_different:
        return FREE_TEXT if _is_prose(texts) else ALL_DIFFERENT
    if _PROSE_NAMES.isdisjoint(identifiers.words_of(cells.name)):
        return None
    # Remarks may be short, but then most rows have none.
    are_remarks = 2 * filled < rows and any(" " in text for text in texts)
    return FREE_TEXT if are_remarks or _is_prose(texts) else None


def _is_prose(texts: list[str]) -> bool:
    return sum(text.count(" ") for text in texts) >= 2 * len(texts)
