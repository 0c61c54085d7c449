"""From the arguments of `fit` to checked, encoded training data."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.class_weight import compute_class_weight

from ..data.schema import Schema, count_rows, learn_schema
from ..data.table import Table
from ..data.targets import check_weights, encode_classes, encode_numbers


class Training(NamedTuple):
    schema: Schema
    table: Table
    targets: np.ndarray  # class codes, or numbers
    classes: np.ndarray | None
    weights: np.ndarray | None  # with the classes' weights multiplied in

    @property
    def n_classes(self) -> int:
        return 0 if self.classes is None else len(self.classes)


def read_training(
    model: Any, X: Any, y: Any, sample_weight: Any, class_weight: Any, *, by_weight: bool = False
) -> Training:
    """With `by_weight`, "balanced" evens out the classes' weights instead of their rows."""
    n_rows = count_rows(X)
    weights = check_weights(sample_weight, n_rows)
    if isinstance(model, ClassifierMixin):
        classes, targets, _ = encode_classes(y, n_rows)
        if class_weight is not None:
            counted = weights if by_weight or weights is None else weights > 0
            factors = _class_factors(class_weight, classes, np.bincount(targets, counted))[targets]
            weights = _check_product(factors if weights is None else factors * weights)
    else:
        classes, targets = None, encode_numbers(y, n_rows)
    rows = None if weights is None or weights.all() else weights > 0
    schema, table = learn_schema(X, model.categorical_features, rows=rows)
    return Training(schema, table, targets, classes, weights)


def _class_factors(class_weight: Any, classes: np.ndarray, totals: np.ndarray) -> np.ndarray:
    if not isinstance(class_weight, Mapping):
        return totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, 1)
    factors = compute_class_weight(dict(class_weight), classes=classes, y=classes)
    if not (np.isfinite(factors) & (factors >= 0)).all():
        raise ValueError(f"class_weight must be finite and not negative; got {class_weight!r}.")
    return factors


def _check_product(weights: np.ndarray) -> np.ndarray | None:
    try:
        return check_weights(weights, len(weights))
    except ValueError as error:
        raise ValueError(f"With class_weight multiplied in: {error}") from None
