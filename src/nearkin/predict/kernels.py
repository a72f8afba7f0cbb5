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
        kth = np.empty(len(found.queries))
        voting_slots = _kth_distances(slots, kth)
        return slots._replace(factors=distance_weights(str(weights), distances[:voting_slots], kth))


class Cutoff(NamedTuple):
    """Which of a query's slots vote, and with what membership in the k nearest."""

    nearest: int
    """The first slot that holds a row. In leave-one-out, slot 0 may hold only the query itself."""
    kth: int
    """The slot of the k-th row."""
    inside: int
    """The slots before this are nearer than the k-th row."""
    end: int
    """Those from `inside` up to this tie with it."""
    whole: float
    shared: float
    """The numerators of the membership of a nearer row and of a tied one."""


@helper
def _is_own(slots: Slots, slot: int, query: int) -> bool:
    """Whether a slot holds the query itself, in leave-one-out."""
    return len(slots.self_points) > 0 and slots.self_points[query] == slots.rows[slot, query]


@helper
def _count(slots: Slots, slot: int, query: int) -> int:
    """How many rows a slot stands for, without the query itself."""
    size = slots.sizes[slots.rows[slot, query]] if len(slots.sizes) else 1
    return size - _is_own(slots, slot, query)


@helper
def _cutoff(slots: Slots, query: int) -> Cutoff:
    kth = -1
    nearer_rows, tied_rows = 0, 0
    while nearer_rows + tied_rows < slots.k:
        kth += 1
        nearer_rows += tied_rows
        tied_rows = _count(slots, kth, query)

    # Widen the tie to the slots on either side that are as far, within the tolerance.
    distance = slots.distances[kth, query]
    inside, end = kth, kth + 1
    while inside and slots.distances[inside - 1, query] >= distance * (1 - TOLERANCE):
        inside -= 1
        count = _count(slots, inside, query)
        nearer_rows -= count
        tied_rows += count
    while end < len(slots.rows) and slots.distances[end, query] <= distance * (1 + TOLERANCE):
        tied_rows += _count(slots, end, query)
        end += 1
    nearest = int(_count(slots, 0, query) == 0)
    return Cutoff(nearest, kth, inside, end, float(tied_rows), float(slots.k - nearer_rows))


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
        kth[query] = slots.distances[cutoff.kth, query]
        most = max(most, cutoff.end)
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
    """Fill `groups`, and leave in `links` the head of each grouped row.

    `latest` is room for each class's latest group, and comes with a -1 for each class.
    """
    point_codes, spans, heads, sizes = groups
    mixed = len(latest)
    for row in range(len(first)):
        if codes[row] != codes[first[row]]:
            point_codes[first[row]] = mixed

    # Chain each mixed point's rows in order, as a linked list that ends with a link of 0.
    for row in range(len(first) - 1, 0, -1):
        point = first[row]
        if point_codes[point] == mixed and point != row:
            links[row] = links[point]
            links[point] = row

    n_groups = 0
    for point in range(len(first)):
        if point_codes[point] != mixed:
            continue
        start = largest = n_groups
        row = point
        while True:
            code = codes[row]
            if latest[code] < start:  # the point's first row of this class
                latest[code] = n_groups
                heads[n_groups] = row
                n_groups += 1
            group = latest[code]
            sizes[group] += 1
            wins_ties = code < codes[heads[largest]]
            if sizes[group] + wins_ties > sizes[largest]:
                largest = group
            next_row = links[row]
            links[row] = heads[group]
            if not next_row:
                break
            row = next_row
        spans[point, 0], spans[point, 1], spans[point, 2] = start, n_groups, codes[heads[largest]]


class _Counters(NamedTuple):
    """Room to count one query's votes. The first three are indexed by class."""

    totals: Floats
    """The vote so far. It is all zeros between queries."""
    counts: Floats
    """The rows at the distance being counted. It is all zeros between distances."""
    closest: Floats
    """The distance of the nearest voter."""
    voting: Ints
    """Lists the classes that have a total, in the order of their nearest voters."""
    tying: Ints
    """Lists the classes that have a count."""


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
    counters = _Counters(scratch[0], scratch[1], scratch[2], lists[0], lists[1])
    mixed = len(counters.totals)
    for query in range(len(winners)):
        cutoff = _cutoff(slots, query)
        nearest[query] = slots.distances[cutoff.nearest, query]
        code = _only_class(slots, groups, cutoff, query, mixed)
        if code < mixed:  # nothing to count, as for most queries on real data
            winners[query] = code
            if len(support):
                support[query, code] = 1
        elif cutoff.end == 1 and not (len(support) or len(class_weights) or _is_own(slots, 0, query)):
            winners[query] = groups.spans[slots.rows[0, query], 2]  # one point votes, so its commonest class wins
        else:
            n_voting = _add_votes(slots, codes, groups, cutoff, query, counters)
            most = _weigh_classes(class_weights, counters, n_voting)
            if not 0 < most < math.inf:
                return False
            winners[query] = _take_winner(counters, n_voting, most, support, query)
    return True


@helper
def _only_class(slots: Slots, groups: Groups, cutoff: Cutoff, query: int, mixed: int) -> int:
    """The class of all a query's voters, or `mixed` if they differ."""
    code = groups.point_codes[slots.rows[0, query]]
    for slot in range(1, cutoff.end):
        if groups.point_codes[slots.rows[slot, query]] != code:
            code = mixed
    return code


@helper
def _add_votes(slots: Slots, codes: Ints, groups: Groups, cutoff: Cutoff, query: int, counters: _Counters) -> int:
    """Add up each class's votes, one distance at a time. Returns how many classes have any."""
    start, n_voting = 0, 0
    while start < cutoff.end:
        stop = _end_of_tie(slots, cutoff, start, query)
        n_tying = _count_tied_rows(slots, codes, groups, start, stop, query, counters)
        vote = _vote(slots, cutoff, start, query)
        for place in range(n_tying):
            code = counters.tying[place]
            if vote and not counters.totals[code]:
                counters.closest[code] = slots.distances[start, query]
                counters.voting[n_voting] = code
                n_voting += 1
            counters.totals[code] += vote * counters.counts[code]
            counters.counts[code] = 0
        start = stop
    return n_voting


@helper
def _count_tied_rows(
    slots: Slots, codes: Ints, groups: Groups, start: int, stop: int, query: int, counters: _Counters
) -> int:
    """Count each class's rows in the slots from `start` up to `stop`. Returns how many classes have any."""
    mixed = len(counters.counts)
    n_tying = 0
    for slot in range(start, stop):
        point = slots.rows[slot, query]
        if groups.point_codes[point] != mixed:
            n_tying = _count_rows(counters, codes[point], _count(slots, slot, query), n_tying)
            continue
        own_code = codes[slots.self_rows[query]] if _is_own(slots, slot, query) else mixed
        for group in range(groups.spans[point, 0], groups.spans[point, 1]):
            code = codes[groups.heads[group]]
            n_tying = _count_rows(counters, code, groups.sizes[group] - (code == own_code), n_tying)
    return n_tying


@helper
def _count_rows(counters: _Counters, code: int, count: int, n_tying: int) -> int:
    """Add to a class's count. Returns the new length of `counters.tying`."""
    if count and not counters.counts[code]:
        counters.tying[n_tying] = code
        n_tying += 1
    counters.counts[code] += count
    return n_tying


@helper
def _weigh_classes(class_weights: Floats, counters: _Counters, n_voting: int) -> float:
    """Multiply each total by its class's weight. Returns the largest."""
    most = 0.0
    for place in range(n_voting):
        code = counters.voting[place]
        if len(class_weights):
            counters.totals[code] *= class_weights[code]
        most = max(most, counters.totals[code])
    return most


@helper
def _take_winner(counters: _Counters, n_voting: int, most: float, support: Floats, query: int) -> int:
    """The leading class with the nearest voter, or the first of several. It moves the totals out to `support`."""
    winner, reach = len(counters.totals), math.inf
    for place in range(n_voting):
        code = counters.voting[place]
        if counters.totals[code] >= most * (1 - TOLERANCE) and counters.closest[code] <= reach:
            winner = min(winner, code)
            reach = min(reach, counters.closest[code] * (1 + TOLERANCE))
        if len(support):
            support[query, code] = counters.totals[code]
        counters.totals[code] = 0
    return winner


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
        limbs[limb] += part
        number -= part
        if not number:
            break


@kernel
def sum_copies(first: Ints, sizes: Ints, limbs: Limbs) -> None:
    """Fill `places` and `totals`, which come as zeros."""
    count = 0
    for row in range(len(first)):
        if sizes[row] > 1:
            limbs.places[row] = count
            count += 1
        point = first[row]
        if sizes[point] > 1:
            for column in range(len(limbs.units)):
                _add_limbs(limbs.totals[limbs.places[point], column], limbs.numbers[row, column], limbs.units[column])


@helper
def _tied_sum(slots: Slots, limbs: Limbs, start: int, stop: int, query: int, column: int, scratch: Floats) -> float:
    """One column's exact sum over the rows of the slots from `start` up to `stop`, without the query's own."""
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
        total += scratch[limb]
        scratch[limb] = 0
    return total


@helper
def _largest_vote(slots: Slots, cutoff: Cutoff, query: int) -> float:
    largest = _vote(slots, cutoff, cutoff.nearest, query)
    if len(slots.factors):  # among uniform votes, none is larger than the nearest row's
        for slot in range(cutoff.end):
            largest = max(largest, _vote(slots, cutoff, slot, query) if _count(slots, slot, query) else 0.0)
    return largest


@kernel
def add_up(slots: Slots, limbs: Limbs, numbers: Floats, scratch: Floats, nearest: Floats, totals: Floats) -> None:
    """Fill `nearest`, and `totals` as `ValueNeighborhood.mean` would.

    `numbers` has each slot's own row, shaped (slot, query, column), and `scratch` a zero for each limb.
    """
    for query in range(len(nearest)):
        cutoff = _cutoff(slots, query)
        nearest[query] = slots.distances[cutoff.nearest, query]
        scale = _largest_vote(slots, cutoff, query)
        start = 0
        while start < cutoff.end:
            stop = _end_of_tie(slots, cutoff, start, query)
            count = _count(slots, start, query)
            vote = _vote(slots, cutoff, start, query) / scale
            is_lone_row = stop == start + 1 and count == 1 and not _is_own(slots, start, query)
            if is_lone_row:
                for column in range(totals.shape[1]):
                    totals[query, column] += vote * numbers[start, query, column]
            elif vote and (count or stop > start + 1):
                for column in range(totals.shape[1]):
                    totals[query, column] += vote * _tied_sum(slots, limbs, start, stop, query, column, scratch)
            start = stop
