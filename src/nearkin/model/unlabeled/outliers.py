"""Rank rows by how odd they are, and say why.

A row has three measures, each in multiples of its usual spread among the table's rows, and its score is the largest:

- The mean distance to its nearest rows, which finds a lone outlier.
- That over the same for those rows, which finds one beside a tight cluster (as the local outlier factor does).
- The expected distance to the nearest of a few random rows, which finds outliers that come in a clump.

Copies count once among the nearest rows, and a missing cell is given its likeliest value, so neither makes a row odd.
"""

from dataclasses import replace

import numpy as np
import polars as pl

from nearkin.display.pages import brief
from nearkin.encode import Features, Number, Space
from nearkin.encode.hashing import row_hashes
from nearkin.model.unlabeled.gap_model import SAMPLE_ROWS, Standardized, conditional_means, covariance_of
from nearkin.model.unlabeled.rows import plain_space, shuffled_rows
from nearkin.runtime.arrays import Flags, Floats, Ints
from nearkin.runtime.threads import run_all, spans
from nearkin.search import Index, Metric
from nearkin.tables import Table, Training
from nearkin.tables.table import column_of

_NEAREST = 10
# The few random rows, and the sample over whose every such subset the expectation is taken.
_FEW, _SAMPLE = 8, 500
# The ratio is the noisiest measure, so it starts this far behind. Its divisor gains this share of the usual distance.
_RATIO_HANDICAP, _RATIO_FLOOR = 1, 0.1
# Most rows lie between these quantiles.
_MOST = (0.05, 0.95)
# With more standardized columns than this, solving for a gap would take too long, and it gets the median.
_MOST_SOLVED = 300
_BLOCK_CELLS = 1 << 20


class OddRows:
    def __init__(self, training: Training, recall: float | None) -> None:
        self.training, features = training, Features.of(training)
        order = shuffled_rows(features)
        self._standardized = Standardized.fit(sample := features.take(order[:SAMPLE_ROWS]))
        self._sample, self._counts = (
            sample,
            [_counts(features.column(at)) for at in np.flatnonzero(features.categorical).tolist()],
        )
        features = self._without_gaps(features)
        space, features = plain_space(features, "standard", "manhattan")
        self.space, self.features = _by_mean_deviation(space, features), features
        self.points = self._points(features)
        _, firsts, self._copy_of = np.unique(row_hashes(features.values), return_index=True, return_inverse=True)
        if len(firsts) < 3:
            raise ValueError(f"{training.table.name} needs at least 3 different rows for one to be odd")
        self._distinct, self._k = firsts, min(_NEAREST, len(firsts) // 2)
        self._index = Index(self.points[firsts], Metric.named("manhattan"), recall=recall)
        self._random = self.points[order[:_SAMPLE]]
        distances, self._near = self._index.neighbors(None, self._k)
        self._apart = distances.mean(axis=1)
        self._own = self._measures(self.points, self._apart[self._copy_of], self._near[self._copy_of])
        self._centers = np.median(self._own, axis=0)
        self._spreads = np.sort(np.abs(self._own - self._centers), axis=0).mean(axis=0)

    def ranked(self, new: Table | None) -> pl.DataFrame:
        """Every row of `new`, or else of the table, oddest first."""
        plan, table = self.training.plan, self.training.table if new is None else new
        if new is None:
            values, points, near, measures = self.training.features, self.points, self._near[self._copy_of], self._own
        else:
            features = Features.read(plan, new)
            values, points = features.values, self._points(self._without_gaps(features))
            distances, near = self._index.neighbors(points, self._k)
            measures = self._measures(points, distances.mean(axis=1), near)
        standard = (measures - self._centers) / np.where(self._spreads > 0, self._spreads, 1)
        scores = (standard - [0, _RATIO_HANDICAP, 0]).max(axis=1)
        why = self._why(
            table, values, points, self._distinct[near], is_clump=standard[:, 2] > 2 * standard[:, 0].clip(0)
        )
        columns = {"row": table.rows, "score": scores, "why": pl.Series(why, dtype=pl.String)}
        if plan.id is not None and (name := plan.locate(table).get(plan.id)) is not None:
            columns["id"] = column_of(table.cells, name)
        return pl.DataFrame(columns)[np.argsort(-scores, kind="stable")]

    def _without_gaps(self, features: Features) -> Features:
        standardized, values = self._standardized, features.values.copy()
        parts = np.arange(len(standardized.owners))
        if np.isnan(values).any() and 0 < len(parts) <= _MOST_SOLVED:
            filled = conditional_means(
                standardized.table(features, parts), covariance_of(standardized.table(self._sample, parts))
            )[0]
            filled = filled * standardized.spreads + standardized.centers
            for column in np.unique(standardized.owners).tolist():
                own, gaps = standardized.owners == column, np.isnan(values[:, column])
                if features.categorical[column]:
                    values[gaps, column] = standardized.levels[own][filled[gaps][:, own].argmax(axis=1)]
                else:
                    values[gaps, column] = filled[gaps][:, own][:, 0].round(9)
        return replace(features, values=values)

    def _points(self, features: Features) -> Floats:
        """The space's coordinates, and then for each column of categories how much rarer than usual the row's is."""
        rarities = []
        for column, counts in zip(np.flatnonzero(features.categorical), self._counts, strict=True):
            surprises = -np.log(np.append(counts.clip(0.5), 0.5) / counts.sum())  # the last is that of an unseen one
            excess = (surprises - np.average(surprises[:-1], weights=counts) - 1).clip(0)
            rarities.append(excess[np.nan_to_num(features.values[:, column], nan=int(counts.argmax())).astype(np.intp)])
        return np.column_stack([self.space.transform(features), *rarities])

    def _measures(self, points: Floats, apart: Floats, near: Ints) -> Floats:
        from scipy.spatial.distance import cdist

        # The chance that each sampled row, by rank, is the nearest of a few. The first may be the row itself.
        chances = (1 - np.arange(len(self._random) - 1) / (len(self._random) - 1)) ** (_FEW - 1)
        expected = np.empty(len(points))

        def measure(span: slice) -> None:
            distances = np.sort(cdist(points[span], self._random, "cityblock"), axis=1)[:, 1:]
            expected[span] = np.einsum("rs,s->r", distances, chances / chances.sum())

        run_all(measure, spans(len(points), _BLOCK_CELLS // _SAMPLE))
        usual = self._apart[near].mean(axis=1) + _RATIO_FLOOR * np.median(self._apart)
        return np.column_stack([apart, apart / np.where(usual > 0, usual, 1), expected])

    def _why(self, table: Table, values: Floats, points: Floats, near: Ints, is_clump: Flags) -> list[str]:
        """The cell that is farthest from those of a row's nearest rows or, in a clump, from those of all rows."""
        plan, known = self.training.plan, self.training.features
        sources = np.append(self.space.sources, np.flatnonzero(self.features.categorical))
        ownership, middle = np.eye(len(plan.columns))[sources], np.median(self._random, axis=0)
        worst = np.empty(len(points), np.intp)
        for span in spans(len(points), 1 + _BLOCK_CELLS // (self._k * points.shape[1])):
            theirs = np.where(is_clump[span, None], middle, np.median(self.points[near[span]], axis=1))
            worst[span] = np.where(np.isnan(values[span]), -1, np.abs(points[span] - theirs) @ ownership).argmax(axis=1)
        why, own_cells = [""] * len(points), plan.cells(table)
        for at in np.unique(worst).tolist():
            column, rows = plan.columns[at], np.flatnonzero(worst == at)
            name, written = (
                column.part_of or column.name,
                column_of(self.training.table.cells, column.part_of or column.name),
            )
            if column.is_wide or column.longitude:
                subject = f"{name} and {column.longitude}" if column.longitude else name
                texts = [
                    f"{brief(subject)}: unlike those of {'most rows' if clump else 'any other row'}"
                    for clump in is_clump[rows]
                ]
            else:
                ends = _ends(known[:, at], near[rows], is_clump[rows], column.kind in ("category", "boolean"))
                cells = (own_cells[name].gather(rows), written.gather(ends[:, 0]), written.gather(ends[:, 1]))
                owns, lows, highs = map(_briefly, cells)
                usual = (low if low == high else f"{low} to {high}" for low, high in zip(lows, highs, strict=True))
                texts = [
                    f"{brief(name)} is {own}, where {'most rows' if clump else 'its nearest rows'} have {theirs}"
                    for clump, own, theirs in zip(is_clump[rows], owns, usual, strict=True)
                ]
            for row, text in zip(rows.tolist(), texts, strict=True):
                why[row] = "it has no value to compare" if np.isnan(values[row, at]) else text
        return why


def _briefly(cells: pl.Series) -> list[str]:
    listed = cells.to_list()
    texts = {cell: brief(cell) or "none" for cell in set(listed)}
    return [texts[cell] for cell in listed]


def _ends(values: Floats, near: Ints, is_clump: Flags, is_category: bool) -> Ints:
    """Shaped (row, 2): rows that hold the lowest and the highest of the usual values, or twice the commonest."""
    present, theirs, each = np.flatnonzero(~np.isnan(values)), values[near], np.arange(len(near))[:, None]
    if is_category:
        usual = present[(values[present] == _counts(values).argmax()).argmax()].repeat(2)
        local = near[each, (theirs[:, :, None] == theirs[:, None]).sum(axis=2).argmax(axis=1)[:, None].repeat(2, 1)]
    else:
        usual = present[np.argsort(values[present], kind="stable")[np.multiply(_MOST, len(present)).astype(int)]]
        local = near[
            each, np.column_stack([np.nan_to_num(sign * theirs, nan=np.inf).argmin(axis=1) for sign in (1, -1)])
        ]
    return np.where(is_clump[:, None], usual, local)


def _counts(codes: Floats) -> Ints:
    return np.bincount(codes[~np.isnan(codes)].astype(np.intp))


def _by_mean_deviation(space: Space, features: Features) -> Space:
    """With numbers scaled by their mean distance from the median, which outliers inflate less than a variance."""
    encoders = list(space.encoders)
    for at, encoder in enumerate(encoders):
        if isinstance(encoder, Number):
            standard = (np.sort(features.column(at)) - encoder.center) / encoder.spread
            deviation = float(np.nanmean(np.abs(standard - np.nanmedian(standard)))) or 1
            encoders[at] = replace(encoder, spread=encoder.spread * deviation, table=encoder.table / deviation)
    return replace(space, encoders=tuple(encoders))
