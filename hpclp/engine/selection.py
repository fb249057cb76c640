"""The end of a pruned walk from one source: from its sums to the few targets that count."""

from typing import NamedTuple

import numpy as np

from hpclp.base.arrays import VERTEX, Array
from hpclp.base.bits import call_address, lowest_bit, score_below, tie_key
from hpclp.base.jit import i64, inlined, u32, u64
from hpclp.base.vectors import BLOCK, above, first_bits
from hpclp.engine.best_few import Scored, beats, is_crowded, keep_best, put, reached_by
from hpclp.engine.ceilings import rounded_up
from hpclp.engine.hubs import NO_PATH, Hubs, term_through
from hpclp.engine.walk import Neighbourhood, Scratch, Terms

GAVE_UP = -1
_NO_VERTEX = 2**32 - 1
_FEW_ROWS = 8  # a block that was only just written is slow to load, so this few are looked at one by one


class Reached(NamedTuple):
    """A source's targets with their sums side by side, so that a block of them can be turned down at once."""

    target: Array
    numerator: Array
    paths: Array
    """Only for an index with a divisor."""
    maxima: Array

    @classmethod
    def listed_in(cls, scratch: Scratch) -> "Reached":
        sums = np.empty(scratch.sums.shape[::-1])
        return cls(scratch.target, sums[-1], sums[0], np.empty(BLOCK))

    @classmethod
    def every_slot_of(cls, scratch: Scratch, slots: int) -> "Reached":
        """The scratch table itself, if it has one channel."""
        return cls(np.arange(slots, dtype=VERTEX), scratch.sums.ravel(), scratch.sums.ravel(), np.empty(BLOCK))


class Pending(NamedTuple):
    """The hubs from `first` up to `stop` have not been walked."""

    hubs: Hubs
    first: int
    stop: int
    lookups: int
    """How many searches in their lists cost as much as walking them."""


@inlined
def gather(terms: Terms, scratch: Scratch, reached: Reached, found: int, clears: bool) -> None:
    """Copies the sums of the listed targets."""
    last = len(terms.central) - 1
    for row in range(u64(found)):
        target = scratch.target[row]
        reached.numerator[row] = scratch.sums[target, last]
        if last:
            reached.paths[row] = scratch.sums[target, 0]
        if clears:
            scratch.sums[target, 0] = scratch.sums[target, last] = 0.0
    for row in range(BLOCK if found > BLOCK else 0):  # for `reached_by`
        reached.numerator[u64(found + row)] = 0.0


@inlined
def select(
    view: Neighbourhood,
    terms: Terms,
    divisor: int,
    source: int,
    reached: Reached,
    rows: tuple[int, int],
    pending: Pending,
    bar: int,
    keep: int,
    out: Scored,
    base: int,
) -> int:
    """Writes, from `base` on, the `keep` best of these rows in order, or with 0 all that reach `bar`.

    Scores are finished by searches in the pending hubs' lists. Returns how many were written, or gives up when the
    searches cost more than the walk would.
    """
    (start, stop), (hubs, first, count, lookups) = rows, pending
    if 0 < keep <= BLOCK < stop - start and divisor == 0:
        bar = max(bar, tie_key(reached_by(reached.numerator, stop, keep, reached.maxima)))
    # Most targets fail a plain comparison of their numerator with what the bar asks under the smallest divisor.
    degree = float(terms.degree[source])
    least_divisor = call_address(divisor, degree, 1.0, 1.0) if divisor else 1.0
    to_come = rounded_up(hubs.total[first], count + 2) if first < count else 0.0
    size, last_kept = 0, u32(_NO_VERTEX)
    for block in range(start, stop, BLOCK):
        hopeful = first_bits(stop - block)
        if stop > _FEW_ROWS:
            hopeful &= above(reached.numerator, block, score_below(bar) * least_divisor - to_come)
        while hopeful:
            row = u64(block) + lowest_bit(hopeful)
            hopeful &= hopeful - u64(1)
            target, numerator, paths, hub = reached.target[row], reached.numerator[row], reached.paths[row], first
            while True:
                score = rounded_up(numerator + hubs.total[hub], count - hub + 1) if hub < count else numerator
                if divisor:
                    other = float(terms.degree[target])
                    score /= call_address(divisor, degree, other, min(paths + (count - hub), degree, other))
                is_kept = beats(tie_key(score), target, bar, last_kept)
                if hub == count or not is_kept:
                    break
                lookups -= 1
                if lookups < 0:
                    return GAVE_UP
                term = term_through(view, terms, source, hubs.arc[hub], target)
                if term != NO_PATH:
                    numerator, paths = numerator + term, paths + 1
                hub += 1
            put(out, base + size, tie_key(score), target, score)
            size += i64(is_kept)
        if keep and is_crowded(size, keep):
            size = keep_best(out, base, size, keep)
            bar, last_kept = out.key[u64(base + size - 1)], out.target[u64(base + size - 1)]
    return keep_best(out, base, size, keep) if keep else size
