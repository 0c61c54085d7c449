"""A chart and a Markdown table from the JSON that `--save` wrote."""

import json
from fnmatch import fnmatch
from pathlib import Path
from statistics import geometric_mean
from typing import Annotated, Any

import typer

from gputree.benchmark.case import Result
from gputree.benchmark.contenders import BACKENDS, CONTENDERS
from gputree.benchmark.report import duration, hardware_lines, label_of, notes_on

HEADLINES = ["tree-*", "forest-1m", "predict-tree", "predict-forest"]
OURS, PEER = "#1b7f5c", "#a9b1ba"

Files = Annotated[
    list[Path], typer.Argument(exists=True, help="A case in a later file replaces an earlier one.")
]
Patterns = Annotated[list[str] | None, typer.Option("--case", help="Such as 'tree-*'. Repeat it.")]

app = typer.Typer(add_completion=False, help=__doc__)


def read(files: list[Path], patterns: list[str]) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    runs = [json.loads(file.read_text()) for file in files]
    if any(run["hardware"] != runs[0]["hardware"] for run in runs):
        raise typer.BadParameter("the files are from different machines or library versions")
    cases = {
        case["name"]: case | {"results": [Result(**result) for result in case["results"]]}
        for run in runs
        for case in run["cases"]
        if any(fnmatch(case["name"], pattern) for pattern in patterns)
    }
    if not cases:
        raise typer.BadParameter(f"the files hold no case that matches {', '.join(patterns)}")
    return runs[0]["hardware"], list(cases.values())


def lead_of(results: list[Result]) -> float | None:
    """The fastest peer's time over that of the first of our backends."""
    ours = [result.seconds for result in results if result.contender in BACKENDS]
    peers = [result.seconds for result in results if result.contender not in BACKENDS]
    return min(peers) / ours[0] if ours and peers else None


@app.command()
def table(files: Files, patterns: Patterns = None) -> None:
    """Print the times, and gputree's lead over the fastest peer."""
    hardware, cases = read(files, patterns or ["*"])
    present = {result.contender for case in cases for result in case["results"]}
    names = [name for name in CONTENDERS if name in present]
    rows = [["case", "work", *map(label_of, names), "lead", "notes"]]
    rows.append(["---"] * len(rows[0]))
    for case in cases:
        results, lead = case["results"], lead_of(case["results"])
        times = {result.contender: duration(result.seconds) for result in results}
        rows.append(
            [f"`{case['name']}`", f"{case['job']} {case['model']}"]
            + [times.get(name, "") for name in names]
            + [f"{lead:.2f}×" if lead else "", notes_on(results[0], case["baseline"])]
        )
    print(*(f"| {' | '.join(row)} |" for row in rows), "", sep="\n")
    if leads := [lead for case in cases if (lead := lead_of(case["results"]))]:
        print(f"Lead: geometric mean {geometric_mean(leads):.2f}×, least {min(leads):.2f}×.\n")
    print(hardware_lines(hardware))


@app.command()
def chart(
    files: Files,
    output: Annotated[Path, typer.Option("--output", "-o", help="An .svg or .png file.")],
    patterns: Patterns = None,
) -> None:
    """Draw a panel of times for each case. The default cases are the headline ones."""
    from matplotlib.figure import Figure

    hardware, cases = read(files, patterns or HEADLINES)
    n_columns = min(len(cases), 2)
    n_rows = -(-len(cases) // n_columns)
    figure = Figure((5 * n_columns, 0.5 + 1.9 * n_rows), layout="constrained")
    for number, case in enumerate(cases, 1):
        draw_case(figure.add_subplot(n_rows, n_columns, number), case)
    machine = hardware["gpu"] or f"{hardware['cpu']}, {hardware['cores']} cores"
    figure.supxlabel(f"Time: shorter is better. {machine}.", fontsize=9, color="#555")
    figure.savefig(output, dpi=150)


def draw_case(axes: Any, case: dict[str, Any]) -> None:
    results = sorted(case["results"], key=lambda result: -result.seconds)
    bars = axes.barh(
        [label_of(result.contender) for result in results],
        [result.seconds for result in results],
        color=[OURS if result.contender in BACKENDS else PEER for result in results],
    )
    axes.bar_label(bars, [duration(result.seconds) for result in results], padding=3, fontsize=9)
    title = f"{case['job'].capitalize()} {case['model']}".replace(", ", ",\n", 1)
    axes.set_title(title, loc="left", fontsize=9, fontweight="bold")
    axes.set(xticks=[], xlim=(0, 1.25 * results[0].seconds))
    axes.tick_params(length=0, labelsize=9)
    axes.spines[:].set_visible(False)


if __name__ == "__main__":
    app()
