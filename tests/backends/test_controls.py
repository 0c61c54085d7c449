"""The controls that the random jobs leave out give the bytes of the `numpy` backend too."""

import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone

import gputree
from samples import assert_identical, mixed_frame, uneven_weights

MODELS = [
    gputree.DecisionTreeClassifier(max_bins=16, class_weight="balanced"),
    gputree.DecisionTreeClassifier(min_samples_split=0.05, min_impurity_decrease=0.002),
    gputree.DecisionTreeRegressor(ccp_alpha=0.002),
    gputree.DecisionTreeRegressor(pruning="post", random_state=0),
    gputree.ID3Classifier(pruning="pre", random_state=0),
    gputree.C45Classifier(pruning="post", random_state=0),
    gputree.RandomForestClassifier(3, class_weight="balanced_subsample", random_state=0),
    gputree.RandomForestRegressor(3, max_samples=0.4, max_bins=16, random_state=0),
    gputree.RandomForestRegressor(30, max_depth=3, max_samples=200, oob_score=True, random_state=0),
]


@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_same_bytes(compiled_backend, model):
    arguments = *mixed_frame(3, n_rows=600), uneven_weights(600)
    fitted = [
        clone(model).set_params(backend=name).fit(*arguments)
        for name in (compiled_backend, "numpy")
    ]
    for ours, theirs in zip(
        *(getattr(each, "estimators_", [each]) for each in fitted), strict=True
    ):
        assert_identical(ours.tree_, theirs.tree_)
    assert_array_equal(*(each.predict(arguments[0]) for each in fitted), strict=True)
    if getattr(model, "oob_score", False):
        assert_array_equal(*(each.oob_prediction_ for each in fitted), strict=True)
