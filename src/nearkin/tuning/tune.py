"""Choose whatever the user left open: the space, whether a guide helps, and how the vote is counted."""

from dataclasses import replace

import numpy as np

from nearkin.data import Classes, Dataset, Numbers
from nearkin.data.near_copies import near_copies
from nearkin.data.order import column_order, sample_rows, shuffled
from nearkin.data.splits import Holdout, merged_groups
from nearkin.encode import Space
from nearkin.encode.category import MOST_AXES
from nearkin.encode.space import power_of
from nearkin.fitted.intervals import IntervalCalibrator, winsorized
from nearkin.fitted.settings import LEARNED, Options, Settings
from nearkin.runtime.arrays import Floats, Ints
from nearkin.search.index import check_k
from nearkin.tuning.calibration import base_rates, calibrate, held_out_reach
from nearkin.tuning.grid import FEWEST_ROWS_TO_LEARN, GUIDED_KS, PLAIN_K, Trial, affordable, best_rule, far_moved_share
from nearkin.tuning.nca import learned_spaces
from nearkin.tuning.text import Blocks, fit_blocks

# Rows in the sample, and those of them that column weights are learned on: more would choose better, and cost time.
_SAMPLE_ROWS, _ANCHORS = 10_000, 600
# The sample when k is given. Little else depends on how densely the rows lie, so a small one serves.
_QUICK_SAMPLE_ROWS = 2000
# A wide table gets a sample of about this many coordinates, but of no fewer rows than this.
_SAMPLE_CELLS, _FEWEST_SAMPLE_ROWS = 2_000_000, 500
# Up to here a table is small: it has no rows to spare for scoring alone, and classes get no guide.
_SMALL_TABLE = 1000
# A number says more than a class does, so its guide pays from fewer rows.
_FEWEST_NUMBERS_TO_GUIDE = 500
# A guide must lower the held-out loss by this many standard errors.
_CLEAR_GAIN = 1.0
# For a number: the weights of the guide's score that are tried in turn, as shares of the columns' distance, until at
# most this share of the vote is moved far. That leaves a margin under the 5% that the manual states.
_GUIDE_WEIGHTS, _MOST_FAR_MOVED = (1 / 16, 1 / 8, 1 / 4, 1 / 2, 1, 2, 4), 0.04


def tune(data: Dataset, options: Options, *, try_guide: bool = True) -> tuple[Dataset, Settings]:
    """The data with the scores that its rows got while held out, and its settings.

    What is given is kept, and the rest is tuned, or with `plain` is that of plain kNN. The work is done with rows,
    columns and classes in an order of their own, and the results are put back in the table's.
    """
    if options.k is not None:
        check_k(options.k, len(data), leave_one_out=False)
    columns = column_order(data)
    rows = shuffled(data, columns)
    ordered = data.take(rows)
    features = ordered.features.select(columns.tolist())
    np.add(features.values, 0.0, out=features.values)  # -0 would make copies differ
    ordered = Dataset(features, ordered.target.anonymous(), ordered.groups, ordered.times)
    if (related := near_copies(ordered)) is not None:
        ordered = replace(ordered, groups=merged_groups(related, ordered.groups))
    ordered, blocks = fit_blocks(ordered, options)
    ordered, settings = _tune(ordered, options, blocks, try_guide)
    if ordered.groups is not None:
        settings = replace(settings, reach=held_out_reach(settings, ordered))
    settings, back = replace(settings.with_columns_at(columns), recall=options.recall), np.argsort(rows)
    if isinstance(data.target, Classes):
        settings = replace(settings, base_rates=base_rates(data.target, options))
    projected = {int(columns[at]): cells[back] for at, cells in ordered.features.projected.items()}
    scores = None if ordered.guide_scores is None else ordered.guide_scores[back]
    return replace(data, features=replace(data.features, projected=projected), guide_scores=scores), settings


def _tune(data: Dataset, options: Options, blocks: Blocks, try_guide: bool) -> tuple[Dataset, Settings]:
    counts, k = data.features.category_counts(), options.k
    intervals = IntervalCalibrator.fit(data.target.values) if isinstance(data.target, Numbers) else None

    def plain(rows: Dataset, scale: str, metric: str) -> Settings:
        space = Space.fit(rows.features, counts, scale, metric, blocks)
        return Settings(1, metric, options.weights or "uniform", scale, space, intervals=intervals)

    taken, everyone = sample_rows(data, _sample_size(counts, k)), Holdout.of(data)
    sample = data.take(taken)
    holdout = everyone if len(sample) == len(data) else Holdout.of(sample)
    settled = (
        options.plain or all((k, options.metric, options.weights, options.scale)) or not np.ptp(data.target.values)
    )
    if settled or not len(holdout.rows) or holdout.fewest_known < (k or 1):
        k = int(k or min(PLAIN_K if settled else 1, len(data)))
        settings = replace(plain(data, options.scale or "standard", options.metric or "euclidean"), k=k)
        return data, calibrate(settings, data, everyone, options)

    anchors, spare = _set_apart(holdout)
    drafts, guided = [], None
    for scale, metric in _spaces(options, sample, blocks):
        if scale == LEARNED:
            space, compact = learned_spaces(sample, counts, blocks, power_of(metric), anchors)
            drafts.append(Settings(1, metric, "uniform", scale, space, intervals=intervals))
            # A vote among a handful of rows is too coarse to gain what a guide costs.
            if try_guide and (intervals or not k or k >= GUIDED_KS[0]):
                guided = _with_guide(drafts[-1], compact, data)
        else:
            drafts.append(plain(sample, scale, metric))
    scored = affordable(spare, drafts[0], sample, k)
    results = [best_rule(draft, sample, scored, options) for draft in drafts]
    settings, trial = min(results, key=lambda result: result[1].loss)
    if guided:
        guided_data, draft = guided
        rival, its_trial = _with_comparable_voters(draft, guided_data.take(taken), scored, options)
        if _gains_clearly(its_trial, trial):
            data, settings, trial = guided_data, rival, its_trial

    if len(sample) < len(data):  # among more rows the best k is larger, and the errors are smaller
        settings = settings if settings.scale == LEARNED else plain(data, settings.scale, settings.metric)
        scored = affordable(everyone.without(taken[anchors.rows]), settings, data, k)
        settings, trial = _with_comparable_voters(settings, data, scored, options)
    return data, calibrate(settings, data, everyone, options, (scored, trial))


def _set_apart(holdout: Holdout) -> tuple[Holdout, Holdout]:
    """Rows to learn column weights on, and rows to score. Weights flatter the first, so they differ if they can."""
    anchors = holdout.some(_ANCHORS, most=1 / 2)
    if len(holdout.rows) <= _SMALL_TABLE or len(anchors.rows) == len(holdout.rows):
        return holdout.some(_SMALL_TABLE), holdout
    return anchors, holdout.without(anchors.rows)


def _spaces(options: Options, sample: Dataset, blocks: Blocks) -> list[tuple[str, str]]:
    """The scales and metrics to try, the favorite first."""
    features = sample.features
    # Text, embeddings and places are Euclidean by nature. Only other columns beside them call for Manhattan distance.
    metric = options.metric or ("euclidean" if len(blocks) == len(features.kinds) else None)
    # Cosine looks at angles, which weights learned on gaps say nothing about.
    if options.scale or len(sample) < FEWEST_ROWS_TO_LEARN or metric == "cosine":
        return [(options.scale or "standard", name) for name in ([metric] if metric else ["euclidean", "manhattan"])]
    # Plain scales can win where columns are all of one kind, such as pixels.
    rivals = [] if features.categorical.any() or features.wide else ["standard", "min-max"]
    return [(LEARNED, metric or "manhattan"), *((rival, metric or "euclidean") for rival in rivals)]


def _with_guide(settings: Settings, compact: Space, data: Dataset) -> tuple[Dataset, Settings] | None:
    """Both with a guide, if the table suits one and it learns anything."""
    intervals = settings.intervals
    if not (
        len(data) >= _FEWEST_NUMBERS_TO_GUIDE
        if intervals
        else len(data) > _SMALL_TABLE and settings.metric == "manhattan"
    ):
        return None
    from nearkin.tuning.boosting import fit_guide  # loads Numba

    if intervals:
        assert isinstance(data.target, Numbers)
        standardized = Numbers(intervals.standardized(winsorized(data.target.values)))
        fitted = fit_guide(replace(data, target=standardized), settings.space)
    else:
        fitted, settings = fit_guide(data, compact), replace(settings, space=compact)
    if fitted is None:
        return None
    guide, scores = fitted
    if not intervals:
        factor = _even_weight(settings, data, scores)
        guide, scores = replace(guide, unit=guide.unit * factor), scores * factor
    return replace(data, guide_scores=scores), replace(settings, guide=guide)


def _even_weight(settings: Settings, shuffled_data: Dataset, scores: Floats) -> float:
    """That at which, between rows taken at random, the scores give as much distance as all the columns do."""
    points, power = settings.space.transform(shuffled_data.features.take(slice(_ANCHORS))), power_of(settings.metric)
    by_columns, by_scores = (
        np.linalg.norm(np.diff(rows, axis=0), power, axis=1).sum() for rows in (points, scores[:_ANCHORS])
    )
    return float((by_columns or 1) / (by_scores or 1))


def _with_comparable_voters(
    settings: Settings, data: Dataset, holdout: Holdout, options: Options
) -> tuple[Settings, Trial]:
    """As `best_rule`. For a number, the guide's score joins the distance until voters need little adjusting."""
    settings, trial = best_rule(settings, data, holdout, options)
    if settings.intervals and data.guide_scores is not None:
        for weight in np.multiply(_GUIDE_WEIGHTS, _even_weight(settings, data, data.guide_scores)).tolist():
            if weight > settings.guide_weight:
                if far_moved_share(settings, data, holdout.some(_ANCHORS)) <= _MOST_FAR_MOVED:
                    break
                settings, trial = best_rule(replace(settings, guide_weight=weight), data, holdout, options)
    return settings, trial


def _gains_clearly(trial: Trial, over: Trial) -> bool:
    gains = over.losses - trial.losses
    return bool(gains.mean() > _CLEAR_GAIN * gains.std() / np.sqrt(len(gains)))


def _sample_size(counts: Ints, k: int | None) -> int:
    most = max(_SAMPLE_CELLS // int(np.clip(counts, 1, MOST_AXES).sum()), _FEWEST_SAMPLE_ROWS)
    return max(min(_QUICK_SAMPLE_ROWS, most), 2 * k) if k else min(_SAMPLE_ROWS, most)
