"""Sort values, none of them NaN, and tell where each came from."""

import numpy as np

from ..pointers import Pointer, ahead
from ..primitives import formula, larger, select, smaller
from .compiler import routine
from .lanes import WIDTH, load, store
from .workspace import Work

RANK_SIZE = 48  # up to here, comparing all pairs in lanes beats splitting further


@formula
def _sort_few(work: Work, values: Pointer, order: Pointer, count: int) -> None:
    """A value's place is the number of smaller ones. Equal values take the next places in turn."""
    ranks, copies, taken = work.found, work.addends, work.offsets
    origins = ahead(taken, RANK_SIZE + WIDTH)
    for i in range(0, count, WIDTH):
        own, rank = load(values, i), load(work.no_starts, 0)
        for j in range(count):
            rank = select(values[j] < own, rank + 1, rank)
        store(ranks, i, rank)
        store(copies, i, own)
        store(origins, i, load(order, i))
        store(taken, i, 0)
    for i in range(count):
        rank = ranks[i]
        place = rank + taken[rank]
        taken[rank] += 1
        values[place], order[place] = copies[i], origins[i]


@formula
def _move_below(values: Pointer, order: Pointer, count: int, pivot: float, or_equal: bool) -> int:
    """Partition with no branch on the data. Returns the size of the lower part."""
    lower = 0
    for i in range(count):
        value, origin = values[i], order[i]
        values[i], order[i] = values[lower], order[lower]
        values[lower], order[lower] = value, origin
        lower += (value < pivot) | (or_equal & (value == pivot))
    return lower


@routine
def sort(work: Work, values: Pointer, count: int) -> None:
    """Sort `values` in place, and write their former places to `work.order`."""
    order, stack = work.order, work.plane_starts
    for i in range(count):
        order[i] = i
    start, n_waiting, noise = 0, 0, np.uint64(count)
    while True:
        own = ahead(values, start)
        if count <= RANK_SIZE:
            _sort_few(work, own, ahead(order, start), count)
            if n_waiting == 0:
                return
            n_waiting -= 2
            start, count = stack[n_waiting], stack[n_waiting + 1]
            continue
        noise = noise * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        third = count // 3
        pick = (np.int64(noise >> np.uint64(33)) * third) >> 31
        a, b, c = own[pick], own[pick + third], own[pick + 2 * third]
        pivot = larger(smaller(a, b), smaller(larger(a, b), c))
        lower = _move_below(own, ahead(order, start), count, pivot, False)
        if lower == 0:  # the pivot is the least value, and all its copies are done
            lower = _move_below(own, ahead(order, start), count, pivot, True)
            start, count = start + lower, count - lower
        elif 2 * lower < count:  # the larger part waits, which keeps the stack short
            stack[n_waiting], stack[n_waiting + 1] = start + lower, count - lower
            count, n_waiting = lower, n_waiting + 2
        else:
            stack[n_waiting], stack[n_waiting + 1] = start, lower
            start, count, n_waiting = start + lower, count - lower, n_waiting + 2
