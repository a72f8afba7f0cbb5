"""Rows and labels that make for a poor model, or for none."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from nearkin.runtime.arrays import Floats, Ints
from nearkin.tables import Labels, Training
from nearkin.tables.names import counted, listed, quoted
from nearkin.tables.table import Columns

# Up to this many different numbers may be grades, such as half stars or shoe sizes.
_MOST_GRADES = 30
# The share of the classes that must be numbers, which leaves room for a stray word among measurements.
_NUMERIC_SHARE = 0.9


def without_blank_rows(training: Training) -> Training:
    """A row with no value at all would be filled with medians, and vote from the very middle of the data."""
    classes, codes = training.labels.classes, training.labels.codes
    blank = np.isnan(training.features).all(axis=1)
    if training.plan.label is None:  # whoever gave the labels apart counts on getting every class back
        blank &= np.isin(codes, codes[~blank])
    if not blank.any():
        return training
    kept = np.flatnonzero(~blank)
    left, codes = np.unique(codes[kept], return_inverse=True)
    notes = (*training.notes, f"Set aside {counted(blank.sum(), 'row')} with no value to compare.")
    labels = Labels(classes.gather(left), codes)
    return Training(training.table.take(kept), training.plan, training.features[kept], labels, notes)


def check_labels(training: Training, categories: Columns) -> Training:
    """Refuse a label that is a measurement, unless it is among `categories`, and add notes on poor classes."""
    classes, label = training.labels.classes.to_list(), training.plan.label
    sizes = np.bincount(training.labels.codes)
    meant = label in training.table.find_all(categories)
    notes = [] if meant else _check_numbers(_as_numbers(classes), sizes, label)
    if len(classes) == 1:
        notes.append(f"Every row has the label {quoted(classes[0])}, so every prediction will be that.")
    elif lone := [classes[code] for code in np.flatnonzero(sizes == 1)]:
        notes.append(f"There is only one row of {'each of ' * (len(lone) > 1)}{listed(lone)}: too few to test.")
    return replace(training, notes=(*training.notes, *notes))


def _check_numbers(numbers: Floats, sizes: Ints, label: str | None) -> list[str]:
    # Whole numbers with no gaps between them are how classes are usually numbered.
    if len(numbers) < max(3, _NUMERIC_SHARE * len(sizes)) or (np.diff(numbers) == 1).all():
        return []
    fractions, many = (numbers != np.round(numbers)).any(), len(numbers) > _MOST_GRADES
    mostly_lone = 2 * np.count_nonzero(sizes == 1) > len(sizes)
    which = "label" if label is None else f"label {quoted(label)}"
    count = f"{len(numbers):,} different numbers in {counted(sizes.sum(), 'row')}"
    if sum([fractions, many, mostly_lone]) >= 2:
        insist = "" if label is None else " If each number is a class, name the label in --categories too."
        raise ValueError(
            f"the {which} looks like a measurement, not a class: it has {count}. Group them into ranges first.{insist}"
        )
    return (
        [f"The {which} has {count}, and each is a class. If it is a measurement, group it into ranges."] if many else []
    )


def _as_numbers(classes: list[Any]) -> Floats:
    """The classes that are numbers, in order."""
    texts = pl.Series([str(label).replace(",", ".") for label in classes])
    numbers = np.array(texts.cast(pl.Float64, strict=False).to_list(), np.float64)
    return np.sort(numbers[np.isfinite(numbers)])
