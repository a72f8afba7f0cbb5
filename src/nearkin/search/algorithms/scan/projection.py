"""Shorter rows that are no further apart than the codes: their coordinates on principal axes (PCA).

Let B be any matrix that lengthens no vector, so that M = I - B'B has a square root, and let r(x) = |sqrt(M) x|, whose
square is |x|**2 - |Bx|**2. Then

    |x - y|**2 = |B(x - y)|**2 + |sqrt(M)(x - y)|**2 >= |Bx - By|**2 + (r(x) - r(y))**2.

So (Bx, r(x)) serves, however poorly B was chosen. Here B is the codes of the axes, divided by their largest
singular value, so Bx is a product of integers and has no error to speak of.
"""

import numpy as np

from nearkin.runtime.arrays import Floats, Ints, Rows
from nearkin.runtime.jit import kernel
from nearkin.runtime.lanes import add_up, aligned, convert, load, store
from nearkin.search.algorithms.scan.panels import Panels, panels_of
from nearkin.search.algorithms.scan.quantize import SQUARE, STEP, Codes, empty_codes, no_scaling, padded, quantize
from nearkin.search.algorithms.scan.tile import PRODUCTS_SHAPE, TILE_QUERIES, TILE_ROWS, Packing, compare_panel
from nearkin.search.metrics import L2

# LAPACK finds an eigenvalue to within about its size times the matrix's order times 2**-53. This is far more.
_EIGENVALUE_MARGIN = 1 + 2.0**-30


def principal_axes(sample: Rows, count: int) -> Rows:
    """Nearly orthonormal, shaped (axis, column), and the one of most variance first.

    This is one round of subspace iteration. A second would rule out under a tenth more of the rows that are left.
    """
    axes = (sample[:count] @ sample.T) @ sample if count < sample.shape[1] else sample.T @ sample
    variances, turn = np.linalg.eigh(axes.astype(np.float64) @ axes.T)
    lengths = np.sqrt(np.maximum(variances, 1e-12 * variances[-1] + 1e-300))
    orthonormal: Rows = ((turn / lengths).T[::-1] @ axes).astype(np.float32)
    return orthonormal


def mixed(axes: Rows) -> Rows:
    """Other axes of the same space, which share its variance evenly and so need finer steps to code."""
    count = len(axes)
    cosines = np.cos(np.pi / count * np.outer(np.arange(count) + 0.5, np.arange(count) + 0.5)) * (2 / count) ** 0.5
    return cosines.astype(np.float32) @ axes


class Projection:
    """Turns codes into `width` coordinates: those along at most `width - 1` axes, and last the remainder r(x)."""

    def __init__(self, packing: Packing, axes: Rows, width: int) -> None:
        self.packing, self.width = packing, width
        axes = np.ascontiguousarray(axes[: width - 1])
        count, columns = axes.shape
        codes = empty_codes(packing, count, columns)
        quantize(packing, L2(), no_scaling(columns), axes, np.arange(count, dtype=np.uint32), codes)
        order = np.arange(padded(width, TILE_ROWS), dtype=np.uint32).clip(max=count - 1)
        self.panels = panels_of(packing, codes, order, columns)
        steps = codes.stats[:count, STEP]
        matrix = (codes.cells[:count] - float(packing.offset)) * steps[:, None]
        stretch = np.sqrt(np.linalg.eigvalsh(matrix @ matrix.T)[-1] * _EIGENVALUE_MARGIN) or 1.0
        self.scales = np.zeros(len(order))
        self.scales[:count] = steps / stretch

    def __call__(self, codes: Codes) -> Rows:
        out = np.empty((len(codes.cells), len(self.scales)), np.float32)
        tile = aligned((1, *PRODUCTS_SHAPE), np.int32)
        rest = np.empty(TILE_QUERIES)
        members = np.empty(TILE_QUERIES, np.uint32)
        _project(self.packing, self.panels, self.scales, codes, self.width - 1, out, tile, rest, members)
        return out[:, : self.width]


@kernel
def _project(
    packing: Packing,
    axes: Panels,
    scales: Floats,
    codes: Codes,
    last: int,
    out: Rows,
    tile: Ints,
    rest: Floats,
    members: Ints,
) -> None:
    for first in range(0, len(out), TILE_QUERIES):
        for member in range(TILE_QUERIES):
            members[member] = first + member
            rest[member] = codes.stats[first + member, SQUARE]
        for panel in range(len(axes.words)):
            compare_panel(packing, axes.words, axes.starts, panel, codes.words, members, tile, 0)
            for member in range(TILE_QUERIES):
                products = convert(load(tile, member * TILE_ROWS, TILE_ROWS), np.float64)
                values = products * load(scales, panel * TILE_ROWS, TILE_ROWS) * codes.stats[first + member, STEP]
                store(out, (first + member) * out.shape[1] + panel * TILE_ROWS, values)
                rest[member] -= add_up(values * values)
        for member in range(TILE_QUERIES):
            out[first + member, last] = np.sqrt(abs(rest[member]))
