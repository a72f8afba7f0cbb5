"""Searches and votes against other libraries."""

from functools import partial
from statistics import geometric_mean

import numpy as np
import sklearn.neighbors
from race import best, fastest_peer, heading, race, report
from scipy.spatial import cKDTree
from sets import clustered, documents, embeddings, generated, normal, uniform

import nearkin

# Rows, columns and queries.
SHAPES = [
    (2_000_000, 2, 200_000),
    (100_000, 8, 20_000),
    (100_000, 32, 5000),
    (100_000, 128, 2000),
    (20_000, 1024, 2000),
]


def largest(real):
    return max(real, key=lambda data: data.rows.size) if real else generated(embeddings, 60_000, 784, 10_000)


def quick(real):
    others = [generated(uniform, 200_000, 3, 50_000), generated(embeddings, 20_000, 256, 4000)]
    return [data for data in real if data.rows.size < 10**7] or others


def against_scikit_learn(work, job):
    report(work, best(partial(job, nearkin)), "scikit-learn", best(partial(job, sklearn.neighbors), fewest=1))


def real_sets(real):
    if real:
        heading("Real sets, k=5")
        print(f"\nGeometric mean: {geometric_mean([race(data) for data in real]):.2f}")


def generated_sets(_):
    heading("Generated float32, k=5")
    ratios = [race(generated(kind, *shape)) for shape in SHAPES for kind in (normal, clustered)]
    print(f"\nGeometric mean: {geometric_mean(ratios):.2f}")


def other_questions(real):
    heading("k=100, cosine and leave-one-out")
    for data in quick(real):
        race(data, k=100, note="k=100")
        race(data, leave_one_out=True, note="leave-one-out")
        if data.rows.any(axis=1).all() and data.queries.any(axis=1).all():  # or the peers would divide by zero
            race(data, metric="cosine", note="cosine")


def small_jobs(_):
    heading("Small jobs")
    for shape in [(10_000, 2, 10_000), (40_000, 3, 10_000), (6000, 16, 2000), (4000, 128, 1500), (2000, 1024, 1000)]:
        race(generated(normal, *shape))
    for shape in [(100, 4, 10), (1000, 10, 200), (2_000_000, 3, 10), (100_000, 784, 10)]:
        race(generated(clustered, *shape), note="a few queries" if shape[0] > 1000 else "")


def one_at_a_time(real):
    import faiss

    heading("500 queries, one at a time, once fitted")
    data = largest(real)

    def timed(answer):
        return best(lambda: [answer(query) for query in data.queries[:500, None]], fewest=2)

    mine, width = timed(nearkin.KNeighborsClassifier().fit(data.rows, data.labels).predict), data.rows.shape[1]
    for name, recipe in [("faiss flat", "Flat"), ("faiss Panorama", f"PCA{width},FlatL2Panorama8_1024")]:
        index = faiss.index_factory(width, recipe)
        index.train(data.rows)
        index.add(data.rows)
        report(data._replace(queries=data.queries[:500]), mine, name, timed(partial(index.search, k=5)))


def other_metrics(real):
    heading("Manhattan, haversine and sparse rows")
    data = largest(real)
    part = data._replace(rows=data.rows[:20_000], labels=data.labels[:20_000], queries=data.queries[:1000])
    race(part, metric="manhattan", only="scikit-learn", note="Manhattan")

    def classify(rows, labels, queries, module, **options):
        return module.KNeighborsClassifier(n_jobs=-1, **options).fit(rows, labels).predict(queries)

    for data in [data for data in real if data.rows.shape[1] == 2] or [generated(uniform, 200_000, 2, 50_000)]:
        job = partial(classify, np.radians(data.rows), data.labels, np.radians(data.queries), metric="haversine")
        against_scikit_learn(f"{data}, haversine", job)
    for size in (10_000, 100_000):
        job = partial(classify, documents(size, 0), np.arange(size) % 20, documents(1000, 1))
        for metric in ("euclidean", "cosine"):
            against_scikit_learn(f"sparse, {size:,} x 50,000, 1,000 queries, {metric}", partial(job, metric=metric))


def other_estimators(real):
    heading("The other estimators, k=5")
    for data in quick(real):
        _, rows, _, queries = data
        values = np.random.default_rng(0).normal(size=len(rows))
        theirs, peer = fastest_peer(data, 5, "euclidean", False, None)
        questions = {
            "KNeighborsRegressor": "predict",
            "NearestNeighbors": "kneighbors",
            "KNeighborsTransformer": "transform",
        }
        for name, question in questions.items():

            def job(module, name=name, question=question, data=data, values=values):
                return getattr(getattr(module, name)(n_jobs=-1).fit(data.rows, values), question)(data.queries)

            against_scikit_learn(f"{data.name}, {name}", job)
            report(f"{data.name}, {name}", best(partial(job, nearkin)), peer, theirs)
        if rows.shape[1] < 100:
            radius = np.median(nearkin.NearestNeighbors().fit(rows).kneighbors(queries[:500], 20)[0][:, -1])
            mine, theirs = (best(partial(search, rows, queries, radius)) for search in (within, within_by_scipy))
            report(f"{data.name}, the median radius of 20 rows", mine, "cKDTree", theirs)


def within(rows, queries, radius):
    return nearkin.NearestNeighbors().fit(rows).radius_neighbors(queries, radius, return_distance=False)


def within_by_scipy(rows, queries, radius):
    return cKDTree(rows).query_ball_point(queries, radius, workers=-1)


SECTIONS = {
    "real": real_sets,
    "generated": generated_sets,
    "questions": other_questions,
    "small": small_jobs,
    "one-row": one_at_a_time,
    "metrics": other_metrics,
    "estimators": other_estimators,
}
