"""Real embeddings, against the approximate indexes at the same recall. Each .npy file in --data is one set of rows."""

from functools import partial

import faiss
import numpy as np
import rabitqlib
from large import descent_time, recall_of
from race import best, heading, once, report

import nearkin

K, QUERIES, SAMPLE, LONE_QUERIES = 10, 10_000, 2000, 1000
CLUSTERS, TRAINED_ROWS = 1024, 64_000
# A peer may fall this far short of a recall on the sample, which is about a standard error.
TOLERANCE = 0.002


def faiss_search(rows):
    index = faiss.index_factory(rows.shape[1], f"IVF{CLUSTERS},PQ{rows.shape[1] // 2}x4fs,RFlat")
    index.k_factor = 8
    index.train(rows[:TRAINED_ROWS])
    index.add(rows)
    lists = faiss.extract_index_ivf(index)

    def search(queries, k, probes):
        lists.nprobe = probes
        return index.search(queries, k)[1]

    return search


def rabitq_search(rows):
    index = rabitqlib.IvfIndex(rows.shape[1], CLUSTERS, nbits=32, seed=0)
    index.train(rows[:TRAINED_ROWS])
    index.add(rows)
    return lambda queries, k, probes: index.search(
        queries, k=k, nprobe=probes, num_threads=faiss.omp_get_max_threads()
    )[0]


PEERS = {"faiss": faiss_search, "rabitqlib": rabitq_search}


def fewest_probes(search, queries, true, recall):
    """By bisection. Finding it is not timed."""
    low, high = 0, CLUSTERS
    while high - low > 1 + low // 50:
        middle = int(((low + 1) * high) ** 0.5)
        reaches = recall_of(search(queries[: len(true)], true.shape[1], middle), true) >= recall - TOLERANCE
        low, high = (low, middle) if reaches else (middle, high)
    return high


def ours(rows, recall):
    return nearkin.NearestNeighbors(n_neighbors=K, recall=recall).fit(rows)


def one_at_a_time(search, queries):
    for at in range(LONE_QUERIES):
        search(queries[at : at + 1])


def searches(name, rows, queries, peers):
    exact = ours(rows, None)
    true = exact.kneighbors(queries)[1]
    for recall in (0.9, 0.95, 0.99):
        search = ours(rows, recall)
        work = (
            f"{name}, {QUERIES:,} queries at {recall}, which found {recall_of(search.kneighbors(queries)[1], true):.3f}"
        )
        probes = {peer: fewest_probes(run, queries, true[:SAMPLE], recall) for peer, run in peers.items()}
        theirs, fastest = min((best(partial(run, queries, K, probes[peer])), peer) for peer, run in peers.items())
        report(work, mine := best(partial(search.kneighbors, queries)), fastest, theirs)
        if recall == 0.95:
            lone = best(partial(one_at_a_time, partial(peers["faiss"], k=K, probes=probes["faiss"]), queries))
            work = f"{name}, {LONE_QUERIES:,} queries one at a time"
            report(work, best(partial(one_at_a_time, search.kneighbors, queries)), "faiss", lone)
    report(f"{name}, {QUERIES:,} queries at 0.99", mine, "our exact search", best(partial(exact.kneighbors, queries)))


def graph(name, rows, peers, building):
    """A row is its own first neighbor for the peers, so they are asked for one more, and that one is not counted."""
    true = ours(rows, None).kneighbors(rows[:SAMPLE], K + 1)[1]
    with_itself = (0.95 * K + 1) / (K + 1)
    times = {}
    for peer, run in peers.items():
        times[peer] = building[peer] + once(partial(run, rows, K + 1, fewest_probes(run, rows, true, with_itself)))
    times["pynndescent"] = descent_time(rows, rows, true, with_itself, limit=min(times.values()))
    fastest = min(times, key=times.get)
    report(f"{name}, the graph at 0.95", once(lambda: ours(rows, 0.95).kneighbors()), fastest, times[fastest])


def embeddings(folder, with_graph=False):
    heading(f"The {K} nearest embeddings")
    for path in sorted(folder.glob("*.npy")):
        queries, rows = np.split(np.load(path), [QUERIES])
        ours(rows[:50_000], 0.9).kneighbors(queries)  # which compiles
        peers, building = {}, {}
        for peer, build in PEERS.items():
            building[peer] = once(
                lambda peer=peer, build=build, rows=rows, peers=peers: peers.update({peer: build(rows)})
            )
        if with_graph:
            graph(path.stem, rows, peers, building)
        else:
            searches(path.stem, rows, queries, peers)


SECTIONS = {"embeddings": embeddings, "embedding-graphs": partial(embeddings, with_graph=True)}
