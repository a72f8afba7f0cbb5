"""Reading the first format, in which the settings were arrays laid end to end."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from nearkin.encode import Category, Features, Number, Space
from nearkin.model.members import read_array
from nearkin.tables import Plan
from nearkin.tuning import Classes, Dataset, Options, Settings


def read_records(header: Any, members: Mapping[str, bytes], plan: Plan) -> tuple[Options, Dataset, Settings]:
    arrays = {name.removesuffix(".npy"): read_array(data) for name, data in members.items() if name.endswith(".npy")}
    shapes, categorical = arrays["settings/shapes"], arrays["settings/categorical"]
    tables = np.split(arrays["settings/tables"], np.cumsum(shapes.prod(axis=1))[:-1])
    knots = np.split(arrays["settings/knots"], np.cumsum(shapes[~categorical, 1] - 1)[:-1])
    numbers = zip(arrays["settings/centers"], arrays["settings/spreads"], knots, strict=False)
    encoders = tuple(
        Category(table.reshape(shape)) if is_category else Number(*next(numbers), table.reshape(shape))
        for is_category, shape, table in zip(categorical, shapes, tables, strict=True)
    )
    space, chosen = Space(encoders, arrays["settings/column_weights"]), header["settings"]
    settings = Settings(**chosen | {"space": space, "accuracy_by_k": dict(chosen["accuracy_by_k"])})
    features = Features(arrays["features"], tuple(column.kind for column in plan.columns))
    data = Dataset(features, Classes(arrays["codes"], int(arrays["codes"].max()) + 1))
    return Options(**header["given"]), data, settings
