"""The ranks' timelines, brought together at the end of a job."""

from dataclasses import dataclass

import numpy as np

from hpclp.base.arrays import Columns, offsets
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
    """Of the largest rank, in bytes: its private memory and its share of the node's."""


def profile_of(ranks: Ranks) -> Profile:
    entries = ranks.timeline.entries()
    superstep, substep, phase = (entries[name].astype(np.int64) for name in ("superstep", "substep", "phase"))
    # Each collective of a node counts as a superstep too, and the nodes' are set side by side.
    substeps = np.zeros(superstep[-1] + 1, np.int64)
    np.maximum.at(substeps, superstep, substep + 1)
    starts = offsets(ranks.max(substeps))
    superstep = starts[superstep] + substep
    cost = entries["compute"] + entries["messages"] * SECONDS_PER_MESSAGE + entries["bytes"] / BYTES_PER_SECOND
    own = np.bincount(superstep, cost, starts[-1])
    slowest = ranks.min(np.where(own == ranks.max(own), ranks.rank, ranks.size))
    entries["critical_path"] = cost * (slowest == ranks.rank)[superstep]

    totals = np.column_stack([np.bincount(phase, entries[measure], len(PHASES)) for measure in _MEASURES])
    totals = ranks.concatenate(totals).reshape(ranks.size, len(PHASES), len(_MEASURES))
    used = np.flatnonzero(totals[:, :, 0].any(axis=0))
    nodes, peaks = ranks.concatenate(np.array([[ranks.node_number, ranks.timeline.peak_memory()]])).T
    per_rank = {
        "rank": np.repeat(np.arange(ranks.size), len(used)),
        "phase": np.tile(np.array(PHASES, object)[used], ranks.size),
        **{measure: totals[:, used, column].ravel() for column, measure in enumerate(_MEASURES)},
        "node": np.repeat(nodes, len(used)),
        "peak_memory": np.repeat(peaks, len(used)),
    }
    seconds = {PHASES[number]: float(totals[0, number, 0]) for number in used}
    return Profile({**seconds, "total": sum(seconds.values())}, per_rank, int(peaks.max()))
