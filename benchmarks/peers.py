"""The other libraries, each given all cores and the number type that it likes best."""

import logging
from importlib.util import find_spec

import numpy as np


def scikit_learn(rows, labels, queries, k, metric):
    from sklearn.neighbors import KNeighborsClassifier

    # Its brute search uses every core anyway, and on a small job its tree loses 10 ms to starting threads.
    small = queries is not None and len(queries) < 2000
    return KNeighborsClassifier(k, metric=metric, n_jobs=None if small else -1).fit(rows, labels).predict(queries)


def intelex(algorithm):
    def run(rows, labels, queries, k, metric):
        from sklearnex.neighbors import KNeighborsClassifier

        logging.getLogger("sklearnex").setLevel(logging.ERROR)
        model = KNeighborsClassifier(k, algorithm=algorithm).fit(rows, labels)
        return model.kneighbors() if queries is None else model.predict(queries)

    return run


def index(search):
    """These only search. They are not charged for a vote."""
    return lambda rows, _, queries, k, metric: search(rows, *((rows, k + 1) if queries is None else (queries, k)))


@index
def faiss_flat(rows, queries, k):
    import faiss

    index = faiss.IndexFlatL2(rows.shape[1])
    index.add(rows)
    return index.search(queries, k)


@index
def scipy_tree(rows, queries, k):
    from scipy.spatial import cKDTree

    return cKDTree(rows).query(queries, k, workers=-1)


@index
def pykdtree(rows, queries, k):
    from pykdtree.kdtree import KDTree

    return KDTree(rows).query(queries, k)


def on_unit_rows(run):
    """Cosine for a library that has only Euclidean distance."""

    def unit(table):
        return table / np.sqrt(np.einsum("ij,ij->i", table, table))[:, None]

    return lambda rows, labels, queries, k, metric: run(unit(rows), labels, unit(queries), k, "euclidean")


def peers(columns, metric):
    """Name to (function, number type), for those that are installed and can do the job."""
    # scikit-learn takes a tree, which wants float64, up to 15 columns.
    reference = {"scikit-learn": (scikit_learn, np.float64 if columns <= 15 else np.float32)}
    others = [
        ("sklearnex", "intelex brute", intelex("brute"), np.float32),
        ("sklearnex", "intelex tree", intelex("kd_tree"), np.float32),
        ("faiss", "faiss", faiss_flat, np.float32),
        ("scipy", "cKDTree", scipy_tree, np.float64),
        ("pykdtree" if columns < 128 else None, "pykdtree", pykdtree, np.float32),
    ]
    if metric == "manhattan":
        return reference
    return reference | {
        name: (on_unit_rows(run) if metric == "cosine" else run, dtype)
        for module, name, run, dtype in others
        if module and find_spec(module)
    }
