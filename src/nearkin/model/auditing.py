"""Find the training rows whose label or value is probably wrong.

Two witnesses must agree. A jury of the nearest rows, with equal votes, says whether a row is surprising: a tuned k can
be 1, and then a wrong row would make its neighbor look as wrong. The model's own answer, as `explain` gives it, must
then go against the row too, and is what the list shows.
"""

from math import isqrt
from typing import Any

import numpy as np
import polars as pl

from nearkin.encode.hashing import cell_bits, row_hashes
from nearkin.model.audit import Audit, ClassAudit, NumberAudit
from nearkin.model.core import Core
from nearkin.predict.classifier import Classifier
from nearkin.predict.vote import ClassPoll
from nearkin.runtime.arrays import Flags, Floats, Ints
from nearkin.runtime.threads import spans
from nearkin.tuning.order import ranks_within, shuffled

# A jury has this many seats, or more where classes overlap: the fewest with this share of the best one's gain.
_JURY, _LARGER_JURIES, _NEARLY_BEST = 10, (30, 100), 0.9
# The rows on which that is chosen, shared among the classes.
_PILOT_ROWS, _FEWEST_OF_A_CLASS = 2000, 20
# A jury that saves less than this share of the base rates' log loss has recognized nothing.
_LEAST_GAIN = 0.01
# A label is surprising if its odds with the jury are this many times below those that are usual in its class.
_LONG_ODDS = 20
# The model's own vote must go against it by this many to one.
_OUTVOTED = 2
# A value is surprising this many times as far from its estimate as its range reaches: about five standard deviations.
_REACHES = 3
# No range counts as narrower than this share of the usual one, as neighbors may agree by luck.
_NARROWEST = 0.5
# Rows times classes in the votes that are taken at a time, which bounds memory.
_SHARES = 1 << 22
# The neighbors named as evidence.
_WITNESSES = 3


def audit(core: Core) -> Audit:
    rows = len(core.data)
    if rows == 1:
        raise ValueError("there is only one row, so it has no neighbors to check it")
    comparable = ~core.nothing_to_compare(core.data.features)
    if core.classes is None:
        return NumberAudit(_odd_values(core, comparable), rows)
    return ClassAudit(_odd_labels(core, core.classes, comparable), rows, _conflicts(core))


def _odd_labels(core: Core, classes: pl.Series, comparable: Flags) -> pl.DataFrame:
    jury, codes = core.predictor.voting, core.data.target.strata
    assert isinstance(jury, Classifier)
    seats, support = _jury_support(jury, shuffled(core.data))
    usual = (np.bincount(codes, support)[codes] - support) / (np.bincount(codes)[codes] - 1).clip(1)
    # No juror counts as half of one, as rows of a rare class often have none.
    floored = np.maximum(support, 0.5 / max(seats, _JURY))
    long_odds = floored * (1 - usual) * _LONG_ODDS <= usual * (1 - floored)
    doubted = np.flatnonzero(long_odds & (support < 0.5) & comparable)

    pieces = spans(len(doubted), 1 + _SHARES // len(classes)) or [slice(0)]
    votes = (_votes(core, doubted[piece]) for piece in pieces)
    suggested, own, other, nearest = map(np.concatenate, zip(*votes, strict=True))
    order = np.lexsort([nearest, support[doubted], own - other])
    order = order[(own * _OUTVOTED <= other)[order]]
    positions = doubted[order]
    return pl.DataFrame(_naming(core, positions)).with_columns(
        label=core.labels(positions),
        suggested=classes.gather(suggested[order]),
        label_share=pl.Series(own[order]),
        suggested_share=pl.Series(other[order]),
        neighbors=_witnesses(core, positions, np.searchsorted(jury.classes, suggested[order])),
    )


def _votes(core: Core, positions: Ints) -> tuple[Ints, Floats, Floats, Floats]:
    """The model's answer for each row, the vote for its label and for that answer, and its nearest distance."""
    accounts, each = core.predictor.accounts(positions, most=1), np.arange(len(positions))
    answers, shares = accounts.answers, accounts.shares
    assert shares is not None
    own = shares[each, core.data.target.strata[positions]]
    return answers.prediction, own, shares[each, answers.prediction], answers.nearest


def _jury_support(jury: Classifier, order: Ints) -> tuple[int, Floats]:
    """The size of jury that best recognizes the classes in a pilot, and the share of each row's that has its label."""
    codes, counts, rows = jury.codes, np.bincount(jury.codes), len(order)
    # Were more rows asked than a class has, the other classes would outvote every row.
    smallest = min(_JURY, isqrt(rows), max(1, (rows - 1) // 2), max(3, int(np.median(counts[codes])) - 1))
    sizes = [smallest, *(size for size in _LARGER_JURIES if 10 * size <= rows)]
    quota = max(_FEWEST_OF_A_CLASS, _PILOT_ROWS // len(counts))
    in_pilot = ranks_within(codes[order]) < quota
    pilot, rest, support = order[in_pilot], order[~in_pilot], counts[codes] / rows
    rates, weights = support[pilot], (counts / counts.clip(max=quota))[codes[pilot]]

    # What each size gains over the base rates in log loss, which count as one more juror.
    supports, seats = _support(jury, sizes, pilot), np.array(sizes)[:, None]
    gains = np.log((supports * seats + rates) / (seats + 1) / rates) @ weights
    if gains.max() <= -_LEAST_GAIN * (np.log(rates) @ weights):
        return sizes[0], support  # neighbors know nothing of the labels, so the search of the rest would find none odd
    best = int(np.argmax(gains >= _NEARLY_BEST * gains.max()))
    support[pilot], support[rest] = supports[best], _support(jury, [sizes[best]], rest)[0]
    return sizes[best], support


def _support(jury: Classifier, sizes: list[int], rows: Ints) -> Floats:
    """Shaped (size of jury, row). Class weights play no part."""
    support = np.empty((len(sizes), len(rows)))

    def keep(positions: Ints, poll: ClassPoll) -> None:
        for at, seats in enumerate(sizes):
            votes, denominators = poll.weigh(seats, "uniform")
            own = poll.classes[: len(votes)] == jury.codes[rows[positions]]
            support[at, positions] = (votes * poll.counts[: len(votes)] * own).sum(axis=0) / (seats * denominators)

    jury.polls(None, max(sizes), keep, self_rows=rows)
    return support


def _odd_values(core: Core, comparable: Flags) -> pl.DataFrame:
    predictor, values = core.predictor, core.data.target.values
    answers = predictor.answer(np.arange(len(values)))
    estimates, low, high = np.array([answers.prediction, answers.low, answers.high])
    misses, above = np.abs(values - estimates), values > estimates
    reaches = np.where(above, high - estimates, estimates - low)
    reaches = np.maximum(reaches, _NARROWEST * (np.median(reaches) or misses.mean()))
    with np.errstate(divide="ignore", invalid="ignore"):
        surprise = misses / reaches
        if values.min() > 0:  # such a value cannot fall far below its estimate, except by ratio
            surprise = np.fmax(surprise, np.log(values / estimates) / np.log1p(-reaches / estimates))
    doubted = np.flatnonzero((surprise > _REACHES) & comparable)
    doubted = doubted[_beyond_jury(core, doubted, estimates[doubted])]
    positions = doubted[np.argsort(-surprise[doubted], kind="stable")]
    figures = {"value": values, "prediction": estimates, "low": low, "high": high}
    columns = _naming(core, positions) | {name: column[positions] for name, column in figures.items()}
    return pl.DataFrame(columns).with_columns(neighbors=_witnesses(core, positions))


def _beyond_jury(core: Core, positions: Ints, estimates: Floats) -> Flags:
    """Whether each row's jurors are nearer to its estimate than to its value. One may be as wrong as it is."""
    values, seats = core.data.target.values, min(_JURY, len(core.data) - 1)
    jurors = values[core.predictor.neighbors(positions, seats)[1]]
    siding = np.abs(jurors - values[positions, None]) < np.abs(jurors - estimates[:, None])
    return siding.sum(axis=1) <= seats // _JURY


def _witnesses(core: Core, positions: Ints, of_class: Ints | None = None) -> pl.Series:
    voting = core.predictor.voting
    k = min(core.settings.k, voting.index.size - 1)
    voters = voting.voters(None, k, self_rows=positions, most=_WITNESSES, of_class=of_class)
    rows = np.split(core.table.rows[voters.rows], voters.starts[1:])[:-1]
    return pl.Series([some.tolist() for some in rows], dtype=pl.List(pl.Int64))


def _conflicts(core: Core) -> pl.DataFrame:
    values, codes = core.data.features.values, core.data.target.strata
    likely, _ = _in_mixed_groups(row_hashes(values), codes)
    certain, firsts = _in_mixed_groups(cell_bits(values[likely]), codes[likely])
    positions = likely[certain]
    order = np.lexsort([codes[positions], firsts])
    groups, positions = np.unique(firsts[order], return_inverse=True)[1], positions[order]
    return pl.DataFrame({"group": groups, **_naming(core, positions), "label": core.labels(positions)})


def _in_mixed_groups(keys: Ints, codes: Ints) -> tuple[Ints, Ints]:
    """The rows that share their key with another class, and for each the first row with that key."""
    _, firsts, groups = np.unique(keys, axis=0 if keys.ndim > 1 else None, return_index=True, return_inverse=True)
    mixed = np.flatnonzero(np.bincount(groups, codes != codes[firsts[groups]])[groups])
    return mixed, firsts[groups[mixed]]


def _naming(core: Core, positions: Ints) -> dict[str, Any]:
    """The columns that tell the user which rows these are."""
    ids = {} if core.plan.id is None else {"id": core.table.cells[core.plan.id].gather(positions)}
    return {"row": core.table.rows[positions], **ids}
