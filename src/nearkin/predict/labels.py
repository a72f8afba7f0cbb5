"""Turn labels into class numbers, and check targets that are numbers and the weights of rows and classes."""

import math
from collections.abc import Mapping
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from nearkin.runtime.arrays import Floats, Ints
from nearkin.runtime.threads import run_all, spans

ClassWeight: TypeAlias = Literal["balanced"] | Mapping[Any, float] | None

# From this many labels on, hashing beats sorting them.
_HASH_FROM = 2000
# A table of this many bits stays in cache. Whole numbers that fit it need no hash.
_HASH_BITS = 16
# 2**64 over the golden ratio, as in Fibonacci hashing.
_MIXER = np.uint64(0x9E3779B97F4A7C15)
# One label in so many is an example for its bucket.
_SAMPLE_STEP = 13
# A thread looks up so many labels at a time.
_PIECE = 1 << 15


def label_array(labels: Any) -> NDArray[Any]:
    """Labels as NumPy reads them, except that none is hidden by a mask, and a NaN among text does not become "nan"."""
    if np.ma.is_masked(labels):
        raise ValueError(f"the label at row {np.argwhere(labels.mask)[0, 0]} is missing (masked)")
    values = np.asarray(labels)
    may_hide_nan = values.dtype.kind == "U" and isinstance(labels, list | tuple) and float in map(type, labels)
    return np.array(labels, object) if may_hide_nan else values


def _unconverted(labels: Any) -> NDArray[Any]:
    """Labels as an array, which is of objects wherever NumPy would change them.

    It would turn [1, "a"] into text, tuples into a table, and whole numbers past 64 bits into floats.
    """
    kinds = set(map(type, labels)) if isinstance(labels, list | tuple) else set()
    if len(kinds) <= 1 and tuple not in kinds:
        values = label_array(labels)
        integers_became_floats = int in kinds and values.dtype.kind == "f"
        if not integers_became_floats:
            return values
    return np.fromiter(labels, object, len(labels))


def encode_labels(labels: Any) -> tuple[NDArray[Any], Ints]:
    """The sorted classes, and each row's position among them."""
    values = _unconverted(labels)
    if values.ndim != 1:
        raise ValueError(f"the labels must be one value a row, but their shape is {values.shape}")
    if values.dtype.kind in "OT":
        return _encode_objects(values)
    if values.dtype.kind in "fmM" and np.isnan(values).any():
        raise ValueError(f"the label at row {np.isnan(values).argmax()} is missing (NaN)")
    if values.dtype.kind in "iu" and len(values) and values.min() >= 0 and values.max() < 1 << _HASH_BITS:
        return _encode_small_numbers(values)
    if len(values) >= _HASH_FROM and values.dtype.kind in "iubU":
        return _encode_by_hash(np.ascontiguousarray(values))
    return np.unique(values, return_inverse=True)


def _encode_objects(values: NDArray[Any]) -> tuple[NDArray[Any], Ints]:
    listed = values.tolist()
    try:
        distinct = list(dict.fromkeys(listed))
    except TypeError as error:
        raise ValueError(f"each label must be one value, such as a number or text ({error})") from None
    for label in distinct:
        if _is_missing(label):
            row = next(row for row, other in enumerate(listed) if other is label)
            raise ValueError(f"the label at row {row} is missing ({label})")
    try:
        distinct.sort()
    except TypeError:
        distinct.sort(key=repr)
    codes = {label: code for code, label in enumerate(distinct)}
    classes = np.fromiter(distinct, object, len(distinct))
    return classes, np.fromiter(map(codes.get, listed), np.intp, len(listed))


def _is_missing(label: Any) -> bool:
    """Whether it is None; NaN, which is unequal to itself; or pandas' NA, whose comparisons give NA."""
    if label is None:
        return True
    equals_itself = label == label
    return not isinstance(equals_itself, bool | np.bool_) or not equals_itself


def _encode_small_numbers(values: NDArray[Any]) -> tuple[NDArray[Any], Ints]:
    codes = values.astype(np.intp)
    used = np.zeros(codes.max() + 1, bool)
    used[codes] = True
    classes = np.flatnonzero(used).astype(values.dtype)
    if not used.all():
        codes = (np.cumsum(used) - 1).take(codes)
    return classes, codes


def _encode_by_hash(values: NDArray[Any]) -> tuple[NDArray[Any], Ints]:
    """Sort only one example from each hash bucket, and the few strays: labels that differ from their bucket's."""
    bits = min(_HASH_BITS, len(values).bit_length() - 2)
    sample = values[::_SAMPLE_STEP].copy()
    examples = np.zeros(1 << bits, values.dtype)
    used = np.zeros(1 << bits, bool)
    examples[0] = sample[0]  # a blank label falls in bucket 0, and must not match an example that nothing gave
    buckets = _buckets(sample, bits)
    examples[buckets] = sample
    used[buckets] = True

    codes = np.empty(len(values), np.intp)  # first each label's bucket, and then its class
    pieces = spans(len(values), _PIECE)
    found_strays = []

    def look_up(span: slice) -> None:
        codes[span] = _buckets(values[span], bits)
        words = _words(values[span])
        differing_words = np.flatnonzero(_words(examples.take(codes[span])) != words)
        found_strays.append(span.start + differing_words // words.shape[1])

    run_all(look_up, pieces)
    strays = np.concatenate(found_strays)
    classes, places = np.unique(np.concatenate([values[strays], examples[used]]), return_inverse=True)
    bucket_codes = np.zeros(1 << bits, np.intp)
    bucket_codes[used] = places[len(strays) :]
    run_all(lambda span: bucket_codes.take(codes[span], out=codes[span], mode="wrap"), pieces)
    codes[strays] = places[: len(strays)]
    return classes, codes


def _words(values: NDArray[Any]) -> NDArray[Any]:
    """Each label's bytes as unsigned integers, shaped (label, word)."""
    return values.view(f"u{math.gcd(values.itemsize, 8)}").reshape(len(values), -1)


def _buckets(values: NDArray[Any], bits: int) -> Ints:
    first, *others = _words(values).T
    hashes = np.multiply(first, _MIXER, dtype=np.uint64)
    for column in others:
        hashes += column
        hashes *= _MIXER
    hashes >>= np.uint64(64 - bits)
    return hashes.view(np.int64)


def class_names(classes: NDArray[Any]) -> list[Any]:
    """The classes as plain Python values, except for NumPy's times, which would become bare numbers."""
    return list(classes) if classes.dtype.kind in "mM" else classes.tolist()


def checked_values(values: Any) -> Floats:
    """A float64 copy of targets that are numbers, shaped (row,) or (row, output)."""
    given = label_array(values)
    if given.dtype.kind not in "fiubOUS":
        raise ValueError(f"the targets must be real numbers, not {given.dtype}")
    try:
        numbers = given.astype(np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"the targets must be numbers ({error}). To predict a class, use a classifier.") from None
    if numbers.ndim not in (1, 2) or 0 in numbers.shape[1:]:
        raise ValueError(f"the targets must be one number a row, or several, but their shape is {numbers.shape}")
    if not np.isfinite(numbers).all():
        cell = tuple(np.argwhere(~np.isfinite(numbers))[0])
        raise ValueError(f"the target at row {cell[0]} is {'missing (NaN)' if np.isnan(numbers[cell]) else 'infinity'}")
    return numbers


def checked_weights(sample_weight: Any, count: int) -> Floats | None:
    """A copy of the row weights, if there are any."""
    if sample_weight is None:
        return None
    try:
        weights = np.asarray(sample_weight, np.float64)
    except (TypeError, ValueError):
        raise ValueError("sample_weight must be numbers, one for each training row") from None
    if weights.shape not in ((), (count,)):
        raise ValueError(f"sample_weight has shape {weights.shape}, but there are {count} training rows")
    weights = np.full(count, weights)
    _require_weights(weights, "sample_weight at row", range(count))
    return weights


def class_factors(classes: NDArray[Any], totals: NDArray[Any], class_weight: ClassWeight) -> Floats:
    """Each class's weight, from its rows' total weight. "balanced" brings every class to the same total."""
    names = class_names(classes)
    if isinstance(class_weight, str) and class_weight == "balanced":
        return np.divide(totals.sum(), totals * np.count_nonzero(totals), np.zeros(len(totals)), where=totals > 0)
    if not isinstance(class_weight, Mapping | None):
        raise ValueError(f"class_weight must be 'balanced' or a mapping from class to weight, not {class_weight!r}")
    given = class_weight or {}
    # A fold of a cross-validation may lack a class, so a stray key is a mistake only if some class has no weight.
    strays = given.keys() - set(names)
    if strays and set(names) - given.keys():
        raise ValueError(f"class_weight names {min(strays, key=repr)!r}, which is not among the labels")
    factors = np.array([given.get(label, 1) for label in names], np.float64)
    _require_weights(factors, "class_weight for", names)
    return factors


def _require_weights(weights: Floats, name: str, places: Any) -> None:
    bad = ~(np.isfinite(weights) & (weights >= 0))
    if bad.any():
        raise ValueError(f"{name} {places[bad.argmax()]!r} is {weights[bad][0]}; it must be finite and not negative")
