"""Find the bins whose bound reaches their node's best split so far, and pool their samples."""

from typing import NamedTuple

import numpy as np

from .. import layout as at
from ..bins import N_BINS
from ..bounds import rows_in
from ..pointers import ahead
from . import workspace as slot_has
from .choice import Agenda
from .compiler import WARP, Bytes, Ints, Longs, cuda, device, kernel
from .histogram import finer_bin
from .keys import key_of
from .teams import add_to, block_items, lane_number, thread_items
from .workspace import (
    DEAD,
    Batch,
    Pool,
    Tiles,
    Work,
    bin_at,
    node_at,
    planes_of,
    slot_at,
    tile_range,
    value_at,
)

BLOCK = 256
PIECE = 4 * WARP  # rows whose bins stay in the cache while a warp reads each live column


class Plan(NamedTuple):
    """A run is a live bin, as `slot * N_BINS + bin`."""

    runs: Ints  # (batch.n_slots * N_BINS,): the short ones from the front, the long from the back
    has_runs: Bytes  # by slot
    counts: Longs  # of short runs, of long runs, and of the samples in both


@kernel()
def plan_runs(work: Work, batch: Batch, sorted_rows: int, plan: Plan, starts: Ints) -> None:
    """`starts` gets each run's place in the pool. Collecting moves it on to `Pool.ends`."""
    n_planes, n_classes = planes_of(work), int(work.rules[at.N_CLASSES])
    for run in thread_items(batch.n_slots * N_BINS):
        slot, bin = divmod(run, N_BINS)
        starts[run] = DEAD
        if batch.bounds[run] >= node_at(work, slot_at(batch, slot)[slot_has.NODE])[at.LEVEL]:
            before = bin_at(batch, slot, bin - 1, n_planes)
            count = int(rows_in(ahead(before, n_planes), before, work.rules, n_classes))
            starts[run], plan.has_runs[slot] = add_to(plan.counts, 2, count), 1
            if count <= sorted_rows:
                plan.runs[add_to(plan.counts, 0, 1)] = run
            else:
                plan.runs[batch.n_slots * N_BINS - 1 - add_to(plan.counts, 1, 1)] = run


@device
def _add_to_run(pool: Pool, run: int, key: int, position: int) -> None:
    place = add_to(pool.ends, run, np.int32(1))
    pool.keys[place], pool.positions[place] = key, position


@kernel(BLOCK, BLOCK, resident=3)
def collect_columns(
    work: Work, cells: Bytes, agenda: Agenda, tiles: Tiles, batch: Batch, plan: Plan, pool: Pool
) -> None:
    """One pass over the large nodes serves all their live columns."""
    for tile in block_items(tiles.n_tiles[0]):
        number = tiles.entries[2 * tile]
        node_slot = number * agenda.n_ranks - batch.first
        start, stop = tile_range(tiles, tile, node_at(work, agenda.large[number]))
        for first in range(start + (cuda.threadIdx.x >> 5) * PIECE, stop, BLOCK // WARP * PIECE):
            for slot in range(max(node_slot, 0), min(node_slot + agenda.n_ranks, batch.n_slots)):
                if not plan.has_runs[slot]:
                    continue
                column = slot_at(batch, slot)[slot_has.COLUMN]
                for position in range(first + lane_number(), min(first + PIECE, stop), WARP):
                    run = slot * N_BINS + cells[work.rows[position] * work.n_columns + column]
                    if pool.ends[run] != DEAD:
                        _add_to_run(pool, run, key_of(value_at(work, column, position)), position)


@kernel(BLOCK, BLOCK, resident=3)
def collect_insides(source: Pool, batch: Batch, plan: Plan, pool: Pool) -> None:
    for number in block_items(batch.n_slots):
        slot = slot_at(batch, number)
        start, low, shift = slot[slot_has.START], slot[slot_has.LOW], slot[slot_has.SHIFT]
        stop = start + slot[slot_has.COUNT] * plan.has_runs[number]
        for i in range(start + cuda.threadIdx.x, stop, BLOCK):
            run = number * N_BINS + finer_bin(source.keys[i], low, shift)
            if pool.ends[run] != DEAD:
                _add_to_run(pool, run, source.keys[i], source.positions[i])
