"""Estimators that follow scikit-learn's conventions."""

from nearkin.estimators.neighbors import KNeighborsClassifier

__all__ = ["KNeighborsClassifier"]
