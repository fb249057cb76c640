"""The finished splits of an evaluation, kept in a folder beside its output until that output is complete.

Each split is an HDF5 file that appears whole or not at all, so a run may die at any moment.
"""

import contextlib
import json
from pathlib import Path
from typing import Any

from hpclp.base.errors import InputError
from hpclp.base.words import counted
from hpclp.evaluation.evaluate import Journal, SplitFigures
from hpclp.mpi.communicator import Ranks
from hpclp.mpi.progress import note, warn
from hpclp.results.files import make_folder
from hpclp.results.hdf5 import load
from hpclp.results.result import Result


class Checkpoint(Journal):
    """Rank 0 does the reading and writing. The methods are collective."""

    def __init__(self, ranks: Ranks, output: Path, resume: bool) -> None:
        self._ranks = ranks
        self._folder = output.with_name(f"{output.name}.resume")
        self._graph = 0
        self._identity: dict[str, Any] = {}
        self._saved: dict[str, SplitFigures] = {}
        self._is_stale = ranks.is_root and not resume and any(self._folder.glob("graph-*.h5"))
        if self._is_stale:
            warn(ranks, f"Starting afresh. To use the splits in {self._folder}, stop now and give --resume.")

    def begin(self, name: str, identity: dict[str, Any]) -> None:
        """Turns to the next graph. `identity` is all that its figures depend on, by the names that users know."""
        self._graph += 1
        self._identity, self._saved = json.loads(json.dumps(identity)), {}
        with self._ranks.agreed():
            if self._ranks.is_root and not self._is_stale:
                for file in self._folder.glob(self._file_name("*")):
                    self._take(file)
        if self._saved:
            note(self._ranks, f"{name}: resuming after {counted(len(self._saved), 'finished split')}.")

    def recall(self, number: int) -> SplitFigures | None:
        return self._ranks.broadcast(self._saved.get(self._file_name(number + 1)))

    def record(self, number: int, figures: SplitFigures) -> None:
        with self._ranks.phase("write"), self._ranks.agreed():
            if not self._ranks.is_root:
                return
            if self._is_stale:  # not sooner, so that a run that is refused or stopped at once costs nothing
                self.remove()
            make_folder(self._folder)
            groups = dict(vars(figures))
            metrics = groups.pop("metrics")
            part = Result("resume", metrics, {}, {}, self._ranks.size, {}, 0, {"run": self._identity}, groups)
            part.save(self._folder / self._file_name(number + 1))

    def remove(self) -> None:
        self._is_stale = False
        if self._ranks.is_root:
            for file in [*self._folder.glob("graph-*.h5"), *self._folder.glob(".graph-*.draft")]:
                file.unlink(missing_ok=True)
            with contextlib.suppress(OSError):
                self._folder.rmdir()

    def _file_name(self, split: int | str) -> str:
        return f"graph-{self._graph}-split-{split}.h5"

    def _take(self, file: Path) -> None:
        try:
            part = load(file)
        except InputError as error:
            warn(self._ranks, f"{error}. That split is done again.")
            return
        then, now = part.facts["run"], self._identity
        if changed := [name for name in now | then if then.get(name) != now.get(name)]:
            raise InputError(
                f"--resume cannot continue the run in {self._folder}, which differs from this one in "
                f"{', '.join(changed)}. Repeat that run's command, or leave out --resume to start afresh"
            )
        self._saved[file.name] = SplitFigures(part.table, **part.groups)
