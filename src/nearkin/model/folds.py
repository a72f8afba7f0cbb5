"""Cross-validation in which a scored row shapes nothing: no scale, filling, list of categories, weight or setting."""

from math import ceil
from typing import TYPE_CHECKING

import numpy as np

from nearkin.model.content import shuffled
from nearkin.model.electorate import Electorate
from nearkin.runtime.arrays import Flags, Floats, Ints
from nearkin.tables import UNSEEN
from nearkin.tables.names import counted
from nearkin.tuning import tune

if TYPE_CHECKING:
    from nearkin.model.model import Model

_FOLDS = 5
# Scoring this many rows pins the accuracy to within a point. Each further fold would cost another tuning.
ENOUGH_ROWS = 10_000


def folds(features: Floats, codes: Ints, k: int) -> list[Ints]:
    """The rows to hold out in each turn. Every fold has the table's mix of classes, and leaves at least k rows."""
    if len(codes) <= k:
        raise ValueError(
            f"with {counted(len(codes), 'row')} and k = {k}, none can be held out: add rows, or give a test table"
        )
    order = shuffled(features, codes)
    # Classes line up by first appearance, so that their names play no part.
    first_seen = np.unique(codes[order], return_index=True)[1]
    order = order[np.argsort(first_seen[codes[order]], kind="stable")]
    count = max(min(_FOLDS, len(codes)), ceil(len(codes) / (len(codes) - k)), len(codes) // ENOUGH_ROWS)
    turns = min(count, ceil(ENOUGH_ROWS * count / len(codes)))
    return [order[fold::count] for fold in range(turns)]


def predict_fold(model: "Model", held_out: Ints) -> Ints:
    """Fit to all the other rows as the user asked, and classify these."""
    known, scored = np.delete(model.features, held_out, axis=0), model.features[held_out]
    _recode_categories(known, scored, model.plan.categorical)
    classes, codes = np.unique(np.delete(model.codes, held_out), return_inverse=True)
    settings = tune(known, model.plan.categorical, codes, **model.given)
    return classes[Electorate(known, codes, settings).vote(scored)[0]]


def _recode_categories(known: Floats, scored: Floats, categorical: Flags) -> None:
    """Number the categories, in place, as a plan would that had seen only the known rows."""
    for column in np.flatnonzero(categorical):
        seen = np.unique(known[:, column])
        for values in (known[:, column], scored[:, column]):
            codes = np.where(np.isin(values, seen), np.searchsorted(seen, values), UNSEEN)
            values[:] = np.where(np.isnan(values), np.nan, codes)
