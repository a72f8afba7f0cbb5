"""`fit` plus `predict` against other libraries."""

import os
from statistics import geometric_mean

import numpy as np
import sklearn.neighbors
from race import best, heading, race, report
from sets import KINDS, clustered, embeddings, generated, uniform

import nearkin

TARGET = 1 if os.environ.get("MKL_ENABLE_INSTRUCTIONS") == "AVX2" else 2

# Rows, columns and queries.
SHAPES = [
    (10_000, 2, 10_000),
    (10_000, 32, 10_000),
    (10_000, 1024, 2000),
    (100_000, 8, 20_000),
    (100_000, 16, 5000),
    (100_000, 128, 2000),
    (2_000_000, 2, 200_000),
    (2_000_000, 32, 1000),
]


def real_sets(real):
    if real:
        heading("Real sets, k=5")
        print(f"\nGeometric mean: {geometric_mean([race(data, TARGET) for data in real]):.2f}")


def generated_sets(_):
    heading("Generated float32, k=5")
    ratios = [race(generated(kind, *shape), TARGET) for shape in SHAPES for kind in KINDS]
    print(f"\nGeometric mean: {geometric_mean(ratios):.2f}")


def other_questions(real):
    heading("Other k, cosine and leave-one-out")
    quick = [data for data in real if data.rows.size < 10**7]
    for data in quick or [generated(uniform, 200_000, 3, 50_000), generated(embeddings, 20_000, 256, 4000)]:
        race(data, TARGET, k=1, note="k=1")
        race(data, TARGET, k=100, note="k=100")
        race(data, TARGET, leave_one_out=True, note="leave-one-out")
        if data.rows.any(axis=1).all() and data.queries.any(axis=1).all():
            race(data, TARGET, metric="cosine", note="cosine")


def small_jobs(_):
    heading("Small jobs")
    for shape in [(40_000, 3, 10_000), (6000, 16, 2000), (4000, 128, 1500)]:
        race(generated(clustered, *shape), 1)
    for shape in [(100, 4, 10), (1000, 10, 200), (500, 200, 50), (2000, 128, 500)]:
        race(generated(clustered, *shape), 1.5, only="scikit-learn")
    for shape in [(2_000_000, 3, 10), (1_000_000, 32, 10), (100_000, 784, 10)]:
        data = generated(clustered, *shape)
        copying = best(lambda rows=data.rows: np.isfinite(rows.copy()).all())
        race(data, 1, allowance=copying, note="peer plus a checked copy")


def one_row(_):
    heading("`predict` for one row, once fitted")
    for shape in [(150, 4, 1), (200_000, 2, 1), (16_000, 16, 1), (60_000, 784, 1)]:
        data = generated(clustered, *shape)
        models = (module.KNeighborsClassifier().fit(data.rows, data.labels) for module in (nearkin, sklearn.neighbors))
        mine, theirs = (best(lambda model=model, row=data.queries: model.predict(row), 1.5) for model in models)
        report(data, mine, "scikit-learn", theirs, 4)


def manhattan(real):
    heading("Manhattan")
    data = max(real, key=lambda data: data.rows.size) if real else generated(uniform, 20_000, 784, 500)
    race(data, 10, metric="manhattan", only="scikit-learn")


SECTIONS = {
    "real": real_sets,
    "generated": generated_sets,
    "questions": other_questions,
    "small": small_jobs,
    "one-row": one_row,
    "manhattan": manhattan,
}
