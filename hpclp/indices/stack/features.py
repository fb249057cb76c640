"""Everything that the model may know of a pair, from one graph.

Every graph has the features of its bare edges. Directions, sides, weights, times and attributes each add their own.
All is collective. The only functions used round alike wherever in an array a number stands.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np

from hpclp.base.arrays import VERTEX, Array, Columns, key_pairs, pair_keys, ratio
from hpclp.base.bits import first_at_least
from hpclp.base.hashing import hashes, salt_for
from hpclp.base.jit import kernel
from hpclp.engine.query import Query
from hpclp.engine.vector_blocks import Adjacency
from hpclp.engine.walk import Walk
from hpclp.graph.components import components
from hpclp.graph.graph import Graph
from hpclp.graph.halo import Halo
from hpclp.graph.kinds import merged_records, reweighted, with_columns
from hpclp.graph.rows import Lists, Rows, look_up
from hpclp.indices.ecn import EdgeTermScorer
from hpclp.indices.index import INDICES, Index, Scorer, WalkScorer, scorers_for, variants_of
from hpclp.indices.stack.algebra import SKETCH_SUFFIXES, Diffusion, ExactWalks, Spectrum, TwoModeSpectrum
from hpclp.indices.stack.neighbours import Resemblance
from hpclp.indices.stack.similarity import NeighbourSimilarity, Similarity
from hpclp.indices.three_hop import ThreeHopScorer, WalkFormula
from hpclp.indices.training import Training

# The features by which non-edges are drawn as examples, besides `pa` and `ra`.
REVERSE_ARC, THREE_HOPS = "reverse arc", "three hops over both degrees"
# From this feature on, only a graph that is small enough for exact walks has them.
_FIRST_COSTLY = "lp at 1"
# Time is counted in shares of the rows, so that a burst and a lull age an edge alike.
HALF_LIVES = {"slowly": 1 / 4, "fast": 1 / 32, "very fast": 1 / 256}

# On a small graph, the features of communities are means over several partitions, since each is partly chance.
_PARTITIONS = 8
_CORE_ROUNDS = 4
_PAGERANK_STEPS = 15
_DAMPING = 0.85
_SAMPLED_ENTRIES = 2**16
# Products of weights within this factor of their median fit single precision.
_WEIGHT_SPAN = 1e9
# A network adds features only after rescaling them, so this much of the reconstruction is added to a three-hop sum.
_RECONSTRUCTION_WEIGHT = 0.3
_MOST_WALKED, _BYTES_PER_WALKED_PAIR = 2**20, 500
_BATCH, _BYTES_PER_PAIR = 2**14, 2000
_LARGEST = float(np.finfo(np.float32).max)


class _Indices(NamedTuple):
    scorer: Scorer
    title: str
    """With {} for an index's name."""
    is_reversed: bool = False


class _KeptWalks(WalkScorer):
    """Scores given pairs by walks that it makes once. Their terms take a pass over all the arcs, even for one pair."""

    def __init__(self, scorer: WalkScorer) -> None:
        super().__init__(scorer.training, scorer.variants)
        self._walks = list(scorer.walks(range(len(scorer.variants)), Query.each_pair(scorer.training.graph)))

    def walks(self, positions: Sequence[int], near: Array | Query) -> Iterator[tuple[Sequence[int], Walk]]:
        return iter(self._walks)


def _with_kept_walks(scorer: Scorer) -> Scorer:
    return _KeptWalks(scorer) if isinstance(scorer, EdgeTermScorer | ThreeHopScorer) else scorer


class Features:
    """`walk_steps` is 0 on a graph that is too large for exact walks. The graph has its units from `in_own_units`."""

    def __init__(self, training: Training, walk_steps: int, similarity: Similarity | None = None) -> None:
        graph, seed = training.graph, training.settings.seed
        bare = training.drop_directions_and_weights()
        self.training, self._bare = training, training if bare is graph else training.on(bare)
        self._indices: list[_Indices] = []
        self._add_indices_of_bare_edges()
        costly = scorers_of(self._bare, "lp,ecn", epsilon=(1.0,), delta=(1.0,)) if walk_steps else []
        self._costly_indices = [_Indices(_with_kept_walks(scorer), "{}") for scorer in costly]
        partitions = _partitions(self._bare, _PARTITIONS if walk_steps else 1)
        with graph.ranks.phase("algebra"):
            adjacency, component = Adjacency(bare), components(bare)
            self._groups = {"community": [Groups(bare, labels) for labels in partitions]}
            self._component, per_vertex = component, _of_vertices(self._bare, adjacency, component, partitions)
            if graph.directed:
                per_vertex |= self._use_directions()
            if graph.weighted:
                per_vertex |= self._use_weights()
            if graph.timed:
                per_vertex |= self._use_times()
            kinds: list[Any] = [Spectrum, Diffusion] + [TwoModeSpectrum] * bool(graph.space.left)
            self._embeddings = [kind(bare, adjacency, seed) for kind in kinds]
            if similarity is not None:
                self._embeddings.append(NeighbourSimilarity(similarity, bare, adjacency, graph.space.is_unordered))
                for name, codes in similarity.attributes.categories.items():
                    self._groups[f"category of {name}"] = [Groups(bare, codes, missing=0)]
            for embedding in self._embeddings:
                per_vertex |= embedding.per_vertex
            self._vertex_names = list(per_vertex)
            self._per_vertex = graph.partition.whole(np.stack(list(map(_single, per_vertex.values())), axis=1))
            walked = {"": bare} | ({"weighted ": training.drop_directions()} if graph.weighted else {})
            self._walks = {kind: ExactWalks(edges, walk_steps) for kind, edges in walked.items() if walk_steps}
            self._resemblance = Resemblance(bare) if walk_steps else None

    def in_batches(self, pairs: Array) -> Iterator[Columns]:
        """A column per feature for this rank's (m, 2) array of pairs. Those that only a small graph has come last.

        The ranks may get unequal numbers of batches, so the caller must not communicate between them.
        """
        graph, budget = self.training.graph, self.training.budget
        walked, held = (
            budget.items(_BYTES_PER_WALKED_PAIR, 0.4, _MOST_WALKED),
            budget.items(_BYTES_PER_PAIR, 0.1, _BATCH),
        )
        for start in range(0, max(graph.ranks.max(len(pairs)), 1), walked):
            block = np.ascontiguousarray(graph.space.oriented(pairs[start : start + walked]), VERTEX)
            first, last = _scores(self._indices, block), _scores(self._costly_indices, block)
            with graph.ranks.phase("algebra"):
                if graph.directed:
                    first[REVERSE_ARC] = graph.has_edges(block[:, ::-1].copy())
                if self._walks:
                    last["three hops per pa"] = ratio(last[_FIRST_COSTLY] - first.get("cn", 0), first["pa"])
                for kind, walks in self._walks.items():
                    last |= {kind + name: values for name, values in walks.between(block).items()}
                if self._resemblance:
                    for title, end, other in self._ends(block):
                        last |= _titled(title, self._resemblance.to_neighbours(end, other))
            # A walk has a cost for each call, while the rest goes best in batches that fit the cache.
            for span in (slice(at, at + held) for at in range(0, max(len(block), 1), held)):
                with graph.ranks.phase("algebra"):
                    columns = self._completed({name: values[span] for name, values in first.items()}, block[span])
                    columns |= {name: values[span] for name, values in last.items()}
                yield {name: _single(values) for name, values in columns.items()}

    def _completed(self, columns: Columns, pairs: Array) -> Columns:
        """Adds to the indices the features that take no communication."""
        graph, root_of_pa = self.training.graph, np.sqrt(columns["pa"])
        columns |= self._of_ends(pairs)
        for embedding in self._embeddings:
            columns |= embedding.between(pairs)
        columns["same component"] = np.equal(*self._component[pairs.T])
        columns["l3 per pa"] = ratio(columns["l3"], root_of_pa)
        if graph.weighted and not graph.space.left:
            columns["mean weight of two hops"] = ratio(columns["weighted cn"], columns["cn"])
        if graph.weighted:
            columns["weighted l3 per l3"] = ratio(columns["weighted l3"], columns["l3"])
        if graph.space.left:
            left, right = np.sqrt(self._per_vertex[pairs.T, 0])
            columns["three hops per right end"] = ratio(columns["three hops through left ends"], right)
            columns["three hops per left end"] = ratio(columns["three hops through right ends"], left)
            rebuilt = columns["reconstruction of rank 256"] * root_of_pa
            columns["graph filter"] = columns["three hops per right end"] + _RECONSTRUCTION_WEIGHT * rebuilt
        return columns

    def _ends(self, pairs: Array) -> Iterator[tuple[str, Array, Array]]:
        """For each of the two ends, its title, its vertices and those of the other."""
        space, ends = self.training.graph.space, pairs.T.copy()
        titles = ("source", "target") if space.directed else ("left end", "right end")
        if space.is_unordered:
            degrees = self._per_vertex[ends, 0]
            titles, ends = ("smaller end", "larger end"), np.where(degrees[0] > degrees[1], ends[::-1], ends)
        return zip(titles, ends, ends[::-1], strict=True)

    def _of_ends(self, pairs: Array) -> Columns:
        ends = pairs.T.copy()
        columns = {
            f"same {name}": _mean(each.are_same(*ends) for each in groups) for name, groups in self._groups.items()
        }
        for title, end, other in self._ends(pairs):
            values = np.empty((len(self._vertex_names), len(end)), np.float32)
            _take_columns(self._per_vertex, end, values)
            columns |= _titled(title, dict(zip(self._vertex_names, values, strict=True)))
            for name, groups in self._groups.items():
                columns[f"{title}: share in other's {name}"] = _mean(each.shares(end, other) for each in groups)
        return columns

    def _add(
        self, training: Training, indices: str | Sequence[Index], title: str = "{}", back: bool = False, **values: Any
    ) -> None:
        self._indices += [
            _Indices(_with_kept_walks(scorer), title, back) for scorer in scorers_of(training, indices, **values)
        ]

    def _add_indices_of_bare_edges(self) -> None:
        self._add(self._bare, "cn,aa,ra,salton,jaccard,hpi,ecn,pa,l3", delta=(4.0,))
        if self._bare.graph.space.left:
            for name, left, right in (
                (THREE_HOPS, 1, 1),
                ("three hops through left ends", 1, 0.5),
                ("three hops through right ends", 0.5, 1),
            ):
                self._add(self._bare, [discounted_three_hops(self._bare.graph, name, left, right)])

    def _use_directions(self) -> Columns:
        """Like the next two methods, it adds indices, and returns the features of the own vertices."""
        graph = with_columns(self.training.graph)
        training = self.training.on(graph)
        self._add(training, "cn,ra,salton", "{} by motif {motif}", motif=("path", "out", "in"))
        self._add(training, "l3,pa", "directed {}")
        self._add(training, "cn,ra", "{} of the reverse path", back=True, motif=("path",))
        self._add(training, "l3,pa", "directed {} of the reverse", back=True)
        degrees = {"out": graph.outgoing.weight_sums(), "in": graph.incoming.weight_sums()}
        columns = {f"{way}-degree": values for way, values in degrees.items()}
        for way, values in degrees.items():
            everyone = graph.partition.whole(values)
            for lists, (own_way, own) in zip(graph.all_lists, degrees.items(), strict=True):
                columns[f"mean {way}-degree of {own_way}-neighbours"] = ratio(lists.rows.sums(everyone), own)
        mutual = degrees["out"] + degrees["in"] - self._bare.graph.rows.lengths()
        return columns | {f"mutual share of {way}-arcs": ratio(mutual, values) for way, values in degrees.items()}

    def _use_weights(self) -> Columns:
        self._add(self.training.on(with_columns(self.training.graph, "weight")), "cn,ra,salton,l3,pa", "weighted {}")
        graph = self.training.drop_directions()
        lists, adjacency = graph.outgoing, Adjacency(self._bare.graph)
        weights, strengths, degrees = lists.columns["weight"], lists.weight_sums(), lists.rows.lengths()
        return {
            "mean neighbour strength": ratio(adjacency.sums(strengths), degrees),
            "mean weight of neighbours": ratio(adjacency.sums(ratio(strengths, degrees)), degrees),
            "weight in no triangle": lists.rows.reduce(np.add, weights * (self._bare.count_triangles() == 0)),
            "share of neighbours' strength": lists.rows.reduce(
                np.add, ratio(weights, adjacency.at_neighbours(strengths))
            ),
            "strength": strengths,
            "mean weight": ratio(strengths, degrees),
            "least weight": lists.rows.reduce(np.minimum, weights),
            "greatest weight": lists.rows.reduce(np.maximum, weights),
        }

    def _use_times(self) -> Columns:
        graph, columns = self.training.graph, {}
        rows, now = graph.records or graph, graph.ranks.max((graph.records or graph).column("time").max(initial=0.0))
        for speed, half_life in HALF_LIVES.items():
            self._add(self.training.on(decayed(graph, half_life)), "cn,ra,l3,pa", f"{{}} decayed {speed}")
        for title, edges in (("rows", rows), ("new links", graph)):
            for way, lists in zip((" out", " in") if graph.directed else ("",), edges.all_lists, strict=True):
                ages = now - lists.columns["time"]
                columns[f"age of the first {title}{way}"] = lists.rows.reduce(np.maximum, ages)
                latest = lists.rows.reduce(np.minimum, ages)
                columns[f"age of the latest {title}{way}"] = np.where(lists.rows.lengths(), latest, np.nan)
                for speed, half_life in HALF_LIVES.items():
                    columns[f"{title}{way} decayed {speed}"] = lists.rows.reduce(np.add, np.exp2(-ages / half_life))
        return columns


class Groups:
    """A label for every vertex, and the sorted labels of its neighbours."""

    def __init__(self, graph: Graph, labels: Array, missing: int | None = None) -> None:
        rows, self._labels, self._missing = graph.rows, labels, missing
        keys = np.sort(pair_keys(rows.per_entry(np.arange(rows.height)), look_up(labels, rows.indices)))
        self._around = Halo(graph.partition).lists(Lists(Rows(rows.indptr, key_pairs(keys)[:, 1].copy()))).rows

    def are_same(self, one: Array, other: Array) -> Array:
        labels = look_up(self._labels, one), look_up(self._labels, other)
        return self._where_known(np.equal(*labels), *labels)

    def shares(self, vertices: Array, others: Array) -> Array:
        """For each vertex, the share of its neighbours that have the label of the other."""
        shares, labels = np.empty(len(vertices), np.float32), look_up(self._labels, others)
        _count_shares(self._around, vertices, labels, shares)
        return self._where_known(shares, labels)

    def _where_known(self, values: Array, *labels: Array) -> Array:
        return values if self._missing is None else np.where(np.equal(labels, self._missing).any(0), np.nan, values)


def features_for(names: list[str], has_exact_walks: bool) -> list[str]:
    """Those that a model takes. Beside exact walks, the random sketches of walks would only add their noise."""
    if has_exact_walks:
        return [name for name in names if not name.endswith(SKETCH_SUFFIXES)]
    return list(takewhile(_FIRST_COSTLY.__ne__, names))


def scorers_of(training: Training, indices: str | Sequence[Index], **values: Any) -> list[Scorer]:
    """Of those indices that are not always 0 on this kind of graph."""
    named = [INDICES[name] for name in indices.split(",")] if isinstance(indices, str) else indices
    useful = [index for index in named if not (training.graph.space.left and index.family.needs_common_neighbour)]
    return scorers_for(training, variants_of(useful, values, training.graph))


def discounted_three_hops(graph: Graph, name: str, left: float, right: float) -> Index:
    """Like `l3` on a two-mode graph, but an inner vertex divides a walk by its degree to the power of its side."""
    exponents = np.where(graph.partition.own_vertices() < graph.space.left, left, right)
    formula = WalkFormula(lambda degrees: 1 / np.where(exponents == 1, degrees, np.sqrt(degrees)), two=0.0, three=1.0)
    return Index(name, ThreeHopScorer, lambda: formula)


def decayed(graph: Graph, half_life: float) -> Graph:
    """An edge weighs the number of its rows, each decayed by its age."""
    return reweighted(with_columns(graph.records or graph, "time"), 1, half_life)


def in_own_units(graph: Graph) -> Graph:
    """Weights as multiples of their median, and each time as the share of the rows before it.

    The features then mean the same in any graph, whatever units its file has.
    """
    rows = graph.records or graph
    columns = [dict(lists.columns) for lists in rows.all_lists]
    for name in rows.outgoing.columns:
        sample = sample_of(rows, name)
        for each in columns if len(sample) else ():
            if name == "weight":
                each[name] = np.clip(each[name] / sample[len(sample) // 2], 1 / _WEIGHT_SPAN, _WEIGHT_SPAN)
            else:
                each[name] = np.searchsorted(sample, each[name]) / len(sample)
    if not rows.outgoing.columns:
        return graph
    changed = rows.with_lists(*map(Lists, (lists.rows for lists in rows.all_lists), columns))
    return merged_records(changed) if graph.timed else replace(changed, records=None)


def sample_of(graph: Graph, column: str) -> Array:
    """The sorted values of all the edges, or of a sample of them that does not depend on the ranks."""
    values, one_in = graph.column(column), 2 * graph.edges // _SAMPLED_ENTRIES + 1
    picks = graph.entry_hashes(salt_for("stack", column)) + values.astype(np.float64).view(np.uint64) // np.uint64(7)
    return np.sort(graph.ranks.concatenate(values[hashes(picks, salt_for(column)) % np.uint64(one_in) == 0]))


def _scores(indices: list[_Indices], pairs: Array) -> Columns:
    columns = {}
    for scorer, title, is_reversed in indices:
        rows = scorer.score_pairs(pairs[:, ::-1].copy() if is_reversed else pairs)
        for variant, scores in zip(scorer.variants, rows, strict=True):
            name = variant.index.name + "".join(f" at {value:g}" for value in variant.arguments)
            columns[title.format(name, motif=variant.get("motif"))] = _single(scores)
    return columns


def _titled(title: str, columns: Columns) -> Columns:
    return {f"{title}: {name}": values for name, values in columns.items()}


def _single(values: Array) -> Array:
    return (np.minimum(values, _LARGEST) if values.dtype == np.float64 else values).astype(np.float32, copy=False)


def _mean(columns: Iterable[Array]) -> Array:
    first, *others = map(_single, columns)
    return sum(others, first) / (1 + len(others))


def _partitions(training: Training, count: int) -> list[Array]:
    """The communities of so many runs of Louvain, unless the user has given them."""
    settings = training.settings
    seeds = range(settings.seed * count, (settings.seed + 1) * count) if settings.labels is None else [settings.seed]
    return [
        Training(training.graph, replace(settings, seed=seed), training.budget).find_communities() for seed in seeds
    ]


def _of_vertices(training: Training, adjacency: Adjacency, component: Array, partitions: list[Array]) -> Columns:
    """The features of the own vertices that every graph has. The degree comes first."""
    rows, own = training.graph.rows, training.graph.partition.own
    degrees = rows.lengths().astype(np.float64)
    around = adjacency.at_neighbours(degrees)
    at_home = _mean(rows.per_entry(labels[own]) == look_up(labels, rows.indices) for labels in partitions)
    return {
        "degree": degrees,
        "core number": _core_numbers(rows, adjacency),
        "clustering": training.find_clustering(),
        "mean neighbour degree": ratio(adjacency.sums(degrees), degrees),
        "least neighbour degree": rows.reduce(np.minimum, around),
        "greatest neighbour degree": rows.reduce(np.maximum, around),
        "pagerank per link": ratio(_pagerank(degrees, adjacency), degrees),
        "links in no triangle": rows.reduce(np.add, (training.count_triangles() == 0).astype(np.int64)),
        "share in own community": ratio(rows.reduce(np.add, at_home.astype(np.float64)), degrees),
        "component size": np.bincount(component)[component[own]],
    }


def _pagerank(degrees: Array, adjacency: Adjacency) -> Array:
    rank = np.ones(len(degrees))
    for _ in range(_PAGERANK_STEPS):
        rank = 1 - _DAMPING + _DAMPING * adjacency.sums(ratio(rank, degrees))
    return rank


def _core_numbers(rows: Rows, adjacency: Adjacency) -> Array:
    """From above: a vertex takes the h-index of its neighbours' values, which falls to its core number."""
    cores = rows.lengths()
    tally = np.empty(cores.max(initial=0) + 1, np.int64)
    for _ in range(_CORE_ROUNDS):
        _lower_to_h_index(rows.indptr, adjacency.at_neighbours(cores), tally, cores)
    return cores


@kernel
def _lower_to_h_index(indptr: Array, around: Array, tally: Array, cores: Array) -> None:
    for row in range(len(cores)):
        core = cores[row]
        for value in range(core + 1):
            tally[value] = 0
        for value in around[indptr[row] : indptr[row + 1]]:
            tally[min(value, core)] += 1
        at_least = tally[core]
        while at_least < core:
            core -= 1
            at_least += tally[core]
        cores[row] = core


@kernel
def _count_shares(communities: Rows, rows: Array, labels: Array, shares: Array) -> None:
    for position in range(len(rows)):
        start, stop = communities.indptr[rows[position]], communities.indptr[rows[position] + 1]
        first = first_at_least(communities.indices, start, stop, labels[position])
        count = first_at_least(communities.indices, first, stop, labels[position] + 1) - first
        shares[position] = count / max(stop - start, 1)


@kernel
def _take_columns(table: Array, vertices: Array, columns: Array) -> None:
    """`columns = table[vertices].T`, a few rows at a time, so that they stay in the cache."""
    for start in range(0, len(vertices), 256):
        part = vertices[start : start + 256]
        for column in range(len(columns)):
            taken = columns[column][start : start + 256]
            for position in range(len(part)):
                taken[position] = table[part[position], column]
