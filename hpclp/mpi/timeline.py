"""Where one rank's time and bytes go, by phase and by superstep.

A superstep is the work between two collectives, with the collective that ends it. Compute time is read from the CPU
clock, so it stays meaningful when more ranks than cores take turns.
"""

import contextlib
import time
from array import array
from collections.abc import Iterator

import numpy as np

from hpclp.base.arrays import Array

# The four supersteps of the scoring are `labels`, `lists`, `walk` and `reduce`.
PHASES = (
    *("read", "split", "louvain", "centrality", "triangles", "algebra", "learn"),
    *("labels", "lists", "walk", "reduce", "write", "other"),
)
FIELDS = ("superstep", "phase", "seconds", "compute", "messages", "bytes")


class Timeline:
    def __init__(self) -> None:
        self.restart()

    def restart(self) -> None:
        self._entries = array("d")
        self._superstep = 0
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
        self._entries.extend((self._superstep, self._phase, wall - self._wall, cpu - self._cpu, 0, 0))
        self._wall, self._cpu = wall, cpu

    def book_collective(self, messages: int, size: int) -> None:
        """Ends the superstep. The time since `book_compute` was spent sending and waiting."""
        wall = time.perf_counter()
        self._entries.extend((self._superstep, self._phase, wall - self._wall, 0, messages, size))
        self._wall, self._cpu = wall, time.thread_time()
        self._superstep += 1

    def entries(self) -> dict[str, Array]:
        self.book_compute()
        return dict(zip(FIELDS, np.array(self._entries).reshape(-1, len(FIELDS)).T, strict=True))
