"""One value is 0.24 in a frame and 24% in a spreadsheet, so two tables may differ by a factor of 100."""

from dataclasses import replace

import numpy as np

from nearkin.runtime.arrays import Floats
from nearkin.tables.parsing.cells import PERCENT, Cells, Reading

# Numbers up to this size may be fractions, some of them past 100%.
_LARGEST_FRACTION = 3


def are_fractions(values: Floats) -> bool | None:
    """Whether numbers are all between -1 and 1, as percentages are when stored. None if some are a little larger."""
    largest = np.fmax.reduce(np.abs(values), initial=0)
    if largest <= 1:
        return True
    return None if largest <= _LARGEST_FRACTION else False


def refuse_bare_fractions(cells: Cells, reading: Reading) -> None:
    """In a column that training wrote with % signs, a table of numbers such as 0.24 could mean 24% or 0.24%."""
    are_bare = 2 * cells.percentages().sum() <= reading.is_read.sum()
    if not (are_bare and are_fractions(reading.values)):
        return
    doubtful = reading.values % 1 > 0
    if doubtful.any():
        raise cells.error(doubtful, "could be a fraction or a percentage. Write it with %, as the training table does.")


def without_percent_signs(cells: Cells, reading: Reading, *, had_fractions: bool) -> Reading:
    """The reading of a column that training wrote with no % signs.

    If that `had_fractions`, 24% is 0.24. Otherwise a few such cells are strays, and a column of them is an error.
    """
    marked = cells.percentages()
    if not marked.any():
        return reading
    unread = marked & reading.stray
    if had_fractions:
        # Under a name such as "rate %", the training table's 0.24 may have meant 0.24% or 24%.
        doubtful = marked & ~unread & ("%" in cells.name)
    else:
        doubtful = unread & (unread.sum() > reading.is_read.sum())
    if doubtful.any():
        raise cells.error(
            doubtful, "could be on either scale, since the training table has no % signs. Write it as that table does."
        )
    if not had_fractions:
        return reading
    numbers = np.where(unread[:, None], cells.numbers(PERCENT).numbers / 100, reading.numbers)
    codes = None if reading.wording_codes is None else np.where(unread, 0, reading.wording_codes)
    return replace(reading, numbers=numbers, stray=reading.stray & ~unread, wording_codes=codes)
