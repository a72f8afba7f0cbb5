"""Predict from training rows that no one machine holds. Needs the extra "dask".

Each chunk of training rows becomes a shard that stays on its worker. Every chunk of queries visits every shard, and
what they find is merged, a few shards at a time, into one vote. Dask does the scheduling, transport and recovery.
"""

from nearkin.dask.estimators import KNeighborsClassifier, KNeighborsRegressor

__all__ = ["KNeighborsClassifier", "KNeighborsRegressor"]
