"""The indices that need a whole matrix: the two of the Laplacian's pseudo-inverse, DICN and SPM."""

import itertools
from collections.abc import Callable

import numpy as np

from hpclp.base.arrays import Array, edge_keys, ratio
from hpclp.base.hashing import hashes, salt_for
from hpclp.indices.dense_family import BLOCK, RowBlocks, dense
from hpclp.mpi.progress import Progress

# LAPACK counts its workspace of 2n² + 6n + 1 numbers in 32 bits.
_LARGEST_EIGENPROBLEM = 32_766
_DISTINCT_EIGENVALUES = 1e-8
# A score of order 1 that comes out smaller than this is 0 but for rounding, and must tie with the other zeros.
_NOISE = 1e-12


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


@dense(squares=3, largest=_LARGEST_EIGENPROBLEM, by_rows=False)
def spm(blocks: RowBlocks) -> Array:
    """Structural perturbation: the adjacency matrix as the eigenvectors of nine tenths of its edges see it."""
    return blocks.rewrite(_mean_perturbed(blocks, share=0.1, draws=10), lambda _, rows: _denoised(rows))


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


# The draws of SPM. The ranks share them out, and add them up in their order.


def _mean_perturbed(blocks: RowBlocks, share: float, draws: int) -> Array:
    """The mean of Σ (λ + vᵀΔA·v) v·vᵀ, where ΔA is a random `share` of the edges and the rest has the λ and v."""
    ranks, total = blocks.ranks, np.zeros((len(blocks.own), blocks.size))
    with Progress(ranks, "draws", draws) as progress:
        for first in range(0, draws, ranks.size):
            busy = min(ranks.size, draws - first)
            _add_draws(blocks, total, _draw(blocks, share, first + ranks.rank) if ranks.rank < busy else None, busy)
            progress.advance(busy)
    total /= draws
    return total


def _add_draws(blocks: RowBlocks, total: Array, rows_of: Callable[[int, int], Array] | None, busy: int) -> None:
    """Each of the first `busy` ranks has a draw, and sends every block of it to its holder."""
    ranks, count = blocks.ranks, len(blocks.cuts) - 1
    for first in range(0, count, ranks.size):
        cuts = blocks.cuts[np.minimum(first + np.arange(ranks.size + 1), count)]
        heights = np.diff(cuts) * (rows_of is not None)
        sent = np.empty((heights.sum(), blocks.size))
        if rows_of is not None:
            for start, stop in itertools.pairwise(cuts):
                sent[start - cuts[0] : stop - cuts[0]] = rows_of(start, stop)
        place = blocks.places[cuts[ranks.rank]]
        for rows in np.split(ranks.exchange(sent, heights)[0], busy):
            total[place : place + len(rows)] += rows


def _draw(blocks: RowBlocks, share: float, number: int) -> Callable[[int, int], Array]:
    """A function from a range of rows to their values.

    Rotating a degenerate eigenspace to diagonalise ΔA makes its terms P·(λ + ΔA)·P, with P the projection on it.
    That does not depend on the basis, so no rotation is made.
    """
    from scipy.linalg import eigh

    graph, removed = blocks.graph, blocks.adjacency.copy()
    salt = salt_for(blocks.seed, "perturbation", number)
    hidden = np.sort(hashes(edge_keys(graph.own_edges()), salt))[: round(share * graph.edges)]
    removed.data[:] = np.isin(graph.entry_hashes(salt), hidden)
    removed.eliminate_zeros()
    values, vectors = eigh((blocks.adjacency - removed).toarray().T, overwrite_a=True, check_finite=False, driver="evd")

    weighted = removed @ vectors
    shifts = np.einsum("ik,ik->k", vectors, weighted)
    bounds = np.flatnonzero(np.diff(values, prepend=-np.inf, append=np.inf) > _DISTINCT_EIGENVALUES)
    alone = np.repeat(np.diff(bounds) == 1, np.diff(bounds))
    np.multiply(vectors, values + shifts, out=weighted, where=alone)
    for group in np.flatnonzero(np.diff(bounds) > 1):
        span = slice(bounds[group], bounds[group + 1])
        inner = vectors[:, span].T @ weighted[:, span]
        np.fill_diagonal(inner, inner.diagonal() + values[span])
        np.matmul(vectors[:, span], inner, out=weighted[:, span])
    return lambda start, stop: weighted[start:stop] @ vectors.T
