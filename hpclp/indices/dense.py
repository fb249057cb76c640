"""The indices that need a whole matrix: Katz, the two of the Laplacian's pseudo-inverse, DICN and SPM."""

import numpy as np

from hpclp.base.arrays import Array, ratio
from hpclp.base.errors import InputError
from hpclp.indices.dense_family import dense
from hpclp.indices.perturbation import LARGEST_EIGENPROBLEM, mean_perturbed
from hpclp.indices.sheet import BLOCK, Sheet

# A score of order 1 that comes out smaller than this is 0 but for rounding, and must tie with the other zeros.
_NOISE = 1e-12


@dense(squares=1, parameter="epsilon")
def katz(sheet: Sheet, epsilon: float) -> Array:
    """All walks, one of length l weighing ε^l. No two terms of the solve cancel, so tiny scores keep their digits."""
    _refuse_divergence(sheet, epsilon)
    matrix = (-epsilon * sheet.adjacency).toarray()
    np.fill_diagonal(matrix, 1)
    return sheet.rewrite(sheet.inverse(matrix), lambda _, rows: rows)


@dense(squares=1)
def act(sheet: Sheet) -> Array:
    """The inverse of the effective resistance, to which a random walker's average commute time is proportional."""
    inverse, own = _laplacian_inverse(sheet)
    return sheet.rewrite(inverse, lambda block, rows: ratio(1, own[block, None] + own - 2 * rows))


@dense(squares=1)
def cosplus(sheet: Sheet) -> Array:
    """The cosine of the two vertices in the space where distances are commute times."""
    inverse, own = _laplacian_inverse(sheet)
    return sheet.rewrite(inverse, lambda block, rows: _denoised(ratio(rows, np.sqrt(own[block, None] * own))))


@dense(squares=0.5)
def dicn(sheet: Sheet) -> Array:
    """Direct and indirect common neighbours: their count, and how alike the two rows of A² + A are."""
    adjacency = sheet.adjacency
    support, (total, square) = np.empty((sheet.size, sheet.size), np.float32), np.empty((2, sheet.size))
    for start in range(0, sheet.size, BLOCK):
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

    return sheet.build(scores)


@dense(squares=3, largest=LARGEST_EIGENPROBLEM, by_rows=False)
def spm(sheet: Sheet) -> Array:
    """Structural perturbation: the adjacency matrix as the eigenvectors of nine tenths of its edges see it."""
    return sheet.rewrite(mean_perturbed(sheet, share=0.1, draws=10), lambda _, rows: _denoised(rows))


def _denoised(scores: Array) -> Array:
    return np.where(np.abs(scores) < _NOISE, 0.0, scores)


def _laplacian_inverse(sheet: Sheet) -> tuple[Array, Array]:
    """L⁺ and its diagonal. With P the projection on the null space of L, it is (L + P)⁻¹ − P."""
    share = 1 / np.bincount(sheet.component)[sheet.component]
    matrix = sheet.adjacency.toarray()
    for start in range(0, sheet.size, BLOCK):
        block = np.arange(start, min(start + BLOCK, sheet.size))
        matrix[block] = sheet.connected(block) * share - matrix[block]
    np.fill_diagonal(matrix, sheet.graph.degrees() + share)
    inverse, diagonal = sheet.inverse_and_diagonal(matrix)
    return sheet.rewrite(inverse, lambda _, rows: rows - share), diagonal - share


def _refuse_divergence(sheet: Sheet, epsilon: float) -> None:
    from scipy.sparse.linalg import eigsh

    strict = epsilon * (1 + 1e-9)  # at the bound itself, rounding must not decide
    if strict * sheet.graph.degrees().max() < 1:  # no eigenvalue passes the largest degree
        return
    largest = sheet.ranks.max(float(eigsh(sheet.adjacency, 1, which="LA", v0=np.ones(sheet.size), tol=1e-12)[0][0]))
    if strict * largest >= 1:
        raise InputError(
            f"katz diverges at --epsilon {epsilon:g}. It needs a value below 1/λmax = {1 / largest:.6g}. In `evaluate` "
            "that is the bound of one split; the one that `predict` names for the whole graph holds for all"
        )
