"""nearkin against itself: its choice of index, its threads, its ties, and the processor's ceiling."""

from functools import partial

import numpy as np
from race import best, heading, ours, report
from sets import KINDS, Data, generated, uniform

from nearkin.runtime.jit import kernel
from nearkin.runtime.lanes import aligned
from nearkin.search.kernels.tile import PACKINGS, TILE_QUERIES, TILE_ROWS, multiply_strips


def choice(real):
    heading("The automatic choice against the better index")
    shapes = [(100_000, 6, 10_000), (100_000, 12, 5000), (500_000, 24, 2000)]
    for data in [*real, *(generated(kind, *shape) for shape in shapes for kind in KINDS)]:
        # A tree over hundreds of columns, or a scan over two, takes minutes to lose.
        columns = data.rows.shape[1]
        indexes = ["kd_tree"] * (columns < 500) + ["brute"] * (columns > 3)
        fastest, name = min((best(partial(ours, data, algorithm=index)), index) for index in indexes)
        report(data, best(partial(ours, data)), name, fastest, 0.8)


def threads(_):
    heading("Two threads against one")
    for shape in [(2_000_000, 3, 1_000_000), (500_000, 8, 100_000), (100_000, 256, 10_000), (1_000_000, 128, 10)]:
        data = generated(uniform, *shape)
        one, two = (best(partial(ours, data, n_jobs=count), fewest=4) for count in (1, 2))
        report(data, two, "one thread", one, 1.8)


def ties(_):
    heading("Ten distinct points against none repeated")
    for columns in (2, 16):
        distinct = generated(uniform, 200_000, columns, 50_000)
        rows = distinct.rows[np.random.default_rng(0).integers(0, 10, 200_000)]
        repeated = Data("ten points", rows, distinct.labels, rows[:50_000])
        report(repeated, best(partial(ours, repeated)), "distinct rows", best(partial(ours, distinct)), 1)


@kernel
def repeat_tile(packing, rows, queries, starts, products, repeats):
    for repeat in range(repeats):
        multiply_strips(packing, rows, 0, queries, repeat % 2, starts, products)


def ceiling(real):
    heading("The scan against bare tiles in cache, on one core")
    data = max(real, key=lambda data: data.rows.size) if real else generated(uniform, 60_000, 784, 10_000)
    words, repeats = 96, 200_000
    shapes = [(1, words, TILE_ROWS), (2, words, TILE_QUERIES), (2 * TILE_QUERIES,), (TILE_QUERIES, TILE_ROWS)]
    seconds = best(partial(repeat_tile, PACKINGS[0], *(aligned(shape, np.int32) for shape in shapes), repeats))
    rate = repeats * TILE_ROWS * TILE_QUERIES * words * PACKINGS[0].per_word / seconds
    ideal = data.rows.size * len(data.queries) / rate
    report(data, best(partial(ours, data, n_jobs=1)), f"{rate / 1e9:.0f} billion multiply-adds a second", ideal, 0.7)


SECTIONS = {"choice": choice, "threads": threads, "ties": ties, "ceiling": ceiling}
