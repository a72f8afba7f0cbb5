"""Labels that make for a poor model, or for none."""

from dataclasses import replace

import numpy as np
import polars as pl

from nearkin.tables import Training
from nearkin.tables.names import counted, listed

# With fewer rows than this, one example of each class is a likely thing to mean.
_ROWS_TO_JUDGE = 20
# More distinct fractions than this are measurements. Fewer may be grades, such as half stars or shoe sizes.
_MOST_GRADES = 30


def check_labels(training: Training) -> Training:
    """Refuse a label that is a measurement, and add notes on classes that are too few or too small."""
    classes, label = training.labels.classes, training.plan.label
    sizes = np.bincount(training.labels.codes)
    lone = classes.filter(sizes == 1).to_list()
    mostly_lone = 2 * len(lone) > len(classes)
    if _is_measurement(classes, sizes.sum(), mostly_lone):
        raise ValueError(
            f"the label{f' {label!r}' if label else ''} looks like a measurement, not a class: it has "
            f"{len(classes):,} different numbers in {counted(sizes.sum(), 'row')}. "
            "Choose another column, or group its values into ranges first."
        )
    if len(classes) == 1:
        note = f"Every row has the label {listed(classes.to_list())}, so every prediction will be that."
    elif lone:
        note = f"There is only one row of {'each of ' * (len(lone) > 1)}{listed(lone)}, which is too few to test."
    else:
        return training
    return replace(training, notes=(*training.notes, note))


def _is_measurement(classes: pl.Series, rows: int, mostly_lone: bool) -> bool:
    if classes.dtype == pl.String:
        classes = classes.str.replace(",", ".", literal=True)
    elif not classes.dtype.is_numeric():
        return False
    numbers = classes.cast(pl.Float64, strict=False).drop_nulls().to_numpy()
    # Leave room for a missing marker or two, which count as classes.
    if len(numbers) < 0.9 * len(classes):
        return False
    if (numbers != np.round(numbers)).any():
        return len(numbers) > _MOST_GRADES or (mostly_lone and len(numbers) > 2)
    return rows >= _ROWS_TO_JUDGE and 4 * len(numbers) > rows and len(numbers) > _MOST_GRADES and mostly_lone
