"""Trees laid out for prediction; `gputree_kernels.routing` describes the words."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gputree_kernels import routing

from .tree import LEAF, Tree, offsets_of

MAX_STRIDE = 16


@dataclass(frozen=True, eq=False)
class PackedTrees:
    nodes: np.ndarray  # (n_nodes, 2) int64
    roots: np.ndarray  # (n_trees,) int32: each tree's first row in `nodes` and in `values`
    strides: np.ndarray  # (n_trees,) int32: the levels to go down before looking for leaves
    codes: np.ndarray  # int32
    values: np.ndarray  # (n_nodes, n_values) float64, in each tree's own order of nodes
    uploads: dict[int, Any] = field(default_factory=dict)  # by device, so that each is made once


def pack(trees: Sequence[Tree]) -> PackedTrees:
    roots = offsets_of(np.array([tree.node_count for tree in trees]))
    first_codes = offsets_of(np.array([len(tree.category_codes) for tree in trees]))
    nodes = np.empty((roots[-1], 2), np.int64)
    for tree, root, first_code in zip(trees, roots.tolist(), first_codes.tolist(), strict=False):
        _pack_tree(tree, root, first_code, nodes)
    codes = np.concatenate([tree.category_codes for tree in trees])
    values = trees[0].value if len(trees) == 1 else np.concatenate([tree.value for tree in trees])
    strides = np.array([_first_stride(tree) for tree in trees], np.int32)
    return PackedTrees(nodes, roots[:-1], strides, codes, np.ascontiguousarray(values[:, 0]))


def _first_stride(tree: Tree) -> int:
    """The mean depth of the training rows, rounded up."""
    counts = tree.n_node_samples
    return min(-(-int(counts[1:].sum()) // max(int(counts[0]), 1)), MAX_STRIDE)


def _pack_tree(tree: Tree, root: int, first_code: int, nodes: np.ndarray) -> None:
    inner = np.flatnonzero(tree.children_left != LEAF)
    left_places = root + 1 + 2 * np.arange(len(inner))
    places = np.full(tree.node_count, root)
    places[tree.children_left[inner]] = left_places
    places[tree.children_right[inner]] = left_places + 1

    tests = routing.LEAF_TEST | np.arange(root, root + tree.node_count)
    shares = tree.value[:, 0]
    if shares.shape[1] > 1:
        labels = shares.argmax(axis=1)
        is_pure = shares[np.arange(len(labels)), labels] == 1
        tests |= labels << routing.LABEL_SHIFT | is_pure * routing.PURE
    links = routing.LEAF | places
    starts = tree.category_offsets[inner].astype(np.int64)
    counts = tree.category_offsets[inner + 1] - starts
    tests[inner] = np.where(
        counts > 0, (first_code + starts) | counts << 32, tree.threshold[inner].view(np.int64)
    )
    links[inner] = (
        left_places
        | tree.feature[inner].astype(np.int64) << routing.COLUMN_SHIFT
        | (tree.missing_go_to_left[inner] == 0).astype(np.int64) << routing.GAPS_RIGHT_SHIFT
        | (counts > 0) * routing.CATEGORICAL
    )
    nodes[places, 0], nodes[places, 1] = tests, links
