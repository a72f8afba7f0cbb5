"""Recognize nearkin's own earlier answers in a table. A model that learned from them would find them all correct.

A filled-in row is known by the columns written beside it: `confidence`, or `low` and `high`. They are empty in the rows
whose labels are the user's. Probabilities, reasons and neighbors follow those columns, and give the label away too.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from nearkin.runtime.arrays import Flags, Floats
from nearkin.tables.names import name_key
from nearkin.tables.parsing.cells import PERCENT, Cells
from nearkin.tables.parsing.spellings import Spellings
from nearkin.tables.schema.labels import UNLABELED, match_labels
from nearkin.tables.table import Table, column_of

_FIRST_COLUMN = re.compile(r"(confidence|low)(\d*)")
# The columns that may follow those. Where their names were taken, a number ends them.
_REASON = re.compile(r"reason[_ ]\d+(?:_\d+)?", re.IGNORECASE)
_DETAIL = re.compile(rf"probability[_ ].+|{_REASON.pattern}|neighbor[_ ]\d+(?:[_ ].+)?", re.IGNORECASE | re.DOTALL)
_WORDS_OF_A_REASON = re.compile(r".+ (?:is|has) .+ \([-+][^()]+\)")
# Of the rows with a confidence, up to this share may have had their label cleared, or a word typed over it.
_MOST_CLEARED = 0.1
# A column that the user measured would seldom be filled in only this share of the labeled rows, or less.
_SURELY_OURS = 0.8
# From this many rows, round numbers throughout show that the column is the user's.
_ROWS_TO_JUDGE_DIGITS = 3


@dataclass(frozen=True, eq=False)
class EarlierAnswers:
    columns: list[str]
    """Those that nearkin added."""
    guessed: Flags
    """The rows whose label nearkin filled in."""


def earlier_answers(table: Table, label: str, is_number: bool, vouched: Collection[str]) -> EarlierAnswers:
    """Columns in `vouched` are the user's own, whatever they look like."""
    names = table.cells.columns
    own = {label, *vouched}
    columns: list[str] = []
    guessed = np.zeros(len(table), bool)
    for at, marks, suffix in _confidences_and_ranges(names):
        sizes = _sizes(table, marks) if own.isdisjoint(marks) else None
        if sizes is None:
            continue
        if at and name_key(names[at - 1]) == f"prediction{suffix}":  # an answered NEW, whose labels are the user's
            columns.append(names[at - 1])
        elif not _marks_guesses(sizes, _is_labeled(table, label)):
            continue
        elif (len(marks) == 2) == is_number:  # a range stands beside a number, and a confidence beside a class
            guessed |= ~np.isnan(sizes)
        # Whatever the table had before it was answered stands before the answers.
        columns += [*marks, *filter(_DETAIL.fullmatch, names[at + len(marks) :])]
    columns += [name for name in names if _REASON.fullmatch(name) and _are_reasons(table, name)]
    return EarlierAnswers([name for name in dict.fromkeys(columns) if name not in own], guessed)


def _confidences_and_ranges(names: list[str]) -> Iterator[tuple[int, list[str], str]]:
    """Each column named `confidence`, or pair named `low` and `high`: its position, its names, and any number after."""
    keys = list(map(name_key, names))
    for at, key in enumerate(keys):
        if not (found := _FIRST_COLUMN.fullmatch(key)):
            continue
        if found[1] == "confidence":
            yield at, names[at : at + 1], found[2]
        elif keys[at + 1 : at + 2] == [f"high{found[2]}"]:
            yield at, names[at : at + 2], found[2]


def _are_reasons(table: Table, name: str) -> bool:
    """Whether a column's cells are reasons as nearkin words them, even if it has been parted from its answers."""
    if table.cells[name].dtype != pl.String:
        return False
    texts = [text for text in Spellings(column_of(table.cells, name)).written if text]
    return bool(texts) and 2 * sum(_WORDS_OF_A_REASON.fullmatch(text) is not None for text in texts) > len(texts)


def _sizes(table: Table, names: list[str]) -> Floats | None:
    """Each row's confidence, or the width of its range; or None if the columns hold anything else."""
    readings = [Cells.of(table, name, None).numbers(PERCENT) for name in names]
    if any(reading.stray.sum() > _MOST_CLEARED * np.isfinite(reading.values).sum() for reading in readings):
        return None
    if len(names) == 2:
        return None if (readings[1].values < readings[0].values).any() else readings[1].values - readings[0].values
    for mark in ".,":  # a confidence is under 1, so its mark is never one of thousands
        cells = Cells.of(table, names[0], mark)
        shares = cells.numbers(PERCENT).values / np.where(cells.percentages(), 100, 1)
        if not ((shares <= 0) | (shares > 1)).any():
            return shares
    return None


def _is_labeled(table: Table, label: str) -> Flags:
    cells = column_of(table.cells, label)
    if cells.dtype.is_numeric() or cells.dtype.is_temporal():
        return (cells.fill_nan(None) if cells.dtype.is_float() else cells).is_not_null().to_numpy()
    return match_labels(cells, pl.Series(dtype=pl.String)) != UNLABELED


def _marks_guesses(sizes: Floats, labeled: Flags) -> bool:
    """The user's own columns, such as a day's low and high, have values in the rows to fill, or in all the others."""
    marked = ~np.isnan(sizes)
    if (marked & ~labeled).sum() > _MOST_CLEARED * marked.sum() or not (labeled & ~marked).any():
        return False
    if marked.sum() <= _SURELY_OURS * labeled.sum() or marked.sum() < _ROWS_TO_JUDGE_DIGITS:
        return True
    # Or they lack a few cells. Ours are then told by their four digits, since a false alarm would cost most rows.
    sizes = sizes[sizes > 0]
    digits = sizes / 10.0 ** (np.floor(np.log10(sizes)) - 2)
    return bool(2 * np.count_nonzero(np.abs(digits - digits.round()) > 1e-3) >= len(sizes))
