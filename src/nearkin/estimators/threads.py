"""From `n_jobs` to a number of threads, within the limits that joblib and threadpoolctl have set."""

import os

import numpy as np
from joblib.parallel import get_active_backend

from nearkin.runtime.threads import thread_count


def threads_for(n_jobs: int | None) -> int:
    """A positive `n_jobs` stands. None or -1 is every core that we may use, -2 all but one, and so on."""
    backend, configured = get_active_backend()
    if n_jobs is None:
        n_jobs = configured or -1
    if not isinstance(n_jobs, int | np.integer) or n_jobs == 0:
        raise ValueError(f"n_jobs must be None or a whole number other than 0, not {n_jobs!r}")
    if n_jobs > 0:
        return int(n_jobs)
    # joblib tells a worker process its share of the cores through OpenMP. A worker thread is told nothing.
    if backend.nesting_level and "OMP_NUM_THREADS" not in os.environ:
        return 1
    return max(1, thread_count() + 1 + int(n_jobs))
