"""Score every k and vote weighting from one leave-one-out search, by the same vote that answers queries."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from nearkin.predict.classifier import Classifier
from nearkin.runtime.arrays import Ints
from nearkin.search import NeighborBlock


@dataclass(frozen=True)
class Score:
    k: int
    weights: str
    accuracy: float
    brier: float
    """The mean squared error of the vote shares. It moves with every vote, so it is a steadier guide than accuracy."""


def leave_one_out(classifier: Classifier, rows: Ints, ks: Sequence[int], weightings: Sequence[str]) -> list[Score]:
    """How well the other rows classify each of `rows`, for every k and weighting."""
    options, truth = list(product(ks, weightings)), classifier.codes[rows]
    right, errors = np.empty((2, len(options), len(rows)))

    def score(found: NeighborBlock) -> None:
        poll, labels = classifier.poll(found), truth[found.queries]
        for position, option in enumerate(options):
            tally = poll.tally(*option)
            misses = tally.probabilities()
            misses[np.arange(len(labels)), labels] -= 1
            right[position, found.queries] = tally.winners == labels
            errors[position, found.queries] = np.einsum("qc,qc->q", misses, misses)

    classifier.index.search(None, max(ks), score, self_rows=rows)
    means = zip(options, right.mean(axis=1).tolist(), errors.mean(axis=1).tolist(), strict=True)
    return [Score(*option, accuracy, brier) for option, accuracy, brier in means]
