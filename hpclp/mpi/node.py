"""The ranks of one node, and the arrays of which they hold one copy between them.

MPI says which ranks can share memory, but the memory is an anonymous file that they all map, and not an MPI window.
A window has to be freed by all its ranks at once, while a `Graph` and its tables live for as long as a user keeps them.
One that is never freed makes `MPI_Finalize` fail, and freeing it at exit hangs a job in which one rank has failed. An
anonymous file goes with its last reader. It also lies outside /dev/shm, which in a container is often too small.
"""

from __future__ import annotations

import math
import mmap
import os
import sys
import weakref
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from hpclp.base.arrays import Array
from hpclp.mpi.collectives import Collectives
from hpclp.mpi.library import MPI
from hpclp.mpi.timeline import Timeline

# The first touch of a shared page costs twenty times the second, so arrays come from an arena while it has space.
# Others get a file of their own, which gives its memory back as soon as they are dropped.
ARENA_BYTES_PER_RANK = 24 * 2**20
_CACHE_LINE = 64


class _Block(NamedTuple):
    start: int
    stop: int
    array: weakref.ref[Array]


class Node(Collectives):
    """All methods are collective over the node. In a node of one rank, the arrays are ordinary ones."""

    def __init__(self, comm: MPI.Intracomm, timeline: Timeline) -> None:
        """Raises OSError on all its ranks if they cannot map each other's memory."""
        super().__init__(comm, timeline, timeline.end_substep)
        self._blocks: list[_Block] = []
        if self.size > 1:
            self._arena = self._map_new_file(ARENA_BYTES_PER_RANK * self.size)

    def empty(self, shape: int | tuple[int, ...], dtype: Any) -> Array:
        """One array for all the ranks. A barrier must lie between one rank's write and another's read."""
        if self.size == 1:
            return np.empty(shape, dtype)
        size = int(np.prod(shape)) * np.dtype(dtype).itemsize
        padded = max(math.ceil(size / _CACHE_LINE), 1) * _CACHE_LINE
        start = self._first_gap(padded)
        if start is None:
            memory = np.frombuffer(self._map_new_file(padded), np.uint8)
        else:
            memory = np.frombuffer(self._arena, np.uint8, padded, start)
            self._blocks = sorted([*self._blocks, _Block(start, start + padded, weakref.ref(memory))])
        return memory[:size].view(dtype).reshape(shape)

    def table(self, length: int, part: Callable[[slice], Array]) -> Array:
        """One array of `length` items, of which each rank computes an even share as `part(span)`."""
        cuts = np.arange(self.size + 1) * length // self.size
        return self.concatenate_shared(part(self.share(length)), np.diff(cuts))

    def concatenate_shared(self, items: Array, lengths: Array | None = None) -> Array:
        """Every rank's items in rank order, in one array."""
        if self.size == 1:
            return items
        lengths = self.lengths(len(items)) if lengths is None else lengths
        joined = self.empty((int(lengths.sum()), *items.shape[1:]), items.dtype)
        start = lengths[: self.rank].sum()
        joined[start : start + len(items)] = items
        self.barrier()
        return joined

    def _first_gap(self, size: int) -> int | None:
        """Where in the arena `size` bytes are free. A block is free once every rank has dropped its array."""
        is_held = self.max(np.array([block.array() is not None for block in self._blocks] + [False], np.int32))
        self._blocks = [block for block, held in zip(self._blocks, is_held.tolist(), strict=False) if held]
        start = 0
        for block in self._blocks:
            if block.start - start >= size:
                break
            start = block.stop
        return start if start + size <= len(self._arena) else None

    def _map_new_file(self, size: int) -> mmap.mmap:
        """Rank 0 makes the file, and the others open it through rank 0's entry in /proc."""
        descriptor, identity, memory = None, None, None
        try:
            if self.is_root and sys.platform == "linux":
                descriptor = os.memfd_create("hpclp")
                os.ftruncate(descriptor, size)
                identity = f"/proc/{os.getpid()}/fd/{descriptor}", os.fstat(descriptor)
        except OSError:
            pass  # the lack of an identity tells all the ranks
        identity = self.broadcast(identity)
        try:
            # A rank in a container of its own may find another process under that number.
            if identity and os.path.samestat(os.stat(identity[0]), identity[1]):  # noqa: PTH116
                with open(identity[0], "r+b") as file:  # noqa: PTH123
                    memory = mmap.mmap(file.fileno(), size)
        except OSError:
            pass
        is_mapped = self.min(int(memory is not None))
        if descriptor is not None:
            os.close(descriptor)
        if not is_mapped or memory is None:
            raise OSError(f"the {self.size} ranks of a node cannot map {size:,} bytes of each other's memory")
        return memory
