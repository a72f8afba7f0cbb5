"""What the Dask estimators share. It lays out the tasks: build each shard, put the queries to it, and merge."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from dask.base import annotate, compute, is_dask_collection, persist
from dask.delayed import Delayed, delayed
from dask.sizeof import sizeof
from distributed import futures_of
from sklearn.utils.validation import check_is_fitted, validate_data

from nearkin.dask.chunks import Chunk, aligned, as_chunked_rows, row_chunks, stacked, with_sizes
from nearkin.dask.merging import merge_neighbors
from nearkin.dask.shard import Shard
from nearkin.estimators.base import NeighborsEstimator, threads_for
from nearkin.predict.neighborhood import Neighborhood
from nearkin.runtime.threads import limit_threads, spans
from nearkin.search.index import check_k
from nearkin.search.rows import NEW, TRAINING

# Answers joined by one task: more make fewer tasks, and hold more answers in one worker's memory at once.
_FAN_IN = 8
# Most queries in one task. Its answer, some hundred bytes a query, can be far larger than its queries.
_CHUNK_QUERIES = 1 << 17

# Dask goes by sizes when it places tasks and spills their results.
sizeof.register(Neighborhood, lambda neighborhood: sizeof(vars(neighborhood)))


class ShardSummary(NamedTuple):
    """What `fit` learns of a shard."""

    size: int
    classes: Any
    totals: Any


class ShardedEstimator(NeighborsEstimator):
    """An estimator whose `fit` leaves a shard for each chunk of rows on the cluster."""

    def kneighbors(self, X: Any, n_neighbors: int | None = None, return_distance: bool = True) -> Any:
        """Distances and row numbers in the whole training data, each shaped (n_queries, n_neighbors)."""
        check_is_fitted(self)
        k = self.n_neighbors if n_neighbors is None else n_neighbors
        lists = self._ask(X, k, [Shard.neighbors] * len(self._shards), merge_neighbors)
        rows = stacked(lists, lambda pair: pair[1], (k,), np.intp)
        if not return_distance:
            return rows
        distances = stacked(lists, lambda pair: pair[0], (k,), np.float64)
        return distances, rows

    def __getstate__(self) -> Any:
        # Such a pickle would look like a saved model, and hold none of its rows.
        if futures_of(getattr(self, "_shards", [])):
            raise TypeError("the shards are on the cluster, so this estimator cannot be pickled: fit it again there")
        return super().__getstate__()

    def _rows(self, X: Any) -> Any:
        """Begin a fit, and give the training rows in chunks of known size."""
        self._begin_fit()
        if self.metric == "precomputed":
            raise ValueError(f"precomputed distances cannot be cut into shards: use nearkin.{type(self).__name__}")
        rows = with_sizes(self._table(X, fitting=True))
        if not rows.shape[0]:
            raise ValueError("the training data has no rows")
        return rows

    def _build(self, fit: Callable[..., None], rows: Any, targets: Any, sample_weight: Any) -> list[ShardSummary]:
        """Build the shards, and keep those that have voters. Gives a summary of every one."""
        target_chunks = targets.to_delayed().ravel()
        weight_chunks = [None] * len(target_chunks)
        if sample_weight is not None:
            weight_chunks = aligned(rows, sample_weight, "sample_weight").to_delayed()
        tasks = []
        for chunk, own_targets, own_weights in zip(row_chunks(rows), target_chunks, weight_chunks, strict=True):
            if chunk.size:
                empty = Shard(chunk.start, self._metric, self.algorithm, self.recall)
                build = delayed(partial(_build_shard, fit, empty))
                tasks.append(build(chunk.rows, own_targets, own_weights))
        shards = persist(*tasks)
        summaries = list(compute(*map(delayed(_summary), shards)))
        self._shards = [shard for shard, summary in zip(shards, summaries, strict=True) if summary.size]
        self._voters = sum(summary.size for summary in summaries)
        return summaries

    def _finish_fit(self, rows: Any) -> None:
        if not self._voters:
            raise ValueError("every training row has a weight of zero")
        self.n_samples_fit_ = rows.shape[0]

    def _scored(self, X: Any, y: Any, sample_weight: Any) -> tuple[Any, Any, Any]:
        """The predictions, the truth and the weights, cut alike."""
        if is_dask_collection(X):
            X = with_sizes(as_chunked_rows(X, NEW))
        predictions = self.predict(X).persist()
        weights = None if sample_weight is None else aligned(predictions, sample_weight, "sample_weight")
        return predictions, aligned(predictions, y, "y", predictions.shape[1:]), weights

    def _ask(
        self, X: Any, k: int, questions: Sequence[Callable[..., Any]], merge: Callable[..., Any]
    ) -> list[tuple[Any, Delayed]]:
        """For each chunk of queries, its size and the merged answer of all shards, each to its own question."""
        check_k(k, self._voters, leave_one_out=False)
        queries = self._table(X, fitting=False)
        if max(queries.chunks[0]) > _CHUNK_QUERIES:
            queries = queries.rechunk({0: _CHUNK_QUERIES})
        searches = [delayed(partial(_search, partial(question, k=k), self.n_jobs)) for question in questions]
        join = delayed(partial(_join, merge, k))
        placements = [_placement(shard) for shard in self._shards]

        def merged_answer(chunk: Chunk) -> Delayed:
            answers = []
            for search, shard, placement in zip(searches, self._shards, placements, strict=True):
                with annotate(**placement):
                    answers.append(search(shard, chunk.rows, chunk.start))
            while len(answers) > 1:
                answers = [join(*answers[span]) for span in spans(len(answers), _FAN_IN)]
            return answers[0]

        return [(chunk.size, merged_answer(chunk)) for chunk in row_chunks(queries)]

    def _table(self, X: Any, *, fitting: bool) -> Any:
        if X is None:
            raise ValueError("X is None, but leave-one-out is not offered on Dask")
        table = as_chunked_rows(X, TRAINING if fitting else NEW)
        validate_data(self, X, reset=fitting, skip_check_array=True)
        return table


def _placement(shard: Delayed) -> dict[str, Any]:
    """Annotations that ask for a shard's searches to run where it is. A copy elsewhere would build its index anew."""
    holders = []
    for future in futures_of(shard):
        holders += future.client.who_has([future])[future.key]
    return {"workers": holders, "allow_other_workers": True} if holders else {}


# The tasks. The answer for a chunk that has no queries is None.


def _build_shard(fit: Callable[..., None], empty: Shard, *chunks: Any) -> Shard:
    shard = replace(empty)  # a copy, since Dask may run a task again
    try:
        with limit_threads(1):
            fit(shard, *chunks)
    except ValueError as error:
        raise _naming_chunk(error, empty.start) from None
    return shard


def _summary(shard: Shard) -> ShardSummary:
    return ShardSummary(shard.size, shard.classes, shard.totals)


def _search(question: Callable[..., Any], n_jobs: int | None, shard: Shard, queries: Any, start: float) -> Any:
    try:
        with limit_threads(threads_for(n_jobs or 1)):
            return question(shard, queries) if queries.shape[0] else None
    except ValueError as error:
        raise _naming_chunk(error, start) from None


def _naming_chunk(error: ValueError, start: float) -> ValueError:
    """The error, with a word on where its row numbers count from."""
    if start == 0:
        return ValueError(error)
    chunk = "one chunk" if math.isnan(start) else f"the chunk that starts at row {start:.0f}"
    return ValueError(f"{error} (in {chunk})")


def _join(merge: Callable[..., Any], k: int, *answers: Any) -> Any:
    return None if answers[0] is None else merge(answers, k)
