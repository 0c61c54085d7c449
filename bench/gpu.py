"""The longer cases on a GPU, against XGBoost on the same card. See `python bench/gpu.py --help`."""

from dataclasses import replace
from functools import partial

from gputree.benchmark.case import Case
from gputree.benchmark.data import Synthetic
from gputree.benchmark.script import main

TEN_MILLION = Synthetic(10_000_000)
COVERTYPE_SHAPE = Synthetic(465_000, n_columns=54, n_classes=7)

case = partial(Case, contenders=("cuda", "xgboost-cuda"), on_device=True)
CASES = [
    case("tree-8", TEN_MILLION, max_depth=8),
    case("tree-16", TEN_MILLION, max_depth=16),
    case("tree-full", TEN_MILLION),
    case("from-host-8", TEN_MILLION, max_depth=8, on_device=False, baseline="tree-8"),
    case("random-8", replace(TEN_MILLION, random_labels=True), max_depth=8, baseline="tree-8"),
    case("forest", COVERTYPE_SHAPE, max_depth=30, n_trees=100),
    case("predict-tree", Synthetic(1_000_000), max_depth=16, predict_rows=10_000_000),
    case("predict-forest", Synthetic(200_000), max_depth=16, n_trees=100, predict_rows=1_000_000),
]

if __name__ == "__main__":
    main(lambda tables: CASES)
