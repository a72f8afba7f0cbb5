"""Fill a table's missing cells, each column by a model of its own."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from nearkin.display.messages import counted, listed, quoted
from nearkin.display.numbers import format_number
from nearkin.display.pages import Grid, Heading, Page, Readable, brief, percent
from nearkin.encode import Features
from nearkin.fitted import Options
from nearkin.model.unlabeled.gap_model import SAMPLE_ROWS, GapModel, Standardized
from nearkin.model.unlabeled.rows import constant_columns, shuffled_rows, without_places
from nearkin.runtime.arrays import Flags, Floats, Ints
from nearkin.tables import Column, Table, Training
from nearkin.tables.filling import NumberStyle, fill_gaps, may_be_copied
from nearkin.tables.guesses import earlier_answers
from nearkin.tables.parsing.spellings import NO_QUANTITY, Spellings, as_text, is_comparable, is_text
from nearkin.tables.schema.finding import EMPTY
from nearkin.tables.table import column_of

# A column's model is tested on this share of its cells, up to this many, if it has at least so many.
_HIDDEN_SHARE, _MOST_HIDDEN, _FEWEST_TO_HIDE = 0.2, 100, 10
# It beats a guess if its gain on those is this many standard errors, which chance gives once in twenty times.
_CLEAR_GAIN = 1.65
# Decimals are counted after a small number's leading zeros.
_MOST_DECIMALS, _COLUMNS_SHOWN = 6, 6
# Rounding multiplies by a power of ten, which for a smaller number would overflow.
_SMALLEST = np.float64(1e-290)
# Codes are voted on as categories if each has this many rows on average. Fewer leave too little to vote on.
_ROWS_OF_A_CODE = 2
_SCORES = {
    "column": pl.String,
    "filled": pl.Int64,
    "error": pl.Float64,
    "guess_error": pl.Float64,
    "useful": pl.Boolean,
}
_CELLS = {"row": pl.Int64, "column": pl.String, "value": pl.String} | dict.fromkeys(
    ("confidence", "low", "high"), pl.Float64
)


@dataclass(frozen=True, eq=False, repr=False)
class Imputation(Readable):
    """A table with its gaps filled, and how that was done. It prints as a summary.

    Attributes
    ----------
    table : polars.DataFrame
    cells : polars.DataFrame
        A line for each filled cell: `row`, `column`, `value` as text, and a category's `confidence`, or a number's
        `low` and `high`, which hold the truth nine times in ten.
    scores : polars.DataFrame
        A line for each `column`: how many cells were `filled`; the `error` on cells that were hidden from the model, as
        a share that was wrong or a mean absolute error; the `guess_error` of its typical value; and whether it is
        `useful`.
    notes : tuple of str

    Examples
    --------
    >>> import nearkin
    >>> result = nearkin.impute("examples/penguins.csv", details=True)
    >>> len(result.cells), result.explain(8, "sex").columns[:3]
    (19, ['row', 'share', 'sex'])
    """

    filled: Table
    cells: pl.DataFrame
    scores: pl.DataFrame
    notes: tuple[str, ...]
    _source: Training
    _features: Features
    _models: dict[str, tuple[GapModel, Ints]] = field(default_factory=dict)
    """Each filled column's model, and the source's rows that it answers from."""

    @property
    def table(self) -> pl.DataFrame:
        return self.filled.cells

    def explain(self, row: int, column: str | int) -> pl.DataFrame:
        """The rows behind one filled cell, heaviest first: `row` in the source, `share` of the vote, and cells."""
        name, source = self.filled.find(column), self._source
        if self.cells.filter(pl.col("row") == row, pl.col("column") == name).is_empty():
            raise ValueError(f"that row's cell of {quoted(name)} was not filled in")
        model, known = self._models[name]
        voters = model.predictor.explain(model.inputs(self._features.take(self.filled.rows == row))).voters
        order = np.argsort(-voters.weights, kind="stable")
        rows, weights = source.table.take(known[voters.rows[order]]), model.predictor.settings.space.column_weights
        heaviest = [model.predictors[at] for at in np.argsort(-weights[: len(model.predictors)], kind="stable")]
        names = [source.plan.names[at] for at in (model.column, *heaviest) if not source.plan.columns[at].part_of]
        shown = {
            f"{name} (cell)" if name in ("row", "share") else name: rows.cells[name] for name in names[:_COLUMNS_SHOWN]
        }
        return pl.DataFrame({"row": rows.rows, "share": voters.weights[order] / voters.totals[0]} | shown)

    def page(self) -> Page:
        def error(name: str, value: float | None) -> str:
            column = self._source.plan.columns[self._models[name][0].column]
            if value is None or _is_class(column):
                return "-" if value is None else f"wrong in {percent(value)}"
            return f"off by {format_number(value, value)}" + " days" * (column.kind == "date" or column.duration)

        rows = [
            [brief(name), f"{count:,}", error(name, ours), error(name, guess)]
            for name, count, ours, guess, _ in self.scores.rows()
        ]
        grid = Grid(["column", "filled", "on cells that were hidden", "a guess of the typical value"], rows)
        return [Heading(f"Filled {counted(len(self.cells), 'cell')}."), *([grid] if rows else []), *self.notes]


def columns_to_copy(source: Training, new: Table | None) -> dict[str, list[str]]:
    """The constants and the codes, such as 02134, that have gaps, each under the option that lets it be filled."""
    table = source.table if new is None else new
    found = source.plan.locate(table)
    own = [column for column, _ in source.plan.with_companions]
    numbers = [column.name for column in own if column.kind == "number" and column.name in found]
    codes = [
        name
        for name in numbers
        if _has_leading_zeros(cells := column_of(source.table.cells, name))
        and _ROWS_OF_A_CODE * cells.n_unique() <= len(cells)
    ]
    options = {"use": constant_columns(source, table), "categories": codes}
    return {key: [name for name in names if _is_empty(table, found[name]).any()] for key, names in options.items()}


def impute(
    source: Training, new: Table | None, options: Options, leave_guesses: bool, vouched: Collection[str]
) -> Imputation:
    """Columns in `vouched` are the user's own, even if they look like those that `predict` adds."""
    plan, known = source.plan, without_places(Features.of(source), source.features)
    table = source.table if new is None else new
    features = known if new is None else without_places(Features.read(plan, new), plan.features(new))
    order, found = shuffled_rows(known), plan.locate(table)
    standardized = Standardized.fit(known.take(order[:SAMPLE_ROWS]))
    filled, cells, scores, models = plan.for_writing(table), [pl.DataFrame(schema=_CELLS)], [], {}
    # No label is named, but one that was filled in would be among the fullest columns.
    fullest = min(table.cells, key=lambda cells: (not is_comparable(cells.dtype), cells.null_count())).name
    added = earlier_answers(table, fullest, False, [found.get(name, name) for name in vouched]).columns
    for at, column in enumerate(plan.columns):
        if column.is_wide or column.part_of or column.name not in found or found[column.name] in added:
            continue
        name, values = found[column.name], known.values[:, at]
        if not len(gaps := np.flatnonzero(np.isnan(features.values[:, at]) & _is_empty(table, name))):
            continue
        is_donor = ~np.isnan(values) & (column.takes_estimates or may_be_copied(plan, known.values, at))
        if not len(present := order[is_donor[order]]):
            continue
        count = min(_MOST_HIDDEN, int(_HIDDEN_SHARE * len(present))) * (len(present) >= _FEWEST_TO_HIDE)
        hidden, taught = present[len(present) - count :], present[: len(present) - count]
        companions = [other for other, each in enumerate(plan.columns) if each.part_of == column.name]
        model = GapModel(known, at, standardized, taught, options, companions)
        *errors, is_useful = _test(model, _is_class(column), known.take(hidden), values[taught])
        model.learn(hidden)
        answers = model.predictor.answer(model.inputs(features.take(gaps)))
        answered = (answers.nearest < np.inf) & (is_useful or not leave_guesses)
        models[name] = model, present
        scores.append((name, answered.sum(), *errors, is_useful))
        if answered.any():
            gaps, predictions = gaps[answered], answers.prediction[answered]
            mark = (table.conventions or {}).get(column.name) or column.decimal or plan.decimal
            examples = column_of(source.table.cells, column.name)
            is_estimated = column.takes_estimates and np.ptp(values[present]) and not _has_leading_zeros(examples)
            number = replace(column, decimal=mark) if is_estimated else None
            if number:
                given = _rounded(predictions, values[present], examples, number)
            else:
                given = _nearest_cells(source, at, present, predictions)
            filled = fill_gaps(filled, name, gaps, given, number, examples, is_typed=source.table.separator is None)
            parts = {
                part: getattr(answers, part) if number or part == "confidence" else None for part in list(_CELLS)[3:]
            }
            written = {
                "row": table.rows[gaps],
                "column": name,
                "value": as_text(column_of(filled.cells, name).gather(gaps)),
            }
            cells.append(
                pl.DataFrame(
                    written | {part: None if each is None else each[answered] for part, each in parts.items()}, _CELLS
                )
            )
    left = [name for name in dict.fromkeys(found.values()) if name not in models and _is_empty(table, name).any()]
    reasons = {
        found[name]: f"{source.table.name} has no value there to learn from"
        for name, why in plan.set_aside.items()
        if why == EMPTY and name in found
    }
    reasons |= dict.fromkeys(added, "they show which labels are your own. To fill a column anyway, name it in --use")
    by_reason: dict[str, list[str]] = {}
    for name in left:
        reason = reasons.get(name, "only numbers, dates, booleans and categories that are compared are filled")
        by_reason.setdefault(reason, []).append(name)
    notes = [f"Left the gaps in {listed(names)}: {reason}." for reason, names in by_reason.items()]
    notes += [f"{table.name} has no missing cell, so it is unchanged."] * (not left and not scores)
    summary = pl.DataFrame(scores, _SCORES, orient="row")
    return Imputation(
        filled, pl.concat(cells).sort("row", maintain_order=True), summary, tuple(notes), source, features, models
    )


def _is_class(column: Column) -> bool:
    return column.kind in ("category", "boolean")


def _has_leading_zeros(cells: pl.Series) -> bool:
    """Whether whole numbers are written as codes are, so that only the column's own spellings will do."""
    return is_text(cells.dtype) and as_text(cells).str.contains(r"^\s*0[0-9]+\s*$").any()


def _is_empty(table: Table, name: str) -> Flags:
    """A stray word is missing to a model, but it is the user's cell, and so is a formula."""
    if not is_comparable((cells := column_of(table.cells, name)).dtype):
        return cells.is_null().to_numpy()
    if cells.dtype.is_numeric():
        return np.isnan(cells.cast(pl.Float64).to_numpy()) & ~table.formulas(name)
    spellings = Spellings(cells)
    return np.array([text in NO_QUANTITY for text in spellings.normalized], bool)[spellings.codes] & ~table.formulas(
        name
    )


def _test(model: GapModel, is_class: bool, hidden: Features, taught: Floats) -> tuple[float | None, float | None, bool]:
    """The mean error on hidden cells, that of guessing the commonest value or the median, and whether ours is less."""
    if not len(hidden):
        return None, None, False
    truth, ours = hidden.values[:, model.column], model.predictor.answer(model.inputs(hidden)).prediction
    guess = np.bincount(taught.astype(np.intp)).argmax() if is_class else np.median(taught)
    errors, guess_errors = ((each != truth) * 1.0 if is_class else np.abs(each - truth) for each in (ours, guess))
    gains = guess_errors - errors
    return errors.mean(), guess_errors.mean(), bool(gains.mean() > _CLEAR_GAIN * gains.std() / np.sqrt(len(gains)))


def _rounded(estimates: Floats, values: Floats, cells: pl.Series, column: Column) -> pl.Series:
    """To as many decimals as the column's numbers have, or failing that, as many significant digits."""

    def fewest_decimals(numbers: Floats) -> int | None:
        counts = range(_MOST_DECIMALS + 1 - int(np.log10(np.abs(numbers).max().clip(_SMALLEST, 1))))
        return next((count for count in counts if np.allclose(numbers.round(count), numbers, 1e-12, 0)), None)

    if cells.dtype == pl.Float32:  # its 0.1 was widened to 0.10000000149
        values = as_text(cells).cast(pl.Float64).drop_nulls().drop_nans().to_numpy()
    if not NumberStyle.of(column, cells).exponent and (decimals := fewest_decimals(values)) is not None:
        return pl.Series(estimates.round(decimals) + 0.0)
    sizes = np.abs(values).clip(_SMALLEST)
    decimals = fewest_decimals(sizes / 10 ** np.floor(np.log10(sizes)))
    return pl.Series([float(f"{each:.{_MOST_DECIMALS if decimals is None else decimals}e}") for each in estimates])


def _nearest_cells(source: Training, column: int, rows: Ints, wanted: Any) -> pl.Series:
    """For each category, date or code, a cell of the source that holds it, or that comes nearest."""
    values, firsts = np.unique(source.features[rows, column], return_index=True)
    nearest = np.interp(wanted, values, np.arange(len(values))).round().astype(np.intp)
    return column_of(source.table.cells, source.plan.names[column]).gather(rows[firsts[nearest]])
