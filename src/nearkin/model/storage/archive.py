"""The model file: an uncompressed zip archive of JSON, CSV and NumPy arrays, sealed with a checksum.

It holds no code and no search index. Everything is checked on the way in, and the index is built afresh.
"""

import hashlib
import json
import os
import zipfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from nearkin.data import Classes, Dataset
from nearkin.encode.features import parts_of
from nearkin.fitted import Options, Settings
from nearkin.model.predictor import Predictor
from nearkin.model.state import State, kept_columns
from nearkin.model.storage.codec import restore, store
from nearkin.model.storage.members import read_columns, require, write_columns
from nearkin.model.storage.migrations import upgrade
from nearkin.tables import Plan, Table, atomic_write, limits

FORMAT = 4
MAX_BYTES = 32 << 30

_HEADER, _SEAL = "nearkin.json", "sha256.txt"
_RECORDS = {"plan": Plan, "options": Options, "data": Dataset, "settings": Settings}
# A zip archive starts with 30 bytes about its first member, and then that member's name.
_NAME_AT = 30


class _NewerFormatError(Exception):
    pass


def is_model_file(path: str | os.PathLike[str]) -> bool:
    """Whether a file is meant as a model, by its name or by how it starts."""
    path = Path(path).expanduser()
    return path.suffix.lower() == ".nkin" or (path.is_file() and _starts_as_model(path))


def write_model(state: State, path: str | os.PathLike[str]) -> None:
    if callable(state.settings.weights):
        raise ValueError("a model file holds no code, so a model whose weights are a function cannot be saved")
    cells, cell_types = write_columns(state.table.rows, state.table.cells.get_columns())
    members, types = {_HEADER: b"", "cells.csv": cells}, {"cells": cell_types}
    if state.classes is not None:
        members["classes.csv"], types["classes"] = write_columns(np.arange(len(state.classes)), [state.classes])
    header = {
        "format": FORMAT,
        "table": state.table.name,
        "notes": state.stored_notes,
        "types": types,
        "balanced": state.balanced,
        "next_row": state.next_row,
        **{name: store(getattr(state, name), name, members) for name in _RECORDS},
    }
    members[_HEADER] = json.dumps(header, default=np.generic.item).encode()
    members[_SEAL] = _checksum(members)
    with atomic_write(path) as file, zipfile.ZipFile(file, "w") as archive:
        limits.check("the model", sum(map(len, members.values())), MAX_BYTES, "bytes")
        for name, data in members.items():
            archive.writestr(zipfile.ZipInfo(name), data)  # undated, so that a model always gives the same bytes


def read_model(path: str | os.PathLike[str]) -> State:
    file = Path(path).expanduser()
    limits.check(os.fspath(path), file.stat().st_size, MAX_BYTES, "bytes")
    if not _starts_as_model(file):
        raise ValueError(f"{path} is not a nearkin model file")
    try:
        members = _read_members(file)
        header = json.loads(members[_HEADER])
        if header["format"] > FORMAT:
            raise _NewerFormatError
        require(header["format"] in range(1, FORMAT + 1), "its format is unknown")
        require(members.pop(_SEAL) == _checksum(members), "its checksum is wrong")
        return _state(header, members)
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


def _state(header: dict[str, Any], members: dict[str, bytes]) -> State:
    upgrade(header, members)
    plan, options, data, settings = (restore(kind, header[part], part, members) for part, kind in _RECORDS.items())
    name, notes = header["table"], tuple(header["notes"])
    rows, columns = read_columns(members["cells.csv"], header["types"]["cells"])
    require(all(isinstance(text, str) for text in (name, *notes)), "a note is not text")
    require(len(rows) == len(data) and rows[0] >= 0 and (rows[1:] > rows[:-1]).all(), "the rows are out of order")
    require(data.features.kinds == tuple(column.kind for column in plan.columns), "the features are of other columns")
    data = replace(data, features=replace(data.features, parts=parts_of(plan)))  # which formats 1 to 3 lack
    require(settings.space.suits(data.features), "the settings are for other columns")
    for values, column in zip(data.features.values.T, plan.columns, strict=True):
        if column.categories:
            require(np.isin(values[~np.isnan(values)], range(len(column.categories))).all(), "a category is unknown")
    cells = pl.DataFrame(dict(zip(kept_columns(plan), columns, strict=True)))
    classes = _classes(header, members, data.target.count) if isinstance(data.target, Classes) else None
    require((classes is None and plan.label is not None) == (plan.target is not None), "the target is of another kind")
    require((plan.group is None, plan.time is None) == (data.groups is None, data.times is None), "a split is missing")
    balanced, next_row = header.get("balanced") is True, header.get("next_row", 0)
    require(type(next_row) is int and 0 <= next_row < 2**62, "the next row's number is wrong")
    return State(Table(cells, rows, name), plan, classes, notes, options, Predictor(data, settings), balanced, next_row)


def _classes(header: dict[str, Any], members: dict[str, bytes], count: int) -> pl.Series:
    numbers, [classes] = read_columns(members["classes.csv"], header["types"]["classes"])
    require(len(classes) == count and np.array_equal(numbers, range(count)), "the labels and the classes differ")
    require(classes.drop_nulls().n_unique() == count, "a class is repeated or empty")
    return classes
