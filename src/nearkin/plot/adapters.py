"""What can vote: a table model, or a fitted classifier with its training data."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from nearkin.model import Explanation, Model
from nearkin.plot.data import ColumnKey, PlotData, Variable, read_dataset
from nearkin.predict.verdict import Verdict
from nearkin.runtime.arrays import Floats, Ints
from nearkin.tables import find_column, read_table


@dataclass(frozen=True, eq=False)
class Case:
    """A verdict, with what it takes to draw it."""

    verdict: Verdict
    subject: Floats
    voters: Ints
    """Their positions in the dataset."""


@dataclass(frozen=True, eq=False)
class Adapter:
    dataset: PlotData
    vote: Callable[[Floats], tuple[Ints, Floats]]
    """From rows with all columns, to each one's winning class and its share of the vote."""
    case: Callable[[Any], Case]
    """From a subject as the user gave it."""
    column: Callable[[ColumnKey], ColumnKey] = lambda column: column


def adapt(model: Any, data: Any, labels: Any) -> Adapter:
    model = getattr(model, "model_", model)  # a TableClassifier
    if isinstance(model, Model):
        if data is not None or labels is not None:
            raise ValueError("a table model is drawn with its own rows, so leave out data and labels")
        return _from_model(model)
    if not isinstance(model, Verdict) and not hasattr(model, "classes_"):
        raise ValueError(f"expected a model or a fitted classifier, but got a {type(model).__name__} with no classes_")
    if data is None or labels is None:
        raise ValueError(f"a {type(model).__name__} is drawn with its training rows, so give data and labels too")
    dataset = read_dataset(data, labels)
    if (fitted := getattr(model, "n_features_in_", len(dataset.names))) != len(dataset.names):
        raise ValueError(f"the classifier was fitted on {fitted} columns, but the data has {len(dataset.names)}")
    return _from_arrays(model, data, dataset)


def _from_model(model: Model) -> Adapter:
    core = model.core
    plan, features, written = core.plan, core.data.features, core.plan.cells(core.table)

    @cache
    def variable(position: int) -> Variable:
        column, values = plan.columns[position], features.values[:, position]
        if column.kind in ("number", "date"):
            return Variable(column.name, values, dated=column.kind == "date")
        # The plan keeps categories in lower case, so take each one's spelling from the first row that has it.
        codes, firsts = np.unique(values, return_index=True)
        cells = written.to_series(position).gather(firsts).to_list()
        spellings = dict(zip(codes.tolist(), (str(cell).strip() for cell in cells), strict=True))
        names = column.categories or ("false", "true")
        return Variable(column.name, values, [spellings.get(code, name) for code, name in enumerate(names)])

    def vote(rows: Floats) -> tuple[Ints, Floats]:
        answers = core.predictor.answer(replace(features, values=rows))
        return answers.prediction, answers.confidence

    def case(subject: Any) -> Case:
        table = read_table(subject.subject if isinstance(subject, Explanation) else subject, plan)
        if len(table) != 1:
            raise ValueError(f"the subject must be one row, but there are {len(table):,}")
        verdict = subject if isinstance(subject, Explanation) else model.explain(table)[0]
        if not verdict.neighbors:
            raise ValueError(f"there is no vote to draw: {verdict.reason}")
        return Case(verdict, plan.features(table)[0], core.positions(voter.row for voter in verdict.neighbors))

    def column(given: ColumnKey) -> ColumnKey:
        if not isinstance(given, str):
            return given
        name = find_column(given, plan.header)
        if name not in plan.names:
            reason = f" ({plan.set_aside[name]})" if name in plan.set_aside else ""
            raise ValueError(f"only columns that the model compares can be drawn, and {name!r} is not one{reason}")
        return name

    dataset = PlotData(plan.names, variable, model.classes.to_list(), core.data.target.values, plan.label)
    return Adapter(dataset, vote, case, column)


def _from_arrays(model: Any, data: Any, dataset: PlotData) -> Adapter:
    def as_fitted(rows: Floats) -> Any:
        """A classifier that was fitted on a frame checks the names of the columns."""
        if hasattr(model, "feature_names_in_") and hasattr(data, "columns"):
            return type(data)(dict(zip(data.columns, rows.T, strict=True)))
        return rows

    def vote(rows: Floats) -> tuple[Ints, Floats]:
        if isinstance(model, Verdict):
            raise ValueError("a verdict knows only its own vote: draw regions for a model or a fitted classifier")
        known = {label: code for code, label in enumerate(dataset.classes)}
        if strangers := [label for label in model.classes_.tolist() if label not in known]:
            raise ValueError(f"the classifier knows the class {strangers[0]!r}, which is not among the labels")
        codes = np.array([known[label] for label in model.classes_.tolist()])
        shares = model.predict_proba(as_fitted(rows))
        return codes[shares.argmax(axis=1)], shares.max(axis=1)

    def case(subject: Any) -> Case:
        row = _subject_row(subject, dataset.names if hasattr(data, "columns") else None)
        if len(row) != len(dataset.names):
            raise ValueError(f"the subject must be one row of {len(dataset.names)} values, but it has {len(row)}")
        if not isinstance(model, Verdict) and not hasattr(model, "explain"):
            raise ValueError(f"a {type(model).__name__} cannot name its voters: use nearkin.KNeighborsClassifier")
        verdict = model if isinstance(model, Verdict) else model.explain(as_fitted(row[None]))[0]
        for voter in verdict.neighbors:
            if voter.row >= len(dataset.codes) or dataset.classes[dataset.codes[voter.row]] != voter.label:
                raise ValueError(f"the data is not what voted: row {voter.row} should have the label {voter.label!r}")
        return Case(verdict, row, np.array([voter.row for voter in verdict.neighbors]))

    return Adapter(dataset, vote, case)


def _subject_row(subject: Any, names: Sequence[str] | None) -> Floats:
    """Where both the data and the subject name their columns, they are matched by name."""
    own = list(subject.keys() if hasattr(subject, "keys") else getattr(subject, "columns", ()))
    if names and own and all(isinstance(name, str) for name in own):
        subject = [subject[find_column(name, own, "the subject")] for name in names]
    return np.asarray(subject, np.float64).ravel()
