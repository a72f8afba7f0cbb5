"""The other metrics and the smaller drop-ins, against their namesakes."""

from functools import partial

import faiss
import numpy as np
from race import best, heading, once, report
from sklearn import impute, neighbors

import nearkin


def search(module, rows, queries, **options):
    return module.NearestNeighbors(**options).fit(rows).kneighbors(queries)


def more_metrics(_):
    heading("Other metrics: 30,000 x 64, 2,000 queries")
    rng = np.random.default_rng(0)
    table = rng.normal(size=(32_000, 64))
    jobs = [(name, table, None) for name in ("sqeuclidean", "correlation")]
    jobs += [
        ("seuclidean", table, {"V": table.var(axis=0)}),
        ("mahalanobis", table, {"VI": np.linalg.inv(np.cov(table.T))}),
    ]
    for metric, rows, params in [*jobs, ("hamming", table > 0, None), ("jaccard", table > 0, None)]:
        # scikit-learn takes minutes over Mahalanobis distance.
        queries = rows[30_000 : 30_200 if metric == "mahalanobis" else None]
        job = partial(search, rows=rows[:30_000], queries=queries, metric=metric, metric_params=params, n_jobs=-1)
        report(metric, best(partial(job, nearkin)), "scikit-learn", once(partial(job, neighbors)))
    for count, width, asked in ((30_000, 64, 2000), (100_000, 128, 5000)):
        rows, queries = np.split(rng.normal(size=(count + asked, width)).astype(np.float32), [count])
        theirs = best(partial(faiss.knn, queries, rows, 5, faiss.METRIC_INNER_PRODUCT))
        mine = best(partial(search, nearkin, rows, queries, metric="inner_product"))
        report(f"inner_product, {count:,} x {width}", mine, "faiss flat", theirs)
    graph = nearkin.KNeighborsTransformer(n_neighbors=15).fit_transform(rng.normal(size=(50_000, 4)))
    job = partial(search, rows=graph, queries=graph, metric="precomputed")
    report("A sparse graph of 50,000 rows", best(partial(job, nearkin)), "scikit-learn", best(partial(job, neighbors)))


def jobs_of(module, rows, radius):
    queries, labels = rows[::2] + 0.01, np.arange(len(rows)) % 3
    return {
        "KDTree.query": lambda: module.KDTree(rows).query(queries, 10),
        "BallTree.query": lambda: module.BallTree(rows).query(queries, 10),
        "KDTree.query_radius": lambda: module.KDTree(rows).query_radius(queries, radius),
        "LocalOutlierFactor": lambda: module.LocalOutlierFactor().fit(rows),
        "RadiusNeighborsClassifier": lambda: (
            module.RadiusNeighborsClassifier(radius).fit(rows, labels).predict(queries)
        ),
        "RadiusNeighborsRegressor": lambda: module.RadiusNeighborsRegressor(radius).fit(rows, labels).predict(queries),
        "RadiusNeighborsTransformer": lambda: module.RadiusNeighborsTransformer(radius=radius).fit_transform(rows),
        "kneighbors_graph": lambda: module.kneighbors_graph(rows, 10),
        "radius_neighbors_graph": lambda: module.radius_neighbors_graph(rows, radius),
    }


def drop_ins(_):
    heading("The smaller drop-ins, with default settings, on Gaussian rows")
    rng = np.random.default_rng(0)
    for count, width, radius in ((100_000, 3, 0.12), (20_000, 32, 5.2)):
        ours, theirs = (
            jobs_of(module, np.random.default_rng(0).normal(size=(count, width)), radius)
            for module in (nearkin, neighbors)
        )
        for name in ours:
            report(f"{name}, {count:,} x {width}", best(ours[name]), "scikit-learn", once(theirs[name]))
    holes = np.where(rng.random((50_000, 10)) < 0.15, np.nan, rng.normal(size=(50_000, 10)))
    theirs = once(lambda: impute.KNNImputer().fit_transform(holes))
    report("KNNImputer, 50,000 x 10", best(lambda: nearkin.KNNImputer().fit_transform(holes)), "scikit-learn", theirs)


SECTIONS = {"more-metrics": more_metrics, "drop-ins": drop_ins}
