"""Figures. Each function returns matplotlib Axes, draws on `ax` if one is given, and changes no global setting.

`data` and `adapters` bring what users hand in to one form, and `pair` chooses two of its columns. A `plane` lays the
rows out along two `axis`es, and draws them as `series` with a `legend`. `shading` goes under that, and `voters` on top.
"""

from nearkin.plot.effect import effects
from nearkin.plot.figures import regions, scatter, verdict
from nearkin.plot.scores import calibration, confusion, estimates, precision_recall
from nearkin.plot.tuning import accuracy_by_k, column_effects, column_weights, reasons

__all__ = [
    "accuracy_by_k",
    "calibration",
    "column_effects",
    "column_weights",
    "confusion",
    "effects",
    "estimates",
    "precision_recall",
    "reasons",
    "regions",
    "scatter",
    "verdict",
]
