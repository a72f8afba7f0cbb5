"""The report's page, and the two questions that its script puts to the server."""

from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from nearkin.display.pages import FIRST_ROW
from nearkin.model import Model
from nearkin.report.document import page
from nearkin.report.verdicts import verdict_of
from nearkin.tables import read_table
from nearkin.tables.parsing.spellings import as_text

_MOST_WORDS, _MOST_MATCHES = 20, 10_000


class LivePage:
    def __init__(self, model: Model) -> None:
        self.model, self.state = model, model.state
        self.html, self.explorer = page(model, None, live=True)

    def row(self, subject: Any) -> dict[str, Any]:
        """The verdict on the training row with this `number`, or on a new one, with any `changed` cells."""
        match subject:
            case {"number": int() | None as number, "changed": dict() as changed} if all(
                isinstance(cell, str) for cell in changed.values()
            ):
                pass
            case _:
                raise ValueError("the body must have a row's number, or null, and its changed cells as text")
        if number is not None and not (
            FIRST_ROW <= number <= self.explorer.data["lastRow"] and number - FIRST_ROW in self.state.table.rows
        ):
            raise ValueError("No row that the model learned from has this number.")
        own = [] if number is None else [number - FIRST_ROW]
        [explanation] = (
            self.model.explain_rows(own, values=changed)
            if own
            else self.model.explain(self.state.plan.with_cells(None, read_table(changed, self.state.plan)))
        )
        verdict = verdict_of(explanation)
        rows = self.explorer.rows(self.state.positions([*own, *verdict["voters"]]))
        return rows | {"verdict": verdict | {"voters": [row + FIRST_ROW for row in verdict["voters"]]}}

    def search(self, question: Any) -> dict[str, Any]:
        """The first `wanted` rows that hold all of some `words`, with any whose id they are, and the `total`."""
        match question:
            case {"words": [_, *_] as words, "wanted": int() as wanted} if all(isinstance(word, str) for word in words):
                pass
            case _:
                raise ValueError("the body must have a list of words, and how many rows are wanted")
        holds = [self._texts.str.contains(word, literal=True).to_numpy() for word in words[:_MOST_WORDS]]
        found = np.flatnonzero(np.all(holds, axis=0))
        is_id = self._texts.gather(found).str.starts_with(" ".join(words) + "\n").to_numpy()
        first = found[np.argsort(~is_id, kind="stable")][: min(max(wanted, 0), _MOST_MATCHES)]
        return self.explorer.rows(first) | {"total": len(found)}

    @cached_property
    def _texts(self) -> pl.Series:
        """Each row's id, cells and label, a line each, folded as in search.js."""
        cells, plan = self.state.table.cells, self.state.plan
        ids = cells[plan.id] if plan.id else pl.Series([""] * len(cells))
        columns = [ids, *(cells[name] for name in plan.own_names), self.state.labels(np.arange(len(cells)))]
        frame = pl.DataFrame({str(at): as_text(column.alias("")).fill_null("") for at, column in enumerate(columns)})
        text = pl.concat_str(pl.all(), separator="\n").str.normalize("NFKD").str.replace_all(r"[\p{M},]", "")
        return frame.select(text.str.replace_all("[\u2018\u2019]", "'").str.to_lowercase()).to_series()
