"""C4.5 against Weka itself, on tables that it was not developed on."""

import re
import runpy
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from gputree import C45Classifier
from samples import declared_table, odd_table

BENCH = runpy.run_path(str(Path(__file__).resolve().parents[2] / "bench/weka.py"))
pytestmark = pytest.mark.skipif(
    not (shutil.which("java") and BENCH["DEBIAN_JAR"].exists()), reason="Weka is not installed"
)


def assert_same_leaves(model, X, y, *options):
    report = BENCH["run_j48"](X, y.astype("category"), *options)
    leaves = re.findall(r": \d+ \(([\d.]+)(?:/([\d.]+))?\)", report)
    tree = model.fit(X, y).tree_
    weight, shares = tree.weighted_n_node_samples, tree.value[:, 0]
    ours = np.column_stack((weight, weight * (1 - shares.max(axis=1))))[tree.feature < 0]
    assert_allclose(ours, [(float(n), float(e or 0)) for n, e in leaves], atol=0.00501)


@pytest.mark.parametrize("seed", range(3))
def test_random_tables(seed):
    X, y = declared_table(seed, 300 + 400 * seed, 2 + seed % 4, [0.0, 0.1, 0.4][seed % 3])
    assert_same_leaves(C45Classifier(), X, y)


@pytest.mark.parametrize("seed", range(5))
def test_odd_tables(seed):
    assert_same_leaves(C45Classifier(confidence=0.4), *odd_table(seed), "-C", "0.4")


def test_unpruned_with_single_rows():
    model = C45Classifier(pruning=None, min_samples_leaf=1)
    assert_same_leaves(model, *declared_table(6), "-U", "-M", "1")


def test_glass_once_j48_can_tell_its_values_apart(shared):
    X = pd.read_csv(shared / "data/c45/glass.csv")
    y = X.pop(X.columns[-1])
    scaled = X.assign(RI=X.RI * 1024)
    assert_same_leaves(C45Classifier(), scaled, y)
    assert list(C45Classifier().fit(X, y).apply(X)) == list(
        C45Classifier().fit(scaled, y).apply(scaled)
    )
