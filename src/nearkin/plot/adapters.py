"""One interface to all that can be drawn: a table model, or a fitted estimator with its training data."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from nearkin.encode import Features
from nearkin.encode.block import Block
from nearkin.model import Explanation, Model, State
from nearkin.plot.data import ColumnKey, PlotData, Variable, read_dataset, sample_rows
from nearkin.predict.verdict import Estimate, Verdict
from nearkin.runtime.arrays import Floats, Ints
from nearkin.runtime.threads import limit_threads, spans
from nearkin.tables import find_name, read_table

Result: TypeAlias = Explanation | Verdict | Estimate
# Rows from which principal components are found, and that are projected at a time.
_COMPONENT_ROWS = 2000


@dataclass(frozen=True, eq=False)
class Case:
    """The answer for one subject, with what it takes to draw it."""

    result: Result
    subject: Floats
    voters: Ints
    """Their positions in the dataset."""


@dataclass(frozen=True, eq=False)
class Adapter:
    dataset: PlotData
    answer: Callable[[Floats, Case | None], tuple[Floats | Ints, Floats | None]]
    """From rows with all columns, to each one's class and the confidence in it, or to its number and None. Text and
    embeddings are the case's, or else empty."""
    case: Callable[[Any], Case]
    """From a subject as the user gave it."""
    dimensions: int
    """Of the space that is searched."""
    column: Callable[[ColumnKey | None], ColumnKey | None] = lambda column: column
    """From a column as the user named it, to the dataset's name for it."""


def adapt(model: Any, data: Any, labels: Any) -> Adapter:
    model = getattr(model, "model_", model)  # a TableClassifier or TableRegressor
    if isinstance(model, Model):
        if data is not None or labels is not None:
            raise ValueError("a table model is drawn with its own rows, so leave out data and labels")
        return _from_model(model)
    classifies = isinstance(model, Verdict) or hasattr(model, "classes_")
    if not classifies and not isinstance(model, Estimate) and not hasattr(model, "n_features_in_"):
        raise ValueError(f"expected a model, or a fitted classifier or regressor, but got a {type(model).__name__}")
    if data is None or labels is None:
        raise ValueError(f"a {type(model).__name__} is drawn with its training rows, so give data and labels too")
    dataset = read_dataset(data, labels, numeric=not classifies)
    fitted = getattr(model, "n_features_in_", len(dataset.names))
    if fitted != len(dataset.names):
        raise ValueError(f"the estimator was fitted on {fitted} columns, but the data has {len(dataset.names)}")
    estimator = _Estimator(model, data, dataset)
    return Adapter(dataset, estimator.answer, estimator.case, len(dataset.names))


def _from_model(model: Model) -> Adapter:
    state, plan = model.state, model.state.plan
    data = ModelData(state)

    @cache
    def empty_row() -> Features:
        return Features.read(plan, read_table(dict.fromkeys(plan.own_names), plan))

    def answer(rows: Floats, case: Case | None) -> tuple[Floats | Ints, Floats | None]:
        # Each row is a copy of this one, of which it keeps the text and the embeddings.
        like = case.result._features if case and isinstance(case.result, Explanation) else empty_row()
        like = state.settings.space.project(like)
        values = rows[:, : len(plan.columns)].copy()
        values[:, list(like.wide)] = like.values[:, list(like.wide)]
        with limit_threads(model.threads):
            answers = state.predictor.answer(replace(like.take(np.zeros(len(rows), np.intp)), values=values))
        return answers.prediction, answers.confidence

    def case(subject: Any) -> Case:
        if not isinstance(subject, Explanation):
            table = read_table(subject, plan)
            if len(table) != 1:
                raise ValueError(f"the subject must be one row, but there are {len(table):,}")
            [subject] = model.explain(table, change=[])
        if not subject.neighbors:
            raise ValueError(f"there is no vote to draw: {subject.reason}")
        voters = state.positions(voter.row for voter in subject.neighbors)
        return Case(subject, data.rows(subject._features)[0], voters)

    def column(given: ColumnKey | None) -> ColumnKey | None:
        if not isinstance(given, str) or given in data.dataset.names:
            return given
        name = find_name(given, plan.header)
        if name not in plan.names:
            reason = f" ({plan.set_aside[name]})" if name in plan.set_aside else ""
            raise ValueError(f"only columns that the model compares can be drawn, and {name!r} is not one{reason}")
        return data.dataset.names[plan.names.index(name)]

    return Adapter(data.dataset, answer, case, len(state.settings.space.sources), column)


@dataclass(frozen=True, eq=False)
class _Estimator:
    """A fitted estimator, or one verdict or estimate, with the `data` that it came from."""

    model: Any
    data: Any
    dataset: PlotData

    def answer(self, rows: Floats, _: Case | None) -> tuple[Floats | Ints, Floats | None]:
        model = self.model
        if isinstance(model, Verdict | Estimate):
            raise ValueError("a verdict knows only its own vote: draw regions for a model or a fitted estimator")
        if self.dataset.bands:
            return np.ravel(model.predict(self._as_fitted(rows))), None
        known = {label: code for code, label in enumerate(self.dataset.classes)}
        if strangers := [label for label in model.classes_.tolist() if label not in known]:
            raise ValueError(f"the classifier knows the class {strangers[0]!r}, which is not among the labels")
        codes = np.array([known[label] for label in model.classes_.tolist()])
        shares = model.predict_proba(self._as_fitted(rows))
        return codes[shares.argmax(axis=1)], shares.max(axis=1)

    def case(self, subject: Any) -> Case:
        model, dataset = self.model, self.dataset
        row = _subject_row(subject, dataset.names if hasattr(self.data, "columns") else None)
        if len(row) != len(dataset.names):
            raise ValueError(f"the subject must be one row of {len(dataset.names)} values, but it has {len(row)}")
        if isinstance(model, Verdict | Estimate):
            result = model
        elif hasattr(model, "explain"):
            result = model.explain(self._as_fitted(row[None]))[0]
        else:
            raise ValueError(f"a {type(model).__name__} cannot name its voters: use nearkin's estimator")
        for voter in result.neighbors:
            if voter.row >= len(dataset.codes) or dataset.target(voter.row) != voter.label:
                raise ValueError(f"the data is not what voted: row {voter.row} should have the label {voter.label!r}")
        return Case(result, row, np.array([voter.row for voter in result.neighbors]))

    def _as_fitted(self, rows: Floats) -> Any:
        """An estimator that was fitted on a frame checks the names of the columns."""
        if hasattr(self.model, "feature_names_in_") and hasattr(self.data, "columns"):
            return type(self.data)(dict(zip(self.data.columns, rows.T, strict=True)))
        return rows


def _subject_row(subject: Any, names: Sequence[str] | None) -> Floats:
    """Where both the data and the subject name their columns, they are matched by name."""
    own = list(subject.keys() if hasattr(subject, "keys") else getattr(subject, "columns", ()))
    if names and own and all(isinstance(name, str) for name in own):
        subject = [subject[find_name(name, own, "the subject")] for name in names]
    return np.asarray(subject, np.float64).ravel()


class ModelData:
    """Numbers are drawn in their own units. A text or an embedding is drawn as two principal components."""

    def __init__(self, state: State) -> None:
        self._core = state
        self._features = state.data.features
        self._written = state.plan.cells(state.table)
        self._directions = cache(self._principal_directions)
        self._training_components = cache(self._components)
        names, wide = state.plan.names, list(self._features.wide)
        self._column_count = len(names)
        # The column that each position comes from.
        self._columns = [*range(len(names)), *wide]
        self._across_date_line = [at for at in self._features.places.values() if _wraps(self._features.values[:, at])]
        self._names = [f"{name}, component 1" if at in wide else name for at, name in enumerate(names)]
        self._names += [f"{names[at]}, component 2" for at in wide]
        components = {*wide, *range(len(names), len(self._names))}
        target: NDArray[Any] = state.data.target.values
        classes = [] if state.classes is None else state.classes.to_list()
        dataset = PlotData(
            self._names,
            cache(self._variable),
            classes,
            target,
            state.plan.label,
            places=self._features.places,
            components=components,
        )
        self.dataset = dataset if classes else dataset.colored_by(target)

    def rows(self, subjects: Features) -> Floats:
        """Other rows' values, shaped (row, position)."""
        rows = subjects.values[:, self._columns]
        rows[:, self._across_date_line] %= 360
        if len(subjects):
            for second, column in enumerate(self._features.wide, self._column_count):
                rows[:, [column, second]] = self._components(column, subjects)
        return rows

    def _variable(self, position: int) -> Variable:
        at, name = self._columns[position], self._names[position]
        column, values = self._core.plan.columns[at], self._features.values[:, at]
        if at in self._features.wide:
            component = 0 if position == at else 1
            return Variable(name, self._training_components(at, self._features)[:, component])
        if column.kind not in ("category", "boolean"):
            return Variable(name, values % 360 if at in self._across_date_line else values, dated=column.kind == "date")
        # The plan keeps categories in lower case, so take each one's spelling from the first row that has it.
        codes, firsts = np.unique(values, return_index=True)
        cells = self._written.to_series(at).gather(firsts).to_list()
        spellings = dict(zip(codes.tolist(), (str(cell).strip() for cell in cells), strict=True))
        # A category may have lost its last row in an update.
        unused = [""] * len(column.categories) or ["false", "true"]
        return Variable(name, values, [spellings.get(code, blank) for code, blank in enumerate(unused)])

    def _components(self, column: int, rows: Features) -> Floats:
        center, directions = self._directions(column)
        blocks = (self._coordinates(column, rows.take(span)) for span in spans(len(rows), _COMPONENT_ROWS))
        return np.vstack([(block - center) @ directions for block in blocks])

    def _principal_directions(self, column: int) -> tuple[Floats, Floats]:
        sample = self._coordinates(column, self._features.take(sample_rows(len(self._features), _COMPONENT_ROWS)))
        center = sample.mean(axis=0)
        directions = np.zeros((sample.shape[1], 2))
        found = np.linalg.svd(sample - center, full_matrices=False).Vh[:2]
        directions[:, : len(found)] = found.T
        return center, directions

    def _coordinates(self, column: int, rows: Features) -> Floats:
        """As the model compares them."""
        encoder = self._core.settings.space.encoders[column]
        assert isinstance(encoder, Block)
        coordinates = np.empty((encoder.width, len(rows)))
        encoder.transform(encoder.coordinates(rows, column), coordinates)
        return coordinates.T


def _wraps(longitudes: Floats) -> bool:
    """Whether places lie together only if longitude is counted from 0 to 360."""
    known = longitudes[~np.isnan(longitudes)]
    return bool(len(known)) and bool(np.ptp(known % 360) < np.ptp(known) / 2)
