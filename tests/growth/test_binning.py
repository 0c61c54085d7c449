import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_array_equal

from gputree import DecisionTreeRegressor
from gputree.growth import binning
from samples import assert_same_splits, smooth_table

columns = st.sampled_from(["f8", "f4", "i4", "u1"]).flatmap(
    lambda dtype: arrays(dtype, st.integers(1, 60), fill=st.nothing())
)


@pytest.mark.filterwarnings("error")
@given(columns, st.integers(2, 9))
def test_bins_are_those_of_a_binary_search(values, max_bins):
    known = values[values == values]
    edges = binning.find_edges(values, None, max_bins)
    assert (edges is None) == (len(np.unique(known)) <= max_bins)
    if edges is not None:
        expected = np.where(values == values, (values[:, None] > edges).sum(axis=1), np.nan)
        assert_array_equal(binning.find_bins(values, edges), expected)
        assert len(np.unique(expected[values == values])) == len(edges) + 1 <= max_bins


@given(arrays("i1", 30), arrays("i1", 30, elements=st.integers(1, 4)), st.integers(2, 9))
def test_whole_weights_give_the_edges_of_repeated_rows(values, weights, max_bins):
    assert_array_equal(
        binning.find_edges(values, weights * 1.0, max_bins),
        binning.find_edges(np.repeat(values, weights), None, max_bins),
    )


def test_bins_hold_equal_shares_and_take_a_byte_a_value(monkeypatch):
    monkeypatch.setattr(binning, "BLOCK_ROWS", 1000)
    values = np.random.default_rng(0).lognormal(size=256 * 30)
    bins = binning.find_bins(values, binning.find_edges(values, None, 256))
    assert bins.dtype == np.uint8
    assert_array_equal(np.bincount(bins), [30] * 256)


def test_a_binned_tree_is_the_exact_tree_of_the_bin_numbers(backend):
    X, y = smooth_table(0, n_rows=320, n_columns=3)
    numbers = X.argsort(axis=0).argsort(axis=0) // 20
    binned = DecisionTreeRegressor(max_bins=16, max_depth=5, backend=backend).fit(X, y)
    exact = DecisionTreeRegressor(max_depth=5).fit(numbers, y)
    assert_array_equal(binned.apply(X), exact.apply(numbers))
    assert_array_equal(binned.predict(X), exact.predict(numbers))


def test_rows_with_no_weight_move_no_edge():
    X, y = smooth_table(0)
    X[::9, 0] = np.nan
    kept = X[:, 3] > 0
    model = DecisionTreeRegressor(max_bins=5)
    assert_same_splits(model.fit(X, y, kept).tree_, model.fit(X[kept], y[kept]).tree_)
