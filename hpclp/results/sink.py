"""Where the ranks put a table: into memory, a file, a folder of parts or standard output."""

import contextlib
from collections.abc import Iterator
from typing import Self

import numpy as np

from hpclp.base.arrays import Array, Columns
from hpclp.jobs.output import joined, window
from hpclp.mpi.communicator import Ranks
from hpclp.options.declaration import File
from hpclp.results.files import WholeFile, Writer
from hpclp.results.result import Result
from hpclp.results.tables import height
from hpclp.results.writers import Parts, PartsWriter, open_writer


class Sink:
    """Takes a table piece by piece. A failure to write is raised on every rank, and leaves no output behind.

    The rows stay in memory where there is no `output`, or where `keep` asks for them. Everything is collective but
    `append_own` and `table`.
    """

    def __init__(self, ranks: Ranks, output: File | Writer | None, command: str, keep: bool = False) -> None:
        self._ranks, self._has_output = ranks, output is not None
        self._writer: Writer | None = None
        self._parts: Parts | None = None
        self._pieces: list[Columns] = []
        self._length = 0
        with contextlib.ExitStack() as cleanup:
            with ranks.agreed():
                if output is not None and ranks.is_root:
                    opened = output if isinstance(output, Writer) else open_writer(output, command)
                    self._writer = cleanup.enter_context(opened)
            writer = self._writer
            self.keeps_rows = keep or output is None or ranks.broadcast(bool(writer and writer.needs_whole_table))
            folder = ranks.broadcast((writer.path, writer.draft) if isinstance(writer, PartsWriter) else None)
            self.is_parallel = folder is not None
            """Whether every rank may write its own rows with `append_own`."""
            with ranks.agreed():
                if folder is not None:
                    self._parts = writer.parts if isinstance(writer, PartsWriter) else Parts(*folder, ranks.rank)
            self._cleanup = cleanup.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def check_length(self, rows: int) -> None:
        """Refuses, before any work, a table that the output's format cannot hold."""
        with self._ranks.agreed():
            if self._writer is not None:
                self._writer.check_length(rows)

    def append(self, rows: Columns) -> None:
        """Takes the next rows, which rank 0 has. Every rank passes the columns."""
        if self.keeps_rows or not isinstance(self._writer, WholeFile):  # A file takes names without Python strings.
            rows = {name: np.asarray(values) for name, values in rows.items()}
        if self.keeps_rows and self._ranks.is_root:
            self._pieces.append(rows)
        else:
            self._note_columns(rows)
        self._length += height(rows)
        if self._has_output:
            with self._ranks.phase("write"), self._ranks.agreed():
                if self._writer is not None:
                    self._writer.check_length(self._length)
                    self._writer.append(rows)

    def append_own(self, rows: Columns) -> None:
        """Writes this rank's next rows as a part, if the sink `is_parallel`. It sends no message.

        Each rank calls it as often as it likes, and at least once. An InputError comes on this rank only.
        """
        assert self._parts is not None
        self._note_columns(rows)
        self._parts.append(rows)

    def table(self) -> Columns:
        """The rows that were kept, on rank 0. Other ranks get the columns without rows."""
        return joined(self._pieces)

    def finish(self, result: Result) -> None:
        """Puts the output in its place."""
        if self.is_parallel:
            self._ranks.sum(0)  # Every rank's parts must be complete first.
        with self._ranks.agreed():
            if self._writer is not None:
                self._writer.finish(result)

    def _note_columns(self, rows: Columns) -> None:
        if not self._pieces:
            self._pieces.append({name: np.empty(0, getattr(values, "dtype", object)) for name, values in rows.items()})


def gathered_in_pieces(ranks: Ranks, items: Array, most: int) -> Iterator[Array]:
    """On rank 0, all ranks' items in rank order, `most` at a time. There is at least one piece. Collective."""
    lengths = ranks.lengths(len(items))
    total = int(lengths.sum())
    for start in range(0, max(total, 1), most):
        yield ranks.gather(window(ranks, items, lengths, start, min(start + most, total)))
