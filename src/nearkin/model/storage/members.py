"""Arrays and columns as the members of a model file.

Neither form is compressed or states a size that is taken on trust, so reading takes memory in step with the file.
"""

import io
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nearkin.model.cell_types import STORED_TYPES, carrier, storable, type_name


def require(sound: Any, fault: str) -> None:
    if not sound:
        raise ValueError(fault)


def write_array(array: NDArray[Any]) -> bytes:
    data = io.BytesIO()
    np.lib.format.write_array(data, np.asarray(array, order="C"), version=(1, 0), allow_pickle=False)
    return data.getvalue()


def read_array(data: bytes) -> NDArray[Any]:
    """Read in place, where `np.load` would first allocate whatever size the header claims."""
    file = io.BytesIO(data)
    require(np.lib.format.read_magic(file) == (1, 0), "an array has the wrong version")
    shape, by_column, dtype = np.lib.format.read_array_header_1_0(file)
    require(dtype.kind in "biuf" and not by_column, "an array has the wrong type")
    require(math.prod(shape) * dtype.itemsize == len(data) - file.tell(), "an array has the wrong size")
    return np.frombuffer(data, dtype, offset=file.tell()).reshape(shape)


def write_columns(numbers: NDArray[Any], columns: Sequence[pl.Series]) -> tuple[bytes, list[list[Any]]]:
    """CSV with no header, each line led by one of `numbers`; and each column's type, as JSON-safe data."""
    columns = [storable(column) for column in columns]
    parts = [pl.Series(numbers), *(column.cast(carrier(column.dtype)) for column in columns)]
    data = io.BytesIO()
    pl.DataFrame({str(position): part for position, part in enumerate(parts)}).write_csv(data, include_header=False)
    return data.getvalue(), [_describe(column.dtype) for column in columns]


def read_columns(data: bytes, types: list[list[Any]]) -> tuple[NDArray[np.int64], list[pl.Series]]:
    """The reverse of `write_columns`."""
    require(
        all(len(arguments) == len(STORED_TYPES[name]) for name, *arguments in types), "a column has an unknown type"
    )
    dtypes = [getattr(pl, name)(*arguments) for name, *arguments in types]
    # Polars fills a short line with nulls, by which a few bytes could stand for any number of cells.
    require(data.count(b",") >= len(dtypes) * _count_lines(data), "a line is too short")
    schema = {f"column_{position}": pl.String for position in range(1 + len(dtypes))}
    numbers, *columns = pl.read_csv(io.BytesIO(data), has_header=False, schema=schema)
    require(not numbers.has_nulls(), "a line has no number")
    typed = [column.cast(carrier(dtype)).cast(dtype).alias("") for column, dtype in zip(columns, dtypes, strict=True)]
    return numbers.cast(pl.Int64).to_numpy(), typed


def _count_lines(data: bytes) -> int:
    """The line ends that are not inside a quoted cell."""
    characters = np.frombuffer(data, np.uint8)
    ends, quotes = np.flatnonzero(characters == ord("\n")), np.flatnonzero(characters == ord('"'))
    return int(np.count_nonzero(np.searchsorted(quotes, ends) % 2 == 0))


def _describe(dtype: pl.DataType) -> list[Any]:
    arguments = (getattr(dtype, attribute) for attribute in STORED_TYPES[type_name(dtype)])
    return [type_name(dtype), *(value.to_list() if isinstance(value, pl.Series) else value for value in arguments)]
