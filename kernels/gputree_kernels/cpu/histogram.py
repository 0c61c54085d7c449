"""Histograms of several columns of a node, the cuts at their edges, and bounds on those inside.

Each column takes a slot: the planes of `bounds`, each STRIDE long, and a last plane for the bounds.
A large node reads the table's bins directly. A smaller one copies its bins, and merges neighbours
until a column has about as many as pay off.
"""

import math

from .. import layout as at
from ..bins import N_BINS
from ..bounds import could_be_legal, edge_cut, edge_gain, inside_level, plane_of, rows_in, units_in
from ..pointers import Pointer, ahead, byte_at, prefetch
from ..primitives import Vector, formula, larger, select, smaller
from ..rules import INFINITY
from .compiler import routine
from .lanes import (
    WIDTH,
    any_of,
    counting,
    highest,
    lane,
    load,
    lowest,
    planes_at,
    running_sum,
    store,
)
from .scan import keep_best, no_best, offer_best
from .workspace import CACHE_LINE, STRIDE, TILE, Work, measured, samples_of

BINS_PER_ROOT = 3.0  # a bin tends to die once it has fewer rows than the node's square root


@formula
def bins_for(count: int) -> int:
    return min(int(BINS_PER_ROOT * math.sqrt(count)), N_BINS - 2)


@formula
def histogram_of(work: Work, slot: int) -> Pointer:
    return ahead(work.histograms, slot * (work.n_planes + 1) * STRIDE)


@formula
def bounds_of(work: Work, slot: int) -> Pointer:
    return ahead(histogram_of(work, slot), work.n_planes * STRIDE)


@formula
def read_bin(work: Work, slot: int, bin: int, sums: Pointer) -> None:
    histogram = histogram_of(work, slot)
    for plane in range(work.n_planes):
        sums[plane] = histogram[plane * STRIDE + bin]


@formula
def locate_tile(work: Work, rows: Pointer, first: int, count: int, is_direct: bool) -> None:
    """Write where the bins of the samples from `first` on lie, relative to a slot's start."""
    offsets, n_columns = work.offsets, work.n_columns
    if is_direct:
        cells = ahead(work.bins, work.slot_columns[0])
        for i in range(count):
            offsets[i] = rows[first + i] * n_columns
            prefetch(ahead(cells, offsets[i]))
    else:
        for i in range(count):
            offsets[i] = first + i


@formula
def _add_to_plane(
    work: Work,
    cells: Pointer,
    slots: tuple,
    plane: int,
    starts: Pointer,
    addends: Pointer,
    count: int,
) -> None:
    """Four columns at a time: a run of equal bins then waits less on its own additions."""
    offsets, size, (slot, stop) = work.offsets, (work.n_planes + 1) * STRIDE, slots
    while slot < stop:
        sums, columns = (
            ahead(histogram_of(work, slot), plane * STRIDE),
            ahead(work.slot_starts, slot),
        )
        if slot + 4 > stop:
            own = ahead(cells, columns[0])
            for i in range(count):
                sums[starts[i] + byte_at(own, offsets[i])] += addends[i]
            slot += 1
            continue
        a, b, c, d = columns[0], columns[1], columns[2], columns[3]
        for i in range(count):
            row, own_sums, addend = ahead(cells, offsets[i]), ahead(sums, starts[i]), addends[i]
            own_sums[byte_at(row, a)] += addend
            own_sums[size + byte_at(row, b)] += addend
            own_sums[2 * size + byte_at(row, c)] += addend
            own_sums[3 * size + byte_at(row, d)] += addend
        slot += 4


@routine
def fill(
    work: Work, slots: tuple, cells: Pointer, samples: tuple, count: int, is_direct: bool
) -> None:
    """Make the histograms of a range of slots. `samples` points at rows, amounts and units."""
    rules, starts, (rows, amounts, units) = work.rules, work.plane_starts, samples
    for slot in range(slots[0], slots[1]):
        for plane in range(work.n_planes):
            sums = ahead(histogram_of(work, slot), plane * STRIDE)
            sums[0] = 0.0
            for bin in range(1, work.slot_bins[slot], WIDTH):
                store(sums, bin, 0.0)
    for first in range(0, count, TILE):
        size = min(TILE, count - first)
        locate_tile(work, rows, first, size, is_direct)
        for i in range(size):
            starts[i] = (
                work.class_numbers[plane_of(amounts[first + i], rules[at.N_CLASSES])] * STRIDE
            )
        own_units = ahead(units, first) if rules[at.WEIGHTED] else work.ones
        if work.n_classes == 0:
            for i in range(size):
                work.addends[i] = abs(amounts[first + i])
        plane, own_starts, addends = 0, starts, own_units if work.n_classes else work.addends
        while plane < work.n_planes:  # the sample's own plane, then those that all share
            _add_to_plane(work, cells, slots, plane, own_starts, addends, size)
            plane = plane + 1 if plane else max(work.n_classes, 2)
            own_starts = work.no_starts
            addends = own_units if work.n_classes == 0 and plane == 2 else work.ones


@formula
def _accumulate(work: Work, slot: int) -> None:
    for plane in range(work.n_planes):
        sums = ahead(histogram_of(work, slot), plane * STRIDE)
        carry = sums[0]
        for bin in range(1, work.slot_bins[slot], WIDTH):
            own = running_sum(load(sums, bin))
            store(sums, bin, own + carry)
            carry += lane(own, WIDTH - 1)


@routine
def sweep(work: Work, node: Vector, rank: int, slot: int, is_mixed: Pointer) -> tuple[int, float]:
    """Make a histogram cumulative, offer its edges, and bound its bins.

    Returns the bin whose upper edge won, or -1, and the highest bound. Uses `work.gaps`.
    """
    rules, totals, n_classes, n_bins = (
        work.rules,
        work.class_totals,
        work.n_classes,
        work.slot_bins[slot],
    )
    histogram, bounds, gains = (
        histogram_of(work, slot),
        bounds_of(work, slot),
        ahead(work.edge_gains, WIDTH),
    )
    _accumulate(work, slot)
    n_gaps = rows_in(work.gaps, work.zeros, rules, n_classes)
    best, top = no_best(), counting() - INFINITY
    for gaps_left in range(1 + (n_gaps > 0)):
        without = work.zeros if gaps_left else work.gaps
        gains[0] = 0.0  # the lower edge of bin 1, unless something lies left of it
        for bin in range(1 - WIDTH * (gaps_left or slot == work.max_slots), n_bins, WIDTH):
            through, index = planes_at(histogram, bin, STRIDE), counting() + bin
            gain = edge_gain(node, rules, totals, n_classes, through, without)
            store(gains, bin, gain)
            left = (
                rows_in(through, without, rules, n_classes),
                units_in(through, without, n_classes),
            )
            level, order = edge_cut(node, rules, left, gain, rank, n_gaps, gaps_left)
            best = keep_best(best, select(index > 0, level, -INFINITY), order, index)
        for bin in range(1, n_bins, WIDTH):
            before, through = (
                planes_at(histogram, bin - 1, STRIDE),
                planes_at(histogram, bin, STRIDE),
            )
            ends = (
                rows_in(before, without, rules, n_classes),
                rows_in(through, without, rules, n_classes),
            )
            has_cuts = (load(is_mixed, bin) > 0) & could_be_legal(node, rules, ends[0], ends[1])
            bound = load(bounds, bin) if gaps_left else counting() - INFINITY
            if any_of(has_cuts):
                edge = larger(load(gains, bin - 1), load(gains, bin))
                level = inside_level(node, rules, totals, n_classes, before, through, without, edge)
                bound = select(has_cuts, larger(bound, level), bound)
            store(bounds, bin, bound)
            top = larger(top, bound)
    return offer_best(node, best), highest(top)


@formula
def _merge_bins(work: Work, slot: int, cells: Pointer, count: int) -> bool:
    """Renumber copied bins from the lowest, which stays alone. Returns whether any differ."""
    store(cells, count, cells[0])
    lows, highs, least = load(cells, 0) | 255, load(cells, 0), load(cells, 0)
    for i in range(0, count, WIDTH):
        own = load(cells, i)
        lows, highs, least = smaller(lows, (own - 1) & 255), larger(highs, own), smaller(least, own)
    low, high = lowest(lows) + 1, highest(highs)
    if lowest(least) == high and not work.is_mixed[work.slot_columns[slot] * N_BINS + high]:
        return False
    shift, wanted = 0, bins_for(count)
    while (high - low) >> shift >= wanted:
        shift += 1
    bias = (2 << shift) - 1 - low
    for i in range(0, count, WIDTH):
        own = load(cells, i)
        store(cells, i, select(own > 0, (own + bias) >> shift, 0))
    work.slot_lows[slot], work.slot_shifts[slot] = low, shift
    work.slot_bins[slot] = ((high + bias) >> shift) + 1
    return True


@formula
def _copy_bins(work: Work, rows: Pointer, count: int) -> None:
    """Copy each slot's bins, and give up the slots of constant columns."""
    offsets, length = work.offsets, (count + CACHE_LINE) & -WIDTH
    for first in range(0, count, TILE):
        size = min(TILE, count - first)
        locate_tile(work, rows, first, size, True)
        for slot in range(work.n_slots):
            cells, copy = (
                ahead(work.bins, work.slot_columns[slot]),
                ahead(work.copied_bins, slot * length + first),
            )
            for i in range(size):
                copy[i] = cells[offsets[i]]
    kept = 0
    for slot in range(work.n_slots):
        work.slot_ranks[kept], work.slot_columns[kept] = (
            work.slot_ranks[slot],
            work.slot_columns[slot],
        )
        work.slot_starts[kept] = slot * length
        kept += _merge_bins(work, kept, ahead(work.copied_bins, slot * length), count)
    work.n_slots = kept


@formula
def survey(work: Work, node: Vector) -> None:
    """Offer the edges of the columns that hold slots, and bound their bins."""
    rows, count = samples_of(work, node, work.rows), int(node[at.COUNT])
    work.is_direct = count > work.direct_rows
    if work.is_direct:
        for slot in range(work.n_slots):
            work.slot_starts[slot] = column = work.slot_columns[slot]
            work.slot_bins[slot], work.slot_lows[slot], work.slot_shifts[slot] = (
                work.n_bins[column],
                1,
                0,
            )
    else:
        _copy_bins(work, rows, count)
    amounts, units = measured(work, node)
    cells = work.bins if work.is_direct else work.copied_bins
    fill(work, (0, work.n_slots), cells, (rows, amounts, units), count, work.is_direct > 0)
    for slot in range(work.n_slots):
        first, low, shift = (
            work.slot_columns[slot] * N_BINS,
            work.slot_lows[slot],
            work.slot_shifts[slot],
        )
        read_bin(work, slot, 0, work.gaps)
        is_mixed = work.all_mixed if shift else ahead(work.is_mixed, first + low - 1)
        winner, work.slot_bounds[slot] = sweep(work, node, work.slot_ranks[slot], slot, is_mixed)
        if shift and not work.is_mixed[first + low]:
            bounds_of(work, slot)[1] = -INFINITY
        if winner >= 0:
            node[at.LIMIT] = work.highs[first + min(low + ((winner - 1) << shift), N_BINS - 1)]
