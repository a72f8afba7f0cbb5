"""A pytest plugin that runs scikit-learn's own tests on our class, keeping only the cases that use it."""

import inspect

import sklearn.neighbors

import nearkin

sklearn.neighbors.KNeighborsClassifier = nearkin.KNeighborsClassifier


def uses_the_classifier(item):
    values = item.callspec.params.values() if hasattr(item, "callspec") else ()
    if any(nearkin.KNeighborsClassifier in (value, type(value)) for value in values if not hasattr(value, "shape")):
        return True
    source = inspect.getsource(item.function)
    return "neighbors.KNeighborsClassifier" in source[source.index(f"def {item.originalname}") :]


def pytest_collection_modifyitems(items):
    items[:] = filter(uses_the_classifier, items)
