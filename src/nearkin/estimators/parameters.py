"""Each estimator's parameters. scikit-learn reads them from the signature of `__init__`, which a dataclass writes."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

from nearkin.predict.weighting import Weighting


@dataclass(repr=False, eq=False, kw_only=True)
class SearchParameters:
    algorithm: str = "auto"
    leaf_size: int = 30
    p: float = 2
    metric: Any = "minkowski"
    metric_params: dict[str, Any] | None = None
    n_jobs: int | None = None
    recall: float | None = None


@dataclass(repr=False, eq=False)
class RegressorParameters(SearchParameters):
    n_neighbors: int = 5
    _: KW_ONLY
    weights: Weighting = "uniform"


@dataclass(repr=False, eq=False, kw_only=True)
class ClassifierParameters(RegressorParameters):
    class_weight: Any = None


@dataclass(repr=False, eq=False, kw_only=True)
class NearestParameters(SearchParameters):
    n_neighbors: int = 5
    radius: float = 1.0


@dataclass(repr=False, eq=False, kw_only=True)
class TransformerParameters(SearchParameters):
    mode: str = "distance"
    n_neighbors: int = 5


@dataclass(repr=False, eq=False)
class OutlierParameters(SearchParameters):
    n_neighbors: int = 20
    _: KW_ONLY
    contamination: float | str = "auto"
    novelty: bool = False


@dataclass(repr=False, eq=False)
class RadiusRegressorParameters(SearchParameters):
    radius: float = 1.0
    _: KW_ONLY
    weights: Weighting = "uniform"


@dataclass(repr=False, eq=False, kw_only=True)
class RadiusClassifierParameters(RadiusRegressorParameters):
    outlier_label: Any = None


@dataclass(repr=False, eq=False, kw_only=True)
class RadiusTransformerParameters(SearchParameters):
    mode: str = "distance"
    radius: float = 1.0
