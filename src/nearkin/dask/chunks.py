"""From Dask arrays to chunks of whole rows, and from the answers for such chunks back to an array."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
from dask.base import is_dask_collection
from dask.core import flatten
from dask.delayed import Delayed, delayed
from numpy.typing import NDArray
from scipy.sparse import issparse

from nearkin.predict.labels import label_array
from nearkin.search import as_rows


class Chunk(NamedTuple):
    """Some rows of a Dask array. `start` and `size` are NaN where Dask does not know them."""

    start: Any
    size: Any
    rows: Delayed


def as_chunked_rows(data: Any, name: str) -> Any:
    """A Dask array whose chunks are whole rows."""
    if da.array_expr_enabled():  # such arrays cannot be turned into tasks, nor made from them
        raise RuntimeError('set Dask\'s experimental "array.query-planning" to False before dask.array is imported')
    if issparse(data):
        return da.from_array(data.tocsr(), chunks=-1, asarray=False)
    table = da.asarray(data if is_dask_collection(data) else as_rows(data, name))
    if table.ndim != 2:
        raise ValueError(f"{name} must be a table of rows and columns, but its shape is {table.shape}")
    return table.rechunk({1: -1})


def with_sizes(array: Any) -> Any:
    """The array with the sizes of its chunks known. One made from a frame or by a filter must be read for that."""
    return array.copy().compute_chunk_sizes() if math.isnan(array.shape[0]) else array


def aligned(rows: Any, values: Any, name: str, shape: tuple[int, ...] = ()) -> Any:
    """One value of this shape for each row, cut where the rows are."""
    column = with_sizes(da.asarray(values)) if is_dask_collection(values) else label_array(values)
    if column.shape != (rows.shape[0], *shape):
        raise ValueError(
            f"{name} must have one value for each of {rows.shape[0]} rows, but its shape is {column.shape}"
        )
    chunks = (rows.chunks[0], *shape)
    return da.asarray(column, chunks=chunks).rechunk(chunks)


def row_chunks(table: Any) -> list[Chunk]:
    sizes = table.chunks[0]
    starts = np.cumsum([0, *sizes[:-1]]).tolist()
    return [Chunk(*fields) for fields in zip(starts, sizes, table.to_delayed()[:, 0], strict=True)]


def stacked(answers: Sequence[tuple[Any, Delayed]], finish: Callable[[Any], Any], shape: Any, dtype: Any) -> da.Array:
    """One array from each chunk's size and answer, which `finish` turns into rows. `shape` is that of one row."""
    empty = np.empty((0, *shape), dtype)
    task = delayed(partial(_finish, finish, empty))
    pieces = [da.from_delayed(task(answer), (size, *shape), dtype) for size, answer in answers]
    whole = da.concatenate(pieces)
    return _Unfused(whole.dask, whole.name, whole.chunks, dtype)  # type: ignore[no-untyped-call]


class _Unfused(da.Array):
    """An array whose tasks Dask will not fuse. Fusing drops the annotation that places a search beside its shard."""

    @staticmethod
    def __dask_optimize__(graph: Any, keys: Any, **options: Any) -> Any:
        return graph.cull(set(flatten([keys])))


def _finish(finish: Callable[[Any], Any], empty: NDArray[Any], answer: Any) -> Any:
    return empty if answer is None else finish(answer)
