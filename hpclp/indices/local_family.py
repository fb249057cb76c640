"""How the local indices are computed: each is a weighted count of common neighbours over a divisor.

Indices that differ only in the divisor share a channel of the walk, so the 27 take nine.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from hpclp.base.arrays import VERTEX, Array
from hpclp.base.jit import kernel
from hpclp.engine.search import Reducer, Search
from hpclp.engine.walk import Terms
from hpclp.graph.halo import Halo
from hpclp.indices.index import INDICES, Index, Variant
from hpclp.indices.training import Training
from hpclp.indices.two_hop import Around, Pass, TwoHopScorer

# A kernel is compiled for each number of channels, so that is rounded up to one of a few.
_WIDTHS = (1, 2, 4, 9, 16, 40)

Weight = Callable[[Array], Array]
Divisor = Callable[[Any, Any, Any], Any]


class Formula(NamedTuple):
    form: str
    """Empty, `w` or `cc`."""
    weight: Weight
    divisor: Any
    """A kernel, whose plain function also works on arrays; or None."""


class _Channel(NamedTuple):
    weight: Weight
    inter: float = 1.0
    intra: float = 1.0
    central: bool = False


_COUNT = _Channel(np.ones_like)


def weighted(weight: Weight) -> Weight:
    """Registers the three forms of the index Σ w(k(z)). The function gets an array of degrees, all 2 or more."""
    _register(weight.__name__, weight, None)
    return weight


def divided(divisor: Divisor) -> Divisor:
    """Registers the three forms of the index |Λ| / d(k(x), k(y), |Λ|).

    Pruning relies on d being symmetric, never falling as a degree grows, never rising as |Λ| alone grows, and on
    c / d(k, c, c) never falling as c grows.
    """
    _register(divisor.__name__, _COUNT.weight, kernel(divisor))
    return divisor


def counted(name: str) -> None:
    """Registers the three forms of the bare count |Λ|, which shares its channels with the divided indices."""
    _register(name, _COUNT.weight, None)


def _register(base: str, weight: Weight, divisor: Any) -> None:
    for form in ("", "w", "cc"):
        name = f"{base}-{form}" if form else base
        INDICES[name] = Index(name, LocalScorer, Formula(form, weight, divisor), "alpha" if form == "cc" else None)


class LocalScorer(TwoHopScorer):
    @classmethod
    def prepare(cls, training: Training, variants: Sequence[Variant]) -> None:
        forms = {variant.index.formula.form for variant in variants}
        if forms != {""}:
            _ = training.leaders if "cc" in forms else training.labels

    def search(self, search: Search, reducers: Mapping[int, Reducer]) -> None:
        training = self.training
        self.prepare(training, self.variants)
        if (search.prunable and not search.anonymous) or not training.has_communities:
            super().search(search, reducers)
            return
        # The reducers never look at names, so the walk can go community by community.
        excluded = search.excluded and training.layout.moved(search.excluded)
        TwoHopScorer.search(
            LocalScorer(training.in_layout(), self.variants), replace(search, excluded=excluded), reducers
        )

    def passes(self, positions: Sequence[int], around: Around | None = None) -> Iterator[Pass]:
        own_channels = {position: _channel(self.variants[position]) for position in positions}
        divisors = {position: self.variants[position].index.formula.divisor for position in positions}
        channels = list(dict.fromkeys([_COUNT] * any(divisors.values()) + list(own_channels.values())))
        recipes = [(position, channels.index(own_channels[position]), divisors[position]) for position in positions]
        rows = self.training.graph.rows
        only_divisor = divisors[positions[0]] if len(positions) == 1 else None
        yield Pass(rows, rows, self._terms_for(channels), partial(_scores, recipes), only_divisor)

    def _terms_for(self, channels: list[_Channel]) -> Callable[[Halo], Terms]:
        training, graph = self.training, self.training.graph
        width = next((width for width in _WIDTHS if width >= len(channels)), len(channels))
        channels = channels + [_COUNT] * (width - len(channels))
        degrees = np.arange(training.largest_degree + 1.0)
        weight = np.column_stack([channel.weight(np.maximum(degrees, 2)) for channel in channels])
        weight[:2] = 0  # such a vertex is no common neighbour, and must not raise a ceiling
        if training.settings.max_degree is not None:
            weight[degrees > training.settings.max_degree] = 0
        factor = np.array([[channel.inter for channel in channels], [channel.intra for channel in channels]])
        central = tuple(channel.central for channel in channels)
        centrality = training.leaders.centrality if any(central) else np.empty(0)
        sided = any(central) or any(channel.inter != channel.intra for channel in channels)
        own_labels, own_degrees = training.labels[graph.partition.own] if sided else None, graph.degrees()

        def terms(halo: Halo) -> Terms:
            labels = np.empty(0, VERTEX) if own_labels is None else halo.values(own_labels)
            return Terms(halo.values(own_degrees), labels, centrality, weight, factor, central)

        return terms


def _channel(variant: Variant) -> _Channel:
    form, weight, _ = variant.index.formula
    if variant.value is not None:
        return _Channel(weight, inter=1 - variant.value, intra=variant.value, central=True)
    return _Channel(weight, inter=0.0 if form == "w" else 1.0)


def _scores(recipes: list[tuple[int, int, Any]], numbers: Array) -> Iterator[tuple[int, Array]]:
    sums, last, divisors = numbers[2:], None, np.empty(0)
    for position, channel, divisor in recipes:
        if divisor is not None and divisor is not last:  # the forms of an index come together, and share it
            last, divisors = divisor, divisor.py_func(numbers[0], numbers[1], sums[0])
        yield position, sums[channel] if divisor is None else sums[channel] / divisors
