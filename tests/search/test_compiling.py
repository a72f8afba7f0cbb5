"""Kernels compile once, notice edits, and give the same bits on every processor."""

import os
import platform
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import nearkin
from nearkin.runtime.jit import processor_has

pytestmark = pytest.mark.slow

TESTS = Path(__file__).parent.parent
ONE_KERNEL = """
import logging, numpy as np
from nearkin.search.algorithms.sweep import Sweep
from nearkin.search.metrics import L1, SearchBound
logging.basicConfig(level=logging.INFO, stream=__import__("sys").stdout)
print(Sweep(L1(), np.ones((1, 1)), np.zeros(1, np.uint32)).find(np.zeros((1, 1)), SearchBound(1), 8, 1)[0][0, 0])
"""
EVERY_KERNEL = """
import awkward, numpy as np, oracle
from nearkin.search import Index, Metric
from search.test_scan import SCREENS, check_screen
for make in (awkward.timestamp, awkward.outliers, awkward.tenths, awkward.heavy_tails, awkward.low_rank_copies):
    for screen in SCREENS:
        check_screen(*screen, 1, make, 0)
    for size in (5, 1001):
        rng = np.random.default_rng(0)
        rows, queries = make(rng, size), make(rng, 21)
        for algorithm in ("kd_tree", "brute"):
            found = Index(rows, Metric.named("euclidean"), algorithm=algorithm).neighbors(queries, 5)
            assert np.array_equal(found, oracle.neighbors(rows, queries, 5)), (make, algorithm)
import nearkin
from nearkin.search.approximate import approximation
from search.test_graph import check_symmetric_graph
check_symmetric_graph(awkward.heavy_tails, "euclidean", 0)
approximation._LEAST_GAIN = 0
rows = rng.normal(size=(10_500, 8)) @ rng.normal(size=(8, 71))
assert 0.89 < nearkin.NearestNeighbors(recall=0.9).fit(rows[500:]).measure_recall(rows[:500]) < 1
print("exact")
"""
AVX2 = "+avx,+avx2,+bmi,+bmi2,+fma,+popcnt,+sse4.1,+sse4.2"


def run(script, path, **settings):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    environment |= {"PYTHONPATH": os.pathsep.join([str(path), os.environ.get("PYTHONPATH", "")]), **settings}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module", autouse=True)
def on_other_processors():
    """Each compiles every kernel for over 20 s, so they run beside the other tests of this file."""
    processors = {"generic": {"NUMBA_CPU_NAME": "generic", "NUMBA_BOUNDSCHECK": "1"}}
    if processor_has("avx2"):
        processors["avx2"] = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": AVX2}
    with ThreadPoolExecutor() as pool:
        yield {name: pool.submit(run, EVERY_KERNEL, TESTS, **settings) for name, settings in processors.items()}


@pytest.fixture
def package(tmp_path):
    source = Path(nearkin.__file__).parent
    return shutil.copytree(source, tmp_path / "nearkin", ignore=shutil.ignore_patterns("__pycache__"))


def test_a_kernel_compiles_once_until_a_file_that_it_uses_changes(package):
    assert "Compiling" in run(ONE_KERNEL, package.parent)
    assert run(ONE_KERNEL, package.parent) == "1.0\n"
    metrics = package / "search" / "metrics.py"
    metrics.write_text(metrics.read_text().replace("return total + abs(gap)", "return total + abs(gap) * 2.0"))
    assert run(ONE_KERNEL, package.parent).endswith("\n2.0\n")


def test_kernels_run_with_nowhere_to_cache_them(package):
    # A file in a folder's place stops even root.
    blocked = package / "search" / "algorithms" / "__pycache__"
    blocked.touch()
    assert run(ONE_KERNEL, package.parent, HOME=str(blocked), XDG_CACHE_HOME=str(blocked)).endswith("\n1.0\n")


def test_a_cache_that_is_cut_short_or_full_costs_only_time(tmp_path):
    source, cache = Path(nearkin.__file__).parent.parent, {"NUMBA_CACHE_DIR": str(tmp_path)}
    full_disk = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))"
    if sys.platform == "win32":  # which has no such limit
        full_disk = ""
    assert run(full_disk + ONE_KERNEL, source, **cache).endswith("\n1.0\n")
    for file in tmp_path.rglob("*.nb?"):
        file.write_bytes(file.read_bytes()[:40])
    assert run(ONE_KERNEL, source, NUMBA_DISABLE_JIT="1", **cache).endswith("\n1.0\n")
    assert run(ONE_KERNEL, source, **cache) == "1.0\n"


def test_a_warm_cache_serves_when_it_is_read_only(package):
    assert "Compiling" in run(ONE_KERNEL, package.parent)
    # File modes do not stop root, so the probe by which Numba tells a writable folder is made to fail.
    read_only = "import tempfile; tempfile.TemporaryFile = lambda **_: open('/', 'w')"
    assert run(read_only + ONE_KERNEL, package.parent) == "1.0\n"


def test_a_generic_processor_with_bounds_checks_agrees(on_other_processors):
    assert on_other_processors["generic"].result() == "exact\n"


def test_a_processor_with_only_avx2_agrees(on_other_processors):
    if "avx2" not in on_other_processors:
        pytest.skip(f"this {platform.machine()} processor has no AVX2")
    assert on_other_processors["avx2"].result() == "exact\n"


def test_after_warming_up_for_a_model_its_requests_compile_nothing():
    script = """
import numpy as np, nearkin
from nearkin.runtime import jit
rows = np.random.default_rng(0).normal(size=(3000, 30))
model = nearkin.fit(rows[:40], rows[:40, 0] > 0, metric="manhattan")
nearkin.warm_up(model)
jit._dispatcher = None
print(len(model.update(rows, labels=rows[:, 0] > 0).predict(np.tile(rows + 0.1, (10, 1)))))
"""
    assert run(script, TESTS) == "30000\n"
