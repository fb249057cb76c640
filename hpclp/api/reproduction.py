"""The tables and figures of the two papers, ours beside theirs."""

from collections.abc import Iterable
from pathlib import Path
from typing import Unpack

from hpclp.api.call import Call, about_graph, running
from hpclp.api.functions import implements
from hpclp.api.papers.comparison import compared, published
from hpclp.api.papers.experiments import Experiments, Plan, Row
from hpclp.base.errors import InputError
from hpclp.indices.registry import find_indices
from hpclp.inputs.catalogue import Network, networks_named, source_of
from hpclp.jobs.output import table_of
from hpclp.mpi.progress import warn
from hpclp.options.studies import REPRODUCE, ReproduceKeywords
from hpclp.results.files import make_folder
from hpclp.results.papers import PARTS, Part
from hpclp.results.result import Result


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
        plan = _plan(call)
        sources = _sources(call, chosen, networks_named(call.options["networks"]))
        call.parameters |= {"parts": [part.name for part in chosen], "index": ",".join(indices) or None}

        rows: list[Row] = []
        described = []
        for network, source in sources.items():
            experiments = Experiments(call, network.name, source, plan)
            own_parts = [part for part in chosen if network.name in published(part)]
            _check_counts(call, network, experiments)
            rows += compared(network.name, experiments, own_parts, indices)
            described.append(about_graph(experiments.graph) | {"name": network.name})
        if not rows:
            raise InputError(f"these parts have no figure for --index {','.join(indices)}. Leave the option out")
        order = {part.name: (place, list(published(part))) for place, part in enumerate(chosen)}
        rows.sort(key=lambda row: (order[row["part"]][0], order[row["part"]][1].index(row["network"])))
        call.groups["graphs"] = table_of(described)
        call.emit(table_of(rows))
        return call.finish({})


def _parts_named(names: Iterable[str]) -> list[Part]:
    wanted = [name.strip().lower() for item in names for name in item.split(",")]
    for name in wanted:
        if not any(name in (part.name, part.paper) for part in PARTS.values()):
            raise InputError(f"there is no part {name!r}. Choose from paper1, paper2, {', '.join(PARTS)}")
    return [part for part in PARTS.values() if not wanted or part.name in wanted or part.paper in wanted]


def _plan(call: Call) -> Plan:
    folder = None if call.options["keep"] is None else Path(call.options["keep"]).expanduser()
    plan = Plan(call.options["seed"], call.options["repeats"], call.options["dense_limit"], folder)
    with call.ranks.agreed():
        if plan.folder and call.ranks.is_root:
            make_folder(plan.folder)
    return plan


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


def _check_counts(call: Call, network: Network, experiments: Experiments) -> None:
    graph = experiments.graph
    if (graph.vertices, graph.edges) != (network.vertices, network.edges):
        warn(
            call.ranks,
            f"Your {network.name} has {graph.vertices:,} vertices and {graph.edges:,} edges, and the catalogue's has "
            f"{network.vertices:,} and {network.edges:,}, so its figures may not be comparable.",
        )
