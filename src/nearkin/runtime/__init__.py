"""What every layer runs on: threads, the compiler and its cache, and SIMD lanes. Only `jit` and `lanes` load Numba."""

import sys


def kernels_are_loaded() -> bool:
    """Whether Numba is loaded. The first kernel costs a third of a second, and each later one a few milliseconds."""
    return "nearkin.runtime.jit" in sys.modules
