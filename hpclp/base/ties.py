"""The key under which scores tie. It makes a ranking independent of the order in which terms were added."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from hpclp.base.arrays import Array
from hpclp.base.jit import inlined, intrinsic, kernel

# A float has 53 significant bits, and two scores tie when they agree in 32.
_DROPPED_BITS = 21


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


@kernel
def _fill_tie_keys(scores: Array, keys: Array) -> None:
    for position in range(len(scores)):
        keys[position] = tie_key(scores[position])
