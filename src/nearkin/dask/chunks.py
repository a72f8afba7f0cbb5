"""From Dask arrays to chunks of whole rows, and from the answers for such chunks back to an array."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from dask.base import is_dask_collection
from dask.core import flatten
from dask.delayed import Delayed, delayed
from numpy.typing import NDArray
from scipy.sparse import issparse

from nearkin.predict.labels import label_array
from nearkin.search import as_rows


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
    """An array made from a frame or by a filter does not know its length until it has been read."""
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


def row_chunks(table: Any) -> list[tuple[Any, Any, Delayed]]:
    """Each chunk's first row, size and contents. The first two are NaN where Dask does not know them."""
    starts = np.cumsum([0, *table.chunks[0][:-1]]).tolist()
    return list(zip(starts, table.chunks[0], table.to_delayed()[:, 0], strict=True))


def stacked(answers: Sequence[tuple[Any, Delayed]], finish: Callable[[Any], Any], shape: Any, dtype: Any) -> da.Array:
    """One array from each chunk's size and answer. `shape` is that of one query's part."""
    task = delayed(partial(_finish, finish, np.empty((0, *shape), dtype)))
    whole = da.concatenate([da.from_delayed(task(answer), (size, *shape), dtype) for size, answer in answers])
    return _Unfused(whole.dask, whole.name, whole.chunks, dtype)  # type: ignore[no-untyped-call]


class _Unfused(da.Array):
    """An array whose tasks Dask will not fuse, since fusing drops the wish that a search runs where its shard is."""

    @staticmethod
    def __dask_optimize__(graph: Any, keys: Any, **options: Any) -> Any:
        return graph.cull(set(flatten([keys])))


def _finish(finish: Callable[[Any], Any], empty: NDArray[Any], answer: Any) -> Any:
    return empty if answer is None else finish(answer)
