"""Arrays in; k, metric, vote weighting and the space to search out.

- `sample` puts rows and classes in an order that depends on their content alone, and takes some of a large table.
- `space` says where a row lies. `plain` makes the space in which all columns count alike; `views` and `learning`
  make the one in which they count as much as they help.
- `scores` tries every k and vote weighting on one leave-one-out search, and `choose` keeps the best.
"""

from nearkin.tuning.choose import tune
from nearkin.tuning.plain import SCALES
from nearkin.tuning.settings import Settings
from nearkin.tuning.space import Space

__all__ = ["SCALES", "Settings", "Space", "tune"]
