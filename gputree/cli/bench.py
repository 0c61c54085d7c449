"""`gputree bench`: every available backend and installed peer on the same data."""

from typing import Annotated

import typer

from gputree.benchmark.options import AsJson, Only, Save, Skip, Threads


def bench(
    rows: Annotated[int, typer.Option(min=100, help="Rows to train on.")] = 200_000,
    columns: Annotated[int, typer.Option(min=1, help="Numeric columns.")] = 28,
    classes: Annotated[int, typer.Option(min=0, help="Classes, or 0 for regression.")] = 2,
    max_depth: Annotated[int, typer.Option(min=0, help="Depth limit, or 0 for none.")] = 8,
    trees: Annotated[
        int | None, typer.Option(min=1, help="Fit a forest of this many trees.")
    ] = None,
    only: Only = None,
    skip: Skip = None,
    threads: Threads = None,
    as_json: AsJson = False,
    save: Save = None,
) -> None:
    """Time every available backend and installed peer, and check that our models are equal."""
    from gputree.benchmark.case import Case
    from gputree.benchmark.contenders import CONTENDERS
    from gputree.benchmark.data import Synthetic
    from gputree.benchmark.run import run_cases

    if classes == 1 or classes > rows:
        raise typer.BadParameter("use 0, or from 2 to the number of rows", param_hint="--classes")
    data = Synthetic(rows, columns, classes)
    names = tuple(name for name in CONTENDERS if name != "auto")
    case = Case("synthetic", data, names, max_depth=max_depth or None, n_trees=trees)
    run_cases([case], only, skip, threads, as_json, save)
