"""Whether a training column holds dates or numbers, and how to read them if it does."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from nearkin.display.messages import counted
from nearkin.tables.limits import MAX_NUMBER
from nearkin.tables.parsing.cells import PLAIN, Cells, Reading
from nearkin.tables.parsing.conventions import CHOICES
from nearkin.tables.parsing.dates import Calendar, split_date
from nearkin.tables.parsing.groups import grouped
from nearkin.tables.parsing.inference import learn_notation, size_of
from nearkin.tables.parsing.members import recurs
from nearkin.tables.parsing.notation import Notation
from nearkin.tables.parsing.slot import Slot
from nearkin.tables.parsing.spellings import SAMPLE_SIZE, Spellings
from nearkin.tables.parsing.templates import BOUNDS
from nearkin.tables.parsing.tokens import NUMERAL, Split
from nearkin.tables.parsing.units import ORDINAL
from nearkin.tables.schema.column import Column
from nearkin.tables.schema.companions import MOST_WORDS, stray_words, varying_slots, with_companions, wording_counts
from nearkin.tables.schema.finding import Finding, finding_of
from nearkin.tables.schema.identifiers import words_of
from nearkin.tables.schema.percentages import are_fractions
from nearkin.tables.schema.target_unit import in_one_unit, in_usual_unit

SHORT_LIST = 24
"""Up to this many spellings may be a list to choose from."""
SHORT_SCALE = 12
"""Up to this many distinct numbers may be a scale, such as bands. With more they are measurements."""
# Up to this many numbers, with a word such as "more" among them, are a list of categories.
_SHORTEST_SCALE = 4
# Words are mistakes, not categories, up to this share of a short scale (if they recur), and this share otherwise.
_STRAYS_IN_A_SCALE, _STRAYS_IN_A_MEASUREMENT = 0.01, 0.1
# A scale has more than this many numbers for each word, or else it is a list such as S, M, L and 2XL.
_VALUES_PER_WORD = 2
# A column of numbers has a few wordings in this share of its cells. With more, its words are the main thing.
_SHARE_OF_USUAL_WORDINGS = 0.8
# Cells share their patterns if each has this many rows on average. More patterns than the second take long to read.
_ROWS_OF_A_PATTERN, _MOST_PATTERNS = 3, 20_000
# This share of a long column's sample must be dates for the rest to be tried.
_DATES_IN_A_SAMPLE = 0.05
_NAMES_OF_THE_PAST = {"born", "birth", "birthday", "birthdate", "dob"}
_USE_LABEL = "To predict classes, use --label in place of --target."
_SEASON = re.compile("[0-9]{2}([0-9]{2})[-/]([0-9]{2})")


def as_dates(cells: Cells) -> Finding | None:
    """The column as dates, if that is what it holds."""
    if share_of_dates(cells.spellings.sample) < _DATES_IN_A_SAMPLE:
        return None
    calendar = calendar_of(cells)
    reading = cells.dates(calendar)
    if not explains(cells, reading, SHORT_SCALE) or (reading.stray.any() and _are_seasons(cells)):
        return None
    cells.check(reading, "date")
    day_first = {"dmy": True, "mdy": False}.get(cells.convention or "")
    return with_companions(cells, Column(cells.name, "date", day_first=day_first, calendar=calendar), reading)


def calendar_of(cells: Cells) -> Calendar:
    return cells.calendar(is_past=not _NAMES_OF_THE_PAST.isdisjoint(words_of(cells.name)))


def share_of_dates(sample: Spellings) -> float:
    """Of the filled cells, those that are laid out as dates are."""
    is_filled = np.array([key is not None for key in sample.keys], bool)
    is_date = np.array([split_date(text) is not None for text in sample.normalized], bool)
    return float(sample.counts[is_date].sum() / max(1, sample.counts[is_filled].sum()))


def _are_seasons(cells: Cells) -> bool:
    """Whether the column is such as 2011-12 and 2012-13, some of which could be months."""
    years = [_SEASON.fullmatch(key) for key in cells.spellings.keys if key]
    return all(pair and (int(pair[1]) + 1) % 100 == int(pair[2]) for pair in years)


def may_hold_numbers(spellings: Spellings, name: str) -> bool:
    """Whether a column is worth reading for numbers. A long one is tried on a sample, so that ids cost little."""
    sample = spellings.sample
    split = Split(sample.written)
    if not _share_patterns(split, len(sample.codes)):
        return False
    if len(spellings.distinct) <= SAMPLE_SIZE:
        return True
    groups = grouped(split, sample.codes, np.arange(len(sample.codes)), None)
    return share_of_dates(sample) <= 1 / 2 and learn_notation(groups, name) is not None


def _share_patterns(split: Split, rows: int) -> bool:
    patterns = sum(NUMERAL in pattern for pattern in split.patterns)
    return 0 < patterns <= max(SHORT_LIST, rows / _ROWS_OF_A_PATTERN)


def notation_of(cells: Cells, *, in_text: bool = False, with_names: bool = False) -> Notation | None:
    """How the column writes its numbers, if it has any. The options are those of `learn_notation`."""
    if cells.are_plain_numbers:
        return None if in_text else Notation((Slot(size=size_of(cells.quick)),))
    if cells.pattern_count > _MOST_PATTERNS and not cells.is_mostly_cast:
        return None
    return learn_notation(cells.groups, cells.name, in_text=in_text, with_names=with_names)


def are_numbers(cells: Cells, reading: Reading) -> bool:
    """Whether a reading takes in a column: it explains the cells, and leaves little of them unsaid."""
    if not explains(cells, reading, _SHORTEST_SCALE):
        return False
    if len(reading.wordings) == 1:
        return True
    counts = [count for _, count in wording_counts(reading)]
    are_few = len(counts) == 1 or 2 * len(counts) <= sum(counts)
    return are_few and sum(counts[:MOST_WORDS]) >= _SHARE_OF_USUAL_WORDINGS * sum(counts)


def are_plain_amounts(cells: Cells, notation: Notation, reading: Reading) -> bool:
    """Whether all but a few cells are one number and a known unit, so that the number says all that there is to say."""
    if reading.widths is None:
        return True
    is_worded = np.array([wording != "#" for wording in reading.wordings] + [False])[reading.wording_of_rows()]
    others = int(np.count_nonzero(is_worded | (reading.widths > 0).any(axis=1)))
    are_ordinals = any(each.dimension == ORDINAL for each in notation.slots[0].conversions)
    return not (recurs(others, len(cells.quick)) or 2 * others > reading.is_read.sum() or are_ordinals)


def explains(cells: Cells, reading: Reading, scale: int) -> bool:
    """Whether a column is what `reading` took it for, so that any other cell in it is a stray word.

    With up to `scale` distinct values, a word that recurs is one more of a list.
    """
    strays = int(reading.stray.sum())
    if not strays:
        return True
    read = int(reading.is_read.sum())
    words = stray_words(cells, reading)
    if _fails_often(cells, reading):
        return False
    distinct = max(len(np.unique(values[~np.isnan(values)])) for values in reading.numbers.T)
    are_few = strays <= max(1, _STRAYS_IN_A_MEASUREMENT * read)
    if strays >= read:
        return distinct > SHORT_SCALE * len(words)
    if distinct <= scale:
        return (are_few and len(words) == strays) or strays <= _STRAYS_IN_A_SCALE * read
    is_a_list = distinct <= SHORT_SCALE and _VALUES_PER_WORD * strays >= read
    return are_few or (len(words) <= MOST_WORDS and not is_a_list)


def _fails_often(cells: Cells, reading: Reading) -> bool:
    """Strays that have digits are no words, but cells that the reading fails on."""
    failures = sum(rows for word, rows in stray_words(cells, reading).items() if any(map(str.isdigit, word)))
    return failures > max(1, _STRAYS_IN_A_MEASUREMENT * len(reading.stray))


def as_numbers(cells: Cells, notation: Notation, reading: Reading, *, forced: bool = False) -> Finding:
    """The column as the numbers of a reading."""
    column = _number_column(cells, notation, reading, forced=forced)
    finding = with_companions(cells, column, column.adjusted(cells, reading))
    if not finding.objection and notation.slots[column.slot].size >= MAX_NUMBER:
        _refuse_huge(cells, reading)
    return finding


def as_named_numbers(cells: Cells) -> Finding:
    """A column that the user named as numbers. They must be in one unit, and a stray word is an error."""
    notation = in_usual_unit(cells, notation_of(cells, with_names=True) or PLAIN)
    return as_numbers(cells, notation, cells.numbers(notation), forced=True)


def as_target(cells: Cells) -> Finding:
    """The numbers to estimate. A cell that has several gives the first, and `< 0.5` gives its limit."""
    if (notation := notation_of(cells)) is None:
        is_filled = np.array([key is not None for key in cells.spellings.keys], bool)[cells.spellings.codes]
        raise cells.error(is_filled, f"is not a number. {_USE_LABEL}")
    notation = in_one_unit(cells, notation)
    reading = cells.numbers(notation)
    column = _number_column(cells, notation, reading, forced=False)
    if column.slot:
        raise cells.error(reading.is_read, "has several numbers, and the first never varies. Write just one.")
    reading = column.adjusted(cells, reading)
    if reading.stray.any():
        _refuse_classes(cells, reading)
    finding = finding_of(column, column.part_in(reading))
    return replace(finding, strays=column.strays(cells, reading), notes=tuple(_target_notes(reading)))


def _target_notes(reading: Reading) -> Iterator[str]:
    if len(varying_slots(reading)) > 1:
        yield "The target has several numbers in a cell. Only the first is estimated."
    if bounds := sum(rows for wording, rows in wording_counts(reading) if not BOUNDS.isdisjoint(wording.split())):
        yield f"Took the target at its limit in {counted(bounds, 'row')} where only a limit is given."


def _refuse_classes(cells: Cells, reading: Reading) -> None:
    """Refuse a target whose strays are too many kinds to be ways of saying that there is no number."""
    words = stray_words(cells, reading)
    distinct = len(np.unique(reading.values[~np.isnan(reading.values)]))
    has_few_words = distinct > _SHORTEST_SCALE * len(words) and not _fails_often(cells, reading)
    if has_few_words or explains(cells, reading, scale=0):
        return
    advice = _USE_LABEL if distinct <= SHORT_LIST else "Correct it or leave it empty."
    raise cells.error(reading.stray, f"is not a number. {advice}")


def _number_column(cells: Cells, notation: Notation, reading: Reading, *, forced: bool) -> Column:
    cells.check(reading, "number", strict=forced)
    slot = 0 if len(notation.slots) == 1 else next(iter(varying_slots(reading)), 0)
    return Column(
        cells.name,
        "number",
        unit=notation.slots[slot].unit,
        fractions=len(notation.slots) == 1 and are_fractions(reading.values),
        decimal=cells.convention if cells.convention in CHOICES["number"] else None,
        forced=forced,
        notation=notation,
        slot=slot,
    )


def _refuse_huge(cells: Cells, reading: Reading) -> None:
    huge = np.fmax.reduce(np.abs(reading.numbers), axis=1) > MAX_NUMBER
    if huge.any():
        raise cells.error(huge, f"is beyond {MAX_NUMBER:g} in size. Leave the cell empty, or scale the column down.")
