"""The 27 local indices of the community paper: nine formulas, each in three forms.

Every form sums a term over the common neighbours z of x and y. A common neighbour is *intra* if x, y and z are in one
community, and *inter* otherwise.

    plain, as `ra`    the sum over all z
    W, as `ra-w`      the sum over the intra z
    CC, as `ra-cc`    each term times the centrality of z's community, and times α if z is intra and 1 − α if not

With weights, z counts w(x,z)·w(z,y) times, and k(x) and k(y) are sums of squared weights.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from hpclp.base.arrays import Array, Columns
from hpclp.base.jit import kernel
from hpclp.engine.query import Query, Reducer
from hpclp.engine.two_hop import Channels, MergedSums, PairSums, TwoHopWalk
from hpclp.graph.graph import Graph
from hpclp.indices.index import INDICES, Index, Variant
from hpclp.indices.training import Training, largest_degree
from hpclp.indices.two_hop import TwoHopScorer

# A kernel is compiled for each number of channels, so that is rounded up to one of a few.
_WIDTHS = (1, 2, 4, 9, 16, 40)

Term = Callable[[Array, Array], Array]


class _LocalFormula(NamedTuple):
    form: str
    """Empty, `w` or `cc`."""
    term: Term
    normalised: Any
    """A kernel from the sum to the score, whose plain function also works on arrays. Without one, they are the same."""


class _Channel(NamedTuple):
    """One sum of the walk. Indices that only normalise it differently share it, so the 27 take nine."""

    term: Term
    inter: float = 1.0
    intra: float = 1.0
    central: bool = False


class LocalScorer(TwoHopScorer):
    has_motifs = True

    def __init__(self, training: Training, variants: Sequence[Variant]) -> None:
        super().__init__(training, variants)
        self._moved: dict[Graph | None, Graph | None] = {None: None}

    @classmethod
    def prepare(cls, training: Training, variants: Sequence[Variant]) -> None:
        forms = {variant.index.formula.form for variant in variants}
        if "cc" in forms:
            training.find_leaders()
        elif "w" in forms:
            training.find_communities()

    def formula_at(self, position: int) -> Any:
        return self.variants[position].index.formula.normalised

    def search(self, query: Query, reducers: Mapping[int, Reducer]) -> None:
        training = self.training
        if training.labels is None or any(reducer.needs_names for reducer in reducers.values()):
            super().search(query, reducers)
            return
        # The reducers never look at names, so the walk can go community by community, which suits the cache.
        if query.excluded is not None and query.excluded not in self._moved:
            with training.graph.ranks.phase("lists"):
                self._moved[query.excluded] = training.lay_out_by_community().moved(query.excluded)
        moved = LocalScorer(training.in_layout(), self.variants)
        TwoHopScorer.search(moved, Query.each_pair(moved.training.graph, self._moved[query.excluded]), reducers)

    def walks(self, positions: Sequence[int], near: Array | Query) -> Iterator[tuple[Sequence[int], TwoHopWalk]]:
        numbers: dict[_Channel, int] = {}
        groups: dict[tuple[str, int], list[int]] = {}
        for position in positions:  # a walk takes as many channels as the widest kernel has besides the count
            number = numbers.setdefault(_channel_of(self.variants[position]), len(numbers))
            group = self.variants[position].get("motif", "any"), number // (_WIDTHS[-1] - 1)
            groups.setdefault(group, []).append(position)
        for (motif, _), served in groups.items():
            own = {position: _channel_of(self.variants[position]) for position in served}
            divided = [own[position] for position in served if self.formula_at(position)]
            first = sorted(dict.fromkeys([_Channel(cn), *divided] if divided else []), key=lambda each: each.central)
            channels = list(dict.fromkeys([*first, *own.values()]))
            outputs = [(position, channels.index(own[position]), self.formula_at(position)) for position in served]
            yield served, self._walk(motif, channels, len(first), partial(_scores, outputs))

    def _walk(self, motif: str, channels: list[_Channel], normalised: int, scores: Any) -> TwoHopWalk:
        training, limit = self.training, self.training.settings.max_degree
        graph = training.drop_directions() if motif == "any" else training.graph
        first, last, back = {
            "any": (graph.outgoing, graph.outgoing, graph.outgoing),
            "path": (graph.outgoing, graph.outgoing, graph.incoming),  # x → z → y
            "out": (graph.outgoing, graph.incoming, graph.outgoing),  # x → z ← y
            "in": (graph.incoming, graph.outgoing, graph.incoming),  # x ← z → y
        }[motif]
        width = next(width for width in _WIDTHS if width >= len(channels))
        channels = channels + [_Channel(cn)] * (width - len(channels))

        def terms(degree: Array, strength: Array) -> Array:
            # A vertex with one edge is no common neighbour, and must not raise an upper bound.
            counts = (degree >= 2) & (degree <= (limit or np.inf))
            degree, strength = np.where(counts, degree, 2.0), np.where(counts, strength, 2.0)
            return np.column_stack([channel.term(degree, strength) * counts for channel in channels])

        vertices: Columns = {"degree": graph.degrees()}
        if graph.weighted:
            vertices["weight"] = terms(vertices["degree"], sum(lists.weight_sums() for lists in graph.all_lists))  # type: ignore[arg-type]
            greatest = [lists.rows.reduce(np.maximum, lists.columns["weight"]) for lists in graph.all_lists]
            vertices["greatest_weight"] = np.max(greatest, axis=0)
        if (graph.weighted or graph.directed) and any(map(self.formula_at, range(len(self.variants)))):
            vertices |= {"source_degree": first.weight_sums(2), "target_degree": back.weight_sums(2)}
        central = tuple(channel.central for channel in channels)
        if any(central) or any(channel.inter != channel.intra for channel in channels):
            vertices["label"] = training.find_communities()[graph.partition.own]
        degrees = np.arange(largest_degree(graph) + 1.0)
        factor = np.array([[channel.inter for channel in channels], [channel.intra for channel in channels]])
        centrality = training.find_leaders().centrality if any(central) else np.empty(0)
        lists = {"first": first, "last": self.without_hubs(last, vertices["degree"]), "back": back}
        added = Channels(terms(degrees, degrees), factor, central, centrality, normalised=normalised)
        return TwoHopWalk(training.graph, lists, vertices, scores, added)


def _channel_of(variant: Variant) -> _Channel:
    form, term, _ = variant.index.formula
    if form == "cc":
        return _Channel(term, inter=1 - variant.get("alpha"), intra=variant.get("alpha"), central=True)
    return _Channel(term, inter=0.0 if form == "w" else 1.0)


def _scores(outputs: list[tuple[int, int, Any]], sums: PairSums | MergedSums) -> Iterator[tuple[int, Array]]:
    for position, channel, normalised in outputs:
        if channel not in sums.scored:
            continue
        total = sums.channels[channel]
        if normalised is not None:
            total = normalised.py_func(total, sums.source_degree, sums.target_degree, sums.channels[0])
        yield position, total


def _register(name: str, term: Term, normalised: Any) -> None:
    for form in ("", "w", "cc"):
        full_name, formula = f"{name}-{form}" if form else name, _LocalFormula(form, term, normalised)
        INDICES[full_name] = Index(
            full_name, LocalScorer, formula, "alpha" if form == "cc" else None, uses_weights=True
        )


def _check_that_pruning_is_exact(formula: Callable[[Any, Any, Any, Any], Any]) -> None:
    """The upper bounds of engine/pruning.py rely on these conditions. Without one, a search would lose links."""
    kx, ky, common = np.meshgrid(*[np.array([1.0, 2, 3, 5, 40, 1000])] * 3)
    is_possible = common <= np.minimum(kx, ky)
    kx, ky, common, one = kx[is_possible], ky[is_possible], common[is_possible], np.ones(is_possible.sum())
    factor, one_more = formula(one, kx, ky, common), np.minimum(common + 1, kx)
    smaller_and_greater = {
        "be `count` times a factor": (abs(formula(3 * one, kx, ky, common) - 3 * factor), 1e-12 * factor),
        "stay the same when x and y are swapped": (formula(one, ky, kx, common), factor),
        "never grow with a degree": (formula(one, kx, ky + 1, common), factor),
        "never fall as `common` alone grows": (factor, formula(one, kx, ky, np.minimum(one_more, ky))),
        "have its greatest factor at k(y) = common = 1": (factor, formula(one, kx, one, one)),
        "never fall as count = k(y) = common grows": (
            formula(common, kx, common, common),
            formula(one_more, kx, one_more, one_more),
        ),
    }
    for condition, (smaller, greater) in smaller_and_greater.items():
        if not np.all(smaller <= greater * (1 + 1e-12)):
            raise ValueError(f"the score of {formula.__name__} must {condition}, or pruning would not be exact")


def sum_over_common_neighbours(term: Term) -> Term:
    """Registers the three forms of the index Σ term(k(z), s(z)), for arrays of degrees and strengths.

    The degrees are 2 or more, and without weights the strengths are the degrees. No term may be negative.
    """
    _register(term.__name__, term, None)
    return term


def normalised_count(formula: Callable[[Any, Any, Any, Any], Any]) -> Callable[[Any, Any, Any, Any], Any]:
    """Registers the three forms of an index of `count`, k(x), k(y) and `common`, for numbers and for arrays.

    `common` is the number of common neighbours. `count` is the same number in the plain form, that of the intra ones in
    the W form, and their weighted sum in the CC form. The score must be `count` times a factor of the other three.
    """
    _check_that_pruning_is_exact(formula)
    _register(formula.__name__, cn, kernel(formula))
    return formula


@sum_over_common_neighbours
def cn(kz: Array, sz: Array) -> Array:
    """Common neighbours: each counts 1."""
    return np.ones_like(kz)


@normalised_count
def salton(count: Any, kx: Any, ky: Any, common: Any) -> Any:
    """The cosine of the two adjacency rows."""
    return count / np.sqrt(kx * ky)


@normalised_count
def jaccard(count: Any, kx: Any, ky: Any, common: Any) -> Any:
    """The share of all the pair's neighbours that are common."""
    return count / (kx + ky - common)


@normalised_count
def sorensen(count: Any, kx: Any, ky: Any, common: Any) -> Any:
    """Common neighbours over the mean degree."""
    return count / ((kx + ky) / 2)


@normalised_count
def hpi(count: Any, kx: Any, ky: Any, common: Any) -> Any:
    """Hub promoted: only the smaller degree counts against a pair."""
    return count / np.minimum(kx, ky)


@normalised_count
def hdi(count: Any, kx: Any, ky: Any, common: Any) -> Any:
    """Hub depressed: the larger degree counts against a pair."""
    return count / np.maximum(kx, ky)


@normalised_count
def lhn(count: Any, kx: Any, ky: Any, common: Any) -> Any:
    """Leicht, Holme and Newman: common neighbours over the number that the degrees lead one to expect."""
    return count / (kx * ky)


@sum_over_common_neighbours
def aa(kz: Array, sz: Array) -> Array:
    """Adamic and Adar: a common neighbour says less the more neighbours it has."""
    return 1 / np.log(kz)


@sum_over_common_neighbours
def ra(kz: Array, sz: Array) -> Array:
    """Resource allocation: what y receives when each neighbour of x spreads one unit over its own."""
    return 1 / sz
