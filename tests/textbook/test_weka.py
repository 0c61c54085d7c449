"""The trees that Weka's J48 and Id3 built on ten classic tables."""

import json
import math
from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from gputree import C45Classifier, ID3Classifier

NOMINAL_TABLES = ["contact_lenses", "car", "vote", "soybean"]
TABLES = [*NOMINAL_TABLES, "iris", "glass", "labor", "credit_g", "hypothyroid", "adult_sample"]
OPTIONS = {
    "default": {},
    "unpruned": {"pruning": None},
    "no_raising": {"subtree_raising": False},
    "m5_c01": {"min_samples_leaf": 5, "confidence": 0.1},
}
on_the_host = pytest.mark.parametrize("backend", ["numpy", "cpu"])


@cache
def read(folder, name):
    facts = json.loads((folder / "data/c45" / f"{name}.json").read_text())
    declared = {**facts["nominal"], facts["target"]: facts["classes"]}
    types = {
        column: pd.CategoricalDtype(declared[column]) if column in declared else np.float64
        for column in facts["columns"]
    }
    X = pd.read_csv(
        folder / "data/c45" / f"{name}.csv",
        dtype=types,
        keep_default_na=False,
        na_values=[""],
    )
    return facts, X, X.pop(facts["target"])


def assert_same_tree(model, expected, classes):
    tree, order = model.tree_, [list(model.classes_).index(label) for label in classes]
    labels = model.classes_[tree.vote(tree.value[:, 0])]
    counts = (tree.value[:, 0] * tree.weighted_n_node_samples[:, None])[:, order]
    stack, expected_counts = [expected["tree"]], []
    for node in range(tree.node_count):
        want = stack.pop()
        stack += want.get("children", [])[::-1]
        expected_counts.append(want["counts"])
        assert len(tree.children_of(node)) == len(want.get("children", []))
        assert want["class"] in (labels[node], None)
        if "feature" in want:
            assert model.feature_names_in_[tree.feature[node]] == want["feature"]
            threshold = tree.threshold[node]
            assert (None if math.isnan(threshold) else threshold) == want.get("threshold")
    assert_allclose(counts, expected_counts, rtol=0, atol=1e-9)
    assert (model.get_n_leaves(), tree.node_count) == (expected["leaves"], expected["size"])


def assert_same_run(model, facts, expected, X, y):
    test = facts["test_rows"]
    model.fit(X.drop(test), y.drop(test))
    assert_same_tree(model, expected, facts["classes"])
    shares = pd.DataFrame(model.predict_proba(X.loc[test]), columns=model.classes_)
    answered = np.array([label is not None for label in expected["test_predictions"]])
    assert_allclose(
        shares[facts["classes"]][answered],
        np.array(expected["test_probabilities"])[answered],
        rtol=0,
        atol=1e-9,
    )
    labels = model.predict(X.loc[test])[answered]
    assert list(labels) == [label for label in expected["test_predictions"] if label is not None]


@on_the_host
@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize("name", TABLES)
def test_c45_is_j48(shared, name, options, backend):
    facts, X, y = read(shared, name)
    model = C45Classifier(**OPTIONS[options], backend=backend)
    assert_same_run(model, facts, facts["j48"][options], X, y)


# On all of glass, J48 merges refractive indices that are 1e-5 apart. See test_running_weka.py.
@pytest.mark.parametrize("name", [name for name in TABLES if name != "glass"])
def test_c45_is_j48_on_all_rows(shared, name, backend):
    facts, X, y = read(shared, name)
    model = C45Classifier(backend=backend).fit(X, y)
    assert_same_tree(model, facts["j48_all_rows"], facts["classes"])


@pytest.mark.parametrize("name", NOMINAL_TABLES)
def test_id3_is_wekas(shared, name, backend):
    facts, X, y = read(shared, name)
    assert_same_run(ID3Classifier(backend=backend), facts, facts["id3"], X, y)
