"""Smaller trees from a grown one, with scikit-learn's meanings and no second look at the data."""

import heapq

import numpy as np

from gputree.model.tree import LEAF, Tree


def prune_to_depth(tree: Tree, max_depth: int) -> Tree:
    return tree.cut(tree.depths() >= max_depth)


def prune_by_complexity(tree: Tree, ccp_alpha: float) -> Tree:
    """The smallest subtree that minimises leaf impurity + `ccp_alpha` x leaves.

    As in scikit-learn, a `ccp_alpha` of 0 keeps even the splits that gain nothing.
    """
    if ccp_alpha == 0:
        return tree
    nodes, alphas, _ = _weakest_links(tree)
    at = np.zeros(tree.node_count, bool)
    at[nodes[alphas <= ccp_alpha]] = True
    return tree.cut(at)


def complexity_path(tree: Tree) -> tuple[np.ndarray, np.ndarray]:
    """The `ccp_alpha` of each pruning step, from 0 up, and the total leaf impurity after it."""
    _, alphas, costs = _weakest_links(tree)
    leaves = tree.children_left == LEAF
    shares = tree.weighted_n_node_samples[leaves] / tree.weighted_n_node_samples[0]
    unpruned = np.sum(shares * tree.impurity[leaves])
    return np.append(0.0, alphas), np.cumsum(np.append(unpruned, costs))


def _weakest_links(tree: Tree) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The nodes that weakest-link pruning cuts, in order, with each cut's alpha and added impurity.

    A link is a split together with those below it that fall in the same step; its alpha is their
    mean gain. Going up the tree, a split takes in the links below that are at least as strong as
    itself, since they cannot outlive it. Each subtree keeps its links in a heap, and the smaller
    of two heaps joins the larger, so the work is O(n log^2 n) whatever the tree's shape.
    """
    inner = np.flatnonzero(tree.children_left != LEAF)[::-1]  # children before their parents
    gains = tree.impurity_decreases()[inner]
    heaps: dict[int, list[tuple[float, int, float, int]]] = {}  # (-alpha, node, gain, n_splits)
    for node, right, gain in zip(
        inner.tolist(), tree.children_right[inner].tolist(), gains.tolist(), strict=True
    ):
        smaller, links = sorted((heaps.pop(node + 1, []), heaps.pop(right, [])), key=len)
        for link in smaller:
            heapq.heappush(links, link)
        n_splits = 1
        while links and -links[0][0] >= gain / n_splits:
            _, _, link_gain, link_splits = heapq.heappop(links)
            gain += link_gain
            n_splits += link_splits
        heapq.heappush(links, (-gain / n_splits, node, gain, n_splits))
        heaps[node] = links
    minus_alphas, nodes, costs, _ = np.array(heaps.get(0, [])).reshape(-1, 4).T
    order = np.lexsort((nodes, -minus_alphas))
    return nodes[order].astype(np.intp), -minus_alphas[order], costs[order]
