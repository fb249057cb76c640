"""The experiments of the papers on one network. Every method is collective, and answers on every rank."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from hpclp import __version__
from hpclp.api.call import Call
from hpclp.api.evaluation import evaluate
from hpclp.api.graphs import communities, read
from hpclp.graph.graph import Graph
from hpclp.indices.registry import find_indices
from hpclp.indices.training import Settings, Training
from hpclp.jobs.topology import topology
from hpclp.mpi.progress import note

Row = dict[str, Any]

_PROTOCOLS: dict[str, Row] = {
    "paper1": {"folds": 10, "alpha": "0:1:0.1"},
    "paper2": {"holdout": 0.1, "delta": "0:8:1", "epsilon": "0.001,0.01"},
}
_TOP = {"paper1": "mean", "paper2": 100}
_REPEATS = {"paper1": 1, "paper2": 20}
# How many times --dense-limit each takes at full splits. Ten eigenproblems cost about as much as 3³ inverses.
_DENSE = {"spm": 1, "katz": 3, "act": 3, "cosplus": 3, "dicn": 3}
_TIMED_RUNS = 3


@dataclass(frozen=True)
class Plan:
    seed: int
    repeats: int | None
    """None for each paper's own number."""
    dense_limit: int | None
    folder: Path | None
    """Where each evaluation is kept, and looked for before it is run."""


class Experiments:
    def __init__(self, call: Call, name: str, source: str, plan: Plan) -> None:
        self._call, self._name, self._source, self._plan = call, name, source, plan
        self._memory = call.options.get("memory")

    @cached_property
    def graph(self) -> Graph:
        # On a communicator of its own, so that the jobs do not restart the clock of the whole call.
        return read(self._source, comm=self._call.ranks.comm, memory=self._memory)

    @cached_property
    def topology(self) -> dict[str, float]:
        return topology(Training(self.graph, Settings(self._plan.seed), self._call.budget(self.graph)))

    def louvain_seconds(self) -> tuple[float, float]:
        """On one rank and on all, each the best of a few runs, since the first also loads the kernels."""

        def best(graph: Graph) -> float:
            runs = (communities(graph, pivots=1, **self._keywords()) for _ in range(_TIMED_RUNS))
            return min(run.seconds["louvain"] for run in runs)

        ranks = self._call.ranks
        serial = parallel = best(self.graph)
        with ranks.agreed():
            if ranks.is_root and ranks.size > 1:
                serial = best(read(self._source, comm=ranks.alone.comm, memory=self._memory))
        return ranks.broadcast((serial, parallel))

    def figures(self, paper: str, names: Sequence[str], ranked: set[str], leaked: bool = False) -> Iterator[Row]:
        """The rows of `evaluate` under the paper's protocol, with the number of `splits` behind each.

        Precision and recall cost more passes, so only the families of the `ranked` indices get them.
        """
        families: dict[object, list[str]] = {}
        for index in find_indices(names) if names else ():
            families.setdefault(index.name if index.name in _DENSE else index.family, []).append(index.name)
        for members in families.values():
            top = _TOP[paper] if ranked.intersection(members) else 0
            protocol: Row = _PROTOCOLS[paper] | {"repeats": self._plan.repeats or _REPEATS[paper], "top": top}
            splits, remark = protocol["repeats"] * protocol.get("folds", 1), ""
            if (affordable := self._affordable(members[0], splits)) < splits:
                protocol |= {"folds": None, "holdout": 0.1, "repeats": affordable}
                splits, remark = affordable, f"{affordable} of the {splits} splits, by --dense-limit"
            for row in self._evaluated(f"{paper}-{members[0]}", protocol | {"index": members}, leaked):
                yield row | {"splits": 0 if row.get("note") else splits, "note": row.get("note") or remark}

    def _affordable(self, index: str, splits: int) -> int:
        if self._plan.dense_limit is None or index not in _DENSE:
            return splits
        return max(round(splits * (_DENSE[index] * self._plan.dense_limit / self.graph.vertices) ** 3), 1)

    def _evaluated(self, label: str, protocol: Row, leaked: bool) -> list[Row]:
        from hpclp.results.hdf5 import load

        ranks, keywords = self._call.ranks, protocol | self._keywords()
        file = self._file(f"{label}{'-leaked' * leaked}", protocol)
        with ranks.agreed():
            rows = load(file).rows() if ranks.is_root and file and file.exists() else []
        # What an earlier run had no memory for is tried again.
        if (rows := ranks.broadcast(rows)) and not any(row.get("note") for row in rows):
            return rows
        names = protocol["index"]
        note(ranks, f"{self._name}: {', '.join(names[:4])}{' and more' * (len(names) > 4)}{', leaked' * leaked}")
        if leaked:
            whole = communities(self.graph, pivots=1, **self._keywords())
            keywords["communities"] = np.column_stack([whole["vertex"], whole["community"]])
        name = f"{self._name} (leaked communities)" if leaked else self._name
        return ranks.broadcast(evaluate({name: self.graph}, output=file, resume=bool(file), **keywords).rows())

    def _file(self, label: str, protocol: Row) -> Path | None:
        """Named after everything that its figures depend on."""
        digest = hashlib.sha256(
            repr((__version__, self.graph.fingerprint, self._plan.seed, protocol)).encode()
        ).hexdigest()
        return self._plan.folder / f"{self._name}-{label}-{digest[:12]}.h5" if self._plan.folder else None

    def _keywords(self) -> Row:
        return {"seed": self._plan.seed, "memory": self._memory}
