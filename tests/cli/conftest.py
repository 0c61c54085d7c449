from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

from gputree.cli import main


class Run(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Run a command line in an empty folder. It must succeed, unless `check` is off."""
    monkeypatch.chdir(tmp_path)

    def run(line, *more, check=True):
        result = Run(main([*line.split(), *map(str, more)]), *capsys.readouterr())
        assert not check or result.status == 0, result.err
        return result

    return run


@pytest.fixture
def churn(tmp_path):
    """A table in which those on the basic plan leave if they spend little, also saved as files."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "plan": rng.choice(["basic", "plus", "pro"], 120),
            "spend": rng.choice([10.5, 20.5, 80.5, 90.5], 120),
            "seats": rng.choice([1, 2, 3, np.nan], 120),
            "signup": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 9, 120), "D"),
        }
    )
    frame["churn"] = np.where((frame.plan == "basic") & (frame.spend < 50), "yes", "no")
    frame.to_csv(tmp_path / "churn.csv", index=False)
    frame.to_parquet(tmp_path / "churn.parquet")
    return frame


@pytest.fixture
def fitted(run, churn):
    """Leaves a tree for `churn` in the file `model`."""
    return run("fit churn.csv --target churn -o model")
