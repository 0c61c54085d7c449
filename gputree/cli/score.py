"""`gputree score`."""

from typing import Annotated

import typer

from gputree.cli.options import Columns, DataFile, Reading, Running


def score(
    file: DataFile,
    *,
    target: Annotated[str, typer.Option("--target", "-t", help="The column of classes.")],
    running: Running,
    columns: Columns,
    reading: Reading,
) -> None:
    """Print each column's information gain, gain ratio and Gini impurity."""
    from gputree import entropy, gini, score_features
    from gputree.cli.inputs import read_training_data

    X, y, categorical = read_training_data(file, target, columns, reading, "any")
    scores = score_features(X, y, categorical_features=categorical, **running.parameters())
    typer.echo(f"Target {target!r}: entropy {entropy(y):.4f}, gini {gini(y):.4f}\n")
    typer.echo(scores)
