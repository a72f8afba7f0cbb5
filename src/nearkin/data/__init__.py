"""A `Dataset` of features and `targets`, and which of its rows may be held out from which.

`order` shuffles rows by their content. `duplicates`, `near_copies` and `oversampling` find rows that give each other
away, and `splits` keeps those, and `groups`, on one side of a train-test split.
"""

from nearkin.data.dataset import Dataset
from nearkin.data.targets import Classes, Numbers, Target
