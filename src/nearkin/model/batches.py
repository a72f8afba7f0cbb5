"""Classify a table that arrives in batches, keeping count of what its owner should be told."""

import polars as pl

from nearkin.encode import Features
from nearkin.model.abstention import Abstention
from nearkin.model.core import Core
from nearkin.tables import Table
from nearkin.tables.names import counted, listed

# Unseen categories named for each column. Remembering them all would let memory grow with the table.
_EXAMPLES = 3


class Classification:
    """One pass over one table."""

    def __init__(self, core: Core, abstention: Abstention) -> None:
        self.core, self.abstention = core, abstention
        self.rows = self._blank = self._unanswered = 0
        self._notes: dict[str, None] = {}
        self._unseen: dict[str, list[str]] = {}

    def answer(self, batch: Table) -> pl.DataFrame:
        """The batch as written, then its predictions and confidences."""
        features = Features.read(self.core.plan, batch)
        answers = self.core.predict(batch, features, self.abstention)
        self.rows += len(answers)
        self._blank += answers["confidence"].null_count()
        self._unanswered += answers["prediction"].null_count()
        self._notes.update(dict.fromkeys(batch.notes))
        for column, values in self.core.plan.unseen(batch, features.values).items():
            self._unseen[column] = list(dict.fromkeys([*self._unseen.get(column, []), *values]))[: _EXAMPLES + 1]
        # A tied vote is settled in the last binary place, which would print as 0.4000000000000001.
        answers = answers.with_columns(answers["confidence"].round(12))
        return batch.cells.hstack(answers.rename(self._free_names(batch, answers.columns)))

    def notes(self) -> list[str]:
        notes = list(self._notes)
        for column, values in self._unseen.items():
            others = " and others" * (len(values) > _EXAMPLES)
            notes.append(f"No training row has {listed(values[:_EXAMPLES])}{others} for {column}.")
        if self._blank:
            notes.append(f"No prediction for {counted(self._blank, 'row')} with no value to compare.")
        if declined := self._unanswered - self._blank:
            notes.append(f"No prediction for {counted(declined, 'row')} outside the limits on confidence or distance.")
        return notes

    def _free_names(self, batch: Table, names: list[str]) -> dict[str, str]:
        """Names for the answers that leave the table's own columns alone, should it hold earlier answers."""
        suffix, number = "", 1
        while any(name + suffix in batch.cells.columns for name in names):
            number += 1
            suffix = f"_{number}"
        free = {name: name + suffix for name in names}
        if suffix:
            self._notes[f"The answers are in {' and '.join(free.values())}: the usual names are taken."] = None
        return free
