"""The time from starting Python to the end of a fit, with imports and any compilation."""

import os
import pickle
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from gputree.benchmark.data import Rows

# Unpickling the estimator imports its library, and no other.
PROGRAM = """
import pathlib, pickle, sys, time
path = pathlib.Path(sys.argv[1])
model, X, y = pickle.loads(path.read_bytes())
moments = [time.time()]
for _ in range(2):
    model.fit(X, y)
    moments.append(time.time())
path.with_suffix(".out").write_bytes(pickle.dumps((model, moments)))
"""


def fit_in_new_process(model: Any, rows: Rows, *, is_first: bool) -> tuple[Any, float, float]:
    """The fitted model, the seconds in all, and what the first fit took beyond a second one.

    With `is_first` the process finds no compiled kernels. Otherwise an earlier one has left them.
    """
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "job")
        path.write_bytes(pickle.dumps((model, rows.X, rows.y)))
        environment = dict(os.environ, NUMBA_CACHE_DIR=folder) if is_first else None
        for _ in range(1 if is_first else 2):
            launched = time.time()
            subprocess.run([sys.executable, "-c", PROGRAM, path], env=environment, check=True)
        model, (ready, first, second) = pickle.loads(path.with_suffix(".out").read_bytes())
    return model, first - launched, max((first - ready) - (second - first), 0.0)
