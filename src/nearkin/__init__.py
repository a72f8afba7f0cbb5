"""Exact, fast nearest neighbors that show who voted."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from nearkin.predict.question import classify, distance
from nearkin.predict.verdict import Estimate, Neighbor, Verdict

if TYPE_CHECKING:
    from nearkin.estimators import (
        KNeighborsClassifier,
        KNeighborsRegressor,
        KNeighborsTransformer,
        NearestNeighbors,
        TableClassifier,
        TableRegressor,
    )
    from nearkin.model import Model, TableWarning, fit, load, similar

__version__ = "0.2.0"
__all__ = [
    "Estimate",
    "KNeighborsClassifier",
    "KNeighborsRegressor",
    "KNeighborsTransformer",
    "Model",
    "NearestNeighbors",
    "Neighbor",
    "TableClassifier",
    "TableRegressor",
    "TableWarning",
    "Verdict",
    "classify",
    "distance",
    "fit",
    "load",
    "similar",
]

# Importing scikit-learn or Polars takes longer than most jobs, so these names load on first use.
_HOMES = {
    "KNeighborsClassifier": "estimators",
    "KNeighborsRegressor": "estimators",
    "KNeighborsTransformer": "estimators",
    "NearestNeighbors": "estimators",
    "TableClassifier": "estimators",
    "TableRegressor": "estimators",
    "Model": "model",
    "TableWarning": "model",
    "fit": "model",
    "load": "model",
    "similar": "model",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'nearkin' has no attribute {name!r}")
    return getattr(import_module(f"nearkin.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
