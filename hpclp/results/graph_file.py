"""Writers of whole graphs: the converted form, in the layout of docs/input.md, and edge lists."""

import gzip
import io
import json
from pathlib import Path

import h5py
import numpy as np

from hpclp import __version__
from hpclp.base.arrays import Array, Columns
from hpclp.base.errors import InputError
from hpclp.graph.graph import Graph
from hpclp.graph.origin import Origin
from hpclp.graph.pairs import PairSpace
from hpclp.inputs.converted import DATASETS, FORMAT_VERSION
from hpclp.inputs.options import PAIR
from hpclp.jobs.output import WRITTEN_ROWS, rows_per_piece
from hpclp.mpi.memory import Budget
from hpclp.results.files import FileWriter
from hpclp.results.hdf5 import Hdf5Writer, extend_dataset
from hpclp.results.sink import gathered_in_pieces
from hpclp.results.tables import encodable, write_delimited

_CHUNK_ROWS = 2**15


class GraphWriter(Hdf5Writer):
    """Each key of the rows has a dataset at the root, and each grows on its own."""

    def write_rows(self, rows: Columns) -> None:
        for name, values in rows.items():
            is_text = values.dtype == object  # Numbers get a checksum, or a damaged edge would read as another.
            if is_text and "\0" in "".join(values):
                raise InputError("a name holds a NUL, which a converted graph cannot store. Rename that vertex")
            stored = values.astype(h5py.string_dtype()) if is_text else values
            extend_dataset(self._file, DATASETS.get(name, name), stored, _CHUNK_ROWS, fletcher32=not is_text)

    def close(self, origin: Origin, space: PairSpace) -> None:
        with self.reporting_failure():
            self._file.attrs.update(
                format_version=FORMAT_VERSION,
                kind="graph",
                version=__version__,
                name=encodable(origin.name),
                directed=space.directed,
                left=space.left,
                has_dates=origin.has_dates,
                titles=json.dumps(origin.titles),
                read_with=json.dumps(origin.read_with, default=str),
            )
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
    # A graph with times keeps every row, since a split by time or a decay tells the repeats of an edge apart.
    rows = graph.records or graph
    datasets = {"edges": rows.own_edges(), **rows.own_edge_columns()}
    if graph.turned_down is not None:
        datasets["turned_down"] = graph.turned_down.own_edges()
    for name, own in datasets.items():
        for piece in gathered_in_pieces(ranks, own, step):
            append(name, piece)
    with ranks.agreed():
        if writer:
            writer.close(graph.origin, graph.space)


class _EdgeListWriter(FileWriter):
    """A .csv or .tsv file starts with its header. Any other has its comments, and then the header as one more."""

    def __init__(self, path: Path, separator: str, comments: str) -> None:
        super().__init__(path)
        self._separator, self._comments, self._is_empty = separator, comments, True

    def write_rows(self, rows: Columns) -> None:
        text, columns = io.BytesIO(), dict(zip(PAIR, rows["edges"].T, strict=True))
        columns |= {name: values for name, values in rows.items() if name != "edges"}
        if self._is_empty:
            text.write(
                (f"{self._comments}# " * (self._separator == " ") + self._separator.join(columns) + "\n").encode()
            )
        write_delimited(columns, text, self._separator, header=False)
        data, self._is_empty = text.getvalue(), False
        with self.draft.open("ab") as file:
            file.write(gzip.compress(data, 1, mtime=0) if self.path.suffix.lower() == ".gz" else data)


def open_graph_writer(path: Path, comments: str) -> FileWriter:
    """A writer for rows that hold (m, 2) `edges`, of the kind that the file's name asks for."""
    name = path.name.lower()
    if name.endswith((".h5", ".hdf5")):
        return GraphWriter(path)
    for suffix, separator in {".txt": " ", ".edges": " ", ".csv": ",", ".tsv": "\t"}.items():
        if name.removesuffix(".gz").endswith(suffix):
            return _EdgeListWriter(path, separator, comments)
    raise InputError(f"cannot tell what to write to {path}: end its name in .h5, .txt, .txt.gz, .csv or .tsv")
