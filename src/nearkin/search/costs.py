"""The cost model by which an algorithm is chosen, in nanoseconds on one core. No answer depends on it.

The figures are for a processor with AVX-512. `benchmarks/run.py costs` prints what they predict beside what it
measures.
"""

import math

# NumPy: one gap between two cells, one call, and loading Numba with the kernels instead.
NUMPY_GAP, NUMPY_CALL, LOAD_KERNELS = 1.2, 1000, 3e8
# The least work that pays for one more thread.
THREAD = 2e5
# Taking one row into a query's k nearest so far.
COLLECT = 25
# One column of a panel of rows in float64, and one gap raised to an arbitrary power.
PANEL_COLUMN, POWER_GAP = 1.44, 10.0
# Fetching a byte from the core's own cache, and from beyond it, while walking a tree.
NEAR_BYTE, FAR_BYTE = 0.25, 1.0

# The sweep: turning a row and a cell into panels, once for a block of queries; and testing one pair against the bound.
SWEEP_ROW, SWEEP_CELL, SWEEP_PAIR = 1.5, 0.2, 0.03

# One word of one pair of rows of bits.
BIT_WORD = 0.3

# The tree: building it, for a row and for a cell; and how many times dearer that is when the rows overflow the cache.
TREE_ROW, TREE_CELL, TREE_UNCACHED = 15, 1.2, 3
# Visiting a node or a leaf, listing a neighbor, and a trial search of any size.
TREE_VISIT, TREE_NEIGHBOR, TREE_TRIAL = 25, 18, 5e5

# The scan: setting it up, and the further fixed cost of clusters.
SCAN_SETUP, CLUSTER_SETUP = 4e5, 1e6
# Quantizing a row, and each of its cells.
ENCODE_ROW, ENCODE_CELL = 30, 0.5
# Multiplying one column of two codes, for a vector one bit wide, by the name of the packing.
CODE_COLUMN = {"Bytes": 1.1, "NarrowBytes": 1.7, "Shorts": 2.4, "Gaps": 1.2}
# Testing one pair's product; and what a query costs whatever the rows.
SCAN_PAIR, SCAN_QUERY = 0.06, 500
# Comparing the full codes of a candidate, and each of their columns.
REFINE_ROW, REFINE_CELL = 10, 0.022
# The exact distance to a candidate, and each of its bytes, from the cache or from memory.
MEASURE_ROW, MEASURE_CACHED_BYTE, MEASURE_BYTE = 30, 0.05, 0.12
# Rows of up to this many bytes stay in the cache that cores share.
_CACHED_BYTES = 1 << 24
# In a graph that meets each pair once: the further test of a pair, and how many times dearer collecting is.
SYMMETRIC_PAIR, SYMMETRIC_COLLECT = 0.04, 4.5
# Assigning a row to a cluster, beyond its products; and a query's lower bound for one cluster, likewise.
ASSIGN_ROW, CLUSTER_BOUND = 40, 0.7
FEWEST_APPROXIMATED = 10_000
"""With fewer distinct rows, clusters would save too little, so the search is exact whatever recall is asked."""
# The approximate search: what a query costs whatever the rows; choosing among the clusters, for each beyond its
# product; and how many times dearer a row's product is than in the scan, since tiles are not all full.
PROBE_QUERY, PROBE_CLUSTER, PROBE_TILES = 2000, 0.5, 1.3
# Building its lists, for each cell; and calibrating it: a fixed part, and as much again as so many exact queries.
LIST_CELL, CALIBRATION_SETUP, CALIBRATION_QUERIES = 7, 1e8, 16_000
# Finding principal axes: a fixed part, a part for each sampled cell and axis, and one for each pair of axes.
AXES_SETUP, AXES_CELL, AXES_PAIR = 2e5, 0.125, 150


_spent_without_kernels = 0.0


def worth_loading_kernels(queries: int, rows: int, columns: int) -> bool:
    """True once a process's small jobs add up to the cost of loading, so it pays at most twice the least it could."""
    global _spent_without_kernels
    _spent_without_kernels += (columns + 4) * (queries * rows * NUMPY_GAP + 3 * NUMPY_CALL)
    return _spent_without_kernels > LOAD_KERNELS


def measuring(size: int, row_bytes: int) -> float:
    """For the exact distance to one of `size` rows."""
    return MEASURE_ROW + row_bytes * (MEASURE_CACHED_BYTE if size * row_bytes <= _CACHED_BYTES else MEASURE_BYTE)


def collecting(size: int, k: int) -> float:
    """For one query. Rows that come in no order are among the k nearest so far about k log(size / k) times."""
    return COLLECT * k * math.log(2 + size / k)
