"""What users call: a labeled table, ready to answer for others."""

import os
from collections.abc import Iterable
from functools import cached_property
from typing import Any, Unpack

import polars as pl

from nearkin.display.messages import for_caller
from nearkin.display.pages import as_html, lines
from nearkin.encode import Features
from nearkin.fitted import Options
from nearkin.model.analysis.audit import Audit, audit
from nearkin.model.analysis.evaluate import cross_validate, score_test
from nearkin.model.analysis.scores import Evaluation
from nearkin.model.answers import Abstention, answer, answer_plain_row, as_frame
from nearkin.model.calls import known_keywords, public_call, read_other, warn
from nearkin.model.explanation import Explanation
from nearkin.model.explanation.build import explain_new, explain_training_rows
from nearkin.model.fitting import fit_state
from nearkin.model.reasons import column_effects, reason_columns
from nearkin.model.state import State
from nearkin.model.storage.archive import read_model, write_model
from nearkin.model.unlabeled.similar_rows import SimilarRows
from nearkin.model.update import update
from nearkin.predict.labels import ClassWeight
from nearkin.runtime.threads import limit_threads
from nearkin.tables import ReadOptions, TableOptions, read_training
from nearkin.tables.pool import require_pool


class Model:
    """What `fit` and `load` return. It never changes, so it is safe to share between threads, and to pickle.

    Wherever a method takes a table, that is a path, a pandas or Polars frame, a 2-D array, a dict of columns, or a
    dict of values for one row. `reading` is any of `encoding`, `decimal` and `date_order`, as for `fit`.
    """

    def __init__(self, state: State, threads: int | None = None) -> None:
        self.state, self.threads = state, threads
        self.classes, self.settings, self.notes = state.classes, state.settings, tuple(map(for_caller, state.notes))

    @property
    def column_weights(self) -> dict[str, float]:
        """How much each column counts in the distance, heaviest first."""
        return self.state.column_weights

    @cached_property
    def column_effects(self) -> dict[str, float]:
        """How far each column moves an answer on average, up or down: in probability, or in the target's units."""
        with public_call(self.threads):
            return column_effects(self.state)

    def predict(
        self,
        new: Any,
        *,
        probabilities: bool = False,
        reasons: int = 0,
        min_confidence: float = 0,
        max_distance: float | None = None,
        **reading: Unpack[ReadOptions],
    ) -> pl.DataFrame:
        """For each row of `new`, in order: `prediction` and `confidence`, or for a number `prediction`, `low`, `high`.

        `probabilities` adds `probability_<class>` for each class. The prediction is null if the row has nothing to
        compare, if the confidence is under `min_confidence`, or if no training row is within `max_distance`.
        """
        abstention = Abstention(min_confidence, max_distance)
        plain = None if reading or reasons or probabilities else self.state.plan.plain_row(new)
        if plain is not None and not (min_confidence or max_distance is not None):
            with limit_threads(self.threads):
                if (frame := answer_plain_row(self.state, plain)) is not None:
                    return frame
        with public_call(self.threads):
            table = read_other(new, self.state.plan, reading)
            features = Features.read(self.state.plan, table)
            columns, _ = answer(self.state, table, features, abstention, probabilities)
            return as_frame(self.state, columns, reason_columns(self.state, table, features, columns, reasons))

    def explain(
        self, new: Any, *, min_confidence: float = 0, max_distance: float | None = None, **reading: Unpack[ReadOptions]
    ) -> list[Explanation]:
        """The answer for each row of `new`, with its voters as they were written."""
        with public_call(self.threads):
            return explain_new(
                self.state, read_other(new, self.state.plan, reading), Abstention(min_confidence, max_distance)
            )

    def explain_rows(
        self, rows: Iterable[int], *, min_confidence: float = 0, max_distance: float | None = None
    ) -> list[Explanation]:
        """What the other training rows say of each of these, which are numbered as `Neighbor.row` is."""
        with public_call(self.threads):
            return explain_training_rows(
                self.state, self.state.positions(rows), Abstention(min_confidence, max_distance)
            )

    def similar(
        self, new: Any = None, k: int = 5, *, cells: bool = False, **reading: Unpack[ReadOptions]
    ) -> pl.DataFrame:
        """As `nearkin.similar`, by the distance that the model learned."""
        with public_call(self.threads):
            table = None if new is None else read_other(new, self.state.plan, reading)
            pairs, notes = SimilarRows.of_model(self.state).pairs(table, k, cells)
        warn(notes)
        return pairs

    def evaluate(self, test: Any = None, *, labels: Any = None, **reading: Unpack[ReadOptions]) -> Evaluation:
        """Score the model on a labeled `test` table, or else by cross-validation, tuning afresh in each fold.

        `labels` are the test's classes or numbers, if it has no column of them.
        """
        with public_call(self.threads):
            if test is None:
                if labels is not None:
                    raise ValueError("labels= are those of a test table, so give one")
                return cross_validate(self.state)
            return score_test(self.state, read_other(test, self.state.plan, reading), labels)

    def measure_recall(self, new: Any = None, **reading: Unpack[ReadOptions]) -> float:
        """The share of the true k nearest rows that the model finds, for a sample of `new` or of its own rows."""
        with public_call(self.threads):
            plan = self.state.plan
            return self.state.predictor.measure_recall(
                None if new is None else Features.read(plan, read_other(new, plan, reading))
            )

    def audit(self) -> Audit:
        """Find the training rows whose label is probably wrong."""
        require_pool("the training table")
        with public_call(self.threads):
            return audit(self.state)

    def update(
        self, add: Any = None, remove: Any = (), *, labels: Any = None, **reading: Unpack[ReadOptions]
    ) -> "Model":
        """A new model with the rows of the labeled table `add`, and without those in `remove`. Nothing is tuned.

        `remove` takes ids, or row positions if the model has no id. An added row replaces the one that has its id.
        `labels` are the added rows' classes or numbers, if they have no column of them.
        """
        if add is None and labels is not None:
            raise ValueError("labels= are those of the rows to add, so give add= too")
        if isinstance(remove, str) or not isinstance(remove, Iterable):
            remove = [] if remove is None else [remove]
        with public_call(self.threads):
            table = None if add is None else read_other(add, self.state.plan, reading)
            state, notes = update(self.state, table, labels, list(remove))
        warn(notes)
        return Model(state, self.threads)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one file, which contains the compared columns of every training row."""
        require_pool("the training table")
        write_model(self.state, path)

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self.state, self.threads)

    def __repr__(self) -> str:
        return "\n".join(lines([*self.state.summary(), *self.notes]))

    _repr_html_ = as_html


def fit(
    table: Any,
    label: Any = None,
    *,
    labels: Any = None,
    target: Any = None,
    k: int | None = None,
    metric: str | None = None,
    weights: str | None = None,
    scale: str | None = None,
    plain: bool = False,
    class_weight: ClassWeight = None,
    recall: float | None = None,
    group: str | int | None = None,
    time: str | int | None = None,
    threads: int | None = None,
    **reading: Unpack[TableOptions],
) -> Model:
    """Learn from a labeled table: a path, a pandas or Polars frame, a 2-D array or a dict of columns.

    `label` names the column of classes, or `labels` gives them apart from the table, as `fit(X, y)` does too. For a
    number, `target` names its column or gives its values.

    Whichever of `k`, `metric`, `weights` and `scale` is not given is tuned, and so is a weight for each column,
    unless `plain` is set. `class_weight` is "balanced", or maps classes to weights. Tuning and `evaluate` hold out
    the rows of one `group` together, and score on rows that are later in `time`.

    `id` is the column that names the voters. `ignore` leaves columns out, and `use` keeps some that would be set
    aside. `categories`, `numbers` and `text` say how to read a column, and `encoding`, `decimal` and `date_order` how
    to read a file. `threads` holds for the model's methods too.
    """
    options, reading = Options(k, metric, weights, scale, bool(plain), recall), known_keywords(reading, TableOptions)
    with public_call(threads):
        find_text = not (plain or scale)  # only tuning can tell whether text helps
        training = read_training(
            table, label, labels=labels, target=target, group=group, time=time, find_text=find_text, **reading
        )
        warn(training.table.notes)
        return Model(fit_state(training, options, class_weight, reading.get("categories")), threads)


def load(path: str | os.PathLike[str], *, recall: float | None = None, threads: int | None = None) -> Model:
    """Open a saved model. The file is data only: nothing in it is run."""
    require_pool(os.fspath(path))
    with public_call(threads):
        state = read_model(path)
        return Model(state if recall is None else state.with_recall(recall), threads)
