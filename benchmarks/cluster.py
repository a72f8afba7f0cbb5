"""Time a local Dask cluster against one process with as many threads, and check that their answers are equal.

    python benchmarks/cluster.py [--workers N] [--scale FACTOR]

There is one shard for each worker. The data is on the cluster before the clock starts, and the fit is timed too.
"""

import argparse
from functools import partial

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster, wait
from race import best, milliseconds
from sets import clustered, generated, uniform

import nearkin
import nearkin.dask

JOBS = [(uniform, 4_000_000, 3, 1_000_000), (uniform, 1_000_000, 8, 100_000), (clustered, 200_000, 128, 10_000)]


def fit_and_predict(model, rows, labels, queries):
    return np.asarray(model.fit(rows, labels).predict(queries))


def on_cluster(client, array, workers):
    parts = [(part, client.scatter(part, hash=False)) for part in np.array_split(array, workers)]
    wait([future for _, future in parts])
    return da.concatenate([da.from_delayed(future, part.shape, part.dtype) for part, future in parts])


def compare(client, data, workers):
    arrays = data.rows, data.labels, data.queries
    alone = partial(fit_and_predict, nearkin.KNeighborsClassifier(n_jobs=workers), *arrays)
    spread = [on_cluster(client, array, workers) for array in arrays]
    together = partial(fit_and_predict, nearkin.dask.KNeighborsClassifier(), *spread)
    if not np.array_equal(alone(), together()):
        raise SystemExit(f"the cluster's answers differ on {data}")
    one, many = best(alone), best(together)
    print(f"| {data} | {milliseconds(one)} | {milliseconds(many)} | {many / one:.2f} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--workers", type=int, default=2, help="worker processes, of one thread each")
    parser.add_argument("--scale", type=float, default=1, help="a factor on the numbers of rows and queries")
    options = parser.parse_args()
    local = {"host": "127.0.0.1", "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"}}
    cluster = LocalCluster(n_workers=options.workers, threads_per_worker=1, dashboard_address=None, **local)
    with cluster, Client(cluster) as client:
        print(f"| Work | One process, ms | {options.workers} workers, ms | Times as long |\n|---|--:|--:|--:|")
        for kind, rows, columns, queries in JOBS:
            data = generated(kind, int(rows * options.scale), columns, int(queries * options.scale))
            compare(client, data, options.workers)


if __name__ == "__main__":
    main()
