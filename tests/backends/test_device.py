"""Input on the GPU, streams, and a GPU that is short of memory."""

import logging
from contextlib import contextmanager
from importlib import import_module

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from gputree import (
    DecisionTreeClassifier,
    RandomForestClassifier,
    RandomForestRegressor,
    available_backends,
)
from samples import assert_identical, smooth_table

pytestmark = pytest.mark.cuda

LAYOUTS = {
    "float32": lambda X: X.astype(np.float32),
    "fortran": lambda X: X.T.copy().T,
    "strided": lambda X: X[::-1, ::2],
    "int16": lambda X: (X * 50).astype(np.int16),
    "bool": lambda X: X > 0,
    "subnormal": lambda X: (X * 1000).astype(np.int32).clip(0, None).view(np.float32),
}


@pytest.fixture
def cupy(monkeypatch):
    monkeypatch.delenv("GPUTREE_BACKEND", raising=False)
    return import_module("cupy")


@contextmanager
def memory_limit(cupy, n_bytes):
    pool = cupy.get_default_memory_pool()
    pool.free_all_blocks()
    pool.set_limit(size=pool.total_bytes() + n_bytes)
    try:
        yield
    finally:
        pool.set_limit(size=0)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_on_the_host_or_the_device(cupy, layout):
    X, y = smooth_table(3, n_rows=700)
    on_host, on_device = LAYOUTS[layout](X), LAYOUTS[layout](cupy.asarray(X))
    expected = DecisionTreeClassifier(max_depth=5, backend="numpy").fit(on_host, y)
    uploaded = DecisionTreeClassifier(max_depth=5, backend="cuda").fit(on_host, y)
    model = DecisionTreeClassifier(max_depth=5).fit(on_device, cupy.asarray(y))
    assert model.backend_ == "cuda"
    assert_identical(uploaded.tree_, expected.tree_)
    assert_identical(model.tree_, expected.tree_)
    assert isinstance(uploaded.predict(on_host), np.ndarray)
    for method in "predict", "predict_proba", "apply":
        answer = getattr(model, method)(on_device)
        assert isinstance(answer, cupy.ndarray)
        assert_array_equal(answer.get(), getattr(expected, method)(on_host))


def test_work_on_the_callers_stream(cupy):
    X, y = smooth_table(0, n_rows=500)
    expected = RandomForestRegressor(3, random_state=0, backend="numpy").fit(2 * X, y)
    with cupy.cuda.Stream(non_blocking=True) as stream:
        doubled = 2 * cupy.asarray(X)
        model = RandomForestRegressor(3, random_state=0).fit(doubled, y)
        assert cupy.cuda.get_current_stream() is stream
        assert_array_equal(model.predict(doubled).get(), expected.predict(2 * X))


def test_a_model_is_uploaded_once(cupy):
    X, y = smooth_table(2)
    model = DecisionTreeClassifier(backend="cuda").fit(X, y)
    model.predict(X)
    (first,) = model._pack().uploads.values()
    model.predict_proba(X)
    (second,) = model._pack().uploads.values()
    assert first is second


def test_cuda_says_how_much_memory_it_needed(cupy):
    X, y = smooth_table(2, n_rows=50_000)
    with memory_limit(cupy, 500_000), pytest.raises(MemoryError, match=r"about [\d.]+ MB.*'cpu'"):
        DecisionTreeClassifier(backend="cuda").fit(X, y)


def test_auto_goes_on_with_the_cpu(cupy, caplog):
    X, y = smooth_table(2, n_rows=50_000)
    placed = cupy.asarray(X)
    with memory_limit(cupy, 500_000), caplog.at_level(logging.WARNING, "gputree"):
        model = DecisionTreeClassifier(max_depth=3).fit(placed, y)
    assert model.backend_ != "cuda" and "Continuing on the CPU" in caplog.text
    expected = DecisionTreeClassifier(max_depth=3, backend="numpy").fit(X, y)
    assert_identical(model.tree_, expected.tree_)


def test_a_gpu_that_is_full_at_first_is_still_available(cupy, monkeypatch):
    monkeypatch.setattr("gputree.backends.device._verdict", None)
    with memory_limit(cupy, 1):
        assert "cuda" in available_backends()


def test_a_forest_sizes_its_batches_to_the_free_memory(cupy):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(250, 3)), rng.integers(26, size=250)
    with memory_limit(cupy, 3_000_000):
        assert len(RandomForestClassifier(20, max_depth=14, backend="cuda").fit(X, y)) == 20
