"""Reading the guide of formats 2 and 3, whose splits were sets: of the bins that go left, and of each side's leaves."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.fitted.tree_layout import BINS, FIRST, INPUT, LEAF, MISSING, WIDTH
from nearkin.fitted.trees import MOST_INPUTS, MOST_TREES, Bytes
from nearkin.model.storage.codec import restore, store
from nearkin.model.storage.members import require

_PATH = "settings/guide"
_OLD_LEAVES = 16


def upgrade_guide(stored: dict[str, Any] | None, members: dict[str, bytes]) -> None:
    """Rewrite a stored guide, if there is one, as levels and spans that send every row to the same leaves."""
    if stored is None:
        return
    guide = stored["Guide"]
    kinds = {"tested": Bytes, "goes_left": Bytes, "sides": NDArray[np.uint16], "values": NDArray[np.int16]}
    tested, goes_left, sides, values = (
        restore(kind, guide.pop(name), f"{_PATH}/{name}", members) for name, kind in kinds.items()
    )
    require(tested.size < MOST_TREES * _OLD_LEAVES and len(guide["inputs"]) <= MOST_INPUTS, "the guide is too large")
    levels = np.empty((len(tested), len(guide["inputs"]), BINS), np.uint8)
    splits = np.zeros((*tested.shape, 4), np.uint8)
    leaves = np.zeros((*tested.shape[:3], tested.shape[3] + 1), np.int16)
    for fit in range(len(tested)):
        left = np.unpackbits(goes_left[fit], axis=-1).astype(bool)
        is_used = sides[fit].any(axis=-1)
        for column in range(levels.shape[1]):
            levels[fit, column] = _levels(left[is_used & (tested[fit] == column)])
        for tree in np.ndindex(tested.shape[1:3]):
            _convert(
                tested[fit][tree], left[tree], sides[fit][tree], values[fit][tree], splits[fit][tree], leaves[fit][tree]
            )
    for name, table in {"levels": levels, "splits": splits, "values": leaves}.items():
        guide[name] = store(table, f"{_PATH}/{name}", members)


def _levels(left: NDArray[np.bool_]) -> Bytes:
    """An order of the bins in which those that a split sends left come first. `left` is shaped (split, bin)."""
    times_left = left[:, :MISSING].sum(axis=0)
    return np.append(np.argsort(np.argsort(-times_left, kind="stable")), MISSING).astype(np.uint8)


def _convert(tested: Bytes, left: NDArray[np.bool_], sides: Any, values: Any, splits: Bytes, leaves: Any) -> None:
    """Fill in one tree's `splits` and `leaves`. Each split keeps its right side in place, and moves its left."""
    used = [at for at in range(len(sides)) if sides[at].any()]
    # The new leaf that stands for each set of old ones. A split divides a larger set than any split below it does.
    used.sort(key=lambda at: -int(sides[at, 0] | sides[at, 1]).bit_count())
    leaf_of = {int(sides[used[0], 0] | sides[used[0], 1]) if used else 1: 0}
    for new, at in enumerate(used, 1):
        on_left, on_right = sides[at].tolist()
        parent = leaf_of.pop(on_left | on_right)
        leaf_of[on_left], leaf_of[on_right] = new, parent
        split = splits[new - 1]
        split[LEAF], split[INPUT] = parent, tested[at]
        split[FIRST] = MISSING if left[at, MISSING] else 0
        split[WIDTH] = left[at].sum()
    for old, new in leaf_of.items():
        leaves[new] = values[old.bit_length() - 1]
