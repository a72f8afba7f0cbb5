"""A model stores the text that it compares, so text that does not help is dropped from it altogether."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from nearkin.model.predictor import Predictor
from nearkin.tables import Training
from nearkin.tables.names import listed
from nearkin.tuning import Dataset, Options
from nearkin.tuning.blocks import useless_text

_USELESS = "text that does not help"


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
    plan = training.plan
    kept = tuple(column for at, column in enumerate(plan.columns) if at not in columns)
    plan = replace(plan, columns=kept, set_aside=plan.set_aside | {plan.names[at]: _USELESS for at in columns})
    return replace(training, plan=plan, features=np.delete(training.features, columns, axis=1))
