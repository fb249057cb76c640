"""Bringing what the ranks hold to the one that writes."""

from collections.abc import Iterator

from hpclp.base.arrays import Array
from hpclp.jobs.output import window
from hpclp.mpi.communicator import Ranks


def gathered_in_pieces(ranks: Ranks, items: Array, most: int) -> Iterator[Array]:
    """On rank 0, all ranks' items in rank order, `most` at a time. There is at least one piece. Collective."""
    lengths = ranks.lengths(len(items))
    total = int(lengths.sum())
    for start in range(0, max(total, 1), most):
        yield ranks.gather(window(ranks, items, lengths, start, min(start + most, total)))
