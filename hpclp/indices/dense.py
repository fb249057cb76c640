"""The indices that need a whole matrix: Katz, the two of the Laplacian's pseudo-inverse, DICN and SPM."""

import numpy as np

from hpclp.base.arrays import Array, ratio
from hpclp.base.errors import InputError
from hpclp.indices.dense_family import dense
from hpclp.indices.perturbation import LARGEST_EIGENPROBLEM, mean_perturbed
from hpclp.indices.row_blocks import BLOCK, RowBlocks

# A score of order 1 that comes out smaller than this is 0 but for rounding, and must tie with the other zeros.
_NOISE = 1e-12


@dense(squares=1, parameter="epsilon", uses_weights=True, follows_arcs=True)
def katz(blocks: RowBlocks, epsilon: float) -> Array:
    """All walks, one of length l weighing ε^l. No two terms of the solve cancel, so tiny scores keep their digits."""
    _refuse_divergence(blocks, epsilon)
    matrix = (-epsilon * blocks.adjacency).toarray()
    np.fill_diagonal(matrix, 1)
    return blocks.rewrite(blocks.inverse(matrix), lambda _, rows: rows)


@dense(squares=1, uses_weights=True)
def act(blocks: RowBlocks) -> Array:
    """The inverse of the effective resistance, to which a random walker's average commute time is proportional."""
    inverse, own = _laplacian_inverse(blocks)
    return blocks.rewrite(inverse, lambda block, rows: ratio(1, own[block, None] + own - 2 * rows))


@dense(squares=1, uses_weights=True)
def cosplus(blocks: RowBlocks) -> Array:
    """The cosine of the two vertices in the space where distances are commute times."""
    inverse, own = _laplacian_inverse(blocks)
    return blocks.rewrite(inverse, lambda block, rows: _denoised(ratio(rows, np.sqrt(own[block, None] * own))))


@dense(squares=0.5)
def dicn(blocks: RowBlocks) -> Array:
    """Direct and indirect common neighbours: their count, and how alike the two rows of A² + A are."""
    adjacency = blocks.adjacency
    support, (total, square) = np.empty((blocks.size, blocks.size), np.float32), np.empty((2, blocks.size))
    for start in range(0, blocks.size, BLOCK):
        span = slice(start, start + BLOCK)
        rows = (adjacency[span] @ adjacency + adjacency[span]).toarray()
        support[span], total[span], square[span] = rows > 0, rows.sum(axis=1), (rows * rows).sum(axis=1)
    reached = support.sum(axis=1, dtype=np.float64)

    def scores(block: Array) -> Array:
        common = (adjacency[block] @ adjacency).toarray()
        onward = (common + adjacency[block]) @ adjacency
        columns = reached[block, None] + reached - support[block] @ support
        covariance = columns * (onward @ adjacency + onward) - total[block, None] * total
        spreads = (columns * square[block, None] - total[block, None] ** 2) * (columns * square - total**2)
        return (1 + common) * _denoised(1 + ratio(covariance, np.sqrt(spreads)))

    return blocks.build(scores)


@dense(squares=3, largest=LARGEST_EIGENPROBLEM, by_rows=False)
def spm(blocks: RowBlocks) -> Array:
    """Structural perturbation: the adjacency matrix as the eigenvectors of nine tenths of its edges see it."""
    return blocks.rewrite(mean_perturbed(blocks, share=0.1, draws=10), lambda _, rows: _denoised(rows))


def _denoised(scores: Array) -> Array:
    return np.where(np.abs(scores) < _NOISE, 0.0, scores)


def _laplacian_inverse(blocks: RowBlocks) -> tuple[Array, Array]:
    """L⁺ and its diagonal. With P the projection on the null space of L, it is (L + P)⁻¹ − P."""
    share = 1 / np.bincount(blocks.component)[blocks.component]
    matrix = blocks.adjacency.toarray()
    for start in range(0, blocks.size, BLOCK):
        block = np.arange(start, min(start + BLOCK, blocks.size))
        matrix[block] = blocks.connected(block) * share - matrix[block]
    np.fill_diagonal(matrix, blocks.graph.outgoing.weight_sums() + share)
    inverse, diagonal = blocks.inverse_and_diagonal(matrix)
    return blocks.rewrite(inverse, lambda _, rows: rows - share), diagonal - share


def _refuse_divergence(blocks: RowBlocks, epsilon: float) -> None:
    from scipy.sparse.csgraph import connected_components
    from scipy.sparse.linalg import eigs, eigsh

    strict = epsilon * (1 + 1e-9)  # at the bound itself, rounding must not decide
    if strict * blocks.graph.outgoing.weight_sums().max() < 1:  # no eigenvalue passes the largest sum of a row
        return
    matrix, solver, which = blocks.adjacency, eigsh, "LA"
    if blocks.graph.directed:  # only the arcs on cycles count, and the others would keep the solver from converging
        component, matrix = connected_components(matrix, connection="strong")[1], matrix.tocoo(copy=True)
        matrix.data *= component[matrix.row] == component[matrix.col]
        solver, which = eigs, "LR"
    if blocks.size <= BLOCK or not matrix.data.any():
        largest = np.abs(np.linalg.eigvals(matrix.toarray())).max() if matrix.data.any() else 0.0
    else:
        largest = solver(matrix, 1, which=which, v0=np.ones(blocks.size), tol=1e-12)[0][0].real
    largest = blocks.ranks.max(float(largest))
    if strict * largest >= 1:
        raise InputError(
            f"katz diverges at --epsilon {epsilon:g}. It needs a value below 1/λmax = {1 / largest:.6g}. In `evaluate` "
            "that is the bound of one split; the one that `predict` names for the whole graph holds for all"
        )
