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
    from nearkin.model import Model, TableWarning, columns, fit, load, similar, warm_up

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
    "columns",
    "distance",
    "fit",
    "load",
    "similar",
    "warm_up",
]


def __getattr__(name: str) -> Any:
    """Importing scikit-learn, Polars or matplotlib takes longer than most jobs, so these names load on first use."""
    if name in ("plot", "report"):
        return import_module(f"nearkin.{name}")
    if name in ("Model", "TableWarning", "columns", "fit", "load", "similar", "warm_up"):
        return getattr(import_module("nearkin.model"), name)
    if name in __all__:
        return getattr(import_module("nearkin.estimators"), name)
    raise AttributeError(f"module 'nearkin' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
