"""Writers of whole graphs: the converted form, in the layout of docs/input.md, and edge lists."""

import gzip
import io
import json
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from hpclp import __version__
from hpclp.base.arrays import Array, Columns
from hpclp.base.errors import InputError
from hpclp.graph.graph import Graph
from hpclp.inputs.formats.converted import FORMAT_VERSION
from hpclp.inputs.options import PAIR
from hpclp.jobs.output import WRITTEN_ROWS, rows_per_piece
from hpclp.mpi.memory import Budget
from hpclp.results.files import FileWriter
from hpclp.results.hdf5 import Hdf5Writer, extend_dataset
from hpclp.results.sink import gathered_in_pieces
from hpclp.results.tables import write_delimited

_CHUNK_ROWS = 2**15


class GraphWriter(Hdf5Writer):
    """Each key of the rows is a dataset at the root, and each grows on its own."""

    def write_rows(self, rows: Columns) -> None:
        for name, values in rows.items():
            is_text = values.dtype == object  # numbers get a checksum, or a damaged edge would read as another
            stored = values.astype(h5py.string_dtype()) if is_text else values
            extend_dataset(self._file, name, stored, _CHUNK_ROWS, fletcher32=not is_text)

    def close(self, name: str, read_with: dict[str, Any]) -> None:
        with self.reporting_failure():
            self._file.attrs.update(format_version=FORMAT_VERSION, kind="graph", version=__version__, name=name)
            self._file.attrs["read_with"] = json.dumps(read_with, default=str)
            self._file.close()
        self.publish()


def write_graph(graph: Graph, writer: GraphWriter | None, budget: Budget) -> None:
    """Rank 0 has the writer, and holds one piece at a time. Collective."""
    ranks, step = graph.ranks, min(rows_per_piece(budget, 2), WRITTEN_ROWS)

    def append(name: str, values: Array) -> None:
        with ranks.agreed():
            if writer:
                writer.append({name: values})

    for start in range(0, graph.vertices, step):
        append("names", graph.names.at(np.arange(start, min(start + step, graph.vertices) if writer else start)))
    turned_down = None if graph.turned_down is None else graph.turned_down.own_edges()
    for name, own in {
        "edges": graph.own_edges(),
        "times": graph.own_edge_columns().get("time"),
        "turned_down": turned_down,
    }.items():
        if own is not None:
            for piece in gathered_in_pieces(ranks, own, step):
                append(name, piece)
    with ranks.agreed():
        if writer:
            writer.close(graph.origin.name, graph.origin.read_with)


class _EdgeListWriter(FileWriter):
    """A .csv or .tsv file starts with its header, and any other with a comment."""

    def __init__(self, path: Path, separator: str, comment: str) -> None:
        super().__init__(path)
        self._separator = separator
        self._top = f"# {comment}\n" if separator == " " else f"source{separator}target\n"

    def write_rows(self, rows: Columns) -> None:
        text = io.BytesIO()
        text.write(self._top.encode())
        write_delimited(dict(zip(PAIR, rows["edges"].T, strict=True)), text, self._separator, header=False)
        data, self._top = text.getvalue(), ""
        with self.draft.open("ab") as file:
            file.write(gzip.compress(data, 1, mtime=0) if self.path.suffix.lower() == ".gz" else data)


def open_graph_writer(path: Path, comment: str) -> FileWriter:
    """A writer for rows that hold (m, 2) `edges`, of the kind that the file's name asks for."""
    name = path.name.lower()
    if name.endswith((".h5", ".hdf5")):
        return GraphWriter(path)
    for suffix, separator in {".txt": " ", ".edges": " ", ".csv": ",", ".tsv": "\t"}.items():
        if name.removesuffix(".gz").endswith(suffix):
            return _EdgeListWriter(path, separator, comment)
    raise InputError(f"cannot tell what to write to {path}: end its name in .h5, .txt, .txt.gz, .csv or .tsv")
