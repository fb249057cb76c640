"""Steps of a kernel that take a *block* of items at once and without a branch. LLVM fits them to the machine's vectors.

They read a whole block wherever it starts, so an array needs that much spare space after its last item.
"""

from typing import Any

from llvmlite import ir
from numba import types

from hpclp.base.jit import inlined, intrinsic, u64

BLOCK = 32
LINE = 8  # a shorter block: as many words as a line of the cache holds


@intrinsic
def above(_typing: Any, array: Any, _start: Any, _value: Any) -> Any:
    """A mask whose bit i says that `array[start + i] > value`."""
    return _comparison(array, BLOCK)


@intrinsic
def above_in_line(_typing: Any, array: Any, _start: Any, _value: Any) -> Any:
    return _comparison(array, LINE)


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


@intrinsic
def add_run(_typing: Any, sums: Any, _at: Any, terms: Any, _start: Any, _factor: Any, shape: Any) -> Any:
    """Adds `factor` times the floats from `terms[start]` on to those from `sums[at]` on, one per item of a tuple."""

    def generate(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        run = _block_at(context, builder, sums, args[0], args[1], len(shape))
        added = builder.load(_block_at(context, builder, terms, args[2], args[3], len(shape)), align=1)
        added = builder.fmul(added, _repeated(builder, args[4], added.type))
        builder.store(builder.fadd(builder.load(run, align=1), added), run, align=1)
        return context.get_dummy_value()

    return types.none(sums, types.int64, terms, types.int64, types.float64, shape), generate


@intrinsic
def hash_line(_typing: Any, array: Any, _start: Any, factors: Any, _first: Any) -> Any:
    """The bits of the sum of `array[start + i] * factors[first + i]` over a line."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        terms = builder.fmul(*(_line(context, builder, signature.args[at], *args[at : at + 2]) for at in (0, 2)))
        for half in (4, 2, 1):
            later = ir.VectorType(ir.IntType(32), LINE)([(lane + half) % LINE for lane in range(LINE)])
            terms = builder.fadd(terms, builder.shuffle_vector(terms, terms, later))
        return builder.bitcast(builder.extract_element(terms, ir.IntType(32)(0)), ir.IntType(64))

    return types.uint64(array, types.int64, factors, types.int64), generate


@intrinsic
def lines_differ(_typing: Any, one: Any, _at: Any, other: Any, _start: Any, factors: Any, _first: Any) -> Any:
    """Whether two lines of floats differ anywhere that the line of factors is not 0."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        ours, theirs, mask = (_line(context, builder, signature.args[at], *args[at : at + 2]) for at in (0, 2, 4))
        counts = builder.fcmp_ordered("!=", mask, mask.type(None))
        differs = builder.bitcast(builder.and_(builder.fcmp_unordered("!=", ours, theirs), counts), ir.IntType(LINE))
        return builder.icmp_unsigned("!=", differs, differs.type(0))

    return types.boolean(one, types.int64, other, types.int64, factors, types.int64), generate


@intrinsic
def copy_line(_typing: Any, into: Any, _at: Any, array: Any, _start: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        line = _line(context, builder, array, args[2], args[3])
        builder.store(line, _block_at(context, builder, into, args[0], args[1], LINE), align=1)
        return context.get_dummy_value()

    return types.none(into, types.int64, array, types.int64), generate


@inlined
def first_bits(count: int) -> int:
    """The mask of a block's first `count` items, or of all."""
    return (u64(1) << u64(min(count, BLOCK))) - u64(1)


def _comparison(array: Any, size: int) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        items = builder.load(_block_at(context, builder, array, args[0], args[1], size), align=1)
        values = _repeated(builder, args[2], items.type)
        if isinstance(array.dtype, types.Float):
            mask = builder.fcmp_ordered(">", items, values)
        else:
            mask = (builder.icmp_signed if array.dtype.signed else builder.icmp_unsigned)(">", items, values)
        return builder.zext(builder.bitcast(mask, ir.IntType(size)), ir.IntType(64))

    return types.uint64(array, types.int64, array.dtype), generate


def _line(context: Any, builder: Any, kind: Any, array: Any, start: Any) -> Any:
    return builder.load(_block_at(context, builder, kind, array, start, LINE), align=1)


def _repeated(builder: Any, value: Any, vector: Any) -> Any:
    first = builder.insert_element(vector(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), vector.count)(None))


def _block_at(context: Any, builder: Any, kind: Any, array: Any, start: Any, size: int = BLOCK) -> Any:
    item = builder.gep(context.make_array(kind)(context, builder, array).data, [start])
    return builder.bitcast(item, ir.VectorType(context.get_data_type(kind.dtype), size).as_pointer())
