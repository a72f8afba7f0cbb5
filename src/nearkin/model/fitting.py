"""From a table that has been read to a fitted state, with the checks that its rows and labels must pass."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import polars as pl

from nearkin.data import Classes, Dataset, Numbers
from nearkin.data.groups import anonymous_groups
from nearkin.display.messages import counted, listed, quoted
from nearkin.encode import Features
from nearkin.fitted import Options
from nearkin.model.analysis.leakage import LeakageCandidates
from nearkin.model.pandas_frames import Origin
from nearkin.model.predictor import Predictor
from nearkin.model.state import State, kept_cells
from nearkin.predict.labels import ClassWeight
from nearkin.runtime.arrays import Floats, Ints
from nearkin.tables import Labels, Training, match_labels
from nearkin.tables.parsing.groups import lone_numbers
from nearkin.tables.parsing.tokens import is_bare_number
from nearkin.tables.schema.selection import described
from nearkin.tables.table import Columns
from nearkin.tuning.text import useless_text

# Up to this many different numbers may be grades, such as half stars or shoe sizes.
_MOST_GRADES = 30
# The share of the classes that must be numbers, which leaves room for a stray word among measurements.
_NUMERIC_SHARE = 0.9
# With less than this share of its rows left to compare, a model would speak for a remnant of the table.
_LEAST_LEFT = 0.1
_HEAVIEST = 1e9
_USELESS = "text that does not help"


def fit_state(
    training: Training, options: Options, class_weight: ClassWeight, categories: Columns, origin: Origin | None
) -> State:
    training = without_blank_rows(training)
    if training.labels is not None:
        training = replace(training, notes=training.notes + _check_labels(training, training.labels, categories))
    dataset = partial(_dataset, class_weight=class_weight)
    training, predictor = fit_dropping_text(training, options, dataset)
    if (left := without_blank_rows(training)) is not training:  # some rows had nothing but the text that was dropped
        training, predictor = left, Predictor.fit(dataset(left), options)
    table = kept_cells(training.plan, training.table, predictor.data.features)
    classes = None if training.labels is None else training.labels.classes
    balanced = isinstance(class_weight, str)
    origin = origin and origin.keeping(table.rows, [training.plan.label])
    state = State(
        table, training.plan, classes, training.notes, options, predictor, balanced, training.rows_given, origin
    )
    return replace(state, notes=(*state.notes, *_wild_targets(state), *_learned_ids(state)))


def _wild_targets(state: State) -> list[str]:
    """A note on the rows whose targets count for less than they say."""
    target = state.data.target
    if not isinstance(target, Numbers) or not len(wild := np.flatnonzero(target.counted != target.values)):
        return []
    verb, each = ("is", "It") if len(wild) == 1 else ("are", "Each")
    return [
        f"The {state.plan.label or 'target'} of {state.name_rows(wild, target.values[wild])} {verb} far beyond the "
        f"others, and may be mistyped. {each} counts only as far as the rows most like it go."
    ]


def _learned_ids(state: State) -> list[str]:
    """A note on each column that seems to be a repeated id, and that counts for more than the average column."""
    weights = state.column_weights
    # A measurement can repeat too, as one at its instrument's limit does, but no id has a fraction.
    values = state.data.features.values
    fractions = {name for name, column in zip(state.plan.names, values.T, strict=True) if (column % 1 > 0).any()}
    heavy = [name for name, weight in weights.items() if weight > 1 and name not in fractions]
    return [
        f"The model leans on {quoted(name)}, whose values look like repeated ids. If new rows will have other values "
        "there, its answers will be too sure: name the column in --group."
        for name, _ in (LeakageCandidates(state).ids(heavy) if heavy and state.plan.time is None else ())
    ]


def _dataset(training: Training, class_weight: ClassWeight) -> Dataset:
    target: Classes | Numbers
    if (labels := training.labels) is not None:
        target = Classes(labels.codes, len(labels.classes), _class_weights(labels, class_weight))
    elif class_weight is None and training.targets is not None:
        target = Numbers(training.targets)
    else:
        raise ValueError("a number has no classes, so --target takes no --class-weight")
    features = Features.of(training)
    return Dataset(features, target, anonymous_groups(training.groups, features), training.times)


def without_blank_rows(training: Training) -> Training:
    """A row with no value at all would be filled with medians, and vote from the very middle of the data."""
    blank, labels, plan = np.asarray(np.isnan(training.features).all(axis=1)), training.labels, training.plan
    if (left := np.count_nonzero(~blank)) < _LEAST_LEFT * len(blank):
        others = f" Name another in --use: {described(plan.set_aside)}." if plan.set_aside else ""
        raise ValueError(
            f"only {left:,} of the {counted(len(blank), 'row')} of {training.table.name} have a value in "
            f"{listed(plan.names)}, which is all that can be compared.{others}"
        )
    if labels is not None and plan.label is None:  # whoever gave the labels apart counts on getting every class back
        blank &= np.isin(labels.codes, labels.codes[~blank])
    if not blank.any():
        return training
    training = training.take(np.flatnonzero(~blank))
    if training.labels is not None:
        present, codes = np.unique(training.labels.codes, return_inverse=True)
        labels = Labels(training.labels.classes.gather(present), codes)
    notes = (*training.notes, f"Set aside {counted(blank.sum(), 'row')} with no value to compare.")
    return replace(training, labels=labels, notes=notes)


def _class_weights(labels: Labels, wanted: ClassWeight) -> Floats | None:
    """One for each class. A mapping's keys are matched as a test table's labels are, so 1 and "1" are the same."""
    if wanted is None:
        return None
    if isinstance(wanted, str) and wanted == "balanced":
        return len(labels.codes) / len(labels.classes) / np.bincount(labels.codes)
    if not isinstance(wanted, Mapping):
        raise ValueError(f"class_weight must be 'balanced', or map classes to weights, not {quoted(wanted)}")
    weights = np.ones(len(labels.classes))
    codes = match_labels(pl.Series(list(map(str, wanted)), dtype=pl.String), labels.classes)
    for (label, weight), code in zip(wanted.items(), codes, strict=True):
        if code < 0:
            raise ValueError(f"there is no class {quoted(label)} to weigh: they are {listed(labels.classes.to_list())}")
        if not isinstance(weight, Real) or not 1 / _HEAVIEST <= float(weight) <= _HEAVIEST:
            raise ValueError(
                f"the weight of {quoted(label)} must be from {1 / _HEAVIEST:g} to {_HEAVIEST:g}, not {weight}"
            )
        weights[code] = weight
    return weights


def _check_labels(training: Training, labels: Labels, categories: Columns) -> tuple[str, ...]:
    """Refuse a label that is a measurement, unless it is among `categories`. Returns notes on poor classes."""
    classes, label = labels.classes.to_list(), training.plan.label
    sizes = np.bincount(labels.codes)
    meant = label in training.table.find_all(categories)
    notes = [] if meant else _check_numbers(_as_numbers(classes), sizes, label)
    if len(classes) == 1:
        notes.append(f"Every row has the label {quoted(classes[0])}, so every prediction will be that.")
    elif lone := [classes[code] for code in np.flatnonzero(sizes == 1)]:
        notes.append(f"There is only one row of {'each of ' * (len(lone) > 1)}{listed(lone)}: too few to test.")
    return tuple(notes)


def _check_numbers(numbers: Floats, sizes: Ints, label: str | None) -> list[str]:
    # Whole numbers with no gaps between them are how classes are usually numbered.
    if len(numbers) < max(3, _NUMERIC_SHARE * len(sizes)) or (np.diff(numbers) == 1).all():
        return []
    fractions, many = (numbers != np.round(numbers)).any(), len(numbers) > _MOST_GRADES
    mostly_lone = 2 * np.count_nonzero(sizes == 1) > len(sizes)
    which = "label" if label is None else f"label {quoted(label)}"
    count = f"{len(numbers):,} different numbers in {counted(sizes.sum(), 'row')}"
    if sum([fractions, many, mostly_lone]) >= 2:
        insist = "" if label is None else " If each number is a class, name the label in --categories too."
        raise ValueError(
            f"the {which} looks like a measurement, not a class: it has {count}. To estimate it, name it in --target, "
            f"as `nearkin estimate` does, or use TableRegressor.{insist}"
        )
    if not many:
        return []
    return [f"The {which} has {count}, and each is a class. If it is a measurement, name it in --target."]


def _as_numbers(classes: list[Any]) -> Floats:
    """The classes that are numbers, in order."""
    numbers = lone_numbers([text for text in map(str, classes) if is_bare_number(text)], None)
    return np.sort(numbers[np.isfinite(numbers)])


def fit_dropping_text(
    training: Training, options: Options, dataset: Callable[[Training], Dataset]
) -> tuple[Training, Predictor]:
    """A predictor, and the training table that it was fitted to: just as if useless text had been ignored."""
    data, dropped = dataset(training), []
    useless = useless_text(data, options)
    while True:
        if useless:
            dropped += [training.plan.names[column] for column in useless]
            training = _without(training, useless)
            data = dataset(training)
        predictor = Predictor.fit(data, options)
        weights = predictor.settings.space.column_weights
        if not (useless := [column for column in data.features.optional_text if not weights[column]]):
            break
    notes = [f"Set aside {listed(dropped)} ({_USELESS}). To compare one anyway, name it in --text."] * bool(dropped)
    if kept := [column.name for column in training.plan.columns if column.kind == "text"]:
        notes.append(f"Compared {listed(kept)} as text, which a saved model or a report will contain.")
    return replace(training, notes=(*training.notes, *notes)), predictor


def _without(training: Training, columns: list[int]) -> Training:
    plan = training.plan.without_text(columns, _USELESS)
    return replace(training, plan=plan, features=np.delete(training.features, columns, axis=1))
