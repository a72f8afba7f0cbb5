"""Each row's nearest rows, with no vote."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
import polars as pl

from nearkin.display.messages import counted
from nearkin.encode import Features
from nearkin.fitted import Options
from nearkin.model.fitting import without_blank_rows
from nearkin.model.pandas_frames import Frame, Origin, as_given
from nearkin.model.state import State, kept_cells
from nearkin.model.unlabeled.nearest_rows import NearestRows, matching_neighbors
from nearkin.model.unlabeled.rows import plain_space
from nearkin.runtime.arrays import Flags, Floats, Ints
from nearkin.search import Metric
from nearkin.search.index import check_k
from nearkin.tables import Plan, Table, Training
from nearkin.tables.names import distinct_names
from nearkin.tables.table import column_of


@dataclass(frozen=True, eq=False)
class SimilarRows:
    """Rows among which to look."""

    table: Table
    plan: Plan
    nothing_to_compare: Callable[[Features], Flags]
    neighbors: Callable[[Features | Ints, int], tuple[Floats, Ints]]
    """Distances and positions, for new rows or for positions in `table`."""
    notes: tuple[str, ...]
    origin: Origin | None
    targets: pl.Series | None = None
    """A model's, under the name that the result gives them."""

    @classmethod
    def of_model(cls, state: State) -> Self:
        targets = state.labels(np.arange(len(state.data))).alias(f"neighbor_{state.label_name}")
        return cls(
            state.table, state.plan, state.nothing_to_compare, state.predictor.neighbors, (), state.origin, targets
        )

    @classmethod
    def of_table(cls, training: Training, options: Options, origin: Origin | None = None) -> Self:
        """With no label to learn from, every column counts alike."""
        training = without_blank_rows(training)
        metric = options.metric or "euclidean"
        space, features = plain_space(Features.of(training), options.scale or "standard", metric)
        search = partial(NearestRows, space, metric=Metric.named(metric), recall=options.recall)
        neighbors = partial(matching_neighbors, search, features) if features.same else search(features).neighbors
        plan = training.plan
        table = kept_cells(plan, training.table, features)
        return cls(table, plan, lambda rows: plan.nothing_to_compare(rows.values), neighbors, training.notes, origin)

    def pairs(self, new: Table | None, k: int, cells: bool = False) -> tuple[pl.DataFrame, list[str]]:
        """A line for each row of `new`, or else of the table, and each of its k nearest; and notes."""
        most = len(self.table) - 1 if new is None else len(self.table)
        if not most:
            raise ValueError(f"{self.table.name} has only one row, so there is none to compare it with")
        check_k(k, sys.maxsize, leave_one_out=False)
        k = min(k, most)
        table = self.table if new is None else new
        notes = []
        if new is None:
            asked = np.arange(len(table))
            distances, found = self.neighbors(asked, k)
        else:
            features = Features.read(self.plan, new)
            asked = np.flatnonzero(~self.nothing_to_compare(features))
            distances, found = self.neighbors(features.take(asked), k)
            if len(asked) < len(new):
                notes.append(f"No similar rows for {counted(len(new) - len(asked), 'row')} with no value to compare.")
        if unmatched := int(np.isinf(distances[:, 0]).sum()):
            notes.append(f"No similar rows for {counted(unmatched, 'row')} that no other matches in --same.")

        is_pair = distances.ravel() < np.inf
        subjects = asked.repeat(k)[is_pair]
        found = found.ravel()[is_pair]
        columns: dict[str, Any] = {
            "row": table.rows[subjects],
            "rank": np.tile(np.arange(1, k + 1), len(asked))[is_pair],
            "neighbor": self.table.rows[found],
            "distance": distances.ravel()[is_pair],
            **self._ids(new, subjects, found),
        }
        if self.targets is not None:
            free_name = distinct_names([*columns, self.targets.name])[-1]
            columns[free_name] = self.targets.gather(found)
        if cells:
            for name in self.plan.own_names:
                own = column_of(table.cells, name) if new is None else self.plan.cells(new)[name].alias("")
                ours, theirs = distinct_names([*columns, name, f"neighbor_{name}"])[-2:]
                columns[ours] = own.gather(subjects)
                columns[theirs] = column_of(self.table.cells, name).gather(found)
        return pl.DataFrame(columns), notes

    def as_given(self, pairs: pl.DataFrame, new: Any) -> Frame:
        """If the rows that were asked about came in a pandas frame, the pairs in one, indexed by their labels."""
        asked = self.origin if new is None else Origin.of(new)
        frame = as_given(pairs, asked, pairs["row"])
        if asked and self.origin and self.origin.has_own_labels:
            name = distinct_names([*pairs.columns, "neighbor_index"])[-1]
            frame[name] = self.origin.labels(pairs["neighbor"]).to_flat_index().array
        return frame

    def _ids(self, new: Table | None, subjects: Ints, found: Ints) -> dict[str, pl.Series]:
        if self.plan.id is None:
            return {}
        theirs = own = column_of(self.table.cells, self.plan.id)
        if new is not None:
            name = self.plan.locate(new).get(self.plan.id)
            own = theirs.clear(len(new)) if name is None else column_of(new.cells, name)
        return {"id": own.gather(subjects), "neighbor_id": theirs.gather(found)}
