"""Estimators that follow scikit-learn's conventions."""

from nearkin.estimators.neighbors import KNeighborsClassifier
from nearkin.estimators.table import TableClassifier

__all__ = ["KNeighborsClassifier", "TableClassifier"]
