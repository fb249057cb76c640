"""The graph renumbered so that each community is a run of vertices: most edges then stay inside a rank and a cache."""

from dataclasses import dataclass

import numpy as np

from hpclp.base.arrays import VERTEX, Array, offsets
from hpclp.base.jit import kernel
from hpclp.graph.build import on_vertices_of, renumbered
from hpclp.graph.graph import Graph
from hpclp.graph.kinds import with_columns


@dataclass(frozen=True, eq=False)
class Layout:
    graph: Graph
    """Its vertices no longer go with its names, nor with its sides."""
    position: Array
    """Of every original vertex."""
    labels: Array
    """The community at every position."""

    def moved(self, other: Graph) -> Graph:
        """Other edges between the original vertices, such as a probe, in this layout. Collective."""
        return on_vertices_of(self.graph, self.position[other.share_of_edges()])


def by_community(graph: Graph, labels: Array) -> Layout:
    """A counting sort of the vertices, which the ranks of a node share. Collective."""
    node = graph.ranks.node
    span = node.share(graph.vertices)
    own_sizes = np.bincount(labels[span], minlength=node.max(int(labels[span].max(initial=0))) + 1)
    starts, positions = offsets(node.sum(own_sizes)), np.empty(span.stop - span.start, VERTEX)
    _place(labels[span], starts[:-1] + node.sum_before(own_sizes), positions)
    position = node.concatenate_shared(positions)
    in_span = np.diff(np.clip(starts, span.start, span.stop))
    ordered_labels = node.concatenate_shared(np.repeat(np.arange(len(in_span), dtype=VERTEX), in_span))
    return Layout(renumbered(with_columns(graph, "weight"), position, graph.names), position, ordered_labels)


@kernel
def _place(labels: Array, next_position: Array, positions: Array) -> None:
    for vertex in range(len(labels)):
        positions[vertex] = next_position[labels[vertex]]
        next_position[labels[vertex]] += 1
