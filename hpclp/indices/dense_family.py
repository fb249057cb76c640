"""How the dense indices are computed: each is a matrix of scores, of which every rank holds some rows.

Rows come in blocks of a fixed height, which go to the ranks in turn. Vertex v is always at position v mod `BLOCK` of a
full block, and rows never mix. A row is thus the result of the same library calls, and the same to the last bit,
whatever the number of ranks and whichever other rows are wanted.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from hpclp.base.arrays import Array
from hpclp.base.errors import TooLargeError
from hpclp.engine.all_pairs import AllPairs
from hpclp.engine.query import Query, Reducer
from hpclp.engine.walk import BATCH
from hpclp.graph.graph import Graph
from hpclp.graph.kinds import with_columns
from hpclp.graph.matrix import NEED_NO_COPY, adjacency_of, bytes_of_copy
from hpclp.graph.rows import grouped
from hpclp.indices.index import INDICES, Index, Scorer, Variant
from hpclp.indices.training import Training
from hpclp.mpi.communicator import Ranks
from hpclp.mpi.memory import Budget
from hpclp.mpi.progress import Progress

BLOCK = 128
_TEMPORARY_BLOCKS = 12
# So few pairs get only their own rows. A usual probe has more, and the search that follows it needs every row anyway.
_FEW_PAIRS_PER_VERTEX = 1 / 32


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

    def inverse_and_diagonal(self, whole: Array) -> tuple[Array, Array]:
        """The inverse of a positive definite matrix, which is overwritten, and all of its diagonal.

        Each rank inverts the Cholesky factor, which gives the diagonal at once, and multiplies out its own rows.
        """
        from scipy.linalg import cholesky
        from scipy.linalg.blas import dtrmm
        from scipy.linalg.lapack import dtrtri

        factor = cholesky(whole.T, overwrite_a=True, check_finite=False)  # LAPACK would copy a matrix in C order
        root = dtrtri(factor, overwrite_c=True)[0]  # the inverse is root @ root.T
        return self.build(lambda block: dtrmm(1, root, root[block].T).T), np.einsum("ij,ij->i", root, root)

    def connected(self, vertices: Array) -> Array:
        """A row for each of these vertices, which marks its component."""
        return self.component[vertices, None] == self.component

    def rewrite(self, matrix: Array, change: Callable[[Array, Array], Array]) -> Array:
        """Replaces each block with `change(vertices, rows)` within the components, and with 0 across them."""
        for vertices, rows in self.own_blocks(matrix):
            rows[:] = np.where(self.connected(vertices), change(vertices, rows), 0.0)
        return matrix


class _DenseFormula(NamedTuple):
    matrix: Callable[..., Array]
    squares: float
    largest: float
    by_rows: bool


def dense(
    squares: float,
    parameter: str | None = None,
    largest: float = math.inf,
    by_rows: bool = True,
    uses_weights: bool = False,
) -> Callable[[Any], Any]:
    """Registers a collective function from `RowBlocks`, and the parameter if there is one, to the matrix of scores.

    Besides its result it may hold `squares` n × n matrices of floats at once. It takes up to `largest` vertices. Unless
    it works `by_rows`, it is always asked for every row. It sees no directions.
    """

    def register(matrix: Any) -> Any:
        formula = _DenseFormula(matrix, squares, largest, by_rows)
        INDICES[matrix.__name__] = Index(matrix.__name__, DenseScorer, formula, parameter, uses_weights)
        return matrix

    return register


class DenseScorer(Scorer):
    signed = True

    def __init__(self, training: Training, variants: Sequence[Variant]) -> None:
        super().__init__(training, variants)
        self._wanted = np.zeros(0, bool)
        self._held: dict[int, tuple[RowBlocks, Array]] = {}

    @classmethod
    def check(cls, index: Index, graph: Graph, budget: Budget) -> None:
        purpose = f"{index.name} on {graph.vertices:,} vertices"
        size = _working_bytes(index, graph) + RowBlocks.bytes_of_share(graph.vertices, graph.ranks.size)
        if graph.vertices > index.formula.largest:
            raise TooLargeError(f"{purpose} is past its limit of {index.formula.largest:,}. {NEED_NO_COPY}")
        budget.require(size, purpose, NEED_NO_COPY)

    def score_pairs(self, pairs: Array) -> Array:
        """A pair is read in the row of its source, as in a search, so that both agree to the last bit."""
        graph, scores = self.training.graph, np.empty((len(self.variants), len(pairs)))
        ranks, pairs = graph.ranks, graph.space.oriented(pairs)
        are_few = ranks.sum(len(pairs)) <= _FEW_PAIRS_PER_VERTEX * graph.vertices
        self._want_rows(ranks.concatenate(pairs[:, 0].copy()) if are_few else np.arange(graph.vertices))
        by_holder = grouped(pairs[:, 0] // BLOCK % ranks.size, ranks.size)
        asked, counts = ranks.exchange(pairs[by_holder.indices], by_holder.lengths())
        for position in self._held_first(range(len(self.variants))):
            blocks, matrix = self._compute(position)
            scores[position, by_holder.indices] = ranks.exchange(blocks.entries(matrix, asked), counts)[0]
            del blocks, matrix
        return scores

    def search(self, query: Query, reducers: Mapping[int, Reducer]) -> None:
        all_pairs = AllPairs(self.training.graph, query)
        self._want_rows(all_pairs.sources)
        for position in self._held_first(reducers):
            self._search(all_pairs, position, reducers[position])

    def _search(self, all_pairs: AllPairs, position: int, reducer: Reducer) -> None:
        blocks, matrix = self._compute(position)
        all_pairs.search(blocks.cuts, BATCH, lambda pairs: [(0, blocks.entries(matrix, pairs))], {0: reducer})

    def _want_rows(self, vertices: Array) -> None:
        """If the rows that were first asked for fall short, all are computed."""
        if len(self._wanted) and self._wanted[vertices].all():
            return
        needs_all = len(self._wanted) or not all(variant.index.formula.by_rows for variant in self.variants)
        self._wanted, self._held = np.full(self.training.graph.vertices, bool(needs_all)), {}
        self._wanted[vertices] = True

    def _held_first(self, positions: Iterable[int]) -> list[int]:
        return sorted(positions, key=lambda position: position not in self._held)

    def _compute(self, position: int) -> tuple[RowBlocks, Array]:
        """As many matrices are kept as fit, and the others are computed again when they are needed."""
        import scipy.linalg  # noqa: F401 (only a BLAS that is loaded can be limited)
        from threadpoolctl import threadpool_limits

        if position not in self._held:
            training, ranks, variant = self.training, self.training.graph.ranks, self.variants[position]
            for_results = training.budget.spare - _working_bytes(variant.index, training.graph)
            most = for_results // RowBlocks.bytes_of_share(training.graph.vertices, ranks.size)
            while self._held and len(self._held) >= most:
                self._held.popitem()
            graph = training.drop_directions()
            with ranks.phase("lists"):
                whole = with_columns(graph, *["weight"] * variant.index.uses_weights).replicated()
            # A threaded BLAS adds in an order that depends on the number of threads.
            with ranks.phase("algebra"), threadpool_limits(1, "blas"):
                blocks = RowBlocks(ranks, whole, training.settings.seed, self._wanted)
                self._held[position] = blocks, variant.index.formula.matrix(blocks, *variant.arguments)
        return self._held[position]


def _working_bytes(index: Index, graph: Graph) -> int:
    rows = index.formula.squares * graph.vertices + _TEMPORARY_BLOCKS * BLOCK
    return int(8 * rows * graph.vertices) + bytes_of_copy(graph)
