"""Getting a graph, describing it and finding its communities."""

from collections.abc import Sequence
from typing import Any, Unpack

from hpclp.api.call import Call, about_graph, running
from hpclp.api.functions import implements
from hpclp.api.training import note_details, parameter_values, settings_of, training_of
from hpclp.base.errors import InputError
from hpclp.graph.graph import Graph
from hpclp.indices.index import AUTO
from hpclp.indices.training import Settings, Training
from hpclp.inputs.catalogue import BUILT_IN, Network, how_to_get, networks_named, source_of
from hpclp.jobs.describe import describe, list_communities
from hpclp.jobs.output import table_of
from hpclp.mpi.progress import note, warn
from hpclp.options.jobs import COMMUNITIES, INFO, CommunitiesKeywords, InfoKeywords
from hpclp.options.reading import READ, ReadKeywords
from hpclp.options.studies import DATASETS, DatasetsKeywords
from hpclp.results.result import Result


@implements(READ)
def read(source: Any, **options: Unpack[ReadKeywords]) -> Graph:
    """Reads a graph once, for several jobs.

    `source` is a file, a folder or pattern of part files, a data set's name, a NetworkX or igraph graph, a SciPy sparse
    matrix, a data frame, an (m, 2) array or any iterable of pairs.
    """
    with running(READ, source, options) as call:
        return call.read(source)


@implements(INFO)
def info(graph: Any, **options: Unpack[InfoKeywords]) -> Result:
    """One row: size, degrees, components, clustering, and what the reader dropped or merged."""
    with running(INFO, graph, options) as call:
        graph = call.read(graph)
        call.emit(table_of([describe(Training(graph, Settings(), call.budget(graph)))]))
        return call.finish(about_graph(graph))


@implements(COMMUNITIES)
def communities(graph: Any, **options: Unpack[CommunitiesKeywords]) -> Result:
    """Louvain communities: each `vertex`, its `community`, that community's `centrality`, and whether it is `leader`.

    The result's `modularity` is that of the partition.
    """
    with running(COMMUNITIES, graph, options) as call:
        graph = call.read(graph)
        values = parameter_values(call, graph, sweeps=False)
        power, half_life = values["weight_power"][0], values.get("half_life", [None])[0]
        if AUTO in (power, half_life):
            raise InputError("`communities` has no index by which to choose a value for `auto`. Give a number")
        call.parameters |= {"weight_power": power, "half_life": half_life} if graph.weighted or half_life else {}
        training = training_of(call, graph, settings_of(call)).with_weights(power, half_life)
        list_communities(training, call.emit)
        note_details(call, training)
        return call.finish(about_graph(graph))


@implements(DATASETS)
def datasets(*names: str, **options: Unpack[DatasetsKeywords]) -> Result:
    """The papers' networks, or those named: their counts, credits and home pages, and the `file` of each that is here.

    `download` first fetches those that are missing into the user's cache.
    """
    with running(DATASETS, None, options) as call:
        networks, rows = networks_named(names), []
        with call.ranks.agreed():
            if call.ranks.is_root:
                if call.options["download"]:
                    _download(call, [network for network in networks if not source_of(network)], bool(names))
                rows = [_row(network) for network in networks]
        call.emit(table_of(rows))
        return call.finish({})


def _download(call: Call, missing: Sequence[Network], by_name: bool) -> None:
    """One that fails does not keep the others from being fetched."""
    from hpclp.inputs.download import download

    failures = []
    for network in missing:
        if not network.url and not by_name:
            warn(call.ranks, f"{network.name} has no stable file to download. {how_to_get(network)}.")
            continue
        try:
            download(network, call.ranks.alone, call.limit)
            note(call.ranks, f"Downloaded {network.name}. Please credit {network.credit}.")
        except InputError as error:
            failures.append(str(error))
    if failures:
        raise InputError("\n".join(failures))


def _row(network: Network) -> dict[str, Any]:
    source = source_of(network)
    lacking = "to download" if network.url else "to get by hand"
    row = {name: getattr(network, name) for name in ("name", "papers", "vertices", "edges")}
    row["status"] = "built in" if source == BUILT_IN else "here" if source else lacking
    row |= {name: getattr(network, name) for name in ("description", "credit", "home_page")}
    return row | {"file": "" if source in (None, BUILT_IN) else source}
