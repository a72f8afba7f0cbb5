"""Each screen is safe, even where it does not bite and the chooser would pass it over."""

import awkward
import numpy as np
import oracle
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from nearkin.search import Metric
from nearkin.search.algorithms.scan.planner import Planner
from nearkin.search.algorithms.scan.quantize import CLIPPED, ERROR, STEP
from nearkin.search.algorithms.scan.searcher import Scan
from nearkin.search.algorithms.scan.tile import GAPS, PRODUCTS
from nearkin.search.points.dense import DensePoints

PACKINGS = [*PRODUCTS, GAPS]
SCREENS = [(packing, clustered, 0) for packing in PACKINGS for clustered in (False, True)]
SCREENS += [(packing, clustered, 32) for packing in PRODUCTS for clustered in (False, True)]
tables = {"seed": st.integers(0, 2**32), "make": st.sampled_from(awkward.MAKERS + awkward.LOW_RANK)}


@pytest.fixture(autouse=True, scope="module")
def small_clusters():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("nearkin.search.algorithms.scan.clusters._SMALLEST_CLUSTER", 8)
        yield


def metric_of(packing):
    return "manhattan" if packing is GAPS else "euclidean"


def encoder_for(rows, packing, short=0):
    points = DensePoints(rows, None, Metric.named(metric_of(packing)))
    return Planner(points, (packing,)).encoder(short), points.rows, points.row_ids


def check_screen(packing, clustered, short, seed, make, exponent):
    rng, name = np.random.default_rng(seed), metric_of(packing)
    table = make(rng, 740).astype(np.float64) * 10.0**exponent
    rows, queries = table[:700], table[700:]
    queries[:8] = rows[:8]
    queries[8:16] += rng.normal(size=(8, rows.shape[1])) * np.abs(rows[0]).max() * np.logspace(-6, 12, 8)[:, None]
    k, scan = (1, 4, 40)[seed % 3], Scan(*encoder_for(rows, packing, short), clustered)
    scan.run = (scan.run, 3)[seed % 2]
    totals, _ = scan.find(queries, Metric.named(name).bound(k), k + 4, 1)
    assert_array_equal(Metric.named(name).finish(totals[:k].T), oracle.neighbors(rows, queries, k, name)[0])


@pytest.mark.parametrize(("packing", "clustered", "short"), SCREENS)
@given(**tables, exponent=st.sampled_from([-100, -20, 0, 20]))
@settings(max_examples=40)
def test_no_screen_loses_a_neighbor(packing, clustered, short, seed, make, exponent):
    check_screen(packing, clustered, short, seed, make, exponent)


def unpacked(packing, codes, width):
    return (codes.cells[:, :width].astype(np.longdouble) - packing.offset) * codes.stats[:, STEP, None]


@pytest.mark.parametrize("packing", PACKINGS)
@given(**tables)
def test_a_sketch_is_within_its_error_of_its_row(packing, seed, make):
    encoder, rows, row_ids = encoder_for(make(np.random.default_rng(seed), 64), packing)
    codes, width = encoder(rows, row_ids).full, rows.shape[1]
    scaled = (rows.astype(np.longdouble) - encoder.scaling.center[:width]) * encoder.scaling.scale
    cells = unpacked(packing, codes, width + len(encoder.scaling.overflow))
    np.add.at(cells.T, encoder.scaling.overflow, cells.T[width:].copy())
    away = np.linalg.norm(scaled - cells[:, :width], encoder.norm.power, axis=1)
    assert ((away <= codes.stats[:, ERROR] + codes.stats[:, CLIPPED]) | (away > 2**40)).all()


@pytest.mark.parametrize("packing", PRODUCTS)
@given(**tables)
def test_a_projection_moves_no_two_sketches_apart(packing, seed, make):
    encoder, rows, row_ids = encoder_for(make(np.random.default_rng(seed), 64), packing, 32)
    codes = encoder(rows, row_ids).full
    full = unpacked(packing, codes, rows.shape[1])
    rounding = np.linalg.norm(full, axis=1) * 2.0**-21
    for projection in [encoder.shortening]:
        before, after = (
            np.linalg.norm(table[:, None] - table, axis=2) for table in (full, projection(codes).astype(float))
        )
        assert (after <= before + rounding + rounding[:, None]).all()


@pytest.mark.parametrize("packing", PRODUCTS)
@pytest.mark.parametrize("width", [7, 33, 3000])
def test_sums_do_not_overflow_on_rows_at_the_ends_of_the_range(packing, width):
    rng = np.random.default_rng(0)
    rows = rng.choice([-1.0, 1.0], (90, 1)) * (1 + 0.01 * rng.random((90, width)))
    rows[::3] *= 0.001  # which puts the center between the others
    totals, _ = Scan(*encoder_for(rows, packing), True).find(rows[:9] * 1.001, Metric.named("l2").bound(3), 8, 1)
    assert_array_equal(np.sqrt(totals[:3].T), oracle.neighbors(rows, rows[:9] * 1.001, 3)[0])


@pytest.mark.parametrize(("packing", "clustered", "short"), SCREENS)
@given(seed=st.integers(0, 2**32))
@settings(max_examples=15)
def test_clumps_that_are_all_but_equally_far_are_told_apart(packing, clustered, short, seed):
    """Each clump fills a panel, and only the errors keep the nearest from being ruled out."""
    rng, metric = np.random.default_rng(seed), Metric.named(metric_of(packing))
    clumps = rng.normal(size=(40, 5))
    clumps *= (1 + 1e-7 * rng.random((40, 1))) / np.linalg.norm(clumps, metric.norm.power, axis=1, keepdims=True)
    rows, query = clumps.repeat(32, axis=0), np.zeros((1, 5))
    encoder, *points = encoder_for(rows, packing, short)
    encoder.scaling.center[:] = 0
    totals, _ = Scan(encoder, *points, clustered).find(query, metric.bound(1), 8, 1)
    assert_array_equal(metric.finish(totals[:1]), oracle.neighbors(rows, query, 1, metric_of(packing))[0])


@pytest.mark.parametrize("clustered", [False, True])
@given(seed=st.integers(0, 2**32), wide=st.integers(1, 3), factor=st.sampled_from([5, 60, 1000]))
@settings(max_examples=20)
def test_wide_columns_carry_over_to_more_bytes_and_lose_no_neighbor(clustered, seed, wide, factor):
    def make(rng, count):
        table = rng.standard_t(4, (count, 120))
        table[:, rng.choice(120, wide, replace=False)] *= 4 * factor
        return table

    assert len(encoder_for(make(np.random.default_rng(seed), 700), GAPS)[0].scaling.overflow)
    check_screen(GAPS, clustered, 0, seed, make, 0)


@pytest.mark.parametrize("packing", PACKINGS)
@given(**tables, offset=st.sampled_from([0, 3000]))
def test_a_clusters_bound_is_at_most_the_distance_to_its_codes(packing, seed, make, offset):
    """Far from the origin, a difference of squares loses most of its digits in float32, which the margin must cover."""
    table = make(np.random.default_rng(seed), 340).astype(np.float64)
    encoder, rows, row_ids = encoder_for(table[:300], packing)
    encoder.scaling.center[: rows.shape[1]] += offset / encoder.scaling.scale * (packing is not GAPS)
    scan, asked, width = Scan(encoder, rows, row_ids, True), encoder(table[300:]), encoder.short_width(rows.shape[1])
    own, theirs = unpacked(packing, asked.short, width)[:40], unpacked(packing, encoder(rows).short, width)[:300]
    distances = np.linalg.norm((own[:, None] - theirs).astype(float), encoder.norm.power, axis=2)
    assert (scan._locate(asked, 40).bounds[:, scan.clusters_of_rows()] <= distances).all()
