"""What every layer runs on: threads, the compiler and its cache, and SIMD lanes. Only `jit` and `lanes` load Numba."""
