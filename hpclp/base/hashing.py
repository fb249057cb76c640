"""Random choices as hashes of what is chosen, so that they are the same on any number of ranks."""

from hashlib import blake2b
from typing import Any

import numpy as np

from hpclp.base.arrays import Array
from hpclp.base.jit import inlined, kernel, u64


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


@kernel
def _fill_hashes(words: Array, salt: np.uint64, hashed: Array) -> None:
    for position in range(len(words)):
        hashed[position] = scramble(words[position], salt)
