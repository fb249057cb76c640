"""Steps of a kernel that take a *block* of items at once and without a branch. LLVM fits them to the machine's vectors.

They read a whole block wherever it starts, so an array needs that much room after its last item.
"""

from typing import Any

from llvmlite import ir
from numba import types

from hpclp.base.jit import inlined, intrinsic, u64

BLOCK = 32


@intrinsic
def above(_typing: Any, array: Any, _start: Any, _value: Any) -> Any:
    """A mask whose bit i says that `array[start + i] > value`."""

    def generate(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        items = builder.load(_block_at(context, builder, array, args[0], args[1]), align=1)
        value = builder.insert_element(items.type(None), args[2], ir.IntType(32)(0))
        values = builder.shuffle_vector(value, value, ir.VectorType(ir.IntType(32), BLOCK)(None))
        if isinstance(array.dtype, types.Float):
            mask = builder.fcmp_ordered(">", items, values)
        else:
            mask = (builder.icmp_signed if array.dtype.signed else builder.icmp_unsigned)(">", items, values)
        return builder.zext(builder.bitcast(mask, ir.IntType(BLOCK)), ir.IntType(64))

    return types.uint64(array, types.int64, array.dtype), generate


@intrinsic
def raise_to(_typing: Any, maxima: Any, array: Any, _start: Any) -> Any:
    """Raises each of a block of floats to `array[start + i]`, where that is greater."""

    def generate(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        block = _block_at(context, builder, maxima, args[0], ir.IntType(64)(0))
        held = builder.load(block, align=1)
        items = builder.load(_block_at(context, builder, array, args[1], args[2]), align=1)
        builder.store(builder.select(builder.fcmp_ordered(">", items, held), items, held), block, align=1)
        return context.get_dummy_value()

    return types.none(maxima, array, types.int64), generate


@inlined
def first_bits(count: int) -> int:
    """The mask of a block's first `count` items, or of all."""
    return (u64(1) << u64(min(count, BLOCK))) - u64(1)


def _block_at(context: Any, builder: Any, kind: Any, array: Any, start: Any) -> Any:
    item = builder.gep(context.make_array(kind)(context, builder, array).data, [start])
    return builder.bitcast(item, ir.VectorType(context.get_data_type(kind.dtype), BLOCK).as_pointer())
