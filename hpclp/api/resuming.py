"""Checkpoints of an evaluation: each finished split is kept as a file, and a later run of the same one uses it.

A split's file appears whole or not at all, so a run may die at any moment.
"""

import contextlib
import copy
import hashlib
import json
import shutil
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from hpclp import __version__
from hpclp.api.call import Call
from hpclp.base.arrays import Array, Columns
from hpclp.base.bits import hashes, salt_for
from hpclp.base.errors import InputError
from hpclp.base.words import counted
from hpclp.evaluation.evaluate import Journal, SplitFigures
from hpclp.graph.pairs import PairFile
from hpclp.indices.index import Variant
from hpclp.indices.registry import refusal
from hpclp.indices.training import Training
from hpclp.jobs.output import WRITTEN_ROWS
from hpclp.mpi.progress import note, warn
from hpclp.options.declaration import spelling
from hpclp.options.jobs import each_index, own_index_files
from hpclp.results.files import make_folder, refuse_read_only
from hpclp.results.result import CIRCUMSTANCES, Result, load

_OWN_INDEX = "the code or the data of your own index"


class Checkpoint(Journal):
    """Rank 0 reads and writes the files, and the methods are collective.

    The folder `OUTPUT.resume` belongs to one evaluation, and goes once the output is in place. The folder of `--keep`
    stays, and holds any number of evaluations, each under a hash of all that its figures depend on.
    """

    def __init__(self, call: Call, graphs: int) -> None:
        self._call, self._ranks, self._graphs = call, call.ranks, graphs
        resume, keep = call.options["resume"], call.options["keep"]
        self._is_permanent = keep is not None
        if resume and call.output is None and keep is None:
            raise InputError("--resume needs -o, the output of the run to continue")
        self._is_used = self._is_permanent or call.output is not None
        self._folder = Path(keep if self._is_permanent else f"{call.output}.resume").expanduser()
        self._graph, self._prefix = 0, ""
        self._identity: dict[str, Any] = {}
        self._saved: dict[int, SplitFigures] = {}
        self._repeated: int | None = None
        """The kept split that has to come out the same again before the others are trusted."""
        is_afresh = self._is_used and not (resume or self._is_permanent)
        self._stale = list(self._folder.glob("graph-*.h5")) if is_afresh and self._ranks.is_root else []
        if self._stale:
            warn(self._ranks, f"Starting afresh. To use the splits in {self._folder}, stop now and give --resume.")
        with self._ranks.agreed():
            if self._is_permanent and self._ranks.is_root:
                make_folder(self._folder)
                refuse_read_only(self._folder)

    def begin(self, whole: Training, variants: Sequence[Variant], pairs: Mapping[str, PairFile]) -> Journal:
        """Turns to the next graph. `pairs` has the probe and the negatives, if they are given."""
        if not self._is_used:
            return Journal()
        self._graph += 1
        self._identity, self._saved = self._identity_of(whole, variants, pairs), {}
        digest = hashlib.sha256(json.dumps(self._identity, sort_keys=True).encode()).hexdigest()[:16]
        self._prefix = f"graph-{digest if self._is_permanent else self._graph}-split-"
        with self._ranks.agreed():
            if self._ranks.is_root and not self._stale:
                for file in self._folder.glob(f"{self._prefix}*.h5"):
                    self._take(file)
        # No hash covers all that a Python function may depend on, such as a model, a global or a file that it reads.
        has_function = any(not isinstance(index, str) for index in each_index(self._call.options["index"]))
        self._repeated = min(self._saved) if has_function and self._saved else None
        if self._saved:
            check = "" if self._repeated is None else ", of which one is repeated to check your own index"
            finished = counted(len(self._saved), "finished split")
            note(self._ranks, f"{whole.graph.origin.name}: resuming after {finished}{check}.")
        return copy.copy(self)  # The splits of a small graph may still be waiting when the next graph begins.

    def recall(self, number: int) -> SplitFigures | None:
        return self._ranks.broadcast(None if number == self._repeated else self._saved.get(number))

    def record(self, number: int, figures: SplitFigures) -> None:
        with self._ranks.phase("write"), self._ranks.agreed():
            if number == self._repeated:
                if not _are_alike(figures.metrics, self._saved[number].metrics):
                    raise self._refusal([_OWN_INDEX])
                self._repeated = None
            elif self._ranks.is_root and self._repeated is None:  # The splits of two functions must never mix.
                self._save(number, figures)

    def finish(self) -> None:
        """Call it once the output is in place."""
        if self._is_used and not self._is_permanent and self._ranks.is_root:
            self._remove()

    def _identity_of(
        self, whole: Training, variants: Sequence[Variant], pairs: Mapping[str, PairFile]
    ) -> dict[str, Any]:
        """All that the figures of a split depend on, by the names that users know."""
        graph, labels = whole.graph, whole.settings.labels
        options = {name: value for name, value in self._call.parameters.items() if name not in CIRCUMSTANCES}
        # Files count by what they hold, not by their names.
        options |= {
            name: self._sum_of_hashes(map(graph.space.keys, given.own_blocks(WRITTEN_ROWS)))
            for name, given in pairs.items()
        }
        options["communities"] = None if labels is None else hashlib.sha256(labels.tobytes()).hexdigest()
        options["index"] = [variant.index.name for variant in variants]
        rows = graph.records
        times = rows and [
            rows.entry_hashes(salt_for(name)) + rows.column(name).view(np.uint64) for name in rows.outgoing.columns
        ]
        identity = {spelling(name): value for name, value in options.items()} | {
            "the graph": [graph.fingerprint, times and self._sum_of_hashes(times)],
            "the indices that --memory leaves out": [
                variant.index.name for variant in variants if refusal(variant.index, graph, whole.budget)
            ],
            "the version of hpclp": __version__,
            "the number of graphs": None if self._is_permanent else self._graphs,
            _OWN_INDEX: _digest_of_code(self._call.options["index"]),
        }
        return json.loads(json.dumps(identity))

    def _sum_of_hashes(self, blocks: Iterable[Array]) -> int:
        """The same for any order of the words, and however the ranks share them."""
        return sum(self._ranks.collect(sum(int(hashes(words, salt_for("resume")).sum()) for words in blocks))) % 2**64

    def _take(self, file: Path) -> None:
        try:
            part = load(file)
        except InputError as error:
            warn(self._ranks, f"{error}. That split is done again.")
            return
        then, now = part.facts["run"], self._identity
        if changed := [name for name in now | then if then.get(name) != now.get(name)]:
            raise self._refusal(changed)
        self._saved[int(file.stem.removeprefix(self._prefix)) - 1] = SplitFigures(part.table, **part.groups)

    def _refusal(self, changed: list[str]) -> InputError:
        cure = "give --keep another folder" if self._is_permanent else "leave out --resume"
        return InputError(
            f"cannot continue the run in {self._folder}, which differs from this one in {', '.join(changed)}. "
            f"Repeat that run's command, or {cure} to start afresh"
        )

    def _save(self, number: int, figures: SplitFigures) -> None:
        if self._stale:  # This waits until now so that a run that is refused or stopped at once costs nothing.
            self._remove()
            self._stale.clear()
        make_folder(self._folder)
        groups = dict(vars(figures))
        part = Result("resume", groups.pop("metrics"), {}, {}, self._ranks.size, {}, 0, {"run": self._identity}, groups)
        part.save(self._folder / f"{self._prefix}{number + 1}.h5")

    def _remove(self) -> None:
        for file in self._folder.glob("graph-*.h5"):
            file.unlink(missing_ok=True)
        for draft in self._folder.glob(".graph-*.draft"):
            shutil.rmtree(draft, ignore_errors=True)
        with contextlib.suppress(OSError):
            self._folder.rmdir()


def _digest_of_code(indices: Any) -> str:
    """A hash of the files of own indices, and of the instructions and the constants of own functions."""
    digest = hashlib.sha256()
    for file in filter(Path.is_file, own_index_files(indices)):
        digest.update(file.read_bytes())
    for code in filter(None, (getattr(index, "__code__", None) for index in each_index(indices))):
        constants = [value for value in code.co_consts if isinstance(value, int | float | str)]
        digest.update(repr((code.co_code, code.co_names, constants)).encode())
    return digest.hexdigest()


def _are_alike(one: Columns, other: Columns) -> bool:
    """Up to the rounding of sums whose order may differ between two machines."""
    numbers = (name for name, values in one.items() if values.dtype != object)
    return all(np.allclose(one[name], other[name], rtol=1e-12, atol=0, equal_nan=True) for name in numbers)
