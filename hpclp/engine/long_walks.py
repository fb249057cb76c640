"""Superstep 3 for sums over the walks of every length. A walk weighs the product of its steps.

The sums of a source x solve s(y) = [y = x] + Σ s(u)·step(u)·w(u,y) over the edges u → y. Gauss–Seidel sweeps solve that
for a block of sources at once, each in a lane, and go on until no sum changes.

Nothing is subtracted, so even the tiniest sum keeps its relative precision. Rounding is monotone, so the sums rise from
0 to the least solution that floats allow. That solution depends neither on the order of the updates nor on the other
lanes, and so not on how the sources are shared out.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hpclp.base.arrays import VERTEX, Array
from hpclp.base.jit import kernel
from hpclp.engine.query import Candidates, Reducer
from hpclp.engine.vector_blocks import LANES, add_scaled, empty_block, lanes_above, load_row, store_row, sum_of_rows
from hpclp.engine.walk import BATCH, Kernel, Neighbourhood, Sources, Walk, mark_ignored
from hpclp.graph.rows import Rows, grouped, mark_row
from hpclp.mpi.progress import Progress

# A row of the block, and one source's candidates on their way to a reducer.
BYTES_PER_VERTEX = 8 * LANES + 96


class LongSums(NamedTuple):
    """For each pair x, y of a batch."""

    walks: Array
    """The sum over the walks from x to y."""
    source_strength: Array
    target_strength: Array


@dataclass(frozen=True, eq=False)
class LongWalk(Walk):
    """Its `scores` take `LongSums`. A vertex has a `strength`, and a `step`, which is the factor for leaving it."""

    onward = ("middle", "back")
    is_endless = True

    def kernel(self, sources: Sources, around: Neighbourhood, reducer: Reducer, batch_bytes: int) -> Kernel:
        block, strength = empty_block(around.size), around.vertices["strength"]
        is_target = around.is_target if len(around.is_target) else np.ones(around.size, bool)
        ends, sums = np.empty((2, BATCH + around.size), VERTEX), np.empty(BATCH + around.size)

        def walk(start: int, _threshold: int) -> tuple[int, Candidates, LongSums]:
            if start % LANES == 0:
                _solve(around, sources.slots[start : start + LANES], block)
            stop, filled = _list_candidates(sources, block, is_target, np.zeros(around.size, bool), ends, sums, start)
            found = Candidates(ends[0, :filled], ends[1, :filled])
            return stop, found, LongSums(sums[:filled], strength[found.sources], strength[found.targets])

        return walk

    def pair_sums(self, pairs: Array, around: Neighbourhood) -> LongSums:
        by_source, strength = grouped(pairs[:, 0].copy(), around.size), around.vertices["strength"]
        sources = np.flatnonzero(by_source.lengths()).astype(VERTEX)
        block, sums = empty_block(around.size), np.empty(len(pairs))
        with Progress(self.graph.ranks, "walk", len(sources)) as progress:
            for start in range(0, len(sources), LANES):
                slots = sources[start : start + LANES]
                _solve(around, slots, block)
                chosen = by_source.take(slots)
                sums[chosen.indices] = block[pairs[chosen.indices, 1], chosen.per_entry(np.arange(len(slots)))]
                progress.advance(len(slots))
        return LongSums(sums, strength[pairs[:, 0]], strength[pairs[:, 1]])


def _solve(around: Neighbourhood, slots: Array, block: Array) -> None:
    """Fills a lane of the block for each of these distinct sources."""
    onward, back = around.lists["middle"].rows, around.lists["back"]
    lane_of, is_stale = np.full(around.size, LANES, np.uint8), np.zeros(around.size, bool)
    block[:], lane_of[slots], is_stale[slots] = 0, np.arange(len(slots)), True
    step, units = around.vertices["step"], np.eye(LANES + 1, LANES)
    while _sweep(onward, back.rows, back.column("weight"), step, units, lane_of, is_stale, block):
        pass


@kernel
def _sweep(
    onward: Rows, back: Rows, weights: Array, step: Array, units: Array, lane_of: Array, is_stale: Array, block: Array
) -> bool:
    """Updates each row that has a neighbour which changed since its last update. Returns whether any row changed."""
    has_changed = False
    for slot in range(len(block)):
        if is_stale[slot]:
            is_stale[slot] = False
            sums = add_scaled(sum_of_rows(block, back, weights, step, slot), 1.0, load_row(units, lane_of[slot]))
            if lanes_above(sums, load_row(block, slot)):
                store_row(block, slot, sums)
                mark_row(onward, slot, is_stale, True)
                has_changed = True
    return has_changed


@kernel
def _list_candidates(
    sources: Sources, block: Array, is_target: Array, is_ignored: Array, ends: Array, sums: Array, start: int
) -> tuple[int, int]:
    """Fills `ends` and `sums` from the lanes of the sources from `start` on. Returns the next source and the count."""
    position, filled, stop = start, 0, min(start - start % LANES + LANES, len(sources.slots))
    while position < stop and filled < BATCH:
        mark_ignored(sources, position, is_ignored, True)
        for target in range(sources.first_target[position], len(block)):
            ends[0, filled], ends[1, filled] = sources.slots[position], target
            sums[filled] = block[target, position % LANES]
            filled += is_target[target] & (not is_ignored[target]) & (sums[filled] > 0)
        mark_ignored(sources, position, is_ignored, False)
        position += 1
    return position, filled
