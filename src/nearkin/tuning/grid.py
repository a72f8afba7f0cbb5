"""Score every way of counting a vote, from one search of held-out rows, and keep the best."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product

import numpy as np

from nearkin.data import Classes, Dataset, Numbers
from nearkin.data.splits import Holdout
from nearkin.fitted.class_vote import GuidedClassifier, GuidedNeighborhood
from nearkin.fitted.intervals import winsorized
from nearkin.fitted.settings import Options, Settings
from nearkin.predict.regressor import Regressor, ValueNeighborhood
from nearkin.runtime.arrays import Floats, Ints

Rule = tuple[int, str]
"""A way to count a vote: its k and its weighting."""

PLAIN_K = 5
KS = (1, 3, 5, 7, 10, 15, 20, 30, 50, 100, 200)
# Of tied scores the first wins, as it gives a class of very few rows the best chance.
WEIGHTINGS = ("inverse-square", "gaussian", "uniform")
# What is tried with a guide: for classes the k and the likeness, and for a number the adjustment.
GUIDED_KS, LIKENESSES, ADJUSTMENTS = (10, 20, 50, 100, 200), (0.0, 0.35, 0.7), (0.5, 0.75, 1.0)
# With fewer rows, column weights, vote weights and a text's guide would be learned from chance.
FEWEST_ROWS_TO_LEARN = 30

# Rows that are scored: more would choose better, and cost time. A large table gets fewer, to bound the gaps measured.
_SCORED_ROWS, _FEWEST_SCORED_ROWS, _MOST_GAPS = 2000, 500, 4e9
# A guide for this many rows leaves the ways of counting within 2% of each other, and it takes more rows to tell them
# apart. Scoring those costs little beside growing the guide.
_LARGE_TABLE, _SCORED_ROWS_OF_LARGE = 50_000, 5000
# Voters held for all the scored rows together, which bounds memory when a huge k is given.
_MOST_VOTERS = 1_000_000
# A k above this is tried only on this many times as many rows.
_ORDINARY_K, _ROWS_PER_VOTER = 50, 5


@dataclass(frozen=True, eq=False)
class Trial:
    """How one way of counting did."""

    k: int
    weights: str
    guide_share: float
    """With a guide: `Settings.likeness` for classes, and `IntervalCalibrator.adjustment` for a number."""
    losses: Floats
    """Each held-out row's Brier score or squared error, weighted. It moves with every vote, unlike accuracy."""
    score: float
    """Accuracy, or the root of the mean squared error."""
    true_shares: Floats = field(default_factory=lambda: np.empty(0))
    """Each held-out row's own class's share of the vote."""
    top_shares: Floats = field(default_factory=lambda: np.empty(0))
    """The winning class's share."""

    @property
    def loss(self) -> float:
        return float(self.losses.mean())


def affordable(holdout: Holdout, settings: Settings, data: Dataset, k: int | None) -> Holdout:
    """As many of its rows as are worth scoring."""
    if settings.guide and len(data) > _LARGE_TABLE:
        return holdout.some(min(_SCORED_ROWS_OF_LARGE, 1 + _MOST_VOTERS // (k or 1)))
    gaps = len(data) * len(settings.space.sources)
    rows = min(_SCORED_ROWS, 1 + _MOST_VOTERS // (k or 1), max(int(_MOST_GAPS / gaps), _FEWEST_SCORED_ROWS))
    return holdout.some(rows)


def best_rule(settings: Settings, data: Dataset, holdout: Holdout, options: Options) -> tuple[Settings, Trial]:
    """The settings with the best way to count their vote, and how that did."""
    rules = list(product(_ks_to_try(settings, data, holdout, options), _weightings_to_try(settings, data, options)))
    trials = run_trials(settings, data, holdout, rules, _guide_shares_to_try(settings, options))
    # Of tied scores, the one with the most ordinary k wins.
    best = min(trials, key=lambda trial: (round(trial.loss, 9), abs(trial.k - PLAIN_K)))
    alike = [trial for trial in trials if (trial.weights, trial.guide_share) == (best.weights, best.guide_share)]
    curve = {} if options.k else {trial.k: trial.score for trial in alike}
    settings = replace(settings, k=best.k, weights=best.weights)
    if settings.intervals:
        intervals = replace(settings.intervals, adjustment=best.guide_share)
        return replace(settings, error_by_k=curve, intervals=intervals), best
    return replace(settings, accuracy_by_k=curve, likeness=best.guide_share), best


def _ks_to_try(settings: Settings, data: Dataset, holdout: Holdout, options: Options) -> list[int]:
    if options.k:
        return [int(options.k)]
    known = holdout.fewest_known
    most = min(known, max(_ORDINARY_K, known // _ROWS_PER_VOTER))
    if isinstance(data.target, Classes):  # more voters than a class has rows could never agree, however clear the case
        most = min(most, max(1, data.target.usual_size - 1))
    ks = GUIDED_KS if settings.guide and not settings.intervals else KS
    return [k for k in ks if k <= most] or [most]


def _weightings_to_try(settings: Settings, data: Dataset, options: Options) -> Sequence[str]:
    if options.weights:
        return [options.weights]
    if settings.guide and not settings.intervals:
        return ["gaussian"]
    weightings = WEIGHTINGS if len(data) >= FEWEST_ROWS_TO_LEARN else ("uniform",)
    if settings.guide:  # an even vote of many adjusted rows is no better, and the closest would hardly count in it
        return [name for name in weightings if name != "uniform"]
    return weightings


def _guide_shares_to_try(settings: Settings, options: Options) -> Sequence[float]:
    if not settings.guide:
        return (0.0,)
    if settings.intervals:
        return ADJUSTMENTS
    return (0.0,) if options.weights else LIKENESSES


def _voters_available(known: Ints, queries: Floats | None) -> int:
    """How many rows may vote. With no `queries`, each of the `known` rows is left out of its own vote."""
    return len(known) - 1 if queries is None else len(known)


def points_of(settings: Settings, data: Dataset) -> Floats:
    return settings.with_guide_coordinates(settings.space.transform(data.features), data.guide_scores)


def run_trials(
    settings: Settings, data: Dataset, holdout: Holdout, rules: Sequence[Rule], shares: Sequence[float]
) -> list[Trial]:
    """For each of the `rules`, at each of the guide's `shares`."""
    points = points_of(settings, data)
    if isinstance(data.target, Classes):
        return class_trials(points, data.target, settings.metric, settings.guide_coordinates, holdout, rules, shares)
    return _number_trials(points, settings, data, holdout, rules, shares)


def class_trials(
    points: Floats,
    target: Classes,
    metric: str,
    guide_width: int,
    holdout: Holdout,
    rules: Sequence[Rule],
    likenesses: Sequence[float],
) -> list[Trial]:
    ways = [(*rule, likeness) for rule, likeness in product(rules, likenesses)]
    right, errors, true_shares, top_shares = np.empty((4, len(ways), len(holdout.rows)))

    def score(classes: Ints, asked: Ints, most: int, guided: GuidedNeighborhood) -> None:
        asked = asked[guided.found.queries]
        is_true = target.values[holdout.rows[asked], None] == classes

        def shares_at(k: int, weights: str, likeness: float) -> Floats:
            neighborhood, weighting = guided.counted(min(k, most), weights, likeness)
            return neighborhood.tally(min(k, most), weighting).probabilities()

        for at, (k, weights, likeness) in enumerate(ways):
            if likeness == likenesses[0]:
                near = shares_at(k, weights, 0)
                alike = shares_at(k, weights, 1) if any(likenesses) else near
            shares = near + likeness * (alike - near)
            right[at, asked] = is_true[np.arange(len(asked)), shares.argmax(axis=1)]
            own = np.einsum("qc,qc->q", shares, is_true)
            true_shares[at, asked] = own
            top_shares[at, asked] = shares.max(axis=1)
            errors[at, asked] = np.einsum("qc,qc->q", shares, shares) - 2 * own + 1  # the Brier score

    for known, queries, self_rows, asked in holdout.qualified_searches(points):
        most = min(max(k for k, _ in rules), _voters_available(known, queries))
        classifier = GuidedClassifier(points[known], target.take(known), metric, guide_width)
        classifier.guided_neighborhoods(queries, most, partial(score, classifier.classes, asked, most), self_rows)
    accuracies = np.average(right, axis=1, weights=holdout.weights).clip(0, 1).tolist()
    results = zip(ways, errors * holdout.weights, accuracies, true_shares, top_shares, strict=True)
    return [Trial(*way, *result) for way, *result in results]


def _number_trials(
    points: Floats,
    settings: Settings,
    data: Dataset,
    holdout: Holdout,
    rules: Sequence[Rule],
    adjustments: Sequence[float],
) -> list[Trial]:
    assert settings.intervals
    assert isinstance(data.target, Numbers)
    intervals, scores = settings.intervals, data.guide_scores
    values = winsorized(data.target.values)
    # The guide's part of each row's value, for each adjustment. It is taken off the voters, and put on the subject.
    steps = np.column_stack([replace(intervals, adjustment=share).steps(scores) for share in adjustments])
    means, _ = held_out_means(points, intervals.moved(values[:, None], -steps), settings.metric, holdout, rules)
    estimates = intervals.moved(means, steps if scores is None else steps[holdout.rows])
    # In the target's own spread, so that no square overflows, and a loss means what a Brier score does.
    size = float(np.abs(values).max()) or 1.0
    spread = float((values / size).std()) * size or 1.0
    losses = ((estimates - values[holdout.rows, None]) / spread) ** 2 * holdout.weights[:, None]
    return [
        Trial(*rule, share, losses[at, :, column], float(np.sqrt(losses[at, :, column].mean())) * spread)
        for (at, rule), (column, share) in product(enumerate(rules), enumerate(adjustments))
    ]


def held_out_means(
    points: Floats, terms: Floats, metric: str, holdout: Holdout, rules: Sequence[Rule]
) -> tuple[Floats, Floats]:
    """The voters' mean of each term, shaped (rule, held-out row, term); and each row's distance to its nearest."""
    means = np.empty((len(rules), len(holdout.rows), terms.shape[1]))
    nearest = np.empty(len(holdout.rows))

    def keep(asked: Ints, most: int, queries: Ints, neighborhood: ValueNeighborhood) -> None:
        means[:, asked[queries]] = [neighborhood.mean(min(k, most), weights) for k, weights in rules]
        nearest[asked[queries]] = neighborhood.kth_distance(1)

    for known, queries, self_rows, asked in holdout.qualified_searches(points):
        most = min(max(k for k, _ in rules), _voters_available(known, queries))
        regressor = Regressor(points[known], terms[known], metric=metric)
        regressor.neighborhoods(queries, most, partial(keep, asked, most), self_rows=self_rows)
    return means, nearest


def far_moved_share(settings: Settings, data: Dataset, holdout: Holdout) -> float:
    """For a number, the share of the vote that the guide moves by over half a standard deviation of the target."""
    assert settings.intervals
    assert data.guide_scores is not None
    points = points_of(settings, data)
    values = data.target.values.astype(float)
    steps = settings.intervals.steps(data.guide_scores)
    shares = np.empty(len(holdout.rows))
    size = float(np.abs(values).max())  # divided by it, no square overflows
    for known, queries, self_rows, asked in holdout.qualified_searches(points):
        k = min(settings.k, _voters_available(known, queries))
        regressor = Regressor(points[known], values[known], metric=settings.metric)
        voters = regressor.voters(queries, k, settings.weights, self_rows=self_rows)
        rows, subjects = known[voters.rows], holdout.rows[asked[voters.queries]]
        moves = settings.intervals.moved(values[rows], steps[subjects] - steps[rows]) - values[rows]
        is_far = np.abs(moves) > (values / size).std() * size / 2
        shares[asked] = np.bincount(voters.queries, voters.weights * is_far) / voters.totals
    return float(np.average(shares, weights=holdout.weights))
