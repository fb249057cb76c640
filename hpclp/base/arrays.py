"""Array types, and the few array idioms that every layer needs."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Columns: TypeAlias = dict[str, Array]

# Unsigned, so that a kernel that indexes with a vertex needs no test for a negative index.
VERTEX = np.uint32
MOST_VERTICES = 2**32 - 2


def aligned_empty(height: int, width: int, dtype: Any = np.float64) -> Array:
    """A table that starts on a line of the cache, as NumPy's own need not. A row must be a whole number of lines."""
    cells = np.empty((height + 1) * width, dtype)
    return cells[-cells.ctypes.data % 64 // cells.itemsize :][: height * width].reshape(height, width)


def offsets(counts: Array) -> Array:
    """Where each run starts when runs of these lengths lie end to end; the last item is their total."""
    starts = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, out=starts[1:])
    return starts


def even_cuts(total: int, parts: int) -> Array:
    """The `parts + 1` bounds of runs that share `total` items as evenly as possible."""
    return np.arange(parts + 1, dtype=np.int64) * total // parts


def run_starts(ordered: Array) -> Array:
    """A mask of the items of a sorted array that differ from the one before."""
    first = np.ones(len(ordered), bool)
    np.not_equal(ordered[1:], ordered[:-1], out=first[1:])
    return first


def distinct(values: Array) -> Array:
    """The sorted distinct values. On integers a vectorised sort is several times faster than `np.unique`."""
    ordered = np.sort(values)
    return ordered[run_starts(ordered)]


def pair_keys(sources: Array, targets: Array) -> Array:
    """One 64-bit integer per pair of vertices, which sorts by source and then by target."""
    keys = sources.astype(np.uint64)
    keys <<= np.uint64(32)
    keys |= targets.astype(VERTEX, copy=False)
    return keys


def edge_keys(pairs: Array) -> Array:
    """The keys of an (m, 2) array of pairs, the same in either direction."""
    return pair_keys(np.minimum(pairs[:, 0], pairs[:, 1]), np.maximum(pairs[:, 0], pairs[:, 1]))


def key_pairs(keys: Array) -> Array:
    """The (m, 2) array of pairs that these keys stand for."""
    pairs = np.empty((len(keys), 2), VERTEX)
    pairs[:, 0] = keys >> np.uint64(32)
    pairs[:, 1] = keys
    return pairs


def ratio(top: Any, bottom: Any) -> Array:
    """`top / bottom`, with 0 wherever `bottom` is 0."""
    return np.divide(top, bottom, out=np.zeros(np.broadcast(top, bottom).shape), where=np.not_equal(bottom, 0))
