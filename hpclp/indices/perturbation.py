"""The draws of the structural perturbation method. The ranks share them out, and add them up in their order."""

import itertools
from collections.abc import Callable

import numpy as np

from hpclp.base.arrays import Array, edge_keys
from hpclp.base.bits import hashes, salt_for
from hpclp.indices.row_blocks import RowBlocks
from hpclp.mpi.progress import Progress

# LAPACK counts its workspace of 2n² + 6n + 1 numbers in 32 bits.
LARGEST_EIGENPROBLEM = 32_766

_DISTINCT_EIGENVALUES = 1e-8


def mean_perturbed(blocks: RowBlocks, share: float, draws: int) -> Array:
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
