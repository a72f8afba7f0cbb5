"""Compiled loops for large jobs. Importing this module loads Numba."""

from nearkin.runtime.arrays import Ints
from nearkin.runtime.jit import kernel


@kernel
def split_by_class(first: Ints, codes: Ints, links: Ints, latest: Ints, split: Ints, starts: Ints, heads: Ints) -> None:
    """Fill the last three arrays, as `ClassCopies` describes them. `links` and `latest` are scratch, full of -1."""
    for row in range(len(first) - 1, -1, -1):  # chain each point's rows, in row order
        if first[row] != row:
            links[row], links[first[row]] = links[first[row]], row
    count = 0
    for point in range(len(first)):
        starts[point], row = count, point if first[point] == point else -1
        while row >= 0:
            if latest[codes[row]] < starts[point]:
                latest[codes[row]], heads[count] = count, row
                count += 1
            split[row], row = heads[latest[codes[row]]], links[row]
    starts[len(first)] = count
