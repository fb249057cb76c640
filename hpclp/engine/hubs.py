"""A source's hubs: the neighbours whose lists are so long that it may be cheaper to search them than to walk them."""

from typing import NamedTuple

import numpy as np

from hpclp.base.arrays import Array
from hpclp.base.bits import bit_length, first_at_least
from hpclp.base.jit import inlined
from hpclp.engine.ceilings import greatest_term
from hpclp.engine.walk import INTER, INTRA, Neighbourhood, Terms, shared_label, weight_of
from hpclp.graph.rows import length_of

NO_PATH = -1.0


class Hubs(NamedTuple):
    """Their arcs from small to large, and for each position what the hubs from there on can still add."""

    unsorted: Array
    arc: Array
    total: Array
    largest: Array
    paths: Array

    @classmethod
    def with_room(cls, size: int) -> "Hubs":
        return cls(*(np.zeros(size + 1, dtype) for dtype in ("i8", "i8", "f8", "f8", "i8")))


@inlined
def sort_hubs(view: Neighbourhood, terms: Terms, greatest_value: Array, hubs: Hubs, source: int, count: int) -> None:
    """Orders the hubs by the power of two of their degree, which takes a few passes and no comparison sort."""
    near, sizes = view.near, 0
    for arc in hubs.unsorted[:count]:
        sizes |= 1 << bit_length(terms.degree[near.indices[arc]])
    position = count
    hubs.total[count], hubs.largest[count], hubs.paths[count] = 0.0, 0.0, 0
    while sizes:
        size = bit_length(sizes) - 1
        sizes ^= 1 << size
        for arc in hubs.unsorted[:count]:
            hubs.arc[position - 1] = arc
            position -= bit_length(terms.degree[near.indices[arc]]) == size
            if position == 0:
                break
    for position in range(count - 1, -1, -1):
        arc = hubs.arc[position]
        most, length = greatest_term(near, terms, greatest_value, source, arc), length_of(view.far, near.indices[arc])
        hubs.total[position] = hubs.total[position + 1] + most
        hubs.largest[position] = max(hubs.largest[position + 1], most)
        hubs.paths[position] = hubs.paths[position + 1] + (length >> 1 if view.once else length)


@inlined
def term_through(view: Neighbourhood, terms: Terms, source: int, arc: int, target: int) -> float:
    """What the path over this arc to the target adds to the numerator, found by a binary search; or NO_PATH."""
    far, middle, last = view.far, view.near.indices[arc], len(terms.central) - 1
    entry = first_at_least(far.indices, far.indptr[middle], far.indptr[middle + 1], target)
    if entry == far.indptr[middle + 1] or far.indices[entry] != target:
        return NO_PATH
    if len(far.values):
        return view.near.values[arc] + far.values[entry]
    intra = shared_label(terms, source, middle) >= 0 and shared_label(terms, source, target) >= 0
    return weight_of(terms, middle, last) * terms.factor[INTRA if intra else INTER, last]
