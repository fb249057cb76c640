"""Dense n × n matrices whose rows the ranks share.

Rows come in blocks of a fixed height, which go to the ranks in turn. Vertex v is always at position v mod `BLOCK` of a
full block, and rows never mix. A row is thus the result of the same library calls, and the same to the last bit,
whatever the number of ranks and whichever other rows are wanted.
"""

from collections.abc import Callable, Iterator

import numpy as np

from hpclp.base.arrays import Array
from hpclp.graph.graph import Graph
from hpclp.graph.matrix import adjacency_of
from hpclp.mpi.communicator import Ranks
from hpclp.mpi.progress import Progress

BLOCK = 128


class RowBlocks:
    """A matrix is held as an array of this rank's rows, which are those of the vertices `own`.

    Only the rows that the mask `wanted` marks are computed. They share blocks, whose gaps vertex 0 fills.
    """

    def __init__(self, ranks: Ranks, whole: Graph, seed: int, wanted: Array) -> None:
        from scipy.sparse.csgraph import connected_components

        self.ranks, self.graph, self.seed, self.size, self.wanted = ranks, whole, seed, whole.vertices, wanted
        self.adjacency = adjacency_of(whole)
        self.component = connected_components(self.adjacency, directed=False)[1]
        self.cuts = np.append(np.arange(0, self.size, BLOCK), self.size)
        per_turn = BLOCK * ranks.size
        turns = np.pad(wanted, (0, per_turn - self.size % per_turn)).reshape(-1, per_turn)
        self.places = ((turns.cumsum(axis=0) - 1) * BLOCK + np.arange(per_turn) % BLOCK).reshape(-1)
        """For each wanted vertex, where its holder has its row."""
        held = np.flatnonzero(wanted & (self.holders(np.arange(self.size)) == ranks.rank))
        self.own = np.zeros((self.places[held].max(initial=-1) // BLOCK + 1) * BLOCK, np.int64)
        self.own[self.places[held]] = held

    @staticmethod
    def bytes_of_share(vertices: int, ranks: int) -> int:
        """Of one matrix, on the rank that has the most rows."""
        return 8 * vertices * -(-vertices // (BLOCK * ranks)) * BLOCK

    def holders(self, vertices: Array) -> Array:
        return vertices // BLOCK % self.ranks.size

    def entries(self, matrix: Array, pairs: Array) -> Array:
        """Of an (m, 2) array of pairs whose sources' rows this rank holds."""
        return matrix[self.places[pairs[:, 0]], pairs[:, 1]]

    def own_blocks(self, matrix: Array) -> Iterator[tuple[Array, Array]]:
        """The vertices of each own block, and its rows to read or to overwrite."""
        for start in range(0, len(self.own), BLOCK):
            yield self.own[start : start + BLOCK], matrix[start : start + BLOCK]

    def build(self, rows_of: Callable[[Array], Array]) -> Array:
        """The matrix of which `rows_of(vertices)` gives a block."""
        matrix = np.empty((len(self.own), self.size))
        with Progress(self.ranks, "rows", len(self.own)) as progress:
            for vertices, rows in self.own_blocks(matrix):
                rows[:] = rows_of(vertices)
                progress.advance(len(vertices))
        return matrix

    def inverse(self, whole: Array) -> Array:
        """Of a matrix that is overwritten, and positive definite unless the graph has directions.

        Each rank factors it, and solves for its own rows.
        """
        from scipy.linalg import cho_solve, lu_factor, lu_solve

        everyone, directed = np.arange(self.size), self.graph.directed
        factor = lu_factor(whole.T, overwrite_a=True, check_finite=False) if directed else (_cholesky(whole), False)
        solve = lu_solve if directed else cho_solve
        return self.build(lambda block: solve(factor, (block[:, None] == everyone).T, check_finite=False).T)

    def inverse_and_diagonal(self, whole: Array) -> tuple[Array, Array]:
        """The same with all of its diagonal. Inverting the factor gives that at once, and halves a row's cost."""
        from scipy.linalg.blas import dtrmm
        from scipy.linalg.lapack import dtrtri

        root = dtrtri(_cholesky(whole), overwrite_c=True)[0]  # the inverse is root @ root.T
        return self.build(lambda block: dtrmm(1, root, root[block].T).T), np.einsum("ij,ij->i", root, root)

    def connected(self, vertices: Array) -> Array:
        """A row for each of these vertices, which marks its component."""
        return self.component[vertices, None] == self.component

    def rewrite(self, matrix: Array, change: Callable[[Array, Array], Array]) -> Array:
        """Replaces each block with `change(vertices, rows)` within the components, and with 0 across them."""
        for vertices, rows in self.own_blocks(matrix):
            rows[:] = np.where(self.connected(vertices), change(vertices, rows), 0.0)
        return matrix


def _cholesky(matrix: Array) -> Array:
    """The upper factor, in the matrix's own memory."""
    from scipy.linalg import cholesky

    return cholesky(matrix.T, overwrite_a=True, check_finite=False)  # LAPACK would copy a matrix in C order
