"""A model that outlives its graph. It knows the kind of graph that it suits, and which edges it has seen."""

import hashlib
import zlib
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from hpclp.base.arrays import VERTEX, Array, Columns
from hpclp.base.errors import InputError, listing
from hpclp.base.hashing import hashes, salt_for
from hpclp.graph.attributes import Attributes
from hpclp.graph.graph import Graph
from hpclp.indices.stack.model import Model

# It rises whenever a feature is added or changes its meaning, since older networks would then give wrong scores.
FEATURES_VERSION = 2
# Of a larger graph, a model remembers a sample of this many edges.
_REMEMBERED_EDGES = 2**20
# Unrelated graphs whose vertices are numbered share some edges by chance, about as many as their density says.
_SHARE_OF_ONE_NETWORK = 0.2
_KINDS = {"directed": "--directed", "two-mode": "--two-mode", "weighted": "--weight", "timed": "--time"}


@dataclass(frozen=True, eq=False)
class Fitted:
    models: list[Model]
    """If the first uses exact walks, the second does without, for graphs that are too large for them."""
    kinds: list[str]
    """Those that its graph had: directed, two-mode, weighted and timed."""
    attributes: dict[str, str]
    """The kind of each column."""
    seen: Array
    """The sorted hashes of its graph's edges by name: all of them, or the smallest."""
    density: float

    @classmethod
    def of(cls, models: list[Model], graph: Graph, attributes: Attributes | None) -> "Fitted":
        """Collective."""
        seen = np.sort(_hashes_by_name(graph))
        if graph.edges > _REMEMBERED_EDGES:
            seen = seen[seen <= np.uint64(graph.ranks.kth_smallest(seen, _REMEMBERED_EDGES))]
        columns, density = attributes.kinds if attributes else {}, graph.edges / max(graph.space.size, 1)
        return cls(models, _kinds_of(graph), columns, np.sort(graph.ranks.concatenate(seen)), density)

    def tables(self) -> dict[str, Columns]:
        """All of it as plain arrays, for a file."""
        tables = {
            "model": {"features_version": np.array([FEATURES_VERSION]), "density": np.array([self.density])},
            "model_kinds": {"kind": np.array(self.kinds, object)},
            "model_attributes": {
                "column": np.array(list(self.attributes), object),
                "kind": np.array(list(self.attributes.values()), object),
            },
            "model_edges": {"hash": self.seen},
        }
        for number, model in enumerate(self.models, 1):
            tables |= {f"model_{number}_{name}": table for name, table in model.tables().items()}
        return tables

    @classmethod
    def from_tables(cls, tables: Mapping[str, Columns]) -> "Fitted":
        """Raises KeyError, IndexError or ValueError if they are not those of a model of this version."""
        if tables["model"]["features_version"][0] != FEATURES_VERSION:
            raise ValueError("the features have changed")
        models: list[Model] = []
        while not models or models[-1].walk_steps:
            prefix = f"model_{len(models) + 1}_"
            models.append(Model.from_tables({name.removeprefix(prefix): table for name, table in tables.items()}))
        attributes = dict(zip(tables["model_attributes"]["column"], tables["model_attributes"]["kind"], strict=True))
        kinds, density = tables["model_kinds"]["kind"].tolist(), float(tables["model"]["density"][0])
        return cls(models, kinds, attributes, tables["model_edges"]["hash"], density)

    def fingerprint(self) -> str:
        digest = hashlib.sha256()
        for table in (table for model in self.models for table in model.tables().values()):
            for values in table.values():
                digest.update(repr(values.tolist()).encode() if values.dtype == object else values.tobytes())
        return digest.hexdigest()

    def refuse_other_kind(self, graph: Graph, attributes: Attributes | None) -> None:
        if (kinds := _kinds_of(graph)) != self.kinds:
            options = ", ".join(option for kind, option in _KINDS.items() if (kind in kinds) != (kind in self.kinds))
            raise InputError(
                f"--model was fitted on a {' and '.join(self.kinds) or 'plain'} graph, and {graph.origin.name} was "
                f"read as a {' and '.join(kinds) or 'plain'} one. Read both alike as to {options}, or fit another model"
            )
        if (given := attributes.kinds if attributes else {}) != self.attributes:
            fitted, here = (
                listing([f"{name} ({kind})" for name, kind in one.items() if other.get(name) != kind]) or "none"
                for one, other in ((self.attributes, given), (given, self.attributes))
            )
            raise InputError(
                f"--model was fitted with other attributes. Only the model has: {fitted}. Only this run has: {here}. "
                "Give --attributes the same columns, or fit another model"
            )

    def refuse_seen_probe(self, train: Graph, probe: Graph) -> None:
        """Collective. The names of another network may be the same by chance, and its edges then do not count."""
        largest = self.seen[-1] if len(self.seen) >= _REMEMBERED_EDGES else np.iinfo(np.uint64).max
        counts = [
            [np.isin(own, self.seen).sum(), (own <= largest).sum()] for own in map(_hashes_by_name, (train, probe))
        ]
        (in_train, of_train), (in_probe, of_probe) = train.ranks.sum(np.array(counts)).tolist()
        by_chance = min(self.density, (train.edges + probe.edges) / train.space.size)
        least = (_SHARE_OF_ONE_NETWORK + (1 - _SHARE_OF_ONE_NETWORK) * by_chance) * min(
            len(self.seen), of_train + of_probe
        )
        if in_probe and (in_train + in_probe >= least or in_probe == of_probe):
            raise InputError(
                f"--model was fitted on a graph that has {in_probe / of_probe:.0%} of the hidden edges, so its figures "
                "would be too good. Fit it on the training graph alone, and give the others as --probe. Or leave out "
                "--model, and each split gets its own"
            )


def _kinds_of(graph: Graph) -> list[str]:
    has = (graph.directed, graph.space.left, graph.weighted, graph.timed)
    return [kind for kind, is_so in zip(_KINDS, has, strict=True) if is_so]


def _hashes_by_name(graph: Graph) -> Array:
    """Of the own edges. They stay the same in a graph with other vertices."""
    names = graph.names.at(np.arange(graph.vertices)).tolist()
    ends = np.fromiter(map(zlib.crc32, map(str.encode, map(ascii, map(str, names)))), VERTEX)[graph.own_edges()]
    first, second = (np.sort(ends, axis=1) if graph.space.is_unordered else ends).T.astype(np.uint64)
    return hashes(first << np.uint64(32) | second, salt_for("edges of a model"))
