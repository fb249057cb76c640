"""A few numbers per vertex that say where it lies, and so tell of pairs at any distance."""

from typing import NamedTuple

import numpy as np

from hpclp.base.arrays import Array, Columns, ratio
from hpclp.base.bits import salt_for
from hpclp.engine.vector_blocks import LANES, Adjacency, mixed, random_signs
from hpclp.graph.graph import Graph

SKETCH_STEPS = (3, 8, 20)
_RANKS = (2, 4, 8, 16, 32)
_ITERATIONS = 10
# Directions this much weaker than the first, in their squares, are rounding noise.
_WEAKEST = 1e-7


class Spectrum(NamedTuple):
    values: Array
    """By falling magnitude."""
    vectors: Array
    """The own rows."""

    def filters(self) -> Columns:
        """Ways to rebuild the adjacency matrix, each as a weight per eigenvector."""
        squares = self.values**2
        truncated = {f"adjacency of rank {rank}": self.values * (np.arange(LANES) < rank) for rank in _RANKS}
        shrunk = self.values * ratio(squares, squares + 4 * squares[-1])
        return truncated | {"shrunk adjacency": shrunk, "spectral similarity": np.ones(LANES)}


def leading_spectrum(graph: Graph, adjacency: Adjacency, seed: int) -> Spectrum:
    """The adjacency matrix's eigenpairs of largest magnitude, by subspace iteration. The last ones are rough."""
    vectors = random_signs(graph, salt_for(seed, "spectrum"))
    for _ in range(_ITERATIONS):
        vectors = adjacency.times(vectors)
        squares, rotation = _diagonalised(graph, vectors, vectors)
        vectors = mixed(vectors, rotation * ratio(squares > _WEAKEST * squares[0], np.sqrt(np.abs(squares))))
    values, rotation = _diagonalised(graph, vectors, adjacency.times(vectors))
    return Spectrum(values, mixed(vectors, rotation))


def diffusion_sketches(graph: Graph, adjacency: Adjacency, seed: int) -> list[Array]:
    """Random signs after a few steps of a lazy walk. Two rows are as alike as the places that the two walks reach."""
    degrees = graph.rows.lengths().astype(np.float32)
    half_share = ratio(0.5, degrees).astype(np.float32)
    block = random_signs(graph, salt_for(seed, "sketch")) * np.sqrt(half_share)[:, None]
    sketches = []
    for step in range(1, SKETCH_STEPS[-1] + 1):
        block = adjacency.times(block, half_share) + block * np.float32(0.5)
        if step in SKETCH_STEPS:
            sketches.append(block)
    return sketches


def _diagonalised(graph: Graph, one: Array, other: Array) -> tuple[Array, Array]:
    """The eigenpairs of the symmetric matrix `one.T @ other`, by falling magnitude."""
    left, left_unit = _fixed_point(graph, one)
    right, right_unit = (left, left_unit) if other is one else _fixed_point(graph, other)
    products = graph.ranks.sum(left.T @ right) * np.outer(left_unit, right_unit)
    values, vectors = graph.ranks.broadcast(np.linalg.eigh(products))  # the ranks may lie on unlike processors
    order = np.argsort(-np.abs(values), kind="stable")
    return values[order], vectors[:, order]


def _fixed_point(graph: Graph, block: Array) -> tuple[Array, Array]:
    """Whole numbers and each lane's unit. They are so small that sums of their products are exact in any order."""
    largest = graph.ranks.max(np.abs(block).max(axis=0, initial=0).reshape(LANES))
    unit = np.ldexp(np.float32(1), np.frexp(largest)[1] - (53 - graph.vertices.bit_length()) // 2)
    return np.rint(block / unit).astype(np.float64), unit.astype(np.float64)
