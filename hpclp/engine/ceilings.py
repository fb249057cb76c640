"""Ceilings: bounds on what a source can score, which let a search skip it, or some of its lists."""

from hpclp.base.arrays import Array
from hpclp.base.bits import call_address, tie_key
from hpclp.base.jit import inlined, kernel, u64
from hpclp.engine.walk import INTER, INTRA, Terms, shared_label, weight_of
from hpclp.graph.rows import Rows, entries_of, length_of


@inlined
def rounded_up(total: float, terms: int) -> float:
    """At least what these terms sum to in any order."""
    return total * (1 + (terms - 1) * 2.0**-51)


@inlined
def ceiling(total: float, largest: float, terms: int, degree: float, divisor: int) -> float:
    """The most that a target can score through `terms` neighbours, whose terms have this total and this maximum."""
    if divisor == 0 or terms == 0:
        return rounded_up(total, terms)
    through_all = largest * terms / call_address(divisor, degree, float(terms), float(terms))
    return rounded_up(min(total / call_address(divisor, degree, 1.0, 1.0), through_all), terms)


@inlined
def greatest_term(near: Rows, terms: Terms, greatest_value: Array, source: int, arc: int) -> float:
    """The most that a path which begins with this arc can add to the numerator."""
    middle, last = near.indices[u64(arc)], len(terms.central) - 1
    if len(near.values):
        return near.values[u64(arc)] + greatest_value[middle]
    intra = terms.factor[INTRA, last] if shared_label(terms, source, middle) >= 0 else 0.0
    return weight_of(terms, middle, last) * max(terms.factor[INTER, last], intra)


@inlined
def ceiling_key(near: Rows, terms: Terms, greatest_value: Array, divisor: int, source: int, position: int) -> int:
    """A tie key that none of a source's pairs can pass."""
    total = largest = 0.0
    for arc in entries_of(near, position):
        most = greatest_term(near, terms, greatest_value, source, arc)
        total, largest = total + most, max(largest, most)
    degree = length_of(near, position)
    return tie_key(ceiling(total, largest, degree, float(degree), divisor))


@kernel
def find_ceilings(sources: Array, near: Rows, terms: Terms, greatest_value: Array, divisor: int, keys: Array) -> None:
    for position in range(len(sources)):
        keys[position] = ceiling_key(near, terms, greatest_value, divisor, sources[position], position)
