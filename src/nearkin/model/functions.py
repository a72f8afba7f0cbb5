"""The public functions that need no model."""

from typing import Any, Unpack

import polars as pl

from nearkin.fitted import Options
from nearkin.model.calls import known_keywords, public_call, read_other, warn
from nearkin.model.unlabeled.impute import Imputation, columns_to_copy
from nearkin.model.unlabeled.impute import impute as fill_gaps
from nearkin.model.unlabeled.outliers import OddRows
from nearkin.model.unlabeled.rows import constant_columns, named_columns, read_again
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
    """Find each row's nearest rows. No label is needed, and every column counts alike.

    Parameters
    ----------
    table : table
        As for `fit`.
    new : table, optional
        The rows to look for. Without it, those of `table`.
    k : int, default=5
    cells : bool, default=False
        Add both rows' compared cells, as `<column>` and `neighbor_<column>`.
    metric : {"euclidean", "manhattan", "chebyshev", "cosine"}, default="euclidean"
    scale : {"standard", "min-max", "robust", "none"}, default="standard"
    recall, threads, **reading
        As for `fit`, whose keywords for columns and files apply.

    Returns
    -------
    polars.DataFrame
        A line for each pair: `row`, `rank` from 1, `neighbor` and `distance`, then `id` and `neighbor_id` if an `id`
        is named.

    Examples
    --------
    >>> similar({"size": [1.0, 1.1, 5.0]}, k=1)["neighbor"].to_list()
    [1, 0, 1]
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
    """Show how `fit` would read each column. Nothing is tuned.

    Parameters
    ----------
    table, label, target, **reading
        As for `fit`. No label is needed.

    Returns
    -------
    polars.DataFrame
        `column`, `read_as`, an `example` as written, its `value` as read, and how many cells are `missing`.

    Examples
    --------
    >>> columns({"price": ["$950", "$1,200.50"]}).row(0)
    ('price', 'number ($)', '$1,200.50', '1200.5', 0)
    """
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
    """Fill the missing cells of every column of numbers, dates, booleans or categories.

    Parameters
    ----------
    table : table
        As for `fit`.
    new : table, optional
        One to fill from `table`, in place of that itself.
    leave_guesses : bool, default=False
        Leave the gaps in a column where the model does no better than guessing its typical value.
    details : bool, default=False
        Return an `Imputation`, which says what was filled, how surely, and from which rows.
    recall, threads, **reading
        As for `fit`, whose keywords for columns and files apply.

    Returns
    -------
    polars.DataFrame or Imputation
        The same table, in which no other cell has changed.

    Examples
    --------
    >>> impute("examples/penguins.csv")["sex"].unique().sort().to_list()
    ['female', 'male']
    """
    with public_call(threads):
        source = read_training(table, labeled=False, find_text=False, **known_keywords(reading, TableOptions))
        other = None if new is None else read_other(new, source.plan, file_options(reading))
        vouched = named_columns(source, reading)
        source, other = read_again(source, other, reading, find_text=False, **columns_to_copy(source, other))
        imputation: Imputation = fill_gaps(source, other, Options(recall=recall), leave_guesses, vouched)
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
    """Rank rows by how odd they are. No label is needed.

    Parameters
    ----------
    table : table
        As for `fit`.
    new : table, optional
        Rows to score against `table`, in place of its own.
    recall, threads, **reading
        As for `fit`, whose keywords for columns and files apply.

    Returns
    -------
    polars.DataFrame
        Every row, oddest first: `row`, `score`, `why`, and `id` if one is named. A usual row scores about 0.

    Examples
    --------
    >>> outliers({"weight": [70, 71, 72, 73, 74, 7200, 72.5]})["why"][0]
    'weight is 7200, where its nearest rows have 72.5 to 74'
    """
    if reading.get("same"):
        raise ValueError("outliers compares each row with all the others, so it takes no same=")
    with public_call(threads):
        source = read_training(table, labeled=False, **known_keywords(reading, TableOptions))
        other = None if new is None else read_other(new, source.plan, file_options(reading))
        if other is not None:
            source, other = read_again(source, other, reading, use=constant_columns(source, other))
        ranked = OddRows(source, recall).ranked(other)
    warn(source.notes)
    return ranked
