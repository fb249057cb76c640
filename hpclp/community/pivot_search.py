"""Brandes' algorithm over the partition, from up to 64 pivots per component at once.

Each path counts for a vertex in proportion to its distance from the pivot (linear scaling, after Geisberger, Sanders
and Schultes). That is exact when all vertices are pivots, and keeps a sample from flattering the pivots' neighbours.
"""

import numpy as np

from hpclp.base.arrays import VERTEX, Array, offsets
from hpclp.community.pivot_levels import HEADER, SEEN, Subscribers, Work, advance, pack, retreat
from hpclp.graph.graph import Graph
from hpclp.graph.halo import Halo
from hpclp.graph.id_set import IdSet
from hpclp.graph.rows import Rows, grouped
from hpclp.mpi.memory import Budget

_MOST_LANES = 64
_LEAST_MAP_VERTICES = 2**18


def is_like_a_map(graph: Graph) -> bool:
    """Whether a search may well take thousands of levels, on which the pivots share almost no work."""
    return graph.edges < 1.5 * graph.vertices and graph.vertices > _LEAST_MAP_VERTICES


class PivotSearch:
    def __init__(self, graph: Graph, unit: float, budget: Budget) -> None:
        self._ranks = ranks = graph.ranks
        self._own, self._unit = graph.partition.own, unit
        owned = graph.rows.height
        halo = Halo(graph.partition, IdSet.of(graph.vertices, graph.partition.own_vertices(), graph.rows.indices))
        self._first = int(halo.counts_from[: ranks.rank].sum())
        rows = _with_ghost_rows(halo.renumbered(graph.rows), self._first, halo.size)
        self._subscribers, subscriptions = _subscribers_of(halo, owned)

        ghosts, sent = halo.size - owned, int(subscriptions.sum())
        fixed = 36 * halo.size + 28 * owned + 16 * sent + rows.indices.nbytes + rows.indptr.nbytes
        fixed += 8 * HEADER * (ghosts + sent)
        per_lane = 8 * ((HEADER + 1) * owned + ghosts + sent) + 1
        useful = _MOST_LANES
        if is_like_a_map(graph):  # more lanes then only take memory, and save messages
            useful //= 8 if ranks.size == 1 else 4
        self.lanes = ranks.min(int(np.clip((budget.spare - fixed) // per_lane, 1, useful)))

        self._ghost_words = 1 + ghosts * (HEADER + self.lanes)
        words = np.empty(self._ghost_words + (HEADER + 1) * self.lanes * owned, np.uint64)
        words[0] = 0  # read in place of a neighbour's number and multiplied by 0, so it must be finite
        self._outbox_starts = offsets(subscriptions * (HEADER + self.lanes))
        self._outbox = np.empty(self._outbox_starts[-1], np.uint64)
        self.totals = np.zeros((owned, 2), np.int64)
        """For each own vertex, its distance to the pivots and, in `unit`s, its betweenness."""
        state, sums = np.zeros((halo.size, 4), np.uint64), np.zeros(_MOST_LANES)
        found, shown = np.empty(owned + 1, VERTEX), np.empty(halo.size, VERTEX)
        links = np.empty((int(graph.rows.lengths().max(initial=0)), 2), np.uint64)
        self._work = Work(
            rows, self._first, words, words.view(np.float64), state, sums, self.totals, found, shown, links
        )

    def run(self, pivots: Array, lanes: Array) -> None:
        """Searches from these pivots. Two of one component must have different lanes."""
        levels = [self._ghost_words, self._plant(pivots, lanes)]
        while self._ranks.max(levels[-1] - levels[-2]):
            ghosts = self._tell_ghosts(levels[-2], levels[-1])
            levels.append(advance(self._work, ghosts, levels[-2], levels[-1], len(levels) - 1))
        for depth in range(len(levels) - 3, 0, -1):
            start, middle, stop = levels[depth : depth + 3]
            retreat(self._work, self._tell_ghosts(middle, stop), start, middle, stop, depth, self._unit)

    def _plant(self, pivots: Array, lanes: Array) -> int:
        """Writes level 0 and returns where it ends."""
        mine = (self._own.start <= pivots) & (pivots < self._own.stop)
        slots, masks = (
            pivots[mine].astype(np.int64) - self._own.start + self._first,
            np.uint64(1) << lanes[mine].astype("u8"),
        )
        self._work.state[:, SEEN] = ~np.uint64(0)  # a ghost is for its owner to discover
        self._work.state[self._first :][: len(self.totals), SEEN] = 0
        self._work.state[slots, SEEN] = masks
        records = np.column_stack([slots.astype(np.uint64), masks, np.ones(len(slots)).view(np.uint64)]).ravel()
        self._work.words[self._ghost_words :][: len(records)] = records
        return self._ghost_words + len(records)

    def _tell_ghosts(self, start: int, stop: int) -> int:
        """The halo exchange of one level. Returns where the ghosts' records end."""
        if self._ranks.size == 1:
            return 0
        starts = self._outbox_starts[:-1]
        ends = starts.copy()
        pack(self._work.words, start, stop, self._first, self._subscribers, self._outbox, ends)
        return len(self._ranks.exchange(self._outbox, ends - starts, starts, self._work.words)[0])


def _with_ghost_rows(rows: Rows, first: int, slots: int) -> Rows:
    last = first + rows.height
    crossing = rows.keep((rows.indices < first) | (rows.indices >= last))
    inward = grouped(crossing.indices, slots)
    neighbours = crossing.per_entry(np.arange(first, last, dtype=VERTEX))[inward.indices]
    lengths, split = inward.lengths(), inward.indptr[first]
    lengths[first:last] = rows.lengths()
    return Rows(offsets(lengths), np.concatenate([neighbours[:split], rows.indices, neighbours[split:]]))


def _subscribers_of(halo: Halo, owned: int) -> tuple[Subscribers, Array]:
    ranks = halo.ranks
    slot = ranks.exchange(np.arange(halo.size, dtype=VERTEX), halo.counts_from)[0]
    rank = np.repeat(np.arange(ranks.size, dtype=VERTEX), halo.counts)
    remote = rank != ranks.rank
    by_vertex = grouped(halo.sent[remote], owned)
    subscribers = Subscribers(by_vertex.indptr, rank[remote][by_vertex.indices], slot[remote][by_vertex.indices])
    return subscribers, np.bincount(subscribers.rank, minlength=ranks.size)
