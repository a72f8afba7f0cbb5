"""What the user asks of a model besides the rows: a class of interest, the columns that may change, and limits."""

from dataclasses import dataclass
from typing import Any, Self

import polars as pl

from nearkin.display.messages import listed, quoted
from nearkin.model.reasons.columns import table_columns
from nearkin.model.reasons.what_if import changeable
from nearkin.model.state import State
from nearkin.search import TOLERANCE
from nearkin.tables import find_name, match_labels
from nearkin.tables.table import Columns


@dataclass(frozen=True)
class Question:
    """The tests take one number or an array."""

    toward: int | None = None
    """A class's code."""
    change: tuple[str, ...] | None = None
    """None for every column. With none at all, no what-if is tried."""
    min_confidence: float = 0
    max_distance: float | None = None

    @classmethod
    def of(
        cls,
        state: State,
        *,
        toward: Any = None,
        change: Columns = None,
        min_confidence: float = 0,
        max_distance: float | None = None,
    ) -> Self:
        """From a class and columns as the user named them."""
        if not 0 <= min_confidence <= 1:
            raise ValueError(f"the minimum confidence is a share from 0 to 1, such as 0.8, not {min_confidence:g}")
        if max_distance is not None and not max_distance >= 0:
            raise ValueError(f"the maximum distance must be 0 or more, not {max_distance:g}")
        if min_confidence and state.classes is None:
            raise ValueError("an estimate has a range, not a confidence, so it takes no --min-confidence")
        return cls(_class_code(state, toward), _changing_columns(state, change), min_confidence, max_distance)

    def is_unsure(self, confidence: Any) -> Any:
        return confidence < self.min_confidence * (1 - TOLERANCE)

    def is_far(self, nearest: Any) -> Any:
        """A distance is infinite if no row qualifies."""
        return nearest == float("inf") if self.max_distance is None else nearest > self.max_distance * (1 + TOLERANCE)

    def withheld(self, confidence: float, nearest: float) -> str | None:
        """Why a row gets no answer, if it gets none."""
        if nearest == float("inf"):
            return "no training row qualifies as its neighbor"
        if self.is_far(nearest):
            return f"the nearest training row is {nearest:.4g} away, over the maximum of {self.max_distance:g}"
        if self.is_unsure(confidence):
            return f"the confidence is {confidence:.4g}, under the minimum of {self.min_confidence:g}"
        return None


def _class_code(state: State, label: Any) -> int | None:
    """A class is matched as a test table's labels are, so 1 and "1" are the same."""
    if label is None:
        return None
    if state.classes is None:
        raise ValueError("a number has no classes, so its model takes no --toward")
    [code] = match_labels(pl.Series([str(label)]), state.classes).tolist()
    if code < 0:
        raise ValueError(f"there is no class {quoted(label)} for --toward to name: they are {listed(state.class_list)}")
    return int(code)


def _changing_columns(state: State, columns: Columns) -> tuple[str, ...] | None:
    if columns is None:
        return None
    given = [columns] if isinstance(columns, str | int) else columns
    names = tuple(find_name(column, list(state.plan.header), "the model") for column in given)
    for name in set(names).difference(changeable(state)):
        is_compared = name in state.plan.names or name in table_columns(state.plan)
        why = "is a text, an embedding or a place" if is_compared else "is not compared"
        raise ValueError(f"{quoted(name)} {why}, so --change has no other values of it to try")
    return names
