"""One call of the API on one rank: its ranks and budget, the writing of its table, and its result."""

import contextlib
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields
from typing import Any

from hpclp.base import jit
from hpclp.base.arrays import Columns
from hpclp.graph.build import spread
from hpclp.graph.graph import Graph
from hpclp.inputs.load import read_graph
from hpclp.inputs.options import ReadOptions
from hpclp.inputs.sources import refuse_other_options
from hpclp.jobs.output import table_of
from hpclp.mpi.communicator import Ranks, ranks_of
from hpclp.mpi.failure import failing_together
from hpclp.mpi.limits import cores_of
from hpclp.mpi.memory import Budget, memory_limit
from hpclp.mpi.profile import profile_of
from hpclp.options.declaration import Command, Role
from hpclp.results.result import Result
from hpclp.results.sink import Sink

# The tables of these commands are short, so they stay in the result even when they go to a file.
_SHORT_TABLES = ("compile", "datasets", "evaluate", "fit", "info", "reproduce", "split")
_SHARE_FOR_STORE = 0.5


class Call:
    def __init__(
        self, command: Command, ranks: Ranks, options: Mapping[str, Any], cleanup: contextlib.ExitStack
    ) -> None:
        self.command, self.ranks = command.name, ranks
        self.options = options = command.checked(options)
        """Every option of the command, checked or at its default."""
        ranks.form_nodes(options.get("node_size"))
        self.limit = memory_limit(options.get("memory"), ranks)
        self.parameters: dict[str, Any] = {"memory": self.limit, "cores": cores_of(ranks), "node_size": ranks.node.size}
        """Everything that the result depends on or was run with. The job adds to it."""
        for name, value in options.items():
            if command.options[name].role is Role.PARAMETER:
                self.parameters[name] = value
            elif command.options[name].role is Role.INPUT:
                self.note_input(name, value)
        self.groups: dict[str, Columns] = {}
        self.facts: dict[str, Any] = {}
        self.output = options["output"] if "output" in options and command.options["output"].metavar == "FILE" else None
        """Where the table goes, if not only into the result."""
        self.sink = cleanup.enter_context(Sink(ranks, self.output, self.command, keep=self.command in _SHORT_TABLES))
        self.emit = self.sink.append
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
        with self.ranks.phase("read"):
            if self.ranks.broadcast(isinstance(source, Graph) and source.ranks.size == 1):
                graph = spread(source, self.ranks)
            else:
                graph = read_graph(source, self.ranks, ReadOptions(**given), self.limit)
        return graph

    def budget(self, graph: Graph) -> Budget:
        """What the graph leaves, with as much of its store as is not in the way."""
        text = graph.names.size_beyond_integers
        budget = Budget.for_graph(self.limit, self.ranks, graph.vertices, 2 * graph.edges, text, graph.column_bytes)
        graph.store.trim(int(_SHARE_FOR_STORE * budget.spare))
        return Budget(budget.limit, budget.spare - graph.store.size)

    def note_input(self, name: str, source: Any) -> None:
        """Records what rank 0 was given. Collective."""
        text = os.fspath(source) if isinstance(source, str | os.PathLike) else "(in memory)"
        self.parameters[name] = self.ranks.broadcast(None if source is None else text)

    def has(self, name: str) -> bool:
        """Whether rank 0 was given this input."""
        return self.parameters.get(name) is not None

    def finish(self, about: dict[str, Any]) -> Result:
        """`about` describes the graph. Collective."""
        with self.ranks.phase("write"):
            table = self.sink.table()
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
            written_to=None if self.sink.keeps_rows else str(self.output),
        )
        self.sink.finish(result)
        return result


@contextlib.contextmanager
def running(command: Command, source: Any, options: Mapping[str, Any]) -> Iterator[Call]:
    """Opens the output before any work, and sees to it that an error ends the call on every rank."""
    ranks = ranks_for(source, options.get("comm"))
    with failing_together(ranks), contextlib.ExitStack() as cleanup:
        ranks.timeline.restart()
        yield Call(command, ranks, options, cleanup)


def ranks_for(source: Any, comm: Any) -> Ranks:
    """A Graph brings its own ranks, unless the caller names others."""
    return source.ranks if comm is None and isinstance(source, Graph) else ranks_of(comm)


def about_graph(graph: Graph) -> dict[str, Any]:
    return {
        "name": graph.origin.name,
        "vertices": graph.vertices,
        "edges": graph.edges,
        "directed": graph.directed,
        "weighted": graph.weighted,
        "sides": graph.space.sides and list(graph.space.sides),
        "fingerprint": graph.fingerprint,
    }


def graph_table(described: Sequence[dict[str, Any]]) -> Columns:
    """A row for each `about_graph`. A graph without sides has 0 `left_vertices`."""
    rows = [{**about, "left_vertices": (about["sides"] or [0])[0]} for about in described]
    return {name: values for name, values in table_of([row | {"sides": 0} for row in rows]).items() if name != "sides"}
