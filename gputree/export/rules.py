"""A tree as a table of rules, one for each leaf."""

from collections.abc import Iterator, Sequence
from typing import Any

from gputree.export.conditions import Condition
from gputree.export.description import Description, describe


def export_rules(
    decision_tree: Any,
    *,
    feature_names: Sequence[str] | None = None,
    class_names: Sequence[str] | None = None,
) -> list[dict[str, Any]]:
    """A row for each leaf, ready for `pandas.DataFrame` or `polars.DataFrame`.

    Each row has `leaf` (the node's number), `conditions` (the path in words, with one condition
    for each column), `samples` (training rows), `support` (their share of the training weight) and
    `prediction`. A classifier's rows also have the `probability` of that prediction.
    """
    description = describe(decision_tree, feature_names, class_names)
    tree = description.tree
    rows = []
    for leaf, conditions in merged_paths(description):
        parts = [description.words(condition) for condition, _ in conditions]
        if len(parts) > 1:
            parts = [f"({part})" if part.endswith(" or missing") else part for part in parts]
        row = {
            "leaf": leaf,
            "conditions": " and ".join(parts) or "always",
            "samples": int(tree.n_node_samples[leaf]),
            "support": float(tree.weighted_n_node_samples[leaf] / tree.weighted_n_node_samples[0]),
            "prediction": description.prediction(leaf),
        }
        if description.class_names is not None:
            row["probability"] = float(description.values[leaf, description.winners[leaf]])
        if class_names is not None:
            row["prediction"] = description.outcome(leaf)
        rows.append(row)
    return rows


def merged_paths(
    description: Description, height: int = 0
) -> Iterator[tuple[int, list[tuple[Condition, float]]]]:
    """Each leaf, and for each column on its path: the merged condition, and a gap's share.

    With `height`, the largest subtrees of at most that many levels take the place of the leaves.
    """
    path: list[dict[int, tuple[Any, float]]] = []  # by depth, then by column
    for node, depth, branch in description.walk():
        if depth > len(path):  # inside such a subtree
            continue
        del path[depth:]
        merged = dict(path[-1]) if path else {}
        if branch is not None:
            new, share = branch.condition, description.gap_shares[node]
            old, old_share = merged.get(new.column, (new, 1.0))
            merged[new.column] = old.intersection(new), old_share * share
        if description.is_leaf(node) or (height and description.height(node) <= height):
            yield node, list(merged.values())
        else:
            path.append(merged)
