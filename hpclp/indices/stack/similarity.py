"""Features from the attributes of vertices: how alike two ends are, and each end and the other's neighbours.

All is collective. No edge plays a part in `Similarity`, so one serves all the inner splits.
"""

from typing import Any

import numpy as np

from hpclp.base.arrays import VERTEX, Array, Columns, offsets, ratio
from hpclp.base.hashing import salt_for
from hpclp.base.jit import kernel
from hpclp.engine.best_k import best_per_source
from hpclp.engine.query import Candidates
from hpclp.engine.vector_blocks import LANES, Adjacency
from hpclp.graph.attributes import Attributes
from hpclp.graph.graph import Graph
from hpclp.graph.halo import Halo
from hpclp.graph.rows import Lists, Rows
from hpclp.indices.stack.algebra import squared_lengths
from hpclp.mpi.memory import Budget

# The feature by which non-edges are drawn as examples: how many of the two ends list the other as most similar.
LISTED = "listed as similar"
NEAREST = 64
_MOST_TOPICS, _POWER_STEPS = 256, 3
# The search for similar vertices multiplies this many weights at most, or this many for each term of a vertex.
_LEAST_PRODUCTS, _PRODUCTS_PER_TERM = 3 * 10**8, 100
_BYTES_PER_PRODUCT, _MOST_PRODUCTS_AT_ONCE = 64, 2**21
_HOPS = ("", " of neighbours", " within two hops")


class Similarity:
    """The TF-IDF vector of every vertex, its most similar vertices, and its place among a few hundred topics."""

    def __init__(self, graph: Graph, attributes: Attributes, seed: int, budget: Budget) -> None:
        import scipy.sparse

        self.attributes, terms, ranks = attributes, attributes.terms, graph.ranks
        frequency = np.bincount(terms.indices, minlength=1)
        weights = (np.log((1 + graph.vertices) / (1 + frequency)) + 1)[terms.indices]
        weights *= terms.per_entry(ratio(1, np.sqrt(terms.reduce(np.add, weights**2))))
        self._weights = ranks.concatenate_shared(weights[: len(weights) * ranks.is_root].astype(np.float32))
        matrix = scipy.sparse.csr_array((self._weights, terms.indices, terms.indptr), (graph.vertices, len(frequency)))
        self.nearest = Halo(graph.partition).lists(_most_similar(graph, matrix, budget))
        """For every vertex, the most similar ones with their `score`, best first."""
        topics = _topics(matrix, seed) if ranks.is_root else np.empty((0, topic_count(attributes)), np.float32)
        self.topics = [ranks.concatenate_shared(block.copy()) for block in np.hsplit(topics, topics.shape[1] // LANES)]

    def between(self, pairs: Array, are_unordered: bool) -> Columns:
        found = np.empty((5, len(pairs)), np.float32)
        _compare(self.attributes.terms, self._weights, self.nearest.rows, self.nearest.columns["score"], pairs, found)
        has_terms = (self.attributes.terms.indptr[pairs + 1] > self.attributes.terms.indptr[pairs]).all(axis=1)
        columns = {"similarity": np.where(has_terms, found[0], np.nan), LISTED: (found[1:3] < NEAREST).sum(axis=0)}
        columns |= _both_ways("place among the similar", found[1:3], are_unordered)
        columns |= _both_ways("similarity over the last listed", ratio(found[0], found[3:]), are_unordered)
        for name, values in self.attributes.numbers.items():
            difference = values[pairs[:, 1]] - values[pairs[:, 0]]
            columns[f"difference in {name}"] = np.abs(difference) if are_unordered else difference
        return columns


class NeighbourSimilarity:
    """Compares the topics and the numbers of the two ends and of their neighbours, in a graph without directions."""

    def __init__(self, similarity: Similarity, graph: Graph, adjacency: Adjacency, are_unordered: bool) -> None:
        self._similarity, self._are_unordered, partition = similarity, are_unordered, graph.partition
        attributes, factors = similarity.attributes, ratio(1, np.sqrt(graph.rows.lengths() + 1)).astype(np.float32)
        own = [block[partition.own] for block in similarity.topics]
        one_hop = [adjacency.times(block * factors[:, None], factors) for block in own]
        with_own = [near + block * factors[:, None] ** 2 for near, block in zip(one_hop, own, strict=True)]
        two_hops = [adjacency.times(block * factors[:, None], factors) + block for block in with_own]
        self._topics = []
        for blocks in (own, one_hop, two_hops):
            scale = ratio(1, np.sqrt(sum(map(squared_lengths, blocks)))).astype(np.float32)[:, None]
            self._topics.append([partition.whole(block * scale) for block in blocks])
        nearest = similarity.nearest.block(partition.own.start, partition.own.stop)
        loops = np.repeat(partition.own_vertices(), 2).reshape(-1, 2)
        self.per_vertex = {
            "terms": attributes.terms.lengths()[partition.own],
            "greatest similarity": nearest.rows.reduce(np.maximum, nearest.columns["score"]),
            "similarity to neighbours": self._cosines(0, 1, loops),
        }
        self.per_vertex |= {f"value of {name}": values[partition.own] for name, values in attributes.numbers.items()}
        for name, codes in attributes.categories.items():
            self.per_vertex[f"category of {name}"] = np.where(codes[partition.own], codes[partition.own], np.nan)
        self._means = {}
        for name, values in attributes.numbers.items():
            known = graph.rows.sums(~np.isnan(values))
            means = ratio(graph.rows.sums(np.nan_to_num(values)), known)
            self._means[name] = partition.whole(np.where(known, means, np.nan))

    def between(self, pairs: Array) -> Columns:
        columns, reverses = self._similarity.between(pairs, self._are_unordered), pairs[:, ::-1].copy()
        for hops, title in enumerate(_HOPS):
            columns[f"topics{title}"] = self._cosines(hops, hops, pairs)
            if hops:
                cosines = self._cosines(0, hops, pairs), self._cosines(0, hops, reverses)
                columns |= _both_ways(f"topics against those{title}", cosines, self._are_unordered)
        for name, means in self._means.items():
            gaps = np.abs(self._similarity.attributes.numbers[name][pairs] - means[reverses]).T
            columns |= _both_ways(f"{name} against the neighbours'", gaps, self._are_unordered)
        return columns

    def _cosines(self, first_hops: int, second_hops: int, pairs: Array) -> Array:
        cosines = np.zeros(len(pairs), np.float32)
        for first, second in zip(self._topics[first_hops], self._topics[second_hops], strict=True):
            _add_dots(first, second, pairs, cosines)
        return cosines


def topic_count(attributes: Attributes) -> int:
    return min((int(attributes.terms.indices.max(initial=0)) // LANES + 1) * LANES, _MOST_TOPICS)


def _both_ways(name: str, values: Array | tuple[Array, Array], are_unordered: bool) -> Columns:
    forward, backward = values
    if are_unordered:
        return {f"{name}, lower": np.fmin(forward, backward), f"{name}, higher": np.fmax(forward, backward)}
    return {f"{name}, from the source": forward, f"{name}, from the target": backward}


def _topics(matrix: Any, seed: int) -> Array:
    """The rows in the space of their leading singular vectors, as in latent semantic analysis."""
    terms = matrix.shape[1]
    if terms <= _MOST_TOPICS:
        return np.pad(matrix.toarray(), ((0, 0), (0, -terms % LANES)))
    basis = np.random.default_rng(salt_for(seed, "topics")).standard_normal((terms, _MOST_TOPICS), np.float32)
    for _ in range(_POWER_STEPS):
        basis = np.linalg.qr(matrix.T @ (matrix @ basis))[0]
    return np.asarray(matrix @ basis, np.float32)


def _most_similar(graph: Graph, matrix: Any, budget: Budget) -> Lists:
    """For the own vertices. On a large graph, a common term leads only to the vertices in which it weighs most."""
    by_term, own = matrix.T.tocsr(), graph.partition.own
    longest = max(_LEAST_PRODUCTS // max(matrix.nnz, 1), _PRODUCTS_PER_TERM)
    postings = Rows(by_term.indptr, by_term.indices)
    order = np.lexsort((-by_term.data, postings.per_entry(np.arange(postings.height))))
    by_term.data[order[np.arange(matrix.nnz) - postings.per_entry(by_term.indptr[:-1]) >= longest]] = 0
    by_term.eliminate_zeros()
    height = max(budget.items(_BYTES_PER_PRODUCT, 0.5, _MOST_PRODUCTS_AT_ONCE) // graph.vertices, 1)
    height = max(height, budget.items(_BYTES_PER_PRODUCT * longest * int(np.diff(matrix.indptr).max() + 1), 0.5, 2**12))
    found = [(np.empty(0, VERTEX), np.empty(0, VERTEX), np.empty(0))]
    for start in range(own.start, own.stop, height):
        product = (matrix[start : min(start + height, own.stop)] @ by_term).tocoo()
        sources, targets = (product.row + start).astype(VERTEX), product.col.astype(VERTEX)
        scores = np.where(sources == targets, 0.0, product.data.astype(np.float64))
        best, scores = best_per_source(Candidates(sources, targets), scores, NEAREST, keeps_ties=False)
        found.append((best.sources.copy(), best.targets.copy(), scores.copy()))
    sources, targets, scores = map(np.concatenate, zip(*found, strict=True))
    lengths = np.bincount(sources - VERTEX(own.start), minlength=graph.partition.owned)
    return Lists(Rows(offsets(lengths), targets), {"score": scores.astype(np.float32)})


@kernel
def _add_dots(first: Array, second: Array, pairs: Array, sums: Array) -> None:
    for pair in range(len(pairs)):
        one, other, total = first[pairs[pair, 0]], second[pairs[pair, 1]], np.float32(0)
        for lane in range(LANES):
            total += one[lane] * other[lane]
        sums[pair] += total


@kernel
def _compare(terms: Rows, weights: Array, nearest: Rows, scores: Array, pairs: Array, found: Array) -> None:
    """The rows of `found` get the cosine, each end's place in the other's list, and the last score of each list."""
    for pair in range(len(pairs)):
        one, other, cosine = pairs[pair, 0], pairs[pair, 1], 0.0
        left, right = terms.indptr[one], terms.indptr[other]
        while left < terms.indptr[one + 1] and right < terms.indptr[other + 1]:
            first, second = terms.indices[left], terms.indices[right]
            cosine += weights[left] * weights[right] * (first == second)
            left, right = left + (first <= second), right + (second <= first)
        found[0, pair] = cosine
        for end in range(2):
            start, stop = nearest.indptr[pairs[pair, end]], nearest.indptr[pairs[pair, end] + 1]
            found[1 + end, pair], found[3 + end, pair] = NEAREST, scores[stop - 1] if start < stop else 0
            for entry in range(start, stop):
                if nearest.indices[entry] == pairs[pair, 1 - end]:
                    found[1 + end, pair] = entry - start
