"""The estimator, which lays out the tasks: build each shard, put the queries to it, merge, and vote."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self

import dask.array as da
import numpy as np
from dask.base import annotate, compute, is_dask_collection, persist
from dask.delayed import Delayed, delayed
from dask.sizeof import sizeof
from distributed import futures_of
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted, validate_data

from nearkin.dask.chunks import as_table, beside, row_chunks, stacked, with_sizes
from nearkin.dask.merging import merge_neighbors, merge_polls
from nearkin.dask.shard import Shard
from nearkin.estimators.inputs import NEW, TRAINING
from nearkin.estimators.neighbors import NeighborsEstimator
from nearkin.estimators.targets import require_discrete
from nearkin.estimators.threads import threads_for
from nearkin.predict.labels import class_factors, encode_labels
from nearkin.predict.vote import Poll
from nearkin.predict.weighting import Weighting
from nearkin.runtime.arrays import Floats
from nearkin.runtime.threads import limit_threads, spans
from nearkin.search.index import check_k

# Answers joined by one task: more make fewer tasks, and hold more answers in one worker's memory at once.
_FAN_IN = 8
# Most queries in one task. Its answer, some hundred bytes a query, can be far larger than its queries.
_CHUNK_QUERIES = 1 << 17

# Dask goes by sizes when it places tasks and spills their results.
sizeof.register(Poll, lambda poll: sizeof(vars(poll)))


class KNeighborsClassifier(NeighborsEstimator):
    """`nearkin.KNeighborsClassifier` for Dask arrays, with the same parameters and the same answers.

    `fit` reads the data once and leaves a shard for each chunk of rows on the cluster. `predict`, `predict_proba` and
    `kneighbors` give lazy Dask arrays. Dask runs a task on each core, so each has one thread unless `n_jobs` is set.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Build the shards from `X`, shaped (n_samples, n_features), and one label a row. Waits until they stand."""
        metric = self._begin_fit()
        if self.metric == "precomputed":
            raise ValueError("precomputed distances cannot be cut into shards: use nearkin.KNeighborsClassifier")
        rows = with_sizes(self._table(X, fitting=True))
        if not rows.shape[0]:
            raise ValueError("the training data has no rows")
        labels = beside(rows, y, "y").to_delayed()
        weights = (
            [None] * len(labels) if sample_weight is None else beside(rows, sample_weight, "sample_weight").to_delayed()
        )
        build = partial(Shard, metric=metric, algorithm=self.algorithm, class_weight=self.class_weight)
        shards = [
            delayed(partial(_build, build, start))(chunk, chunk_labels, chunk_weights)
            for (start, size, chunk), chunk_labels, chunk_weights in zip(row_chunks(rows), labels, weights, strict=True)
            if size
        ]
        self._adopt(persist(*shards))
        self.n_samples_fit_ = rows.shape[0]
        return self

    def predict(self, X: Any) -> da.Array:
        """Labels shaped (n_queries,)."""
        polls = self._polls(X)
        decide = partial(_winners, self.classes_, self._class_weights, self.n_neighbors, self.weights)
        return stacked(polls, decide, (), self.classes_.dtype)

    def predict_proba(self, X: Any) -> da.Array:
        """Shares of the vote, shaped (n_queries, n_classes)."""
        polls = self._polls(X)
        decide = partial(_shares, self._class_weights, self.n_neighbors, self.weights)
        return stacked(polls, decide, self.classes_.shape, np.float64)

    def kneighbors(self, X: Any, n_neighbors: int | None = None, return_distance: bool = True) -> Any:
        """Distances and row numbers in the whole training data, each shaped (n_queries, n_neighbors)."""
        check_is_fitted(self)
        k = self.n_neighbors if n_neighbors is None else n_neighbors
        lists = self._ask(X, k, [Shard.neighbors] * len(self._shards), merge_neighbors)
        rows = stacked(lists, lambda pair: pair[1], (k,), np.intp)
        return (stacked(lists, lambda pair: pair[0], (k,), np.float64), rows) if return_distance else rows

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy, worked out on the cluster."""
        predictions = self.predict(with_sizes(da.asarray(X)) if is_dask_collection(X) else X).persist()
        weights = None if sample_weight is None else beside(predictions, sample_weight, "sample_weight")
        return float(da.average(predictions == beside(predictions, y, "y"), weights=weights))

    def __getstate__(self) -> Any:
        # Such a pickle would look like a saved model, and hold none of its rows.
        if futures_of(getattr(self, "_shards", [])):
            raise TypeError("the shards are on the cluster, so this classifier cannot be pickled: fit it again there")
        return super().__getstate__()

    def _adopt(self, shards: Sequence[Delayed]) -> None:
        """Number the classes of all shards as one, and keep the shards that have voters."""
        outlines = compute(*map(delayed(_outline), shards))
        shard_classes, totals, sizes = zip(*outlines, strict=True)
        classes, codes = encode_labels(np.concatenate(shard_classes))
        require_discrete(classes)
        self._class_weights = None
        if self.class_weight is not None:
            self._class_weights = class_factors(classes, np.bincount(codes, np.concatenate(totals)), self.class_weight)
        if not any(sizes):
            raise ValueError("every training row has a weight of zero")
        shard_codes = np.split(codes, np.cumsum([len(part) for part in shard_classes])[:-1])
        self._shards = [shard for shard, size in zip(shards, sizes, strict=True) if size]
        self._codes = [part for part, size in zip(shard_codes, sizes, strict=True) if size]
        self._voters: int = sum(sizes)
        self.classes_ = classes

    def _polls(self, X: Any) -> list[tuple[Any, Delayed]]:
        check_is_fitted(self)
        questions = [partial(Shard.poll, codes=codes, n_classes=len(self.classes_)) for codes in self._codes]
        return self._ask(X, self.n_neighbors, questions, merge_polls)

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
        homes = [_home(shard) for shard in self._shards]
        merged = []
        for start, size, chunk in row_chunks(queries):
            answers = []
            for search, shard, home in zip(searches, self._shards, homes, strict=True):
                with annotate(**home):
                    answers.append(search(shard, chunk, start))
            while len(answers) > 1:
                answers = [join(*answers[span]) for span in spans(len(answers), _FAN_IN)]
            merged.append((size, answers[0]))
        return merged

    def _table(self, X: Any, *, fitting: bool) -> Any:
        if X is None:
            raise ValueError("X is None, but leave-one-out is not offered on Dask")
        table = as_table(X, TRAINING if fitting else NEW)
        validate_data(self, X, reset=fitting, skip_check_array=True)
        return table


def _home(shard: Delayed) -> dict[str, Any]:
    """A wish that the shard's searches run where it is. Dask does not know that a copy has to build its index anew."""
    holders = [worker for future in futures_of(shard) for worker in future.client.who_has([future])[future.key]]
    return {"workers": holders, "allow_other_workers": True} if holders else {}


# The tasks. The answer for a chunk that has no queries is None.


def _build(build: Callable[..., Shard], start: int, *chunks: Any) -> Shard:
    try:
        with limit_threads(1):
            return build(*chunks, start=start)
    except ValueError as error:
        raise _placed(error, start) from None


def _outline(shard: Shard) -> tuple[NDArray[Any], NDArray[Any], int]:
    return shard.classes, shard.totals, shard.size


def _search(question: Callable[..., Any], n_jobs: int | None, shard: Shard, queries: Any, start: float) -> Any:
    try:
        with limit_threads(threads_for(n_jobs or 1)):
            return question(shard, queries) if queries.shape[0] else None
    except ValueError as error:
        raise _placed(error, start) from None


def _placed(error: ValueError, start: float) -> ValueError:
    chunk = "one chunk" if math.isnan(start) else f"the chunk that starts at row {start:.0f}"
    return ValueError(f"{error} (in {chunk})" if start else error)


def _join(merge: Callable[..., Any], k: int, *answers: Any) -> Any:
    return None if answers[0] is None else merge(answers, k)


def _winners(classes: NDArray[Any], class_weights: Floats | None, k: int, weights: Weighting, poll: Poll) -> Any:
    return classes.take(replace(poll, class_weights=class_weights).tally(k, weights).winners)


def _shares(class_weights: Floats | None, k: int, weights: Weighting, poll: Poll) -> Floats:
    return replace(poll, class_weights=class_weights).tally(k, weights).probabilities()
