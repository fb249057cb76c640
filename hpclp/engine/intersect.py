"""Superstep 3 for given pairs: the same sums as the walk, from the intersection of the two ends' lists."""

import numpy as np

from hpclp.base.arrays import VERTEX, Array
from hpclp.base.bits import first_at_least, prefetch
from hpclp.base.jit import inlined, kernel, u64
from hpclp.engine.rounds import pair_rounds
from hpclp.engine.walk import INTER, INTRA, Terms, set_terms, shared_label
from hpclp.graph.graph import Graph
from hpclp.graph.rows import Rows, entries_of, grouped, mark_row
from hpclp.mpi.memory import Budget


def pair_sums(pairs: Array, rows: Rows, terms: Terms) -> Array:
    """A column per pair: its two degrees, then the channels.

    Pairs are taken by their end of higher degree, whose neighbours are marked once for all of them.
    """
    numbers = np.empty((2 + len(terms.central), len(pairs)))
    groups, smaller = by_larger_end(pairs, terms.degree, numbers[:2])
    marks, hits = np.zeros(rows.height, np.uint8), np.empty(rows.height + 1, np.int64)
    only_counts = not len(terms.label) + len(rows.values) and len(terms.central) == 1 and (terms.weight[2:] == 1).all()
    _intersect(groups, smaller, rows, terms, only_counts, marks, hits, np.empty_like(terms.factor), numbers[2:])
    return numbers


def by_larger_end(pairs: Array, degree: Array, degrees: Array | None = None) -> tuple[Rows, Array]:
    """For each slot, the pairs of which it is the end of higher degree; and for each pair, its other end.

    Between equal degrees the name decides, so that a pair's sums do not depend on the order of its ends. `degrees` is
    filled with those of both ends, a column per pair.
    """
    larger, smaller = np.empty((2, len(pairs)), VERTEX)
    _orient(pairs, degree, larger, smaller, np.empty((2, len(pairs))) if degrees is None else degrees)
    return grouped(larger, len(degree)), smaller


def common_neighbours(graph: Graph, pairs: Array, budget: Budget) -> Array:
    """How many each of this rank's pairs has. Collective."""
    counts = np.empty(len(pairs))
    for round in pair_rounds(graph.partition, graph.rows, pairs, budget):
        terms = Terms.counting(round.rows.lengths().astype(VERTEX))
        counts[round.span] = pair_sums(round.pairs, round.rows, terms)[2]
    return counts


@kernel
def _orient(pairs: Array, degree: Array, larger: Array, smaller: Array, degrees: Array) -> None:
    for pair in range(len(pairs)):
        one, other = pairs[pair, 0], pairs[pair, 1]
        swap = (degree[other] > degree[one]) | ((degree[other] == degree[one]) & (other < one))
        larger[pair], smaller[pair] = other if swap else one, one if swap else other
        # Without a neighbour every sum is 0, and any divisor but 0 will do.
        degrees[0, pair], degrees[1, pair] = max(degree[one], 1), max(degree[other], 1)


@inlined
def _look_ahead(order: Array, turn: int, smaller: Array, rows: Rows, sums: Array) -> None:
    """Starts the chain of loads that leads to the lists of the coming pairs."""
    last = len(order) - 1
    prefetch(smaller, order[u64(min(turn + 24, last))])
    prefetch(rows.indptr, smaller[order[u64(min(turn + 16, last))]])
    soon = order[u64(min(turn + 8, last))]
    prefetch(rows.indices, rows.indptr[smaller[soon]])
    prefetch(sums, soon)


@kernel
def _intersect(
    groups: Rows,
    smaller: Array,
    rows: Rows,
    terms: Terms,
    only_counts: bool,
    marks: Array,
    hits: Array,
    term: Array,
    sums: Array,
) -> None:
    for one in range(len(groups.indptr) - 1):
        if groups.indptr[one] == groups.indptr[one + 1]:
            continue
        mark_row(rows, one, marks, 1)
        for turn in range(groups.indptr[one], groups.indptr[one + 1]):
            _look_ahead(groups.indices, turn, smaller, rows, sums)
            pair = groups.indices[u64(turn)]
            other, count = smaller[pair], u64(0)
            entries = entries_of(rows, other)
            if only_counts:
                for entry in entries:
                    count += u64(marks[rows.indices[entry]])
                sums[0, pair] = count
                continue
            for entry in entries:
                hits[count] = entry
                count += u64(marks[rows.indices[entry]])
            for channel in range(len(terms.central)):
                sums[channel, pair] = 0.0
            home = shared_label(terms, one, other)
            for hit in hits[:count]:
                middle = rows.indices[u64(hit)]
                if len(rows.values):
                    twin = first_at_least(rows.indices, rows.indptr[one], rows.indptr[one + 1], middle)
                    sums[0, pair] += rows.values[twin] + rows.values[hit]
                    continue
                set_terms(terms, middle, term)
                side = INTRA if home >= 0 and terms.label[middle] == home else INTER
                for channel in range(len(terms.central)):
                    sums[channel, pair] += term[side, channel]
        mark_row(rows, one, marks, 0)
