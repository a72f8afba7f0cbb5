"""What a row's voters have in common with it, and how each differs."""

import numpy as np

from nearkin.display.pages import brief
from nearkin.model.reasons.inquiry import Inquiry, cell_of, is_blank
from nearkin.runtime.arrays import Ints

# A value is common from this share of the voters, and a range if it holds at most this share of the training rows.
_NEARLY_ALL, _NARROW = 0.9, 0.5
_TRAITS, _COLUMNS_TRIED = 3, 8
# Characters shown of a cell that has the line to itself.
_LONGEST_CELL = 90


def in_common(inquiry: Inquiry, voters: Ints) -> list[str]:
    """Phrases such as "all have Contract Month-to-month", for the columns that matter most."""
    state, traits = inquiry.state, []
    for name, (column, *_) in list(inquiry.players.items())[:_COLUMNS_TRIED] if len(voters) > 1 else ():
        everyone, own = state.data.features.values[:, column], inquiry.features.values[0, column]
        values, written = everyone[voters], state.table.cells[state.plan.names[column]]
        if name != written.name:  # a place
            continue
        is_narrow = np.mean((everyone >= values.min()) & (everyone <= values.max())) <= _NARROW
        if (count := np.count_nonzero(values == own)) >= _NEARLY_ALL * len(values):
            traits.append(
                f"{'all' if count == len(values) else f'{count:,}'} have {brief(name)} {brief(inquiry.cells[name])}"
            )
        elif inquiry.features.kinds[column] in ("number", "date") and np.isfinite(values).all() and is_narrow:
            low, high = (brief(written[int(voters[at])]) for at in (values.argmin(), values.argmax()))
            traits.append(f"all have {brief(name)} {low if low == high else f'from {low} to {high}'}")
    return traits[:_TRAITS]


def differences(inquiry: Inquiry, position: int) -> list[str]:
    """A training row's cells that are not the subject's, in the columns that matter most first.

    If there is one column, just that cell.
    """
    state, own = inquiry.state, inquiry.features.values[0]
    theirs, cells = state.data.features.values[position], state.table.cells.row(position, named=True)
    differs = (own != theirs) & ~(np.isnan(own) & np.isnan(theirs))
    if len(inquiry.players) == 1:  # the column's name heads the list
        return [brief(cell_of(state, cells, *inquiry.players.values()), _LONGEST_CELL)]
    found = (
        (name, cell_of(state, cells, columns)) for name, columns in inquiry.players.items() if differs[columns].any()
    )
    return [f"{brief(name)} {'missing' if is_blank(cell) else brief(cell)}" for name, cell in found]
