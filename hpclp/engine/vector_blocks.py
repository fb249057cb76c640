"""Blocks of vectors over the vertices, a row per vertex and a *lane* per vector, and their products with the graph.

A row's sum runs in the order of its list and lanes never mix, so no result depends on how the work is shared out.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import models, register_model

from hpclp.base.arrays import Array, aligned_empty
from hpclp.base.hashing import hashes
from hpclp.base.jit import inlined, intrinsic, kernel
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


def empty_block(height: int, dtype: Any = np.float64) -> Array:
    """A block whose rows begin on a line of the cache, so that reading one touches no line more than it must."""
    return aligned_empty(height, LANES, dtype)


# A row of a block as one value, which a kernel keeps in the processor's vector registers.


class _Lanes(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Lanes) -> None:
        super().__init__(manager, kind, ir.VectorType(manager.lookup(kind.dtype).get_value_type(), LANES))


def _row_address(context: Any, builder: Any, kind: Any, block: Any, row: Any) -> Any:
    assert kind.layout == "C", "a block must be contiguous"
    first = builder.gep(context.make_array(kind)(context, builder, block).data, [builder.mul(row, row.type(LANES))])
    return builder.bitcast(first, context.get_value_type(_Lanes(kind.dtype)).as_pointer())


@intrinsic
def zero_lanes(_typing: Any, block: Any) -> Any:
    """A row of zeros for this block."""
    lanes = _Lanes(block.dtype)
    return lanes(block), lambda context, _builder, _signature, _args: context.get_value_type(lanes)(None)


@intrinsic
def load_row(_typing: Any, block: Any, _row: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.load(_row_address(context, builder, block, *args), align=1)

    return _Lanes(block.dtype)(block, types.int64), generate


@intrinsic
def store_row(_typing: Any, block: Any, _row: Any, _lanes: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        builder.store(args[2], _row_address(context, builder, block, *args[:2]), align=1)
        return context.get_dummy_value()

    return types.none(block, types.int64, _Lanes(block.dtype)), generate


@intrinsic
def add_scaled(_typing: Any, total: Any, _factor: Any, _lanes: Any) -> Any:
    """`total + factor * lanes`, rounded as that is for single numbers."""

    def generate(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        factor = builder.insert_element(args[0].type(None), args[1], ir.IntType(32)(0))
        factor = builder.shuffle_vector(factor, factor, ir.VectorType(ir.IntType(32), LANES)(None))
        return builder.fadd(args[0], builder.fmul(factor, args[2]))

    return total(total, total.dtype, total), generate


@intrinsic
def add_counts(_typing: Any, total: Any, lanes: Any) -> Any:
    """`total + lanes` for unsigned integers, of which those of the total are the wider."""

    def generate(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.add(args[0], builder.zext(args[1], args[0].type))

    return total(total, lanes), generate


@intrinsic
def as_doubles(_typing: Any, lanes: Any) -> Any:
    """Of integers from 0 up to 2³¹."""

    def generate(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        words = builder.zext(args[0], ir.VectorType(ir.IntType(32), LANES))
        return builder.sitofp(words, ir.VectorType(ir.DoubleType(), LANES))

    return _Lanes(types.float64)(lanes), generate


@intrinsic
def lanes_above(_typing: Any, lanes: Any, _others: Any) -> Any:
    """A mask whose bit i says that lane i is greater than that of the others."""

    def generate(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.zext(builder.bitcast(builder.fcmp_ordered(">", *args), ir.IntType(LANES)), ir.IntType(64))

    return types.uint64(lanes, lanes), generate


@inlined
def sum_of_rows(block: Array, rows: Rows, weights: Array, factors: Array, row: int) -> Any:
    """The sum of the block's rows that one list names, each times its own factor and the weight of its entry.

    An empty array of factors or of weights stands for ones.
    """
    total = zero_lanes(block)
    for entry in entries_of(rows, row):
        named = rows.indices[entry]
        factor = factors[named] if len(factors) else 1.0
        total = add_scaled(total, factor * weights[entry] if len(weights) else factor, load_row(block, named))
    return total


@kernel
def _sum_neighbours(rows: Rows, weights: Array, block: Array, row_factors: Array, product: Array) -> None:
    for row in range(len(product)):
        total = sum_of_rows(block, rows, weights, row_factors[:0], row)
        store_row(product, row, add_scaled(zero_lanes(block), row_factors[row], total))


@kernel
def _mix(block: Array, matrix: Array, product: Array) -> None:
    for row in range(len(block)):
        total = zero_lanes(block)
        for lane in range(LANES):
            total = add_scaled(total, block[row, lane], load_row(matrix, lane))
        store_row(product, row, total)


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
        one, other, total = pairs[pair, 0], pairs[pair, 1], zero_lanes(block)
        for lane in range(LANES):
            total = add_scaled(total, block[one, lane] * block[other, lane], load_row(matrix, lane))
        store_row(products, pair, total)
