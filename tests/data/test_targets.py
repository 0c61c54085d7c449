import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from sklearn.exceptions import DataConversionWarning

from gputree import DecisionTreeClassifier, DecisionTreeRegressor

X = np.arange(3.0)[:, None]
CONTAINERS = [list, tuple, np.array, pd.Series, pd.Index, pd.array, pl.Series, pa.array]


@pytest.mark.parametrize("container", [*CONTAINERS, pd.Categorical])
@pytest.mark.parametrize(
    "labels",
    [["b", "", "a"], [7, -3, 7], [2**62 + 1, 2**62, 0], [True, False, True], [2.0, 1.0, -1.0]],
)
def test_labels_come_back_as_they_were(container, labels):
    model = DecisionTreeClassifier().fit(X, container(labels))
    predicted = model.predict(X).tolist()
    assert predicted == labels and type(predicted[0]) is type(labels[0])
    assert model.classes_.tolist() == sorted(set(labels))


@pytest.mark.parametrize("dtype", ["i1", "u1", "f4", "U3", "S3"])
def test_classes_keep_the_dtype(dtype):
    y = np.array([127, 0, 5]).astype(dtype)
    predicted = DecisionTreeClassifier().fit(X, y).predict(X)
    assert predicted.dtype == y.dtype and predicted.tolist() == y.tolist()


@pytest.mark.parametrize("container", CONTAINERS)
def test_numbers_and_weights_in_any_container(container):
    model = DecisionTreeRegressor().fit(0 * X, container([1, 2, 8]), container([3, 0, 1]))
    assert model.predict([[0]]) == pytest.approx([11 / 4])


@pytest.mark.parametrize("container", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_target_of_one_column_warns(container):
    with pytest.warns(DataConversionWarning):
        model = DecisionTreeClassifier().fit(X, container({"y": ["a", "b", "a"]}))
    assert_array_equal(model.predict(X), ["a", "b", "a"])


@pytest.mark.parametrize(
    "estimator, y, message",
    [
        (DecisionTreeClassifier, None, "y is None"),
        (DecisionTreeClassifier, [0, 1], "3 rows, but y has 2"),
        (DecisionTreeClassifier, pd.Series(["a", None, "b"], name="churn"), "'churn'.*missing"),
        (DecisionTreeClassifier, [0, 1.5, 2], "continuous.*regressor"),
        (DecisionTreeClassifier, [0, "a", 2], "mixed"),
        (DecisionTreeClassifier, np.ones((3, 2)), "Several targets"),
        (DecisionTreeRegressor, [0, np.nan, 2], "missing.*position 1.*Drop"),
        (DecisionTreeRegressor, pl.Series([0, None, 2]), "missing"),
        (DecisionTreeRegressor, [0, np.inf, 2], "infinity"),
        (DecisionTreeRegressor, ["a", "b", "c"], "must hold numbers"),
    ],
)
def test_bad_targets(estimator, y, message):
    with pytest.raises(ValueError, match=message):
        estimator().fit(X, y)


@pytest.mark.parametrize(
    "weights, message",
    [
        ([1, -1, 1], "negative"),
        ([1, np.nan, 1], "missing"),
        ([1, np.inf, 1], "infinity"),
        ([0, 0, 0], "zero in every row"),
        ([1, 1], "3 rows"),
        (["a", "b", "c"], "numbers"),
    ],
)
def test_bad_weights(weights, message):
    with pytest.raises(ValueError, match=f"sample_weight.*{message}"):
        DecisionTreeClassifier().fit(X, [0, 1, 0], weights)
