"""The tables and figures of the two papers, ours beside theirs."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Unpack

import numpy as np

from hpclp.api.call import Call, about_graph, graph_table, running
from hpclp.api.evaluation import evaluate
from hpclp.api.functions import implements
from hpclp.api.graphs import communities, read
from hpclp.base.errors import InputError
from hpclp.graph.graph import Graph
from hpclp.indices.registry import find_indices
from hpclp.indices.training import Settings, Training
from hpclp.inputs.catalogue import Network, networks_named, source_of
from hpclp.jobs.describe import topology
from hpclp.jobs.output import table_of
from hpclp.mpi.communicator import Ranks
from hpclp.mpi.progress import note, warn
from hpclp.options.studies import REPRODUCE, ReproduceKeywords
from hpclp.papers.experiments import published, reproduced_rows
from hpclp.papers.tables import PARTS, Part, Row
from hpclp.results.result import Result

_TIMED_LOUVAIN_RUNS = 3


@implements(REPRODUCE)
def reproduce(*parts: str, **options: Unpack[ReproduceKeywords]) -> Result:
    """A row per part, network and quantity, with `ours`, the `published` figure and their `difference`.

    `parts` are such as `paper1-table5`, `paper2-figure2` or `paper1`, and all by default. The networks that are not at
    hand are listed in the result's `missing`. The column `leaked` is paper 1's protocol, whose communities have seen
    the probe. docs/reproduction.md has the protocols and the findings.
    """
    with running(REPRODUCE, None, options) as call:
        chosen, index = _parts_named(parts), call.options["index"]
        indices = [] if index is None else [found.name for found in find_indices(index)]
        sources = _sources(call, chosen, networks_named(call.options["networks"]))
        call.parameters |= {"parts": [part.name for part in chosen], "index": ",".join(indices) or None}

        rows: list[Row] = []
        described = []
        for network, source in sources.items():
            jobs = _Jobs(call, network.name, source)
            own_parts = [part for part in chosen if network.name in published(part)]
            _check_counts(call, network, jobs.graph)
            rows += reproduced_rows(jobs, own_parts, indices)
            described.append(about_graph(jobs.graph) | {"name": network.name})
        if not rows:
            raise InputError(f"these parts have no figure for --index {','.join(indices)}. Leave the option out")
        order = {part.name: (place, list(published(part))) for place, part in enumerate(chosen)}
        rows.sort(key=lambda row: (order[row["part"]][0], order[row["part"]][1].index(row["network"])))
        call.groups["graphs"] = graph_table(described)
        call.emit(table_of(rows))
        return call.finish({})


class _Jobs:
    """Runs the public jobs for the experiments on one network. See `NetworkJobs` for the methods."""

    def __init__(self, call: Call, name: str, source: str) -> None:
        """Reads the network. Collective."""
        self.name, self.repeats, self.dense_limit = name, call.options["repeats"], call.options["dense_limit"]
        self._call, self._source = call, source
        self._options = {"seed": call.options["seed"], "memory": call.options["memory"]}
        self.graph = self._read(call.ranks)

    def topology(self) -> dict[str, float]:
        return topology(Training(self.graph, Settings(self._options["seed"]), self._call.budget(self.graph)))

    def louvain_seconds(self) -> tuple[float, float]:
        def best(graph: Graph) -> float:
            # The first run also loads the kernels. A copy of the graph keeps no communities from the run before.
            runs = (communities(replace(graph), pivots=1, **self._options) for _ in range(_TIMED_LOUVAIN_RUNS))
            return min(run.seconds["louvain"] for run in runs)

        ranks = self._call.ranks
        serial = parallel = best(self.graph)
        with ranks.agreed():
            if ranks.is_root and ranks.size > 1:
                serial = best(self._read(ranks.alone))
        return ranks.broadcast((serial, parallel))

    def evaluate(self, options: Row, leaked: bool) -> list[Row]:
        ranks, options, names = self._call.ranks, options | self._options, options["index"]
        note(ranks, f"{self.name}: {', '.join(names[:4])}{' and more' * (len(names) > 4)}{', leaked' * leaked}")
        if leaked:
            whole = communities(self.graph, pivots=1, **self._options)
            options["communities"] = np.column_stack([whole["vertex"], whole["community"]])
        name = f"{self.name} (leaked communities)" if leaked else self.name
        study = evaluate({name: self.graph}, keep=self._call.options["keep"], **options)
        return ranks.broadcast(study.rows())

    def _read(self, ranks: Ranks) -> Graph:
        # Given a communicator, `read` makes ranks of its own, so the jobs do not restart the clock of the whole call.
        # The papers take every network as a plain graph, whatever directions or sides its file may declare.
        return read(self._source, directed=False, two_mode=False, comm=ranks.comm, memory=self._options["memory"])


def _parts_named(names: Iterable[str]) -> list[Part]:
    wanted = [name.strip().lower() for item in names for name in item.split(",")]
    for name in wanted:
        if not any(name in (part.name, part.paper) for part in PARTS.values()):
            raise InputError(f"there is no part {name!r}. Choose from paper1, paper2, {', '.join(PARTS)}")
    return [part for part in PARTS.values() if not wanted or part.name in wanted or part.paper in wanted]


def _sources(call: Call, parts: list[Part], networks: list[Network]) -> dict[Network, str]:
    """The networks of these parts that are at hand, smallest first. The others are named."""
    used = [network for network in networks if any(network.name in published(part) for part in parts)]
    if not used:
        others = dict.fromkeys(name for part in parts for name in published(part))
        raise InputError(f"these parts use none of those networks. Choose from {', '.join(others)}")
    sources = call.ranks.broadcast({network: source_of(network) for network in used})
    call.facts["missing"] = missing = [network.name for network in used if not sources[network]]
    advice = f"{', '.join(missing)}. `hpclp datasets --download` fetches them or says how to"
    if len(missing) == len(used):
        raise InputError(f"none of the networks is at hand: {advice}")
    if missing:
        warn(call.ranks, f"Not at hand, and left out: {advice}.")
    return {network: source for network in sorted(used, key=lambda one: one.vertices) if (source := sources[network])}


def _check_counts(call: Call, network: Network, graph: Graph) -> None:
    if (graph.vertices, graph.edges) != (network.vertices, network.edges):
        warn(
            call.ranks,
            f"Your {network.name} has {graph.vertices:,} vertices and {graph.edges:,} edges, and the catalogue's has "
            f"{network.vertices:,} and {network.edges:,}, so its figures may not be comparable.",
        )
