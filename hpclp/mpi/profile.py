"""The ranks' timelines, brought together at the end of a job."""

import resource
import sys
from dataclasses import dataclass

import numpy as np

from hpclp.base.arrays import Columns
from hpclp.mpi.communicator import Ranks
from hpclp.mpi.timeline import PHASES

# The network of the modelled critical path.
SECONDS_PER_MESSAGE = 2e-6
BYTES_PER_SECOND = 10e9

_MEASURES = ("seconds", "compute", "messages", "bytes", "critical_path")


@dataclass(frozen=True)
class Profile:
    seconds: dict[str, float]
    """Rank 0's wall time per phase, and their `total`."""
    per_rank: Columns
    """A row per rank and phase. `critical_path` is modelled: the cost of the supersteps where that rank was slowest."""
    peak_memory: int
    """The largest resident size that any rank has had, in bytes."""


def profile_of(ranks: Ranks) -> Profile:
    entries = ranks.timeline.entries()
    superstep, phase = entries["superstep"].astype(np.int64), entries["phase"].astype(np.int64)
    cost = entries["compute"] + entries["messages"] * SECONDS_PER_MESSAGE + entries["bytes"] / BYTES_PER_SECOND
    own = np.bincount(superstep, cost)
    slowest = ranks.min(np.where(own == ranks.max(own), ranks.rank, ranks.size))
    entries["critical_path"] = cost * (slowest == ranks.rank)[superstep]

    totals = np.column_stack([np.bincount(phase, entries[measure], len(PHASES)) for measure in _MEASURES])
    totals = ranks.concatenate(totals).reshape(ranks.size, len(PHASES), len(_MEASURES))
    used = np.flatnonzero(totals[:, :, 0].any(axis=0))
    per_rank = {
        "rank": np.repeat(np.arange(ranks.size), len(used)),
        "phase": np.tile(np.array(PHASES, object)[used], ranks.size),
        **{measure: totals[:, used, column].ravel() for column, measure in enumerate(_MEASURES)},
    }
    seconds = {PHASES[number]: float(totals[0, number, 0]) for number in used}
    return Profile({**seconds, "total": sum(seconds.values())}, per_rank, ranks.max(_peak_resident_bytes()))


def _peak_resident_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
