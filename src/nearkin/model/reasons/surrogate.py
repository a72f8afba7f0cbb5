"""Boosted oblivious trees that imitate a model's answers, and their exact Shapley values.

An oblivious tree asks every row the same few yes-or-no questions, so a leaf is a number with a bit for each. Take a row
in leaf a and a background row in leaf b. With the first's cells in a set S of columns and the second's elsewhere, they
reach the leaf that has a's bits for the questions on S, and b's for the others. So the mean over the background, and
from it each column's Shapley value, depends on a alone. It is tabled once, and a row's values are then a few lookups.

All of this is NumPy, so that a small table is explained without the compiler.
"""

from dataclasses import dataclass
from itertools import permutations
from typing import Self

import numpy as np

from nearkin.encode.hashing import scramble
from nearkin.runtime.arrays import Flags, Floats, Ints
from nearkin.runtime.threads import run_all, spans

BINS = 32
# Questions in a tree. The table of its Shapley values takes 8 ** depth steps.
_DEPTH = 5
_LEAVES = 1 << _DEPTH
# The answers have no noise of their own to overfit, so each tree can take a long step.
_LEARNING_RATE, _L2 = 0.3, 3.0
# A tree's questions are chosen on so many rows and inputs. Its leaves' values come from all the rows.
_CHOOSING_ROWS, _CHOOSING_INPUTS = 3000, 24
# Rows times trees that are looked up at a time.
_BLOCK_CELLS = 1 << 17


@dataclass(frozen=True, eq=False)
class Surrogate:
    inputs: Ints
    """Shaped (tree, question): the input that is asked about."""
    yes: Flags
    """Shaped (tree, question, bin)."""
    credits: Floats
    """Shaped (tree, question, leaf): that input's Shapley value. An input that is asked about again gets 0 there."""

    @classmethod
    def fit(cls, bins: Ints, is_ordered: Flags, answers: Floats, background: Ints, trees: int) -> Self:
        """`bins` and `background` are shaped (input, row). The rows of the first are in a random order."""
        # An answer's last bits differ between processors, and must not choose among questions that gain the same.
        rounded = answers.astype(np.float32).astype(np.float64)
        booster = _Booster(bins, is_ordered, rounded)
        inputs, yes, values = map(np.array, zip(*(booster.grow(tree) for tree in range(trees)), strict=True))
        leaves = _leaves(inputs, yes, background) + _LEAVES * np.arange(trees)[:, None]
        shares = np.bincount(leaves.ravel(), minlength=trees * _LEAVES).reshape(trees, -1) / background.shape[1]
        return cls(inputs, yes, _shapley_tables(inputs, values, shares))

    def shapley_values(self, bins: Ints) -> Floats:
        """Shaped (row, input), for `bins` shaped (input, row)."""
        values = np.zeros(bins.shape[::-1])

        def look_up(span: slice) -> None:
            leaves = _leaves(self.inputs, self.yes, bins[:, span])
            credits = np.take_along_axis(self.credits, leaves[:, None], axis=2)
            cells = self.inputs[..., None] + len(bins) * np.arange(leaves.shape[1])
            values[span] = np.bincount(cells.ravel(), credits.ravel(), values[span].size).reshape(-1, len(bins))

        run_all(look_up, spans(len(values), 1 + _BLOCK_CELLS // self.inputs.size))
        return values


class _Booster:
    def __init__(self, bins: Ints, is_ordered: Flags, answers: Floats) -> None:
        self.bins, self.is_ordered, self.residuals = bins, is_ordered, answers - answers.mean()
        self.promise = np.full(len(bins), np.inf)
        """What each input gained when it was last tried."""

    def grow(self, tree: int) -> tuple[Ints, Flags, Floats]:
        """One more tree's inputs, the bins that answer yes, and its leaves' values."""
        count = len(self.residuals)
        rows = np.arange(tree * _CHOOSING_ROWS, tree * _CHOOSING_ROWS + min(count, _CHOOSING_ROWS)) % count
        tried = self._inputs_to_try(tree)
        inputs, yes = self._questions(tried, self.bins[tried].take(rows, axis=1), self.residuals[rows])
        [leaves] = _leaves(inputs[None], yes[None], self.bins)
        sums, sizes = (np.bincount(leaves, weights, _LEAVES) for weights in (self.residuals, None))
        values = _LEARNING_RATE * sums / (sizes + _L2)
        self.residuals -= values[leaves]
        return inputs, yes, values

    def _inputs_to_try(self, tree: int) -> Ints:
        """In a wide table, those that gained most when they were last tried, and some others at random."""
        promising = np.argsort(-self.promise, kind="stable")[: _CHOOSING_INPUTS * 2 // 3]
        others = np.setdiff1d(np.arange(len(self.bins)), promising)
        others = others[scramble(others + tree * len(self.bins)).argsort()]
        return np.concatenate([promising, others])[:_CHOOSING_INPUTS]

    def _questions(self, tried: Ints, bins: Ints, residuals: Floats) -> tuple[Ints, Flags]:
        """Each is the one that lowers the squared error most, given those before it."""
        places, repeated = bins + BINS * np.arange(len(tried))[:, None], np.tile(residuals, len(tried))
        inputs, yes = np.empty(_DEPTH, np.intp), np.zeros((_DEPTH, BINS), bool)
        leaves, self.promise[tried] = np.zeros(len(residuals), np.intp), 0
        for question in range(_DEPTH):
            cells, shape = (places + leaves * len(tried) * BINS).ravel(), (1 << question, len(tried), BINS)
            sums, sizes = (np.bincount(cells, each, np.prod(shape)).reshape(shape) for each in (repeated, None))
            if not question:  # categories line up by their residuals
                order = np.where(
                    self.is_ordered[tried, None], np.arange(BINS), np.argsort(sums[0] / (sizes[0] + _L2), kind="stable")
                )
            sums, sizes = (np.take_along_axis(each, order[None], axis=2).cumsum(axis=2) for each in (sums, sizes))
            rest, rest_sizes = sums[..., -1:] - sums, sizes[..., -1:] - sizes
            gains = (sums**2 / (sizes + _L2) + rest**2 / (rest_sizes + _L2)).sum(axis=0)
            self.promise[tried] = np.maximum(self.promise[tried], gains.max(axis=1) - gains[:, -1])
            best, last = np.unravel_index(gains.argmax(), gains.shape)
            inputs[question], yes[question, order[best, : last + 1]] = tried[best], True
            leaves += yes[question, bins[best]] << question
        return inputs, yes


def _leaves(inputs: Ints, yes: Flags, bins: Ints) -> Ints:
    """Shaped (tree, row)."""
    leaves = np.zeros((len(inputs), bins.shape[1]), np.intp)
    for question in range(_DEPTH):
        leaves += np.take_along_axis(yes[:, question], bins[inputs[:, question]], axis=1) << question
    return leaves


def _shapley_tables(inputs: Ints, values: Floats, background_shares: Floats) -> Floats:
    """`values` and `background_shares` are shaped (tree, leaf)."""
    trees, every = np.arange(len(inputs)), np.arange(_LEAVES)
    kept, own, theirs = every[:, None, None], every[:, None], every
    # Shaped (tree, set of questions, leaf): the mean value, where only those questions are answered by the row itself.
    means = np.einsum("tsab,tb->tsa", values[:, own & kept | theirs & ~kept], background_shares)
    is_same_input = inputs[:, :, None] == inputs[:, None]
    is_first = is_same_input.argmax(axis=2) == np.arange(_DEPTH)
    # The set of questions that each input settles, at the first of them.
    settles = (is_same_input @ (1 << np.arange(_DEPTH))) * is_first
    credits, orders = np.zeros((len(inputs), _DEPTH, _LEAVES)), list(permutations(range(_DEPTH)))
    for order in orders:
        before = np.zeros(len(inputs), np.intp)
        for question in order:
            after = before | settles[:, question]
            credits[:, question] += means[trees, after] - means[trees, before]
            before = after
    return credits / len(orders)
