"""Fit the encoders of text, embeddings and places, before any weight is learned.

Text and embeddings get a linear guide. Each training row is scored by a fit that left it out, so that it lies where a
new row like it would, and its own label plays no part. A new row is scored by the mean of those fits.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.data import Dataset, Numbers, Target, splits
from nearkin.data.order import column_order, sample_rows, shuffled
from nearkin.encode import Block, Embedding, Features, Place, Text
from nearkin.encode.block import UNUSED, Guided
from nearkin.encode.hashing import scramble
from nearkin.encode.linear import Linear
from nearkin.encode.terms import Vocabulary, count_terms
from nearkin.fitted.intervals import IntervalCalibrator
from nearkin.fitted.settings import Options
from nearkin.runtime.arrays import Ints
from nearkin.runtime.process import serial_blas, serial_sklearn
from nearkin.runtime.threads import run_all, spans, thread_count
from nearkin.tuning.grid import FEWEST_ROWS_TO_LEARN

Blocks = dict[int, Block]
"""Encoders by column, not yet weighted."""

# What an encoder is fitted on: rows, and characters of text or numbers of embeddings. More would help a huge table.
_ROWS, _CHARACTERS, _NUMBERS = 100_000, 4_000_000, 1 << 25
# The rows on which text is tried, before any further work is spent on it.
_TRIAL_ROWS = (1000, 20_000)
# A text encoder's coefficients, of two bytes each. They set the size of its vocabulary.
_COEFFICIENTS = 1 << 21
# Coordinates of a text's singular vectors, and of its sketch, with a guide and without. More would slow the search.
_WIDTH, _UNGUIDED_WIDTH = 32, 128
# With more classes, each has a random code of this length in place of a score of its own.
_MOST_SCORES = 96
# Text says something if its held-out scores agree with the target by this many standard errors. Chance does that for
# about one column in 200. The second figure spares it the longer trial.
_SIGNIFICANCE, _OBVIOUS = 2.6, 4
# A few dozen rows could never show that much. Their bar is this times the root of their number.
_TINY_TABLE_BAR = 0.3
# With fewer rows to each column of numbers, a linear fit to them would learn the rows by heart.
_ROWS_TO_A_COLUMN = 20
# If they leave over this share of its variance, they hide little, and the target itself makes the better guide.
_MOST_LEFT = 2 / 3
# Bins along each axis, to group rows by where a block puts them.
_BINS = 6


def fit_blocks(data: Dataset, options: Options) -> tuple[Dataset, Blocks]:
    """The data with its rows projected, and the encoders. Text that says nothing is `UNUSED`, as a longitude is."""
    guided = not (options.plain or options.scale) and options.metric != "cosine" and len(data) >= FEWEST_ROWS_TO_LEARN
    features = replace(data.features, projected={})
    data = replace(data, features=features)
    blocks: Blocks = dict.fromkeys([*features.places.values(), *useless_text(data, options)], UNUSED)
    projected = {}
    for column in {*features.wide, *features.places} - blocks.keys():
        rows = _sample_rows(data, _affordable_rows(features, column, _ROWS))
        if column in features.places:
            blocks[column] = Place.fit(features.take(rows), column).standardized(features.take(rows), column)
        elif np.isnan(features.values[rows, column]).all():
            blocks[column] = UNUSED
        else:
            block, projected[column] = _fit(data, column, rows, guided)
            blocks[column] = block.standardized(replace(features, projected=projected).take(rows), column)
    return replace(data, features=replace(features, projected=projected)), blocks


def useless_text(data: Dataset, options: Options) -> list[int]:
    """The text columns that predict held-out rows no better than chance, but none that is all there is."""
    features = data.features
    if len(features.kinds) == 1 or not features.optional_text or options.plain or options.scale:
        return []
    order = column_order(data).tolist()  # the folds must not depend on the table's
    data = replace(data, features=features.select(order))
    useless = [column for column in features.optional_text if not _says_something(data, order.index(column))]
    return useless if len(useless) < len(features.kinds) else []


def evidence_groups(block: Block, features: Features, column: int) -> Ints:
    """Groups of rows that a block places together, from which to judge how much it alone says about the target."""
    if isinstance(block, Guided) and block.widths[-1] > 1:
        return np.asarray(block.scores(features, column).argmax(axis=1))
    if isinstance(block, Guided):
        values = block.scores(features, column).T
    else:
        values = block.coordinates(features, column).T[:2]
    groups = np.zeros(len(features), np.intp)
    for value in values.astype(float):
        groups = _BINS * groups + np.searchsorted(np.quantile(value, np.arange(1, _BINS) / _BINS), value)
    return groups


def _says_something(data: Dataset, column: int) -> bool:
    quick, thorough = (min(len(data), _affordable_rows(data.features, column, rows)) for rows in _TRIAL_ROWS)
    obvious = quick < thorough and _merit(data, column, quick) >= _OBVIOUS
    return obvious or _merit(data, column, thorough) >= min(_SIGNIFICANCE, _TINY_TABLE_BAR * np.sqrt(thorough))


def _merit(data: Dataset, column: int, size: int) -> float:
    """By how many standard errors a text's held-out scores agree with the target."""
    sample = data.take(_sample_rows(data, size))
    outputs = _unexplained(sample)
    counts = count_terms(sample.features.wide[column])
    _, tfidf = Vocabulary.fit(counts, _COEFFICIENTS // outputs.shape[1]).weigh(counts)
    _, scores = _cross_fit(tfidf, outputs, splits.cross_fitting_folds(sample))
    agreement = (scores * outputs).sum(axis=1, dtype=np.float64)
    # Each pair of rows counts twice, once for either, which doubles the variance.
    return float(agreement.sum() / (np.sqrt(2 * (agreement**2).sum()) or 1))


def _fit(data: Dataset, column: int, rows: Ints, guided: bool) -> tuple[Block, NDArray[np.float16]]:
    """An encoder fitted to some `rows`, and where it projects every row to."""
    features = data.features
    outputs = _unexplained(data.take(rows)) if guided else np.empty((len(rows), 0), np.float32)
    block, inputs, sampled = _fit_unguided(features.wide[column][rows], features.kinds[column], outputs.shape[1])
    # Each encoder, with the rows that it is to project. A guide projects those that it did not learn from.
    turns: list[tuple[Block, Ints]] = [(block, np.arange(len(data)))]
    if guided:
        folds = splits.cross_fitting_folds(data)
        folds_in_sample = [
            (np.flatnonzero(np.isin(rows, known)), np.flatnonzero(np.isin(rows, scored))) for known, scored in folds
        ]
        guides, scores = _cross_fit(inputs, outputs, folds_in_sample)
        turns = [(block.with_guide(guide), scored) for guide, (_, scored) in zip(guides, folds, strict=True)]
        block = block.with_guide(Linear.mean(guides))
        sampled = np.hstack([sampled, scores])
    projected = np.zeros((len(data), sampled.shape[1]), np.float16)
    projected[rows] = sampled
    for encoder, scored in turns:
        others = np.setdiff1d(scored, rows)
        for span in spans(len(others), _ROWS):
            projected[others[span]] = encoder.project(features.take(others[span]), column)
    return block, projected


def _fit_unguided(cells: NDArray[Any], kind: str, scores: int) -> tuple[Text | Embedding, Any, NDArray[Any]]:
    """An encoder with room for a guide of so many `scores`, that guide's inputs, and the cells' projections so far."""
    if kind != "text":
        embedding = Embedding.fit(cells)
        return embedding, embedding.inputs(cells), np.empty((len(cells), 0), np.float32)
    width = _WIDTH if scores else _UNGUIDED_WIDTH
    counts = count_terms(cells)
    vocabulary = Vocabulary.fit(counts, _COEFFICIENTS // (width + scores))
    by_hash, inputs = vocabulary.weigh(counts)
    with serial_sklearn(), serial_blas():
        text = Text.fit(vocabulary, inputs, width)
    return text, inputs, text.project_terms(by_hash, inputs)


def _sample_rows(data: Dataset, size: int) -> Ints:
    order = shuffled(data)
    return order[sample_rows(replace(data, target=data.target.take(order)), size)]


def _affordable_rows(features: Features, column: int, most: int) -> int:
    if (cells := features.wide.get(column)) is None:
        return most
    size, budget = (sum(map(len, cells)), _CHARACTERS) if cells.dtype == object else (cells.size, _NUMBERS)
    return min(most, budget * len(cells) // max(size, 1))


def _unexplained(data: Dataset) -> NDArray[np.float32]:
    """What the columns of numbers leave of the `_outputs`, so that a text is judged beside them."""
    columns = [at for at, kind in enumerate(data.features.kinds) if kind in ("number", "date", "boolean")]
    if not columns or len(data) < _ROWS_TO_A_COLUMN * len(columns):
        return _outputs(data.target)
    from scipy.special import ndtri
    from scipy.stats import rankdata

    ranks = rankdata(data.features.values[:, columns], axis=0, nan_policy="omit")
    normal_scores = np.nan_to_num(ndtri(ranks / (1 + np.isfinite(ranks).sum(axis=0))))
    inputs = np.column_stack([normal_scores, np.ones(len(data))])
    target = data.target
    if isinstance(target, Numbers):
        target = Numbers(IntervalCalibrator.fit(target.values).standardized(target.values))
    outputs = _outputs(target)
    with serial_blas():
        left = outputs - inputs @ np.linalg.lstsq(inputs, outputs, rcond=None)[0]
    variance = left.var(axis=0).sum()
    return np.asarray(left / np.sqrt(variance), np.float32) if 1e-9 < variance < _MOST_LEFT else _outputs(data.target)


def _outputs(target: Target) -> NDArray[np.float32]:
    """The target as centered columns of numbers. Classes line up by first appearance, so their names play no part."""
    values = target.values
    if values.dtype.kind == "f":
        outputs = values[:, None] / (np.abs(values).max() or 1)
    else:
        _, firsts, codes = np.unique(values, return_index=True, return_inverse=True)
        count = len(firsts)
        if count > _MOST_SCORES:
            table = (scramble(np.arange(count * _MOST_SCORES)) & np.uint64(1)).reshape(count, -1).astype(float)
        else:
            table = np.eye(count, 1 if count == 2 else count)
        rank_by_appearance = np.argsort(np.argsort(firsts))
        outputs = table.astype(np.float32)[rank_by_appearance[codes]]
    outputs = outputs - outputs.mean(axis=0)
    return np.asarray(outputs / (np.sqrt(outputs.var(axis=0).sum()) or 1), np.float32)


def _cross_fit(
    inputs: Any, outputs: NDArray[np.float32], folds: Sequence[splits.Fold]
) -> tuple[list[Linear], NDArray[np.float32]]:
    """Each fold's guide, and the rows' held-out scores."""
    guides: dict[int, Linear] = {}
    scores = np.zeros_like(outputs)

    def fit(fold: int) -> None:
        known, scored = folds[fold]
        guides[fold] = Linear.ridge(inputs[known], outputs[known])
        scores[scored] = guides[fold].apply(inputs[scored])

    import scipy.linalg  # noqa: F401  (its BLAS must be loaded to be limited)

    threads = thread_count()
    with serial_blas():
        run_all(fit, range(len(folds)), threads)
    return [guides[fold] for fold in range(len(folds))], scores
