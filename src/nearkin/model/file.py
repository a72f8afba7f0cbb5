"""The model file: an uncompressed zip archive of JSON, CSV and NumPy arrays, sealed with a checksum.

It holds no code and no search index. Everything is checked on the way in, and the index is built afresh.
"""

import hashlib
import json
import os
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from nearkin.model.members import read_array, read_columns, require, write_array, write_columns
from nearkin.tables import Labels, Plan, Table, Training, atomic_write, limits
from nearkin.tuning import Settings

if TYPE_CHECKING:
    from nearkin.model.model import Model

FORMAT = 1
MAX_BYTES = 32 << 30

_HEADER, _SEAL = "nearkin.json", "sha256.txt"
# A zip archive starts with 30 bytes about its first member, and then that member's name.
_NAME_AT = 30


class _NewerFormatError(Exception):
    pass


def is_model_file(path: str | os.PathLike[str]) -> bool:
    """Whether a file is meant as a model, by its name or by how it starts."""
    path = Path(path).expanduser()
    return path.suffix.lower() == ".nkin" or (path.is_file() and _starts_as_model(path))


def write_model(model: "Model", path: str | os.PathLike[str]) -> None:
    settings, arrays = model.settings.to_data()
    cells, cell_types = write_columns(model.table.rows, [model.table.cells[name] for name in _kept_columns(model.plan)])
    classes, class_types = write_columns(np.arange(len(model.classes)), [model.classes])
    header = {
        "format": FORMAT,
        "table": model.table.name,
        "notes": model.notes,
        "plan": model.plan.to_json(),
        "given": model.given,
        "settings": settings,
        "types": {"cells": cell_types, "classes": class_types},
    }
    members = {
        _HEADER: json.dumps(header, default=np.generic.item).encode(),
        "cells.csv": cells,
        "classes.csv": classes,
        "codes.npy": write_array(model.codes.astype("<i8")),
        "features.npy": write_array(model.features.astype("<f8", copy=False)),
        **{f"settings/{name}.npy": write_array(array) for name, array in arrays.items()},
    }
    members[_SEAL] = _checksum(members)
    with atomic_write(path) as file, zipfile.ZipFile(file, "w") as archive:
        limits.check("the model", sum(map(len, members.values())), MAX_BYTES, "bytes")
        for name, data in members.items():
            archive.writestr(zipfile.ZipInfo(name), data)  # undated, so that a model always gives the same bytes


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
        require(header["format"] == FORMAT and members.pop(_SEAL) == _checksum(members), "its checksum is wrong")
        return build(_training(header, members), _settings(header, members), _given(header["given"]))
    except _NewerFormatError:
        raise ValueError(f"{path} was saved by a newer version of nearkin. Upgrade nearkin to open it.") from None
    except (OSError, MemoryError):
        raise
    except (Exception, pl.exceptions.PanicException) as error:  # each parser has its own ways to refuse
        raise ValueError(f"{path} is damaged: it was cut short or changed after it was saved. Fit it again.") from error


def _starts_as_model(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(_NAME_AT + len(_HEADER))
    return start.startswith(b"PK") and start[_NAME_AT:] == _HEADER.encode()


def _read_members(path: Path) -> dict[str, bytes]:
    with zipfile.ZipFile(path) as archive:
        entries, size = archive.infolist(), path.stat().st_size
        # Neither compression nor overlapping members can make a small file take much memory.
        require(all(entry.compress_type == zipfile.ZIP_STORED for entry in entries), "it is compressed")
        require(all(0 <= entry.header_offset < size for entry in entries), "a member lies outside it")
        require(sum(entry.compress_size for entry in entries) <= size, "its members are larger than it is")
        return {entry.filename: archive.read(entry) for entry in entries}


def _checksum(members: Mapping[str, bytes]) -> bytes:
    """The text that sha256sum prints for the members."""
    return "".join(f"{hashlib.sha256(data).hexdigest()}  {name}\n" for name, data in members.items()).encode()


def _training(header: dict[str, Any], members: Mapping[str, bytes]) -> Training:
    plan, name, notes = Plan.from_json(header["plan"]), header["table"], tuple(header["notes"])
    require(all(isinstance(text, str) for text in (name, *notes)), "a note is not text")
    rows, columns = read_columns(members["cells.csv"], header["types"]["cells"])
    numbers, [classes] = read_columns(members["classes.csv"], header["types"]["classes"])
    codes, features = read_array(members["codes.npy"]), read_array(members["features.npy"])
    require(codes.dtype == "<i8" and features.dtype == "<f8", "an array has the wrong type")
    require(rows.shape == codes.shape == (len(features),), "the arrays differ in length")
    require(features.shape[1:] == (len(plan.columns),) and not np.isinf(features).any(), "the features are wrong")
    require(rows[0] >= 0 and (rows[1:] > rows[:-1]).all(), "the rows are out of order")
    for values, column in zip(features.T, plan.columns, strict=True):
        if column.categories:
            require(np.isin(values[~np.isnan(values)], range(len(column.categories))).all(), "a category is unknown")
    require(np.array_equal(numbers, range(len(classes))), "the classes are out of order")
    require(np.array_equal(np.unique(codes), numbers), "the labels and the classes differ")
    require(len(set(classes.to_list()) - {None}) == len(classes), "a class is repeated or empty")
    cells = pl.DataFrame(dict(zip(_kept_columns(plan), columns, strict=True)))
    table = Table(cells, rows, name, decimal=plan.decimal)
    return Training(table, plan, features, Labels(classes, codes), notes)


def _settings(header: dict[str, Any], members: Mapping[str, bytes]) -> Settings:
    arrays = {Path(name).stem: read_array(data) for name, data in members.items() if name.startswith("settings/")}
    settings = Settings.from_data(header["settings"], arrays)
    require(len(settings.space.column_weights) == len(header["plan"]["columns"]), "the settings are for other columns")
    return settings


def _given(given: dict[str, Any]) -> dict[str, Any]:
    kinds = {"k": int | None, "metric": str | None, "weights": str | None, "scale": str | None, "plain": bool}
    require(given.keys() == kinds.keys(), "the options are not those of fit")
    require(all(isinstance(given[name], kind) for name, kind in kinds.items()), "an option has the wrong type")
    return given


def _kept_columns(plan: Plan) -> list[str]:
    """Only what `explain` shows. A column that was ignored or set aside stays out of the file."""
    return plan.names if plan.id is None or plan.id in plan.names else [*plan.names, plan.id]
