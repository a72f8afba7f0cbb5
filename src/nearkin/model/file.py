"""The model file: an uncompressed zip archive of JSON, NumPy arrays and Parquet tables, sealed with a checksum.

It holds no code and no search index. Everything is checked on the way in, and the index is built afresh.
"""

import hashlib
import io
import json
import math
import os
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nearkin.tables import Labels, Plan, Table, Training, atomic_write, limits
from nearkin.tuning import Settings
from nearkin.weighting import NAMES as WEIGHTINGS

if TYPE_CHECKING:
    from nearkin.model.model import Model

FORMAT = 1
MAX_BYTES = 32 << 30

_HEADER, _SEAL = "nearkin.json", "sha256.txt"
# A zip archive starts with 30 bytes about its first member, and then that member's name.
_NAME_AT = 30
# What the readers of zip, JSON, NumPy and Parquet data raise when it is not what it claims to be.
_DAMAGE = (
    *(ArithmeticError, AttributeError, EOFError, LookupError, RuntimeError, TypeError, ValueError),
    *(zipfile.BadZipFile, pl.exceptions.PolarsError, pl.exceptions.PanicException),
)


class _NewerFormatError(Exception):
    pass


def is_model_file(path: str | os.PathLike[str]) -> bool:
    """Whether a file is meant as a model, by its name or by how it starts."""
    path = Path(path).expanduser()
    return path.suffix.lower() == ".nkin" or (path.is_file() and _starts_as_model(path))


def write_model(model: "Model", path: str | os.PathLike[str]) -> None:
    settings, arrays = model.settings.to_data()
    header = {
        "format": FORMAT,
        "table": model.table.name,
        "notes": model.notes,
        "plan": model.plan.to_json(),
        "given": model.given,
        "settings": settings,
    }
    members = {
        _HEADER: json.dumps(header, default=np.generic.item).encode(),
        "rows.npy": _npy(model.table.rows.astype("<i8")),
        "codes.npy": _npy(model.codes.astype("<i8")),
        "features.npy": _npy(model.features),
        "classes.parquet": _parquet([model.classes]),
        "cells.parquet": _parquet([model.table.cells[name] for name in _kept_columns(model.plan)]),
        **{f"settings/{name}.npy": _npy(array) for name, array in arrays.items()},
    }
    members[_SEAL] = _checksum(members)
    with atomic_write(path) as file:
        with zipfile.ZipFile(file, "w") as archive:
            for name, data in members.items():
                archive.writestr(zipfile.ZipInfo(name), data)  # undated, so that a model always gives the same bytes
        limits.check("the model", sum(map(len, members.values())), MAX_BYTES, "bytes")


def read_model(path: str | os.PathLike[str], build: Callable[[Training, Settings, dict[str, Any]], "Model"]) -> "Model":
    file = Path(path).expanduser()
    limits.check(os.fspath(path), file.stat().st_size, MAX_BYTES, "bytes")
    if not _starts_as_model(file):
        raise ValueError(f"{path} is not a nearkin model file")
    try:
        members = _read_members(file)
        header = json.loads(members[_HEADER])
        if header["format"] > FORMAT:
            raise _NewerFormatError
        _require(header["format"] == FORMAT and members.pop(_SEAL) == _checksum(members), "its checksum is wrong")
        return build(_training(header, members), _settings(header, members), _given(header["given"]))
    except _NewerFormatError:
        raise ValueError(f"{path} was saved by a newer version of nearkin. Upgrade nearkin to open it.") from None
    except _DAMAGE as error:
        raise ValueError(f"{path} is damaged: it was cut short or changed after it was saved. Fit it again.") from error


def _starts_as_model(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(_NAME_AT + len(_HEADER))
    return start.startswith(b"PK") and start[_NAME_AT:] == _HEADER.encode()


def _read_members(path: Path) -> dict[str, bytes]:
    with zipfile.ZipFile(path) as archive:
        entries, size = archive.infolist(), path.stat().st_size
        # Neither compression nor overlapping members can make a small file take much memory.
        _require(all(entry.compress_type == zipfile.ZIP_STORED for entry in entries), "it is compressed")
        _require(all(0 <= entry.header_offset < size for entry in entries), "a member lies outside it")
        _require(sum(entry.compress_size for entry in entries) <= size, "its members are larger than it is")
        return {entry.filename: archive.read(entry) for entry in entries}


def _checksum(members: Mapping[str, bytes]) -> bytes:
    """The text that sha256sum prints for the members."""
    return "".join(f"{hashlib.sha256(data).hexdigest()}  {name}\n" for name, data in members.items()).encode()


def _training(header: dict[str, Any], members: Mapping[str, bytes]) -> Training:
    plan, name, notes = Plan.from_json(header["plan"]), header["table"], tuple(header["notes"])
    _require(all(isinstance(text, str) for text in (name, *notes)), "a note is not text")
    rows, codes, features = (_array(members[f"{part}.npy"]) for part in ("rows", "codes", "features"))
    _require(rows.dtype == codes.dtype == "<i8" and features.dtype == "<f8", "an array has the wrong type")
    _require(rows.shape == codes.shape == (len(features),), "the arrays differ in length")
    _require(features.shape[1:] == (len(plan.columns),) and not np.isinf(features).any(), "the features are wrong")
    _require(rows[0] >= 0 and (rows[1:] > rows[:-1]).all(), "the rows are out of order")
    for values, column in zip(features.T, plan.columns, strict=True):
        if column.categories:
            _require(np.isin(values[~np.isnan(values)], range(len(column.categories))).all(), "a category is unknown")
    used = np.unique(codes)
    _require(used[0] == 0 and used[-1] == len(used) - 1, "a class has no row")
    [classes] = _series(members["classes.parquet"], [""], len(used))
    _require(classes.drop_nulls().n_unique() == len(used) and not classes.dtype.is_nested(), "the classes are wrong")
    names = _kept_columns(plan)
    cells = pl.DataFrame(dict(zip(names, _series(members["cells.parquet"], names, len(rows)), strict=True)))
    table = Table(cells, rows, name, decimal=plan.decimal)
    return Training(table, plan, features, Labels(classes, codes), notes)


def _settings(header: dict[str, Any], members: Mapping[str, bytes]) -> Settings:
    arrays = {Path(name).stem: _array(data) for name, data in members.items() if name.startswith("settings/")}
    settings = Settings.from_data(header["settings"], arrays)
    _require(len(settings.space.column_weights) == len(header["plan"]["columns"]), "the settings are for other columns")
    _require(settings.weights in WEIGHTINGS, "the vote weighting is unknown")
    return settings


def _given(given: dict[str, Any]) -> dict[str, Any]:
    kinds = {"k": int | None, "metric": str | None, "weights": str | None, "scale": str | None, "plain": bool}
    _require(given.keys() == kinds.keys(), "the options are not those of fit")
    _require(all(isinstance(given[name], kind) for name, kind in kinds.items()), "an option has the wrong type")
    return given


def _kept_columns(plan: Plan) -> list[str]:
    """Only what `explain` shows. A column that was ignored or set aside stays out of the file."""
    return plan.names if plan.id is None or plan.id in plan.names else [*plan.names, plan.id]


def _npy(array: NDArray[Any]) -> bytes:
    data = io.BytesIO()
    np.lib.format.write_array(data, np.asarray(array, order="C"), version=(1, 0), allow_pickle=False)
    return data.getvalue()


def _array(data: bytes) -> NDArray[Any]:
    """Read in place, where `np.load` would first allocate whatever size the header claims."""
    file = io.BytesIO(data)
    _require(np.lib.format.read_magic(file) == (1, 0), "an array has the wrong version")
    shape, by_column, dtype = np.lib.format.read_array_header_1_0(file)
    _require(dtype.kind in "biuf" and not by_column, "an array has the wrong type")
    _require(math.prod(shape) * dtype.itemsize == len(data) - file.tell(), "an array has the wrong size")
    return np.frombuffer(data, dtype, offset=file.tell()).reshape(shape)


def _parquet(columns: list[pl.Series]) -> bytes:
    data = io.BytesIO()
    pl.DataFrame({str(position): column for position, column in enumerate(columns)}).write_parquet(data)
    return data.getvalue()


def _series(data: bytes, names: list[str], length: int) -> list[pl.Series]:
    stored = pl.scan_parquet(io.BytesIO(data))
    _require(len(stored.collect_schema()) == len(names), "a table has the wrong columns")
    frame = stored.head(length + 1).collect()
    _require(len(frame) == length, "a table has the wrong length")
    return [column.alias(name) for column, name in zip(frame, names, strict=True)]


def _require(sound: Any, fault: str) -> None:
    if not sound:
        raise ValueError(fault)
