"""What every layer runs on: threads, the compiler and its cache, and SIMD lanes. Only `jit` and `lanes` load Numba."""

import sys


def kernels_are_loaded() -> bool:
    """If so, one more costs a few milliseconds. The first costs a third of a second."""
    return "nearkin.runtime.jit" in sys.modules
