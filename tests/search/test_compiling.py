"""Kernels compile once, notice edits, and give the same bits on every processor."""

import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import nearkin

TESTS = Path(__file__).parent.parent
ONE_KERNEL = """
import logging, numpy as np
from nearkin.search.kernels.sweep import Sweep
from nearkin.search.metrics import L1
logging.basicConfig(level=logging.INFO, stream=__import__("sys").stdout)
print(Sweep(L1(), np.ones((1, 1)), np.zeros(1, np.uint32)).find(np.zeros((1, 1)), 1, 8, 1.0, 1)[0][0, 0])
"""
EVERY_KERNEL = """
import awkward, numpy as np, oracle
from nearkin.predict.classifier import Classifier
for make in (awkward.timestamp, awkward.outliers, awkward.mostly_zero_rows, awkward.tenths, awkward.heavy_tails):
    for size in (5, 1001):
        rng = np.random.default_rng(0)
        rows, queries = make(rng, size), make(rng, 21)
        for algorithm in ("kd_tree", "brute"):
            found = Classifier(rows, np.zeros(size), algorithm=algorithm).neighbors(queries, 5)
            assert np.array_equal(found, oracle.neighbors(rows, queries, 5)), (make, algorithm)
print("exact")
"""
AVX2 = "+avx,+avx2,+bmi,+bmi2,+fma,+popcnt,+sse4.1,+sse4.2"


def run(script, path, **settings):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    environment |= {"PYTHONPATH": str(path), **settings}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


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
    blocked = package / "search" / "kernels" / "__pycache__"
    blocked.touch()
    assert run(ONE_KERNEL, package.parent, HOME=str(blocked), XDG_CACHE_HOME=str(blocked)).endswith("\n1.0\n")


def test_a_generic_processor_with_bounds_checks_agrees():
    assert run(EVERY_KERNEL, TESTS, NUMBA_CPU_NAME="generic", NUMBA_BOUNDSCHECK="1") == "exact\n"


def test_a_processor_with_only_avx2_agrees():
    from nearkin.runtime.jit import processor_has

    if not processor_has("avx2"):
        pytest.skip(f"this {platform.machine()} processor has no AVX2")
    assert run(EVERY_KERNEL, TESTS, NUMBA_CPU_NAME="haswell", NUMBA_CPU_FEATURES=AVX2) == "exact\n"
