"""The judge: the rules followed to the letter, one query at a time, with no thought for speed."""

import math
from collections import namedtuple

import numpy as np

LEVEL = 1e-12
Outcome = namedtuple("Outcome", "label probabilities tied voters")


def fold(gaps, p):
    total = np.zeros(len(gaps))
    for gap in np.abs(gaps).T:
        total = np.maximum(total, gap) if p == math.inf else total + (gap * gap if p == 2 else np.float_power(gap, p))
    return total


def unit(rows):
    rows = rows / np.abs(rows).max(axis=1, keepdims=True)
    return rows / np.sqrt(fold(rows, 2))[:, None]


def distances(rows, query, metric="euclidean", p=2):
    """From one query to every row."""
    rows, query = np.asarray(rows, np.float64), np.asarray([query], np.float64)
    if metric == "cosine":
        return fold(unit(rows) - unit(query), 2) / 2
    p = {"euclidean": 2, "manhattan": 1, "chebyshev": math.inf, "minkowski": p}[metric]
    total = fold(rows - query, p)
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


def vote(away, labels, k, weights="uniform", row_weights=None, leave_out=None):
    """The outcome for one query, from its distance to every row. Voters are (row, vote), nearest first."""
    labels = np.asarray(labels).tolist()
    row_weights = np.ones(len(labels)) if row_weights is None else np.asarray(row_weights)
    order = np.argsort(away, kind="stable")
    order = order[(row_weights[order] > 0) & (order != leave_out)]
    kth = away[order[k - 1]]
    seated = order[away[order] <= kth * (1 + LEVEL)].tolist()
    inside = {row for row in seated if away[row] < kth * (1 - LEVEL)}
    votes = {row: 1 if row in inside else (k - len(inside)) / (len(seated) - len(inside)) for row in seated}
    if weights == "distance" and away[seated[0]] == 0:
        votes = {row: seat for row, seat in votes.items() if away[row] == 0}
    elif weights == "distance":
        votes = {row: seat / away[row] for row, seat in votes.items()}
    votes = {row: seat * row_weights[row] for row, seat in votes.items()}

    classes = sorted(set(labels))
    totals = [math.fsum(cast for row, cast in votes.items() if labels[row] == label) for label in classes]
    level = [label for label, total in zip(classes, totals, strict=True) if total >= max(totals) * (1 - LEVEL)]
    nearest = {label: min(away[row] for row in votes if labels[row] == label) for label in level}
    closest = [label for label in level if nearest[label] <= min(nearest.values()) * (1 + LEVEL)]
    return Outcome(closest[0], np.array(totals) / sum(totals), len(closest) > 1, list(votes.items()))


def classify(rows, labels, queries, k, metric="euclidean", p=2, weights="uniform", row_weights=None):
    """One outcome a query. `queries=None` is leave-one-out."""
    return [
        vote(distances(rows, query, metric, p), labels, k, weights, row_weights, position if queries is None else -1)
        for position, query in enumerate(rows if queries is None else queries)
    ]
