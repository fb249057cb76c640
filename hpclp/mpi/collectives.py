"""The collectives of the engine, on NumPy arrays of any size. Every rank must make the same calls in the same order."""

from __future__ import annotations

import contextlib
import itertools
import math
import pickle
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

import numpy as np

from hpclp.base.arrays import Array, even_cuts, offsets
from hpclp.base.errors import InputError
from hpclp.mpi.library import MPI
from hpclp.mpi.timeline import Timeline

Value = TypeVar("Value")

# Many MPI libraries count in 32 bits. Anything larger travels in pieces of this size.
LARGEST_MESSAGE = 2**30
# How many values `kth_smallest` tries at once.
_TRIALS = 64


class Collectives:
    """A communicator whose every call is entered in a timeline."""

    def __init__(self, comm: MPI.Intracomm, timeline: Timeline, end_step: Callable[[], None]) -> None:
        self.comm, self.timeline, self._end_step = comm, timeline, end_step
        self.rank, self.size = comm.rank, comm.size
        self.is_root = self.rank == 0
        self._tree_depth = math.ceil(math.log2(self.size))

    def barrier(self) -> None:
        if self.size > 1:
            self._begin()
            self.comm.Barrier()
            self._end(self._tree_depth, 0)

    def share(self, total: int) -> slice:
        """This rank's even share of `total` items."""
        return slice(total * self.rank // self.size, total * (self.rank + 1) // self.size)

    # Reductions, of a number or elementwise of an array. Sum integers where the rank count must not show.

    def sum(self, value: Any) -> Any:
        return self._allreduce(value, MPI.SUM)

    def max(self, value: Any) -> Any:
        return self._allreduce(value, MPI.MAX)

    def min(self, value: Any) -> Any:
        return self._allreduce(value, MPI.MIN)

    def bit_or(self, words: Array) -> Array:
        return self._allreduce(words, MPI.BOR)

    def sum_at(self, owner: int, values: Array) -> Array:
        """The elementwise sum on `owner`, in place. Other ranks keep their own values."""
        if self.size > 1:
            self._begin()
            keeps = self.rank == owner
            for piece in _pieces(values):
                self.comm.Reduce(MPI.IN_PLACE if keeps else piece, piece if keeps else None, MPI.SUM, owner)
            self._end(self._tree_depth, 2 * values.nbytes)
        return values

    def sum_before(self, values: Array) -> Array:
        """The elementwise sum over the lower ranks."""
        before = np.zeros_like(values)
        if self.size > 1:
            self._begin()
            for piece, sums in zip(_pieces(values), _pieces(before), strict=True):
                self.comm.Exscan(piece, sums)
            self._end(self._tree_depth, 2 * values.nbytes)
        return np.zeros_like(values) if self.is_root else before

    def kth_smallest(self, ordered: Array, k: int) -> int:
        """The k-th smallest, from 1, of every rank's sorted integers. It is found by counting, so none is sent."""
        limits = np.iinfo(ordered.dtype)
        ends = self.concatenate(ordered[[0, -1]] if len(ordered) else ordered)
        low, high = int(ends.min(initial=limits.max)), int(ends.max(initial=limits.min))
        while low < high:
            trials = [low + (high - low) * step // _TRIALS for step in range(_TRIALS + 1)]
            at_most = self.sum(np.searchsorted(ordered, np.array(trials, ordered.dtype), side="right"))
            first = int(np.searchsorted(at_most, k))
            low, high = trials[first - 1] + 1 if first else low, trials[first]
        return low

    # Small Python objects. They are pickled here and not by mpi4py, so that the timeline has that work and their size.

    def broadcast(self, value: Value, origin: int = 0) -> Value:
        if self.size == 1:
            return value
        pickled = pickle.dumps(value, pickle.HIGHEST_PROTOCOL) if self.rank == origin else None
        self._begin()
        arrived = self.comm.bcast(pickled, origin)
        self._end(2 * self._tree_depth, len(arrived))
        return pickle.loads(arrived)

    def collect(self, value: Value) -> list[Value]:
        """Every rank's value, on every rank."""
        if self.size == 1:
            return [value]
        pickled = pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
        self._begin()
        arrived = self.comm.allgather(pickled)
        self._end(2 * self._tree_depth, sum(map(len, arrived)))
        return list(map(pickle.loads, arrived))

    @contextlib.contextmanager
    def agreed(self) -> Iterator[None]:
        """For work without collectives that may fail on some ranks only: all raise the lowest rank's InputError."""
        failure = None
        try:
            yield
        except InputError as error:
            failure = error
        first = self.min(self.size if failure is None else self.rank)
        if first < self.size:
            theirs = self.broadcast(failure, first)
            raise failure if first == self.rank else theirs  # type: ignore[misc]

    # Arrays, split and joined along their first axis.

    def lengths(self, length: int) -> Array:
        """Every rank's `length`, on every rank."""
        lengths = np.full(self.size, length, np.int64)
        if self.size > 1:
            self._begin()
            self.comm.Allgather(MPI.IN_PLACE, lengths)
            self._end(self._tree_depth, lengths.nbytes)
        return lengths

    def concatenate(self, items: Array, lengths: Array | None = None) -> Array:
        """Every rank's items in rank order, on every rank."""
        if self.size == 1:
            return items
        lengths = self.lengths(len(items)) if lengths is None else lengths
        joined = np.empty((lengths.sum(), *items.shape[1:]), items.dtype)
        start = lengths[: self.rank].sum()
        joined[start : start + len(items)] = items
        self.complete(joined, lengths)
        return joined

    def complete(self, joined: Array, lengths: Array) -> None:
        """Fills in the other ranks' runs of an array in which each rank has written its own."""
        self._begin()
        width, counts = _row_bytes(joined), lengths.tolist()
        if joined.nbytes < LARGEST_MESSAGE:
            self.comm.Allgatherv(MPI.IN_PLACE, (joined, [count * width for count in counts], MPI.BYTE))
        else:
            runs, others = _runs(joined, counts), [rank for rank in range(self.size) if rank != self.rank]
            self._in_pieces(((rank, runs[self.rank]) for rank in others), ((rank, runs[rank]) for rank in others))
        self._end(self._tree_depth, joined.nbytes - counts[self.rank] * width)

    def gather(self, items: Array) -> Array:
        """Every rank's items in rank order on rank 0, and none elsewhere."""
        return self.gather_runs(items, np.arange(self.size), self.lengths(len(items)))

    def gather_runs(self, items: Array, holders: Array, counts: Array) -> Array:
        """Joins runs on rank 0. Run i is the next `counts[i]` items of rank `holders[i]`."""
        if self.size == 1:
            return items
        joined = np.empty((counts.sum() if self.is_root else 0, *items.shape[1:]), items.dtype)
        self._begin()
        incoming = list(zip(holders.tolist(), _runs(joined, counts), strict=True)) if self.is_root else []
        outgoing = [(0, run) for run in _runs(items, counts[holders == self.rank])]
        self._in_pieces(outgoing, incoming)
        self._end(len(incoming or outgoing), max(joined.nbytes, items.nbytes))
        return joined

    def scatter(self, items: Array | None) -> Array:
        """Rank 0's items, in even shares and in order."""
        shape, dtype = self.broadcast((items.shape, items.dtype) if items is not None else ((0,), np.dtype(bool)))
        if items is None or not self.is_root:
            items = np.empty((0, *shape[1:]), dtype)
        return self.exchange(items, np.diff(even_cuts(len(items), self.size)))[0]

    def exchange(self, items: Array, counts: Array, into: Array | None = None) -> tuple[Array, Array]:
        """Sends the next `counts[r]` items to each rank r.

        Returns what arrives, in rank order, and how many came from each. `into` is a buffer to receive in.
        """
        if self.size == 1 and into is None:
            return items, counts
        self._begin()
        width, sent = _row_bytes(items), counts.tolist()
        # Each rank also tells how large its side is, so that all choose the same route.
        extent = max(len(items), max(sent) * self.size) * width
        told = np.array([(count, extent) for count in sent], np.int64)
        heard = np.empty_like(told)
        self.comm.Alltoall(told, heard)  # in place, the ranks would have to swap two at a time
        coming, extents = heard.T.tolist()
        arrived = np.empty((sum(coming), *items.shape[1:]), items.dtype) if into is None else into[: sum(coming)]
        if max(extents) < LARGEST_MESSAGE:
            self.comm.Alltoallv(
                (np.ascontiguousarray(items), [count * width for count in sent], MPI.BYTE),
                (arrived, [count * width for count in coming], MPI.BYTE),
            )
        else:
            self._in_pieces(enumerate(_runs(items, sent)), enumerate(_runs(arrived, coming)))
        traffic = max(sum(sent) - sent[self.rank], len(arrived) - coming[self.rank]) * width
        self._end(self._tree_depth + self.size - sent.count(0), traffic)
        return arrived, heard[:, 0]

    def _allreduce(self, value: Any, operation: MPI.Op) -> Any:
        result = np.array(value, order="C", ndmin=1, copy=True if self.size > 1 else None)
        if self.size > 1:
            self._begin()
            for piece in _pieces(result):
                self.comm.Allreduce(MPI.IN_PLACE, piece, operation)
            self._end(self._tree_depth, 2 * result.nbytes)
        return result if np.ndim(value) else result.item()

    def _begin(self) -> None:
        self.timeline.book_compute()

    def _end(self, messages: int, size: int) -> None:
        self.timeline.book_collective(messages, size)
        self._end_step()

    def _in_pieces(self, outgoing: Iterable[tuple[int, Array]], incoming: Iterable[tuple[int, Array]]) -> None:
        """Point-to-point transfer. Messages between two ranks arrive in order, so the pieces need no tags."""
        comm = self.comm
        requests = [comm.Irecv(_as_bytes(piece), rank) for rank, run in incoming for piece in _pieces(run)]
        for rank, run in outgoing:
            requests += [comm.Isend(_as_bytes(piece), rank) for piece in _pieces(np.ascontiguousarray(run))]
        MPI.Request.Waitall(requests)


def _row_bytes(items: Array) -> int:
    return items.itemsize * math.prod(items.shape[1:])


def _as_bytes(items: Array) -> tuple[Array, MPI.Datatype]:
    return np.ascontiguousarray(items), MPI.BYTE


def _runs(items: Array, counts: Any) -> list[Array]:
    bounds = offsets(counts).tolist()
    return [items[start:stop] for start, stop in itertools.pairwise(bounds)]


def _pieces(items: Array) -> list[Array]:
    flat = items.reshape(-1)
    step = max(LARGEST_MESSAGE // flat.itemsize, 1)
    return [flat[start : start + step] for start in range(0, len(flat), step)]
