"""The memory and the cores that this process may use, which a container, a batch job or a login slice may limit."""

import contextlib
import functools
import math
import os
import socket
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from hpclp.mpi.communicator import Ranks
from hpclp.mpi.launcher import usable_cores

_PROCESS = Path("/proc/self")


@functools.cache
def machine_memory() -> int:
    """The bytes that the ranks on this machine may use together."""
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    for group in _cgroups("memory"):
        # Past memory.high a process is not killed, but slowed to a crawl.
        for name in ("memory.max", "memory.high", "memory.limit_in_bytes"):
            limits += _numbers(group / name)
    # SLURM may enforce its limits without a cgroup.
    per_cpu = int(os.environ.get("SLURM_MEM_PER_CPU", "0")) * int(os.environ.get("SLURM_CPUS_ON_NODE", "1"))
    limits += [size * 2**20 for size in (int(os.environ.get("SLURM_MEM_PER_NODE", "0")), per_cpu) if size]
    return min(limits)


@functools.cache
def cpu_quota() -> float:
    """A process may see every core of its machine, and be allowed the time of only this many."""
    quota = math.inf
    for group in _cgroups("cpu"):
        names = ("cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
        match [number for name in names for number in _numbers(group / name)]:
            case [allowed, period]:
                quota = min(quota, max(allowed // period, 1))
    return quota


def cores_of(ranks: Ranks) -> int:
    """The cores that the ranks can keep busy. It is below their number if any of them take turns. Collective."""
    machines = defaultdict(list)
    for machine, cores in ranks.collect(((socket.gethostname(), cpu_quota()), usable_cores())):
        machines[machine].append(cores)
    return int(sum(min(len(masks), len(set().union(*masks)), quota) for (_, quota), masks in machines.items()))


def _cgroups(controller: str) -> Iterator[Path]:
    """The folders of this process's cgroup and of all above it, whose limits hold too, in cgroups v1 and v2."""
    own = {}
    for entry in _text(_PROCESS / "cgroup").splitlines():
        _, controllers, path = entry.split(":", 2)
        if not controllers or controller in controllers.split(","):
            own["cgroup" if controllers else "cgroup2"] = Path(path)
    for entry in _text(_PROCESS / "mountinfo").splitlines():
        _, _, _, root, mount_point, *_, kind, _, options = entry.split(" ")
        if kind in own and (kind == "cgroup2" or controller in options.split(",")):
            # In a container, only a part of the hierarchy may be mounted.
            inner = own[kind].relative_to(root) if own[kind].is_relative_to(root) else Path()
            yield from (mount_point / folder for folder in (inner, *inner.parents))


def _numbers(file: Path) -> list[int]:
    """A limit that is not set reads `max` or `-1`, and gives no number."""
    return [int(word) for word in _text(file).split() if word.isdigit()]


def _text(file: Path) -> str:
    with contextlib.suppress(OSError):
        return os.fsdecode(file.read_bytes())
    return ""
