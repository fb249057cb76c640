"""The sparse accumulator in which a walk adds up the sums of one source, target by target."""

from typing import NamedTuple

import numpy as np

from hpclp.base.arrays import VERTEX, Array
from hpclp.base.jit import inlined, u32, u64
from hpclp.base.vectors import BLOCK

# A slot's row is 0 until a path reaches it. Row 1 takes the paths to targets that are left out, which saves a branch.
IGNORED, FIRST_ROW = 1, 2


class Accumulator(NamedTuple):
    """Each rank has its own."""

    row_of: Array
    """For each slot."""
    target: Array
    """For each row, its slot."""
    sums: Array
    """A row per target and a column per channel."""
    terms: Array
    """Space for the terms of the current path."""

    @classmethod
    def for_slots(cls, slots: int, channels: int) -> "Accumulator":
        rows = slots + BLOCK  # pages that stay untouched cost nothing
        return cls(np.zeros(slots, VERTEX), np.zeros(rows, VERTEX), np.zeros((rows, channels)), np.zeros((2, channels)))


@inlined
def row_for(accumulator: Accumulator, target: int, found: int) -> tuple[int, int]:
    """A target's row, which is the next free one if it is new, and the number of rows then in use."""
    known = accumulator.row_of[target]
    is_new = u32(known == 0)  # a branch on this could not be predicted
    row = u32(known | (found & u32(-np.int32(is_new))))
    accumulator.row_of[target] = row
    accumulator.target[found] = target
    return row, u32(found + is_new)


@inlined
def clear_rows(accumulator: Accumulator, found: int, channels: int) -> None:
    for row in range(u64(FIRST_ROW), u64(found)):
        accumulator.row_of[accumulator.target[row]] = 0
    sums = accumulator.sums.flat
    for cell in range(u64(found * channels)):
        sums[cell] = 0.0
