"""The features that a reading of numbers or dates gives, so that cells which differ stay different."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from nearkin.runtime.arrays import Floats
from nearkin.tables.parsing.cells import Cells, Reading
from nearkin.tables.parsing.members import recurs
from nearkin.tables.parsing.notation import Notation
from nearkin.tables.parsing.spellings import Spellings
from nearkin.tables.schema.column import Column
from nearkin.tables.schema.finding import CONSTANT, Finding, finding_of

MOST_WORDS = 12
"""A column has at most this many words in place of numbers. With more it is something else."""
_ORDINALS = ["1st", "2nd", "3rd"]
# A number restates another, as 17.2 cm does 6.78″, if their ratio varies by no more than this, which rounding explains.
_ROUNDING = 0.02


def with_companions(cells: Cells, column: Column, reading: Reading) -> Finding:
    """A column of numbers or dates, with a companion for whatever else its cells say.

    A word that recurs in place of a number is a value of its own, and any other is missing.
    """
    column = replace(column, words=_recurring_words(cells, reading))
    numbers = number_companions(column, column.notation, reading, with_widths=True) if column.notation else []
    companions = [each for each in numbers if each.slot != column.slot or each.is_width]
    companions += _wording(column, reading)
    features = column.read_companions(cells, companions, reading)
    finding = finding_of(column, column.part_in(reading))
    # A number that is constant, or that counts the rows, may stand beside one that says more.
    has_more = any(each.kind == "number" or finding.objection == CONSTANT for each in companions)
    return replace(
        finding,
        objection=None if has_more and finding.column else finding.objection,
        strays=column.strays(cells, reading) if reading.stray.any() else Counter(),
        companions=tuple(map(Finding, companions, features)),
    )


def with_numbers(finding: Finding, cells: Cells, notation: Notation, reading: Reading) -> Finding:
    """A column of categories or text, with a companion for each number in its cells that varies."""
    assert finding.column is not None
    if not (companions := number_companions(finding.column, notation, reading, with_widths=False)):
        return finding
    mark = cells.convention if cells.convention in (".", ",") else None
    column = replace(finding.column, notation=notation, decimal=mark)
    return replace(
        finding, column=column, companions=tuple(Finding(each, each.part_in(reading)) for each in companions)
    )


def number_companions(column: Column, notation: Notation, reading: Reading, *, with_widths: bool) -> list[Column]:
    """One for each number that varies and restates no other, and perhaps one for the widths of its ranges."""
    if len(notation.slots) == 1 and column.kind == "number" and reading.widths is None:
        return []
    companions = []
    for slot in varying_slots(reading):
        which = "" if len(notation.slots) == 1 else f"{_ordinal(slot)} "
        unit = notation.slots[slot].unit
        number = Column(f"{column.name} ({which}number)", "number", unit=unit, part_of=column.name, slot=slot)
        companions.append(number)
        has_ranges = with_widths and notation.slots[slot].has_ranges
        if has_ranges and reading.widths is not None and _varies(reading.widths[:, slot]):
            companions.append(replace(number, name=f"{column.name} ({which}width)", is_width=True))
    return companions


def _ordinal(slot: int) -> str:
    return _ORDINALS[slot] if slot < len(_ORDINALS) else f"{slot + 1}th"


def varying_slots(reading: Reading) -> list[int]:
    """Which of a cell's numbers vary between rows, and restate no earlier one."""
    slots: list[int] = []
    for slot, values in enumerate(reading.numbers.T):
        has_widths = reading.widths is not None and _varies(reading.widths[:, slot])
        if (_varies(values) or has_widths) and not any(_restates(values, reading.numbers[:, other]) for other in slots):
            slots.append(slot)
    return slots


def _varies(values: Floats) -> bool:
    return bool(np.fmin.reduce(values) < np.fmax.reduce(values))


def _restates(values: Floats, others: Floats) -> bool:
    """Whether some numbers are the `others` again, in the same unit or another."""
    present = ~np.isnan(values) & ((values != 0) | (others != 0))
    with np.errstate(all="ignore"):
        ratios = np.abs(values[present] / others[present])
        is_one_ratio = len(ratios) > 0 and ratios.max() <= ratios.min() * (1 + _ROUNDING)
    pairs = np.column_stack([values, others])[present]
    return bool(is_one_ratio and len(np.unique(pairs, axis=0)) <= (1 + _ROUNDING) * len(np.unique(pairs[:, 1])))


def _recurring_words(cells: Cells, reading: Reading) -> tuple[str, ...]:
    if not reading.stray.any():
        return ()
    rows = stray_words(cells, reading)
    commonest = sorted(rows, key=lambda word: (-rows[word], word))[:MOST_WORDS]
    return tuple(word for word in commonest if recurs(rows[word], len(reading.stray)))


def stray_words(cells: Cells, reading: Reading) -> Counter[str]:
    """How many rows hold each stray, spelled as categories are."""
    strays = Spellings(cells.written.gather(np.flatnonzero(reading.stray)))
    rows: Counter[str] = Counter()
    for key, count in zip(strays.keys, strays.counts.tolist(), strict=True):
        rows[key or "?"] += count
    return rows


def wording_counts(reading: Reading) -> list[tuple[str, int]]:
    """Each wording and its number of rows, commonest first."""
    if reading.wording_codes is None:
        return [(reading.wordings[0], int(np.count_nonzero(reading.is_read)))]
    codes = reading.wording_of_rows()
    counts = np.bincount(codes[codes >= 0], minlength=len(reading.wordings)).tolist()
    pairs = [(wording, count) for wording, count in zip(reading.wordings, counts, strict=True) if count]
    return sorted(pairs, key=lambda pair: (-pair[1], pair[0]))


def _wording(column: Column, reading: Reading) -> Iterator[Column]:
    """The category that tells a column's wordings and words apart, if it has several."""
    wordings = reading.wordings if len(reading.wordings) == 1 else [wording for wording, _ in wording_counts(reading)]
    categories = dict.fromkeys([*wordings, *column.words])
    if len(categories) < 2:
        return
    if len(wordings) == 1:
        what = "word"
    elif _has_several_units(column):
        what = "unit"
    else:
        what = "wording"
    yield Column(f"{column.name} ({what})", "category", tuple(categories), part_of=column.name)


def _has_several_units(column: Column) -> bool:
    if column.notation is None or len(column.notation.slots) > 1:
        return False
    [slot] = column.notation.slots
    return len(slot.currencies) > 1 or bool(slot.words) or not all(each.is_usual for each in slot.conversions)
