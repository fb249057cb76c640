"""Brandes' algorithm from one pivot at a time, on a rank's own view of the whole graph.

On a road map or a mesh a search takes thousands of levels, and no two pivots reach a vertex at the same one. So the
lanes of `pivot_search` share no work there, and each level would cost a message. This finds the same sums, to the bit.

A vertex adds up the numbers of all its neighbours without asking how far they are. That is right because a level's
numbers are published only when it is complete, so all neighbours but those of the level before still have 0.
"""

from typing import NamedTuple

import numpy as np

from hpclp.base.arrays import VERTEX, Array
from hpclp.base.bits import prefetch
from hpclp.base.jit import i64, inlined, kernel, u64
from hpclp.community.pivot_search import MOST_PATHS
from hpclp.graph.graph import Graph
from hpclp.graph.rows import Rows, entries_of, length_of

BYTES_PER_VERTEX = 72
# A list of up to this many neighbours is padded with the vertex itself, since a loop over it would be mispredicted.
_PADDED = 4
_TOO_LONG = 2**32 - 1
_AHEAD = 32


class _State(NamedTuple):
    rows: Rows
    padded: Array
    is_seen: Array
    published: Array
    totals: Array
    """So far, a row or an item for each vertex."""
    order: Array
    numbers: Array
    """The vertices as the search reaches them, each with its number of shortest paths.

    The backward pass replaces that by the vertex's dependency per path, which is what its predecessors add up.
    """
    level_starts: Array


class MapSearch:
    lanes = 1

    def __init__(self, graph: Graph, unit: float) -> None:
        count, self._unit = graph.vertices, unit
        self.totals = np.zeros((count, 2), np.int64)
        """For each vertex, its distance to the pivots and, in `unit`s, its betweenness."""
        by_vertex = np.empty((count, _PADDED), VERTEX), np.empty(count, bool), np.empty(count), self.totals
        self._state = _State(
            graph.rows, *by_vertex, np.empty(count + 1, VERTEX), np.empty(count), np.empty(count + 2, np.int64)
        )
        _pad(graph.rows, self._state.padded)

    def run(self, pivots: Array, _lanes: Array) -> None:
        """Searches from these pivots, which lie in different components."""
        state = self._state
        state.is_seen[:], state.published[:] = False, 0
        state.is_seen[pivots], state.order[: len(pivots)] = True, pivots
        levels = _forward(state, len(pivots))
        state.published[:] = 0
        _backward(state, levels, self._unit)


@kernel
def _pad(rows: Rows, padded: Array) -> None:
    last = len(rows.indices) - 1
    for vertex in range(len(padded)):
        start, length = rows.indptr[vertex], length_of(rows, vertex)
        for place in range(_PADDED):
            neighbour = rows.indices[u64(min(start + place, last))]
            padded[vertex, place] = _TOO_LONG if length > _PADDED else neighbour if place < length else vertex


@inlined
def _visit(state: _State, neighbour: int, filled: int) -> int:
    state.order[filled] = neighbour
    filled += u64(not state.is_seen[neighbour])
    state.is_seen[neighbour] = True
    return filled


@inlined
def _pull(state: _State, vertex: int, visits: bool, filled: int) -> tuple[float, int]:
    """The sum of what the neighbours have published. If it `visits`, it also appends the unseen ones to the order."""
    total, first = 0.0, u64(vertex) * u64(_PADDED)
    if state.padded.flat[first] == _TOO_LONG:
        for entry in entries_of(state.rows, vertex):
            total += state.published[state.rows.indices[entry]]
            filled = _visit(state, state.rows.indices[entry], filled) if visits else filled
        return total, filled
    for place in range(_PADDED):
        neighbour = state.padded.flat[first + u64(place)]
        total += state.published[neighbour]
        filled = _visit(state, neighbour, filled) if visits else filled
    return total, filled


@inlined
def _publish(state: _State, start: int, stop: int) -> None:
    for turn in range(start, stop):
        state.published[state.order[turn]] = min(state.numbers[turn], MOST_PATHS)


@kernel
def _forward(state: _State, pivots: int) -> int:
    """Orders the vertices by distance, and counts their shortest paths. Returns the number of levels."""
    start, filled, depth = u64(0), u64(pivots), 0
    while start < filled:
        state.level_starts[depth], stop = start, filled
        for turn in range(start, stop):
            last = filled - u64(1)
            prefetch(state.padded, _PADDED * state.order[min(turn + u64(2 * _AHEAD), last)])
            soon = state.order[min(turn + u64(_AHEAD), last)]
            for place in range(_PADDED):
                prefetch(state.published, state.padded.flat[u64(_PADDED * soon + place)])
            paths, filled = _pull(state, state.order[turn], True, filled)
            state.numbers[turn] = paths if depth else 1.0
        _publish(state, start, stop)
        start, depth = stop, depth + 1
    state.level_starts[depth] = filled
    return depth


@kernel
def _backward(state: _State, levels: int, unit: float) -> None:
    for depth in range(levels - 1, 0, -1):
        start, stop, own_share = state.level_starts[depth], state.level_starts[depth + 1], 1 / depth
        for turn in range(stop - 1, start - 1, -1):
            coming, vertex, paths = (
                state.order[u64(max(turn - 2 * _AHEAD, 0))],
                state.order[u64(turn)],
                state.numbers[u64(turn)],
            )
            prefetch(state.padded, _PADDED * coming)
            prefetch(state.published, coming)
            prefetch(state.totals, 2 * coming)
            dependency = min(paths, MOST_PATHS) * _pull(state, vertex, False, u64(0))[0]
            state.numbers[u64(turn)] = (own_share + dependency) / paths
            state.totals[vertex, 0] += depth
            state.totals[vertex, 1] += i64(depth * unit * dependency)
        _publish(state, u64(start), u64(stop))
