"""What the indices share that sum over common neighbours: only the best candidates need no full walk."""

from collections.abc import Callable, Mapping

from hpclp.engine import supersteps
from hpclp.engine.pruning import PrunedWalk, search_above_threshold
from hpclp.engine.query import Goal, Query, Reducer
from hpclp.engine.two_hop import TwoHopWalk
from hpclp.graph.graph import Graph
from hpclp.indices.index import WalkScorer
from hpclp.indices.training import two_hop_paths


class TwoHopScorer(WalkScorer):
    """Its walks are `TwoHopWalk`s. One that serves a single index has that index's sum in its last channel."""

    needs_common_neighbour = True

    @classmethod
    def search_work(cls, graph: Graph) -> float:
        return two_hop_paths(graph) * (2 if graph.directed else 1)

    def formula_at(self, position: int) -> Callable[..., float] | None:
        """The kernel that turns the sum of the variant at this position into its score, unless the two are the same."""
        return None

    def search(self, query: Query, reducers: Mapping[int, Reducer]) -> None:
        (position, reducer), *_ = reducers.items()
        if reducer.goal is Goal.EVERY_SCORE:
            super().search(query, reducers)
            return
        ((_, walk),) = self.walks([position], query)
        assert isinstance(walk, TwoHopWalk)
        pruned = PrunedWalk(
            walk.graph,
            walk.lists,
            walk.vertices,
            lambda scores: [(position, scores)],
            walk.channels,
            self.formula_at(position),
            two_hop_paths(walk.graph),
        )
        if reducer.goal is Goal.ABOVE_THRESHOLD:
            search_above_threshold(pruned, query, position, reducer, self.training.budget)
        else:
            supersteps.search(pruned, query, reducers, self.training.budget)
