"""Superstep 3 for a score w(k(x))·w(k(y)): each source takes its targets from one list, best first."""

from typing import NamedTuple

from hpclp.base.arrays import Array
from hpclp.base.bits import first_at_least, tie_key
from hpclp.base.jit import i64, inlined, kernel
from hpclp.engine.best_few import Scored, put
from hpclp.engine.walk import Neighbourhood, Sums, mark_ignored
from hpclp.graph.rows import Rows, entries_of, length_of


class Classes(NamedTuple):
    """The vertices of the whole graph in classes of equal weight, the heaviest first."""

    weights: Array
    members: Rows
    of_vertex: Array


@kernel
def take_by_degree(
    view: Neighbourhood, classes: Classes, floor: int, most: int, ignored: Array, out: Scored, enough: int, start: int
) -> tuple[int, int]:
    """Fills `out` with the `most` best of each source from `start` on. Returns the next source and the count."""
    members, filled = classes.members, 0
    for position in range(start, len(view.sources)):
        if filled >= enough:
            return position, filled
        source, last = view.sources[position], filled + most - 1
        weight = classes.weights[classes.of_vertex[source]]
        mark_ignored(view, position, ignored, 1)
        for kind in range(len(classes.weights)):
            score = weight * classes.weights[kind]
            key = tie_key(score)
            if key < floor or (filled > last and key < out.key[last]):
                break
            # A later class may tie with this one and have smaller names, so each gives as many as are wanted.
            full = filled + most
            first, stop = members.indptr[kind], members.indptr[kind + 1]
            if view.once:
                first = first_at_least(members.indices, first, stop, source)
            for target in members.indices[first:stop]:
                if filled == full:
                    break
                if not ignored[target]:
                    put(out, filled, key, target, score)
                    out.source[filled] = source
                    filled += 1
        mark_ignored(view, position, ignored, 0)
    return len(view.sources), filled


@inlined
def _set_aside(classes: Classes, vertex: int, marks: Array, absent: Array, mark: int) -> bool:
    """Takes a vertex out of its class's count, or with `mark` 0 puts it back. Returns whether that is news."""
    change = mark - i64(marks[vertex])
    absent[classes.of_vertex[vertex]] += change
    marks[vertex] = mark
    return change != 0


@inlined
def _set_aside_ignored(
    view: Neighbourhood, classes: Classes, position: int, marks: Array, absent: Array, mark: int
) -> None:
    _set_aside(classes, view.sources[position], marks, absent, mark)
    for entry in entries_of(view.near, position):
        _set_aside(classes, view.near.indices[entry], marks, absent, mark)
    for entry in entries_of(view.excluded, position):
        _set_aside(classes, view.excluded.indices[entry], marks, absent, mark)


@inlined
def _emit(out: Sums, filled: int, source: int, target: int, copies: int, score: float) -> int:
    out.source[filled], out.target[filled], out.copies[filled], out.numbers[2, filled] = source, target, copies, score
    return filled + (copies > 0)


@kernel
def count_by_degree(
    view: Neighbourhood,
    classes: Classes,
    singled_out: Rows,
    most: int,
    marks: Array,
    absent: Array,
    out: Sums,
    enough: int,
    start: int,
) -> tuple[int, int]:
    """The same with all the ties, of which a lattice has millions for every source.

    Only the targets in the source's row of `singled_out` come by name. The rest of a class comes as one, with a count
    and with the source for its target.
    """
    filled = 0
    for position in range(start, len(view.sources)):
        if filled >= enough:
            return position, filled
        source, listed, last = view.sources[position], 0, 0
        weight = classes.weights[classes.of_vertex[source]]
        _set_aside_ignored(view, classes, position, marks, absent, 1)
        for entry in entries_of(singled_out, source):
            target = singled_out.indices[entry]
            copies = i64(_set_aside(classes, target, marks, absent, 1))
            filled = _emit(out, filled, source, target, copies, weight * classes.weights[classes.of_vertex[target]])
        for kind in range(len(classes.weights)):
            score, copies = weight * classes.weights[kind], length_of(classes.members, kind) - absent[kind]
            if score == 0 or (listed >= most and tie_key(score) < last):
                break
            filled = _emit(out, filled, source, source, copies, score)
            listed, last = listed + copies, tie_key(score)
        for entry in entries_of(singled_out, source):
            _set_aside(classes, singled_out.indices[entry], marks, absent, 0)
        _set_aside_ignored(view, classes, position, marks, absent, 0)
    return len(view.sources), filled
