"""A labelled table, ready to classify others."""

import os
from collections.abc import Iterable
from typing import Any

import polars as pl

from nearkin.encode import Features
from nearkin.model.abstention import Abstention
from nearkin.model.audit import Audit, audit
from nearkin.model.checks import check_labels, without_blank_rows
from nearkin.model.core import Core, kept_cells
from nearkin.model.evaluation import Evaluation, cross_validate, score_test
from nearkin.model.explanation import Explanation, explain_new, explain_training_rows
from nearkin.model.file import read_model, write_model
from nearkin.model.page import as_html, lines
from nearkin.model.predictor import Predictor
from nearkin.runtime.threads import limit_threads
from nearkin.tables import read_table, read_training
from nearkin.tables.pool import require_pool
from nearkin.tables.table import Columns
from nearkin.tuning import Classes, Dataset, Options


class Model:
    """What `fit` and `load` return. It is safe to share between threads, and to pickle.

    Wherever a method takes a table, that is a path, a pandas or Polars frame, a 2-D array, a dict of columns, or a
    dict of values for one row.
    """

    def __init__(self, core: Core, threads: int | None = None) -> None:
        self.core, self.threads = core, threads
        self.classes, self.settings, self.notes = core.classes, core.settings, core.notes

    @property
    def column_weights(self) -> dict[str, float]:
        """How much each column counts, heaviest first."""
        return self.core.column_weights

    def predict(
        self, new: Any, *, min_confidence: float = 0, max_distance: float | None = None, encoding: str | None = None
    ) -> pl.DataFrame:
        """One row of `prediction` and `confidence` for each row of `new`, in order.

        The prediction is null if the row has nothing to compare, if the winner's share of the vote is under
        `min_confidence`, or if the nearest training row is farther than `max_distance`.
        """
        with limit_threads(self.threads):
            table = read_table(new, self.core.plan, encoding=encoding)
            return self.core.predict(
                table, Features.read(self.core.plan, table), Abstention(min_confidence, max_distance)
            )

    def explain(
        self, new: Any, *, min_confidence: float = 0, max_distance: float | None = None, encoding: str | None = None
    ) -> list[Explanation]:
        """One verdict for each row of `new`, with its voters as they were written."""
        with limit_threads(self.threads):
            table = read_table(new, self.core.plan, encoding=encoding)
            return explain_new(self.core, table, Abstention(min_confidence, max_distance))

    def explain_rows(
        self, rows: Iterable[int], *, min_confidence: float = 0, max_distance: float | None = None
    ) -> list[Explanation]:
        """What the other training rows say of each of these, which are numbered as `Neighbor.row` is."""
        with limit_threads(self.threads):
            return explain_training_rows(self.core, self.core.positions(rows), Abstention(min_confidence, max_distance))

    def evaluate(self, test: Any = None, *, labels: Any = None, encoding: str | None = None) -> Evaluation:
        """Score the model on a labelled `test` table, or else by cross-validation, tuning afresh in each fold.

        `labels` are the test's, if it has no column of them.
        """
        with limit_threads(self.threads):
            if test is None:
                return cross_validate(self.core)
            return score_test(self.core, read_table(test, self.core.plan, encoding=encoding), labels)

    def audit(self) -> Audit:
        """Find the training rows whose label is probably wrong."""
        require_pool("the training table")
        with limit_threads(self.threads):
            return audit(self.core)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one file, which contains the used columns of every training row."""
        require_pool("the training table")
        write_model(self.core, path)

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self.core, self.threads)

    def __repr__(self) -> str:
        return "\n".join(lines([*self.core.summary(), *self.notes]))

    _repr_html_ = as_html

    # Only until plot/ and report/ use `core`.
    plan = property(lambda self: self.core.plan)
    table = property(lambda self: self.core.table)
    features = property(lambda self: self.core.data.features.values)
    codes = property(lambda self: self.core.data.target.values)
    positions = property(lambda self: self.core.positions)
    electorate = property(lambda self: self)
    classifier = property(lambda self: self.core.predictor.classifier)

    def vote(self, rows: Any) -> Any:
        return tuple(vars(self.core.predictor.answer(Features(rows, self.core.data.features.kinds))).values())

    def read_features(self, new: Any) -> Any:
        return self.core.plan.features(read_table(new, self.core.plan))

    def explain_features(self, rows: Any) -> Any:
        from nearkin.model.explanation import _explain

        features = Features(rows, self.core.data.features.kinds)
        verdicts = {} if self.core.nothing_to_compare(features)[0] else {0: self.core.predictor.verdicts(features)[0]}
        return _explain(self.core, verdicts, features, self.core.table.take(self.core.table.rows[:1] * 0), Abstention())


def fit(
    table: Any,
    label: Any = None,
    *,
    labels: Any = None,
    k: int | None = None,
    metric: str | None = None,
    weights: str | None = None,
    scale: str | None = None,
    plain: bool = False,
    id: str | int | None = None,
    ignore: Columns = (),
    use: Columns = (),
    categories: Columns = (),
    numbers: Columns = (),
    encoding: str | None = None,
    threads: int | None = None,
) -> Model:
    """Learn to classify from a labelled table: a path, a pandas or Polars frame, a 2-D array or a dict of columns.

    `label` names the column of classes, or `labels` gives them apart from the table, as `fit(X, y)` does too.
    Whichever of `k`, `metric`, `weights` and `scale` is not given is tuned, and so is a weight for each column,
    unless `plain` is set.

    `id` is the column that names the voters. `ignore` leaves columns out, and `use` keeps some that would be set
    aside. `categories` and `numbers` say how to read a column. `threads` holds for the model's methods too.
    """
    options = Options(k, metric, weights, scale, bool(plain))
    roles: dict[str, Any] = {"id": id, "ignore": ignore, "use": use, "categories": categories, "numbers": numbers}
    with limit_threads(threads):
        training = read_training(table, label, labels=labels, encoding=encoding, **roles)
        training = check_labels(without_blank_rows(training), categories)
        classes = training.labels.classes
        data = Dataset(Features.of(training), Classes(training.labels.codes, len(classes)))
        predictor = Predictor.fit(data, options)
    return Model(
        Core(kept_cells(training.plan, training.table), training.plan, classes, training.notes, options, predictor),
        threads,
    )


def load(path: str | os.PathLike[str], *, threads: int | None = None) -> Model:
    """Open a saved model. The file is data only: nothing in it is run."""
    require_pool(os.fspath(path))
    with limit_threads(threads):
        return Model(read_model(path), threads)
