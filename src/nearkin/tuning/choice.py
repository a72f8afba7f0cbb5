"""Choose whatever the user left open: the space, whether a guide helps, and how the vote is counted."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nearkin.data import Dataset, Numbers
from nearkin.data.order import sample_rows
from nearkin.data.splits import Holdout
from nearkin.encode import Space
from nearkin.encode.category import MOST_AXES
from nearkin.encode.space import power_of
from nearkin.fitted.intervals import IntervalCalibrator, winsorized
from nearkin.fitted.settings import LEARNED, Options, Settings
from nearkin.runtime.arrays import Flags, Floats, Ints
from nearkin.tuning.calibration import calibrate
from nearkin.tuning.grid import FEWEST_ROWS_TO_LEARN, GUIDED_KS, PLAIN_K, Trial, affordable, best_rule, far_moved_share
from nearkin.tuning.nca import learned_spaces
from nearkin.tuning.text import Blocks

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
# With one row a class, the nearest always wins this vote, and its share falls as the next two come near.
_ONE_SHOT_K, _ONE_SHOT_WEIGHTS = 3, "inverse-square"


def choose_settings(
    data: Dataset, options: Options, blocks: Blocks, try_guide: bool, scored: Flags | None = None
) -> tuple[Dataset, Settings]:
    """For shuffled data: the data with any guide's held-out scores, and its settings.

    If `scored` is given, the settings are the best for those rows.
    """
    choice = _Choice(data, options, blocks, np.ones(len(data), bool) if scored is None else scored)
    is_all_given = all((options.k, options.metric, options.weights, options.scale))
    if options.plain or is_all_given or not np.ptp(data.target.values):
        return data, choice.untuned(PLAIN_K, "uniform")
    holdout = choice.sample_holdout
    if len(holdout.rows) and holdout.fewest_known >= (options.k or 1):
        return choice.tuned(try_guide)
    if choice.intervals or options.weights:
        return data, choice.untuned(1, "uniform")
    return data, choice.untuned(_ONE_SHOT_K, "uniform" if options.k else _ONE_SHOT_WEIGHTS)


@dataclass(frozen=True, eq=False)
class _Choice:
    """What the steps of choosing share. A large table is tuned on a sample, and then its vote on all the rows."""

    data: Dataset
    options: Options
    blocks: Blocks
    scored: Flags

    def untuned(self, k: int, weights: str) -> Settings:
        """Plain kNN with this k and weighting, but for what the user gave."""
        options = self.options
        settings = self._plain(self.data, options.scale or "standard", options.metric or "euclidean")
        settings = replace(settings, k=int(options.k or min(k, len(self.data))), weights=options.weights or weights)
        return calibrate(settings, self.data, self._holdout, options)

    def tuned(self, try_guide: bool) -> tuple[Dataset, Settings]:
        data, options = self.data, self.options
        anchors, spare = _set_apart(self.sample_holdout)
        drafts, compact = self._drafts(anchors)
        scored = affordable(spare, drafts[0], self._sample, options.k)
        results = [best_rule(draft, self._sample, scored, options) for draft in drafts]
        settings, trial = min(results, key=lambda result: result[1].loss)

        guided = self._with_guide(drafts[0], compact) if try_guide and compact else None
        if guided:
            guided_data, draft = guided
            rival, its_trial = _with_comparable_voters(draft, guided_data.take(self._sampled), scored, options)
            if _gains_clearly(its_trial, trial):
                data, settings, trial = guided_data, rival, its_trial

        if len(self._sample) < len(data):  # among more rows the best k is larger, and the errors are smaller
            if settings.scale != LEARNED:
                settings = self._plain(data, settings.scale, settings.metric)
            scored = affordable(self._holdout.without(self._sampled[anchors.rows]), settings, data, options.k)
            settings, trial = _with_comparable_voters(settings, data, scored, options)
        return data, calibrate(settings, data, self._holdout, options, (scored, trial))

    @cached_property
    def intervals(self) -> IntervalCalibrator | None:
        return IntervalCalibrator.fit(self.data.target.values) if isinstance(self.data.target, Numbers) else None

    @cached_property
    def sample_holdout(self) -> Holdout:
        if len(self._sample) == len(self.data):
            return self._holdout
        return Holdout.of(self._sample, self.scored[self._sampled])

    @cached_property
    def _holdout(self) -> Holdout:
        return Holdout.of(self.data, self.scored)

    @cached_property
    def _category_counts(self) -> Ints:
        return self.data.features.category_counts()

    @cached_property
    def _sampled(self) -> Ints:
        coordinates = int(np.clip(self._category_counts, 1, MOST_AXES).sum())
        affordable_rows = max(_SAMPLE_CELLS // coordinates, _FEWEST_SAMPLE_ROWS)
        if self.options.k:
            size = max(min(_QUICK_SAMPLE_ROWS, affordable_rows), 2 * self.options.k)
        else:
            size = min(_SAMPLE_ROWS, affordable_rows)
        return sample_rows(self.data, size)

    @cached_property
    def _sample(self) -> Dataset:
        return self.data.take(self._sampled)

    def _plain(self, rows: Dataset, scale: str, metric: str) -> Settings:
        space = Space.fit(rows.features, self._category_counts, scale, metric, self.blocks)
        return Settings(1, metric, self.options.weights or "uniform", scale, space, intervals=self.intervals)

    def _drafts(self, anchors: Holdout) -> tuple[list[Settings], Space | None]:
        """The spaces to try, the favorite first; and if that is learned, a compact form of it for use with a guide."""
        options, features = self.options, self._sample.features
        # Text, embeddings and places are Euclidean by nature. Only other columns call for Manhattan distance.
        metric = options.metric or ("euclidean" if len(self.blocks) == len(features.kinds) else None)
        # Cosine looks at angles, which weights learned on gaps say nothing about.
        if options.scale or len(self._sample) < FEWEST_ROWS_TO_LEARN or metric == "cosine":
            metrics = [metric] if metric else ["euclidean", "manhattan"]
            return [self._plain(self._sample, options.scale or "standard", each) for each in metrics], None
        power = power_of(metric or "manhattan")
        space, compact = learned_spaces(self._sample, self._category_counts, self.blocks, power, anchors)
        learned = Settings(1, metric or "manhattan", "uniform", LEARNED, space, intervals=self.intervals)
        # Plain scales can win where columns are all of one kind, such as pixels.
        scales = [] if features.categorical.any() or features.wide else ["standard", "min-max"]
        return [learned, *(self._plain(self._sample, scale, metric or "euclidean") for scale in scales)], compact

    def _suits_a_guide(self, settings: Settings) -> bool:
        if self.intervals:
            return len(self.data) >= _FEWEST_NUMBERS_TO_GUIDE
        # A vote among a handful of rows is too coarse to gain what a guide costs.
        has_enough_voters = not self.options.k or self.options.k >= GUIDED_KS[0]
        return has_enough_voters and len(self.data) > _SMALL_TABLE and settings.metric == "manhattan"

    def _with_guide(self, settings: Settings, compact: Space) -> tuple[Dataset, Settings] | None:
        """The data and the settings with a guide, if the table suits one and it learns anything."""
        if not self._suits_a_guide(settings):
            return None
        from nearkin.tuning.boosting import fit_guide  # loads Numba

        data, target = self.data, self.data.target
        if self.intervals:
            target = Numbers(self.intervals.standardized(winsorized(target.values.astype(float))))
        else:
            settings = replace(settings, space=compact)
        if (fitted := fit_guide(replace(data, target=target), settings.space)) is None:
            return None
        guide, scores = fitted
        if not self.intervals:
            factor = _even_weight(settings, data, scores)
            guide, scores = replace(guide, unit=guide.unit * factor), scores * factor
        return replace(data, guide_scores=scores), replace(settings, guide=guide)


def _set_apart(holdout: Holdout) -> tuple[Holdout, Holdout]:
    """Rows to learn column weights on, and rows to score. Weights flatter the first, so they differ if they can."""
    anchors = holdout.some(_ANCHORS, most=1 / 2)
    if len(holdout.rows) <= _SMALL_TABLE or len(anchors.rows) == len(holdout.rows):
        return holdout.some(_SMALL_TABLE), holdout
    return anchors, holdout.without(anchors.rows)


def _even_weight(settings: Settings, shuffled_data: Dataset, scores: Floats) -> float:
    """The weight at which, between rows taken at random, the scores give as much distance as all the columns do."""
    power = power_of(settings.metric)

    def distance_along(rows: Floats) -> float:
        return np.linalg.norm(np.diff(rows, axis=0), power, axis=1).sum()

    by_columns = distance_along(settings.space.transform(shuffled_data.features.take(slice(_ANCHORS))))
    by_scores = distance_along(scores[:_ANCHORS])
    return float((by_columns or 1) / (by_scores or 1))


def _with_comparable_voters(
    settings: Settings, data: Dataset, holdout: Holdout, options: Options
) -> tuple[Settings, Trial]:
    """As `best_rule`. For a number, the guide's score joins the distance until voters need little adjusting."""
    settings, trial = best_rule(settings, data, holdout, options)
    if not settings.intervals or data.guide_scores is None:
        return settings, trial
    weights = np.multiply(_GUIDE_WEIGHTS, _even_weight(settings, data, data.guide_scores))
    for weight in weights[weights > settings.guide_weight].tolist():
        if far_moved_share(settings, data, holdout.some(_ANCHORS)) <= _MOST_FAR_MOVED:
            break
        settings, trial = best_rule(replace(settings, guide_weight=weight), data, holdout, options)
    return settings, trial


def _gains_clearly(trial: Trial, over: Trial) -> bool:
    gains = over.losses - trial.losses
    return bool(gains.mean() > _CLEAR_GAIN * gains.std() / np.sqrt(len(gains)))
