"""Rank rows by how odd they are, and say why.

A row has three measures, each in multiples of its usual spread among the table's rows, and its score is the largest:

- The mean distance to its nearest rows, which finds a lone outlier.
- That over the same for those rows, which finds one beside a tight cluster (as the local outlier factor does).
- The expected distance to the nearest of a few random rows, which finds outliers that come in a clump.

Copies count once among the nearest rows, and a missing cell is given its likeliest value, so neither makes a row odd.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from nearkin.display.numbers import short_number
from nearkin.display.pages import brief
from nearkin.encode import Features, Number, Space
from nearkin.encode.features import BLOCK_KINDS
from nearkin.encode.hashing import row_hashes
from nearkin.model.conditional_means import conditional_means, covariance_of
from nearkin.model.unlabeled.rows import plain_space, shuffled_rows
from nearkin.model.unlabeled.standardized import Standardized
from nearkin.runtime.arrays import Flags, Floats, Ints
from nearkin.runtime.threads import run_all, spans
from nearkin.search import Index, Metric
from nearkin.tables import UNSEEN, Table, Training
from nearkin.tables.notes import converted_words
from nearkin.tables.schema.column import Column
from nearkin.tables.schema.plan import Plan
from nearkin.tables.table import column_of

_NEAREST = 10
# The rows from which a blank cell is estimated.
_SCALED_ROWS = 2000
# The few random rows, and the sample over whose every such subset the expectation is taken.
_FEW, _SAMPLE = 8, 500
# The ratio is the noisiest measure, so it starts this far behind. Its divisor gains this share of the usual distance.
_RATIO_HANDICAP, _RATIO_FLOOR = 1, 0.1
# Most rows lie between these quantiles.
_MOST = (0.05, 0.95)
# With more standardized columns than this, solving for a gap would take too long, and it gets the median.
_MOST_SOLVED = 300
_BLOCK_CELLS = 1 << 20
# In a scale, a deviation is capped at this many times their upper quartile. Less would shrink honest long tails.
_WINSOR_LIMIT, _UPPER_QUARTILE = 5, 0.75
# A smaller share of the median is rounding error.
_ROUNDING = 1e-12
# A row that scores less is within the usual spread on every measure, so there is nothing to explain.
_USUAL_SCORE = 1
# Of two rows, each is as far from the other.
_FEWEST_ROWS = 3
# The columns of a row's measures, in the order of the list above.
_APART, _RATIO, _EXPECTED = range(3)


class OddRows:
    def __init__(self, training: Training, recall: float | None) -> None:
        self.training = training
        features = Features.of(training)
        if len(features) < _FEWEST_ROWS:
            raise ValueError(f"{training.table.name} needs at least {_FEWEST_ROWS} rows for one to be odd")
        self._quoted_as_read = _mixed_numbers(training.plan)
        self._constants = _constants(features)
        features = self._constants_as_categories(features)

        # What it takes to fill a row's gaps, and to place it.
        order = shuffled_rows(features)
        self._sample = features.take(order[:_SCALED_ROWS])
        self._standardized = Standardized.fit(_with_winsorized_numbers(self._sample))
        self._counts = [_counts(features.column(at)) for at in np.flatnonzero(features.categorical).tolist()]
        space, self.features = plain_space(self._without_gaps(features), "standard", "manhattan")
        self.space = _by_mean_deviation(space, self.features)
        self.points = self._points(self.features)
        self._random = self.points[order[:_SAMPLE]]

        # The nearest rows of each distinct row.
        _, firsts, self._copy_of = np.unique(row_hashes(self.features.values), return_index=True, return_inverse=True)
        self._distinct = np.resize(firsts, max(len(firsts), 2))  # where all rows are copies, one neighbors the other
        self._k = min(_NEAREST, len(self._distinct) // 2)
        self._index = Index(self.points[self._distinct], Metric.named("manhattan"), recall=recall)
        distances, self._near = self._index.neighbors(None, self._k)
        self._apart = distances.mean(axis=1)

        # The table's own measures, which say what is usual.
        self._own = self._measures(self.points, self._apart[self._copy_of], self._near[self._copy_of])
        self._centers = np.median(self._own, axis=0)
        self._spreads = np.array([_mean_deviation(measure) for measure in self._own.T])

    def ranked(self, new: Table | None) -> pl.DataFrame:
        """Every row of `new`, or else of the table, oddest first."""
        plan = self.training.plan
        if new is None:
            table = self.training.table
            values, points = self.training.features, self.points
            near = self._near[self._copy_of]
            measures = self._own
        else:
            table = new
            features = Features.read(plan, new)
            values = features.values
            points = self._points(self._without_gaps(self._constants_as_categories(features)))
            distances, near = self._index.neighbors(points, self._k)
            measures = self._measures(points, distances.mean(axis=1), near)
        standard = (measures - self._centers) / np.where(self._spreads > 0, self._spreads, 1)
        standard[:, _RATIO] -= _RATIO_HANDICAP
        scores = standard.max(axis=1)
        is_clump = standard[:, _EXPECTED] > 2 * standard[:, _APART].clip(0)

        why = np.full(len(table), "nothing stands out", object)
        odd = np.flatnonzero(scores >= _USUAL_SCORE)
        why[odd] = self._why(table.take(odd), values[odd], points[odd], self._distinct[near[odd]], is_clump[odd])
        why[np.isnan(values).all(axis=1)] = "it has no value to compare"
        columns = {"row": table.rows, "score": scores, "why": pl.Series(why.tolist(), dtype=pl.String)}
        if plan.id is not None and (name := plan.locate(table).get(plan.id)) is not None:
            columns["id"] = column_of(table.cells, name)
        return pl.DataFrame(columns)[np.argsort(-scores, kind="stable")]

    def _constants_as_categories(self, features: Features) -> Features:
        """A constant has no spread to measure by, so any other value is as odd as an unseen category."""
        is_constant = ~np.isnan(self._constants)
        codes = np.where(np.abs(features.values - self._constants) > 0, UNSEEN, 0)
        kinds = tuple(np.where(is_constant, "category", features.kinds).tolist())
        return replace(features, values=np.where(is_constant, codes, features.values), kinds=kinds)

    def _without_gaps(self, features: Features) -> Features:
        """A number gets its conditional mean. A category, or one of two values, gets the nearest rows' commonest."""
        standardized = self._standardized
        values = features.values.copy()
        if not (np.isnan(values).any() and len(standardized.owners)):
            return features
        rows, sample = standardized.table(features), standardized.table(self._sample)
        is_solved = len(standardized.owners) <= _MOST_SOLVED
        if is_solved:
            covariance = covariance_of(sample)
            rows = conditional_means(rows, covariance)[0]
            sample = conditional_means(sample, covariance)[0]
        rows, sample = np.nan_to_num(rows), np.nan_to_num(sample)
        for column in np.flatnonzero(np.isnan(values).any(axis=0)).tolist():
            own = standardized.owners == column
            gaps = np.isnan(values[:, column])
            known = self._sample.column(column)
            donors = np.flatnonzero(~np.isnan(known))
            if column in features.wide or not len(donors):
                continue
            if features.categorical[column] or len(np.unique(known[donors])) <= 2:
                index = Index(sample[donors] * ~own, Metric.named("manhattan"))
                near = index.neighbors(rows[gaps] * ~own, min(_NEAREST, len(donors)))[1]
                values[gaps, column] = _commonest(known[donors][near])
            elif is_solved:
                estimates = rows[np.ix_(gaps, own)] * standardized.spreads[own] + standardized.centers[own]
                values[gaps, column] = estimates[:, 0].round(9)
        return replace(features, values=values)

    def _points(self, features: Features) -> Floats:
        """The space's coordinates, and then for each column of categories how much rarer than usual the row's is."""
        rarities = []
        for column, counts in zip(np.flatnonzero(features.categorical), self._counts, strict=True):
            surprises = -np.log(np.append(counts.clip(0.5), 0.5) / counts.sum())  # the last is that of an unseen one
            excess = (surprises - np.average(surprises[:-1], weights=counts) - 1).clip(0)
            described = self.training.plan.columns[column]
            if described.part_of and described.kind == "category":  # a rare way to write a number makes no row odd
                excess[: len(described.categories) - len(described.words)] = 0
            codes = np.nan_to_num(features.values[:, column], nan=int(counts.argmax())).astype(np.intp)
            rarities.append(excess[codes])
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
        plan = self.training.plan
        worst = self._oddest_columns(values, points, near, is_clump)
        why = np.full(len(points), "no one cell stands out", object)
        own_cells = plan.cells(table)
        for at, in_clump in set(zip(worst.tolist(), is_clump.tolist(), strict=True)):
            column = plan.columns[at]
            rows = np.flatnonzero((worst == at) & (is_clump == in_clump) & ~np.isnan(values[:, at]))
            name = column.part_of or column.name
            if column.is_wide or column.longitude:
                subject = f"{name} and {column.longitude}" if column.longitude else name
                why[rows] = f"{brief(subject)}: unlike those of {'most rows' if in_clump else 'its nearest rows'}"
                continue
            others = np.tile(_quantile_rows(self.training.features[:, at]), (len(rows), 1)) if in_clump else near[rows]
            owns = _briefly(own_cells[name].gather(rows))
            if column.name in self._quoted_as_read:
                owns = list(map(_with_value, owns, _as_read(column, values[rows, at])))
            contrasts = self._contrasts(at, values[rows, at], others)
            for row, own, (count, theirs) in zip(rows.tolist(), owns, contrasts, strict=True):
                if count:
                    who = _who(count, others.shape[1], in_clump=in_clump)
                    why[row] = f"{brief(name)} is {own}, where {who} have {theirs}"
        return why.tolist()

    def _oddest_columns(self, values: Floats, points: Floats, near: Ints, is_clump: Flags) -> Ints:
        """Each row's filled column that is farthest from the median of the rows that it is compared with."""
        sources = np.append(self.space.sources, np.flatnonzero(self.features.categorical))
        ownership = np.eye(len(self.training.plan.columns))[sources]
        middle = np.median(self._random, axis=0)
        worst = np.empty(len(points), np.intp)
        for span in spans(len(points), 1 + _BLOCK_CELLS // (self._k * points.shape[1])):
            theirs = np.where(is_clump[span, None], middle, np.median(self.points[near[span]], axis=1))
            by_column = np.abs(points[span] - theirs) @ ownership
            worst[span] = np.where(np.isnan(values[span]), -1, by_column).argmax(axis=1)
        return worst

    def _contrasts(self, at: int, own: Floats, others: Ints) -> Iterator[tuple[int, str]]:
        """For each `own` value in a column: how many of its `others` contrast with it, and what those have."""
        column = self.training.plan.columns[at]
        theirs = self.training.features[others, at]
        quoted = _contrasting(own, theirs, column.kind in ("category", "boolean"))
        written = column_of(self.training.table.cells, column.part_of or column.name)
        each = np.arange(len(own))
        lowest = others[each, np.where(quoted, theirs, np.inf).argmin(axis=1)]
        highest = others[each, np.where(quoted, -theirs, np.inf).argmin(axis=1)]
        if column.name in self._quoted_as_read:
            lows, highs = (_as_read(column, self.training.features[rows, at]) for rows in (lowest, highest))
        else:
            lows, highs = (_briefly(written.gather(rows)) for rows in (lowest, highest))
        for count, low, high in zip(quoted.sum(axis=1).tolist(), lows, highs, strict=True):
            yield count, low if low == high else f"{low} to {high}"


def _who(count: int, total: int, *, in_clump: bool) -> str:
    """What to call `count` of the `total` rows that an odd one is compared with."""
    if in_clump:
        return "most rows" if 2 * count > total else "many rows"
    return "its nearest rows" if count == total else f"{count} of its {total} nearest rows"


def _constants(features: Features) -> Floats:
    """The only value of each column that has just one, and otherwise NaN."""
    lowest, highest = np.fmin.reduce(features.values), np.fmax.reduce(features.values)
    return np.where((lowest == highest) & ~np.isin(features.kinds, BLOCK_KINDS), lowest, np.nan)


def _with_winsorized_numbers(features: Features) -> Features:
    winsorized = np.column_stack([_winsorized(column) for column in features.values.T])
    return replace(features, values=np.where(features.categorical, features.values, winsorized))


def _briefly(cells: pl.Series) -> list[str]:
    listed = cells.to_list()
    texts = {cell: brief(cell) or "none" for cell in set(listed)}
    return [texts[cell] for cell in listed]


def _mixed_numbers(plan: Plan) -> set[str]:
    """The features whose cells cannot be read as a span: those that mix units, or hold more than one number."""
    mixed = set()
    for column, companions in plan.with_companions:
        if column.written_as == "number" and (companions or converted_words(column)):
            mixed |= {each.name for each in (column, *companions) if each.kind == "number" and not each.is_width}
    return mixed


def _as_read(column: Column, values: Floats) -> list[str]:
    return [column.with_unit(short_number(value)) for value in values.tolist()]


def _with_value(cell: str, value: str) -> str:
    """A cell, and what was read in it unless that is plain to see."""
    bare_cell, bare_value = (text.replace(",", "").replace(" ", "") for text in (cell, value))
    is_plain = bare_value.startswith(bare_cell) or bare_cell.startswith(bare_value)
    return cell if is_plain else f"{cell} ({value})"


def _quantile_rows(values: Floats) -> Ints:
    """A few rows that stand for most, at even steps through the sorted values."""
    ranks = np.linspace(*_MOST, _NEAREST) * np.count_nonzero(~np.isnan(values))
    return np.argsort(values, kind="stable")[ranks.astype(np.intp)]


def _contrasting(own: Floats, theirs: Floats, is_category: bool) -> Flags:
    """Which of `theirs`, shaped (row, other), to quote: the commonest other category, or the numbers on one side.

    So a row's `own` value is never within what is quoted. None is quoted if as many agree with it.
    """
    gaps = np.nan_to_num(theirs - own[:, None])
    if is_category:
        quoted = theirs == _commonest(np.where(gaps == 0, np.nan, theirs))[:, None]
    else:
        side = np.sign(gaps).sum(axis=1) + np.sign(gaps.sum(axis=1)) / 2  # of two equal sides, the farther
        quoted = gaps * np.sign(side)[:, None] > 0
    return quoted & (quoted.sum(axis=1) > (theirs == own[:, None]).sum(axis=1))[:, None]


def _commonest(values: Floats) -> Floats:
    """That of each row, or the first of those that tie."""
    occurrences = (values[:, :, None] == values[:, None]).sum(axis=2)
    return values[np.arange(len(values)), occurrences.argmax(axis=1)]


def _counts(codes: Floats) -> Ints:
    return np.bincount(codes[~np.isnan(codes)].astype(np.intp))


def _winsorized(values: Floats) -> Floats:
    """With any wild value, such as a sentinel of 999999, pulled in toward the median."""
    present = values[~np.isnan(values)]
    median = np.median(present) if len(present) else 0
    # Those at the median may be most of them, so they do not count.
    deviations = np.abs(present[~np.isclose(present, median, _ROUNDING, 0)] - median)
    limit = _WINSOR_LIMIT * np.quantile(deviations, _UPPER_QUARTILE, method="lower") if len(deviations) else 0
    return values.clip(median - limit, median + limit)


def _mean_deviation(values: Floats) -> float:
    """The mean distance of the winsorized values from their median, which a few outliers cannot inflate."""
    return float(np.nanmean(np.sort(np.abs(_winsorized(values) - np.nanmedian(values)))))


def _by_mean_deviation(space: Space, features: Features) -> Space:
    """With each number measured from its column's median, in mean deviations."""
    encoders = list(space.encoders)
    for at, encoder in enumerate(encoders):
        if isinstance(encoder, Number):
            values = features.column(at)
            center = float(np.nanmedian(values))
            spread = _mean_deviation(values) or 1
            encoders[at] = replace(encoder, center=center, spread=spread, table=np.zeros_like(encoder.table))
    return replace(space, encoders=tuple(encoders))
