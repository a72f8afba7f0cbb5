"""Millions of rows, against the approximate indexes at the same recall. It needs fashion_mnist in --data."""

import os
import resource
from functools import partial

import faiss
import numpy as np
from race import heading, once, report

import nearkin

K, RECALL, SAMPLE = 15, 0.99, 2000


def shifted(real, pixels):
    """Every image moved by up to `pixels` each way, on the set's 50 principal axes, in a random order."""
    [data] = [data for data in real if data.name == "fashion_mnist"]
    images = np.vstack([data.rows, data.queries]).astype(np.float32)
    axes = np.linalg.svd(images[:20_000] - images.mean(axis=0), full_matrices=False)[2][:50].T
    steps = range(-pixels, pixels + 1)
    moved = (np.roll(images.reshape(-1, 28, 28), (down, across), (1, 2)) for down in steps for across in steps)
    rows = np.vstack([each.reshape(len(images), -1) @ axes for each in moved])
    np.random.default_rng(0).shuffle(rows)
    return rows


def ours(rows, queries, recall):
    return nearkin.NearestNeighbors(n_neighbors=K, recall=recall).fit(rows).kneighbors(queries, return_distance=False)


def recall_of(found, true):
    return (found[: len(true), :, None] == true[:, None]).any(axis=2).mean()


def faiss_time(description, setting, values, rows, queries, true):
    """To build, and then to search at the first of the `values` that reaches the recall. Finding it is not timed."""
    index = faiss.index_factory(rows.shape[1], description)
    building = once(lambda: (index.train(rows[:80_000]), index.add(rows)))
    for value in values:
        faiss.ParameterSpace().set_index_parameter(index, setting, value)
        if recall_of(index.search(queries[:SAMPLE], K)[1], true) >= RECALL - 0.003:
            return building + once(lambda: index.search(queries, K))
    return np.inf


def descent_time(rows, queries, true, recall=RECALL, limit=np.inf):
    """Likewise for pynndescent, once it has compiled. It gives up when a setting takes longer than `limit`."""
    from pynndescent import NNDescent

    NNDescent(rows[:20_000], n_neighbors=K).query(rows[:9])
    for neighbors in (K, 18, 22, 30, 45, 60):
        made = []
        taken = once(lambda count=neighbors, made=made: made.append(NNDescent(rows, n_neighbors=count, n_jobs=-1)))
        if taken > limit:
            return np.inf
        if queries is rows and recall_of(made[0].neighbor_graph[0][:, : true.shape[1]], true) >= recall - 0.003:
            return taken
        taken += 0 if queries is rows else once(made[0].prepare)
        for epsilon in () if queries is rows else (0.1, 0.15, 0.2, 0.3):
            if recall_of(made[0].query(queries[:SAMPLE], K, epsilon)[0], true) >= recall - 0.003:
                return taken + once(partial(made[0].query, queries, K, epsilon))
    return np.inf


def against_approximate(work, rows, queries):
    true = ours(rows, queries[:SAMPLE], None)
    recall = recall_of(ours(rows, queries, RECALL), true)
    peers = {
        "pynndescent": descent_time(rows, queries, true),
        "faiss HNSW": faiss_time("HNSW16", "efSearch", (16, 24, 32, 48, 64, 96, 128), rows, queries, true),
        "faiss IVF": faiss_time("IVF2048,Flat", "nprobe", (8, 12, 16, 24, 32, 48, 64), rows, queries, true),
    }
    mine = once(lambda: ours(rows, queries, RECALL))
    for name, taken in peers.items():
        report(f"{work}, recall {recall:.3f}", mine, name, taken)


def millions(real):
    heading("The 15 nearest of shifted images, building included")
    rows = shifted(real, 1)
    ours(rows[:100_000], rows[:100_000], None)
    flat = once(lambda: faiss.knn(rows[: len(rows) // 50], rows, K)) * 50
    report("630,000 rows, exact", once(lambda: ours(rows, rows, None)), "faiss flat, 50 times a fiftieth", flat)
    against_approximate("630,000 rows", rows, rows)
    rows = shifted(real, 2)
    against_approximate("630,000 rows, 100,000 new", rows[:630_000], rows[-100_000:])
    if not os.environ.get("FAISS_OPT_LEVEL"):
        against_approximate("1,750,000 rows", rows, rows)


def eight_million(real):
    rows = shifted(real, 5)
    taken = once(lambda: ours(rows, None, RECALL))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"\n{len(rows):,} rows at a recall of {RECALL}: {taken:.0f} s, and the process peaked at {peak:.1f} GB")


SECTIONS = {"millions": millions, "eight-million": eight_million}
