"""nearkin against itself: its choice of algorithm, its threads, and its ties."""

import time
from functools import partial
from unittest.mock import patch

import numpy as np
from race import best, heading, milliseconds, once, ours, report
from sets import KINDS, Data, generated, uniform

from nearkin.runtime.jit import _Dispatcher
from nearkin.runtime.threads import limit_threads
from nearkin.search import Index, Metric
from nearkin.search.algorithms import cost_estimates


def choice(real):
    heading("The automatic choice against the better algorithm")
    shapes = [(100_000, 6, 10_000), (100_000, 12, 5000), (500_000, 24, 2000)]
    for data in [*real, *(generated(kind, *shape) for shape in shapes for kind in KINDS)]:
        # A tree over hundreds of columns, or a sweep over two, takes minutes to lose.
        columns = data.rows.shape[1]
        algorithms = ["kd_tree"] * (columns < 100) + ["brute"] * (columns > 4)
        fastest, name = min((best(partial(ours, data, algorithm=each)), each) for each in algorithms)
        report(data, best(partial(ours, data)), name, fastest)


def serial_times(data, threads=4):
    """Run a job that is cut up for several threads on one. Gives the time in all, that outside the parts that threads
    would share, and that inside those parts but outside kernels, where NumPy holds the GIL for some of it."""
    times, waiting, call = {"shared": 0.0, "kernels": 0.0}, [], _Dispatcher.__call__

    class Idle:
        def __init__(self, errand):
            waiting.append(time.perf_counter())

        def dismiss(self):
            start = waiting.pop()
            times["shared"] += 0 if waiting else time.perf_counter() - start

    def timed(kernel, *arguments):
        start, result = time.perf_counter(), call(kernel, *arguments)
        times["kernels"] += time.perf_counter() - start if waiting else 0
        return result

    with patch("nearkin.runtime.threads._Worker.hire", Idle), patch.object(_Dispatcher, "__call__", timed):
        total = once(partial(ours, data, n_jobs=threads))
    return total, total - times["shared"], times["shared"] - times["kernels"]


def threads(real):
    print(
        "\n### Threads\n\n| Work | One thread, ms | Gain from two | Serial | Outside kernels |\n|---|--:|--:|--:|--:|"
    )
    shapes = [(2_000_000, 3, 1_000_000), (100_000, 256, 10_000)]
    for data in [*real, *(generated(uniform, *shape) for shape in shapes)]:
        one, two = (best(partial(ours, data, n_jobs=count), fewest=3) for count in (1, 2))
        total, serial, outside = min(serial_times(data) for _ in range(3))
        print(f"| {data} | {milliseconds(one)} | {one / two:.2f} | {serial / total:.0%} | {outside / total:.0%} |")


def ties(_):
    heading("Ten distinct points against none repeated")
    for columns in (2, 16):
        distinct = generated(uniform, 200_000, columns, 50_000)
        rows = distinct.rows[np.random.default_rng(0).integers(0, 10, 200_000)]
        repeated = Data("ten points", rows, distinct.labels, rows[:50_000])
        report(repeated, best(partial(ours, repeated)), "distinct rows", best(partial(ours, distinct)))


def costs(real):
    """The ratios show which of the costs in `search/costs.py` to change for a processor."""
    heading("What each algorithm takes on one thread, against what the cost model predicts")
    for data in [*real, *(generated(kind, 50_000, width, 500) for width in (4, 64) for kind in KINDS)]:
        index = Index(data.rows, Metric.named("euclidean"))
        job = index._job(data.queries[:500], None, 5, np.inf, lambda _: None)
        estimates = cost_estimates("auto", job.points, job)
        while estimates:
            if (estimate := estimates.pop()).build:
                estimates += estimate.build(job)
                continue
            with limit_threads(1):
                taken = best(partial(job.run, estimate), 0.1)
            report(f"{data}, {type(estimate.searcher).__name__}", taken, "predicted", estimate.cost(1, job.count) / 1e9)


SECTIONS = {"costs": costs, "choice": choice, "threads": threads, "ties": ties}
