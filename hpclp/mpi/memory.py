"""The memory that one rank may use."""

import contextlib
import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from hpclp.base.errors import InputError, TooLargeError
from hpclp.base.words import counted
from hpclp.mpi.communicator import Ranks
from hpclp.mpi.limits import machine_memory

MEBIBYTE = 2**20

# What a rank holds besides its rounds. docs/clusters.md explains how to size a job from these.
RUNTIME_BYTES = 240 * MEBIBYTE  # Python, the libraries and the compiled kernels
BYTES_PER_VERTEX = 32  # of the whole graph, once on a node: names, and the tables of Louvain and the components
BYTES_PER_OWN_ARC = 48  # the graph, a split of it, and the temporaries of building them
_COPIES_OF_COLUMNS = 5  # as read, in a split, reweighted, by community, and on their way to another rank
LEAST_SPARE_BYTES = 4 * MEBIBYTE

_DEFAULT_SHARE = 0.75
_UNITS = "KMGT"


@dataclass
class Budget:
    """The ledger of a rank's memory: its private arrays and its share of the node's. It is the same on every rank.

    Whoever holds memory while others work reserves it here. Each sizes its buffers from what is then `spare`, so the
    shares cannot add up to more than the limit.
    """

    limit: int
    """The most that a rank may use, in bytes."""
    spare: int
    """What is left once the graph and all that is reserved are held."""
    _reservations: int = 0

    @classmethod
    def for_graph(cls, limit: int, ranks: Ranks, vertices: int, arcs: int, text: int = 0, columns: int = 0) -> "Budget":
        """What a graph leaves whose names take `text` bytes, and whose weights and times take `columns`.

        One that does not fit is refused, with what would do.
        """
        fixed = RUNTIME_BYTES + BYTES_PER_VERTEX * vertices // ranks.smallest_node + text
        partitioned = BYTES_PER_OWN_ARC * arcs + _COPIES_OF_COLUMNS * columns
        spare = limit - fixed - partitioned // ranks.size
        if spare < LEAST_SPARE_BYTES:
            cure = f"Give --memory {size_text(limit - spare + LEAST_SPARE_BYTES)} or more"
            for_arcs = limit - fixed - LEAST_SPARE_BYTES
            if for_arcs > 0:
                cure += f", or use at least {math.ceil(partitioned / for_arcs)} ranks"
            raise TooLargeError(
                f"{size_text(limit)} per rank is too little for {arcs // 2:,} edges on {counted(ranks.size, 'rank')}. "
                + cure
            )
        return cls(limit, spare)

    def require(self, size: int, purpose: str, alternative: str = "") -> None:
        """Refuses work that needs `size` bytes at once if they are not to spare."""
        if size > self.spare:
            # Buffers that are already reserved would take up to two thirds of any more memory.
            enough = size_text(self.limit + (size - self.spare) * (3 if self._reservations else 1))
            raise TooLargeError(
                f"{purpose} needs --memory {enough} per rank, and the budget is {size_text(self.limit + 1, math.floor)}"
                + (f". {alternative}" if alternative else "")
            )

    @contextlib.contextmanager
    def reserved(self, size: int, purpose: str, alternative: str = "") -> Iterator[None]:
        """Takes `size` bytes out of what is spare until the block ends, or refuses as `require` does."""
        self.require(size, purpose, alternative)
        self.spare, self._reservations = self.spare - size, self._reservations + 1
        try:
            yield
        finally:
            self.spare, self._reservations = self.spare + size, self._reservations - 1

    def items(self, bytes_each: int, share: float, most: int = 2**62) -> int:
        """How many items, from 1 to `most`, a buffer holds that takes this share of what is spare."""
        return min(max(int(share * self.spare) // bytes_each, 1), most)


def memory_limit(memory: int | str | None, ranks: Ranks) -> int:
    """Bytes per rank, from a size such as "2G", or by default a share of what the node or the job allows."""
    if memory is None:
        return ranks.min(int(_DEFAULT_SHARE * machine_memory() / ranks.on_this_machine))
    size = re.fullmatch(rf"\s*(\d+\.?\d*)\s*(?:([{_UNITS}])i?)?B?\s*", str(memory), re.IGNORECASE)
    if not size:
        raise InputError(f"--memory takes a size such as 512M or 2G, not {memory!r}")
    return int(float(size[1]) * 1024 ** (_UNITS.index(size[2].upper()) + 1 if size[2] else 0))


def size_text(size: int, rounded: Callable[[float], int] = math.ceil) -> str:
    """A size as `--memory` takes it. Rounded up, it is always enough."""
    return f"{rounded(size / MEBIBYTE)}M" if size < 2**30 else f"{rounded(size / 2**30 * 10) / 10:g}G"
