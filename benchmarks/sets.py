"""Data to time on: generated, or read from a folder of .npz files."""

from typing import NamedTuple

import numpy as np
import scipy.sparse
from sklearn.preprocessing import normalize


class Data(NamedTuple):
    name: str
    rows: np.ndarray
    labels: np.ndarray
    queries: np.ndarray

    def __str__(self):
        return f"{self.name}, {len(self.rows):,} x {self.rows.shape[1]}, {len(self.queries):,} queries"


def uniform(rng, shape):
    return rng.random(shape, np.float32)


def normal(rng, shape):
    return rng.standard_normal(shape, np.float32)


def clustered(rng, shape):
    centers = 3 * rng.standard_normal((50, shape[1]), np.float32)
    return centers[rng.integers(0, 50, shape[0])] + rng.standard_normal(shape, np.float32)


def heavy_tailed(rng, shape):
    return rng.standard_t(2.5, shape).astype(np.float32)


def embeddings(rng, shape):
    """Unit rows about a common direction, whose spread falls off from one axis to the next, then rotated."""
    spread = (1 + np.arange(shape[1], dtype=np.float32)) ** -0.5
    rotation = np.linalg.qr(rng.standard_normal((shape[1], shape[1]), np.float32))[0]
    table = ((rng.standard_normal(shape, np.float32) + 0.5) * spread) @ rotation
    return table / np.linalg.norm(table, axis=1, keepdims=True)


def documents(size, seed):
    """Like TF-IDF: 80 words a row from 50,000, a few of them very common."""
    rng = np.random.default_rng(seed)
    words = (50_000 ** rng.random(size * 80)).astype(int) - 1
    cells = (np.log(2 + words), (np.repeat(np.arange(size), 80), words))
    return normalize(scipy.sparse.csr_array(cells, (size, 50_000)))


KINDS = (uniform, normal, clustered, heavy_tailed, embeddings)


def generated(kind, size, columns, queries, seed=0):
    """Ten classes that follow the first column, with a tenth of the labels drawn at random."""
    rng = np.random.default_rng(seed)
    table = kind(rng, (size + queries, columns))
    labels = np.searchsorted(np.quantile(table[:1000, 0], np.linspace(0.1, 0.9, 9)), table[:size, 0])
    labels = np.where(rng.random(size) < 0.1, rng.integers(0, 10, size), labels)
    return Data(kind.__name__.replace("_", "-"), table[:size], labels, table[size:])


def read(path):
    """`X` and `y`. The first `n_train` rows train, or else a shuffled four fifths. float32 if that loses nothing."""
    with np.load(path) as file:
        table, labels = file["X"], file["y"]
        size = int(file["n_train"]) if "n_train" in file else len(table) * 4 // 5
        if "n_train" not in file:
            order = np.random.default_rng(0).permutation(len(table))
            table, labels = table[order], labels[order]
    table = table.astype(np.float32 if (table.astype(np.float32) == table).all() else np.float64)
    return Data(path.stem, table[:size], labels[:size], table[size:])
