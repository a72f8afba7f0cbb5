"""Estimators that follow scikit-learn's conventions."""

from nearkin.estimators.classifier import KNeighborsClassifier
from nearkin.estimators.regressor import KNeighborsRegressor
from nearkin.estimators.table import TableClassifier, TableRegressor
from nearkin.estimators.unsupervised import KNeighborsTransformer, NearestNeighbors

__all__ = [
    "KNeighborsClassifier",
    "KNeighborsRegressor",
    "KNeighborsTransformer",
    "NearestNeighbors",
    "TableClassifier",
    "TableRegressor",
]
