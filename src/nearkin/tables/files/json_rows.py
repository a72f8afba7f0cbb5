"""JSON Lines, and a JSON list of rows. A nested object's values become columns, named as in address.city."""

import io

import numpy as np
import polars as pl

from nearkin.tables import limits
from nearkin.tables.table import Table


def read_json(data: bytes, name: str) -> Table:
    data = data.removeprefix(b"\xef\xbb\xbf").strip()
    try:
        reader = pl.read_json if data.startswith(b"[") else pl.read_ndjson
        cells = reader(io.BytesIO(data), infer_schema_length=None)
        while nested := [column for column, dtype in cells.schema.items() if dtype == pl.Struct]:
            cells = cells.unnest(nested, separator=".")
    except pl.exceptions.PolarsError as error:
        cause = str(error).splitlines()[0]
        raise ValueError(f"{name} is neither a JSON list of rows nor one JSON row to a line: {cause}") from None
    limits.check_shape(name, *cells.shape)
    if len(cells) == 1 and data.startswith(b"{") and any(dtype == pl.List(pl.Struct) for dtype in cells.dtypes):
        raise ValueError(f"{name} has its rows inside a JSON object. Save the list of rows alone.")
    return Table(cells, np.arange(len(cells)), name)
