"""The features of collaborative filtering: x is a likely partner of y if y has neighbours that resemble x."""

import numpy as np

from hpclp.base.arrays import Array, Columns, ratio
from hpclp.base.jit import kernel
from hpclp.graph.graph import Graph
from hpclp.graph.rows import Rows, entries_of, grouped, length_of

_NAMES = ("greatest jaccard", "mean jaccard", "cubed jaccards", "greatest cosine", "squared cosines")


class Resemblance:
    """For an undirected graph that is small enough to copy. Making it is collective.

    Both measures compare two sets of neighbours. In the cosine, a neighbour counts as 1 over its degree, as in `ra`.
    """

    def __init__(self, graph: Graph) -> None:
        self._rows = graph.replicated().rows
        self._shares = ratio(1, self._rows.lengths())
        self._per_length = ratio(1, np.sqrt(self._rows.sums(self._shares)))

    def to_neighbours(self, vertices: Array, others: Array) -> Columns:
        """How each vertex resembles the neighbours of the other."""
        found, sums = np.empty((len(_NAMES), len(vertices)), np.float32), np.zeros((self._rows.height, 2))
        by_vertex, others = grouped(vertices, self._rows.height), np.ascontiguousarray(others)
        _compare(self._rows, self._shares, self._per_length, by_vertex, others, sums, found)
        return {f"{name} with other's neighbours": values for name, values in zip(_NAMES, found, strict=True)}


@kernel
def _compare(
    rows: Rows, shares: Array, per_length: Array, by_vertex: Rows, others: Array, sums: Array, found: Array
) -> None:
    for vertex in range(len(sums)):
        if not length_of(by_vertex, vertex):
            continue
        for third in range(len(sums)):
            sums[third, 0] = sums[third, 1] = 0
        for entry in entries_of(rows, vertex):
            middle = rows.indices[entry]
            for onward in entries_of(rows, middle):
                sums[rows.indices[onward], 0] += 1
                sums[rows.indices[onward], 1] += shares[middle]
        for listed in entries_of(by_vertex, vertex):
            pair = by_vertex.indices[listed]
            most_jaccard = jaccards = cubes = most_cosine = squares = 0.0
            for entry in entries_of(rows, others[pair]):
                third = rows.indices[entry]
                # The union leaves out the other end, since whether the vertex has it too is the question.
                union = length_of(rows, vertex) + length_of(rows, third) - 1 - sums[third, 0]
                jaccard = sums[third, 0] / max(union, 1)
                cosine = sums[third, 1] * per_length[vertex] * per_length[third]
                most_jaccard, most_cosine = max(most_jaccard, jaccard), max(most_cosine, cosine)
                jaccards, cubes, squares = (
                    jaccards + jaccard,
                    cubes + jaccard * jaccard * jaccard,
                    squares + cosine * cosine,
                )
            found[0, pair], found[1, pair], found[2, pair] = most_jaccard, jaccards * shares[others[pair]], cubes
            found[3, pair], found[4, pair] = most_cosine, squares
