"""Shorter rows that are no further apart than the sketches: their coordinates on principal axes (PCA).

Let B be any matrix that lengthens no vector, so that M = I - B'B has a square root, and let r(x) = |sqrt(M) x|, whose
square is |x|**2 - |Bx|**2. Then

    |x - y|**2 = |B(x - y)|**2 + |sqrt(M)(x - y)|**2 >= |Bx - By|**2 + (r(x) - r(y))**2.

So (Bx, r(x)) serves, however poorly B was chosen. Here B is the sketches of the axes, divided by their largest
singular value, so Bx is a product of integers and has no error to speak of.
"""

import numpy as np

from nearkin.runtime.arrays import Floats, Ints, Rows
from nearkin.runtime.jit import kernel
from nearkin.runtime.lanes import add_up, aligned, convert, load, store
from nearkin.search.algorithms.scan.quantize import SQUARE, STEP, Sketches, empty_sketches, plain_frame, quantize
from nearkin.search.algorithms.scan.strips import Strips, strips_of
from nearkin.search.algorithms.scan.tile import PRODUCTS_SHAPE, TILE_QUERIES, TILE_ROWS, Packing, compare_strip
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
    """Other axes of the same space, which share its variance evenly and so need finer steps to sketch."""
    count = len(axes)
    cosines = np.cos(np.pi / count * np.outer(np.arange(count) + 0.5, np.arange(count) + 0.5)) * (2 / count) ** 0.5
    return cosines.astype(np.float32) @ axes


class Projection:
    """Gives `width` coordinates: along up to one fewer axes, and then r."""

    def __init__(self, packing: Packing, axes: Rows, width: int) -> None:
        self.packing, self.width, axes = packing, width, np.ascontiguousarray(axes[: width - 1])
        count, columns = axes.shape
        sketches = empty_sketches(packing, count, columns)
        quantize(packing, L2(), plain_frame(columns), axes, np.arange(count, dtype=np.uint32), sketches)
        order = np.arange(-(-width // TILE_ROWS) * TILE_ROWS, dtype=np.uint32).clip(max=count - 1)
        self.strips = strips_of(packing, sketches, order, columns)
        steps = sketches.facts[:count, STEP]
        matrix = (sketches.cells[:count] - float(packing.offset)) * steps[:, None]
        stretch = np.sqrt(np.linalg.eigvalsh(matrix @ matrix.T)[-1] * _EIGENVALUE_MARGIN) or 1.0
        self.scales = np.zeros(len(order))
        self.scales[:count] = steps / stretch

    def __call__(self, sketches: Sketches) -> Rows:
        out = np.empty((len(sketches.cells), len(self.scales)), np.float32)
        room = aligned((1, *PRODUCTS_SHAPE), np.int32), np.empty(TILE_QUERIES)
        _project(self.packing, self.strips, self.scales, sketches, self.width - 1, out, *room)
        return out[:, : self.width]


@kernel
def _project(
    packing: Packing, axes: Strips, scales: Floats, sketches: Sketches, last: int, out: Rows, tile: Ints, rest: Floats
) -> None:
    for first in range(0, len(out), TILE_QUERIES):
        for member in range(TILE_QUERIES):
            rest[member] = sketches.facts[first + member, SQUARE]
        for strip in range(len(axes.words)):
            compare_strip(packing, axes.words, axes.starts, strip, sketches.words, first, tile, 0)
            for member in range(TILE_QUERIES):
                products = convert(load(tile, member * TILE_ROWS, TILE_ROWS), np.float64)
                values = products * load(scales, strip * TILE_ROWS, TILE_ROWS) * sketches.facts[first + member, STEP]
                store(out, (first + member) * out.shape[1] + strip * TILE_ROWS, values)
                rest[member] -= add_up(values * values)
        for member in range(TILE_QUERIES):
            out[first + member, last] = np.sqrt(abs(rest[member]))
