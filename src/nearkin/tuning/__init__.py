"""A dataset in; k, metric, vote weighting and the space to search out.

`targets` knows what is predicted, and `splits` which rows are held out. `views` and `learning` make the space in which
columns count as much as they help. `choose` scores it against the plain ones, and keeps the best.
"""

from nearkin.tuning.choose import tune
from nearkin.tuning.dataset import Dataset
from nearkin.tuning.settings import Options, Settings
from nearkin.tuning.targets import Classes

__all__ = ["Classes", "Dataset", "Options", "Settings", "tune"]
