"""A dataset in; everything that a table model needs besides its rows out.

`targets` knows what is predicted. `order`, `copies` and `splits` say which rows are held out. `blocks`, `views` and
`learning` make the space in which columns count as much as they help, and `boosting` fits a `guide`. `voting` and
`estimating` turn voters into answers. `trials` scores them, `choose` keeps the best, and `calibration` finishes it.
"""

from nearkin.tuning.choose import tune
from nearkin.tuning.dataset import Dataset
from nearkin.tuning.settings import Options, Settings
from nearkin.tuning.targets import Classes, Numbers

__all__ = ["Classes", "Dataset", "Numbers", "Options", "Settings", "tune"]
