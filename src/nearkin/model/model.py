"""What users call: a labeled table, ready to answer for others."""

import os
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any, Unpack

from nearkin.display.messages import for_caller
from nearkin.display.pages import as_html, lines
from nearkin.encode import Features
from nearkin.fitted import Options
from nearkin.model.analysis.audit import audit
from nearkin.model.analysis.cross_validation import cross_validate
from nearkin.model.analysis.scores import Evaluation
from nearkin.model.analysis.suspects import Audit
from nearkin.model.analysis.test_table import score_test
from nearkin.model.answers import AnsweredTable, Extras, answer_plain_row
from nearkin.model.calls import known_keywords, public_call, read_other, warn
from nearkin.model.drift import Drift
from nearkin.model.explanation import Explanation
from nearkin.model.explanation.build import explain_changed, explain_new, explain_training_rows
from nearkin.model.fitting import fit_state
from nearkin.model.pandas_frames import Frame, Origin, as_given
from nearkin.model.question import Question
from nearkin.model.reasons import column_effects
from nearkin.model.state import State
from nearkin.model.storage.archive import read_model, write_model
from nearkin.model.unlabeled.similar_rows import SimilarRows
from nearkin.model.update import update
from nearkin.predict.labels import ClassWeight
from nearkin.runtime.threads import limit_threads
from nearkin.tables import ReadOptions, TableOptions, read_training
from nearkin.tables.files.frames import lone_row
from nearkin.tables.pool import require_pool
from nearkin.tables.table import Columns


class Model:
    """What `fit` and `load` return. It never changes, so it is safe to share between threads, and to pickle.

    Wherever a method takes a table, that is whatever `fit` takes, or a dict of values for one row, in which a column
    left out is not known. A pandas frame is answered by one, whose index has the rows' labels, and any other table by a
    Polars frame. Rows count from 0. Bad input is a `ValueError`, and every note is a `TableWarning`. After a fork,
    `audit`, `save` and `load` are refused if the parent has used Polars' threads.

    Attributes
    ----------
    classes : polars.Series or None
        The labels as written, or None for a model of a number.
    settings : Settings
        What was tuned: `k`, `metric`, `weights`, `scale`, and `accuracy_by_k` or `error_by_k`.
    notes : tuple of str
        What was set aside, and why.
    column_effects, column_weights : dict of str to float

    Examples
    --------
    >>> model = fit("examples/penguins.csv", label="species")
    >>> model.predict({"bill_length_mm": 47, "flipper_length_mm": 220})["prediction"].item()
    'Gentoo'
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
        neighbors: int = 0,
        toward: Any = None,
        min_confidence: float = 0,
        max_distance: float | None = None,
        **reading: Unpack[ReadOptions],
    ) -> Frame:
        """Answer each row of a table.

        Parameters
        ----------
        new : table
        probabilities : bool, default=False
            Add `probability_<class>` for each class.
        reasons : int, default=0
            Add `reason_1` and so on.
        neighbors : int, default=0
            Add the closest rows: `neighbor_1`, an id or a row's number, and `neighbor_1_<target>`, and so on.
        toward : class, optional
            Add its probability, and make every reason speak of it.
        min_confidence : float from 0 to 1, default=0
            Give no answer under this confidence.
        max_distance : float, optional
            Give no answer if no training row is this near.
        **reading
            How to read a file, as for `fit`.

        Returns
        -------
        DataFrame
            A line for each row: `prediction` and `confidence`, the probability that it is right; or for a number,
            `prediction`, `low` and `high`, which hold the truth nine times in ten. With no answer, `prediction` is
            null.

        Examples
        --------
        >>> model = fit("examples/penguins.csv", label="species")
        >>> model.predict("examples/new-penguins.csv", reasons=1).columns
        ['prediction', 'confidence', 'reason_1']
        """
        is_bare = not (reading or probabilities or reasons or neighbors or min_confidence)
        if is_bare and toward is None and max_distance is None:
            plain = self.state.plan.plain_row(lone_row(new))
            with limit_threads(self.threads):
                if plain is not None and (frame := answer_plain_row(self.state, plain)) is not None:
                    return self._as_given(frame, new)
        with public_call(self.threads):
            question = Question.of(self.state, toward=toward, min_confidence=min_confidence, max_distance=max_distance)
            table = read_other(new, self.state.plan, reading)
            answered, drift = (
                AnsweredTable(self.state, table, question, Extras(probabilities, reasons, neighbors)),
                Drift(self.state),
            )
            drift.add(table, answered.features)
            warn(drift.notes())
            return self._as_given(answered.frame(), new)

    def effects(self, new: Any, *, toward: Any = None, **reading: Unpack[ReadOptions]) -> Frame:
        """Give every row's reasons as numbers.

        Parameters
        ----------
        new : table
        toward : class, optional
            The class whose probability is shared out. By default, each row's answer.
        **reading
            How to read a file, as for `fit`.

        Returns
        -------
        DataFrame
            A line for each row: `baseline`, and each compared column's effect. They add up to the row's estimate or
            probability. A cell that is not known has 0, and a place's two columns have half of its effect each.

        Examples
        --------
        >>> model = fit("examples/penguins.csv", label="species")
        >>> model.effects("examples/new-penguins.csv", toward="Gentoo").columns[:2]
        ['baseline', 'island']
        """
        with public_call(self.threads):
            question, table = Question.of(self.state, toward=toward), read_other(new, self.state.plan, reading)
            answered = AnsweredTable(self.state, table, question, Extras())
            return as_given(answered.effects_frame(), Origin.of(new))

    def explain(
        self,
        new: Any,
        *,
        toward: Any = None,
        change: Columns = None,
        min_confidence: float = 0,
        max_distance: float | None = None,
        **reading: Unpack[ReadOptions],
    ) -> list[Explanation]:
        """Answer each row of a table, with its reasons, its what-ifs and its voters.

        Parameters
        ----------
        new : table
        toward : class, optional
            The class that reasons and what-ifs speak of. By default, each row's answer.
        change : column or list of columns, optional
            Those that a what-if may change. Columns that they settle move with them. With `[]`, none is tried.
        min_confidence, max_distance, **reading
            As for `predict`.

        Returns
        -------
        list of ClassExplanation or NumberExplanation

        Examples
        --------
        >>> model = fit("examples/penguins.csv", label="species")
        >>> model.explain("examples/new-penguins.csv")[1].label
        'Gentoo'
        """
        with public_call(self.threads):
            question = Question.of(
                self.state, toward=toward, change=change, min_confidence=min_confidence, max_distance=max_distance
            )
            return explain_new(self.state, read_other(new, self.state.plan, reading), question)

    def explain_rows(
        self,
        rows: Iterable[int],
        *,
        values: Mapping[str, Any] | None = None,
        toward: Any = None,
        change: Columns = None,
        min_confidence: float = 0,
        max_distance: float | None = None,
        **reading: Unpack[ReadOptions],
    ) -> list[Explanation]:
        """What the other training rows say of some of them; or with a `time`, the earlier rows.

        Parameters
        ----------
        rows : iterable of int
            Positions in the table that was given to `fit`.
        values : dict, optional
            Cells to put in place of each row's own.
        toward, change, min_confidence, max_distance, **reading
            As for `explain`.

        Returns
        -------
        list of ClassExplanation or NumberExplanation

        Examples
        --------
        >>> model = fit("examples/penguins.csv", label="species")
        >>> model.explain_rows([0])[0].label
        'Adelie'
        """
        with public_call(self.threads):
            question = Question.of(
                self.state, toward=toward, change=change, min_confidence=min_confidence, max_distance=max_distance
            )
            if not values:
                return explain_training_rows(self.state, self.state.positions(rows), question)
            typed = read_other(dict(values), self.state.plan, reading)
            return explain_changed(self.state, self.state.positions(rows), typed, question)

    def similar(self, new: Any = None, k: int = 5, *, cells: bool = False, **reading: Unpack[ReadOptions]) -> Frame:
        """Find similar rows, by the distance that the model learned, each with its class or number.

        Parameters
        ----------
        new, k, cells, **reading
            As for `nearkin.similar`.

        Returns
        -------
        DataFrame

        Examples
        --------
        >>> model = fit("examples/penguins.csv", label="species")
        >>> len(model.similar("examples/new-penguins.csv", k=2))
        10
        """
        with public_call(self.threads):
            table = None if new is None else read_other(new, self.state.plan, reading)
            among = SimilarRows.of_model(self.state)
            pairs, notes = among.pairs(table, k, cells)
        warn(notes)
        return among.as_given(pairs, new)

    def evaluate(
        self, test: Any = None, *, labels: Any = None, toward: Any = None, **reading: Unpack[ReadOptions]
    ) -> Evaluation:
        """Score the model on rows that it has not met.

        Parameters
        ----------
        test : table, optional
            A labeled one. Without it, the score is by cross-validation, tuning afresh in each fold.
        labels : sequence, optional
            The test's classes or numbers, if it has no column of them.
        toward : class, optional
            The one of which to say how much the likeliest rows would catch. By default, a rare one.
        **reading
            How to read a file, as for `fit`.

        Returns
        -------
        ClassEvaluation or NumberEvaluation

        Examples
        --------
        >>> model = fit("examples/penguins.csv", label="species")
        >>> model.evaluate().accuracy > 0.95
        True
        """
        with public_call(self.threads):
            of_interest = Question.of(self.state, toward=toward).toward
            if test is None:
                if labels is not None:
                    raise ValueError("labels= are those of a test table, so give one")
                return cross_validate(self.state, of_interest)
            return score_test(self.state, read_other(test, self.state.plan, reading), labels, of_interest)

    def measure_recall(self, new: Any = None, **reading: Unpack[ReadOptions]) -> float:
        """Measure the share of the true k nearest rows that the model finds.

        Parameters
        ----------
        new : table, optional
            Up to 2,000 of its rows are tried, or without it, of the model's own.
        **reading
            How to read a file, as for `fit`.

        Returns
        -------
        float

        Examples
        --------
        >>> model = fit("examples/penguins.csv", label="species")
        >>> model.measure_recall()
        1.0
        """
        with public_call(self.threads):
            plan = self.state.plan
            return self.state.predictor.measure_recall(
                None if new is None else Features.read(plan, read_other(new, plan, reading))
            )

    def audit(self) -> Audit:
        """Find the training rows whose label is probably wrong.

        Returns
        -------
        ClassAudit or NumberAudit

        Examples
        --------
        >>> model = fit("examples/penguins.csv", label="species")
        >>> model.audit().rows
        344
        """
        require_pool("the training table")
        with public_call(self.threads):
            return audit(self.state)

    def update(
        self, add: Any = None, remove: Any = (), *, labels: Any = None, **reading: Unpack[ReadOptions]
    ) -> "Model":
        """Make a new model with rows added, corrected or removed. Nothing is tuned.

        Parameters
        ----------
        add : table, optional
            Labeled rows. One replaces the row that has its id.
        remove : iterable, optional
            Ids, or row positions if the model has no id.
        labels : sequence, optional
            The added rows' classes or numbers, if they have no column of them.
        **reading
            How to read a file, as for `fit`.

        Returns
        -------
        Model

        Examples
        --------
        >>> model = fit("examples/penguins.csv", label="species")
        >>> model.update(add={"species": "Emperor", "body_mass_g": 30000}, remove=[73]).classes[2]
        'Emperor'
        """
        if add is None and labels is not None:
            raise ValueError("labels= are those of the rows to add, so give add= too")
        if isinstance(remove, str) or not isinstance(remove, Iterable):
            remove = [] if remove is None else [remove]
        with public_call(self.threads):
            table = None if add is None else read_other(add, self.state.plan, reading)
            state, notes = update(self.state, table, labels, list(remove), Origin.of(add))
        warn(notes)
        return Model(state, self.threads)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one file, which contains the compared columns of every training row.

        Parameters
        ----------
        path : str or path

        Examples
        --------
        >>> fit("examples/penguins.csv", label="species").save("penguins.nkin")
        """
        require_pool("the training table")
        write_model(self.state, path)

    def _as_given(self, answers: Any, new: Any) -> Frame:
        """A class comes back in the type that its column had."""
        own = self.state.origin
        dtype = own.dtypes.get(self.state.label_name) if own and self.classes is not None else None
        return as_given(answers, Origin.of(new), like={"prediction": dtype})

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
    """Learn from a labeled table.

    Parameters
    ----------
    table : path, frame, 2-D array, dict of columns, or list of rows
    label : str or int, optional
        The column of classes, by name or by position from 0.
    labels : sequence, optional
        The classes, apart from the table. `fit(X, y)` does the same.
    target : str, int or sequence, optional
        In place of those, the column of numbers to estimate, or its values.
    k : int, optional
        How many neighbors vote. It and the next three are tuned unless given.
    metric : {"euclidean", "manhattan", "chebyshev", "cosine"}, optional
    weights : {"uniform", "distance", "inverse-square", "gaussian"}, optional
    scale : {"standard", "min-max", "robust", "none"}, optional
        In place of learned column weights.
    plain : bool, default=False
        Tune nothing, and count every column alike.
    class_weight : "balanced" or dict, optional
        A factor on each class's claim to be the answer, which is 1 for any left out. Probabilities stay true.
    recall : float above 0 and up to 1, optional
        The share of the true neighbors to find, which on many rows is quicker. By default, all.
    group : str or int, optional
        Rows that share this column, such as a patient's, are held out together in tuning and scoring.
    time : str or int, optional
        Tune and score on the rows that are later by this column.
    threads : int, optional
        Use only so many cores, here and in the model's methods. Reading is limited by `POLARS_MAX_THREADS`.
    id : str or int, optional
        The column that names each voter. It is not compared.
    ignore, use : column or list of columns, optional
        Those to leave out, and those to compare although they would be set aside.
    categories, numbers, text : column or list of columns, optional
        Those to read that way.
    same : column or list of columns, optional
        Only rows that match in these are neighbors.
    encoding : str, default="utf-8"
        This and the rest say how to read a file. Every method that reads a table takes them too.
    decimal : {".", ","}, optional
    date_order : {"dmy", "mdy"}, optional
    separator : str, optional
        One character, "tab" or "space".
    skip_rows : int, optional
        So many lines are skipped, and the next is the header.
    no_header : bool, default=False
    sheet : str or int, optional

    Returns
    -------
    Model

    Examples
    --------
    >>> fit("examples/penguins.csv", label="species").classes.to_list()
    ['Adelie', 'Chinstrap', 'Gentoo']
    """
    options, reading = Options(k, metric, weights, scale, bool(plain), recall), known_keywords(reading, TableOptions)
    with public_call(threads):
        find_text = not (plain or scale)  # only tuning can tell whether text helps
        training = read_training(
            table, label, labels=labels, target=target, group=group, time=time, find_text=find_text, **reading
        )
        state = fit_state(training, options, class_weight, reading.get("categories"), Origin.of(table))
    warn(state.notes)
    return Model(state, threads)


def load(path: str | os.PathLike[str], *, recall: float | None = None, threads: int | None = None) -> Model:
    """Open a saved model. The file is data only: nothing in it is run.

    Parameters
    ----------
    path : str or path
    recall : float, optional
        In place of the one that it was fitted with. 1 is exact.
    threads : int, optional

    Returns
    -------
    Model

    Examples
    --------
    >>> fit("examples/penguins.csv", label="species").save("penguins.nkin")
    >>> len(load("penguins.nkin").classes)
    3
    """
    require_pool(os.fspath(path))
    with public_call(threads):
        state = read_model(path)
        return Model(state if recall is None else state.with_recall(recall), threads)
