"""The memory that one rank may use."""

import math
import os
import re
from dataclasses import dataclass
from pathlib import Path

from hpclp.base.errors import InputError, TooLargeError
from hpclp.base.words import counted
from hpclp.mpi.communicator import Ranks

MEBIBYTE = 2**20

# What a rank holds besides its rounds. docs/clusters.md explains how to size a job from these.
RUNTIME_BYTES = 240 * MEBIBYTE  # Python, the libraries and the compiled kernels
BYTES_PER_VERTEX = 32  # of the whole graph: names, and the tables of Louvain and the components
BYTES_PER_OWN_ARC = 48  # the graph, a split of it, and the temporaries of building them
LEAST_SPARE_BYTES = 4 * MEBIBYTE

_DEFAULT_SHARE = 0.75
_UNITS = "KMGT"


@dataclass(frozen=True)
class Budget:
    limit: int
    """The most that a rank may use, in bytes. It is the same on every rank."""
    spare: int
    """What is left for rounds, searches and results once the graph is held."""

    @classmethod
    def for_graph(cls, limit: int, ranks: Ranks, vertices: int, arcs: int, text: int = 0) -> "Budget":
        """What a graph leaves whose names take `text` bytes. One that does not fit is refused, with what would do."""
        fixed = RUNTIME_BYTES + BYTES_PER_VERTEX * vertices + text
        shared = BYTES_PER_OWN_ARC * arcs
        spare = limit - fixed - shared // ranks.size
        if spare < LEAST_SPARE_BYTES:
            cure = f"Give --memory {size_text(limit - spare + LEAST_SPARE_BYTES)} or more"
            room = limit - fixed - LEAST_SPARE_BYTES
            if room > 0:
                cure += f", or use at least {math.ceil(shared / room)} ranks"
            raise TooLargeError(
                f"{size_text(limit)} per rank is too little for {arcs // 2:,} edges on {counted(ranks.size, 'rank')}. "
                + cure
            )
        return cls(limit, spare)

    def require(self, size: int, purpose: str, alternative: str = "") -> None:
        """Refuses work that needs `size` bytes at once if they are not to spare."""
        if size > self.spare:
            enough = size_text(self.limit - self.spare + size)
            raise TooLargeError(
                f"{purpose} needs --memory {enough} per rank, and the budget is {size_text(self.limit)}"
                + (f". {alternative}" if alternative else "")
            )


def memory_limit(memory: int | str | None, ranks: Ranks) -> int:
    """Bytes per rank, from a size such as "2G", or by default a share of what the node or the job allows."""
    if memory is None:
        return ranks.min(int(_DEFAULT_SHARE * _node_memory() / ranks.on_this_node))
    size = re.fullmatch(rf"\s*(\d+\.?\d*)\s*(?:([{_UNITS}])i?)?B?\s*", str(memory), re.IGNORECASE)
    if not size:
        raise InputError(f"--memory takes a size such as 512M or 2G, not {memory!r}")
    return int(float(size[1]) * 1024 ** (_UNITS.index(size[2].upper()) + 1 if size[2] else 0))


def size_text(size: int) -> str:
    """A size as `--memory` takes it, rounded up."""
    return f"{math.ceil(size / MEBIBYTE)}M" if size < 2**30 else f"{math.ceil(size / 2**30 * 10) / 10:g}G"


def _node_memory() -> int:
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    for file in map(Path, ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")):
        if file.is_file() and (text := file.read_text().strip()).isdigit():
            limits.append(int(text))
    per_cpu = int(os.environ.get("SLURM_MEM_PER_CPU", "0")) * int(os.environ.get("SLURM_CPUS_ON_NODE", "1"))
    limits += [size * MEBIBYTE for size in (int(os.environ.get("SLURM_MEM_PER_NODE", "0")), per_cpu) if size]
    return min(limits)
