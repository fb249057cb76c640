"""Everything that the model may know of a pair, from one graph.

Only sums, products, quotients and roots are used, which round alike wherever in an array they stand.
"""

from collections.abc import Iterator

import numpy as np

from hpclp.base.arrays import VERTEX, Array, Columns, ratio
from hpclp.engine.vector_blocks import Adjacency, pair_dots, pair_products
from hpclp.graph.components import components
from hpclp.graph.halo import Halo, halo_of
from hpclp.graph.rows import Lists
from hpclp.indices.index import INDICES, Scorer, scorers_for, variants_of
from hpclp.indices.stack.embeddings import SKETCH_STEPS, diffusion_sketches, leading_spectrum
from hpclp.indices.stack.vertices import neighbours_communities, shares_in, vertex_features
from hpclp.indices.stack.walks import WALK_NAMES, Walks
from hpclp.indices.training import Training

_INDICES = "cn,aa,ra,salton,jaccard,hpi,ra-w,ecn,pa,l3,lp"
_PARAMETERS = {"delta": (1.0, 4.0), "epsilon": (1.0,)}
_BATCH, _BYTES_PER_PAIR = 2**18, 1500


def scorers_of(training: Training, names: str, parameters: dict[str, tuple[float, ...]]) -> list[Scorer]:
    return scorers_for(training, variants_of([INDICES[name] for name in names.split(",")], parameters, training.graph))


class Features:
    """Collective. `walk_steps` is 0 on a graph that is too large for exact walks."""

    def __init__(self, training: Training, walk_steps: int) -> None:
        graph, seed = training.graph, training.settings.seed
        self.training, self._scorers = training, scorers_of(training, _INDICES, _PARAMETERS)
        self._communities = neighbours_communities(training)
        with graph.ranks.phase("algebra"):
            adjacency, self._component = Adjacency(graph), components(graph)
            per_vertex = vertex_features(training, adjacency, self._component)
            self._spectrum = leading_spectrum(graph, adjacency, seed)
            self._sketches = diffusion_sketches(graph, adjacency, seed)
            self._walks = Walks(graph, walk_steps) if walk_steps else None
            loops = np.repeat(np.arange(graph.rows.height, dtype=VERTEX), 2).reshape(-1, 2)
            for steps, sketch in zip(SKETCH_STEPS, self._sketches, strict=True):
                length = np.sqrt(pair_dots(sketch, loops))
                sketch *= ratio(1, length).astype(np.float32)[:, None]
                per_vertex[f"confinement over {steps} steps"] = length
            per_vertex["spectral weight"] = pair_dots(self._spectrum.vectors, loops)
            self._vertex_names = list(per_vertex)
            self._per_vertex = np.stack(list(per_vertex.values()), axis=1, dtype=np.float32)

    def in_batches(self, pairs: Array) -> Iterator[Columns]:
        """A column per feature for this rank's (m, 2) array of pairs, the same in either direction. Collective."""
        size = min(self.training.budget.spare // 2 // _BYTES_PER_PAIR + 1, _BATCH)
        for start in range(0, max(self.training.graph.ranks.max(len(pairs)), 1), size):
            yield self._of(pairs[start : start + size].astype(VERTEX, copy=False))

    def _of(self, pairs: Array) -> Columns:
        graph, pairs = self.training.graph, np.sort(pairs, axis=1)
        columns = {}
        for scorer in self._scorers:
            for variant, scores in zip(scorer.variants, scorer.score_pairs(pairs), strict=True):
                columns[variant.index.name + "".join(f" at {value:g}" for value in variant.arguments)] = scores
        with graph.ranks.phase("algebra"):
            halo = halo_of(graph.partition, pairs.reshape(-1), may_be_complete=graph.ranks.nodes == 1)
            slots = halo.slots(pairs.reshape(-1)).reshape(-1, 2)
            columns |= self._of_ends(halo, pairs, slots) | self._of_embeddings(halo, slots)
            columns["same component"] = np.equal(*self._component[pairs.T])
            columns["l3 per pa"] = ratio(columns["l3"], np.sqrt(columns["pa"]))
            columns["lp per pa"] = ratio(columns["lp at 1"] - columns["cn"], columns["pa"])
            if self._walks:
                columns |= self._of_walks(self._walks, pairs, columns["pa"])
            return {name: column.astype(np.float32, copy=False) for name, column in columns.items()}

    def _of_ends(self, halo: Halo, pairs: Array, slots: Array) -> Columns:
        values, communities = halo.values(self._per_vertex), halo.lists(Lists(self._communities)).rows
        swapped = (values[slots[:, 0], 0] > values[slots[:, 1], 0])[:, None]
        slots, labels = (
            np.where(swapped, ends[:, ::-1], ends).T for ends in (slots, self.training.find_communities()[pairs])
        )
        columns = {"same community": labels[0] == labels[1]}
        for end, ends, others in zip(("smaller end", "larger end"), slots, labels[::-1].copy(), strict=True):
            columns |= {f"{end}: {name}": row for name, row in zip(self._vertex_names, values[ends].T, strict=True)}
            columns[f"{end}: share in other's community"] = shares_in(communities, ends, others)
        return columns

    def _of_embeddings(self, halo: Halo, slots: Array) -> Columns:
        filters = self._spectrum.filters()
        rebuilt = pair_products(halo.values(self._spectrum.vectors), slots, np.stack(list(filters.values())))
        columns = dict(zip(filters, rebuilt, strict=True))
        for steps, sketch in zip(SKETCH_STEPS, self._sketches, strict=True):
            columns[f"diffusion over {steps} steps"] = pair_dots(halo.values(sketch), slots)
        return columns

    @staticmethod
    def _of_walks(walks: Walks, pairs: Array, degree_product: Array) -> Columns:
        between, to_first, to_second = walks.between(pairs)
        columns = dict(zip(WALK_NAMES, between, strict=True))
        for column in (-2, -1):
            name, one, other = WALK_NAMES[column], to_first[column], to_second[column]
            columns[f"{name} times pa"] = between[column] * degree_product
            columns[f"{name} over returns"] = ratio(between[column], np.sqrt(one * other))
            columns[f"{name} distance"] = one + other - 2 * between[column]
        return columns
