"""The vote as compiled loops, for large jobs. They give the answers of the NumPy forms to the bit.

Importing this module loads Numba. An empty array stands for one that the job does not need.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from nearkin.predict.weighting import Weighting, distance_weights, is_uniform
from nearkin.runtime.arrays import Floats, Ints
from nearkin.runtime.jit import helper, kernel
from nearkin.search import TOLERANCE, NeighborBlock

_UNUSED: Ints = np.empty(0, np.intp)


class Slots(NamedTuple):
    """A block of neighbors, shaped (slot, query)."""

    k: int
    distances: Floats
    rows: Ints
    sizes: Ints
    """With copies, how many rows each stands for."""
    self_rows: Ints
    self_points: Ints
    """In leave-one-out, the row whose slot holds each query itself."""
    factors: Floats
    """Distance weights, unless votes are uniform."""

    @classmethod
    def of(cls, found: NeighborBlock, k: int, weights: Weighting) -> Self:
        distances, rows = np.ascontiguousarray(found.distances), np.ascontiguousarray(found.rows, np.intp)
        self_rows = _UNUSED if found.self_rows is None else found.self_rows.astype(np.intp)
        sizes, self_points = _UNUSED, self_rows
        if found.copies:
            sizes, self_points = found.copies.sizes, found.copies.first[self_rows].astype(np.intp)
        slots = cls(int(k), distances, rows, sizes, self_rows, self_points, distances[:0])
        if is_uniform(weights):
            return slots
        # NumPy's exp can differ from Numba's in the last place, so the curves are left to it.
        voting = _kth_distances(slots, kth := np.empty(len(found.queries)))
        return slots._replace(factors=distance_weights(str(weights), distances[:voting], kth))


class Cutoff(NamedTuple):
    """A query's first slot that holds a row, that of its k-th row, and where the nearer and the tied slots end."""

    nearest: int
    kth: int
    inside: int
    end: int
    whole: float
    shared: float
    """The numerators of the membership of a nearer row and of a tied one."""


@helper
def _is_own(slots: Slots, slot: int, query: int) -> bool:
    return len(slots.self_points) > 0 and slots.self_points[query] == slots.rows[slot, query]


@helper
def _count(slots: Slots, slot: int, query: int) -> int:
    return (slots.sizes[slots.rows[slot, query]] if len(slots.sizes) else 1) - _is_own(slots, slot, query)


@helper
def _cutoff(slots: Slots, query: int) -> Cutoff:
    kth, taken, sharing = -1, 0, 0
    while taken + sharing < slots.k:
        kth += 1
        taken, sharing = taken + sharing, _count(slots, kth, query)
    distance, inside, end = slots.distances[kth, query], kth, kth + 1
    while inside and slots.distances[inside - 1, query] >= distance * (1 - TOLERANCE):
        inside -= 1
        count = _count(slots, inside, query)
        taken, sharing = taken - count, sharing + count
    while end < len(slots.rows) and slots.distances[end, query] <= distance * (1 + TOLERANCE):
        end, sharing = end + 1, sharing + _count(slots, end, query)
    return Cutoff(int(_count(slots, 0, query) == 0), kth, inside, end, float(sharing), float(slots.k - taken))


@helper
def _vote(slots: Slots, cutoff: Cutoff, slot: int, query: int) -> float:
    """Membership x distance weight. Where a voter's weight is infinite, such voters take the whole vote."""
    membership = cutoff.whole if slot < cutoff.inside else cutoff.shared
    if not len(slots.factors):
        return membership
    factor = slots.factors[slot, query]
    if slots.factors[cutoff.nearest, query] == math.inf:
        return membership * (factor == math.inf)
    return membership * factor


@helper
def _end_of_tie(slots: Slots, cutoff: Cutoff, start: int, query: int) -> int:
    stop = start + 1
    while stop < cutoff.end and slots.distances[stop, query] == slots.distances[start, query]:
        stop += 1
    return stop


@kernel
def _kth_distances(slots: Slots, kth: Floats) -> int:
    """Fill `kth`, and give the most slots that vote on a query."""
    most = 0
    for query in range(len(kth)):
        cutoff = _cutoff(slots, query)
        kth[query], most = slots.distances[cutoff.kth, query], max(most, cutoff.end)
    return most


class Groups(NamedTuple):
    """The rows of each point, split by class. Only a point whose rows differ in class has groups."""

    point_codes: Ints
    """By a point's first row: its class, or the number of classes if it has several."""
    spans: Ints
    """By the same: where its groups start and stop, and its commonest class."""
    heads: Ints
    sizes: Ints
    """Each group's first row, and size."""


@kernel
def split_by_class(first: Ints, codes: Ints, groups: Groups, links: Ints, latest: Ints) -> None:
    """Fill `groups`, and leave in `links` the head of each grouped row. `latest` has a -1 for each class."""
    point_codes, spans, heads, sizes = groups
    mixed, count = len(latest), 0
    for row in range(len(first)):
        if codes[row] != codes[first[row]]:
            point_codes[first[row]] = mixed
    for row in range(len(first) - 1, 0, -1):  # chain each point's rows in order, ending at 0
        if point_codes[first[row]] == mixed and first[row] != row:
            links[row], links[first[row]] = links[first[row]], row
    for point in range(len(first)):
        start, row, largest = count, point, count
        while point_codes[point] == mixed and (row or count == start):
            if latest[codes[row]] < start:
                latest[codes[row]], heads[count] = count, row
                count += 1
            group = latest[codes[row]]
            sizes[group] += 1
            if sizes[group] + (codes[row] < codes[heads[largest]]) > sizes[largest]:
                largest = group
            links[row], row = heads[group], links[row]
        if count > start:
            spans[point, 0], spans[point, 1], spans[point, 2] = start, count, codes[heads[largest]]


@kernel
def tally(
    slots: Slots,
    codes: Ints,
    groups: Groups,
    class_weights: Floats,
    scratch: Floats,
    lists: Ints,
    winners: Ints,
    nearest: Floats,
    support: Floats,
) -> bool:
    """Fill the last three, as `ClassNeighborhood.tally` would. Gives False if some query's votes cannot be added up.

    `support` is zeros shaped (query, class), if wanted. `scratch` is 3 rows of a zero for each class, `lists` 2 rows.
    """
    totals, counts, closest, voting, tying = scratch[0], scratch[1], scratch[2], lists[0], lists[1]
    mixed = len(totals)
    for query in range(len(winners)):
        cutoff = _cutoff(slots, query)
        nearest[query], point = slots.distances[cutoff.nearest, query], slots.rows[0, query]
        code = groups.point_codes[point]
        for slot in range(1, cutoff.end):
            code = code if groups.point_codes[slots.rows[slot, query]] == code else mixed
        if code < mixed:  # nothing to count, as for most queries on real data
            winners[query] = code
            if len(support):
                support[query, code] = 1
            continue
        if cutoff.end == 1 and not (len(support) or len(class_weights) or _is_own(slots, 0, query)):
            winners[query] = groups.spans[point, 2]
            continue

        start, n_voting = 0, 0
        while start < cutoff.end:
            stop, n_tying = _end_of_tie(slots, cutoff, start, query), 0
            for slot in range(start, stop):
                point = slots.rows[slot, query]
                pure = groups.point_codes[point] != mixed
                own = codes[slots.self_rows[query]] if _is_own(slots, slot, query) else mixed
                for group in range(0 if pure else groups.spans[point, 0], 1 if pure else groups.spans[point, 1]):
                    code = codes[point if pure else groups.heads[group]]
                    count = _count(slots, slot, query) if pure else groups.sizes[group] - (code == own)
                    if count and not counts[code]:
                        tying[n_tying], n_tying = code, n_tying + 1
                    counts[code] += count
            vote = _vote(slots, cutoff, start, query)
            for place in range(n_tying):
                code = tying[place]
                if vote and not totals[code]:
                    voting[n_voting], n_voting, closest[code] = code, n_voting + 1, slots.distances[start, query]
                totals[code] += vote * counts[code]
                counts[code] = 0
            start = stop

        most, reach, winner = 0.0, math.inf, mixed
        for place in range(n_voting):
            totals[voting[place]] *= class_weights[voting[place]] if len(class_weights) else 1
            most = max(most, totals[voting[place]])
        for place in range(n_voting):  # they are listed by their nearest voter
            code = voting[place]
            if totals[code] >= most * (1 - TOLERANCE) and closest[code] <= reach:
                winner, reach = min(winner, code), min(reach, closest[code] * (1 + TOLERANCE))
            if len(support):
                support[query, code] = totals[code]
            totals[code] = 0
        if not 0 < most < math.inf:
            return False
        winners[query] = winner
    return True


class Limbs(NamedTuple):
    """The tables of a `RowSums`."""

    numbers: Floats
    units: Floats
    places: Ints
    totals: Floats
    """For a point with copies, `totals[places[point]]` has the summed limbs of its rows, shaped (column, limb)."""


@helper
def _add_limbs(limbs: Floats, number: float, units: Floats) -> None:
    for limb in range(len(units)):
        part = np.trunc(number / units[limb]) * units[limb]
        limbs[limb], number = limbs[limb] + part, number - part
        if not number:
            break


@kernel
def sum_copies(first: Ints, sizes: Ints, limbs: Limbs) -> None:
    """Fill `places` and `totals`, which come as zeros."""
    count = 0
    for row in range(len(first)):
        if sizes[row] > 1:
            limbs.places[row], count = count, count + 1
        for column in range(len(limbs.units) if sizes[first[row]] > 1 else 0):
            _add_limbs(limbs.totals[limbs.places[first[row]], column], limbs.numbers[row, column], limbs.units[column])


@helper
def _tied_sum(slots: Slots, limbs: Limbs, start: int, stop: int, query: int, column: int, scratch: Floats) -> float:
    for slot in range(start, stop):
        point = slots.rows[slot, query]
        if len(slots.sizes) and slots.sizes[point] > 1:
            for limb in range(len(scratch)):
                scratch[limb] += limbs.totals[limbs.places[point], column, limb]
        else:
            _add_limbs(scratch, limbs.numbers[point, column], limbs.units[column])
        if _is_own(slots, slot, query):
            _add_limbs(scratch, -limbs.numbers[slots.self_rows[query], column], limbs.units[column])
    total = 0.0
    for limb in range(len(scratch) - 1, -1, -1):
        total, scratch[limb] = total + scratch[limb], 0
    return total


@kernel
def add_up(slots: Slots, limbs: Limbs, numbers: Floats, scratch: Floats, nearest: Floats, totals: Floats) -> None:
    """Fill `nearest`, and `totals` as `ValueNeighborhood.mean` would.

    `numbers` has each slot's own row, shaped (slot, query, column), and `scratch` a zero for each limb.
    """
    for query in range(len(nearest)):
        cutoff, start = _cutoff(slots, query), 0
        nearest[query], scale = slots.distances[cutoff.nearest, query], _vote(slots, cutoff, cutoff.nearest, query)
        for slot in range(cutoff.end if len(slots.factors) else 0):
            scale = max(scale, _vote(slots, cutoff, slot, query) if _count(slots, slot, query) else 0.0)
        while start < cutoff.end:
            stop, count = _end_of_tie(slots, cutoff, start, query), _count(slots, start, query)
            vote = _vote(slots, cutoff, start, query) / scale
            if stop == start + 1 and count == 1 and not _is_own(slots, start, query):
                for column in range(totals.shape[1]):
                    totals[query, column] += vote * numbers[start, query, column]
            elif vote and (count or stop > start + 1):
                for column in range(totals.shape[1]):
                    totals[query, column] += vote * _tied_sum(slots, limbs, start, stop, query, column, scratch)
            start = stop
