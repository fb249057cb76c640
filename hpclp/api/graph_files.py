"""Writing graphs: converting one for fast reading, and generating one."""

import contextlib
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from hpclp.api.call import Call, about_graph, running
from hpclp.api.functions import implements
from hpclp.base.arrays import MOST_VERTICES
from hpclp.base.errors import InputError
from hpclp.graph.names import ObjectNames
from hpclp.graph.origin import Origin
from hpclp.graph.pairs import PairSpace
from hpclp.inputs.paths import unpacked_name
from hpclp.inputs.synthetic import HIGHEST_DEGREE, SyntheticGraph
from hpclp.jobs.output import table_of
from hpclp.mpi.progress import Progress
from hpclp.options.declaration import File, real_number
from hpclp.options.reading import CONVERT, GENERATE, ConvertKeywords, GenerateKeywords
from hpclp.results.files import FileWriter
from hpclp.results.graph_file import GraphWriter, open_graph_writer, write_graph
from hpclp.results.result import Result

_NAMES_PER_PIECE = 2**20


@implements(CONVERT)
def convert(graph: Any, file: File, **options: Unpack[ConvertKeywords]) -> Result:
    """Writes a graph as an .h5 file that the ranks read in slices, with its kind, names, weights and times."""
    with running(CONVERT, graph, options) as call, contextlib.ExitStack() as cleanup:
        if Path(file).suffix.lower() not in (".h5", ".hdf5"):
            raise InputError(f"a converted graph is an HDF5 file, so end the name {file} in .h5")
        with call.ranks.agreed():
            writer = cleanup.enter_context(GraphWriter(Path(file).expanduser())) if call.ranks.is_root else None
        graph = call.read(graph)
        if isinstance(graph.names, ObjectNames):
            raise InputError("a converted graph's names are all integers or all text. Relabel the vertices first")
        with call.ranks.phase("write"):
            write_graph(graph, writer, call.budget(graph))
        return _finish(call, file, about_graph(graph))


@implements(GENERATE)
def generate(file: File, **options: Unpack[GenerateKeywords]) -> Result:
    """Writes a synthetic graph with communities, hubs and triangles, the same on any number of ranks.

    `file` is a converted graph (.h5) or an edge list.
    """
    with running(GENERATE, None, options) as call, contextlib.ExitStack() as cleanup:
        graph = _synthetic_graph(call.options)
        call.parameters |= vars(graph)
        path = Path(file).expanduser()
        with call.ranks.agreed():
            writer = cleanup.enter_context(open_graph_writer(path, _comments(graph))) if call.ranks.is_root else None
        name = unpacked_name(path).stem
        edges = _write_blocks(call, graph, writer, name)
        kind = {
            "directed": graph.directed,
            "weighted": graph.weighted,
            "sides": [graph.left] * 2 if graph.left else None,
        }
        return _finish(call, file, {"name": name, "vertices": graph.vertices, "edges": edges} | kind)


def _synthetic_graph(options: Mapping[str, Any]) -> SyntheticGraph:
    graph = SyntheticGraph(**{field.name: options[field.name] for field in fields(SyntheticGraph)})
    if graph.vertices > MOST_VERTICES:
        raise InputError(f"--vertices can be at most {MOST_VERTICES:,}")
    if graph.two_mode and graph.directed:
        raise InputError("a two-mode graph has no directions. Give --two-mode or --directed, not both")
    if graph.two_mode and (graph.vertices % 2 or graph.vertices < 10):
        raise InputError("the two sides are of one size, so --two-mode needs an even number of --vertices, from 10")
    real_number(2, min(HIGHEST_DEGREE, graph.arrivals / 2))("--degree", graph.degree)
    return graph


def _comments(graph: SyntheticGraph) -> str:
    """The top of an edge list: the kind of graph as KONECT declares it, and the command that makes it again."""
    options = [
        f"--{name.replace('_', '-')}" + ("" if value is True else f" {value}")
        for name, value in vars(graph).items()
        if value is not False
    ]
    return (
        "% bip\n" * graph.two_mode + "% asym\n" * graph.directed + f"# Synthetic: hpclp generate {' '.join(options)}\n"
    )


def _write_blocks(call: Call, graph: SyntheticGraph, writer: FileWriter | None, name: str) -> int:
    """In each round every rank makes a block, and rank 0 takes them one at a time. Returns the number of edges."""
    ranks, edges = call.ranks, 0
    with Progress(ranks, "Generating", graph.blocks) as progress:
        for first in range(0, graph.blocks, ranks.size):
            with ranks.phase("read"):  # the phase in which edges arrive
                own = graph.rows_of(first + ranks.rank)
            for maker in range(min(ranks.size, graph.blocks - first)):
                with ranks.phase("write"):
                    block = {key: ranks.gather(rows if maker == ranks.rank else rows[:0]) for key, rows in own.items()}
                    with ranks.agreed():
                        if writer:
                            writer.append(block)
                edges += len(block["edges"])
                progress.advance()
    with ranks.phase("write"), ranks.agreed():
        if isinstance(writer, GraphWriter):
            for start in range(0, graph.vertices, _NAMES_PER_PIECE):
                writer.append({"names": np.arange(start, min(start + _NAMES_PER_PIECE, graph.vertices))})
            read_with = {"weight": "weight"} if graph.weighted else {}
            origin = Origin(name, read_with={**read_with, **({"time": "time"} if graph.timed else {})})
            writer.close(origin, PairSpace(graph.vertices, graph.directed, graph.left))
        elif writer:
            writer.publish()
    return ranks.broadcast(edges)


def _finish(call: Call, file: File, about: dict[str, Any]) -> Result:
    call.emit(table_of([{"file": str(file), "vertices": about["vertices"], "edges": about["edges"]}]))
    return call.finish(about)
