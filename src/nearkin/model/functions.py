"""The public functions that need no model."""

from dataclasses import replace
from typing import Any, Unpack

from nearkin.fitted import Options
from nearkin.model.calls import known_keywords, public_call, read_other, warn
from nearkin.model.model import fit
from nearkin.model.pandas_frames import Frame, Origin, as_given, is_pandas_frame, to_pandas
from nearkin.model.unlabeled.impute import columns_to_use, counters
from nearkin.model.unlabeled.impute import impute as fill_gaps
from nearkin.model.unlabeled.outliers import OddRows
from nearkin.model.unlabeled.rows import constant_columns, named_columns, read_again
from nearkin.model.unlabeled.similar_rows import SimilarRows
from nearkin.tables import ColumnOptions, TableOptions, file_options, overview, read_training


def similar(
    table: Any,
    new: Any = None,
    k: int = 5,
    *,
    label: Any = None,
    target: Any = None,
    cells: bool = False,
    metric: str | None = None,
    scale: str | None = None,
    recall: float | None = None,
    threads: int | None = None,
    **reading: Unpack[TableOptions],
) -> Frame:
    """Find each row's nearest rows. With no label, every column counts alike.

    Parameters
    ----------
    table : table
        As for `fit`.
    new : table, optional
        The rows to look for. Without it, those of `table`.
    k : int, default=5
    label, target : optional
        With one of these, the distance is the one that `fit` learns, and each neighbor's class or number is given.
    cells : bool, default=False
        Add both rows' compared cells, as `<column>` and `neighbor_<column>`.
    metric : {"euclidean", "manhattan", "chebyshev", "cosine"}, default="euclidean"
    scale : {"standard", "min-max", "robust", "none"}, default="standard"
    recall, threads, **reading
        As for `fit`, whose keywords for columns and files apply.

    Returns
    -------
    DataFrame
        A line for each pair: `row`, `rank` from 1, `neighbor` and `distance`, then `id` and `neighbor_id` if an `id`
        is named. From pandas, the index has the row's label, and `neighbor_index` the neighbor's if that is not its
        number.

    Examples
    --------
    >>> similar({"size": [1.0, 1.1, 5.0]}, k=1)["neighbor"].to_list()
    [1, 0, 1]
    """
    if label is not None or target is not None:
        model = fit(table, label, target=target, metric=metric, scale=scale, recall=recall, threads=threads, **reading)
        return model.similar(new, k, cells=cells, **file_options(reading))
    options = Options(metric=metric, scale=scale, recall=recall)
    with public_call(threads):
        training = read_training(table, labeled=False, **known_keywords(reading, TableOptions))
        among = SimilarRows.of_table(training, options, Origin.of(table))
        other = None if new is None else read_other(new, among.plan, file_options(reading))
        pairs, notes = among.pairs(other, k, cells)
    warn([*among.notes, *notes])
    return among.as_given(pairs, new)


def columns(
    table: Any,
    label: Any = None,
    *,
    target: Any = None,
    group: str | int | None = None,
    time: str | int | None = None,
    **reading: Unpack[TableOptions],
) -> Frame:
    """Show how `fit` would read each column. Nothing is tuned.

    Parameters
    ----------
    table, label, target, group, time, **reading
        As for `fit`. No label is needed.

    Returns
    -------
    DataFrame
        `column`, `read_as`, an `example` as written, its `value` as read, and how many cells are `missing`.

    Examples
    --------
    >>> columns({"price": ["$950", "$1,200.50"]}).row(0)
    ('price', 'number ($)', '$1,200.50', '1200.5', 0)
    """
    with public_call(None):
        training = read_training(
            table, label, target=target, group=group, time=time, labeled=False, **known_keywords(reading, TableOptions)
        )
    warn(training.notes)
    return to_pandas(overview(training)) if is_pandas_frame(table) else overview(training)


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
    DataFrame or Imputation
        The same table, in which no other cell has changed.

    Examples
    --------
    >>> impute("examples/penguins.csv")["sex"].unique().sort().to_list()
    ['female', 'male']
    """
    with public_call(threads):
        source = read_training(table, labeled=False, **known_keywords(reading, TableOptions))
        other = None if new is None else read_other(new, source.plan, file_options(reading))
        vouched = named_columns(source, reading)
        ids = counters(source)
        source, other = read_again(source, other, reading, columns_to_use(source, other))
        imputation = fill_gaps(
            source, other, Options(recall=recall), leave_guesses=leave_guesses, vouched=vouched, ids=ids
        )
    given = table if new is None else new
    imputation = replace(imputation, _given=given if is_pandas_frame(given) else None, _source_origin=Origin.of(table))
    warn([*source.table.notes, *imputation.notes])
    return imputation if details else imputation.table


def outliers(
    table: Any,
    new: Any = None,
    *,
    recall: float | None = None,
    threads: int | None = None,
    **reading: Unpack[ColumnOptions],
) -> Frame:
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
    DataFrame
        Every row, oddest first: `row`, `score`, `why`, and `id` if one is named. A usual row scores about 0.

    Examples
    --------
    >>> outliers({"weight": [70, 71, 72, 73, 74, 7200, 72.5]})["why"][0]
    'weight is 7200, where its nearest rows have 72.5 to 74'
    """
    if "same" in reading:
        raise ValueError("outliers compares each row with all the others, so it takes no same=")
    with public_call(threads):
        source = read_training(table, labeled=False, **known_keywords(reading, TableOptions))
        other = None if new is None else read_other(new, source.plan, file_options(reading))
        if other is not None:
            source, other = read_again(source, other, reading, constant_columns(source, other))
        ranked = OddRows(source, recall).ranked(other)
    warn(source.notes)
    return as_given(ranked, Origin.of(table if new is None else new), ranked["row"])
