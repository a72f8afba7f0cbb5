import numpy as np

from nearkin.search import Index, Metric
from nearkin.search.algorithms.kdtree import Tree
from nearkin.search.algorithms.scan.searcher import Scan
from nearkin.search.algorithms.sweep import Sweep


def chosen(rows, count, metric="euclidean", algorithm="auto"):
    index = Index(rows, Metric.named(metric), algorithm=algorithm)
    index.neighbors(rows[:count] + 0.01, 5)
    return next(estimate.searcher for estimate in index._chooser.estimates if estimate.searcher)


def test_the_algorithm_is_chosen_from_the_data_and_not_its_width():
    rng = np.random.default_rng(6)
    spread_out = rng.normal(size=(60_000, 24))
    on_a_plane = rng.normal(size=(60_000, 2)) @ rng.normal(size=(2, 24))
    assert isinstance(chosen(spread_out, 20_000), Scan)
    assert isinstance(chosen(spread_out, 2000, "manhattan"), Scan)
    assert isinstance(chosen(on_a_plane, 20_000), Tree)
    assert isinstance(chosen(spread_out, 2, algorithm="brute"), Sweep)


def test_wide_rows_are_projected_only_if_they_lie_near_a_few_axes():
    rng = np.random.default_rng(7)
    noise = rng.standard_normal((20_000, 400), np.float32)
    flat = rng.standard_normal((20_000, 24), np.float32) @ noise[:24] + 0.1 * noise
    assert chosen(flat, 5000).encoder.shortening
    assert not chosen(noise, 1000).encoder.shortening


def test_one_wide_column_does_not_defeat_the_manhattan_screen():
    rng = np.random.default_rng(8)
    rows = np.column_stack([rng.choice([-0.015, 0.015], (8000, 96)), 5 * rng.normal(size=8000)])
    assert isinstance(chosen(rows, 4000, "manhattan", "brute"), Scan)
