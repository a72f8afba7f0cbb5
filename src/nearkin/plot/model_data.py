"""A table model's training rows, as columns that can be drawn."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.encode import Features
from nearkin.encode.block import Block
from nearkin.model.core import Core
from nearkin.plot.data import PlotData, Variable, sample_rows
from nearkin.runtime.arrays import Floats
from nearkin.runtime.threads import spans

# Rows from which principal components are found, and that are projected at a time.
_COMPONENT_ROWS = 2000


class ModelData:
    """Numbers are drawn in their own units. A text or an embedding is drawn as two principal components."""

    def __init__(self, core: Core) -> None:
        self._core, self._features, self._written = core, core.data.features, core.plan.cells(core.table)
        self._directions, self._training_components = cache(self._principal_directions), cache(self._components)
        names, wide = core.plan.names, list(self._features.wide)
        self._column_count = len(names)
        # The column that each position comes from.
        self._columns = [*range(len(names)), *wide]
        self._across_date_line = [at for at in self._features.places.values() if _wraps(self._features.values[:, at])]
        self._names = [f"{name}, component 1" if at in wide else name for at, name in enumerate(names)]
        self._names += [f"{names[at]}, component 2" for at in wide]
        components = {*wide, *range(len(names), len(self._names))}
        target: NDArray[Any] = core.data.target.values
        classes = [] if core.classes is None else core.classes.to_list()
        dataset = PlotData(
            self._names,
            cache(self._variable),
            classes,
            target,
            core.plan.label,
            places=self._features.places,
            components=components,
        )
        self.dataset = dataset if classes else dataset.colored_by(target)

    def row(self, subject: Features) -> Floats:
        """One row's value at each position."""
        row = subject.values[0, self._columns]
        row[self._across_date_line] %= 360
        for second, column in enumerate(self._features.wide, self._column_count):
            row[[column, second]] = self._components(column, subject)[0]
        return row

    def _variable(self, position: int) -> Variable:
        at, name = self._columns[position], self._names[position]
        column, values = self._core.plan.columns[at], self._features.values[:, at]
        if at in self._features.wide:
            return Variable(name, self._training_components(at, self._features)[:, int(position != at)])
        if column.kind not in ("category", "boolean"):
            return Variable(name, values % 360 if at in self._across_date_line else values, dated=column.kind == "date")
        # The plan keeps categories in lower case, so take each one's spelling from the first row that has it.
        codes, firsts = np.unique(values, return_index=True)
        cells = self._written.to_series(at).gather(firsts).to_list()
        spellings = dict(zip(codes.tolist(), (str(cell).strip() for cell in cells), strict=True))
        # A category may have lost its last row in an update.
        unused = [""] * len(column.categories) or ["false", "true"]
        return Variable(name, values, [spellings.get(code, blank) for code, blank in enumerate(unused)])

    def _components(self, column: int, rows: Features) -> Floats:
        center, directions = self._directions(column)
        blocks = (self._coordinates(column, rows.take(span)) for span in spans(len(rows), _COMPONENT_ROWS))
        return np.vstack([(block - center) @ directions for block in blocks])

    def _principal_directions(self, column: int) -> tuple[Floats, Floats]:
        sample = self._coordinates(column, self._features.take(sample_rows(len(self._features), _COMPONENT_ROWS)))
        center, directions = sample.mean(axis=0), np.zeros((sample.shape[1], 2))
        found = np.linalg.svd(sample - center, full_matrices=False).Vh[:2]
        directions[:, : len(found)] = found.T
        return center, directions

    def _coordinates(self, column: int, rows: Features) -> Floats:
        """As the model compares them."""
        encoder = self._core.settings.space.encoders[column]
        assert isinstance(encoder, Block)
        coordinates = np.empty((encoder.width, len(rows)))
        encoder.transform(encoder.coordinates(rows, column), coordinates)
        return coordinates.T


def _wraps(longitudes: Floats) -> bool:
    """Whether places lie together only if longitude is counted from 0 to 360."""
    known = longitudes[~np.isnan(longitudes)]
    return bool(len(known)) and bool(np.ptp(known % 360) < np.ptp(known) / 2)
