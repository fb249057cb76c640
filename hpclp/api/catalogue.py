"""Listing and downloading the papers' networks."""

from collections.abc import Sequence
from typing import Any, Unpack

from hpclp.api.call import Call, running
from hpclp.api.functions import implements
from hpclp.base.errors import InputError
from hpclp.inputs.catalogue import BUILT_IN, Network, how_to_get, networks_named, source_of
from hpclp.jobs.output import table_of
from hpclp.mpi.progress import note, warn
from hpclp.options.studies import DATASETS, DatasetsKeywords
from hpclp.results.result import Result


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
