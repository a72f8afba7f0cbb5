"""Find the two columns whose scatterplot tells the classes apart best."""

from collections.abc import Collection, Sequence
from itertools import combinations

import numpy as np

from nearkin.plot.data import NO_LABEL, PlotData, Variable, sample_rows
from nearkin.runtime.arrays import Floats, Ints

# Rows looked at, and columns tried in pairs. More of either would seldom change the choice.
_ROWS, _COLUMNS = 10_000, 30
# More categories than this cannot be read along an axis.
_MOST_CATEGORIES = 24
# A cloud shows more than stripes do, so a column of categories must win by this much. So must one of numbers that has
# more than the given share of its rows in one stripe.
_HANDICAP, _HEAPED = 0.05, 0.8
# But a handicap takes no more than this share of a pair's gain over chance, or a cloud of mere noise could win.
_MOST_LOST = 1 / 3


def choose_pair(dataset: PlotData, x: int | None, y: int | None, avoid: Collection[int] = ()) -> tuple[int, int | None]:
    """Fill in whichever of two positions is None. The second stays None if there is no other column to take."""
    if x is not None and y is not None:
        return x, y
    given = x if y is None else y
    for latitude, longitude in dataset.places.items():
        if given in (latitude, longitude):
            partner = longitude if given == latitude else latitude
            return (partner, given) if x is None else (given, partner)
    free = [at for at, name in enumerate(dataset.names) if at != given and name != dataset.label and at not in avoid]
    if given is None and len(free) < 2:
        return free[0] if free else 0, None
    if given is not None and not free:
        return given, None

    scorer = _PairScorer(dataset)
    best_alone = sorted(free, key=lambda position: -scorer.score([position]))[:_COLUMNS]
    free = sorted(best_alone)
    if given is not None:
        return max([(other, given) if x is None else (given, other) for other in free], key=scorer.score)
    best = max(combinations(free, 2), key=scorer.score)
    for latitude, longitude in dataset.places.items():
        if latitude in best or longitude in best:  # half of a place says much less than a map does
            return longitude, latitude
    return best


class _PairScorer:
    """Lays a grid over the picture, and asks how many of the other points in each point's cell share its class."""

    def __init__(self, dataset: PlotData) -> None:
        labeled = np.flatnonzero(dataset.codes != NO_LABEL)
        rows = labeled[sample_rows(len(labeled), _ROWS)]
        self._codes = np.unique(dataset.codes[rows], return_inverse=True)[1]
        self._shares = np.bincount(self._codes)[self._codes] / len(rows)
        bins = int(np.clip(np.sqrt(len(rows) / 4), 2, _MOST_CATEGORIES))
        variables = [dataset.variable(position) for position in range(len(dataset.names))]
        self._stripes = [_stripes(variable, variable.values[rows], bins) for variable in variables]
        # A component has no units that a reader knows, so it must win by twice as much as a category.
        self._handicaps = [
            2 if at in dataset.components else _is_striped(variable, self._stripes[at])
            for at, variable in enumerate(variables)
        ]
        self._unreadable = [len(variable.categories or ()) > _MOST_CATEGORIES for variable in variables]

    def score(self, positions: Sequence[int]) -> float:
        if not len(self._codes):
            return 0
        agreement = []
        for grid in zip(*(self._stripes[position] for position in positions), strict=True):
            cells = grid[0] * (grid[-1].max() + 1) + grid[-1]
            cells = np.cumsum(np.bincount(cells) > 0)[cells]  # numbered without gaps
            keys = cells * (self._codes.max() + 1) + self._codes
            # A point itself counts as a row of no particular class, so a point that is alone proves nothing.
            agreement.append((np.bincount(keys)[keys] - 1 + self._shares) / np.bincount(cells)[cells])
        gain = float(np.mean(agreement) - self._shares.mean())
        handicap = min(_HANDICAP, _MOST_LOST * max(gain, 0))
        return gain - sum(handicap * self._handicaps[at] + self._unreadable[at] for at in positions)


def _stripes(variable: Variable, values: Floats, bins: int) -> list[Ints]:
    """Each row's stripe in three grids, shifted so that no one edge decides. Missing values share stripe 0."""
    low, high = np.fmin.reduce(values, initial=np.nan), np.fmax.reduce(values, initial=np.nan)
    if variable.categories is None or len(variable.categories) > _MOST_CATEGORIES:
        values = (values - low) / (high - low or 1) * bins
    return [np.nan_to_num(values + 1 + shift).astype(np.intp) for shift in (0, 1 / 3, 2 / 3)]


def _is_striped(variable: Variable, stripes: list[Ints]) -> bool:
    heaped = np.bincount(stripes[0], minlength=1).max() > _HEAPED * len(stripes[0])
    return variable.categories is not None or bool(heaped)
