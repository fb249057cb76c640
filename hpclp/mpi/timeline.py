"""Where one rank's time, bytes and memory go, by phase and by superstep.

A superstep is the work between two collectives, with the collective that ends it. Compute time is read from the CPU
clock, so it stays meaningful when more ranks than cores take turns.
"""

import contextlib
import re
import resource
import sys
import time
from array import array
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from hpclp.base.arrays import Array

# The four supersteps of the scoring are `labels`, `lists`, `walk` and `reduce`.
PHASES = (
    *("read", "split", "louvain", "centrality", "triangles", "algebra", "learn"),
    *("labels", "lists", "walk", "reduce", "write", "other"),
)
FIELDS = ("superstep", "substep", "phase", "seconds", "compute", "messages", "bytes")
_SECONDS_BETWEEN_MEMORY_READINGS = 0.02


class Timeline:
    def __init__(self) -> None:
        self.node_size = 1
        self._peak = self._resident_peak = self._others_share = 0
        self._next_reading = 0.0
        self.restart()

    def restart(self) -> None:
        self._entries = array("d")
        self._superstep = self._substep = 0
        self._phase = PHASES.index("other")
        self._wall, self._cpu = time.perf_counter(), time.thread_time()

    @contextlib.contextmanager
    def phase(self, name: str) -> Iterator[None]:
        """Books what follows under `name`. Time in an inner phase does not count for the outer one."""
        self.book_compute()
        outer, self._phase = self._phase, PHASES.index(name)
        try:
            yield
        finally:
            self.book_compute()
            self._phase = outer

    def book_compute(self) -> None:
        wall, cpu = time.perf_counter(), time.thread_time()
        self._entries.extend((self._superstep, self._substep, self._phase, wall - self._wall, cpu - self._cpu, 0, 0))
        self._wall, self._cpu = wall, cpu
        if self.node_size > 1 and wall >= self._next_reading:
            self._next_reading = wall + _SECONDS_BETWEEN_MEMORY_READINGS
            self.peak_memory()

    def book_collective(self, messages: int, size: int) -> None:
        """The time since `book_compute` was spent sending and waiting."""
        wall = time.perf_counter()
        self._entries.extend((self._superstep, self._substep, self._phase, wall - self._wall, 0, messages, size))
        self._wall, self._cpu = wall, time.thread_time()

    def end_superstep(self) -> None:
        self._superstep, self._substep = self._superstep + 1, 0

    def end_substep(self) -> None:
        """For a collective of one node, which the ranks of another node need not make."""
        self._substep += 1

    def entries(self) -> dict[str, Array]:
        self.book_compute()
        return dict(zip(FIELDS, np.array(self._entries).reshape(-1, len(FIELDS)).T, strict=True))

    def peak_memory(self) -> int:
        """The most that this process has held: its private memory, and its share of what it shares with its node.

        The system keeps only the peak of their sum, so the other ranks' share is read now and then and taken off.
        """
        if sys.platform != "linux":
            return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        # Unlike `getrusage`, this does not start from the peak of the process that launched this one.
        status = re.findall(rb"(?:VmHWM|VmRSS|RssShmem):\s*(\d+)", Path("/proc/self/status").read_bytes())
        resident, now, shared = (1024 * int(kibibytes) for kibibytes in status)
        others_share = shared * (self.node_size - 1) // self.node_size
        self._peak = max(self._peak, now - others_share)
        if resident > self._resident_peak:
            self._peak = max(self._peak, resident - max(others_share, self._others_share))
        self._resident_peak, self._others_share = resident, others_share
        return self._peak
