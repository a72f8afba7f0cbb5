"""The layout of a guide's tables, which `trees` describes. The kernels that read and write them share it."""

BINS = 256
MISSING = BINS - 1
"""The bin of a missing cell."""
LEAF, INPUT, FIRST, WIDTH = range(4)
"""The parts of a split: the leaf that it divides, the input that it tests, and its span's first level and width."""
