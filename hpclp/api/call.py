"""One call of the API on one rank: its ranks and budget, the writing of its table, and its result."""

import contextlib
import os
from collections.abc import Iterator, Mapping
from dataclasses import fields
from typing import Any

import numpy as np

from hpclp.base import jit
from hpclp.base.arrays import Columns
from hpclp.base.errors import InputError
from hpclp.graph.graph import Graph
from hpclp.graph.spread import spread
from hpclp.inputs.listing import ReadOptions
from hpclp.inputs.load import read_graph
from hpclp.inputs.sources import refuse_other_options
from hpclp.jobs.output import joined
from hpclp.mpi.communicator import Ranks
from hpclp.mpi.cores import cores_of
from hpclp.mpi.failure import failing_together
from hpclp.mpi.memory import Budget, memory_limit
from hpclp.mpi.profile import profile_of
from hpclp.mpi.world import ranks_of
from hpclp.options.declaration import Command, Role
from hpclp.results.result import Result
from hpclp.results.writer import FileWriter, Writer
from hpclp.results.writers import open_writer

# The tables of these commands are short, so they stay in the result even when they go to a file.
_SHORT_TABLES = ("datasets", "evaluate", "info", "reproduce", "split")


class Call:
    def __init__(self, command: Command, ranks: Ranks, options: Mapping[str, Any]) -> None:
        self.command, self.ranks = command.name, ranks
        self.options = options = command.checked(options)
        """Every option of the command, checked or at its default."""
        self.limit = memory_limit(options.get("memory"), ranks)
        self.parameters: dict[str, Any] = {"memory": self.limit, "cores": cores_of(ranks)}
        """Everything that the result depends on or was run with. The job adds to it."""
        for name, value in options.items():
            if command.options[name].role is Role.PARAMETER:
                self.parameters[name] = value
            elif command.options[name].role is Role.INPUT:
                self.note_input(name, value)
        self.groups: dict[str, Columns] = {}
        self.facts: dict[str, Any] = {}
        self.output = None if self.command == "split" else options.get("output")
        self.writer: Writer | None = None
        self._keeps_rows = self.output is None or self.command in _SHORT_TABLES
        self._pieces: list[Columns] = []
        self._compiled_before = len(jit.compiled)

    def read(self, source: Any) -> Graph:
        """The graph of any source. A Graph is taken as it is."""
        given: dict[str, Any] = {field.name: self.options.get(field.name) for field in fields(ReadOptions)}
        given = {name: value for name, value in given.items() if value is not None}
        with self.ranks.agreed():
            if isinstance(source, Graph):
                refuse_other_options(source, given)
        if self.ranks.min(int(isinstance(source, Graph) and source.ranks is self.ranks)):
            return source
        self.spare_input(source)
        with self.ranks.phase("read"):
            if self.ranks.broadcast(isinstance(source, Graph) and source.ranks.size == 1):
                graph = spread(source, self.ranks)
            else:
                graph = read_graph(source, self.ranks, ReadOptions(**given), self.limit)
            graph.fingerprint  # noqa: B018 (collective, so it cannot wait until one rank saves a result)
        return graph

    def budget(self, graph: Graph) -> Budget:
        return Budget.for_graph(
            self.limit, self.ranks, graph.vertices, 2 * graph.edges, graph.names.size_beyond_integers
        )

    def note_input(self, name: str, source: Any) -> None:
        """Records what rank 0 was given. Collective."""
        text = os.fspath(source) if isinstance(source, str | os.PathLike) else "(in memory)"
        self.parameters[name] = self.ranks.broadcast(None if source is None else text)

    def has(self, name: str) -> bool:
        """Whether rank 0 was given this input."""
        return self.parameters.get(name) is not None

    def emit(self, rows: Columns) -> None:
        """Takes the next rows of the table, which rank 0 has. Collective."""
        if self._keeps_rows or not isinstance(self.writer, FileWriter):
            rows = {name: np.asarray(values) for name, values in rows.items()}
        if self._keeps_rows and self.ranks.is_root:
            self._pieces.append(rows)
        elif not self._pieces:
            self._pieces.append({name: np.empty(0, getattr(values, "dtype", object)) for name, values in rows.items()})
        if self.output is not None:
            with self.ranks.phase("write"), self.ranks.agreed():
                if self.writer is not None:
                    self.writer.append(rows)

    def finish(self, about: dict[str, Any]) -> Result:
        """`about` describes the graph. Collective."""
        with self.ranks.phase("write"):
            table = joined(self._pieces)
        if self.ranks.max(len(jit.compiled) - self._compiled_before):
            self.parameters["compiling"] = True  # so the times are not those of the job alone
        profile = profile_of(self.ranks)
        result = Result(
            self.command,
            table,
            self.parameters,
            about,
            self.ranks.size,
            profile.seconds,
            profile.peak_memory,
            self.facts,
            self.groups | {"supersteps": profile.per_rank},
            rank=self.ranks.rank,
            written_to=None if self._keeps_rows else str(self.output),
        )
        with self.ranks.agreed():
            if self.writer is not None:
                self.writer.finish(result)
        return result

    def spare_input(self, source: Any) -> None:
        with self.ranks.agreed():
            if isinstance(self.writer, FileWriter) and self.writer.would_replace(source):
                raise InputError(f"the output would replace the input {source}. Give it another name")


@contextlib.contextmanager
def running(command: Command, source: Any, options: Mapping[str, Any]) -> Iterator[Call]:
    """Opens the output before any work, and sees to it that an error ends the call on every rank.

    A `source` that is a Graph brings its own ranks.
    """
    comm = options.get("comm")
    ranks = source.ranks if comm is None and isinstance(source, Graph) else ranks_of(comm)
    with failing_together(ranks), contextlib.ExitStack() as cleanup:
        ranks.timeline.restart()
        call = Call(command, ranks, options)
        with ranks.agreed():
            if call.output is not None and ranks.is_root:
                writer = call.output if isinstance(call.output, Writer) else open_writer(call.output, command.name)
                call.writer = cleanup.enter_context(writer)
        for name, option in command.options.items():
            if option.role is Role.INPUT:
                call.spare_input(call.options[name])
        yield call


def about_graph(graph: Graph) -> dict[str, Any]:
    return {
        "name": graph.origin.name,
        "vertices": graph.vertices,
        "edges": graph.edges,
        "fingerprint": graph.fingerprint,
    }
