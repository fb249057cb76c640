"""Blocks of vectors over the vertices, a row per vertex and a *lane* per vector, and their products with the graph.

A row's sum runs in the order of its list and lanes never mix, so no result depends on how the work is shared out.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from hpclp.base.arrays import Array
from hpclp.base.bits import hashes
from hpclp.base.jit import i64, intrinsic, kernel
from hpclp.graph.graph import Graph
from hpclp.graph.halo import halo_of
from hpclp.graph.rows import Rows, entries_of

LANES = 32


class Adjacency:
    """Multiplies the own rows of a block by the adjacency matrix, with its weights if it has any. Collective."""

    def __init__(self, graph: Graph) -> None:
        self._halo = halo_of(graph.partition, graph.rows.indices)
        self._rows = self._halo.renumbered(graph.outgoing).rows
        self._weights = graph.outgoing.column("weight").astype(np.float32)

    def times(self, block: Array, row_factors: Array | None = None) -> Array:
        product = np.empty_like(block)
        factors = np.ones(len(block), np.float32) if row_factors is None else row_factors
        _sum_neighbours(self._rows, self._weights, self._halo.values(block), factors, product)
        return product

    def at_neighbours(self, own_values: Array) -> Array:
        """For each own arc, the value of the vertex that it leads to."""
        return self._halo.values(own_values)[self._rows.indices]

    def sums(self, own_values: Array) -> Array:
        """For each own vertex, the sum of a value over its neighbours, whatever the weights."""
        return self._rows.sums(self._halo.values(own_values))


def random_signs(graph: Graph, salt: np.uint64) -> Array:
    """The own rows of a block of ±1."""
    words = hashes(graph.partition.own_vertices(), salt).astype("<u4")
    return np.unpackbits(words.view(np.uint8)).reshape(-1, LANES).astype(np.float32) * 2 - 1


def mixed(block: Array, matrix: Array) -> Array:
    """`block @ matrix`. BLAS would round a row differently according to its place in the block."""
    product = np.zeros_like(block)
    _mix(block, np.ascontiguousarray(matrix, np.float32), product)
    return product


def pair_dots(block: Array, pairs: Array) -> Array:
    """The dot product of each pair of the block's rows."""
    dots = np.empty(len(pairs), np.float32)
    _sum_products(block, pairs, dots)
    return dots


def pair_products(block: Array, pairs: Array, weights: Array) -> Array:
    """For each row of `weights` and each pair of the block's rows, the weighted sum of the products of their lanes."""
    products = np.zeros((len(pairs), LANES), np.float32)
    matrix = np.zeros((LANES, LANES), np.float32)
    matrix[:, : len(weights)] = weights.T
    _mix_products(block, pairs, matrix, products)
    return products[:, : len(weights)].T


@intrinsic
def _add_row(_typing: Any, target: Any, _row: Any, source: Any, _source_row: Any, _factor: Any) -> Any:
    """`target[row] += factor * source[source_row]` as one vector operation, on contiguous blocks."""

    def generate(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        vector = ir.VectorType(ir.FloatType(), LANES)

        def address(kind: Any, block: Any, row: Any) -> Any:
            first = context.make_array(kind)(context, builder, block).data
            return builder.bitcast(builder.gep(first, [builder.mul(row, row.type(LANES))]), vector.as_pointer())

        factor = builder.insert_element(vector(ir.Undefined), args[4], ir.IntType(32)(0))
        factor = builder.shuffle_vector(factor, factor, ir.VectorType(ir.IntType(32), LANES)(None))
        into = address(target, *args[:2])
        term = builder.fmul(factor, builder.load(address(source, *args[2:4]), align=4, typ=vector))
        builder.store(builder.fadd(builder.load(into, align=4, typ=vector), term), into, align=4)
        return context.get_dummy_value()

    is_block = target == source == types.float32[:, ::1]
    return (types.none(target, types.int64, source, types.int64, types.float32), generate) if is_block else None


@kernel
def _sum_neighbours(rows: Rows, weights: Array, block: Array, factors: Array, product: Array) -> None:
    for row in range(len(product)):
        for lane in range(LANES):
            product[row, lane] = 0
        factor = factors[row]
        if len(weights):
            for entry in entries_of(rows, row):
                _add_row(product, row, block, i64(rows.indices[entry]), factor * weights[entry])
        else:
            for entry in entries_of(rows, row):
                _add_row(product, row, block, i64(rows.indices[entry]), factor)


@kernel
def _mix(block: Array, matrix: Array, product: Array) -> None:
    for row in range(len(block)):
        for lane in range(LANES):
            _add_row(product, row, matrix, lane, block[row, lane])


@kernel
def _sum_products(block: Array, pairs: Array, dots: Array) -> None:
    for pair in range(len(pairs)):
        one, other, total = pairs[pair, 0], pairs[pair, 1], np.float32(0)
        for lane in range(LANES):
            total += block[one, lane] * block[other, lane]
        dots[pair] = total


@kernel
def _mix_products(block: Array, pairs: Array, matrix: Array, products: Array) -> None:
    for pair in range(len(pairs)):
        one, other = pairs[pair, 0], pairs[pair, 1]
        for lane in range(LANES):
            _add_row(products, pair, matrix, lane, block[one, lane] * block[other, lane])
