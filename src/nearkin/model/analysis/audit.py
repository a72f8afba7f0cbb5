"""Find the training rows whose label or value is probably wrong.

Two tests must agree. An equal vote of a fixed number of neighbors says whether a row is surprising: a tuned k can be 1,
and then a wrong row would make its neighbor look as wrong. The model's own answer, as `explain` gives it, must then go
against the row too, and is what the list shows.
"""

from math import isqrt
from typing import Any

import numpy as np
import polars as pl

from nearkin.data.order import ranks_within
from nearkin.encode.hashing import cell_bits, row_hashes
from nearkin.model.analysis.suspects import Audit, ClassAudit, NumberAudit
from nearkin.model.state import State
from nearkin.predict.classifier import Classifier
from nearkin.predict.vote import ClassNeighborhood
from nearkin.runtime.arrays import Flags, Floats, Ints
from nearkin.runtime.threads import spans
from nearkin.tables.names import distinct_names

# The audit consults this many neighbors, or more where classes overlap: the fewest with this share of the best gain.
_AUDIT_K, _LARGER_KS, _NEARLY_BEST = 10, (30, 100), 0.9
# The rows on which that is chosen, shared among the classes.
_PILOT_ROWS, _FEWEST_OF_A_CLASS = 2000, 20
# Neighbors that save less than this share of the base rates' log loss have recognized nothing.
_LEAST_GAIN = 0.01
# A label is surprising if its odds among its neighbors are this many times below those that are usual in its class.
_LONG_ODDS = 20
# The model's own vote must go against it by this many to one.
_OUTVOTED = 2
# A value is surprising this many half-widths of its range from its estimate: about five standard deviations.
_HALF_WIDTHS = 3
# No range counts as narrower than this share of the usual one, as neighbors may agree by luck.
_NARROWEST = 0.5
# Rows times classes in the votes that are taken at a time, which bounds memory.
_SHARES = 1 << 22
# The neighbors named as evidence.
_EXAMPLE_VOTERS = 3
# The cells that are shown of a suspect: those of the heaviest columns, and of the one with the most different values.
_HEAVIEST_SHOWN = 3


def audit(state: State) -> Audit:
    rows = len(state.data)
    if rows == 1:
        raise ValueError("there is only one row, so it has no neighbors to check it")
    comparable = ~state.nothing_to_compare(state.data.features)
    if state.classes is None:
        suspects, names = _with_cells(state, _odd_values(state, comparable))
        return NumberAudit(suspects, rows, names, state.origin)
    suspects, names = _with_cells(state, _odd_labels(state, state.classes, comparable))
    return ClassAudit(suspects, rows, names, state.origin, _conflicts(state))


def _with_cells(state: State, suspects: pl.DataFrame) -> tuple[pl.DataFrame, tuple[str, ...]]:
    """With the cells by which a reader can recognize each row, and those columns' names."""
    plan = state.plan
    sample = state.data.features.values[state.predictor.order[:_PILOT_ROWS]]
    shown = {column.name for column in plan.columns if not column.part_of and column.kind != "embedding"} - {plan.id}
    heaviest = [name for name in state.column_weights if name in shown]
    most_varied = max(heaviest, key=lambda name: len(np.unique(sample[:, plan.names.index(name)])), default=None)
    names = list(dict.fromkeys(filter(None, [most_varied, *heaviest[:_HEAVIEST_SHOWN]])))
    free = distinct_names([*suspects.columns, "identical_group", *names])[suspects.width + 1 :]
    rows = state.table.take(state.positions(suspects["row"]))
    return suspects.hstack([rows.cells[name].alias(new) for name, new in zip(names, free, strict=True)]), tuple(free)


def _odd_labels(state: State, classes: pl.Series, comparable: Flags) -> pl.DataFrame:
    voting, codes = state.predictor.voting, state.data.target.strata
    assert isinstance(voting, Classifier)
    k, support = _neighbor_support(voting, state.predictor.order)
    # The mean support of the other rows of each row's class.
    usual = (np.bincount(codes, support)[codes] - support) / (np.bincount(codes)[codes] - 1).clip(1)
    # No support counts as half a neighbor's, as rows of a rare class often have none.
    floored = np.maximum(support, 0.5 / max(k, _AUDIT_K))
    long_odds = floored * (1 - usual) * _LONG_ODDS <= usual * (1 - floored)
    doubted = np.flatnonzero(long_odds & (support < 0.5) & comparable)

    pieces = spans(len(doubted), 1 + _SHARES // len(classes)) or [slice(0)]
    votes = (_votes(state, doubted[piece]) for piece in pieces)
    suggested, own, other, nearest = map(np.concatenate, zip(*votes, strict=True))
    order = np.lexsort([nearest, support[doubted], own - other])
    outvoted = own * _OUTVOTED <= other
    order = order[outvoted[order]]
    positions = doubted[order]
    return pl.DataFrame(_naming(state, positions)).with_columns(
        label=state.labels(positions),
        suggested=classes.gather(suggested[order]),
        label_share=pl.Series(own[order]),
        suggested_share=pl.Series(other[order]),
        neighbors=_example_voters(state, positions, np.searchsorted(voting.classes, suggested[order])),
    )


def _votes(state: State, positions: Ints) -> tuple[Ints, Floats, Floats, Floats]:
    """The model's answer for each row, the vote for its label and for that answer, and its nearest distance."""
    explained = state.predictor.explain(positions, most=1)
    each = np.arange(len(positions))
    answers, shares = explained.answers, explained.shares
    assert shares is not None
    own = shares[each, state.data.target.strata[positions]]
    return answers.prediction, own, shares[each, answers.prediction], answers.nearest


def _neighbor_support(voting: Classifier, order: Ints) -> tuple[int, Floats]:
    """The k that best recognizes the classes in a sample, and the share of each row's k nearest with its label."""
    codes, rows = voting.codes, len(order)
    counts = np.bincount(codes)
    # Were more rows asked than a class has, the other classes would outvote every row.
    smallest = min(_AUDIT_K, isqrt(rows), max(1, (rows - 1) // 2), max(3, int(np.median(counts[codes])) - 1))
    sizes = [smallest, *(size for size in _LARGER_KS if 10 * size <= rows)]
    quota = max(_FEWEST_OF_A_CLASS, _PILOT_ROWS // len(counts))
    in_pilot = ranks_within(codes[order]) < quota
    pilot, rest = order[in_pilot], order[~in_pilot]
    support = counts[codes] / rows  # the base rates, until the neighbors have been asked
    rates = support[pilot]
    weights = (counts / counts.clip(max=quota))[codes[pilot]]  # how many rows each of the pilot's stands for

    # What each size gains over the base rates in log loss, which count as one more neighbor.
    supports = _support(voting, sizes, pilot)
    k = np.array(sizes)[:, None]
    gains = np.log((supports * k + rates) / (k + 1) / rates) @ weights
    if gains.max() <= -_LEAST_GAIN * (np.log(rates) @ weights):
        return sizes[0], support  # neighbors know nothing of the labels, so the search of the rest would find none odd
    best = int(np.argmax(gains >= _NEARLY_BEST * gains.max()))
    support[pilot] = supports[best]
    support[rest] = _support(voting, [sizes[best]], rest)[0]
    return sizes[best], support


def _support(voting: Classifier, sizes: list[int], rows: Ints) -> Floats:
    """Shaped (k, row). Class weights play no part."""
    support = np.empty((len(sizes), len(rows)))

    def keep(positions: Ints, neighborhood: ClassNeighborhood) -> None:
        for at, k in enumerate(sizes):
            votes, denominators = neighborhood.weigh(k, "uniform")
            own = neighborhood.classes[: len(votes)] == voting.codes[rows[positions]]
            support[at, positions] = (votes * neighborhood.counts[: len(votes)] * own).sum(axis=0) / (k * denominators)

    voting.neighborhoods(None, max(sizes), keep, self_rows=rows)
    return support


def _odd_values(state: State, comparable: Flags) -> pl.DataFrame:
    predictor, values = state.predictor, state.data.target.values
    answers = predictor.answer(np.arange(len(values)))
    estimates, low, high = np.array([answers.prediction, answers.low, answers.high])
    misses = np.abs(values - estimates)
    half_widths = np.where(values > estimates, high - estimates, estimates - low)
    half_widths = np.maximum(half_widths, _NARROWEST * (np.median(half_widths) or misses.mean()))
    with np.errstate(divide="ignore", invalid="ignore"):
        surprise = misses / half_widths
        if values.min() > 0:  # such a value cannot fall far below its estimate, except by ratio
            surprise = np.fmax(surprise, np.log(values / estimates) / np.log1p(-half_widths / estimates))
    doubted = np.flatnonzero((surprise > _HALF_WIDTHS) & comparable)
    doubted = doubted[_far_from_neighbors(state, doubted, estimates[doubted])]
    positions = doubted[np.argsort(-surprise[doubted], kind="stable")]
    figures = {"value": values, "prediction": estimates, "low": low, "high": high}
    columns = _naming(state, positions) | {name: column[positions] for name, column in figures.items()}
    return pl.DataFrame(columns).with_columns(neighbors=_example_voters(state, positions))


def _far_from_neighbors(state: State, positions: Ints, estimates: Floats) -> Flags:
    """Whether each row's neighbors side with its estimate against its value. One of them may be wrong too."""
    values = state.data.target.values
    k = min(_AUDIT_K, len(state.data) - 1)
    _, neighbors = state.predictor.neighbors(positions, k)
    nearest = values[neighbors]
    siding_with_value = np.abs(nearest - values[positions, None]) < np.abs(nearest - estimates[:, None])
    return siding_with_value.sum(axis=1) <= k // _AUDIT_K


def _example_voters(state: State, positions: Ints, of_class: Ints | None = None) -> pl.Series:
    voting = state.predictor.voting
    k = min(state.settings.k, voting.index.size - 1)
    voters = voting.voters(None, k, self_rows=positions, most=_EXAMPLE_VOTERS, of_class=of_class)
    rows = np.split(state.table.rows[voters.rows], voters.starts[1:])[:-1]
    return pl.Series([some.tolist() for some in rows], dtype=pl.List(pl.Int64))


def _conflicts(state: State) -> pl.DataFrame:
    values, codes = state.data.features.values, state.data.target.strata
    # Hashes find the few rows that may conflict, and their cells then settle it.
    likely, _ = _in_mixed_groups(row_hashes(values), codes)
    certain, firsts = _in_mixed_groups(cell_bits(values[likely]), codes[likely])
    positions = likely[certain]
    order = np.lexsort([codes[positions], firsts])
    positions = positions[order]
    _, groups = np.unique(firsts[order], return_inverse=True)
    return pl.DataFrame({"group": groups, **_naming(state, positions), "label": state.labels(positions)})


def _in_mixed_groups(keys: Ints, codes: Ints) -> tuple[Ints, Ints]:
    """The rows that share their key with another class, and for each the first row with that key."""
    _, firsts, groups = np.unique(keys, axis=0 if keys.ndim > 1 else None, return_index=True, return_inverse=True)
    has_other_class = np.bincount(groups, codes != codes[firsts[groups]])
    mixed = np.flatnonzero(has_other_class[groups])
    return mixed, firsts[groups[mixed]]


def _naming(state: State, positions: Ints) -> dict[str, Any]:
    """The columns that tell the user which rows these are."""
    ids = {} if state.plan.id is None else {"id": state.table.cells[state.plan.id].gather(positions)}
    return {"row": state.table.rows[positions], **ids}
