"""Lists, arrays, frames and table models, all seen as columns of numbers with a class or a number for each row."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass, field, replace
from functools import cache
from numbers import Integral
from os import PathLike
from typing import Any, Self, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nearkin.plot.palette import COLORS, Bands
from nearkin.predict.labels import encode_labels
from nearkin.runtime.arrays import Floats, Ints
from nearkin.tables import find_name
from nearkin.tables.files.frames import from_memory, to_series
from nearkin.tables.schema.places import are_degrees, named_pairs

ColumnKey: TypeAlias = int | str
"""A position, from 0, or a name."""
NO_LABEL = -1
# Beyond this, the length of an axis or a step between its ticks could overflow.
_LARGEST = 1e300


@dataclass(frozen=True, eq=False)
class Variable:
    """One column. NaN is a missing value; a category is its position in `categories`; a date is days from 1970."""

    name: str
    values: Floats
    categories: Sequence[str] | None = None
    dated: bool = False


@dataclass(frozen=True, eq=False)
class PlotData:
    names: Sequence[str]
    variable: Callable[[int], Variable]
    """The column at a position. Only those that are drawn need converting."""
    classes: Sequence[Any]
    """Empty if there are no labels."""
    codes: Ints
    """Each row's position in `classes`, or NO_LABEL."""
    label: str | None = None
    numbers: Floats | None = None
    """Each row's target, if that is a number. The classes are then its `bands`."""
    bands: Bands | None = None
    places: Mapping[int, int] = field(default_factory=dict)
    """The position of each latitude's longitude."""
    components: Collection[int] = ()
    """The positions that hold a principal component of a text or an embedding. Each has two: its own, and one after
    all the columns."""

    @property
    def column_count(self) -> int:
        return len(self.names) - len(self.components) // 2

    def colored_by(self, numbers: Floats) -> Self:
        numbers = drawable(numbers)
        missing = np.isnan(numbers)
        if missing.all():
            raise ValueError("no row has a number to be colored by")
        bands = Bands.of(numbers[~missing])
        codes = np.where(missing, NO_LABEL, bands.codes(numbers))
        return replace(self, classes=bands.names, codes=codes, numbers=numbers, bands=bands)

    def position(self, column: ColumnKey) -> int:
        return _position(column, self.names)

    def target(self, row: int) -> Any:
        return self.classes[self.codes[row]] if self.numbers is None else self.numbers[row]

    def target_variable(self) -> Variable:
        """The labels or numbers as a column, to draw a lone column against."""
        if self.numbers is not None:
            return Variable(self.label or "value", self.numbers)
        values = np.where(self.codes == NO_LABEL, np.nan, self.codes)
        return Variable(self.label or "class", values, [str(label) for label in self.classes])


def read_dataset(data: Any, labels: Any, numeric: bool | None) -> PlotData:
    """`labels` has one for each row, or is the name of a column of `data`, or None.

    They are numbers if `numeric` says so or, where it is None, if they are many and not all whole.
    """
    names, columns = _columns(data)
    if not len(columns[0]):
        raise ValueError("the data has no rows")
    label = str(getattr(labels, "name", None) or "") or None
    if isinstance(labels, str):
        position = _position(labels, names)
        labels, label = columns[position], names[position]
    elif isinstance(labels, Iterator):
        labels = list(labels)
    elif getattr(labels, "shape", ())[1:] == (1,):
        labels = np.asarray(labels)[:, 0]
    if labels is not None and len(labels) != len(columns[0]):
        raise ValueError(f"there are {len(columns[0])} rows, but {len(labels)} labels")
    variable = cache(lambda position: _variable(names[position], columns[position]))
    places = _places(names, columns, variable)
    dataset = PlotData(names, variable, [], np.full(len(columns[0]), NO_LABEL), label, places=places)
    if labels is None:
        return dataset
    if numeric or (numeric is None and _are_measurements(labels)):
        target = _variable("", to_series(labels))
        if target.categories is not None or target.dated:
            raise ValueError("the target must hold numbers: give classes as labels")
        return dataset.colored_by(target.values)
    classes, codes = _encode(labels)
    return replace(dataset, classes=classes, codes=codes)


def _places(names: list[str], columns: list[pl.Series], variable: Callable[[int], Variable]) -> dict[int, int]:
    """The position of each latitude's longitude."""
    places = {}
    for pair in named_pairs(names):
        latitude, longitude = map(names.index, pair)
        are_numbers = columns[latitude].dtype.is_numeric() and columns[longitude].dtype.is_numeric()
        if are_numbers and are_degrees(variable(latitude).values, variable(longitude).values):
            places[latitude] = longitude
    return places


def fixed_rng() -> np.random.Generator:
    """The same random numbers every time. With a usual seed, they would echo data that was generated from it."""
    return np.random.default_rng(list(b"nearkin.plot"))


def sample_rows(count: int, most: int) -> Ints:
    """At most so many row numbers, in no order, and always the same ones."""
    return fixed_rng().choice(count, min(count, most), replace=False)


def _are_measurements(labels: Any) -> bool:
    values = to_series(labels).to_numpy() if isinstance(labels, Sequence) else np.asarray(labels)
    if values.dtype.kind != "f":
        return False
    values = values[np.isfinite(values)]
    return bool((values % 1).any()) and len(np.unique(values)) > len(COLORS)


def _columns(data: Any) -> tuple[list[str], list[pl.Series]]:
    if isinstance(data, str | PathLike):
        raise ValueError(
            "the data must be rows or a frame, not a path: read the file, or draw nearkin.fit(path, label)"
        )
    if hasattr(data, "toarray"):
        raise ValueError("the data is sparse: pass the columns to draw, as in X[:, [0, 1]].toarray()")
    if isinstance(data, Iterator):
        data = list(data)
    if isinstance(data, np.ndarray) and data.dtype.names:
        data = {name: data[name] for name in data.dtype.names}
    if isinstance(data, Sized) and not len(data):
        raise ValueError("the data has no rows")
    table = from_memory(data)
    # Elsewhere a flat list is one row. Here it is more likely a mistake than a figure of one point.
    if table.partial or (not table.named and len(table) == 1 and np.ndim(data) == 1):
        raise ValueError("the data must be a table of rows and columns")
    names = table.cells.columns if table.named else [f"column {position}" for position in range(table.cells.width)]
    return names, table.cells.get_columns()


def _position(column: ColumnKey, names: Sequence[str]) -> int:
    if isinstance(column, Integral) and -len(names) <= column < len(names):
        return int(column) % len(names)
    return names.index(find_name(column, names, "the data"))


def _variable(name: str, cells: pl.Series) -> Variable:
    if cells.dtype.is_numeric():
        return Variable(name, drawable(cells.cast(pl.Float64).to_numpy()))
    if cells.dtype in (pl.Date, pl.Datetime):
        return Variable(name, as_days(cells.to_numpy()), dated=True)
    if cells.dtype.is_nested():  # such as an embedding, which only a table model can lay out
        return Variable(name, np.full(len(cells), np.nan))
    distinct, codes = _encode(cells.to_numpy())
    return Variable(name, np.where(codes == NO_LABEL, np.nan, codes), [str(value) for value in distinct])


def drawable(numbers: NDArray[Any]) -> Floats:
    """Infinity, and whatever is too near it, counts as missing."""
    values = np.array(numbers, np.float64)
    values[np.abs(values) > _LARGEST] = np.nan
    return values


def as_days(moments: NDArray[Any]) -> Floats:
    return np.asarray((moments.astype("datetime64[ms]") - np.datetime64(0, "s")) / np.timedelta64(1, "D"))


def _encode(labels: Any) -> tuple[list[Any], Ints]:
    """As `encode_labels`, but a picture can show a row whose label is missing."""
    try:
        classes, codes = encode_labels(labels)
    except ValueError:
        if np.ndim(labels) != 1:
            raise
        cells = np.asarray(labels, object)
        # NaN is unequal to itself, and comparing pandas' NA gives NA.
        known = np.array([cell is not None and (cell == cell) is True for cell in cells.tolist()])
        codes = np.full(len(cells), NO_LABEL)
        classes, codes[known] = encode_labels(cells[known])
    return classes.tolist(), codes
