"""A whole graph as a SciPy matrix, for the indices that need one on every rank."""

from typing import Any

import numpy as np

from hpclp.graph.graph import Graph

# The copy, a SciPy matrix made of it, and the temporaries of making them.
_BYTES_PER_ARC = 32
NEED_NO_COPY = "The local indices, ecn, car, ncc, lp, l3 and pa need no copy of the graph, and would do"


def bytes_of_copy(graph: Graph) -> int:
    return _BYTES_PER_ARC * (2 * graph.edges + graph.vertices)


def adjacency_of(whole: Graph) -> Any:
    """A CSR array of the weights, or of ones, with an arc's source as its row. It shares no memory with the graph."""
    from scipy.sparse import csr_array

    rows = whole.rows
    kind = np.int32 if max(len(rows.indices), whole.vertices) < 2**31 else np.int64
    weights = whole.outgoing.columns["weight"].copy() if whole.weighted else np.ones(len(rows.indices))
    return csr_array((weights, rows.indices.astype(kind), rows.indptr.astype(kind)), shape=(whole.vertices,) * 2)
