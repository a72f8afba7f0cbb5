"""From a dataset to its settings: put it in an order of its own, find how its rows are related, and choose."""

from dataclasses import replace

import numpy as np

from nearkin.data import Classes, Dataset, Numbers
from nearkin.data.order import column_order, shuffled
from nearkin.data.relations import with_relations
from nearkin.data.splits import Holdout, TooFewRows
from nearkin.data.wild_targets import capped_targets
from nearkin.fitted.settings import REACH_PERCENTILE, REACH_ROWS, Options, Settings
from nearkin.runtime.arrays import Floats, Ints
from nearkin.search import Index, Metric
from nearkin.search.index import check_k
from nearkin.tuning.calibration import base_rates
from nearkin.tuning.choice import choose_settings
from nearkin.tuning.grid import points_of
from nearkin.tuning.text import Blocks, fit_blocks

# To take a stranger for a near-copy makes a confident mistake, and the reverse only a cautious answer. So the first
# counts this many times as much.
_STRANGER_COST = 3


def tune(data: Dataset, options: Options, *, try_guide: bool = True) -> tuple[Dataset, Settings]:
    """The data with the scores that its rows got while held out, and its settings.

    What is given is kept, and the rest is tuned, or with `plain` is that of plain kNN. The work is done with rows,
    columns and classes in an order of their own, and the results are put back in the table's.
    """
    if options.k is not None:
        check_k(options.k, len(data), leave_one_out=False)
    columns = column_order(data)
    rows = shuffled(data, columns)
    ordered = _in_order(data, rows, columns)
    capped = capped_targets(ordered) if isinstance(data.target, Numbers) and not options.plain else None
    if capped is not None:
        ordered = replace(ordered, target=Numbers(capped))
    ordered, settings = _tune_related(ordered, options, try_guide)

    back = np.argsort(rows)
    projected = {int(columns[at]): cells[back] for at, cells in ordered.features.projected.items()}
    data = replace(
        data,
        features=replace(data.features, projected=projected),
        guide_scores=None if ordered.guide_scores is None else ordered.guide_scores[back],
    )
    if isinstance(data.target, Numbers):
        data = replace(data, target=Numbers(data.target.values, None if capped is None else capped[back]))
    return data, _for_table(settings.with_columns_at(columns), data, options)


def _in_order(data: Dataset, rows: Ints, columns: Ints) -> Dataset:
    ordered = data.take(rows)
    features = ordered.features.select(columns.tolist())
    np.add(features.values, 0.0, out=features.values)  # -0 would make copies differ
    return Dataset(features, ordered.target.anonymous(), ordered.groups, ordered.times)


def _for_table(settings: Settings, data: Dataset, options: Options) -> Settings:
    """With what depends on the table's own numbering of its classes, and what tuning has no use for."""
    return replace(
        settings,
        recall=options.recall,
        base_rates=base_rates(data.target, options) if isinstance(data.target, Classes) else None,
        for_near_copies=settings.for_near_copies and _for_table(settings.for_near_copies, data, options),
    )


def _tune_related(data: Dataset, options: Options, try_guide: bool) -> tuple[Dataset, Settings]:
    """Choose settings with related rows held out together, and others for new rows that will have relatives."""
    data, related = with_relations(data)
    data, blocks = fit_blocks(data, options)
    data, settings = choose_settings(data, options, blocks, try_guide)
    if data.groups is not None:
        strangers = _nearest_held_out(settings, replace(data, times=None))[1]
        reach = float(np.percentile(strangers, REACH_PERCENTILE, method="higher")) if len(strangers) else None
        settings = replace(settings, reach=reach)
    if related is not None:
        settings = _with_near_copy_settings(settings, data, related, options, blocks)
    return data, settings


def _with_near_copy_settings(
    cautious: Settings, data: Dataset, related: Ints, options: Options, blocks: Blocks
) -> Settings:
    """`data` has the near-copies in its groups, and `related` is equal for them."""
    grouped = replace(data, guide_scores=None)
    ungrouped = replace(grouped, groups=None)
    has_relatives = np.bincount(related)[related] > 1
    try:
        _, settings = choose_settings(ungrouped, options, blocks, try_guide=False, scored=has_relatives)
    except TooFewRows:
        return cautious
    rows, to_any = _nearest_held_out(settings, ungrouped)
    radius = _dividing_distance(to_any[has_relatives[rows]], _nearest_held_out(settings, grouped)[1])
    return cautious if radius is None else replace(cautious, for_near_copies=settings, near_copy_radius=radius)


def _nearest_held_out(settings: Settings, data: Dataset) -> tuple[Ints, Floats]:
    """Some held-out rows, and the distance from each to the nearest row that may vote on it."""
    holdout = Holdout.of(data).some(REACH_ROWS)
    points, metric = points_of(settings, data), Metric.named(settings.metric)
    distances = np.empty(len(holdout.rows))
    for known, queries, self_rows, asked in holdout.qualified_searches(points):
        distances[asked] = Index(points[known], metric).neighbors(queries, 1, self_rows=self_rows)[0][:, 0]
    return holdout.rows, distances


def _dividing_distance(to_relatives: Floats, to_strangers: Floats) -> float | None:
    """The distance that best tells the first from the second, or None if none does better than no rule."""
    if not len(to_relatives) or not len(to_strangers):
        return None
    distances = np.unique(np.concatenate([to_relatives, to_strangers]))
    halfway = (distances[:-1] + distances[1:]) / 2
    relatives = np.searchsorted(np.sort(to_relatives), halfway) / len(to_relatives)
    strangers = np.searchsorted(np.sort(to_strangers), halfway) / len(to_strangers)
    gains = relatives - _STRANGER_COST * strangers
    return float(halfway[gains.argmax()]) if gains.max(initial=0) > 0 else None
