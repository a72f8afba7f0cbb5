import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from nearkin.tuning.tree_growing import BinnedRows, Restraint, empty_leaves, empty_trees, grow_tree


def naive_tree(levels, missing, gradients, hessians):
    """Each row's value, from trying every split of every leaf each time."""

    def lowered(rows):
        return gradients[rows].sum() ** 2 / (hessians[rows].sum() + 1)

    def splits(rows):
        for column, last in zip(levels[rows].T, missing, strict=True):
            for threshold in range(last):
                for left in (column <= threshold, (column <= threshold) | (column == last)):
                    if min(left.sum(), (~left).sum()) >= 10:
                        yield lowered(rows[left]) + lowered(rows[~left]) - lowered(rows), rows[left], rows[~left]

    leaves = [np.arange(len(levels))]
    while len(leaves) < 12:
        choices = [(*split, at) for at, rows in enumerate(leaves) for split in splits(rows) if split[0] > 0]
        if not choices:
            break
        _, left, right, at = max(choices, key=lambda choice: choice[0])
        leaves[at : at + 1] = left, right
    values = np.empty(len(levels))
    for rows in leaves:
        values[rows] = -0.1 * gradients[rows].sum() / (hessians[rows].sum() + 1)
    return values


@given(seed=st.integers(0, 2**32), training=st.sampled_from([5, 40, 300]), inputs=st.integers(1, 3))
@settings(max_examples=25)
def test_a_tree_is_the_one_that_trying_every_split_gives(seed, training, inputs):
    rng = np.random.default_rng(seed)
    missing = rng.integers(1, 12, inputs)
    levels = rng.integers(0, missing + rng.integers(0, 2, inputs), (training, inputs))
    terms = np.ones((training, 4), np.float32)
    terms[:, 0], terms[:, 1] = rng.normal(size=training) + np.sin(levels).prod(axis=1), rng.random(training)
    starts = np.cumsum([0, *missing + 1])
    by_row = np.vstack([levels, levels]).astype(np.uint8)
    rows = BinnedRows(by_row, by_row.T.copy(), starts, training)
    scores, tried = np.zeros(2 * training), np.tile(np.arange(inputs), (24, 1))
    grow_tree(rows, terms, tried, Restraint(0.1, 1.0, 10), empty_leaves(rows, 12), empty_trees(1, 12), 0, scores)
    expected = naive_tree(levels, missing, *terms.T[:2].astype(float))
    assert_allclose(scores, np.tile(expected, 2), atol=1e-6)  # a held-out copy goes where its row does
