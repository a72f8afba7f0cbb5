"""Time nearkin beside its peers on one job, and check its answers."""

import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
from peers import peers

import nearkin

sys.path.append(str(Path(__file__).parent.parent / "tests"))
import oracle

CHECKED_QUERIES = 6


def once(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def best(work, seconds=0.6, fewest=2):
    """The least time over several runs. The pause lets the last library's threads stop spinning."""
    time.sleep(0.2)
    times = []
    while len(times) < fewest or sum(times) < seconds:
        times.append(once(work))
    return min(times)


def ours(data, k=5, metric="euclidean", leave_one_out=False, **options):
    model = nearkin.KNeighborsClassifier(k, metric=metric, **options).fit(data.rows, data.labels)
    return model.predict(None if leave_one_out else data.queries)


def check(data, answers, k, metric, leave_one_out):
    """Compare a spread of answers with the naive oracle's."""
    queries = data.rows if leave_one_out else data.queries
    for position in range(0, len(queries), -(-len(queries) // CHECKED_QUERIES)):
        parts = np.array_split(data.rows, 1 + data.rows.size // 100_000)
        away = np.concatenate([oracle.distances(part, queries[position], metric) for part in parts])
        near = np.flatnonzero(away <= np.partition(away, k)[k] * 1.001)
        own = np.searchsorted(near, position) if leave_one_out else -1
        if answers[position] != oracle.vote(away[near], data.labels[near], k, leave_out=own).label:
            raise SystemExit(f"wrong answer on {data}, query {position}")


def fastest_peer(data, k, metric, leave_one_out, only):
    """Each peer takes ever more of the job, and drops out once it is clear that another does the whole job sooner."""
    entrants = {name: peer for name, peer in peers(data.rows.shape[1], metric).items() if only in (None, name)}
    queries = data.rows if leave_one_out else data.queries
    tables = {dtype: (data.rows.astype(dtype, copy=False), queries.astype(dtype)) for _, dtype in entrants.values()}

    def job(name, count):
        run, dtype = entrants[name]
        rows, asked = tables[dtype]
        return partial(run, rows, data.labels, None if leave_one_out and count is None else asked[:count], k, metric)

    def forecast(name):
        count, first = 32, min(once(job(name, 32)) for _ in range(1 + (data.rows.size < 10**7)))
        while True:
            count = min(count * 4, len(queries))
            taken = once(job(name, count))
            if count == len(queries) or taken > 1.5 * first + 0.15:
                return taken + (taken - first) / max(1, count - 32) * (len(queries) - count)

    forecasts = {name: forecast(name) if len(entrants) > 1 else 0 for name in entrants}
    finalists = [name for name in entrants if forecasts[name] <= 2 * min(forecasts.values()) + 0.02]
    return min((best(job(name, None), fewest=1 + (0 < forecasts[name] < 3)), name) for name in finalists)


def race(data, k=5, metric="euclidean", leave_one_out=False, only=None, note=""):
    check(data, ours(data, k, metric, leave_one_out), k, metric, leave_one_out)
    theirs, name = fastest_peer(data, k, metric, leave_one_out, only)
    return report(f"{data}{note and ', '}{note}", best(lambda: ours(data, k, metric, leave_one_out)), name, theirs)


def heading(title):
    print(f"\n### {title}\n\n| Work | nearkin, ms | Against | ms | Ratio |\n|---|--:|---|--:|--:|")


def report(work, mine, name, theirs):
    print(f"| {work} | {milliseconds(mine)} | {name} | {milliseconds(theirs)} | {theirs / mine:.1f} |", flush=True)
    return theirs / mine


def milliseconds(seconds):
    return f"{seconds * 1000:,.0f}" if seconds >= 0.1 else f"{seconds * 1000:.3g}"
