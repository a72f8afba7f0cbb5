"""Shapley values of a predictor's own answers, by random orders of the columns.

A chain starts at a training row, and gives it the subject's cells one column at a time. Each column is credited with
the change that it makes, so a chain's credits add up to the subject's answer less that row's. The values are the mean
over chains that are the same for every subject, and the baseline is the mean answer of their training rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from nearkin.data.order import column_order, shuffled
from nearkin.encode import Features
from nearkin.model.predictor import Predictor
from nearkin.runtime.arrays import Floats, Ints
from nearkin.runtime.threads import spans

# Training rows that chains start from, each in one order and its reverse. More would be steadier, and slower.
_MOST_STARTS, _FEWEST_STARTS = 32, 4
# A wide table gets fewer, so that a subject takes about this many answers.
_ANSWERS = 4000
# The starts are spread evenly over the answers of this many training rows.
_SAMPLE_ROWS = 1000
# Each start is chosen again this many times, in the light of the others.
_BALANCING_ROUNDS = 4
# Cells of mixed rows that are held at a time.
_CELLS = 1 << 22


def outputs(predictor: Predictor, features: Features) -> Floats:
    """Shaped (row, output): each class's probability, or the one estimate."""
    answers = predictor.answer(features, probabilities=True)
    return answers.prediction[:, None] if answers.probabilities is None else answers.probabilities


def mixed(features: Features, rows: Ints) -> Features:
    """Rows made of the cells of others. `rows` is shaped (new row, column), and says whose each cell is."""
    wide, projected = (
        {at: cells[rows[:, at]] for at, cells in part.items()} for part in (features.wide, features.projected)
    )
    return replace(features, values=np.take_along_axis(features.values, rows, axis=0), wide=wide, projected=projected)


def _standardized(table: Floats) -> Floats:
    """Centered, and with a total variance of 1."""
    table = table - table.mean(axis=0)
    return table / (np.sqrt(np.square(table).sum() / len(table)) or 1)


def _balanced(strata: Sequence[Ints], points: Floats) -> list[int]:
    """A row of each stratum, such that their mean point is near 0.

    Otherwise they might have too many of one category, which would bias that column's share of every answer.
    """
    picks, total = [-1] * len(strata), np.zeros(points.shape[1])
    for _ in range(_BALANCING_ROUNDS):
        for at, rows in enumerate(strata):
            total -= points[picks[at]] if picks[at] >= 0 else 0
            picks[at] = int(rows[np.square(points[rows] + total).sum(axis=1).argmin()])
            total += points[picks[at]]
    return picks


@dataclass(frozen=True, eq=False)
class Chains:
    """Columns that go together, as a latitude and its longitude do, are one player.

    Attributes:
        players: Each column's player.
        starts: The training row at which each chain starts.
        orders: Shaped (chain, step): the player that each step changes.
    """

    players: Ints
    starts: Features
    orders: Ints

    @classmethod
    def of(cls, predictor: Predictor, players: Ints, most_starts: int = _MOST_STARTS) -> Self:
        data, count = predictor.data, int(players.max()) + 1
        sample = data.features.take(shuffled(data)[:_SAMPLE_ROWS])
        answers = outputs(predictor, sample)
        # Equal answers may differ in their last bits, and differently on each system. Rounded, they keep their order.
        rounded = np.round(answers / (np.abs(answers).max() or 1), 9)
        line = np.lexsort([rounded.max(axis=1), rounded.argmax(axis=1)])
        strata = np.array_split(line, min(len(line), most_starts, max(_FEWEST_STARTS, _ANSWERS // (2 * count))))
        columns = column_order(data)
        coordinates = predictor.settings.space.transform(sample, columns)
        typical = _balanced(strata, np.hstack([_standardized(coordinates), _standardized(answers)]))
        # Players line up by their cells, so that the order of the table's columns plays no part.
        lined_up = np.array(list(dict.fromkeys(players[columns].tolist())))
        orders = np.random.default_rng(0).permuted(np.tile(lined_up, (len(typical), 1)), axis=1)
        return cls(players, sample.take(np.tile(typical, 2)), np.vstack([orders, orders[:, ::-1]]))

    def values(self, predictor: Predictor, subjects: Features, output: Ints, answers: Floats) -> tuple[Floats, Floats]:
        """Each subject's baseline, and its values, shaped (subject, player), for its `output`, which is `answers`."""
        subjects, (chains, steps) = predictor.settings.space.project(subjects), self.orders.shape
        first, values = outputs(predictor, self.starts), np.zeros((len(subjects), steps))
        step_of_column = np.argsort(self.orders, axis=1)[:, self.players]
        width = len(self.players) + first.shape[1] + sum(cells[:1].size for cells in subjects.wide.values())
        for span in spans(len(subjects), 1 + _CELLS // (chains * steps * width)):
            own, theirs = subjects.values[span, None], self.starts.values[None]
            subject, chain, column = np.nonzero((own != theirs) & ~(np.isnan(own) & np.isnan(theirs)))
            # Only a step that changes a cell needs an answer.
            changes = np.zeros((len(own), chains, steps), bool)
            changes[subject, chain, step_of_column[chain, column]] = True
            subject, chain, step = np.nonzero(changes)
            rows = np.where(step_of_column[chain] <= step[:, None], chains + subject[:, None], chain[:, None])
            asked = output[span][subject]
            after = outputs(predictor, mixed(self.starts.join(subjects.take(span)), rows))[np.arange(len(rows)), asked]
            is_first = np.diff(subject * chains + chain, prepend=-1) > 0
            after = np.where(np.roll(is_first, -1), answers[span][subject], after)
            credits = after - np.where(is_first, first[chain, asked], np.roll(after, 1))
            np.add.at(values[span], (subject, self.orders[chain, step]), credits / chains)
        # This is the mean of `first`, unless a subject is itself a start and was left out of its own vote.
        return answers - values.sum(axis=1), values
