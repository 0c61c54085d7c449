"""The trees work wherever scikit-learn's own do."""

import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
import sklearn.tree
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import AdaBoostClassifier, BaggingClassifier
from sklearn.inspection import permutation_importance
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from gputree import DecisionTreeClassifier, DecisionTreeRegressor, RandomForestClassifier
from samples import assert_identical, mixed_frame, smooth_table


@parametrize_with_checks([DecisionTreeClassifier(), DecisionTreeRegressor()])
def test_check_estimator(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda tree: make_pipeline(MaxAbsScaler(), tree),
        lambda tree: CalibratedClassifierCV(tree, cv=3),
        lambda tree: AdaBoostClassifier(tree, n_estimators=6, random_state=0),
        lambda tree: BaggingClassifier(tree, n_estimators=4, random_state=0),
    ],
    ids=["pipeline", "calibration", "adaboost", "bagging"],
)
def test_meta_estimators_give_the_answers_they_give_with_scikit_learn(wrap):
    X, y = smooth_table(3, n_rows=400)
    ours, theirs = (
        wrap(kind(max_depth=2, min_samples_leaf=20)).fit(X, y).predict_proba(X)
        for kind in (DecisionTreeClassifier, sklearn.tree.DecisionTreeClassifier)
    )
    assert_allclose(ours, theirs, atol=1e-6)


def test_grid_search_in_two_processes_on_a_raw_frame():
    X, y = mixed_frame(2)
    search = GridSearchCV(DecisionTreeClassifier(), {"max_depth": [1, 3]}, cv=3, n_jobs=2).fit(X, y)
    expected = [cross_val_score(DecisionTreeClassifier(max_depth=d), X, y, cv=3) for d in (1, 3)]
    assert_allclose(search.cv_results_["mean_test_score"], np.mean(expected, axis=1))


def test_permutation_importance_on_a_raw_frame():
    X, _ = mixed_frame(2)
    y = X.town == "Lima"
    result = permutation_importance(DecisionTreeClassifier().fit(X, y), X, y, random_state=0)
    assert list(result.importances_mean > 0) == [True, False, False]


def test_a_clone_is_unfitted_and_fits_the_same_tree():
    X, y = mixed_frame(0)
    model = DecisionTreeRegressor(max_features=2, random_state=3, categorical_features=["town"])
    copy = clone(model.fit(X, y))
    assert not hasattr(copy, "tree_")
    assert_identical(copy.fit(X, y).tree_, model.tree_)


WITHOUT_CUDA = """
import pickle, sys
sys.modules["cupy"] = None
models, X = pickle.load(sys.stdin.buffer)
pickle.dump([model.predict_proba(X) for model in models], sys.stdout.buffer)
"""


def test_a_pickle_predicts_in_a_process_with_no_cuda(backend):
    X, y = mixed_frame(3, n_rows=60)
    models = [DecisionTreeClassifier(backend=backend), RandomForestClassifier(2, backend=backend)]
    expected = [model.fit(X, y).predict_proba(X) for model in models]  # fills any device cache
    hidden = ("PYTHONPATH", "GPUTREE_BACKEND")
    finished = subprocess.run(
        [sys.executable, "-c", WITHOUT_CUDA],
        input=pickle.dumps((models, X)),
        stdout=subprocess.PIPE,
        env={name: value for name, value in os.environ.items() if name not in hidden},
        check=True,
    )
    assert_array_equal(pickle.loads(finished.stdout), expected)
