import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from gputree.growth import best_first, pruning
from gputree.model.tree import LEAF, Tree


def preorder(tree):
    """scikit-learn numbers a best-first tree in the order of growth."""
    order, stack = [], [0]
    while stack:
        order.append(node := stack.pop())
        if tree.children_left[node] != LEAF:
            stack += [tree.children_right[node], tree.children_left[node]]
    return np.array(order)


def as_tree(model):
    theirs = model.tree_
    order = preorder(theirs)
    number = np.append(np.argsort(order), LEAF).astype(np.int32)
    copied = "feature threshold missing_go_to_left n_node_samples weighted_n_node_samples impurity"
    return Tree(
        n_features=theirs.n_features,
        children_left=number[theirs.children_left[order]],
        children_right=number[theirs.children_right[order]],
        value=theirs.value[order],
        category_offsets=np.zeros(len(order) + 1, np.int32),
        category_codes=np.zeros(0, np.int32),
        **{name: getattr(theirs, name)[order] for name in copied.split()},
    )


@pytest.fixture(params=range(6))
def problem(request):
    """scikit-learn's tree, and one column with fractional weights, so that nothing ties."""
    rng = np.random.default_rng(request.param)
    X = rng.normal(size=(300, 1))
    y = np.sin(3 * X[:, 0]) + rng.normal(size=300)
    weights = rng.uniform(0.5, 2, 300)
    model = DecisionTreeRegressor()
    if request.param % 2:
        model, y = DecisionTreeClassifier(min_samples_leaf=3), np.digitize(y, [-0.5, 0.5])
    return model, (X, y, weights)


@pytest.fixture
def grow(problem):
    model, data = problem
    return lambda **limits: clone(model).set_params(**limits).fit(*data)


def assert_same_nodes(tree, model):
    expected = as_tree(model)
    for name in ("children_left", "children_right", "feature", "threshold", "n_node_samples"):
        assert_array_equal(getattr(tree, name), getattr(expected, name), err_msg=name)


@pytest.mark.parametrize("n_leaves", [2, 3, 10, 40])
def test_prune_to_leaves_matches_best_first_growth(grow, n_leaves):
    pruned = best_first.prune_to_leaves(as_tree(grow()), n_leaves)
    assert_same_nodes(pruned, grow(max_leaf_nodes=n_leaves))


@pytest.mark.parametrize("depth", [1, 4, 1000])
def test_prune_to_depth_matches_limited_growth(grow, depth):
    assert_same_nodes(pruning.prune_to_depth(as_tree(grow()), depth), grow(max_depth=depth))


@pytest.mark.parametrize("alpha", [0, 1e-4, 3e-3, 0.02, np.inf])
def test_prune_by_complexity_matches_scikit_learn(grow, alpha):
    pruned = pruning.prune_by_complexity(as_tree(grow()), alpha)
    assert_same_nodes(pruned, grow(ccp_alpha=min(alpha, 1e9)))


def test_complexity_path_matches_scikit_learn(problem):
    model, data = problem
    alphas, impurities = pruning.complexity_path(as_tree(model.fit(*data)))
    expected = model.cost_complexity_pruning_path(*data)
    assert_allclose(alphas, expected["ccp_alphas"], atol=1e-13)
    assert_allclose(impurities, expected["impurities"], atol=1e-13)


def test_each_alpha_of_the_path_gives_the_impurity_beside_it(grow):
    tree = as_tree(grow())
    for alpha, impurity in zip(*pruning.complexity_path(tree), strict=True):
        pruned = pruning.prune_by_complexity(tree, alpha)
        costs = (pruned.weighted_n_node_samples * pruned.impurity)[pruned.children_left == LEAF]
        assert costs.sum() / tree.weighted_n_node_samples[0] == pytest.approx(impurity, abs=1e-12)
    assert pruned.node_count == 1


@pytest.mark.parametrize("seed", range(40))
def test_best_first_in_many_trees_matches_a_queue_for_each(seed):
    """Few distinct gains, so that most steps are ties."""
    rng = np.random.default_rng(seed)
    above, roots, path = [], [], []
    for node in range(120):
        path = path[: rng.integers(len(path)) + 1] if path and rng.random() < 0.4 else path
        path = [] if rng.random() < 0.03 else path
        above.append(path[-1] if path else node)
        path.append(node)
        roots.append(path[0])
    decrease, n_splits = rng.integers(2 + seed, size=120) * 1.0, int(rng.integers(1, 30))
    expected = []
    for root in set(roots):
        queue = [root]
        for _ in range(min(n_splits, roots.count(root))):
            expected.append(best := min(queue, key=lambda node: (-decrease[node], node)))
            queue.remove(best)
            queue += [node for node in range(best + 1, 120) if above[node] == best]
    found = best_first.first_steps(np.array(above), np.array(roots), decrease, n_splits)
    assert np.flatnonzero(found).tolist() == sorted(expected)


def test_a_single_leaf_stays_as_it_is():
    tree = as_tree(DecisionTreeClassifier().fit([[0], [0]], [0, 1]))
    assert_array_equal(pruning.complexity_path(tree), [[0.0], [0.5]])
    for prune in (best_first.prune_to_leaves, pruning.prune_to_depth, pruning.prune_by_complexity):
        assert prune(tree, 2).node_count == 1


def test_a_chain_deeper_than_the_recursion_limit():
    X, y = np.arange(1500.0)[:, None], np.arange(1500) % 2
    tree = as_tree(DecisionTreeClassifier().fit(X, y))
    assert pruning.prune_to_depth(tree, 1200).max_depth == 1200
    assert best_first.prune_to_leaves(tree, 1200).n_leaves == 1200
    alphas, impurities = pruning.complexity_path(tree)
    assert impurities[[0, -1]] == pytest.approx([0, 0.5])
    assert pruning.prune_by_complexity(tree, alphas[-1]).n_leaves == 1
