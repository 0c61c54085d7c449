"""From records, in whatever order a backend made them, to trees in preorder."""

from typing import Any

import numpy as np

from gputree_kernels import layout as at
from gputree_kernels.arrays.segments import spread

from ..backends.protocol import Growing
from ..data.table import Array
from ..model.tree import LEAF, UNDEFINED, Tree, offsets_of


class Preorder:
    """Records sorted by first sample and then depth, which is preorder, tree after tree.

    Fields are read one at a time, so that the records are never all copied at once.
    """

    def __init__(self, backend: Growing, records: list[Array]) -> None:
        self._backend = backend
        xp = backend.xp
        self._records = records if xp is np else [xp.concatenate(records)]  # fewer launches
        starts, depths = (self._join(field).astype(np.int64) for field in (at.START, at.DEPTH))
        self.order = xp.argsort(starts << 31 | depths, kind="stable")

    def _join(self, fields: Any) -> Array:
        parts = [part[:, fields - at.RECORD] for part in self._records]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def read(self, fields: Any, dtype: Any = np.float64) -> np.ndarray:
        values = self._join(fields).astype(dtype, copy=False)
        return self._backend.to_host(values.take(self.order, axis=0))


def assemble(
    records: Preorder, left_codes: np.ndarray, n_codes: np.ndarray, n_classes: int
) -> list[Tree]:
    """`n_classes` is 0 for regression."""
    feature = records.read(at.COLUMN, np.int32)
    inner = feature >= 0
    counts = records.read(at.COUNT, np.int64)
    weights = records.read(at.WEIGHT)
    left = np.flatnonzero(inner).astype(np.int32) + 1
    right = _right_children(records.read(at.START, np.int32), inner, left, counts)

    threshold = np.where(inner, records.read(at.THRESHOLD), UNDEFINED)
    gaps_left = records.read(at.GAPS_LEFT, np.int8)[inner]
    gaps_left = np.where(gaps_left == at.NO_GAPS, weights[left] > weights[right], gaps_left)
    sizes = np.zeros(len(inner), np.int32)
    codes = left_codes[:0]
    if len(left_codes):
        sizes = records.read(at.CODES_COUNT, np.int32)
        owners, places = spread(np, records.read(at.CODES_START, np.int64), sizes)
        codes = np.sort(owners << 32 | left_codes[places]).astype(np.int32)
        listed = sizes > 0
        threshold[listed] = np.nan
        gap_codes = n_codes[feature[listed]] - 1
        gaps_left[listed[inner]] = codes[np.cumsum(sizes[listed]) - 1] == gap_codes
    feature[~inner] = UNDEFINED

    values = records.read(at.VALUES + np.arange(max(n_classes, 1)))
    if n_classes:
        values /= (values @ np.ones(n_classes))[:, None]
    whole = Tree(
        n_features=len(n_codes),
        children_left=_at_inner(inner, left, LEAF, np.int32),
        children_right=_at_inner(inner, right, LEAF, np.int32),
        feature=feature,
        threshold=threshold,
        missing_go_to_left=_at_inner(inner, gaps_left, 0, np.uint8),
        n_node_samples=counts,
        weighted_n_node_samples=weights,
        impurity=records.read(at.IMPURITY) + 0.0,  # never -0.0
        value=values[:, None, :],
        category_offsets=offsets_of(sizes),
        category_codes=codes,
    )
    roots = np.flatnonzero(records.read(at.DEPTH, np.int32) == 0).tolist()
    if len(roots) == 1:
        return [whole]
    ends = [*roots[1:], whole.node_count]
    return [_slice_tree(whole, root, end) for root, end in zip(roots, ends, strict=True)]


def _at_inner(inner: np.ndarray, values: np.ndarray, fill: int, dtype: Any) -> np.ndarray:
    result = np.full(len(inner), fill, dtype)
    result[inner] = values
    return result


def _right_children(
    starts: np.ndarray, inner: np.ndarray, left: np.ndarray, counts: np.ndarray
) -> np.ndarray:
    """A right child is the first node that starts where its sibling ends. It follows a leaf."""
    after_leaf = np.flatnonzero(~inner[:-1]) + 1
    first_at = np.empty(int(starts[-1]) + 1, np.int32)
    first_at[starts[after_leaf]] = after_leaf
    return first_at[starts[left] + counts[left]]


def _slice_tree(whole: Tree, root: int, end: int) -> Tree:
    per_node = (
        "feature threshold missing_go_to_left n_node_samples weighted_n_node_samples impurity value"
    )
    offsets = whole.category_offsets[root : end + 1]
    return Tree(
        n_features=whole.n_features,
        children_left=np.maximum(whole.children_left[root:end] - root, LEAF),
        children_right=np.maximum(whole.children_right[root:end] - root, LEAF),
        category_offsets=offsets - offsets[0],
        category_codes=whole.category_codes[offsets[0] : offsets[-1]],
        **{name: getattr(whole, name)[root:end] for name in per_node.split()},
    )
