"""Estimators that follow scikit-learn's conventions."""

from nearkin.estimators.classifier import KNeighborsClassifier
from nearkin.estimators.imputer import KNNImputer
from nearkin.estimators.radius import RadiusNeighborsClassifier, RadiusNeighborsRegressor, RadiusNeighborsTransformer
from nearkin.estimators.regressor import KNeighborsRegressor
from nearkin.estimators.table import TableClassifier, TableRegressor
from nearkin.estimators.trees import BallTree, KDTree
from nearkin.estimators.unsupervised import (
    KNeighborsTransformer,
    LocalOutlierFactor,
    NearestNeighbors,
    kneighbors_graph,
    radius_neighbors_graph,
)
