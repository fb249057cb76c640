"""Features that tell of pairs at any distance, from products of the adjacency matrix with blocks of vectors.

Each class is built from an undirected graph, and only `ExactWalks` takes one with weights. All is collective, and no
n × n matrix is ever held.
"""

from collections.abc import Callable

import numpy as np

from hpclp.base.arrays import VERTEX, Array, Columns, ratio
from hpclp.base.hashing import salt_for
from hpclp.base.jit import kernel
from hpclp.engine.vector_blocks import LANES, Adjacency, mixed, pair_dots, pair_products, random_signs
from hpclp.graph.graph import Graph
from hpclp.graph.rows import grouped

_RANKS = (2, 4, 8, 16, 32)
# The spectrum of a large graph says little of single pairs, so it may be rougher.
_ITERATIONS_FROM_VERTICES, _TWO_MODE_ITERATIONS = {0: 25, 10_000: 10, 50_000: 3}, 5
# Directions this much weaker than the first, in their squares, are rounding noise.
_WEAKEST = 1e-7
_ROWS_AT_ONCE = 2048
_SKETCH_STEPS = (3, 8, 20)
SKETCH_SUFFIXES = tuple(f"over {steps} steps" for steps in _SKETCH_STEPS)
_WALK_LENGTHS = (3, 4, 5)
_DAMPINGS = (0.5, 0.85, 0.99)
_WALK_NAMES = [f"walk of {length}" for length in _WALK_LENGTHS] + [f"personalised pagerank {d}" for d in _DAMPINGS]


class Spectrum:
    """The adjacency matrix, rebuilt from its eigenvectors of largest magnitude."""

    def __init__(self, graph: Graph, adjacency: Adjacency, seed: int) -> None:
        start = [random_signs(graph, salt_for(seed, "spectrum"))]
        iterations = min(count for least, count in _ITERATIONS_FROM_VERTICES.items() if graph.vertices >= least)
        values, (vectors,) = _leading_eigenpairs(graph, adjacency.times, start, iterations)
        squares = values**2
        self._filters = {f"adjacency of rank {rank}": values * (np.arange(LANES) < rank) for rank in _RANKS}
        self._filters["shrunk adjacency"] = values * ratio(squares, squares + 4 * squares[-1])
        self._filters["spectral similarity"] = np.ones(LANES)
        self.per_vertex = {"spectral weight": squared_lengths(vectors)}
        self._vectors = graph.partition.whole(vectors)

    def between(self, pairs: Array) -> Columns:
        rebuilt = pair_products(self._vectors, pairs, np.stack(list(self._filters.values())))
        return dict(zip(self._filters, rebuilt, strict=True))


class TwoModeSpectrum:
    """The matrix of left by right vertices, divided by the roots of the degrees, rebuilt from its singular vectors."""

    def __init__(self, graph: Graph, adjacency: Adjacency, seed: int) -> None:
        factors = ratio(1, np.sqrt(graph.rows.lengths())).astype(np.float32)
        is_right = (graph.partition.own_vertices() >= graph.space.left)[:, None]

        def across(block: Array) -> Array:
            return adjacency.times(block * factors[:, None], factors)

        def there_and_back_twice(block: Array) -> Array:
            return across(across(across(across(block))))

        start = [random_signs(graph, salt_for(seed, "sides", at)) * is_right for at in range(two_mode_blocks(graph))]
        _, vectors = _leading_eigenpairs(graph, there_and_back_twice, start, _TWO_MODE_ITERATIONS)
        # The right rows hold V, and the left rows get UΣ.
        self._blocks = [graph.partition.whole(block + across(block)) for block in vectors]
        self.per_vertex: Columns = {}

    def between(self, pairs: Array) -> Columns:
        first = pair_products(self._blocks[0], pairs, np.arange(LANES) < np.array(_RANKS)[1:, None])
        columns, total = dict(zip(_RANKS[1:], first, strict=True)), first[-1]
        for start, stop in ((1, 2), (2, 4), (4, 8)):
            columns[stop * LANES] = total = sum((pair_dots(block, pairs) for block in self._blocks[start:stop]), total)
        return {f"reconstruction of rank {rank}": values for rank, values in columns.items()}


def two_mode_blocks(graph: Graph) -> int:
    """A rank near the size of a side would only give back the known edges."""
    return min(max(min(graph.space.sides) // (4 * LANES), 1), 8) if graph.space.sides else 0


class Diffusion:
    """Random signs after a few steps of a lazy walk. Two rows are as alike as the places that the two walks reach."""

    def __init__(self, graph: Graph, adjacency: Adjacency, seed: int) -> None:
        half_share = ratio(0.5, graph.rows.lengths()).astype(np.float32)
        block = random_signs(graph, salt_for(seed, "sketch")) * np.sqrt(half_share)[:, None]
        self._sketches, self.per_vertex = {}, {}
        for step in range(1, _SKETCH_STEPS[-1] + 1):
            moved = adjacency.times(block, half_share)
            block *= np.float32(0.5)
            moved += block
            block = moved
            if step in _SKETCH_STEPS:
                self.per_vertex[f"confinement over {step} steps"] = length = np.sqrt(squared_lengths(block))
                unit_rows = block * ratio(1, length).astype(np.float32)[:, None]
                self._sketches[f"diffusion over {step} steps"] = graph.partition.whole(unit_rows)

    def between(self, pairs: Array) -> Columns:
        return {name: pair_dots(sketch, pairs) for name, sketch in self._sketches.items()}


class ExactWalks:
    """The chance of arriving at y from x, over y's degree or strength, on a graph that is small enough to copy."""

    def __init__(self, graph: Graph, steps: int) -> None:
        whole = graph.replicated()
        self._degrees = whole.outgoing.weight_sums()
        self._adjacency, self._share = Adjacency(whole), ratio(1, self._degrees).astype(np.float32)
        step = np.arange(1, steps + 1)[:, None]
        self._weights = np.hstack([step == _WALK_LENGTHS, np.power(_DAMPINGS, step)]).astype(np.float32)
        self._partition, self._has_returns = graph.partition, np.zeros(graph.vertices, bool)
        self._returns = np.zeros((graph.vertices, len(_WALK_NAMES)), np.float32)

    def between(self, pairs: Array) -> Columns:
        """The returns to a vertex are found once, by its owner, on the same walks as the pairs that start there."""
        ranks, partition = self._partition.ranks, self._partition
        is_new = (ranks.sum(np.bincount(pairs.reshape(-1), minlength=partition.vertices)) > 0) & ~self._has_returns
        own = partition.own_vertices()[is_new[partition.own]]
        sums = self._arrivals(np.concatenate([pairs, np.column_stack([own, own])]))
        self._returns[is_new], self._has_returns[is_new] = ranks.concatenate(sums[len(pairs) :]), True
        columns = dict(zip(_WALK_NAMES, sums[: len(pairs)].T, strict=True))
        for column in (-2, -1):
            name, (one, other) = _WALK_NAMES[column], self._returns[:, column][pairs.T]
            columns[f"{name} times pa"] = columns[name] * self._degrees[pairs[:, 0]] * self._degrees[pairs[:, 1]]
            columns[f"{name} over returns"] = ratio(columns[name], np.sqrt(one * other))
            columns[f"{name} distance"] = one + other - 2 * columns[name]
        return columns

    def _arrivals(self, pairs: Array) -> Array:
        """A row per pair. Each block of walks starts from `LANES` first ends."""
        sources, number = np.unique(pairs[:, 0], return_inverse=True)
        by_block = grouped(number // LANES, -(-len(sources) // LANES))
        sums = np.zeros((len(pairs), len(_WALK_NAMES)), np.float32)
        for turn in range(by_block.height):
            starts, members = sources[turn * LANES : (turn + 1) * LANES], by_block.block(turn, turn + 1).indices
            block = np.zeros((len(self._share), LANES), np.float32)
            block[starts, np.arange(len(starts))] = self._share[starts]
            targets, lanes = pairs[members, 1], (number[members] % LANES).astype(VERTEX)
            for weights in self._weights:
                block = self._adjacency.times(block, self._share)
                _add_arrivals(block, targets, lanes, members, weights, sums)
        return sums


def squared_lengths(block: Array) -> Array:
    return pair_dots(block, np.repeat(np.arange(len(block), dtype=VERTEX), 2).reshape(-1, 2))


def _leading_eigenpairs(
    graph: Graph, multiply: Callable[[Array], Array], blocks: list[Array], iterations: int
) -> tuple[Array, list[Array]]:
    """Those of a symmetric matrix by falling magnitude, from subspace iteration. The last ones are rough."""
    for _ in range(iterations):
        blocks = list(map(multiply, blocks))
        squares, rotation = _diagonalised(graph, blocks, blocks)
        blocks = _rotated(blocks, rotation * ratio(squares > _WEAKEST * squares[0], np.sqrt(np.abs(squares))))
    values, rotation = _diagonalised(graph, blocks, list(map(multiply, blocks)))
    return values, _rotated(blocks, rotation)


def _rotated(blocks: list[Array], rotation: Array) -> list[Array]:
    rotated = []
    for columns in np.hsplit(rotation, len(blocks)):
        terms = map(mixed, blocks, np.vsplit(columns, len(blocks)))
        rotated.append(sum(terms, next(terms)))
    return rotated


def _diagonalised(graph: Graph, one: list[Array], other: list[Array]) -> tuple[Array, Array]:
    """The eigenpairs of the symmetric matrix `one.T @ other`, by falling magnitude.

    The factors are rounded to whole numbers so small that the sums of their products are exact in any order.
    """
    units = [_units(graph, blocks) for blocks in ([one] if other is one else [one, other])]
    products = np.zeros((len(units[0]), len(units[0])))
    for start in range(0, len(one[0]), _ROWS_AT_ONCE):
        whole_numbers = [
            np.rint(np.hstack([block[start : start + _ROWS_AT_ONCE] for block in blocks]) / unit).astype(np.float64)
            for blocks, unit in zip((one, other), units, strict=False)
        ]
        products += whole_numbers[0].T @ whole_numbers[-1]
    products = graph.ranks.sum(products) * np.outer(units[0].astype(np.float64), units[-1])
    values, vectors = graph.ranks.broadcast(np.linalg.eigh(products))  # the ranks may lie on unlike processors
    order = np.argsort(-np.abs(values), kind="stable")
    return values[order], vectors[:, order]


def _units(graph: Graph, blocks: list[Array]) -> Array:
    largest = np.zeros((len(blocks), LANES), np.float32)
    for block, row in zip(blocks, largest, strict=True):
        _raise_to_magnitudes(block, row)
    exponents = np.frexp(graph.ranks.max(largest.reshape(-1)))[1] - (53 - graph.vertices.bit_length()) // 2
    return np.ldexp(np.float32(1), np.maximum(exponents, -120))


@kernel
def _raise_to_magnitudes(block: Array, largest: Array) -> None:
    for row in range(len(block)):
        for lane in range(LANES):
            largest[lane] = max(largest[lane], abs(block[row, lane]))


@kernel
def _add_arrivals(block: Array, targets: Array, lanes: Array, members: Array, weights: Array, sums: Array) -> None:
    for position in range(len(members)):
        arrived = block[targets[position], lanes[position]]
        for column in range(len(weights)):
            sums[members[position], column] += weights[column] * arrived
