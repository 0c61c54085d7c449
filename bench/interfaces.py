"""One job through each way of passing a table, as a multiple of its time on an array."""

import subprocess
import sys
import timeit
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import typer

from gputree import DecisionTreeClassifier
from gputree.benchmark.data import Generated
from gputree.benchmark.report import duration

DEPTH = 10
PEER = f"""
import sys, lightgbm, pandas
X = getattr(pandas, "read_" + sys.argv[1].split(".")[-1])(sys.argv[1], engine="pyarrow")
y, limits = X.pop("y"), dict(max_depth={DEPTH}, num_leaves={2**DEPTH}, force_col_wise=True)
lightgbm.train(limits, lightgbm.Dataset(X, y), 1).save_model("peer")
"""


def best_seconds(job):
    job()
    return min(timeit.repeat(job, number=1, repeat=5))


def forms_of(X):
    frame = pd.DataFrame(X).add_prefix("x")
    words = np.array([f"word {number}" for number in range(100)])
    text = {
        name: words[(frame[name].rank(pct=True) * 99).astype(int)] for name in frame.columns[:4]
    }
    return {
        "float32 array": X,
        "float64 array": X.astype(np.float64),
        "pandas": frame,
        "Polars": pl.from_pandas(frame),
        "Arrow": pa.table(frame),
        "pandas, 4 text columns": frame.assign(**text),
    }


def time_forms(X, y):
    print("| Input | Fit | Multiple | Predict | Multiple |\n| --- |" + " ---: |" * 4)
    first = None
    for name, table in forms_of(X).items():
        model = DecisionTreeClassifier(max_depth=DEPTH, backend="cpu")
        times = (
            best_seconds(partial(model.fit, table, y)),
            best_seconds(partial(model.predict, table)),
        )
        first = first or times
        cells = (
            f"{duration(own)} | {own / base:.2f}×" for own, base in zip(times, first, strict=True)
        )
        print(f"| {name} | {' | '.join(cells)} |")


def time_commands(X, y, folder):
    def run(*words):
        command = [sys.executable, *map(str, words)]
        return best_seconds(
            partial(subprocess.run, command, cwd=folder, check=True, capture_output=True)
        )

    frame = pl.from_pandas(pd.DataFrame(X).add_prefix("x").assign(y=y))
    print(
        "\n| File | `gputree fit` | A LightGBM script | `gputree predict` |\n| --- |"
        + " ---: |" * 3
    )
    for kind in "csv", "parquet":
        file, options = folder / f"table.{kind}", ("--max-depth", DEPTH, "--test-size", 0)
        getattr(frame, f"write_{kind}")(file)
        times = (
            run("-m", "gputree", "fit", file, "--target", "y", *options, "-o", "model"),
            run("-c", PEER, file),
            run("-m", "gputree", "predict", "model", file, "-o", f"out.{kind}"),
        )
        print(f"| {kind} | {' | '.join(map(duration, times))} |")


def main(rows: int = 1_000_000):
    train = Generated(rows).load().train
    time_forms(train.X, train.y)
    with TemporaryDirectory() as folder:
        time_commands(train.X, train.y, Path(folder))


if __name__ == "__main__":
    typer.run(main)
