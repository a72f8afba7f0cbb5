"""Labels as scikit-learn takes them: one a row, or several (multi-output)."""

import warnings
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn.exceptions import DataConversionWarning
from sklearn.utils.multiclass import type_of_target

from nearkin.predict.classifier import Classifier
from nearkin.predict.labels import checked_weights, class_factors, encode_labels, label_array
from nearkin.predict.vote import ClassNeighborhood
from nearkin.predict.weighting import Weighting
from nearkin.runtime.arrays import Floats, Ints


def given_targets(y: Any) -> NDArray[Any]:
    if y is None:
        raise ValueError("fit requires y to be passed, but the target y is None")
    return label_array(y.toarray() if issparse(y) else y)


def as_targets(y: Any) -> NDArray[Any]:
    """Labels shaped (row,), or (row, output) if there are several outputs."""
    targets = given_targets(y)
    if targets.ndim == 2 and targets.shape[1] == 1:
        message = "A column-vector y was passed when a 1d array was expected. Use y.ravel()."
        warnings.warn(message, DataConversionWarning, stacklevel=3)
        return targets[:, 0]
    return targets


def require_discrete(classes: NDArray[Any]) -> None:
    """Refuse what scikit-learn would not take for classes. It is enough to check the distinct labels."""
    if classes.dtype.kind in "iubU":
        return
    if classes.dtype.kind == "f" and np.isinf(classes).any():
        raise ValueError("the labels contain infinity")
    kind = type_of_target(classes, input_name="y")
    if kind not in ("binary", "multiclass"):
        raise ValueError(f"Unknown label type: {kind}. Classes must be text or whole numbers, not measurements.")


def encode_outputs(targets: NDArray[Any]) -> tuple[list[NDArray[Any]], Ints]:
    """Each output's classes, and the labels as positions among those, shaped (row, output) as `targets` is."""
    encoded = [encode_labels(labels) for labels in targets.T]
    for classes, _ in encoded:
        require_discrete(classes)
    return [classes for classes, _ in encoded], np.column_stack([codes for _, codes in encoded])


@dataclass(frozen=True, eq=False)
class Outputs:
    """Several labels a row. Each combination of them is one class to the `Classifier`, so one search serves all."""

    classes: list[NDArray[Any]]
    combinations: Ints
    """Positions in `classes`, shaped (combination, output)."""

    @classmethod
    def encode(cls, targets: NDArray[Any]) -> tuple[Self, Ints]:
        """The outputs, and each row's combination."""
        classes, codes = encode_outputs(targets)
        combinations, labels = np.unique(codes, axis=0, return_inverse=True)
        return cls(classes, combinations), labels

    def class_weight(self, labels: Ints, sample_weight: Any, class_weight: Any) -> dict[int, float] | None:
        """Each combination's weight. As elsewhere in scikit-learn, it is the product of its classes' weights."""
        if class_weight is None:
            return None
        by_output = [class_weight] * len(self.classes) if class_weight == "balanced" else class_weight
        if not isinstance(by_output, list) or len(by_output) != len(self.classes):
            raise ValueError("with several outputs, class_weight must be 'balanced' or a list of one mapping for each")
        row_weights = checked_weights(sample_weight, len(labels))
        factors = []
        for classes, codes, wanted in zip(self.classes, self.combinations.T, by_output, strict=True):
            class_totals = np.bincount(codes[labels], row_weights)
            factors.append(class_factors(classes, class_totals, wanted)[codes])
        return dict(enumerate(np.prod(factors, axis=0)))

    def predict(self, classifier: Classifier, queries: Any, k: int, weights: Weighting) -> NDArray[Any]:
        """Labels shaped (query, output)."""
        winners = np.empty((len(self.classes), classifier.index.count(queries)), np.intp)

        def keep(positions: Ints, neighborhood: ClassNeighborhood) -> None:
            winners[:, positions] = [each.tally(k, weights).winners for each in self._neighborhoods(neighborhood)]

        classifier.neighborhoods(queries, k, keep)
        return np.column_stack([classes[codes] for classes, codes in zip(self.classes, winners, strict=True)])

    def probabilities(self, classifier: Classifier, queries: Any, k: int, weights: Weighting) -> list[Floats]:
        """For each output, shares shaped (query, class)."""
        shares = [np.empty((classifier.index.count(queries), len(classes))) for classes in self.classes]

        def keep(positions: Ints, neighborhood: ClassNeighborhood) -> None:
            for table, each in zip(shares, self._neighborhoods(neighborhood), strict=True):
                table[positions] = each.tally(k, weights).probabilities()

        classifier.neighborhoods(queries, k, keep)
        return shares

    def _neighborhoods(self, neighborhood: ClassNeighborhood) -> list[ClassNeighborhood]:
        """One for each output."""
        # Class weights belong to combinations, so they are multiplied in before the combinations are taken apart.
        neighborhood = replace(neighborhood, masses=neighborhood.slot_weights(), class_weights=None)
        return [
            replace(neighborhood, classes=codes[neighborhood.classes], n_classes=len(classes))
            for classes, codes in zip(self.classes, self.combinations.T, strict=True)
        ]
