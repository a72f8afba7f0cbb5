"""Choose whatever the user left open, and calibrate the answers."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from nearkin.encode import Features, Space
from nearkin.encode.category import MOST_AXES
from nearkin.encode.space import power_of
from nearkin.runtime.arrays import Floats, Ints
from nearkin.search.index import check_k
from nearkin.tuning.blocks import Blocks, fit_blocks
from nearkin.tuning.boosting import fit_guide
from nearkin.tuning.dataset import Dataset
from nearkin.tuning.estimating import Estimator
from nearkin.tuning.learning import learned_spaces
from nearkin.tuning.order import column_order, sample_rows, shuffled
from nearkin.tuning.settings import LEARNED, Options, Settings
from nearkin.tuning.splits import Holdout
from nearkin.tuning.targets import Classes, Numbers
from nearkin.tuning.trials import Trial, class_trials, held_out_means, number_trials
from nearkin.tuning.voting import base_rates, base_weight

PLAIN_K = 5
KS = (1, 3, 5, 7, 10, 15, 20, 30, 50, 100, 200)
# Of tied scores the first wins, as it gives a class of very few rows the best chance.
WEIGHTINGS = ("inverse-square", "gaussian", "uniform")
# What is tried with a guide: for classes the k and the likeness, and for a number the adjustment.
GUIDED_KS, LIKENESSES, ADJUSTMENTS = (10, 20, 50, 100, 200), (0.0, 0.35, 0.7), (0.5, 0.75, 1.0)

# Rows in the sample, and those that column weights are learnt on and that are scored: more would cost time.
_SAMPLE_ROWS, _ANCHORS, _SCORED_ROWS = 10_000, 1000, 2000
# The sample when k is given. Little else depends on how densely the rows lie, so a small one serves.
_QUICK_SAMPLE_ROWS = 2000
# A wide table gets a sample of about this many coordinates, but of no fewer rows than this.
_SAMPLE_CELLS, _FEWEST_SAMPLE_ROWS = 2_000_000, 500
# Voters held for all the scored rows together, which bounds memory when a huge k is given.
_MOST_VOTERS = 1_000_000
# Gaps measured in scoring against a whole large table, unless that would score fewer rows than this.
_MOST_GAPS, _FEWEST_SCORED_ROWS = 4e9, 500
# A k above this is tried only on this many times as many rows.
_ORDINARY_K, _ROWS_PER_SEAT = 50, 5
# With fewer rows, column and vote weights would be learnt from chance.
_FEWEST_ROWS_TO_LEARN = 30
# Up to here a table is small: it has no rows to spare for scoring alone, and a guide for classes gains nothing.
_SMALL_TABLE = 1000
# A number says more than a class does, so a guide pays from fewer rows.
_FEWEST_NUMBERS_TO_GUIDE = 500
# The first candidate is kept unless another does better by this sum of losses: one wholly wrong class.
_HEAD_START = 2
# Between two rows taken at random, a guide's scores make this many times as much distance as all the columns do.
_GUIDE_WEIGHT = 1.0
# A guide must lower the held-out loss by this many standard errors.
_CLEAR_GAIN = 1.0
# Up to here, no gap or spread overflows.
_LARGEST = 1e300


@dataclass(frozen=True, eq=False)
class _Candidate:
    """Settings, and how they did."""

    settings: Settings
    best: Trial


def tune(data: Dataset, options: Options) -> tuple[Dataset, Settings]:
    """The data with what its rows learnt while held out, and its settings.

    What is given is kept, and the rest is tuned, or with `plain` is that of plain kNN.
    """
    _check_size(data.features)
    if options.k is not None:
        check_k(options.k, len(data), leave_one_out=False)
    columns = column_order(data)
    rows, back = shuffled(data, columns), np.argsort(columns)
    canonical = data.take(rows)
    features = canonical.features.select(columns.tolist())
    np.add(features.values, 0.0, out=features.values)  # -0 would make copies differ
    canonical, blocks = fit_blocks(
        Dataset(features, canonical.target.anonymous(), canonical.groups, canonical.times), options
    )
    settings, scores = _tune(canonical, options, blocks)

    places = np.argsort(rows)
    projected = {int(columns[at]): cells[places] for at, cells in canonical.features.projected.items()}
    space = Space(tuple(settings.space.encoders[at] for at in back), settings.space.column_weights[back])
    settings = replace(settings, space=space, column_order=columns)
    if isinstance(data.target, Classes):
        settings = replace(settings, base_rates=base_rates(data.target, _keeps_the_vote(options)))
    if guide := settings.guide:
        inputs = tuple(replace(each, column=int(columns[each.column])) for each in guide.inputs)
        settings = replace(settings, guide=replace(guide, inputs=inputs))
    features = replace(data.features, projected=projected)
    return replace(data, features=features, guide_scores=None if scores is None else scores[places]), settings


def _tune(data: Dataset, options: Options, blocks: Blocks) -> tuple[Settings, Floats | None]:
    """For data in the order of its content. Also returns the rows' guide scores."""
    counts, target = data.features.category_counts(), data.target
    k, metric, weights, scale = options.k, options.metric, options.weights, options.scale
    estimator = Estimator.fit(target.values) if isinstance(target, Numbers) else None
    taken = sample_rows(data, _sample_size(counts, k))
    sample, whole = data.take(taken), Holdout.of(data)
    holdout = whole if len(sample) == len(data) else Holdout.of(sample)
    present = int(np.count_nonzero(target.row_weights))
    settled = options.plain or (k and metric and weights and scale) or not np.ptp(target.values)
    if settled or not len(holdout.rows) or holdout.fewest_known(sample.target.row_weights > 0) < (k or 1):
        k, scale, metric = int(k or min(PLAIN_K if settled else 1, present)), scale or "standard", metric or "euclidean"
        space = Space.fit(data.features, counts, scale, metric, blocks)
        return _calibrated(
            Settings(k, metric, weights or "uniform", scale, space, estimator=estimator), data, whole, options
        ), None

    # Weights flatter the rows that they were learnt on, so where rows can be spared, others are scored.
    small = len(holdout.rows) <= _SMALL_TABLE
    anchors = holdout.some(_ANCHORS, 1 if small else 1 / 2)
    spare = holdout if small or len(anchors.rows) > 0.75 * len(holdout.rows) else holdout.without(anchors)
    scored = spare.some(_scored_rows(k))
    candidates, compact = [], None
    for its_scale, its_metric in _spaces(options, sample, blocks):
        if its_scale == LEARNED:
            space, compact = learned_spaces(sample, counts, blocks, power_of(its_metric), anchors)
        else:
            space = Space.fit(sample.features, counts, its_scale, its_metric, blocks)
        draft = Settings(1, its_metric, "uniform", its_scale, space, estimator=estimator)
        candidates.append(_try(draft, sample, scored, options))
    head_start = 0 if estimator else _HEAD_START / len(scored.rows)
    chosen = min(candidates, key=lambda each: each.best.loss - head_start * (each is candidates[0]))

    if compact and (
        guided := _with_guide(
            replace(candidates[0].settings, space=candidates[0].settings.space if estimator else compact), data
        )
    ):
        rival = _try(guided[0], guided[1].take(taken), scored, options)
        gains = chosen.best.losses - rival.best.losses
        if gains.mean() > _CLEAR_GAIN * gains.std() / np.sqrt(len(gains)):
            chosen, data = rival, guided[1]
    if len(sample) < len(data):
        settings = chosen.settings
        if settings.scale != LEARNED:
            settings = replace(
                settings, space=Space.fit(data.features, counts, settings.scale, settings.metric, blocks)
            )
        # The best k grows with the density of the rows, and the errors shrink.
        spare = whole.without(replace(anchors, rows=taken[anchors.rows]))
        scored = _affordable(spare, settings, k)
        chosen = _try(settings, data, scored, options)
    if estimator and chosen.settings.guide:
        # One fit's scores are rougher than a new row's, which outweighs what the anchors gain.
        scored = _affordable(whole, chosen.settings, k)
    return _calibrated(chosen.settings, data, scored, options, chosen.best), data.guide_scores


def _spaces(options: Options, sample: Dataset, blocks: Blocks) -> list[tuple[str, str]]:
    """The scales and metrics to try, the favorite first."""
    features = sample.features
    # Text, embeddings and places are Euclidean by nature. Only other columns beside them call for Manhattan distance.
    metric = options.metric or ("euclidean" if len(blocks) == len(features.kinds) else None)
    # Cosine looks at angles, which weights learnt on gaps say nothing about.
    if options.scale or len(sample) < _FEWEST_ROWS_TO_LEARN or metric == "cosine":
        return [(options.scale or "standard", name) for name in ([metric] if metric else ["euclidean", "manhattan"])]
    # Plain scales can win where columns are all of one kind, such as pixels.
    rivals = [] if features.categorical.any() or features.wide else ["standard", "min-max"]
    return [(LEARNED, metric or "manhattan"), *((rival, metric or "euclidean") for rival in rivals)]


def _with_guide(settings: Settings, data: Dataset) -> tuple[Settings, Dataset] | None:
    """Both with a guide, if the table suits one."""
    if estimator := settings.estimator:
        if len(data) < _FEWEST_NUMBERS_TO_GUIDE:
            return None
        fitted = fit_guide(replace(data, target=Numbers(estimator.standardized(data.target.values))), settings.space)
    elif len(data) > _SMALL_TABLE and settings.metric == "manhattan":
        fitted = fit_guide(data, settings.space)
    else:
        return None
    if fitted is None:
        return None
    guide, scores = fitted
    if not estimator:
        some = slice(_ANCHORS)
        places = settings.space.transform(data.features.take(some))
        by_columns, by_guide = (float(np.abs(np.diff(part, axis=0)).sum()) for part in (places, scores[some]))
        factor = _GUIDE_WEIGHT * by_columns / by_guide if by_columns and by_guide else 1.0
        guide, scores = replace(guide, unit=guide.unit * factor), scores * factor
    return replace(settings, guide=guide), replace(data, guide_scores=scores)


def _try(settings: Settings, data: Dataset, holdout: Holdout, options: Options) -> _Candidate:
    """The settings with the best way to count their vote."""
    known, by_guide = holdout.fewest_known(data.target.row_weights > 0), settings.guide and not settings.estimator
    most = min(known, max(_ORDINARY_K, known // _ROWS_PER_SEAT))
    ks = [int(options.k)] if options.k else [k for k in (GUIDED_KS if by_guide else KS) if k <= most] or [most]
    weightings = ("gaussian",) if by_guide else WEIGHTINGS if len(data) >= _FEWEST_ROWS_TO_LEARN else ("uniform",)
    counts = list(product(ks, [options.weights] if options.weights else weightings))
    shares = (0.0,) if not settings.guide or (by_guide and options.weights) else LIKENESSES if by_guide else ADJUSTMENTS
    trials = _trials(settings, data, holdout, counts, shares)
    # Of tied scores, the one with the most ordinary k wins.
    best = min(trials, key=lambda trial: (round(trial.loss, 9), abs(trial.k - PLAIN_K)))
    alike = [trial for trial in trials if (trial.weights, trial.share) == (best.weights, best.share)]
    curve = {} if options.k else {trial.k: trial.figure for trial in alike}
    settings = replace(settings, k=best.k, weights=best.weights)
    if settings.estimator:
        settings = replace(settings, error_by_k=curve, estimator=replace(settings.estimator, adjustment=best.share))
    else:
        settings = replace(settings, accuracy_by_k=curve, likeness=best.share)
    return _Candidate(settings, best)


def _trials(
    settings: Settings, data: Dataset, holdout: Holdout, counts: list[tuple[int, str]], shares: tuple[float, ...]
) -> list[Trial]:
    places, scores = settings.space.transform(data.features), data.guide_scores
    if isinstance(data.target, Numbers):
        assert settings.estimator
        values = data.target.values
        return number_trials(places, values, scores, settings.metric, settings.estimator, holdout, counts, shares)
    if scores is not None:
        places = np.hstack([places, scores])
    width = 0 if scores is None else scores.shape[1]
    return class_trials(places, data.target, settings.metric, width, holdout, counts, shares)


def _calibrated(
    settings: Settings, data: Dataset, holdout: Holdout, options: Options, trial: Trial | None = None
) -> Settings:
    """With the ranges or the base weight that held-out rows call for. `trial` is theirs, if they have been scored."""
    target = data.target
    count = min(settings.k, holdout.fewest_known(target.row_weights > 0)), settings.weights
    if not (count[0] > 0 and len(holdout.rows)):
        return settings if settings.estimator else replace(settings, base_weight=1 / (len(data) + 1))
    if trial is None:
        holdout = _affordable(holdout, settings, settings.k)
    if isinstance(target, Numbers):
        assert settings.estimator
        scores, places = data.guide_scores, settings.space.transform(data.features)
        terms = settings.estimator.terms(target.values, scores)
        means = held_out_means(places, terms, settings.metric, holdout, [count])[0]
        scores = None if scores is None else scores[holdout.rows]
        return replace(settings, estimator=settings.estimator.with_ranges(means, scores, target.values[holdout.rows]))
    trial = trial or _trials(settings, data, holdout, [count], (0.0,))[0]
    rates = base_rates(target, _keeps_the_vote(options))[target.values[holdout.rows]]
    return replace(settings, base_weight=base_weight(trial.true_shares, rates, holdout.weights))


def _keeps_the_vote(options: Options) -> bool:
    """Whoever asks for the vote of k rows expects its winner, which uneven base rates could overturn."""
    return options.plain or options.k is not None


def _scored_rows(k: int | None) -> int:
    return min(_SCORED_ROWS, 1 + _MOST_VOTERS // (k or 1))


def _affordable(holdout: Holdout, settings: Settings, k: int | None) -> Holdout:
    cells = len(holdout.strata) * len(settings.space.sources)
    return holdout.some(min(_scored_rows(k), max(int(_MOST_GAPS / cells), _FEWEST_SCORED_ROWS)))


def _sample_size(counts: Ints, k: int | None) -> int:
    affordable = max(_SAMPLE_CELLS // int(np.clip(counts, 1, MOST_AXES).sum()), _FEWEST_SAMPLE_ROWS)
    return max(min(_QUICK_SAMPLE_ROWS, affordable), 2 * k) if k else min(_SAMPLE_ROWS, affordable)


def _check_size(features: Features) -> None:
    if (too_large := (features.values > _LARGEST) | (features.values < -_LARGEST)).any():
        row, column = np.argwhere(too_large)[0]
        raise ValueError(
            f"the value at row {row}, column {column} is beyond {_LARGEST:g} in size: scale the column down"
        )
