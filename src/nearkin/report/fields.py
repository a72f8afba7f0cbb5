"""The form's boxes: what each offers and hints, how what is typed in one is read, and what to say if it is odd."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from nearkin.display.messages import quoted
from nearkin.display.pages import brief
from nearkin.model import State
from nearkin.report.rows import as_written
from nearkin.runtime.arrays import Floats
from nearkin.tables import Column
from nearkin.tables.filling import NumberStyle
from nearkin.tables.table import column_of

# The usual span holds nine rows in ten.
_USUAL = 0.05, 0.95
# Digits of a measured number in a hint. Whole numbers, such as years, keep all of theirs.
_HINT_DIGITS = 3
# Characters of either end of a span. Longer cells hold more than a number, and one example serves better.
_LONGEST_END = 14
# A number is far outside its column if it is beyond either end by this share of the usual span.
_FAR_OUTSIDE = 0.25
_BARE_NUMBER = re.compile(r"[-+]?[\d.,\s]*\d")


@dataclass(frozen=True, eq=False)
class Field:
    state: State
    position: int
    """Of its feature."""

    @property
    def column(self) -> Column:
        return self.state.plan.columns[self.position]

    @property
    def is_amount(self) -> bool:
        """Whether a cell is one number, in the column's unit."""
        return self.column.takes_estimates and not self.column.duration

    def as_data(self) -> dict[str, Any]:
        prefix, _, suffix = self.column.with_unit("\0").partition("\0") if self.is_amount else ("", "", "")
        return {"isAmount": self.is_amount, "prefix": prefix.strip(), "suffix": suffix.strip(), "hint": self._hint()}

    def as_cell(self, typed: str) -> str:
        """A bare number gets the unit that its box shows, so that it reads as the column's other cells do."""
        is_bare = self.is_amount and _BARE_NUMBER.fullmatch(typed.strip())
        return self.column.with_unit(typed.strip()) if is_bare else typed

    def refusal(self, typed: str) -> dict[str, Any]:
        """The message on a cell that the model cannot read."""
        example = f"Write it like {self._written(self._quantile(0.5))}, or leave" if len(self._known) else "Leave"
        text = f"{brief(self.column.name)} cannot be {quoted(typed)}. {example} it blank."
        return {"column": self.column.name, "flag": "Cannot be read", "text": text, "isError": True}

    def caution(self, value: float) -> dict[str, Any] | None:
        """The message on a number that no row comes near."""
        if not self._is_ordered:
            return None
        is_low, is_high = value < self._limits[0], value > self._limits[1]
        if not (is_low or is_high):
            return None
        end = self._written(self._known[0 if is_low else -1])
        text = f"No row has {brief(self.column.name)} {'below' if is_low else 'above'} {end}, so take care."
        return {"column": self.column.name, "flag": f"Unusually {'low' if is_low else 'high'}", "text": text}

    @cached_property
    def _limits(self) -> tuple[float, float]:
        margin = _FAR_OUTSIDE * (self._quantile(_USUAL[1]) - self._quantile(_USUAL[0]))
        return self._known[0] - margin, self._known[-1] + margin

    @cached_property
    def _is_ordered(self) -> bool:
        return self.column.written_as in ("number", "date") and len(self._known) > 0

    def _hint(self) -> str:
        if not self._is_ordered:
            return ""
        low, high = (self._written(self._quantile(share)) for share in _USUAL)
        is_wordy = self.column.kind == "number" and max(len(low), len(high)) > _LONGEST_END
        if is_wordy:
            return f"such as {self._written(self._quantile(0.5))}"
        return f"usually {low}" if low == high else f"usually {low} to {high}"

    @cached_property
    def _known(self) -> Floats:
        values = self.state.data.features.values[:, self.position]
        return np.sort(values[~np.isnan(values)])

    def _quantile(self, share: float) -> float:
        return float(self._known[round(share * (len(self._known) - 1))])

    def _written(self, value: float) -> str:
        """A value that some row has, as the table would write it."""
        cells = column_of(self.state.table.cells, self.column.name)
        if self.is_amount:
            short = round(value) if abs(value) >= 10 ** (_HINT_DIGITS - 1) else float(f"{value:.{_HINT_DIGITS}g}")
            return NumberStyle.of(self.column, cells).write(float(short))
        row = np.flatnonzero(self.state.data.features.values[:, self.position] == value)[:1]
        return brief(as_written(cells.gather(row)).item())
