"""Whole processes: the command against a script, the first run on a machine, and memory."""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from race import best, heading, once, report
from sets import clustered, generated

EXAMPLES = Path(__file__).parent.parent / "examples"

SCRIPT = """
import sys
import pandas as pd
from sklearn.neighbors import KNeighborsClassifier
train, new, label = pd.read_csv(sys.argv[1]), pd.read_csv(sys.argv[2]), sys.argv[3]
rows = pd.get_dummies(train.drop(columns=label), dtype=float)
asked = pd.get_dummies(new, dtype=float).reindex(columns=rows.columns, fill_value=0)
rows, asked = (((table - rows.mean()) / rows.std()).fillna(0) for table in (rows, asked))
new["prediction"] = KNeighborsClassifier(5, n_jobs=-1).fit(rows, train[label]).predict(asked)
new.to_csv(sys.stdout, index=False)
"""
SIX_ROWS = "rows, labels = [(1, .9), (.8, 1), (.8, .9), (0, .1), (.3, 0), (.1, .1)], list('AAABBB')\n"
LARGE_JOB = """
import time, numpy as np, nearkin
rng = np.random.default_rng(0)
rows, labels = rng.random(({size}, {columns}), {dtype}), rng.integers(0, 5, {size})
model = nearkin.KNeighborsClassifier()
"""
TIMED = "start = time.perf_counter(); {}; print(time.perf_counter() - start)\n"
PEAK = """
def kilobytes(name):
    return int(open("/proc/self/status").read().split(name)[1].split()[0])
for algorithm in ("kd_tree", "brute"):
    nearkin.KNeighborsClassifier(algorithm=algorithm).fit(rows[:999], labels[:999]).predict(rows[:999])
open("/proc/self/clear_refs", "w").write("5")
before = kilobytes("VmRSS:")
answers = model.fit(rows, labels).predict(rows[:{queries}])
print((kilobytes("VmHWM:") - before) * 1024 - answers.nbytes)
"""


def python(*arguments, **settings):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, env=os.environ | settings, check=True, capture_output=True, text=True).stdout


def command(_):
    heading("`nearkin classify`, whole process")

    def race(work, train, new, label, options):
        mine = best(partial(python, "-m", "nearkin", "classify", train, new, "--label", label, *options), fewest=5)
        theirs = best(partial(python, "-c", SCRIPT, train, new, label), fewest=3)
        report(work, mine, "pandas and scikit-learn", theirs)

    race("penguins, tuning included", EXAMPLES / "penguins.csv", EXAMPLES / "new-penguins.csv", "species", [])
    data = generated(clustered, 1_000_000, 8, 100_000)
    with tempfile.TemporaryDirectory() as folder:
        train, new = Path(folder, "train.csv"), Path(folder, "new.csv")
        pl.DataFrame(data.rows).with_columns(label=np.array(list("abcdefghij"))[data.labels]).write_csv(train)
        pl.DataFrame(data.queries).write_csv(new)
        race(f"{data}, k given", train, new, "label", ["-k", 5])


def first_run(_):
    heading("With an empty compile cache")
    ours = SIX_ROWS + "import nearkin; nearkin.classify((.2, .4), rows, labels, k=3)"
    theirs = (
        SIX_ROWS + "from sklearn.neighbors import KNeighborsClassifier as K; K(3).fit(rows, labels).predict([(.2, .4)])"
    )
    with tempfile.TemporaryDirectory() as cache:
        mine = once(partial(python, "-c", ours, NUMBA_CACHE_DIR=cache))
    report("the six-row example, whole process", mine, "scikit-learn", best(partial(python, "-c", theirs)))
    importing = min(float(python("-c", "import time\n" + TIMED.format("import sklearn.neighbors"))) for _ in range(3))
    for columns in (2, 32):
        job = LARGE_JOB.format(size=200_000, columns=columns, dtype="float")
        job += TIMED.format("model.fit(rows, labels).predict(rows[:20_000])")
        with tempfile.TemporaryDirectory() as cache:
            cold, warm = (float(python("-c", job, NUMBA_CACHE_DIR=cache)) for _ in range(2))
        report(f"compiling for 200,000 x {columns}", cold - warm, "importing scikit-learn", importing)


def memory(_):
    if sys.platform != "linux":
        return
    print(
        "\n### Peak memory\n\n| Work | nearkin, MB | Twice the data in float64, plus 100 bytes a row |\n|---|--:|--:|"
    )
    jobs = [(2_000_000, 2, 2_000_000, "auto"), (1_000_000, 10, 100_000, "auto"), (100_000, 512, 5000, "auto")]
    for size, columns, queries, algorithm in [*jobs, (200_000, 128, 100, "kd_tree")]:
        for dtype in ("np.float32", "np.float64"):
            job = LARGE_JOB.format(size=size, columns=columns, dtype=dtype) + f"model.algorithm = {algorithm!r}"
            used, allowed = (
                int(python("-c", job + PEAK.format(queries=queries))) / 1e6,
                size * (16 * columns + 100) / 1e6,
            )
            work = f"{size:,} x {columns} {dtype[3:]}, {queries:,} queries, {algorithm}"
            print(f"| {work} | {used:,.0f} | {allowed:,.0f} |")


SECTIONS = {"command": command, "first-run": first_run, "memory": memory}
