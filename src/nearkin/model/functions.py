"""The public functions that need no model."""

from typing import Any, Unpack

import polars as pl

from nearkin.fitted import Options
from nearkin.model.calls import known_keywords, public_call, read_other, warn
from nearkin.model.unlabeled.impute import Imputation
from nearkin.model.unlabeled.impute import impute as fill_gaps
from nearkin.model.unlabeled.outliers import OddRows
from nearkin.model.unlabeled.similar_rows import SimilarRows
from nearkin.tables import TableOptions, file_options, overview, read_training


def similar(
    table: Any,
    new: Any = None,
    k: int = 5,
    *,
    cells: bool = False,
    metric: str | None = None,
    scale: str | None = None,
    recall: float | None = None,
    threads: int | None = None,
    **reading: Unpack[TableOptions],
) -> pl.DataFrame:
    """The k rows of `table` nearest to each row of `new`, or without it, to each of its own. No label is needed.

    There is a line for each pair: `row`, `rank` from 1, `neighbor` and `distance`, then `id` and `neighbor_id` if an
    `id` is named. Every column counts alike. The keywords are those of `fit`.
    """
    options = Options(metric=metric, scale=scale, recall=recall)
    with public_call(threads):
        among = SimilarRows.of_table(
            read_training(table, labeled=False, **known_keywords(reading, TableOptions)), options
        )
        pairs, notes = among.pairs(
            None if new is None else read_other(new, among.plan, file_options(reading)), k, cells
        )
    warn([*among.notes, *notes])
    return pairs


def columns(table: Any, label: Any = None, *, target: Any = None, **reading: Unpack[TableOptions]) -> pl.DataFrame:
    """How `fit` would read each column. Nothing is tuned."""
    with public_call(None):
        training = read_training(table, label, target=target, labeled=False, **known_keywords(reading, TableOptions))
    warn(training.notes)
    return overview(training)


def impute(
    table: Any,
    new: Any = None,
    *,
    leave_guesses: bool = False,
    details: bool = False,
    recall: float | None = None,
    threads: int | None = None,
    **reading: Unpack[TableOptions],
) -> Any:
    """Fill the missing cells."""
    with public_call(threads):
        source = read_training(table, labeled=False, find_text=False, **known_keywords(reading, TableOptions))
        other = None if new is None else read_other(new, source.plan, file_options(reading))
        imputation: Imputation = fill_gaps(source, other, Options(recall=recall), leave_guesses)
    warn([*source.table.notes, *imputation.notes])
    return imputation if details else imputation.table


def outliers(
    table: Any,
    new: Any = None,
    *,
    recall: float | None = None,
    threads: int | None = None,
    **reading: Unpack[TableOptions],
) -> pl.DataFrame:
    """Rank rows by how odd they are."""
    if reading.get("same"):
        raise ValueError("outliers compares each row with all the others, so it takes no same=")
    with public_call(threads):
        source = read_training(table, labeled=False, **known_keywords(reading, TableOptions))
        ranked = OddRows(source, recall).ranked(
            None if new is None else read_other(new, source.plan, file_options(reading))
        )
    warn(source.notes)
    return ranked
