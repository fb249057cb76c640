"""Pairs of vertices: which of them can be links, and lists of them that are too long to hold."""

import contextlib
import os
import tempfile
import weakref
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO

import numpy as np

from hpclp.base.arrays import VERTEX, Array, Columns, edge_keys, pair_keys
from hpclp.base.errors import InputError
from hpclp.mpi.communicator import Ranks

# A rank's share of a list stays in memory up to this size.
_HELD_BYTES = 2**24


@dataclass(frozen=True)
class PairSpace:
    """The pairs that can be links. Predictions, non-edges, samples and metrics range over these and no others."""

    vertices: int
    directed: bool = False
    left: int = 0
    """In a two-mode graph, the number of vertices on the left side. They come before those on the right."""

    @property
    def is_unordered(self) -> bool:
        """Whether either end of a pair may be its source. The smaller one is then taken."""
        return not (self.directed or self.left)

    @property
    def sources(self) -> range:
        return range(self.left or self.vertices)

    @property
    def targets(self) -> range:
        return range(self.left, self.vertices)

    @property
    def sides(self) -> tuple[int, int] | None:
        return (len(self.sources), len(self.targets)) if self.left else None

    @property
    def size(self) -> int:
        if self.left:
            return len(self.sources) * len(self.targets)
        return self.vertices * (self.vertices - 1) // (1 if self.directed else 2)

    def side_column(self, vertices: Array) -> Columns:
        """For a table of these vertices, the column `side` if there are sides."""
        return {"side": np.array(["left", "right"], object)[(vertices >= self.left) * 1]} if self.left else {}

    def oriented(self, pairs: Array) -> Array:
        """An (m, 2) array of pairs, each as the space has it: without directions, the smaller end comes first."""
        if self.directed:
            return pairs
        return np.column_stack([np.minimum(pairs[:, 0], pairs[:, 1]), np.maximum(pairs[:, 0], pairs[:, 1])])

    def keys(self, pairs: Array) -> Array:
        """A 64-bit integer for each pair, which is the same for two rows exactly if they are the same pair."""
        return pair_keys(pairs[:, 0], pairs[:, 1]) if self.directed else edge_keys(pairs)

    def sample(self, random_words: Array) -> Array:
        """A uniform pair for each row of two random 64-bit numbers. Some may be loops, which the caller drops."""
        pairs = np.empty(random_words.shape, VERTEX)
        for column, ends in enumerate((self.sources, self.targets)):
            pairs[:, column] = random_words[:, column] % np.uint64(len(ends)) + np.uint64(ends.start)
        return self.oriented(pairs)


class PairFile:
    """A list of pairs of any length. Each rank keeps its first shares in memory, and the rest in a temporary file."""

    def __init__(self, ranks: Ranks, share: Array | None = None) -> None:
        self._ranks, self._lengths, self._held = ranks, list[Array](), list[Array]()
        self._file: IO[bytes] | None = None
        if share is not None:
            self.append(share)

    def __len__(self) -> int:
        """Of the whole list."""
        return int(sum(lengths.sum() for lengths in self._lengths))

    def append(self, share: Array) -> None:
        """Adds every rank's (m, 2) array of vertices, in rank order. Collective."""
        share = np.ascontiguousarray(share, VERTEX)
        with self._ranks.agreed(), _reporting_failure():
            if self._file is None and share.nbytes + sum(held.nbytes for held in self._held) <= _HELD_BYTES:
                self._held.append(share)
            else:
                self._write(share)
        self._lengths.append(self._ranks.lengths(len(share)))

    def blocks(self, most: int) -> Iterator[Array]:
        """This rank's even share of each block of at most `most` pairs, in order. There is at least one. Collective."""
        ranks = self._ranks
        for number, lengths in enumerate(self._lengths):
            total, first = int(lengths.sum()), int(lengths[: ranks.rank].sum())
            for start in range(0, max(total, 1), most):
                shares = start + np.arange(ranks.size + 1) * (min(start + most, total) - start) // ranks.size
                cuts = np.clip(shares - first, 0, lengths[ranks.rank])
                yield ranks.exchange(self._read(number, cuts[0], cuts[-1]), np.diff(cuts))[0]
        if not self._lengths:
            yield np.empty((0, 2), VERTEX)

    def own_blocks(self, most: int) -> Iterator[Array]:
        """The pairs that this rank added, at most `most` at a time. This takes no communication."""
        for number, lengths in enumerate(self._lengths):
            for start in range(0, lengths[self._ranks.rank], most):
                yield self._read(number, start, min(start + most, lengths[self._ranks.rank]))

    def _write(self, share: Array) -> None:
        if self._file is None:
            self._file = tempfile.TemporaryFile(prefix="hpclp-")  # noqa: SIM115
            weakref.finalize(self, self._file.close)
        self._file.seek(0, os.SEEK_END)
        self._file.write(share.reshape(-1).data)
        self._file.flush()

    def _read(self, number: int, start: int, stop: int) -> Array:
        """A part of the share that this rank added with this number."""
        if self._file is None or number < len(self._held):
            return self._held[number][start:stop]
        before = sum(int(lengths[self._ranks.rank]) for lengths in self._lengths[len(self._held) : number])
        self._file.seek((before + int(start)) * 2 * np.dtype(VERTEX).itemsize)
        return np.fromfile(self._file, VERTEX, 2 * int(stop - start)).reshape(-1, 2)


@contextlib.contextmanager
def _reporting_failure() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"cannot keep a long list of pairs in {tempfile.gettempdir()}: {error.strerror}. "
            "Set TMPDIR to a folder with 8 bytes free for each pair"
        ) from error
