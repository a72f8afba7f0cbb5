"""Inputs that break other tools. Each maker takes a generator and a row count."""

import numpy as np


def timestamp(rng, size):
    return np.column_stack([1.7e9 + 3600 * rng.random(size), rng.normal(size=(size, 15))])


def city_blocks(rng, size):
    return (np.array([40.7, -74]) + 0.1 * rng.random((size, 2))).astype(np.float32)


def far_from_zero(rng, size):
    return rng.normal(1000, 1, (size, 128)).astype(np.float32)


def constant_column(rng, size):
    return np.column_stack([np.full(size, 1.7e9), rng.normal(size=(size, 15))])


def binary(rng, size):
    return rng.integers(0, 2, (size, 20))


def mostly_zero_rows(rng, size):
    return rng.normal(size=(size, 6)) * (rng.random((size, 1)) < 0.1)


def outliers(rng, size):
    return rng.normal(size=(size, 24)) * 10.0 ** rng.choice([0, 3, 12, 30, 100], (size, 1), p=[0.92, *[0.02] * 4])


def heavy_tails(rng, size):
    return rng.standard_cauchy((size, 40))


def unequal_scales(rng, size):
    return rng.normal(size=(size, 13)) * np.logspace(-9, 9, 13)


def tight_clusters(rng, size):
    return rng.integers(0, 3, (size, 1)) * 1e6 + rng.normal(0, 1e-3, (size, 33))


def tenths(rng, size):
    """Distances that are tied within the tolerance without being equal."""
    return rng.integers(0, 12, (size, 3)) / 10


def one_hot(rng, size):
    return np.eye(150, dtype=np.float32)[rng.integers(0, 150, size)]


def sorted_line(rng, size):
    return np.sort(rng.random((size, 1)), axis=0) * np.ones(7)


def low_rank(rng, size):
    return rng.normal(size=(size, 5)) @ rng.normal(size=(5, 90))


def low_rank_with_a_large_column(rng, size):
    return np.column_stack([low_rank(rng, size), 1e7 * rng.integers(0, 3, size)])


def low_rank_copies(rng, size):
    return low_rank(rng, 40)[rng.integers(0, 40, size)] + rng.choice([0, 1e-9, 1e-4], (size, 1))


def exact_bytes(rng, size):
    """Sketches with no error, and so no room for any."""
    return np.column_stack([rng.choice([-127, 127], size), rng.integers(-1, 2, (size, 5))])


LOW_RANK = [low_rank, low_rank_with_a_large_column, low_rank_copies, exact_bytes]
MAKERS = [
    timestamp,
    city_blocks,
    far_from_zero,
    constant_column,
    binary,
    mostly_zero_rows,
    outliers,
    heavy_tails,
    unequal_scales,
    tight_clusters,
    tenths,
    one_hot,
    sorted_line,
]
