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
        self.xp, self.to_host = backend.xp, backend.to_host
        self._records = (
            records if self.xp is np else [self.xp.concatenate(records)]
        )  # fewer launches
        starts, depths = (self._join(field, np.int64) for field in (at.START, at.DEPTH))
        self.order = self.xp.argsort(starts << 31 | depths)
        self.starts, self.is_root = starts.take(self.order), (depths == 0).take(self.order)

    def _join(self, field: int, dtype: Any) -> Array:
        where = slice(field - at.RECORD, None) if field == at.VALUES else field - at.RECORD
        parts = [part[:, where] for part in self._records]
        return self.xp.concatenate(parts, dtype=dtype, casting="unsafe")

    def read(self, field: int, dtype: Any = np.float64) -> Array:
        return self._join(field, dtype).take(self.order, axis=0)


def assemble(
    records: Preorder, left_codes: np.ndarray, n_codes: np.ndarray, n_classes: int
) -> list[Tree]:
    """`n_classes` is 0 for regression. The work is done where the records are."""
    xp = records.xp
    feature, counts = records.read(at.COLUMN, np.int32), records.read(at.COUNT, np.int64)
    weights, is_inner = records.read(at.WEIGHT), feature >= 0
    inner = xp.flatnonzero(is_inner)

    def at_inner(values: Array, fill: int, dtype: Any) -> Array:
        result = xp.full(len(feature), fill, dtype)
        result[inner] = values
        return result

    left = inner + 1
    right = _right_children(xp, records.starts, is_inner, left, counts)
    threshold = at_inner(records.read(at.THRESHOLD)[inner], UNDEFINED, np.float64)
    gaps_left = records.read(at.GAPS_LEFT, np.int8)[inner]
    gaps_left = xp.where(gaps_left == at.NO_GAPS, weights[left] > weights[right], gaps_left)
    values = xp.ascontiguousarray(records.read(at.VALUES)[:, : max(n_classes, 1)])
    if n_classes:  # NumPy sums short rows slowly
        values /= (values @ np.ones(n_classes) if xp is np else values.sum(axis=1))[:, None]
    arrays = {
        "children_left": at_inner(left, LEAF, np.int32),
        "children_right": at_inner(right, LEAF, np.int32),
        "feature": at_inner(feature[inner], UNDEFINED, np.int32),
        "threshold": threshold,
        "missing_go_to_left": at_inner(gaps_left, 0, np.uint8),
        "n_node_samples": counts,
        "weighted_n_node_samples": weights,
        "impurity": records.read(at.IMPURITY) + 0.0,  # never -0.0
        "value": values[:, None, :],
    }
    arrays = {name: records.to_host(array) for name, array in arrays.items()}
    offsets, codes = _list_categories(records, left_codes, n_codes, arrays)
    whole = Tree(len(n_codes), **arrays, category_offsets=offsets, category_codes=codes)
    roots = xp.flatnonzero(records.is_root).tolist()
    if len(roots) == 1:
        return [whole]
    ends = [*roots[1:], whole.node_count]
    return [_slice_tree(whole, root, end) for root, end in zip(roots, ends, strict=True)]


def _right_children(xp: Any, starts: Array, is_inner: Array, left: Array, counts: Array) -> Array:
    """A right child is the first node that starts where its sibling ends. It follows a leaf."""
    after_leaf = xp.flatnonzero(~is_inner[:-1]) + 1
    first_at = xp.empty(int(starts[-1]) + 1, np.int32)
    first_at[starts[after_leaf]] = after_leaf
    return first_at[starts[left] + counts[left]]


def _list_categories(
    records: Preorder, left_codes: np.ndarray, n_codes: np.ndarray, arrays: dict[str, np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the offsets and codes, and sets these splits' thresholds and gaps in `arrays`."""
    if len(left_codes) == 0:
        return np.zeros(len(arrays["feature"]) + 1, np.int32), left_codes
    sizes = records.to_host(records.read(at.CODES_COUNT, np.int32))
    listed, offsets = np.flatnonzero(sizes), offsets_of(sizes)
    starts = records.to_host(records.read(at.CODES_START, np.int64))
    owners, places = spread(np, starts[listed], sizes[listed])
    codes = np.sort(owners << 32 | left_codes[places]).astype(np.int32)
    gap_codes = n_codes[arrays["feature"][listed]] - 1
    arrays["threshold"][listed] = np.nan
    arrays["missing_go_to_left"][listed] = codes[offsets[listed + 1] - 1] == gap_codes
    return offsets, codes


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
