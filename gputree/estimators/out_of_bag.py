"""Predict each training row with the trees that never drew it."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from sklearn.metrics import accuracy_score, r2_score

from ..data.device import on_host
from ..data.table import Array, Table
from ..model.packed import PackedTrees, pack
from .training import Training

ATTRIBUTES = ("oob_score_", "oob_decision_function_", "oob_prediction_")
LEAVES_AT_ONCE = 2**22  # (row, tree) pairs, or half as many as the table has cells


def estimate(
    members: Sequence[Any],
    training: Training,
    apply: Callable[[Table, PackedTrees], Array],
    metric: Callable[..., float] | None,
) -> dict[str, Any]:
    """A forest's out-of-bag attributes, by name."""
    sums, counts = _sum_unseen(members, training, apply)
    means, targets = sums / np.maximum(counts, 1)[:, None], on_host(training.targets)
    present = np.ones(len(counts), bool) if training.weights is None else training.weights > 0
    scored = present & (counts > 0)
    if (scored != present).any():
        warnings.warn(
            "Some rows were drawn by every tree, and are left out of the out-of-bag score. "
            "Grow more trees for a reliable one.",
            stacklevel=4,
        )
    if training.classes is None:
        estimates = {"oob_prediction_": means[:, 0]}
        default, truth, answers = r2_score, targets, means[:, 0]
    else:
        estimates = {"oob_decision_function_": means}
        default = accuracy_score
        truth, answers = training.classes[targets], training.classes[means.argmax(1)]
    score = float((metric or default)(truth[scored], answers[scored])) if scored.any() else np.nan
    return {**estimates, "oob_score_": score}


def _sum_unseen(
    members: Sequence[Any], training: Training, apply: Callable[[Table, PackedTrees], Array]
) -> tuple[np.ndarray, np.ndarray]:
    """For each row, the sum of its leaves' values in the trees that never drew it, and how many."""
    table = training.table
    sums, counts = np.zeros((table.n_rows, max(training.n_classes, 1))), np.zeros(table.n_rows)
    size = max(LEAVES_AT_ONCE // table.n_rows, table.n_columns // 2, 1)
    for start in range(0, len(members), size):
        group = members[start : start + size]
        packed = pack([member.tree_ for member in group])
        for member, leaves in zip(group, on_host(apply(table, packed)).T, strict=True):
            unseen = member._bag.counts(member.random_state) == 0
            rows = np.flatnonzero(unseen)
            sums[rows] += packed.values[leaves[rows]]
            counts += unseen
    return sums, counts
