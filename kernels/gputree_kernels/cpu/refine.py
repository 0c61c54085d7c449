"""Look inside the bins whose bound reaches the best split so far."""

from .. import layout as at
from ..bins import N_BINS
from ..bounds import rows_in
from ..pointers import Pointer, ahead, byte_at
from ..primitives import Vector, formula, larger, smaller, to_int
from ..rules import INFINITY
from .columns import read_values
from .compiler import routine
from .histogram import bounds_of, fetch_ahead, fill, histogram_of, locate_tile, read_bin
from .lanes import WIDTH, load, planes_at, store
from .layers import count_layers, tighten
from .measure import find_range
from .scan import scan
from .sweep import sweep
from .workspace import STRIDE, TILE, Work, measured, samples_of

RUN_SIZE = 24  # neighbouring live bins are scanned together up to this many rows
ROWS_PER_FINE_BIN = 8
LAYERED_SHARE = 0.25  # of a node's rows: with more of them alive, layers cost less than collecting


@routine
def _plan(work: Work, node: Vector, slot: int, start: int) -> int:
    """Give each live bin its part of a pool, from `start` on. Returns where they end."""
    bounds, histogram = bounds_of(work, slot), histogram_of(work, slot)
    is_alive, cursors = ahead(work.is_alive, slot * STRIDE), ahead(work.cursors, slot * STRIDE)
    sizes, rules, n_bins = work.bin_sizes, work.rules, work.slot_bins[slot]
    for bin in range(1, n_bins, WIDTH):
        through, before = planes_at(histogram, bin, STRIDE), planes_at(histogram, bin - 1, STRIDE)
        store(sizes, bin, rows_in(through, before, rules, work.n_classes))
        store(is_alive, bin, load(bounds, bin) >= node[at.LEVEL])
    is_alive[0], cursors[0] = 0, start
    for bin in range(1, n_bins):
        cursors[bin] = start
        start += int(sizes[bin]) * is_alive[bin]
    return start


@formula
def _collect(work: Work, slot: int, cells: Pointer, first: int, count: int, pool: Pointer) -> None:
    """Add a tile's live samples to their bins. Each cursor ends where the next bin starts."""
    is_alive, cursors = ahead(work.is_alive, slot * STRIDE), ahead(work.cursors, slot * STRIDE)
    offsets, found, n_found = work.offsets, work.found, 0
    for i in range(count):
        found[n_found] = i
        n_found += is_alive[byte_at(cells, offsets[i])]
    for number in range(n_found):
        i = found[number]
        bin = byte_at(cells, offsets[i])
        pool[cursors[bin]] = first + i
        cursors[bin] += 1


@routine
def _next_run(work: Work, node: Vector, slot: int, bin: int) -> tuple[int, int, int]:
    """The next bins from `bin` on that are still alive. Sets `work.before` for them.

    Returns the bin after them, and the start and number of their samples in the pool.
    """
    is_alive, cursors = ahead(work.is_alive, slot * STRIDE), ahead(work.cursors, slot * STRIDE)
    bounds, n_bins = bounds_of(work, slot), work.slot_bins[slot]
    while bin < n_bins and bounds[bin] < node[at.LEVEL]:
        bin += 1
    if bin == n_bins:
        return bin, 0, 0
    read_bin(work, slot, bin - 1, work.before)
    for plane in range(work.n_planes):
        work.before[plane] -= work.gaps[plane]
    start = cursors[bin - 1]
    bin += 1
    while bin < n_bins and is_alive[bin] and cursors[bin] - start <= RUN_SIZE:
        bin += 1
    return bin, start, cursors[bin - 1] - start


@formula
def _survey_finer(work: Work, node: Vector, rank: int, count: int, low: float, high: float) -> bool:
    """Histogram `work.values` again, in bins of equal width, if their range allows it."""
    slot, values, cells = work.max_slots, work.values, work.fine_bins
    n_bins = min(count // ROWS_PER_FINE_BIN + 2, N_BINS - 1)
    scale = n_bins / (high - low)
    if not 0 < scale < INFINITY:
        return False
    for i in range(0, count, WIDTH):
        store(cells, i, to_int(larger(smaller((load(values, i) - low) * scale, n_bins - 1), 0)) + 1)
    work.slot_starts[slot], work.slot_bins[slot] = 0, n_bins + 1
    samples = work.rows, work.own_amounts, work.own_units, count
    fill(work, node, (slot, slot + 1), cells, samples, False)
    for plane in range(work.n_planes):
        histogram_of(work, slot)[plane * STRIDE] = work.before[plane] + work.gaps[plane]
    winner = sweep(work, node, rank, slot, work.all_mixed)[0]
    if winner >= 0:
        node[at.LIMIT] = low
        for i in range(count):
            if cells[i] <= winner:
                node[at.LIMIT] = larger(node[at.LIMIT], values[i])
    return True


@formula
def _search_values(work: Work, node: Vector, rank: int, count: int) -> None:
    """Offer every cut among `work.values`."""
    values, amounts, units, slot = work.values, work.own_amounts, work.own_units, work.max_slots
    low, high = find_range(values, count)
    if low == high:
        return
    if count <= work.finer_rows or not _survey_finer(work, node, rank, count, low, high):
        scan(work, node, rank, values, amounts, units, count)
        return
    if _plan(work, node, slot, 0) == 0:
        return
    for first in range(0, count, TILE):
        size = locate_tile(work, work.rows, first, count, False)
        _collect(work, slot, work.fine_bins, first, size, work.fine_pool)
    bin, start, size = _next_run(work, node, slot, 1)
    while size:
        for i in range(size):
            own = work.fine_pool[start + i]
            work.fine_values[i], work.fine_amounts[i] = values[own], amounts[own]
            work.fine_units[i] = units[own]
        scan(work, node, rank, work.fine_values, work.fine_amounts, work.fine_units, size)
        bin, start, size = _next_run(work, node, slot, bin)


@formula
def _search_slot(work: Work, node: Vector, slot: int) -> None:
    rows, (amounts, units) = samples_of(work, node, work.rows), measured(work, node)
    own_rows, own_amounts, own_units = work.own_rows, work.own_amounts, work.own_units
    read_bin(work, slot, 0, work.gaps)
    bin, start, count = _next_run(work, node, slot, 1)
    while count:
        pool = ahead(work.pool, start)
        for i in range(count):
            own_rows[i], own_amounts[i] = rows[pool[i]], amounts[pool[i]]
        if work.rules[at.WEIGHTED]:
            for i in range(count):
                own_units[i] = units[pool[i]]
        read_values(work.columns, work.slot_columns[slot], own_rows, count, work.values)
        _search_values(work, node, work.slot_ranks[slot], count)
        bin, start, count = _next_run(work, node, slot, bin)


@formula
def _tighten_crowded(work: Work, node: Vector, count: int) -> None:
    (n_layers, room), n_chosen = count_layers(work, count), 0
    for slot in range(work.n_slots if room else 0):
        is_alive = work.slot_bounds[slot] >= node[at.LEVEL]
        if is_alive and _plan(work, node, slot, 0) > LAYERED_SHARE * count:
            work.layered_slots[n_chosen] = slot
            n_chosen += 1
        if n_chosen == room or (n_chosen and slot == work.n_slots - 1):
            tighten(work, node, n_chosen, n_layers)
            n_chosen = 0


@formula
def refine(work: Work, node: Vector) -> None:
    """One pass over a large node collects for as many slots as the pool holds."""
    rows, count = samples_of(work, node, work.rows), int(node[at.COUNT])
    cells, bounds = work.bins if work.is_direct else work.copied_bins, work.slot_bounds
    if work.is_direct and count > work.layered_rows:
        _tighten_crowded(work, node, count)
    room, first_slot = count if work.is_direct else 0, 0
    while first_slot < work.n_slots:
        stop_slot, used = first_slot, 0
        while stop_slot < work.n_slots and used <= room:
            if bounds[stop_slot] >= node[at.LEVEL]:
                end = _plan(work, node, stop_slot, used)
                if end > count:
                    break
                if end == used:
                    bounds[stop_slot] = -INFINITY
                used = end
            stop_slot += 1
        for first in range(0, count if used else 0, TILE):
            size = locate_tile(work, rows, first, count, work.is_direct > 0)
            for slot in range(first_slot, stop_slot):
                if bounds[slot] >= node[at.LEVEL]:
                    fetch_ahead(work, TILE // 4)
                    own = ahead(cells, work.slot_starts[slot])
                    _collect(work, slot, own, first, size, work.pool)
        for slot in range(first_slot, stop_slot):
            if bounds[slot] >= node[at.LEVEL]:
                _search_slot(work, node, slot)
        first_slot = stop_slot
