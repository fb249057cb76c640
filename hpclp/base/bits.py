"""Machine instructions that Numba lacks, such as counting bits and atomic updates, and a search without branches."""

from typing import Any

from llvmlite import ir
from numba import types

from hpclp.base.arrays import Array
from hpclp.base.jit import i64, inlined, intrinsic, u64


@intrinsic
def count_bits(_typing: Any, _word: Any) -> Any:
    return types.uint64(types.uint64), lambda _context, builder, _signature, args: builder.ctpop(args[0])


@intrinsic
def lowest_bit(_typing: Any, _word: Any) -> Any:
    """The position of the lowest set bit of a word that is not 0."""
    never_zero = ir.Constant(ir.IntType(1), 1)
    return types.uint64(types.uint64), lambda _context, builder, _signature, args: builder.cttz(args[0], never_zero)


@intrinsic
def bit_length(_typing: Any, _word: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.sub(ir.Constant(ir.IntType(64), 64), builder.ctlz(args[0], ir.Constant(ir.IntType(1), 0)))

    return types.int64(types.uint64), generate


@intrinsic
def prefetch(_typing: Any, array: Any, _position: Any) -> Any:
    """Starts loading an item of a contiguous array into the cache. A position outside it does no harm."""

    def generate(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        item = builder.gep(context.make_array(array)(context, builder, args[0]).data, [args[1]])
        word, byte = ir.IntType(32), ir.IntType(8).as_pointer()
        function = builder.module.declare_intrinsic(
            "llvm.prefetch", [byte], ir.FunctionType(ir.VoidType(), [byte, word, word, word])
        )
        builder.call(function, [builder.bitcast(item, byte), word(0), word(3), word(1)])  # read, keep, data
        return context.get_dummy_value()

    return types.none(array, types.int64), generate


@intrinsic
def call_address(_typing: Any, _address: Any, floats: Any) -> Any:
    """Calls the function that `jit.address_of` gave, with a tuple of floats as its arguments."""

    def generate(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        pointer = ir.FunctionType(ir.DoubleType(), [ir.DoubleType()] * len(floats)).as_pointer()
        arguments = [builder.extract_value(args[1], position) for position in range(len(floats))]
        return builder.call(builder.inttoptr(args[0], pointer), arguments)

    return types.float64(types.int64, types.UniTuple(types.float64, len(floats))), generate


@intrinsic
def atomic_add(_typing: Any, array: Any, _position: Any, _amount: Any) -> Any:
    """Adds to an integer that other ranks of the node may be adding to."""

    def generate(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        item = builder.gep(context.make_array(array)(context, builder, args[0]).data, [args[1]])
        builder.atomic_rmw("add", item, args[2], "monotonic")
        return context.get_dummy_value()

    return types.none(array, types.int64, array.dtype), generate


@intrinsic
def compare_and_swap(_typing: Any, array: Any, _position: Any, _expected: Any, _value: Any) -> Any:
    """Sets an integer to the value if it still is as expected, and returns whether it was."""

    def generate(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        item = builder.gep(context.make_array(array)(context, builder, args[0]).data, [args[1]])
        return builder.extract_value(builder.cmpxchg(item, args[2], args[3], "seq_cst", "seq_cst"), 1)

    return types.boolean(array, types.int64, array.dtype, array.dtype), generate


@inlined
def first_at_least(ordered: Array, start: int, stop: int, value: Any) -> int:
    """The first position in `ordered[start:stop]` whose item is at least `value`, by a search without branches."""
    length = stop - start
    while length > 1:
        half = length >> 1
        start += half & -i64(ordered[u64(start + half - 1)] < value)
        length -= half
    return start + (1 if length == 1 and ordered[u64(start)] < value else 0)
