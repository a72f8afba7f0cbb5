"""The nearest rows so far.

Each query has a sorted list of totals, a little wider than k so that rows level with the k-th fit too. If even its
last slot ends up level with the k-th, some may have been pushed out, and the driver asks again with a wider list.
"""

import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.search.kernels.jit import helper
from nearkin.search.kernels.lanes import bits, first_lane, lane, load, shift, spread, store, where
from nearkin.search.threads import run_all

STEP = 8
"""Slots handled at once. A list's width is a multiple of it."""

_FARTHEST = sys.float_info.max


class Nearest(NamedTuple):
    totals: Floats
    """Shaped (query, slot). Infinite where empty."""
    rows: Ints
    k: int
    slack: float
    """Totals within this factor of the k-th may be level with it."""


def empty_lists(queries: int, width: int, k: int, slack: float) -> Nearest:
    shape = (queries, -(-width // STEP) * STEP)
    return Nearest(np.full(shape, np.inf), np.zeros(shape, np.int64), k, slack)


def collect_in_parts(
    fill: Callable[[Nearest, slice], object], size: int, queries: int, width: int, k: int, slack: float, parts: int
) -> tuple[Floats, Ints]:
    """Have each of several threads fill lists from its share of range(size), and merge them."""
    lists = [empty_lists(queries, width, k, slack) for _ in range(parts)]
    run_all(
        lambda part: fill(lists[part], slice(size * part // parts, size * (part + 1) // parts)), range(parts), parts
    )
    if parts == 1:
        return lists[0].totals, lists[0].rows
    totals, rows = np.hstack([part.totals for part in lists]), np.hstack([part.rows for part in lists])
    nearest = np.arange(queries)[:, None], totals.argsort(axis=1)[:, : lists[0].totals.shape[1]]
    return totals[nearest], rows[nearest]


@helper
def reach(nearest: Nearest, query: int) -> float:
    """No row with a total above this can matter. It is finite, so infinity can stand for "nothing here"."""
    limit: float = nearest.totals[query, nearest.k - 1] * nearest.slack
    return limit if limit < _FARTHEST else _FARTHEST


@helper
def admit(nearest: Nearest, query: int, total: float, row: int) -> None:
    """Insert in order, with no branch: a slot keeps its entry, takes the new one, or takes the one before it."""
    width = nearest.totals.shape[1]
    new_totals, new_rows = spread(total, STEP), spread(np.int64(row), STEP)
    last_totals, last_rows = new_totals, new_rows
    for place in range(query * width, (query + 1) * width, STEP):
        totals, rows = load(nearest.totals, place, STEP), load(nearest.rows, place, STEP)
        earlier_totals, earlier_rows = shift(last_totals, totals), shift(last_rows, rows)
        stays, opens = totals <= total, earlier_totals <= total
        store(nearest.totals, place, np.minimum(totals, np.maximum(earlier_totals, total)))
        store(nearest.rows, place, where(stays, rows, where(opens, new_rows, earlier_rows)))
        last_totals, last_rows = totals, rows


@helper
def offer(nearest: Nearest, query: int, totals: Any, picks: Ints, start: int, stop: int) -> None:
    """Consider the rows picks[start:stop], whose totals are in lanes. Lanes past `stop` are ignored."""
    near = bits(totals <= reach(nearest, query)) & ((1 << (stop - start)) - 1)
    while near:
        position = first_lane(near)
        admit(nearest, query, lane(totals, position), picks[start + position])
        near &= near - 1
