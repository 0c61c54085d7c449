"""`gputree check`: the first step on a new machine or card."""

from enum import StrEnum
from typing import Annotated

import typer


class Compiled(StrEnum):
    CUDA = "cuda"
    CPU = "cpu"


def check(
    backend: Annotated[
        Compiled | None,
        typer.Option(help="The backend to compare.", show_default="cuda if usable, else cpu"),
    ] = None,
    rows: Annotated[int, typer.Option(min=100, help="Rows in each trial.")] = 20_000,
) -> None:
    """List the backends, and check that the GPU gives the same models as NumPy, bit for bit."""
    from gputree import available_backends, backends
    from gputree.benchmark.agreement import agreement_cases, find_disagreement

    typer.echo(f"Available backends: {', '.join(available_backends())}")
    problem = backends.cuda_problem()
    typer.echo(f"CUDA cannot be used: {problem}" if problem else f"GPU: {backends.device_name()}")
    if problem and backend == Compiled.CUDA:
        raise typer.Exit(1)
    name = (backend or (Compiled.CPU if problem else Compiled.CUDA)).value
    typer.echo(f"\nComparing {name} with numpy (the first run compiles the kernels):")
    failed = False
    for case in agreement_cases(rows):
        typer.echo(f"  {case.name:<28}", nl=False)
        disagreement = find_disagreement(name, case)
        typer.echo(f"FAILED: {disagreement}" if disagreement else "identical")
        failed |= disagreement is not None
    if failed:
        raise typer.Exit(1)
