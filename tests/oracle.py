"""The judge: the rules followed to the letter, one query at a time, with no thought for speed."""

import math
from collections import namedtuple

import numpy as np

TOLERANCE = 1e-12
Outcome = namedtuple("Outcome", "label probabilities tied voters")


def total_of(gaps, p):
    total = np.zeros(len(gaps))
    for gap in np.abs(gaps).T:
        total = np.maximum(total, gap) if p == math.inf else total + (gap * gap if p == 2 else np.float_power(gap, p))
    return total


def unit(rows):
    rows = rows / np.abs(rows).max(axis=1, keepdims=True)
    return rows / np.sqrt(total_of(rows, 2))[:, None]


def distances(rows, query, metric="euclidean", p=2):
    """From one query to every row."""
    rows, query = np.asarray(rows, np.float64), np.asarray([query], np.float64)
    if metric == "cosine":
        with np.errstate(invalid="ignore"):  # a row of zeros has no direction, and is at 1 from every row
            return np.nan_to_num(total_of(unit(rows) - unit(query), 2) / 2, nan=1)
    p = {"euclidean": 2, "manhattan": 1, "chebyshev": math.inf, "minkowski": p}[metric]
    total = total_of(rows - query, p)
    return total if p in (1, math.inf) else np.sqrt(total) if p == 2 else np.float_power(total, 1 / p)


def neighbors(rows, queries, k, metric="euclidean", p=2):
    """Distances and rows, shaped (query, k). `queries=None` is leave-one-out."""
    lists = []
    for position, query in enumerate(rows if queries is None else queries):
        away = distances(rows, query, metric, p)
        order = np.argsort(away, kind="stable")
        order = (order[order != position] if queries is None else order)[:k]
        lists.append((away[order], order))
    return np.array([away for away, _ in lists]), np.array([order for _, order in lists])


def weigh(away, k, weights="uniform", row_weights=None, leave_out=None):
    """Each voter's vote, nearest first, from one query's distance to every row."""
    row_weights = np.ones(len(away)) if row_weights is None else np.asarray(row_weights)
    order = np.argsort(away, kind="stable")
    order = order[(row_weights[order] > 0) & (order != leave_out)]
    kth = away[order[k - 1]]
    voting = order[away[order] <= kth * (1 + TOLERANCE)].tolist()
    inside = {row for row in voting if away[row] < kth * (1 - TOLERANCE)}
    votes = {row: 1 if row in inside else (k - len(inside)) / (len(voting) - len(inside)) for row in voting}
    factors = {row: distance_weight(weights, away[row], kth) for row in voting}
    if math.inf in factors.values():
        factors = {row: 1 for row in voting if factors[row] == math.inf}
    return {row: votes[row] * factor * row_weights[row] for row, factor in factors.items()}


def distance_weight(weights, distance, kth):
    relative = distance / kth if kth else 1
    if weights == "distance":
        return 1 / distance if distance else math.inf
    if weights == "inverse-square":
        return 1 / relative**2 if relative else math.inf
    return {"uniform": 1, "gaussian": math.exp(-3 * relative**2)}[weights]


def vote(away, labels, k, weights="uniform", row_weights=None, leave_out=None):
    """The outcome for one query, from its distance to every row. Voters are (row, vote), nearest first."""
    labels, votes = np.asarray(labels).tolist(), weigh(away, k, weights, row_weights, leave_out)
    classes = sorted(set(labels))
    totals = [math.fsum(cast for row, cast in votes.items() if labels[row] == label) for label in classes]
    leading = [label for label, total in zip(classes, totals, strict=True) if total >= max(totals) * (1 - TOLERANCE)]
    nearest = {label: min(away[row] for row in votes if labels[row] == label) for label in leading}
    closest = [label for label in leading if nearest[label] <= min(nearest.values()) * (1 + TOLERANCE)]
    return Outcome(closest[0], np.array(totals) / sum(totals), len(closest) > 1, list(votes.items()))


def classify(rows, labels, queries, k, metric="euclidean", p=2, weights="uniform", row_weights=None):
    """One outcome a query. `queries=None` is leave-one-out."""
    return [
        vote(distances(rows, query, metric, p), labels, k, weights, row_weights, position if queries is None else -1)
        for position, query in enumerate(rows if queries is None else queries)
    ]


def regress(rows, values, queries, k, metric="euclidean", p=2, weights="uniform", row_weights=None):
    """Each query's mean, and its voters. `queries=None` is leave-one-out."""
    means, voters = [], []
    for position, query in enumerate(rows if queries is None else queries):
        votes = weigh(distances(rows, query, metric, p), k, weights, row_weights, position if queries is None else -1)
        means.append(np.average(np.asarray(values)[list(votes)], axis=0, weights=list(votes.values())))
        voters.append(list(votes.items()))
    return np.array(means), voters
