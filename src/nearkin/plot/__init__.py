"""Figures. Each function returns matplotlib Axes, draws on `ax` if one is given, and changes no global setting.

`data` and `adapters` bring what users hand in to one form, and `pair` chooses two of its columns. A `plane` lays the
rows out along two `axis`es, and draws them as `series` with a `legend`. `shading` goes under that, and `voters` on top.
"""

from nearkin.plot.figures import regions, scatter, verdict
from nearkin.plot.quality import accuracy_by_k, column_weights, confusion

__all__ = ["accuracy_by_k", "column_weights", "confusion", "regions", "scatter", "verdict"]
