"""Exact, fast nearest neighbors that show who voted."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from nearkin.predict.question import classify, distance
from nearkin.predict.verdict import Estimate, Neighbor, Verdict

if TYPE_CHECKING:
    from nearkin.estimators import (
        BallTree,
        KDTree,
        KNeighborsClassifier,
        KNeighborsRegressor,
        KNeighborsTransformer,
        KNNImputer,
        LocalOutlierFactor,
        NearestNeighbors,
        RadiusNeighborsClassifier,
        RadiusNeighborsRegressor,
        RadiusNeighborsTransformer,
        TableClassifier,
        TableRegressor,
        kneighbors_graph,
        radius_neighbors_graph,
    )
    from nearkin.model import (
        Audit,
        Change,
        ClassAudit,
        ClassEvaluation,
        ClassExplanation,
        ClassScore,
        Evaluation,
        Explanation,
        Imputation,
        Model,
        NumberAudit,
        NumberEvaluation,
        NumberExplanation,
        Reason,
        TableWarning,
        Voter,
        columns,
        fit,
        impute,
        load,
        outliers,
        similar,
        warm_up,
    )

__version__ = "0.4.0"
_NAMES_BY_PACKAGE = {
    "estimators": "BallTree KDTree KNeighborsClassifier KNeighborsRegressor KNeighborsTransformer KNNImputer "
    "LocalOutlierFactor NearestNeighbors RadiusNeighborsClassifier RadiusNeighborsRegressor RadiusNeighborsTransformer "
    "TableClassifier TableRegressor kneighbors_graph radius_neighbors_graph",
    "model": "Audit Change ClassAudit ClassEvaluation ClassExplanation ClassScore Evaluation Explanation Imputation "
    "Model NumberAudit NumberEvaluation NumberExplanation Reason TableWarning Voter columns fit impute load outliers "
    "similar warm_up",
}
_PACKAGE_OF = {name: package for package, names in _NAMES_BY_PACKAGE.items() for name in names.split()}
__all__ = ["Estimate", "Neighbor", "Verdict", "classify", "distance", *_PACKAGE_OF]


def __getattr__(name: str) -> Any:
    """Importing scikit-learn, Polars or matplotlib takes longer than most jobs, so these names load on first use."""
    if name in ("plot", "report"):
        return import_module(f"nearkin.{name}")
    if name in _PACKAGE_OF:
        return getattr(import_module(f"nearkin.{_PACKAGE_OF[name]}"), name)
    raise AttributeError(f"module 'nearkin' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
