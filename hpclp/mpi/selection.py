"""Order statistics of numbers that are spread over the ranks, found by counting so that no rank holds them all."""

import numpy as np

from hpclp.base.arrays import Array
from hpclp.mpi.communicator import Ranks

_TRIALS = 64


def kth_smallest(ranks: Ranks, ordered: Array, k: int) -> int:
    """The k-th smallest, from 1, of every rank's sorted integers. There must be that many."""
    limits = np.iinfo(ordered.dtype)
    ends = ranks.concatenate(ordered[[0, -1]] if len(ordered) else ordered)
    low, high = int(ends.min(initial=limits.max)), int(ends.max(initial=limits.min))
    while low < high:
        trials = [low + (high - low) * step // _TRIALS for step in range(_TRIALS + 1)]
        at_most = ranks.sum(np.searchsorted(ordered, np.array(trials, ordered.dtype), side="right"))
        first = int(np.searchsorted(at_most, k))
        low, high = trials[first - 1] + 1 if first else low, trials[first]
    return low
