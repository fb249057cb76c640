"""How many cores the ranks have, which decides whether a wall time says anything about scaling."""

import functools
import math
import socket
from collections import defaultdict
from pathlib import Path

from hpclp.mpi.communicator import Ranks
from hpclp.mpi.launcher import usable_cores


def cores_of(ranks: Ranks) -> int:
    """The cores that the ranks can keep busy. It is below their number if any of them take turns. Collective."""
    nodes = defaultdict(list)
    for node, cores in ranks.collect(((socket.gethostname(), _quota()), usable_cores())):
        nodes[node].append(cores)
    return int(sum(min(len(masks), len(set().union(*masks)), quota) for (_, quota), masks in nodes.items()))


@functools.cache
def _quota() -> float:
    """A container may see every core of its host, and be allowed the time of a few."""
    file = Path("/sys/fs/cgroup/cpu.max")
    allowed, period = file.read_text().split() if file.is_file() else ("max", "")
    return math.inf if allowed == "max" else max(int(allowed) // int(period), 1)
