"""Score every k and vote weighting from one leave-one-out search, by the same vote that answers queries."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from nearkin.arrays import Ints
from nearkin.classifier import Classifier
from nearkin.search import Found
from nearkin.search.threads import core_count, run_all
from nearkin.vote import Poll

# With fewer rows to score, threads would spend their time waiting for the interpreter.
_THREADED_ROWS = 1000


@dataclass(frozen=True)
class Score:
    k: int
    weights: str
    accuracy: float
    brier: float
    """The mean squared error of the vote shares. It moves with every vote, so it is a steadier guide than accuracy."""


def leave_one_out(classifier: Classifier, rows: Ints, ks: Sequence[int], weightings: Sequence[str]) -> list[Score]:
    """How well the other rows classify each of `rows`, for every k and weighting."""
    polls = _polls(classifier, rows, max(ks))
    truth = classifier.codes[rows]
    scores = {}

    def score(option: tuple[int, str]) -> None:
        right, errors = np.empty((2, len(rows)))
        for queries, poll in polls:
            tally = poll.tally(*option)
            misses = tally.probabilities()
            misses[np.arange(len(queries)), truth[queries]] -= 1
            right[queries], errors[queries] = tally.winners == truth[queries], (misses**2).sum(axis=1)
        scores[option] = Score(*option, float(right.mean()), float(errors.mean()))

    options = list(product(ks, weightings))
    run_all(score, options, core_count() if len(rows) >= _THREADED_ROWS else 1)
    return [scores[option] for option in options]


def _polls(classifier: Classifier, rows: Ints, k: int) -> list[tuple[Ints, Poll]]:
    """The search's blocks, joined where they have about as many slots, since each is to be counted many times."""
    blocks: dict[int, list[tuple[Ints, Poll]]] = defaultdict(list)

    def keep(found: Found) -> None:
        blocks[(len(found.rows) // k).bit_length()].append((found.queries, classifier.poll(found)))

    classifier.searcher.search(None, k, keep, own=rows)
    return [
        (np.concatenate([queries for queries, _ in alike]), _joined([poll for _, poll in alike]))
        for alike in blocks.values()
    ]


def _joined(polls: Sequence[Poll]) -> Poll:
    slots = max(len(poll.distances) for poll in polls)

    def padded(name: str, empty: float) -> np.ndarray:
        tables = (getattr(poll, name) for poll in polls)
        return np.hstack([np.pad(table, ((0, slots - len(table)), (0, 0)), constant_values=empty) for table in tables])

    return Poll(padded("distances", np.inf), padded("classes", 0), padded("counts", 0), None, polls[0].n_classes)
