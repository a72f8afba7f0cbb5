"""What a row's known numbers say of its blank ones, if the columns had a joint normal distribution.

With P the inverse of the covariance, B a row's blank columns and K its known ones, the blanks have the covariance
inverse(P[B, B]), and the means -inverse(P[B, B]) @ P[B, K] @ row[K]. Columns are standardized, and a blank is NaN.
"""

from collections.abc import Iterator

import numpy as np

from nearkin.runtime.arrays import Flags, Floats, Ints
from nearkin.runtime.threads import spans

# Rounds of expectation and maximization in which the covariance is fitted.
_ROUNDS = 4
# Added to each variance, of 1, so that columns that repeat one another can be solved for.
_RIDGE = 1e-3
# Cells of the rows' matrices that are solved at a time.
_SOLVED_CELLS = 1 << 18


def covariance_of(table: Floats, ridge: float = 0) -> Floats:
    """That of columns with blanks, with `ridge` added to each variance."""
    covariance = identity = np.eye(table.shape[1])
    for _ in range(_ROUNDS if np.isnan(table).any() else 1):
        filled, uncertainty = conditional_means(table, covariance)
        products = np.einsum("ra,rb->ab", filled, filled)  # unlike BLAS, the same on any number of threads
        covariance = (products + uncertainty) / max(len(table), 1) + (_RIDGE + ridge) * identity
    return covariance


def conditional_means(table: Floats, covariance: Floats) -> tuple[Floats, Floats]:
    """The table with each blank at its mean given the rest of its row, and the sum of those cells' covariances."""
    filled, uncertainty, precision = np.nan_to_num(table), np.zeros_like(covariance), np.linalg.inv(covariance)
    for rows, blanks in by_blank_count(np.isnan(table)):
        inverse = np.linalg.inv(precision[blanks[:, :, None], blanks[:, None]])
        pull = np.take_along_axis(np.einsum("rc,cd->rd", filled[rows], precision), blanks, axis=1)
        filled[rows[:, None], blanks] = -np.einsum("rab,rb->ra", inverse, pull)
        np.add.at(uncertainty, (blanks[:, :, None], blanks[:, None]), inverse)
    return filled, uncertainty


def blank_slopes(precision: Floats, blanks: Ints) -> Floats:
    """Shaped (row, blank, column): how far each blank's mean moves with each column. Among the blanks it is -I."""
    return -np.linalg.inv(precision[blanks[:, :, None], blanks[:, None]]) @ precision[blanks]


def by_blank_count(is_blank: Flags) -> Iterator[tuple[Ints, Ints]]:
    """Rows with equally many blanks, which can be solved together, and their blank columns, shaped (row, blank)."""
    counts = is_blank.sum(axis=1)
    for count in np.unique(counts[counts > 0]).tolist():
        alike = np.flatnonzero(counts == count)
        for span in spans(len(alike), 1 + _SOLVED_CELLS // (count * is_blank.shape[1])):
            yield alike[span], np.nonzero(is_blank[alike[span]])[1].reshape(-1, count)
