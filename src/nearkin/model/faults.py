"""The search reports a row that it cannot measure in its own terms. This finds the row in the user's table."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np

from nearkin.runtime.arrays import Floats
from nearkin.tables import Table

if TYPE_CHECKING:
    from nearkin.model.model import Model

# A coordinate past this may overflow once it is squared and added to others.
_HUGE = 1e150


@contextmanager
def locating_faults(model: "Model", table: Table, features: Floats) -> Iterator[None]:
    """Surrounds a search for `features`, which are those of `table`. It costs nothing unless the search fails."""
    try:
        with np.errstate(over="ignore", invalid="ignore"):
            yield
    except ValueError as error:
        asked = np.flatnonzero(~model.nothing_to_compare(features))
        with np.errstate(over="ignore", invalid="ignore"):
            sizes = np.abs(model.electorate.place(features[asked]))
        for row, coordinate in np.argwhere(~(sizes < _HUGE))[:1]:
            column = model.plan.names[model.settings.space.sources[coordinate]]
            raise ValueError(f"{table.place(asked[row], column)}: the number is too large to compare") from error
        if model.electorate.metric.cosine and not (filled := sizes.any(axis=1)).all():
            row = table.rows[asked[filled.argmin()]]
            raise ValueError(f"{table.name}, row {row + 1}, is all zeros once scaled, so it has no cosine") from error
        raise
