"""Seeded tables of numbers, categories and gaps, for the tests of ID3 and C4.5."""

from dataclasses import fields

import numpy as np
import pandas as pd
from numpy.testing import assert_array_equal


def mixed_table(seed, n_rows=200, n_classes=3, gap_share=0.1):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "smooth": rng.normal(size=n_rows).round(3),
            "few": rng.integers(3, size=n_rows),
            "steps": rng.integers(12, size=n_rows) / 10,
            "many": rng.integers(7, size=n_rows),
            "flag": rng.integers(2, size=n_rows),
        }
    )
    signal = X.smooth + X.few % 2 + X.steps * X.flag + (X.many > 3) + rng.normal(size=n_rows) / 2
    y = pd.qcut(signal, n_classes, labels=False)
    declared = {"few": [2, 0, 1, 3], "many": range(7), "flag": [0, 1]}
    X = X.astype({name: pd.CategoricalDtype(values) for name, values in declared.items()})
    return X.mask(rng.random(X.shape) < gap_share), y


def odd_table(seed):
    """Few rows, many ties, empty columns, and categories and classes that never occur."""
    rng = np.random.default_rng(seed)
    n_rows, n_classes = rng.choice([3, 12, 30, 90, 400]), rng.integers(2, 6)
    signal, columns = rng.normal(size=n_rows), {}
    for name in "abcdef"[: rng.integers(1, 7)]:
        if n_categories := rng.choice([0, 0, 0, 2, 3, 20]):
            codes = rng.integers(n_categories, size=n_rows)
            signal += rng.normal(size=n_categories)[codes]
            values = pd.Categorical(codes, range(n_categories + rng.integers(2)))
        else:
            values = rng.normal(size=n_rows).round(rng.integers(3))
            signal += values
        gap_share = rng.choice([0, 0, 0, 0.1, 0.1, 0.5, 0.9, 1])
        columns[name] = pd.Series(values).mask(rng.random(n_rows) < gap_share)
    labels = signal.argsort().argsort() * n_classes // n_rows
    y = pd.Categorical(labels, rng.permutation(n_classes + rng.integers(2)))
    return pd.DataFrame(columns), pd.Series(y)


def assert_identical(tree, other):
    for field in fields(tree):
        assert_array_equal(getattr(tree, field.name), getattr(other, field.name), strict=True)


def assert_same_splits(tree, other):
    for name in "parent", "branch", "feature", "threshold":
        assert_array_equal(getattr(tree, name), getattr(other, name))
    np.testing.assert_allclose(tree.value, other.value, atol=1e-9)
