"""Arrays in; k, metric, vote weighting and the space to search out."""

from nearkin.tuning.choose import tune
from nearkin.tuning.settings import Settings
from nearkin.tuning.space import SCALES, Space

__all__ = ["SCALES", "Settings", "Space", "tune"]
