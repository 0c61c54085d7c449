"""Prediction: a block of rows goes down one tree a level at a time, with no branch on the data."""

import numpy as np

from ..columns import FLOAT32, FLOAT64
from ..linking import KernelCompiler
from ..pointers import Pointer, ahead, pointer_at, prefetch, read_number
from ..primitives import formula
from ..routing import LEAF, LOW_HALF, column_in, first_highest, numeric_step, step
from .compiler import kernel, routine

APPLY, AVERAGE, VOTE = range(3)
LEVELS_PER_SWEEP = 4  # finished rows stay in their leaves until the next sweep drops them


@formula
def _go_down(trees: tuple, X: tuple, kind: int, has_codes: bool, moving: tuple, count: int) -> None:
    (nodes, codes), (address, row_stride, column_stride), (rows, places) = trees, X, moving
    for i in range(count):
        node = ahead(nodes, 2 * places[i])
        test, link = node[0], node[1]
        value = read_number(address + rows[i] * row_stride + column_in(link) * column_stride, kind)
        places[i] = step(test, link, value, codes) if has_codes else numeric_step(test, link, value)


@routine
def _find_leaves(
    trees: tuple, root: int, X: tuple, kind: int, has_codes: bool, count: int, scratch: Pointer
) -> None:
    """Write each row's leaf to the start of `scratch`."""
    rows, places = moving = ahead(scratch, count), ahead(scratch, 2 * count)
    for i in range(count):
        rows[i], places[i] = i, root
    while count:
        for _ in range(LEVELS_PER_SWEEP):
            if has_codes:
                _go_down(trees, X, kind, True, moving, count)
            elif kind == FLOAT32:
                _go_down(trees, X, FLOAT32, False, moving, count)
            else:
                _go_down(trees, X, FLOAT64, False, moving, count)
        n_moving = 0
        for i in range(count):
            row, place = rows[i], places[i]
            node = ahead(trees[0], 2 * place)
            scratch[row], rows[n_moving], places[n_moving] = node[0] & LOW_HALF, row, place
            n_moving += node[1] & LEAF == 0
        count = n_moving


@kernel(pipeline_class=KernelCompiler)
def predict_rows(
    action: int,
    nodes: np.ndarray,
    roots: np.ndarray,
    codes: np.ndarray,
    values: np.ndarray,
    X: tuple[int, int, int, int],
    n_rows: int,
    block_size: int,
    out_address: int,
) -> None:
    """`X` is the address, strides and kind of a float matrix. `out` is as `Backend` returns it."""
    n_trees, width = len(roots), values.shape[1]
    trees = pointer_at(nodes.ctypes.data, np.int64), pointer_at(codes.ctypes.data, np.int32)
    scratch, block_sums = np.empty(3 * block_size, np.uint32), np.empty(block_size * width)
    leaves, leaf_values = (
        pointer_at(scratch.ctypes.data, np.uint32),
        pointer_at(values.ctypes.data, np.float64),
    )
    sums = pointer_at(block_sums.ctypes.data, np.float64)
    for first in range(0, n_rows, block_size):
        count, block = min(block_size, n_rows - first), (X[0] + first * X[1], X[1], X[2])
        for cell in range(count * width if action != APPLY else 0):
            sums[cell] = 0.0
        for tree in range(n_trees):
            _find_leaves(trees, roots[tree], block, X[3], len(codes) > 0, count, leaves)
            if action == APPLY:
                for i in range(count):
                    pointer_at(out_address, np.int32)[(first + i) * n_trees + tree] = leaves[i]
            else:
                _add_values(leaf_values, width, leaves, count, sums)
        for cell in range(count * width if action != APPLY else 0):
            sums[cell] /= n_trees
        if action == AVERAGE:
            for cell in range(count * width):
                pointer_at(out_address, np.float64)[first * width + cell] = sums[cell]
        elif action == VOTE:
            for i in range(count):
                pointer_at(out_address, np.int32)[first + i] = first_highest(
                    ahead(sums, i * width), width
                )
    scratch[0] = block_sums[0] = 0  # or Numba would free them as soon as it had their addresses


@formula
def _add_values(values: Pointer, width: int, leaves: Pointer, count: int, sums: Pointer) -> None:
    for i in range(count):
        prefetch(ahead(values, leaves[min(i + 16, count - 1)] * width))
        own, own_sums = ahead(values, leaves[i] * width), ahead(sums, i * width)
        for place in range(width):
            own_sums[place] += own[place]
