"""A model of one column from the others. It is an ordinary tuned one, so it answers from the cells that a row has."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from nearkin.data import Classes, Dataset, Numbers, Target
from nearkin.data.splits import TooFewRows
from nearkin.data.wild_targets import capped_additions
from nearkin.encode import Features
from nearkin.encode.hashing import scramble
from nearkin.fitted import Options
from nearkin.model.predictor import Answers, Predictor
from nearkin.model.unlabeled.rows import ordered_columns, shuffled_rows
from nearkin.runtime.arrays import Flags, Floats, Ints

# A column is filled from at most this many others, so that the work grows in step with the table's width.
_INPUTS = 12
# An input must be known in this share of the rows that lack the column, if there are at least so many of those.
_LEAST_KNOWN, _FEWEST_GAPS = 0.05, 5
# Inputs are ranked on this many rows, with numbers cut into so many bands.
_SAMPLE_ROWS, _BANDS = 2000, 8
# A model is tested on this share of its column's cells, up to this many, if there are at least so many.
_HIDDEN_SHARE, _MOST_HIDDEN, _FEWEST_TO_HIDE = 0.2, 200, 10
# Rows on which the vote for rows with blanks is tuned. It is done for every column, so they are fewer than usual.
_TRIAL_ROWS = 300
# It beats a guess if its gain on those is this many standard errors, which chance gives once in twenty times.
_CLEAR_GAIN = 1.65


class KnownRows:
    """The table that gaps are filled from, with its rows and its columns in orders that their content decides."""

    def __init__(self, features: Features) -> None:
        self.features, self.order, self.columns = features, shuffled_rows(features), ordered_columns(features)

    def bands(self, rows: Ints, column: int) -> Ints:
        """Groups of rows that have like cells."""
        cells = self.features.values[rows, column]
        if not self.features.categorical[column]:
            cells = np.sort(cells).searchsorted(cells) * _BANDS // len(cells)
        return np.unique(cells, return_inverse=True)[1]


@dataclass(frozen=True)
class Test:
    """The mean error on hidden cells and that of guessing the commonest value or the median, if any could be hidden."""

    error: float | None = None
    guess_error: float | None = None
    is_useful: bool = False


@dataclass(frozen=True, eq=False)
class GapModel:
    predictor: Predictor
    inputs: list[int]
    rows: Ints
    """The known rows that the predictor has, in its order. The last `hidden` took no part in tuning it."""
    hidden: int

    @classmethod
    def fit(
        cls, known: KnownRows, rows: Ints, target: Target, own: Ints, options: Options, same: int | None = None
    ) -> Self:
        """`rows` are shuffled, and have the `target`. `own` are the features that are read from the column itself.

        Only rows that match in the feature `same` vote.
        """
        inputs = _inputs(known, rows, target, own) + ([] if same is None else [same])
        features = _select(known.features.take(rows), inputs)
        matched = features.same if same is None else (*features.same, len(inputs) - 1)
        data = Dataset(replace(features, same=matched), target)
        hidden = min(_MOST_HIDDEN, int(_HIDDEN_SHARE * len(rows))) if len(rows) >= _FEWEST_TO_HIDE else 0
        taught, rest = np.arange(len(rows) - hidden), np.arange(len(rows) - hidden, len(rows))
        try:
            tuned = Predictor.fit(data.take(taught), options)
        except TooFewRows:
            taught, rest = taught[:1], np.arange(1, len(rows))
            tuned = Predictor.fit(data.take(taught), replace(options, plain=True))
        return cls(_with_rows(tuned, data.take(rest)), inputs, rows, hidden)

    def subjects(self, rows: Features) -> Features:
        return replace(_select(rows, self.inputs), same=self.predictor.data.features.same)

    def answer(self, rows: Features) -> Answers:
        return self.predictor.answer(self.subjects(rows))

    def test(self, gaps: Features) -> Test:
        """On the hidden rows, each left out of its own vote, and made to lack what the rows with `gaps` lack."""
        if not self.hidden:
            return Test()
        positions, data = np.arange(len(self.rows) - self.hidden, len(self.rows)), self.predictor.data
        rows = data.features.take(positions)
        values = np.where(_like_gaps(rows.blank, self.subjects(gaps).blank), np.nan, rows.values)
        ours = self.predictor.answer(replace(rows, values=values), without=positions).prediction
        truth, taught = data.target.values[positions], data.target.values[: -self.hidden]
        if isinstance(data.target, Classes):
            errors, guess_errors = ((each != truth) * 1.0 for each in (ours, np.bincount(taught).argmax()))
        else:
            is_ordinary = data.target.counted[positions] == truth
            errors, guess_errors = (np.abs(each - truth)[is_ordinary] for each in (ours, np.median(taught)))
        gains = guess_errors - errors
        is_useful = gains.mean() > _CLEAR_GAIN * gains.std() / np.sqrt(len(gains))
        return Test(float(errors.mean()), float(guess_errors.mean()), bool(is_useful))


def _inputs(known: KnownRows, rows: Ints, target: Target, own: Ints) -> list[int]:
    """The features that say most about the target, among those that the rows which lack it tend to have."""
    features, sample = known.features, np.arange(min(len(rows), _SAMPLE_ROWS))
    gaps = known.order[np.isnan(features.values[known.order, own[0]])][:_SAMPLE_ROWS]
    known_shares = np.ones(len(features.kinds))
    if len(gaps) >= _FEWEST_GAPS:
        known_shares = np.mean(~np.isnan(features.values[gaps]), axis=0)
    usable = [at for at in known.columns.tolist() if at not in own and known_shares[at] >= _LEAST_KNOWN]
    sampled = target.take(sample)
    merits = {
        at: known_shares[at] * sampled.evidence(known.bands(rows[sample], at))[0] if len(sample) > 1 else 0
        for at in usable
        if at not in features.wide
    }
    best = sorted(merits, key=lambda at: -merits[at])[:_INPUTS]
    return [
        at
        for at in known.columns.tolist()
        if at in best or (at in usable and at in features.wide) or (at in features.same and at not in own)
    ]


def _select(rows: Features, inputs: list[int]) -> Features:
    """With no input, every row is alike."""
    return rows.select(inputs) if inputs else Features(np.zeros((len(rows), 1)), ("number",))


def _with_rows(predictor: Predictor, added: Dataset) -> Predictor:
    """The same settings, with more rows after its own."""
    old, (features, scores) = predictor.data, predictor.as_learned(added.features)
    values: Any = np.concatenate([old.target.values, added.target.values])
    target: Target
    if isinstance(old.target, Classes):
        target = replace(old.target, values=values)
    else:
        capped = capped_additions(old, features, added.target.values.astype(np.float64))
        target = Numbers(
            values, np.concatenate([old.target.counted, added.target.values if capped is None else capped])
        )
    settings = predictor.settings
    if settings.intervals and settings.intervals.by_ratio and isinstance(target, Numbers):
        # Tuning saw only positive numbers, and a ratio cannot reach 0.
        target = Numbers(values, target.counted.clip(old.target.counted.min()))  # type: ignore[union-attr]
    all_scores = None if scores is None or old.guide_scores is None else np.vstack([old.guide_scores, scores])
    return Predictor(Dataset(old.features.join(features), target, guide_scores=all_scores), settings, _TRIAL_ROWS)


def _like_gaps(is_blank: Flags, gap_patterns: Flags) -> Flags:
    """The cells to hide from some rows, so that they lack each column as often as the gap rows, in like blocks."""
    patterns = gap_patterns[np.lexsort(gap_patterns.T)][np.arange(len(is_blank)) * len(gap_patterns) // len(is_blank)]
    theirs, ours = patterns.mean(axis=0), is_blank.mean(axis=0)
    # The rows have blanks of their own, so only part of each pattern is needed.
    needed: Floats = (theirs - ours) / np.maximum(theirs * (1 - ours), 1e-9)
    draws = scramble(np.arange(len(is_blank)))[:, None] / 2.0**64
    return patterns & (draws < needed)
