"""C4.5's error-based pruning, with subtree raising.

Each decision needs those below it, so this walks the tree node by node, with a stack in place of
recursion. Rows are touched only in whole arrays, so the walk runs both on NumPy and compiled.
"""

import math
from typing import NamedTuple

import numpy as np

from gputree_kernels.multiway.criteria import TOLERANCE, branch_of, gap_share, part_of
from gputree_kernels.multiway.layout import NO_COLUMN, Branching, Ranks
from gputree_kernels.primitives import formula

LENIENCE = 0.1  # a simpler tree may make this many more estimated errors


class Sample(NamedTuple):
    ranks: Ranks
    rows: np.ndarray  # int32: all of them
    classes: np.ndarray
    weights: np.ndarray
    step: float  # of which every weight is a whole multiple


class Confidence(NamedTuple):
    level: float
    z: float  # the normal quantile of `1 - level`


class Visit(NamedTuple):
    """A node, and its entries: `start:end` of the arrays, and a `share` of those from `gaps` on."""

    node: int
    rows: np.ndarray
    weights: np.ndarray
    start: int
    end: int
    gaps: int
    share: float


@formula
def upper_errors(weight: float, errors: float, confidence: Confidence) -> float:
    """The upper confidence limit of a leaf's errors."""
    if weight <= TOLERANCE:
        return 0.0
    if errors >= 1.0:
        return _wilson_errors(weight, errors, confidence.z)
    at_zero = weight * (1.0 - math.pow(confidence.level, 1.0 / weight))
    at_one = max(_wilson_errors(weight, 1.0, confidence.z) - 1.0, 0.0)
    return errors + at_zero + errors * (at_one - at_zero)


@formula
def _wilson_errors(weight: float, errors: float, z: float) -> float:
    if errors + 0.5 >= weight:
        return weight
    rate, spread = (errors + 0.5) / weight, z * z / weight
    margin = z * math.sqrt((rate * (1.0 - rate) + spread / 4.0) / weight)
    return weight * (rate + spread / 2.0 + margin) / (1.0 + spread)


@formula
def prune(tree: Branching, sample: Sample, confidence: Confidence, raises: bool) -> None:
    """Prune `tree` in place. The nodes that go stay in its arrays, out of the root's reach."""
    errors = np.empty(len(tree.column), np.float64)
    stack = [_whole(0, sample.rows, sample.weights)]
    path = [-1]  # the nodes whose children are being pruned
    while len(stack):
        visit = stack.pop()
        node = visit.node
        rows, weights = _entries(visit, sample.step)
        if node == path[-1]:
            path.pop()
            if _simplify(tree, node, rows, weights, sample, confidence, raises, errors):
                stack.append(_whole(node, rows, weights))
            continue
        count_classes(sample.classes, rows, weights, tree.counts[node])
        tree.n_rows[node] = len(rows)
        errors[node] = _leaf_errors(tree.counts[node], confidence)
        if tree.column[node] != NO_COLUMN:
            for child in _children(tree, node):
                tree.n_rows[child] = 0  # until it gets some
            path.append(node)
            stack.append(_whole(node, rows, weights))
            _push_children(stack, tree, node, rows, weights, sample.ranks)


@formula
def _simplify(
    tree: Branching,
    node: int,
    rows: np.ndarray,
    weights: np.ndarray,
    sample: Sample,
    confidence: Confidence,
    raises: bool,
    errors: np.ndarray,
) -> bool:
    """Keep `node`, make it a leaf, or raise its heaviest child, which returns True."""
    as_leaf, as_tree, as_raised = errors[node], 0.0, math.inf
    heaviest, most = node, 0.0
    for child in _children(tree, node):
        if tree.n_rows[child] > 0:
            as_tree += errors[child]
            weight = sum(tree.counts[child])
            if weight > most - TOLERANCE:
                heaviest, most = child, weight
    if heaviest == node:  # no row with a known value is left
        as_tree = math.inf
    elif raises and tree.column[heaviest] != NO_COLUMN:
        as_raised = _subtree_errors(tree, heaviest, rows, weights, sample, confidence)
    slack = LENIENCE + TOLERANCE
    if as_leaf < min(as_tree, as_raised) + slack:
        tree.column[node], tree.n_children[node] = NO_COLUMN, 0
        return False
    errors[node] = as_tree
    if as_raised >= as_tree + slack:
        return False
    tree.column[node], tree.cut[node] = tree.column[heaviest], tree.cut[heaviest]
    tree.first_child[node] = tree.first_child[heaviest]
    tree.n_children[node] = tree.n_children[heaviest]
    return True


@formula
def _subtree_errors(
    tree: Branching,
    root: int,
    rows: np.ndarray,
    weights: np.ndarray,
    sample: Sample,
    confidence: Confidence,
) -> float:
    """The estimated errors of the subtree at `root` if it were given these rows."""
    total, counts = 0.0, np.empty(tree.counts.shape[1], np.float64)
    stack = [_whole(root, rows, weights)]
    while len(stack):
        visit = stack.pop()
        rows, weights = _entries(visit, sample.step)
        if tree.column[visit.node] == NO_COLUMN:
            count_classes(sample.classes, rows, weights, counts)
            total += _leaf_errors(counts, confidence)
        else:
            _push_children(stack, tree, visit.node, rows, weights, sample.ranks)
    return total


@formula
def _leaf_errors(counts: np.ndarray, confidence: Confidence) -> float:
    weight, most = 0.0, 0.0
    for count in counts:
        weight, most = weight + count, max(most, count)
    return upper_errors(weight, weight - most, confidence)


@formula
def _children(tree: Branching, node: int) -> range:
    return range(tree.first_child[node], tree.first_child[node] + tree.n_children[node])


@formula
def _whole(node: int, rows: np.ndarray, weights: np.ndarray) -> Visit:
    return Visit(node, rows, weights, 0, len(rows), len(rows), 0.0)


@formula
def _push_children(
    stack: list[Visit],
    tree: Branching,
    node: int,
    rows: np.ndarray,
    weights: np.ndarray,
    ranks: Ranks,
) -> None:
    """Only the children that get rows are visited."""
    column, n_branches = tree.column[node], tree.n_children[node]
    rows, weights, offsets, totals = sort_by_branch(
        ranks.cells[column], ranks.gap[column], tree.cut[node], n_branches, rows, weights
    )
    known_weight = sum(totals[:n_branches])
    for branch in range(n_branches):
        if totals[branch] == 0:
            continue
        share = float(gap_share(totals[branch], known_weight))
        start, end, gaps = offsets[branch], offsets[branch + 1], offsets[n_branches]
        stack.append(Visit(tree.first_child[node] + branch, rows, weights, start, end, gaps, share))


@formula
def _entries(visit: Visit, step: float) -> tuple[np.ndarray, np.ndarray]:
    if visit.share == 0.0 or visit.gaps == len(visit.rows):
        return visit.rows[visit.start : visit.end], visit.weights[visit.start : visit.end]
    return join_gaps(visit, step)


# The three passes over rows. `cpu.multiway_prune` gives each a loop to be compiled in its place.


def count_classes(
    classes: np.ndarray, rows: np.ndarray, weights: np.ndarray, counts: np.ndarray
) -> None:
    counts[:] = np.bincount(classes[rows], weights, len(counts))


def sort_by_branch(
    cells: np.ndarray, gap: int, cut: int, n_branches: int, rows: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The rows and weights by branch, gaps last; where each branch starts; and its weight."""
    branches = branch_of(cells[rows], gap, cut, n_branches)
    order = np.argsort(branches.astype(np.min_scalar_type(n_branches)), kind="stable")
    offsets = np.cumsum(np.bincount(branches + 1, minlength=n_branches + 2))
    return rows[order], weights[order], offsets, np.bincount(branches, weights, n_branches + 1)


def join_gaps(visit: Visit, step: float) -> tuple[np.ndarray, np.ndarray]:
    own, gaps = slice(visit.start, visit.end), slice(visit.gaps, None)
    return (
        np.concatenate((visit.rows[own], visit.rows[gaps])),
        np.concatenate((visit.weights[own], part_of(visit.weights[gaps], visit.share, step))),
    )
