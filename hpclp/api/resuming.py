"""Checkpoints of an evaluation: each finished split is kept as a file, and a later run of the same one uses it.

A split's file appears whole or not at all, so a run may die at any moment.
"""

import contextlib
import hashlib
import json
import shutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from hpclp import __version__
from hpclp.api.call import Call
from hpclp.base.arrays import Array, Columns
from hpclp.base.errors import InputError
from hpclp.base.hashing import hashes, salt_for
from hpclp.base.words import counted
from hpclp.evaluation.evaluate import Journal, SplitFigures
from hpclp.evaluation.outside import OutsideModel
from hpclp.graph.pairs import PairFile
from hpclp.indices.index import Variant
from hpclp.indices.registry import refusal
from hpclp.indices.training import Training
from hpclp.jobs.output import WRITTEN_ROWS
from hpclp.mpi.communicator import Ranks
from hpclp.mpi.progress import note, warn
from hpclp.options.declaration import spelling
from hpclp.options.jobs import each_index, own_index_files
from hpclp.results.files import make_folder, refuse_read_only
from hpclp.results.result import CIRCUMSTANCES, Result, load

_OWN_INDEX = "the code or the data of your own index"


class Checkpoint:
    """The folder of a call's finished splits. Rank 0 reads and writes it, and `begin` is collective.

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
        self._begun = 0
        is_afresh = self._is_used and not (resume or self._is_permanent)
        self._is_stale = is_afresh and self._ranks.is_root and any(self._folder.glob("graph-*.h5"))
        if self._is_stale:
            warn(self._ranks, f"Starting afresh. To use the splits in {self._folder}, stop now and give --resume.")
        with self._ranks.agreed():
            if self._is_permanent and self._ranks.is_root:
                make_folder(self._folder)
                refuse_read_only(self._folder)

    def begin(self, whole: Training, variants: Sequence[Variant], pairs: Mapping[str, PairFile]) -> Journal:
        """The journal of the next graph. `pairs` has the probe and the negatives, if they are given."""
        if not self._is_used:
            return Journal()
        self._begun += 1
        identity = self._identity_of(whole, variants, pairs)
        digest = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:16]
        prefix = f"graph-{digest if self._is_permanent else self._begun}-split-"
        with self._ranks.agreed():
            saved = self._load(prefix, identity) if self._ranks.is_root and not self._is_stale else {}
        # No hash covers all that a Python function may depend on, such as a model, a global or a file that it reads.
        has_function = any(not isinstance(index, str | None) for index in each_index(self._call.options["index"]))
        repeated = min(saved) if has_function and saved else None
        if saved:
            check = "" if repeated is None else ", of which one is repeated to check your own index"
            finished = counted(len(saved), "finished split")
            note(self._ranks, f"{whole.graph.origin.name}: resuming after {finished}{check}.")
        return _GraphJournal(self._ranks, saved, repeated, partial(self._save, prefix, identity), self._refusal)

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
        models = [variant.index.formula for variant in variants if isinstance(variant.index.formula, OutsideModel)]
        options["scores"] = {model.name: model.digest(graph, whole.budget.limit) for model in models}
        options["communities"] = None if labels is None else hashlib.sha256(labels.tobytes()).hexdigest()
        options["attributes"] = whole.settings.attributes and whole.settings.attributes.fingerprint
        options["model"] = whole.settings.model and whole.settings.model.fingerprint()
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

    def _load(self, prefix: str, identity: dict[str, Any]) -> dict[int, SplitFigures]:
        saved = {}
        for file in self._folder.glob(f"{prefix}*.h5"):
            try:
                part = load(file)
            except InputError as error:
                warn(self._ranks, f"{error}. That split is done again.")
                continue
            earlier = part.facts["run"]
            if changed := [name for name in identity | earlier if earlier.get(name) != identity.get(name)]:
                raise self._refusal(changed)
            saved[int(file.stem.removeprefix(prefix)) - 1] = SplitFigures(part.table, **part.groups)
        return saved

    def _refusal(self, changed: list[str]) -> InputError:
        cure = "give --keep another folder" if self._is_permanent else "leave out --resume"
        return InputError(
            f"cannot continue the run in {self._folder}, which differs from this one in {', '.join(changed)}. "
            f"Repeat that run's command, or {cure} to start afresh"
        )

    def _save(self, prefix: str, identity: dict[str, Any], number: int, figures: SplitFigures) -> None:
        if self._is_stale:  # This waits until now so that a run that is refused or stopped at once costs nothing.
            self._remove()
            self._is_stale = False
        make_folder(self._folder)
        groups = dict(vars(figures))
        part = Result("resume", groups.pop("metrics"), {}, {}, self._ranks.size, {}, 0, {"run": identity}, groups)
        part.save(self._folder / f"{prefix}{number + 1}.h5")

    def _remove(self) -> None:
        for file in self._folder.glob("graph-*.h5"):
            file.unlink(missing_ok=True)
        for draft in self._folder.glob(".graph-*.draft"):
            shutil.rmtree(draft, ignore_errors=True)
        with contextlib.suppress(OSError):
            self._folder.rmdir()


@dataclass
class _GraphJournal(Journal):
    """The splits of one graph, which only rank 0 holds. The methods are collective."""

    ranks: Ranks
    saved: dict[int, SplitFigures]
    repeated: int | None
    """A saved split that has to come out the same again, or else the run is refused."""
    save: Callable[[int, SplitFigures], None]
    refusal: Callable[[list[str]], InputError]

    def recall(self, number: int) -> SplitFigures | None:
        return self.ranks.broadcast(None if number == self.repeated else self.saved.get(number))

    def record(self, number: int, figures: SplitFigures) -> None:
        with self.ranks.phase("write"), self.ranks.agreed():
            if number == self.repeated:
                if not _are_alike(figures.metrics, self.saved[number].metrics):
                    raise self.refusal([_OWN_INDEX])
                self.repeated = None
            elif self.ranks.is_root and self.repeated is None:  # The splits of two functions must never mix.
                self.save(number, figures)


def _digest_of_code(indices: Any) -> str:
    """A hash of the files of own indices, and of the instructions and the constants of own functions."""
    digest = hashlib.sha256()
    for file in filter(Path.is_file, own_index_files(indices)):
        digest.update(file.read_bytes())
    parts = (getattr(index, method, index) for index in each_index(indices) for method in ("fit", "score"))
    for code in filter(None, (getattr(part, "__code__", None) for part in parts)):
        constants = [value for value in code.co_consts if isinstance(value, int | float | str)]
        digest.update(repr((code.co_code, code.co_names, constants)).encode())
    return digest.hexdigest()


def _are_alike(one: Columns, other: Columns) -> bool:
    """Up to the rounding of sums whose order may differ between two machines."""
    numbers = (name for name, values in one.items() if values.dtype != object)
    return all(np.allclose(one[name], other[name], rtol=1e-12, atol=0, equal_nan=True) for name in numbers)
