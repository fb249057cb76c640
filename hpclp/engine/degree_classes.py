"""Superstep 3 for a score of the two degrees alone. Every pair has one, but no search visits them all.

Vertices of equal degree form a class. A source takes its targets class by class, from the highest degree down.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hpclp.base.arrays import VERTEX, Array, distinct
from hpclp.base.bits import call_address, first_at_least
from hpclp.base.jit import address_of, i64, inlined, kernel
from hpclp.base.ties import tie_key
from hpclp.engine.best_k import Scored, put
from hpclp.engine.query import Candidates, Reducer
from hpclp.engine.walk import BATCH, Kernel, Neighbourhood, Sources, Walk, mark_ignored
from hpclp.graph.rows import Rows, entries_of, grouped, length_of


class Classes(NamedTuple):
    degrees: Array
    """Falling."""
    members: Rows
    of_vertex: Array

    @classmethod
    def of(cls, degrees: Array) -> "Classes":
        """From the degree of every vertex."""
        rising = distinct(degrees)
        of_vertex = (len(rising) - 1 - np.searchsorted(rising, degrees)).astype(VERTEX)
        return cls(rising[::-1].copy(), grouped(of_vertex, len(rising)), of_vertex)


class Degrees(NamedTuple):
    """For each pair of a batch."""

    source: Array
    target: Array


class _Scoring(NamedTuple):
    formula: int
    source_degree: Array
    classes: Classes


@dataclass(frozen=True, eq=False)
class DegreeWalk(Walk):
    """For one index. Its `scores` take `Degrees`. It has no second hop, so its slots are all the vertices."""

    formula: Callable[..., float]
    """A kernel of k(x) and k(y), which is 0 if k(y) is and never falls as that grows."""
    named_pairs: Rows | None = None
    """If all ties are wanted, a row per vertex of the only targets that matter by name. The others come as counts."""

    hops = 1
    pair_hops = 0

    def kernel(self, sources: Sources, around: Neighbourhood, reducer: Reducer, batch_bytes: int) -> Kernel:
        source_degree, target_degree = around.vertices["source_degree"], around.vertices["target_degree"]
        classes = Classes.of(target_degree * around.is_target if len(around.is_target) else target_degree)
        scoring = _Scoring(address_of(self.formula, 2), source_degree, classes)
        marks, absent = np.zeros(around.size, np.uint8), np.zeros(len(classes.degrees), np.int64)
        out, counts = Scored.of_size(BATCH + 2 * around.size), np.empty(BATCH + 2 * around.size, VERTEX)
        most = reducer.per_source or around.size
        enough = BATCH if reducer.per_source else BATCH // 64  # short batches let the threshold rise

        def walk(start: int, threshold: int) -> tuple[int, Candidates, Degrees]:
            if self.named_pairs is None:
                stop, filled = _take_best(sources, scoring, threshold, most, marks, out, enough, start)
            else:
                stop, filled = _count_best(sources, scoring, self.named_pairs, most, marks, absent, out, counts, start)
            found = Candidates(out.source[:filled], out.target[:filled], self.named_pairs and counts[:filled])
            return stop, found, Degrees(source_degree[found.sources], out.score[:filled])

        return walk

    def pair_sums(self, pairs: Array, around: Neighbourhood) -> Degrees:
        return Degrees(around.vertices["source_degree"][pairs[:, 0]], around.vertices["target_degree"][pairs[:, 1]])


@inlined
def _key_of(scoring: _Scoring, source: int, kind: int) -> int:
    return tie_key(call_address(scoring.formula, (scoring.source_degree[source], scoring.classes.degrees[kind])))


@kernel
def _take_best(
    sources: Sources, scoring: _Scoring, threshold: int, most: int, ignored: Array, out: Scored, enough: int, start: int
) -> tuple[int, int]:
    """Fills `out` with at least the `most` best of each source from `start` on, with the target's degree as its score.

    Returns the next source and the count.
    """
    degrees, members, filled = scoring.classes.degrees, scoring.classes.members, 0
    for position in range(start, len(sources.slots)):
        if filled >= enough:
            return position, filled
        source, last = sources.slots[position], filled + most - 1
        mark_ignored(sources, position, ignored, 1)
        for kind in range(len(degrees)):
            key = _key_of(scoring, source, kind)
            if key < threshold or (filled > last and key < out.key[last]):
                break
            # A later class may tie with this one and have smaller names, so each gives as many as are wanted.
            full, stop = filled + most, members.indptr[kind + 1]
            first = first_at_least(members.indices, members.indptr[kind], stop, sources.first_target[position])
            for target in members.indices[first:stop]:
                if filled == full:
                    break
                if not ignored[target]:
                    put(out, filled, key, target, degrees[kind])
                    out.source[filled] = source
                    filled += 1
        mark_ignored(sources, position, ignored, 0)
    return len(sources.slots), filled


@inlined
def _set_aside(classes: Classes, vertex: int, marks: Array, absent: Array, mark: int) -> bool:
    """Takes a vertex out of its class's count, or with `mark` 0 puts it back. Returns whether that changed anything."""
    change = mark - i64(marks[vertex])
    absent[classes.of_vertex[vertex]] += change
    marks[vertex] = mark
    return change != 0


@inlined
def _set_aside_ignored(
    sources: Sources, classes: Classes, position: int, marks: Array, absent: Array, mark: int
) -> None:
    _set_aside(classes, sources.slots[position], marks, absent, mark)
    for rows in (sources.linked, sources.excluded):
        for entry in entries_of(rows, position):
            _set_aside(classes, rows.indices[entry], marks, absent, mark)


@inlined
def _append(out: Scored, counts: Array, filled: int, source: int, target: int, count: int, degree: float) -> int:
    out.source[filled], out.target[filled], counts[filled], out.score[filled] = source, target, count, degree
    return filled + (count > 0)


@kernel
def _count_best(
    sources: Sources,
    scoring: _Scoring,
    named: Rows,
    most: int,
    marks: Array,
    absent: Array,
    out: Scored,
    counts: Array,
    start: int,
) -> tuple[int, int]:
    """The same with all the ties, of which a lattice has millions for every source.

    Only the source's `named` targets come one by one. The rest of a class comes as one, with the source for its target.
    """
    classes, filled = scoring.classes, 0
    for position in range(start, len(sources.slots)):
        if filled >= BATCH:
            return position, filled
        source, listed, last = sources.slots[position], 0, 0
        _set_aside_ignored(sources, classes, position, marks, absent, 1)
        for entry in entries_of(named, source):
            target = named.indices[entry]
            count = i64(_set_aside(classes, target, marks, absent, 1))
            filled = _append(out, counts, filled, source, target, count, classes.degrees[classes.of_vertex[target]])
        for kind in range(len(classes.degrees)):
            key, count = _key_of(scoring, source, kind), length_of(classes.members, kind) - absent[kind]
            if key == 0 or (listed >= most and key < last):
                break
            filled = _append(out, counts, filled, source, source, count, classes.degrees[kind])
            listed, last = listed + count, key
        for entry in entries_of(named, source):
            _set_aside(classes, named.indices[entry], marks, absent, 0)
        _set_aside_ignored(sources, classes, position, marks, absent, 0)
    return len(sources.slots), filled
