"""What the pruned walk takes its steps to cost, and so which of its exact short cuts it tries."""

from typing import NamedTuple

from hpclp.base.jit import inlined
from hpclp.engine.walk import Neighbourhood, Terms
from hpclp.graph.rows import entries_of, length_of


class Thrift(NamedTuple):
    """When a short cut is worth a try. A walked path costs under a nanosecond."""

    hub_degree: int = 512
    """A shorter list is cheaper to walk than to reason about. Hubs are added last, so this shows in the last bit."""
    paths_per_row: int = 16
    """How many paths must lie ahead for each target reached. It is eight times that if the bar is not yet known."""
    paths_per_lookup: int = 48
    """What a binary search in a hub's list costs."""
    slots_per_path: int = 3
    """With no more slots than this for each path, reading them all is cheaper than listing the targets."""
    cached_slots: int = 2**17
    """The sums of this many slots stay in the cache."""
    distant_slots: int = 2**21
    """Those of this many are mostly in main memory, and are asked for ahead."""
    paths_to_cluster: int = 10**8
    """Beyond `cached_slots`, this many paths repay putting the sources in a better order."""


THRIFT = Thrift()


@inlined
def paths_worth_a_try(thrift: Thrift, keep: int, found: int) -> int:
    """How many paths the remaining hubs must have before it pays to try to do without them."""
    return thrift.paths_per_row * (8 if keep else 1) * (found + keep)


@inlined
def reads_every_slot(view: Neighbourhood, terms: Terms, thrift: Thrift, keep: int, slots: int, position: int) -> bool:
    """Whether a source has so many paths that listing its targets does not pay, and no hubs that it might skip."""
    paths = short_paths = 0
    for arc in entries_of(view.near, position):
        length = length_of(view.far, view.near.indices[arc])
        paths += length
        short_paths += length if terms.degree[view.near.indices[arc]] < thrift.hub_degree else 0
    return paths * thrift.slots_per_path >= slots and paths <= paths_worth_a_try(thrift, keep, min(short_paths, slots))
