"""Prediction: each block of rows goes down every tree while it is in the cache."""

import numpy as np

from ..columns import FLOAT32
from ..linking import KernelCompiler
from ..pointers import Pointer, ahead, pointer_at, prefetch
from ..primitives import formula
from ..routing import first_highest
from .compiler import kernel
from .descent import CODES, GAPS, PLAIN, find_leaves
from .lanes import WIDTH, any_of, counting, load

APPLY, AVERAGE, VOTE = range(3)
COLUMNS_PER_TREE = 64  # in wider rows, looking for gaps would cost more than allowing for them
_FLOAT32_INFINITY = int(np.float32(np.inf).view(np.uint32))


@formula
def _has_gaps(address: int, count: int, kind: int) -> bool:
    """Among at least WIDTH adjacent floats."""
    found = counting() < 0
    for i in range(0, count, WIDTH):
        first = min(i, count - WIDTH)
        if kind == FLOAT32:
            sizes = load(pointer_at(address, np.uint32), first) & 0x7FFFFFFF
            found = found | (sizes > _FLOAT32_INFINITY)
        else:
            values = load(pointer_at(address, np.float64), first)
            found = found | (values != values)
    return any_of(found)


@formula
def _may_have_gaps(X: tuple, kind: int, n_rows: int, n_columns: int) -> bool:
    (address, row_stride, column_stride), size = X, 4 if kind == FLOAT32 else 8
    if column_stride == size and row_stride == size * n_columns:
        n_rows, n_columns = n_rows * n_columns, 1
    elif row_stride != size:
        return True
    found = n_rows < WIDTH
    for column in range(n_columns):
        found = found or _has_gaps(address + column * column_stride, n_rows, kind)
    return found


@formula
def _add_values(values: Pointer, width: int, leaves: Pointer, count: int, sums: Pointer) -> None:
    for i in range(count):
        prefetch(ahead(values, leaves[min(i + 16, count - 1)] * width))
        own, own_sums = ahead(values, leaves[i] * width), ahead(sums, i * width)
        if width == 2:
            own_sums[0], own_sums[1] = own_sums[0] + own[0], own_sums[1] + own[1]
        else:
            for place in range(width):
                own_sums[place] += own[place]


@kernel(pipeline_class=KernelCompiler)
def predict_rows(
    action: int,
    nodes: np.ndarray,
    roots: np.ndarray,
    codes: np.ndarray,
    values: np.ndarray,
    X: tuple[int, int, int, int, int, int],
    block_size: int,
    out_address: int,
) -> None:
    """`X` is the address, strides, shape and kind of a float matrix. `out` is as in `Backend`."""
    address, row_stride, column_stride, n_rows, n_columns, kind = X
    n_trees, width = len(roots), values.shape[1]
    trees = pointer_at(nodes.ctypes.data, np.int64), pointer_at(codes.ctypes.data, np.int32)
    scratch, block_sums = np.empty(3 * block_size, np.int64), np.empty(block_size * width)
    leaves = pointer_at(scratch.ctypes.data, np.int64)
    leaf_values = pointer_at(values.ctypes.data, np.float64)
    sums = pointer_at(block_sums.ctypes.data, np.float64)
    for first in range(0, n_rows, block_size):
        count = min(block_size, n_rows - first)
        block, need = (address + first * row_stride, row_stride, column_stride), GAPS
        if len(codes):
            need = CODES
        elif n_columns <= COLUMNS_PER_TREE * n_trees:
            need = GAPS if _may_have_gaps(block, kind, count, n_columns) else PLAIN
        is_summed = action == AVERAGE or (action == VOTE and n_trees > 1)
        for cell in range(count * width * is_summed):
            sums[cell] = 0.0
        for tree in range(n_trees):
            find_leaves(trees, roots[tree], block, kind, need, count, leaves)
            if is_summed:
                _add_values(leaf_values, width, leaves, count, sums)
            for i in range(count * (action == APPLY)):
                pointer_at(out_address, np.int32)[(first + i) * n_trees + tree] = leaves[i]
        for cell in range(count * width * is_summed * (n_trees > 1)):
            sums[cell] /= n_trees
        for cell in range(count * width * (action == AVERAGE)):
            pointer_at(out_address, np.float64)[first * width + cell] = sums[cell]
        for i in range(count * (action == VOTE)):
            shares = ahead(sums, i * width) if is_summed else ahead(leaf_values, leaves[i] * width)
            pointer_at(out_address, np.int64)[first + i] = first_highest(shares, width)
    scratch[0] = block_sums[0] = 0  # or Numba would free them as soon as it had their addresses
