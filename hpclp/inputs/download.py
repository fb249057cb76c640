"""Fetches a network of the catalogue, and keeps it as a clean edge list if it has the catalogue's counts."""

import gzip
import shutil
import tarfile
import tempfile
from pathlib import Path, PurePosixPath

from hpclp.base.arrays import distinct
from hpclp.base.errors import InputError
from hpclp.graph.components import components
from hpclp.graph.graph import Graph
from hpclp.inputs.catalogue import SUFFIX, Network, cache_folder, how_to_get
from hpclp.inputs.load import read_graph
from hpclp.inputs.options import ReadOptions
from hpclp.mpi.communicator import Ranks

_TIMEOUT_SECONDS = 60  # without a byte from the server


def download(network: Network, alone: Ranks, limit: int) -> None:
    """`alone` is a world of one rank. The file appears in the cache whole and checked, or not at all."""
    if not network.url:
        raise InputError(f"{network.name} has no stable file to download. {how_to_get(network)}")
    cache = cache_folder()
    try:
        cache.mkdir(parents=True, exist_ok=True)
        # Beside the cache and not in it, where an unchecked file would be found by its name.
        with tempfile.TemporaryDirectory(dir=cache.parent) as scratch:
            graph = read_graph(
                _fetched(network, Path(scratch)), alone, ReadOptions(two_mode=False, directed=False), limit
            )
            draft = Path(scratch, "checked")
            _write_checked(network, graph, draft)
            shutil.move(draft, cache / f"{network.name}{SUFFIX}")
    except (OSError, EOFError, KeyError, tarfile.TarError, InputError) as error:
        raise InputError(
            f"cannot download {network.name} from {network.url}: {error}. Nothing was kept. Try again, or get it from "
            f"{network.home_page} and save it as a gzipped edge list, {cache / network.name}{SUFFIX}"
        ) from error


def _fetched(network: Network, folder: Path) -> Path:
    import pooch

    file = folder / PurePosixPath(network.url).name
    pooch.HTTPDownloader(timeout=_TIMEOUT_SECONDS)(network.url, str(file), None)
    if not network.member:
        return file
    # Only the member's bytes are copied, so no path or link in the archive is followed.
    unpacked = folder / "member" / PurePosixPath(network.member).name
    unpacked.parent.mkdir()
    with tarfile.open(file) as archive, unpacked.open("wb") as copy:
        if (member := archive.extractfile(network.member)) is None:
            raise InputError(f"{network.member} in the archive is no file")
        shutil.copyfileobj(member, copy)
    return unpacked


def _write_checked(network: Network, graph: Graph, path: Path) -> None:
    import polars as pl

    edges = graph.own_edges()
    if network.name.endswith("-lcc"):
        edges = edges[components(graph)[edges[:, 0]] == 0]
    vertices = len(distinct(edges.ravel()))
    if (vertices, len(edges)) != (network.vertices, network.edges):
        raise InputError(
            f"it holds {vertices:,} vertices and {len(edges):,} edges, but {network.name} has "
            f"{network.vertices:,} and {network.edges:,}"
        )
    text = pl.DataFrame([graph.names.at(ends) for ends in edges.T], orient="col").write_csv(
        separator=" ", include_header=False
    )
    path.write_bytes(gzip.compress(text.encode(), 6))
