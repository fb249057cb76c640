"""What the model learns from: edges hidden inside the training graph, against non-edges, easy and hard.

Some non-edges are drawn uniformly, and teach the bottom of a ranking. The others are drawn in proportion to a few
features, such as `pa` and `ra`, and teach its top. How often a pair is drawn is thus a known function of its features,
so the bias of the sample can be taken out again exactly. All is collective.
"""

from typing import NamedTuple

import numpy as np

from hpclp.base.arrays import VERTEX, Array, Columns, key_pairs, offsets, pair_keys
from hpclp.base.hashing import hashes, salt_for
from hpclp.graph.graph import Graph
from hpclp.graph.kinds import before, undirected, with_columns
from hpclp.indices.stack.features import REVERSE_ARC, THREE_HOPS, sample_of
from hpclp.indices.stack.similarity import LISTED, Similarity

FOLDS = 10
# Inner splits by time start at up to this share of the edges before the last tenth.
_EARLIEST_CUT = 0.4
# Draws of non-edges for each hidden edge among the examples.
_UNIFORM_DRAWS, _DRAWS = 2, {"pa": 2, "ra": 10, THREE_HOPS: 10, REVERSE_ARC: 1, LISTED: 2}
_LEAST_UNIFORM_DRAWS = 1000


class Rates(NamedTuple):
    """How often a pair is drawn in one split: if it is hidden, and otherwise at least, and per unit of features."""

    hidden: float
    uniform: float
    by_feature: dict[str, float]

    @classmethod
    def for_graph(cls, graph: Graph, positives: int, similarity: Similarity | None) -> "Rates":
        """The rates that give about so many hidden edges in a split, and non-edges in proportion to them."""
        space, edges = graph.space, max(graph.edges, 1) * (1 - 1 / FOLDS)
        # The sum of each feature over the pair space, roughly.
        totals = {"pa": edges**2, THREE_HOPS: edges} if space.left else {"pa": 2 * edges**2, "ra": edges}
        if similarity is not None and not space.left:
            totals[LISTED] = max(len(similarity.nearest.rows.indices), 1)
        if space.directed:
            totals = {name: 2 * total for name, total in totals.items()} | {REVERSE_ARC: edges}
        hidden = min(positives * FOLDS / max(graph.edges, 1), 1)
        uniform = max(_UNIFORM_DRAWS * positives, _LEAST_UNIFORM_DRAWS) / max(space.size, 1)
        return cls(hidden, uniform, {name: _DRAWS[name] * positives / total for name, total in totals.items()})

    def prior_odds(self, features: Columns) -> Array:
        """What turns the odds of being hidden among the examples into those among all pairs."""
        terms = (rate * features[name].astype(np.float64) for name, rate in self.by_feature.items())
        return np.asarray(sum(terms, self.uniform)) / self.hidden


class Examples(NamedTuple):
    graph: Graph
    """What is left of the training graph. Their features must come from it."""
    pairs: Array
    """Those whose first end this rank owns, in order."""
    is_hidden: Array


def draw_examples(
    graph: Graph, rates: Rates, seed: int, number: int, splits: int, similarity: Similarity | None = None
) -> Examples:
    """Of the inner split with this number, among so many `splits`."""
    by_time = _split_by_time(graph, _EARLIEST_CUT * number / max(splits, FOLDS // 2)) if graph.timed else None
    inner, known = by_time or _split_at_random(graph, seed, number)
    space, bare, edges = graph.space, undirected(with_columns(inner)), known.own_edges()
    edges = edges[~inner.has_edges(edges)]
    positives = edges[_fractions(space.keys(edges), salt_for(seed, "stack hidden", number)) < rates.hidden]
    degrees = graph.partition.whole(bare.degrees())
    drawn = [_in_proportion(graph, np.ones_like(degrees), rates.uniform, salt_for(seed, "stack uniform", number))]
    for name, rate in rates.by_feature.items():
        salt = salt_for(seed, f"stack {name}", number)
        if name == "pa":
            drawn.append(_in_proportion(graph, degrees, rate, salt))
        elif name == REVERSE_ARC:
            drawn.append(_copies(inner.arcs(), rate, salt)[0][:, ::-1])
        elif name == LISTED and similarity is not None:
            lists = similarity.nearest.rows.block(graph.partition.own.start, graph.partition.own.stop)
            listed = np.column_stack([lists.per_entry(graph.partition.own_vertices()), lists.indices])
            drawn += [_copies(listed, rate, salt)[0], _copies(listed[:, ::-1], rate * space.directed, ~salt)[0]]
        else:
            drawn.append(_along_walks(bare, rate if space.directed else rate / 2, salt))
    keys = np.sort(space.keys(np.concatenate(drawn)))
    pairs = key_pairs(np.sort(graph.ranks.exchange(keys, graph.partition.counts(key_pairs(keys)[:, 0]))[0]))
    pairs = np.concatenate([positives, pairs[(pairs[:, 0] != pairs[:, 1]) & ~known.has_edges(pairs)]])
    order = np.argsort(space.keys(pairs), kind="stable")
    if by_time:  # as in `evaluate`, a vertex that appears only after the cut is not there yet
        is_there = (degrees > 0) | graph.partition.whole(graph.degrees() == 0) | (similarity is not None)
        order = order[is_there[pairs[order]].all(axis=1)]
    return Examples(inner, pairs[order], order < len(positives))


def _split_at_random(graph: Graph, seed: int, number: int) -> tuple[Graph, Graph]:
    """The graph without the hidden edges, and with them. Every ten splits in a row hide each edge once."""
    fold = graph.entry_hashes(salt_for(seed, "stack", number // FOLDS)) % np.uint64(FOLDS)
    return graph.subgraph(fold != number % FOLDS), graph


def _split_by_time(graph: Graph, later: float) -> tuple[Graph, Graph] | None:
    """It hides the tenth of the edges that comes before the last share `later`, unless their times are too alike."""
    times = np.append(sample_of(graph, "time"), np.inf)
    start, stop = (times[int((len(times) - 1) * share)] for share in (1 - later - 1 / FOLDS, 1 - later))
    if start == times[0]:
        return None
    return before(graph, start), before(graph, max(stop, np.nextafter(start, np.inf)))


def _in_proportion(graph: Graph, weights: Array, rate: float, salt: np.uint64) -> Array:
    """This rank's share of pairs, each drawn `rate` times the product of its ends' weights on average."""
    bounds, space = offsets(weights), graph.space
    lows, highs = bounds[[space.sources.start, space.targets.start]], bounds[[space.sources.stop, space.targets.stop]]
    sums = (highs - lows).tolist()
    share = graph.ranks.share(round(rate * sums[0] * sums[1] / (2 if space.is_unordered else 1)))
    words = hashes(np.arange(2 * share.start, 2 * share.stop), salt).reshape(-1, 2)
    picks = (words % np.maximum(sums, 1).astype(np.uint64)).astype(np.int64) + lows
    return np.searchsorted(bounds[1:], picks, side="right").astype(VERTEX)


def _along_walks(graph: Graph, rate: float, salt: np.uint64) -> Array:
    """The ends of random walks of two hops, which find an ordered pair `rate` times its `ra`.

    In a two-mode graph they have three hops, and each counts as 1 over the degrees of its two inner vertices.
    """
    arcs, words = _copies(graph.arcs(), rate, salt)
    first = _random_neighbours(graph, arcs[:, 0], words)
    return np.column_stack([first, _random_neighbours(graph, arcs[:, 1], ~words) if graph.space.left else arcs[:, 1]])


def _random_neighbours(graph: Graph, vertices: Array, words: Array) -> Array:
    (asked, words), reply = graph.partition.send_to_owners(vertices, vertices, words)
    rows, own = graph.rows, asked - VERTEX(graph.partition.own.start)
    picks = _fractions(words, salt_for("neighbour")) * rows.lengths()[own]
    return reply(rows.indices[rows.indptr[own] + picks.astype(np.int64)])


def _copies(pairs: Array, rate: float, salt: np.uint64) -> tuple[Array, Array]:
    """Each pair `rate` times on average, with a random word for each copy."""
    keys = pair_keys(*pairs.T)
    chosen = np.repeat(np.arange(len(keys)), (rate + _fractions(keys, salt)).astype(np.int64))
    copy = np.arange(len(chosen)) - np.searchsorted(chosen, chosen)
    return pairs[chosen], hashes(keys[chosen], ~salt) + copy.astype(np.uint64)


def _fractions(words: Array, salt: np.uint64) -> Array:
    """Random numbers from 0 up to 1."""
    return (hashes(words, salt) >> np.uint64(11)) * 2.0**-53
