"""The longer cases on the CPU. See `python bench/cpu.py --help` and `--list`."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from gputree.benchmark.case import Case
from gputree.benchmark.contenders import CPU_PEERS
from gputree.benchmark.data import Iris, Synthetic, TableFile, real_tables
from gputree.benchmark.script import main

ALONE = ("cpu",)
EVERYONE = ("cpu", *CPU_PEERS)
QUICK = ("cpu", "intelex", "xgboost", "lightgbm")  # scikit-learn would take minutes
FORESTS = ("cpu", "intelex", "sklearn")
DEFAULTS = ("auto", "sklearn")

MILLION = Synthetic(1_000_000)
DEPTHS = {"8": 8, "16": 16, "full": None}


def trees() -> list[Case]:
    return [
        Case("tree-8", MILLION, ("cpu", "numpy", *CPU_PEERS), 8),
        Case("tree-16", MILLION, EVERYONE, 16),
        Case("tree-full", MILLION, EVERYONE),
        Case("one-thread-16", MILLION, ALONE, 16, threads=1, baseline="tree-16"),
        Case("one-thread-full", MILLION, ALONE, threads=1, baseline="tree-full"),
        Case("forest-1m", MILLION, FORESTS, n_trees=8),
    ]


def harder_data() -> list[Case]:
    """Each against the plain table."""
    variants = {
        "random": replace(MILLION, random_labels=True),
        "weights": replace(MILLION, weighted=True),
        "gaps": replace(MILLION, gap_share=0.1),
    }
    cases = [
        Case(f"{variant}-{name}", data, ALONE, depth, baseline=f"tree-{name}")
        for variant, data in variants.items()
        for name, depth in DEPTHS.items()
    ]
    return [*cases, Case("10m-8", Synthetic(10_000_000), ALONE, 8, baseline="tree-8")]


def shapes() -> list[Case]:
    medium = Synthetic(200_000)
    codes = {"categorical_features": [0, 1, 2, 3]}
    case = partial(Case, contenders=QUICK, max_depth=10)
    return [
        case("shape-regression", replace(MILLION, n_classes=0)),
        # LightGBM would grow a tree for each class, and XGBoost a histogram.
        case("shape-20-classes", replace(medium, n_classes=20), contenders=QUICK[:3]),
        case("shape-1000-classes", Synthetic(20_000, n_classes=1000), contenders=FORESTS),
        case("shape-tiny", Synthetic(150, 4), contenders=EVERYONE),
        case("shape-small", Synthetic(5000), contenders=EVERYONE),
        case("shape-narrow", Synthetic(1_000_000, 3)),
        case("shape-wide", Synthetic(2000, 5000)),
        case(
            "shape-categories",
            replace(medium, n_categorical=4, n_categories=1000),
            parameters=codes,
        ),
        case("shape-sorted", replace(medium, quirk="sorted")),
        case("shape-duplicates", replace(medium, quirk="duplicates")),
        case("shape-rare", replace(MILLION, quirk="rare")),
        Case("shape-chain", Synthetic(5000, 1, quirk="chain"), ("cpu", "sklearn")),
    ]


def memory() -> list[Case]:
    return [
        Case("memory-8", MILLION, ALONE, 8, memory=True),
        Case("memory-full", MILLION, ALONE, memory=True),
        Case("memory-forest", MILLION, ALONE, n_trees=8, memory=True),
    ]


def prediction() -> list[Case]:
    """Each library predicts with its own model, of the same depth."""
    small = Synthetic(10_000)
    return [
        Case("predict-tree", Synthetic(200_000), EVERYONE, 16, predict_rows=1_000_000),
        Case("predict-forest", small, EVERYONE, 16, n_trees=100, predict_rows=200_000),
        # Threads only slow one row down.
        Case("predict-row", small, FORESTS, 16, n_trees=100, predict_rows=1, threads=1),
    ]


def small_jobs() -> list[Case]:
    """What somebody meets who never names a backend."""
    return [
        Case("search-iris", Iris(), DEFAULTS, search=True),
        Case("search-5000", Synthetic(5000), DEFAULTS, search=True),
        Case("process-first-small", Iris(), DEFAULTS, process="first"),
        Case("process-first-large", MILLION, ("auto",), 16, process="first"),
        Case("process-later-large", MILLION, ("auto",), 16, process="later"),
    ]


def real_data(tables: dict[str, TableFile]) -> list[Case]:
    """Our backends get a table with text as it is, and the peers get it already encoded."""
    cases = []
    for name, data in tables.items():
        cases += [
            Case(f"table-{name}-10", data, EVERYONE, 10),
            # Boosting libraries are made for small trees, and are the slowest without a limit.
            Case(f"table-{name}-full", data, FORESTS),
            Case(f"forest-{name}", data, FORESTS, n_trees=10),
        ]
    return cases


def list_cases(folder: Path | None) -> list[Case]:
    cases = trees() + harder_data() + shapes() + memory() + prediction() + small_jobs()
    return cases + (real_data(real_tables(folder)) if folder else [])


if __name__ == "__main__":
    main(list_cases)
