"""A pytest plugin that runs scikit-learn's own tests on our classes, keeping only the cases that use them."""

import inspect

import sklearn.impute
import sklearn.neighbors

import nearkin

NAMES = [
    "LocalOutlierFactor",
    "RadiusNeighborsClassifier",
    "RadiusNeighborsRegressor",
    "RadiusNeighborsTransformer",
    "kneighbors_graph",
    "radius_neighbors_graph",
]
NAMES += ["KNeighborsClassifier", "KNeighborsRegressor", "KNeighborsTransformer", "NearestNeighbors"]
OURS = [getattr(nearkin, name) for name in NAMES]
vars(sklearn.neighbors).update(zip(NAMES, OURS, strict=True))
sklearn.impute.KNNImputer = nearkin.KNNImputer
NAMES.append("KNNImputer")


def uses_our_classes(item):
    values = item.callspec.params.values() if hasattr(item, "callspec") else ()
    if any(kind is value or kind is type(value) for value in values for kind in OURS):
        return True
    source = inspect.getsource(item.function)
    return any(name in source[source.index(f"def {item.originalname}") :].partition("\n")[2] for name in NAMES)


def pytest_collection_modifyitems(items):
    items[:] = filter(uses_our_classes, items)
