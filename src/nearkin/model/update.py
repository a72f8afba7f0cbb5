"""Add, correct and remove training rows. Nothing is tuned again, so every other row stays where it was."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nearkin.data import Classes, Dataset, Numbers, Target
from nearkin.data.groups import groups_after_update
from nearkin.data.wild_targets import capped_additions
from nearkin.display.messages import counted, listed, quoted
from nearkin.encode import Category, Features, Number
from nearkin.encode.category import MOST_AXES, random_corners
from nearkin.encode.space import power_of
from nearkin.fitted import Settings
from nearkin.model.cell_types import as_text
from nearkin.model.pandas_frames import Origin
from nearkin.model.predictor import Predictor
from nearkin.model.state import State, kept_cells, left_out
from nearkin.runtime.arrays import Flags, Floats, Ints
from nearkin.tables import UNLABELED, Plan, Table, match_labels
from nearkin.tables.parsing.spellings import Spellings, plain, squeezed
from nearkin.tables.schema.forgetting import without_removed_text
from nearkin.tables.schema.labels import read_labels
from nearkin.tables.table import column_of

_WHOLE = re.compile(r"([-+]?[0-9]{1,40})(?:\.0*)?")


def update(
    state: State, add: Table | None, labels: Any, remove: list[Any], origin: Origin | None = None
) -> tuple[State, list[str]]:
    """The new state, and notes on the rows of `add` that it lacks.

    `labels` are theirs, if they have no column, and `origin` is the pandas frame that they came in, if any.
    """
    gone = _named(state, remove)
    notes: list[str] = []
    if add is None:
        no_rows = np.empty(0, np.intp)
        plan = state.plan
        added, labels = state.table.take(no_rows), state.labels(no_rows)
        nothing = state.data.take(no_rows)
        features, groups, times = nothing.features, nothing.groups, nothing.times
    else:
        add, labels, notes = _usable(state, add, labels)
        plan = _with_categories(state.plan, add)
        features, groups, times = Features.read(plan, add), plan.groups(add), plan.times(add)
        added = kept_cells(plan, add, features)
    replaced = _replaced(state, added, gone)
    kept = np.flatnonzero(~(gone | replaced))
    left = len(kept) + len(added)
    if left < state.settings.k:
        raise ValueError(f"that would leave {counted(left, 'row')}, and k is {state.settings.k}. Fit the table afresh.")

    classes, old_codes, target = _target(state, kept, labels, features)
    data = _dataset(state, kept, target, features, groups, times)
    settings = _forgetting(state.settings, state.data.features.take(gone | replaced), data.features)
    next_row = max(state.next_row, int(state.table.rows[-1]) + 1)
    table = _table(state, kept, added, next_row)
    origins = state.origin.with_rows(table.rows[len(kept) :], origin, added.rows) if state.origin else None

    new = counted(len(added) - replaced.sum(), "row")
    note = f"Added {new}, replaced {replaced.sum():,} and removed {gone.sum():,}, without tuning again."
    updated = replace(
        state,
        next_row=next_row + len(added),
        table=table,
        origin=origins.keeping(table.rows, []) if origins else None,
        plan=without_removed_text(plan, table.cells, data.features.values),
        classes=classes,
        notes=(note,),  # the earlier ones may quote a row that is now removed
        predictor=Predictor(data, _settings(settings, plan, target, old_codes)),
    )
    return updated, notes


def _dataset(
    state: State, kept: Ints, target: Target, features: Features, groups: Ints | None, times: Floats | None
) -> Dataset:
    """The `kept` rows, and then the new ones that have these `features`, `groups` and `times`. `target` is of both."""
    old = state.data.take(kept)
    learned, scores = state.predictor.as_learned(features)
    joined = old.features.join(learned)
    return Dataset(
        joined,
        target,
        groups_after_update(old.groups, groups, joined),
        _chained(old.times, times),
        _chained(old.guide_scores, scores),
    )


def _keys(ids: Iterable[Any], numeric: bool) -> list[str]:
    """Ids as text, in which 7, 7.0 and " 7" are the same, and so is 007 if they are `numeric`. A missing one is ""."""
    keys = (plain(str(cell)) if cell is not None and cell == cell else "" for cell in ids)
    if numeric:
        return [str(int(whole[1])) if (whole := _WHOLE.fullmatch(key)) else key for key in keys]
    return [squeezed(key) if key.endswith(".0") else key for key in keys]


def _named(state: State, remove: list[Any]) -> Flags:
    """Which rows the user means by these ids, or positions."""
    gone = np.zeros(len(state.table), bool)
    if not remove:
        return gone
    if state.plan.id is None:
        if odd := [row for row in remove if not isinstance(row, int | np.integer) or isinstance(row, bool)]:
            raise ValueError(f"the model has no id column, so name a row to remove by its number, not {quoted(odd[0])}")
        gone[state.positions(remove)] = True
        return gone
    ids = column_of(state.table.cells, state.plan.id)
    keys = _keys(ids, ids.dtype.is_numeric())
    wanted = _keys(remove, ids.dtype.is_numeric())
    known = set(keys) - {""}
    if unknown := [key for key in wanted if key not in known]:
        raise ValueError(f"the model has no row whose {state.plan.id} is {listed(unknown)}")
    return np.fromiter(map(set(wanted).__contains__, keys), bool, len(keys))


def _replaced(state: State, added: Table, gone: Flags) -> Flags:
    """The rows whose id comes again in the added ones."""
    if state.plan.id is None or not len(added):
        return np.zeros_like(gone)
    numeric = state.table.cells[state.plan.id].dtype.is_numeric()
    old, new = (_keys(column_of(table.cells, state.plan.id), numeric) for table in (state.table, added))
    coming = Counter(filter(None, new))
    replaced = np.fromiter(map(coming.__contains__, old), bool, len(old)) & ~gone
    _refuse_repeats(coming, added.name, state.plan.id, "Keep one.")
    going = Counter(old[row] for row in np.flatnonzero(replaced))
    _refuse_repeats(going, "the model", state.plan.id, "To replace them all, remove it too.")
    return replaced


def _refuse_repeats(rows_by_id: Counter[str], where: str, column: str, advice: str) -> None:
    for key, rows in rows_by_id.items():
        if rows > 1:
            raise ValueError(f"{where} has several rows whose {column} is {quoted(key)}. {advice}")


def _usable(state: State, add: Table, labels: Any) -> tuple[Table, pl.Series, list[str]]:
    """The rows that have a label and a value, their labels, and notes on the others."""
    plan = state.plan
    if plan.id is not None and plan.id not in plan.locate(add):
        raise ValueError(f"{add.name} has no column {quoted(plan.id)}, which a row needs to join the model")
    written = state.read_labels(add, labels)
    if state.classes is None:
        known = written.is_not_nan().to_numpy()
    elif labels is None:
        known = match_labels(written, state.classes) != UNLABELED
    else:
        known = read_labels(written, literal=True)[0].codes != UNLABELED
    filled = ~np.isnan(Features.read(plan, add).values).all(axis=1)
    notes = left_out({f"no {state.label_noun}": (~known).sum(), "no value to compare": (known & ~filled).sum()})
    usable = np.flatnonzero(known & filled)
    return add.take(usable), written.gather(usable), notes


def _target(
    state: State, kept: Ints, written: pl.Series, added: Features
) -> tuple[pl.Series | None, Ints | None, Target]:
    """The classes, the old code of each or -1, and the target of the kept rows and then the new ones."""
    old = state.data.target
    if isinstance(old, Numbers):
        return None, None, _numbers(state, old.take(kept), written.to_numpy(), added)
    assert state.classes is not None
    codes = match_labels(written, state.classes)
    # New classes are first numbered after the old. Then those that still have rows are sorted, and numbered afresh.
    fresh, _ = read_labels(written.gather(np.flatnonzero(codes < 0)), literal=True)
    codes[codes < 0] = old.count + fresh.codes
    codes = np.concatenate([old.values[kept], codes])
    present = np.flatnonzero(np.bincount(codes))
    labels, _ = read_labels(_joined(state.classes, fresh.classes).gather(present), literal=True)
    codes = labels.codes[np.searchsorted(present, codes)]
    old_codes = np.where(present < old.count, present, -1)[np.argsort(labels.codes)]
    weights = None
    if old.weights is not None:
        newcomers = len(codes) / len(present) / np.bincount(codes) if state.balanced else 1
        weights = np.where(old_codes < 0, newcomers, old.weights[old_codes])
    return labels.classes, old_codes, Classes(codes, len(present), weights)


def _numbers(state: State, kept: Numbers, new: Floats, added: Features) -> Numbers:
    """A wild number among the new ones is capped, as it would have been in fitting."""
    capped = capped_additions(state.data, added, new) if len(new) and not state.options.plain else None
    values = np.concatenate([kept.values, new])
    counted = np.concatenate([kept.counted, new if capped is None else capped])
    return Numbers(values, counted if (counted != values).any() else None)


def _chained(old: NDArray[Any] | None, new: NDArray[Any] | None) -> Any:
    return None if old is None or new is None else np.concatenate([old, new])


def _table(state: State, kept: Ints, added: Table, next_row: int) -> Table:
    old = state.table.take(kept)
    cells = {name: _joined(column_of(old.cells, name), column_of(added.cells, name)) for name in old.cells.columns}
    rows = np.concatenate([old.rows, next_row + np.arange(len(added))])
    return Table(pl.DataFrame(cells), rows, old.name)


def _joined(old: pl.Series, new: pl.Series) -> pl.Series:
    """In the old cells' type if that changes no value, or else as floats, or else as text."""
    if old.dtype == new.dtype or new.null_count() == len(new):
        return old.clone().append(new.cast(old.dtype))
    if old.dtype.is_numeric() and (new.dtype.is_numeric() or new.dtype == pl.String):
        # Through text, which unlike a float holds any whole number.
        texts = pl.Series([key or None for key in _keys(new, numeric=True)], dtype=pl.String)
        for dtype in (old.dtype, pl.Float64()):
            joined = old.cast(dtype).append(texts.cast(dtype, strict=False))
            if all(map(_is_same_number, joined, [*old, *texts])):
                return joined
    return as_text(old).append(as_text(new))


def _is_same_number(cast: Any, given: Any) -> bool:
    if cast is None or given is None:
        return cast is given
    if isinstance(given, str):
        return bool(cast == (int(given) if _WHOLE.fullmatch(given) else float(given)))
    return bool(cast == given or cast != cast)


def _forgetting(settings: Settings, removed: Features, kept: Features) -> Settings:
    """Without any number that only a removed row had."""
    encoders = list(settings.space.encoders)
    for at, encoder in enumerate(encoders):
        if isinstance(encoder, Number) and len(removed):
            remaining = kept.column(at)
            encoders[at] = encoder.forgetting(np.setdiff1d(removed.column(at), remaining), remaining)
    near = settings.for_near_copies and _forgetting(settings.for_near_copies, removed, kept)
    return replace(settings, space=replace(settings.space, encoders=tuple(encoders)), for_near_copies=near)


def _with_categories(plan: Plan, table: Table) -> Plan:
    """New categories come last, so that the old ones keep their codes."""
    unseen = plan.unseen(table, Features.read(plan, table).values)
    columns = list(plan.columns)
    for at, column in enumerate(columns):
        if column.kind == "category" and column.name in unseen:
            keys = set(filter(None, Spellings(pl.Series(unseen[column.name])).keys))
            columns[at] = replace(column, categories=(*column.categories, *sorted(keys)))
    return replace(plan, columns=tuple(columns))


def _settings(settings: Settings, plan: Plan, target: Target, old_codes: Ints | None) -> Settings:
    """With room for new categories, classes and numbers."""
    power = power_of(settings.metric)
    encoders = (
        _extended(encoder, len(column.categories), power) if isinstance(encoder, Category) else encoder
        for encoder, column in zip(settings.space.encoders, plan.columns, strict=True)
    )
    near = settings.for_near_copies and _settings(settings.for_near_copies, plan, target, old_codes)
    settings = replace(settings, space=replace(settings.space, encoders=tuple(encoders)), for_near_copies=near)
    if settings.intervals and isinstance(target, Numbers):
        return replace(settings, intervals=settings.intervals.allowing(target.counted.min()))
    # Old rates stay, so that other answers do, unless classes have come or gone.
    old = settings.base_rates
    if old is None or old_codes is None or np.array_equal(old_codes, np.arange(len(old))):
        return settings
    rates = old[old_codes]
    if np.ptp(old):
        rates = np.where(old_codes < 0, np.bincount(target.values) / len(target.values), rates)
    return replace(settings, base_rates=rates / rates.sum())


def _extended(encoder: Category, count: int, power: float) -> Category:
    """Each new category gets a point of its own, as far from that of the unseen as an old one typically is."""
    old = encoder.table[:, :-2]  # the last two places are those of a missing and an unseen cell
    new = count - old.shape[1]
    if new <= 0 or not encoder.width:
        return encoder
    size = np.median(np.linalg.norm(old - encoder.table[:, -1:], power, axis=0))
    if encoder.width + new <= 2 * MOST_AXES:
        offsets, width = np.eye(new), encoder.width + new
    else:
        offsets, width = random_corners(count, power)[:, count - new : count], max(encoder.width, MOST_AXES)
    table = np.pad(encoder.table, ((0, width - encoder.width), (0, 0)))
    points = table[:, [-1] * new]
    points[-len(offsets) :] += offsets * size / np.linalg.norm(offsets, power, axis=0)
    return Category(np.hstack([table[:, :-2], points, table[:, -2:]]))
