"""The command line of a script that lists cases."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from gputree.benchmark.case import Case
from gputree.benchmark.data import TableFile
from gputree.benchmark.options import AsJson, Only, Save, Skip, Threads
from gputree.benchmark.run import run_cases, select_cases


def main(list_cases: Callable[[Path | None], Sequence[Case]]) -> None:
    """`list_cases` is given the folder of real tables, if the user named one."""

    def command(
        names: Annotated[
            list[str] | None, typer.Argument(help="Cases to run, such as 'tree-*'. Default: all.")
        ] = None,
        tables: Annotated[
            Path | None,
            typer.Option(exists=True, file_okay=False, help="A folder with the real tables."),
        ] = None,
        only: Only = None,
        skip: Skip = None,
        threads: Threads = None,
        trees: Annotated[int | None, typer.Option(min=1, help="Trees in each forest.")] = None,
        scale: Annotated[float, typer.Option(min=0, help="Multiply the numbers of rows.")] = 1.0,
        show: Annotated[bool, typer.Option("--list", help="Only name the cases.")] = False,
        as_json: AsJson = False,
        save: Save = None,
    ) -> None:
        """Time gputree and its peers side by side."""
        cases = [
            replace(case.scaled(scale), n_trees=case.n_trees and (trees or case.n_trees))
            for case in select_cases(list_cases(tables), names or ["*"])
        ]
        for case in cases:
            if isinstance(case.data, TableFile) and not case.data.path.is_file():
                raise typer.BadParameter(f"{case.name} needs the file {case.data.path}")
        if show:
            typer.echo("\n".join(f"{case.name:<28}{', '.join(case.contenders)}" for case in cases))
        else:
            run_cases(cases, only, skip, threads, as_json, save)

    typer.run(command)
