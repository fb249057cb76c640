"""Bit-level pieces of the kernels: counting bits, hashing, searching, and the key under which scores tie."""

from hashlib import blake2b
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from hpclp.base.arrays import Array
from hpclp.base.jit import i64, inlined, intrinsic, kernel, u64

# A float has 53 significant bits, and two scores tie when they agree in 32.
_DROPPED_BITS = 21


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
def _float_bits(_typing: Any, _value: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], ir.IntType(64))

    return types.int64(types.float64), generate


@intrinsic
def _bits_float(_typing: Any, _bits: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], ir.DoubleType())

    return types.float64(types.int64), generate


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
def tie_key(score: float) -> int:
    """An integer that rises with the score, is 0 for 0, and is equal for two scores exactly when they tie."""
    bits = _float_bits(abs(score))
    key = (bits + (1 << (_DROPPED_BITS - 1)) - 1 + ((bits >> _DROPPED_BITS) & 1)) >> _DROPPED_BITS
    return -key if score < 0 else key


@inlined
def score_below(key: int) -> float:
    """A score just under all those that have this positive tie key."""
    return _bits_float((key - 1) << _DROPPED_BITS)


def tie_keys(scores: Array) -> Array:
    keys = np.empty(len(scores), np.int64)
    _fill_tie_keys(np.ascontiguousarray(scores, np.float64), keys)
    return keys


@inlined
def scramble(word: Any, salt: Any) -> Any:
    """SplitMix64's finaliser. It is one-to-one, so distinct words never tie."""
    word = (u64(word) + u64(1)) * u64(0x9E3779B97F4A7C15) + u64(salt)
    word = (word ^ (word >> u64(30))) * u64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> u64(27))) * u64(0x94D049BB133111EB)
    return word ^ (word >> u64(31))


def salt_for(*parts: object) -> np.uint64:
    """The salt of one stream of random choices, named by the seed and by what the choices are for."""
    return np.uint64(int.from_bytes(blake2b(" ".join(map(str, parts)).encode(), digest_size=8).digest()))


def hashes(words: Array, salt: np.uint64) -> Array:
    """Random 64-bit numbers that depend on the words and the salt alone, never on which rank draws them."""
    hashed = np.empty(len(words), np.uint64)
    _fill_hashes(np.ascontiguousarray(words, np.uint64), salt, hashed)
    return hashed


@inlined
def first_at_least(ordered: Array, start: int, stop: int, value: Any) -> int:
    """The first position in `ordered[start:stop]` whose item is at least `value`, by a search without branches."""
    length = stop - start
    while length > 1:
        half = length >> 1
        start += half & -i64(ordered[u64(start + half - 1)] < value)
        length -= half
    return start + (1 if length == 1 and ordered[u64(start)] < value else 0)


@kernel
def _fill_tie_keys(scores: Array, keys: Array) -> None:
    for position in range(len(scores)):
        keys[position] = tie_key(scores[position])


@kernel
def _fill_hashes(words: Array, salt: np.uint64, hashed: Array) -> None:
    for position in range(len(words)):
        hashed[position] = scramble(words[position], salt)
