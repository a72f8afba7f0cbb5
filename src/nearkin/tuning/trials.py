"""Score every way of counting a vote, from one search of held-out rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product

import numpy as np

from nearkin.predict.regressor import Regressor, ValuePoll
from nearkin.runtime.arrays import Floats, Ints
from nearkin.tuning.estimating import Estimator
from nearkin.tuning.splits import Holdout
from nearkin.tuning.targets import Classes
from nearkin.tuning.voting import Ballot, GuidedClassifier


@dataclass(frozen=True, eq=False)
class Trial:
    """How one way of counting did."""

    k: int
    weights: str
    share: float
    """With a guide: `Settings.likeness` for classes, and `Estimator.adjustment` for a number."""
    losses: Floats
    """Each held-out row's Brier score or squared error, weighted. It moves with every vote, unlike accuracy."""
    figure: float
    """Accuracy, or the root of the mean squared error."""
    true_shares: Floats = field(default_factory=lambda: np.empty(0))
    """Each held-out row's own class's share of the vote."""

    @property
    def loss(self) -> float:
        return float(self.losses.mean())


def class_trials(
    places: Floats,
    target: Classes,
    metric: str,
    guide_width: int,
    holdout: Holdout,
    counts: Sequence[tuple[int, str]],
    likenesses: Sequence[float],
) -> list[Trial]:
    """For each k and weighting in `counts`, at each likeness."""
    options = [(*count, likeness) for count, likeness in product(counts, likenesses)]
    right, errors, true_shares = np.empty((3, len(options), len(holdout.rows)))

    def score(classes: Ints, asked: Ints, ballot: Ballot) -> None:
        asked = asked[ballot.found.queries]
        is_true = target.values[holdout.rows[asked], None] == classes

        def shares_at(k: int, weights: str, likeness: float) -> Floats:
            poll, weighting = ballot.counted(k, weights, likeness)
            return poll.tally(k, weighting).probabilities()

        for at, (k, weights, likeness) in enumerate(options):
            if likeness == likenesses[0]:
                near = shares_at(k, weights, 0)
                alike = shares_at(k, weights, 1) if any(likenesses) else near
            shares = near + likeness * (alike - near)
            right[at, asked] = is_true[np.arange(len(asked)), shares.argmax(axis=1)]
            true_shares[at, asked] = own = np.einsum("qc,qc->q", shares, is_true)
            errors[at, asked] = np.einsum("qc,qc->q", shares, shares) - 2 * own + 1

    for known, queries, self_rows, asked in holdout.searches(places):
        classifier = GuidedClassifier(places[known], target.take(known), metric, guide_width)
        classifier.ballots(queries, max(counts)[0], partial(score, classifier.classes, asked), self_rows)
    accuracies = np.average(right, axis=1, weights=holdout.weights).clip(0, 1).tolist()
    results = zip(options, errors * holdout.weights, accuracies, true_shares, strict=True)
    return [Trial(*option, *result) for option, *result in results]


def number_trials(
    places: Floats,
    values: Floats,
    scores: Floats | None,
    metric: str,
    estimator: Estimator,
    holdout: Holdout,
    counts: Sequence[tuple[int, str]],
    adjustments: Sequence[float],
) -> list[Trial]:
    """For each k and weighting in `counts`, at each adjustment."""
    steps = np.column_stack([replace(estimator, adjustment=share).steps(scores) for share in adjustments])
    means = held_out_means(places, estimator.moved(values[:, None], -steps), metric, holdout, counts)
    estimates = estimator.moved(means, steps if scores is None else steps[holdout.rows])
    # In the target's own spread, so that no square overflows, and a loss means what a Brier score does.
    size = float(np.abs(values).max()) or 1.0
    spread = float((values / size).std()) * size or 1.0
    losses = ((estimates - values[holdout.rows, None]) / spread) ** 2 * holdout.weights[:, None]
    return [
        Trial(*count, share, losses[at, :, column], float(np.sqrt(losses[at, :, column].mean())) * spread)
        for (at, count), (column, share) in product(enumerate(counts), enumerate(adjustments))
    ]


def held_out_means(
    places: Floats, terms: Floats, metric: str, holdout: Holdout, counts: Sequence[tuple[int, str]]
) -> Floats:
    """Shaped (k and weighting, held-out row, term)."""
    means = np.empty((len(counts), len(holdout.rows), terms.shape[1]))

    def keep(asked: Ints, queries: Ints, poll: ValuePoll) -> None:
        means[:, asked[queries]] = [poll.mean(*count) for count in counts]

    for known, queries, self_rows, asked in holdout.searches(places):
        regressor = Regressor(places[known], terms[known], metric=metric)
        regressor.polls(queries, max(counts)[0], partial(keep, asked), self_rows=self_rows)
    return means
