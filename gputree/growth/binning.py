"""`max_bins`: grow the exact tree on bin numbers, then turn its thresholds back into values."""

from dataclasses import replace

import numpy as np

from gputree_kernels.rules import midpoint

from ..backends.protocol import Backend
from ..data.table import Table
from ..model.tree import Tree
from .sampling import Sampler

Edges = dict[int, np.ndarray]  # by column; one with few enough values stays as it is


def bin_table(
    backend: Backend, table: Table, sampler: Sampler, max_bins: int
) -> tuple[Table, Edges]:
    table = table.to_host()
    weights = sampler.weights if sampler.n_draws is None else None
    columns, all_edges = list(table.columns), {}

    def bin_column(index: int) -> None:
        values = np.ascontiguousarray(columns[index])
        edges = _find_edges(
            values if sampler.rows is None else values[sampler.rows], weights, max_bins
        )
        if edges is not None:
            bins = np.searchsorted(edges, values).astype(
                np.result_type(np.float32, np.min_scalar_type(max_bins))
            )
            bins[values != values] = np.nan
            columns[index], all_edges[index] = bins, edges

    backend.map(bin_column, np.flatnonzero(table.n_codes == 0).tolist())
    return Table(columns, table.n_codes), all_edges


def _find_edges(values: np.ndarray, weights: np.ndarray | None, max_bins: int) -> np.ndarray | None:
    """Midpoints between distinct values, at equal shares of the weight."""
    known = values == values
    if weights is None:
        distinct, totals = np.unique(values[known], return_counts=True)
    else:
        distinct, numbers = np.unique(values[known], return_inverse=True)
        totals = np.bincount(numbers, weights[known])
    if len(distinct) <= max_bins:
        return None
    running = np.cumsum(totals)
    lasts = np.searchsorted(running, running[-1] * np.arange(1, max_bins) / max_bins)
    lasts = np.unique(np.minimum(lasts, len(distinct) - 2))
    distinct = distinct.astype(np.float64)
    return midpoint(distinct[lasts], distinct[lasts + 1])


def restore_thresholds(tree: Tree, all_edges: Edges) -> Tree:
    threshold = tree.threshold.copy()
    cuts = np.flatnonzero(np.isfinite(threshold) & (tree.feature >= 0))
    cuts = cuts[np.argsort(tree.feature[cuts], kind="stable")]
    columns, starts = np.unique(tree.feature[cuts], return_index=True)
    for column, nodes in zip(columns.tolist(), np.split(cuts, starts[1:]), strict=False):
        if column in all_edges:
            threshold[nodes] = all_edges[column][threshold[nodes].astype(np.intp)]
    return replace(tree, threshold=threshold)
