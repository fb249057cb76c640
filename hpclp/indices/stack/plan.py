"""How much work goes into a model. The graph's size alone decides, never the ranks or the memory."""

from typing import NamedTuple

from hpclp.graph.graph import Graph
from hpclp.indices.stack.examples import FOLDS

_MOST_SPLITS = 20
_EDGES_OVER_ALL_SPLITS = 200_000
_HIDDEN_EXAMPLES = 30_000
# Draws of each kind of non-edge, uniform, by `pa` and by `ra`, per hidden edge among the examples.
_DRAWS = (2, 2, 4)
_LEAST_UNIFORM_DRAWS = 1000
# With few vertices, many trees learn to recognise each one, which spoils the top of the ranking.
_LEAST_TREES, _MOST_TREES, _VERTICES_PER_TREE = 100, 300, 2

# Exact walks from every vertex read every arc once a step.
_WALK_WORK = 6 * 10**9
_LEAST_STEPS, _MOST_STEPS = 6, 24


class Plan(NamedTuple):
    splits: int
    positives: int
    """Per split."""
    draws: tuple[int, ...]
    """Per split, for each kind of non-edge."""
    walk_steps: int
    """0 if exact walks would take too long."""
    trees: int

    @classmethod
    def for_graph(cls, graph: Graph) -> "Plan":
        splits = min(max(_EDGES_OVER_ALL_SPLITS // max(graph.edges, 1), 1), _MOST_SPLITS)
        positives = min(graph.edges // FOLDS + 1, _HIDDEN_EXAMPLES // splits)
        steps = min(_WALK_WORK // (graph.vertices * (graph.vertices + 2 * graph.edges)), _MOST_STEPS)
        trees = min(max(graph.vertices // _VERTICES_PER_TREE, _LEAST_TREES), _MOST_TREES)
        uniform, *hard = (per_positive * positives for per_positive in _DRAWS)
        draws = (max(uniform, _LEAST_UNIFORM_DRAWS), *hard)
        return cls(splits, positives, draws, steps if steps >= _LEAST_STEPS else 0, trees)

    @property
    def examples(self) -> int:
        return self.splits * (self.positives + sum(self.draws))
