"""A labelled table, ready to classify others."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import polars as pl

from nearkin.model.audit import Audit, audit
from nearkin.model.checks import check_labels, without_blank_rows
from nearkin.model.doubt import Doubt
from nearkin.model.electorate import Electorate
from nearkin.model.evaluation import Evaluation, cross_validate, score_test
from nearkin.model.explanation import Explanation, explain_features, explain_training_rows
from nearkin.model.faults import locating_faults
from nearkin.model.file import read_model, write_model
from nearkin.model.page import Heading, Page, Readable
from nearkin.model.summary import describe_settings
from nearkin.runtime.arrays import Flags, Floats, Ints
from nearkin.tables import Training, read_table, read_training
from nearkin.tables.names import counted
from nearkin.tables.pool import require_pool
from nearkin.tables.table import Columns, Table
from nearkin.tuning import Settings, tune


class Model(Readable):
    """What `fit` and `load` return. It is safe to share between threads, and to pickle.

    Wherever a method takes a table, that is a path, a pandas or Polars frame, a 2-D array, a dict of columns, or a
    dict of values for one row.
    """

    def __init__(self, training: Training, settings: Settings, given: Mapping[str, Any]) -> None:
        self.table = training.table
        """The labelled rows: `cells` as written, and `rows`, their positions in the table given."""
        self.plan = training.plan
        self.features = training.features
        """The used columns as numbers, in their own units, shaped (row, column)."""
        self.codes = training.labels.codes
        """Each row's label, as a position in `classes`."""
        self.classes = training.labels.classes
        self.notes = training.notes
        """What was set aside or merged on reading, a line each."""
        self.settings = settings
        self.given = dict(given)
        """The settings that the user fixed. The others were tuned."""
        self.electorate = Electorate(self.features, self.codes, settings)

    @property
    def column_weights(self) -> dict[str, float]:
        """How much each column counts, heaviest first."""
        weights = zip(self.plan.names, self.settings.space.column_weights.tolist(), strict=True)
        return dict(sorted(weights, key=lambda pair: -pair[1]))

    def predict(
        self, new: Any, *, min_confidence: float = 0, max_distance: float | None = None, encoding: str | None = None
    ) -> pl.DataFrame:
        """One row of `prediction` and `confidence` for each row of `new`, in order.

        The prediction is null if the row has nothing to compare, if the winner's share of the vote is under
        `min_confidence`, or if the nearest training row is farther than `max_distance`.
        """
        table = read_table(new, self.plan, encoding=encoding)
        return self.answers(table, self.plan.features(table), Doubt(min_confidence, max_distance))

    def explain(
        self, new: Any, *, min_confidence: float = 0, max_distance: float | None = None, encoding: str | None = None
    ) -> list[Explanation]:
        """One verdict for each row of `new`, with its voters as they were written."""
        table = read_table(new, self.plan, encoding=encoding)
        with locating_faults(self, table, features := self.plan.features(table)):
            return explain_features(self, features, table, Doubt(min_confidence, max_distance))

    def evaluate(self, test: Any = None, *, labels: Any = None, encoding: str | None = None) -> Evaluation:
        """Score the model on a labelled `test` table, or else by cross-validation, tuning afresh in each fold.

        `labels` are the test's, if it has no column of them.
        """
        if test is None:
            return cross_validate(self)
        return score_test(self, read_table(test, self.plan, encoding=encoding), labels)

    def audit(self) -> Audit:
        """Find the training rows whose label is probably wrong."""
        require_pool("the training table")
        return audit(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one file, which contains the used columns of every training row."""
        require_pool("the training table")
        write_model(self, path)

    def explain_rows(
        self, rows: Iterable[int], *, min_confidence: float = 0, max_distance: float | None = None
    ) -> list[Explanation]:
        """What the other training rows say of each of these, which are numbered as `Neighbor.row` is."""
        return explain_training_rows(self, self.positions(rows), Doubt(min_confidence, max_distance))

    def positions(self, rows: Iterable[int]) -> Ints:
        """Where rows of the table given are in `table`, `features` and `codes`."""
        wanted = np.fromiter(rows, np.int64)
        positions = np.searchsorted(self.table.rows, wanted).clip(max=len(self.codes) - 1)
        if (absent := self.table.rows[positions] != wanted).any():
            raise ValueError(f"there is no labelled training row at position {wanted[absent][0]}")
        return positions

    def read_features(self, new: Any) -> Floats:
        """A table in the form of `features`."""
        return self.plan.features(read_table(new, self.plan))

    def nothing_to_compare(self, features: Floats) -> Flags:
        """Which rows hold only missing cells and unseen categories, in the columns that count at all."""
        counts = self.settings.space.column_weights > 0
        return self.plan.nothing_to_compare(features if counts.all() else np.where(counts, features, np.nan))

    def answers(self, table: Table, features: Floats, doubt: Doubt) -> pl.DataFrame:
        """`predict`, for a table that has been read, and its features."""
        blank = self.nothing_to_compare(features)
        with locating_faults(self, table, features):
            winners, confidence, nearest = self.electorate.vote(features[~blank] if blank.any() else features)
        # NaN stands for null until the columns are made.
        answers = np.full((2, len(features)), np.nan)
        answers[:, ~blank] = np.where(doubt.unsure(confidence) | doubt.far(nearest), np.nan, winners), confidence
        codes, shares = (pl.Series(column, nan_to_null=True) for column in answers)
        return pl.DataFrame({"prediction": self.classes.gather(codes.cast(pl.UInt32)), "confidence": shares})

    def explain_features(self, features: Floats) -> list[Explanation]:
        """`explain`, for rows in the form of `features`. The verdicts' `subject` is empty."""
        return explain_features(self, features, None, Doubt())

    def probabilities(self, features: Floats) -> Floats:
        """Each class's share of the vote, shaped (row, class). Every row is answered, even one with no values."""
        places = self.electorate.place(features)
        return self.electorate.classifier.probabilities(places, self.settings.k, self.settings.weights)

    def page(self) -> Page:
        return [*self.summary(), *self.notes]

    def summary(self) -> Page:
        """What the model is, and its settings."""
        rows, columns = counted(len(self.codes), "row"), counted(len(self.plan.names), "column")
        classes = f"{len(self.classes):,} class{'es' * (len(self.classes) > 1)}"
        return [
            Heading(f"A model of {self.plan.label or 'the labels'} ({classes}), from {rows} and {columns}"),
            describe_settings(self.settings),
        ]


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
) -> Model:
    """Learn to classify from a labelled table: a path, a pandas or Polars frame, a 2-D array or a dict of columns.

    `label` names the column of classes, or `labels` gives them apart from the table, as `fit(X, y)` does too.
    Whichever of `k`, `metric`, `weights` and `scale` is not given is tuned, and so is a weight for each column,
    unless `plain` is set.

    `id` is the column that names the voters. `ignore` leaves columns out, and `use` keeps some that would be set
    aside. `categories` and `numbers` say how to read a column.
    """
    training = read_training(
        table,
        label,
        labels=labels,
        id=id,
        ignore=ignore,
        use=use,
        categories=categories,
        numbers=numbers,
        encoding=encoding,
    )
    training = check_labels(without_blank_rows(training), categories)
    given: dict[str, Any] = {"k": k, "metric": metric, "weights": weights, "scale": scale, "plain": bool(plain)}
    settings = tune(training.features, training.plan.categorical, training.labels.codes, **given)
    return Model(training, settings, given)


def load(path: str | os.PathLike[str]) -> Model:
    """Open a saved model. The file is data only: nothing in it is run."""
    require_pool(os.fspath(path))
    return read_model(path, Model)
