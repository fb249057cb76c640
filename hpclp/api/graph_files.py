"""Writing graphs: converting one for fast reading, and generating one."""

import contextlib
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from hpclp.api.call import Call, about_graph, running
from hpclp.api.functions import implements
from hpclp.base.arrays import MOST_VERTICES
from hpclp.base.errors import InputError
from hpclp.graph.names import ObjectNames
from hpclp.inputs.paths import unpacked_name
from hpclp.inputs.synthetic import HIGHEST_DEGREE, Recipe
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
    """Writes a graph as an .h5 file that the ranks read in slices, with its names, isolated vertices and times."""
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
        vertices = call.options["vertices"]
        if vertices > MOST_VERTICES:
            raise InputError(f"--vertices can be at most {MOST_VERTICES:,}")
        degree = real_number(2, min(HIGHEST_DEGREE, vertices / 2))("--degree", call.options["degree"])
        recipe = Recipe(vertices, degree, call.options["mixing"], call.options["seed"])
        call.parameters |= vars(recipe)
        path = Path(file).expanduser()
        comment = "Synthetic: hpclp generate" + "".join(f" --{name} {value}" for name, value in vars(recipe).items())
        with call.ranks.agreed():
            writer = cleanup.enter_context(open_graph_writer(path, comment)) if call.ranks.is_root else None
        name = unpacked_name(path).stem
        edges = _write_blocks(call, recipe, writer, name)
        return _finish(call, file, {"name": name, "vertices": vertices, "edges": edges})


def _write_blocks(call: Call, recipe: Recipe, writer: FileWriter | None, name: str) -> int:
    """In each round every rank makes a block, and rank 0 takes them one at a time. Returns the number of edges."""
    ranks, edges = call.ranks, 0
    with Progress(ranks, "Generating", recipe.blocks) as progress:
        for first in range(0, recipe.blocks, ranks.size):
            with ranks.phase("read"):  # the phase in which edges arrive
                own = recipe.edges_of(first + ranks.rank)
            for maker in range(min(ranks.size, recipe.blocks - first)):
                with ranks.phase("write"):
                    block = ranks.gather(own if maker == ranks.rank else own[:0])
                    with ranks.agreed():
                        if writer:
                            writer.append({"edges": block})
                edges += len(block)
                progress.advance()
    with ranks.phase("write"), ranks.agreed():
        if isinstance(writer, GraphWriter):
            for start in range(0, recipe.vertices, _NAMES_PER_PIECE):
                writer.append({"names": np.arange(start, min(start + _NAMES_PER_PIECE, recipe.vertices))})
            writer.close(name, {})
        elif writer:
            writer.publish()
    return ranks.broadcast(edges)


def _finish(call: Call, file: File, about: dict[str, Any]) -> Result:
    call.emit(table_of([{"file": str(file), "vertices": about["vertices"], "edges": about["edges"]}]))
    return call.finish(about)
