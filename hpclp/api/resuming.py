"""What makes two evaluations the same one, so that the second may use the splits that the first finished."""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from hpclp import __version__
from hpclp.api.call import Call
from hpclp.api.function_digest import digest_of
from hpclp.base.arrays import Array, edge_keys
from hpclp.base.bits import hashes, salt_for
from hpclp.base.errors import InputError
from hpclp.evaluation.evaluate import Journal
from hpclp.indices.index import Variant
from hpclp.indices.registry import IndexChoice, refusal
from hpclp.indices.training import Training
from hpclp.results.result import CIRCUMSTANCES
from hpclp.results.writer import FileWriter


class Resumption:
    """Gives each graph of a call its journal. Without an output file, that journal keeps nothing."""

    def __init__(self, call: Call, resume: bool, graphs: int, index: IndexChoice) -> None:
        self._call, self._checkpoint = call, None
        output = call.ranks.broadcast(call.writer.path if isinstance(call.writer, FileWriter) else None)
        if output is None:
            if resume:
                raise InputError("--resume needs -o, the output of the run to continue")
            return
        from hpclp.results.checkpoint import Checkpoint

        self._checkpoint = Checkpoint(call.ranks, output, resume)
        self._shared = {
            "the version of hpclp": __version__,
            "the number of graphs": graphs,
            # Before any of them runs, since a function may change what it refers to.
            "the code or the data of your own index": _own_indices(index) if call.ranks.is_root else None,
        }

    def journal(self, whole: Training, variants: Sequence[Variant], pairs: Mapping[str, Array]) -> Journal:
        """`pairs` holds this rank's share of the probe and the negatives, where they are given. Collective."""
        if self._checkpoint is None:
            return Journal()
        graph, labels = whole.graph, whole.settings.labels
        options = {name: value for name, value in self._call.parameters.items() if name not in CIRCUMSTANCES}
        # Files count by what they hold, not by their names.
        options |= {name: self._sum_of_hashes(edge_keys(share)) for name, share in pairs.items()}
        options["communities"] = None if labels is None else hashlib.sha256(labels.tobytes()).hexdigest()
        options["index"] = [variant.index.name for variant in variants]
        times = None if graph.times is None else graph.arc_hashes(salt_for("times")) + graph.times.astype(np.uint64)
        identity = {f"--{name.replace('_', '-')}": value for name, value in options.items()} | {
            "the graph": [graph.fingerprint, None if times is None else self._sum_of_hashes(times)],
            "the indices that --memory leaves out": [
                variant.index.name for variant in variants if refusal(variant.index, graph, whole.budget)
            ],
        }
        self._checkpoint.begin(graph.origin.name, identity | self._shared)
        return self._checkpoint

    def finish(self) -> None:
        """Call it once the output is in place."""
        if self._checkpoint is not None:
            self._checkpoint.remove()

    def _sum_of_hashes(self, words: Array) -> int:
        """The same for any order of the words, and however the ranks share them."""
        return int(self._call.ranks.sum(hashes(words, salt_for("resume")).sum(keepdims=True))[0])


def _own_indices(choice: IndexChoice) -> list[str]:
    digests = []
    for item in [choice] if isinstance(choice, str) or callable(choice) else choice:
        if callable(item):
            digests.append(digest_of(item))
        else:
            files = (Path(name.strip().rpartition(":")[0]) for name in item.split(",") if ":" in name)
            digests += [hashlib.sha256(file.read_bytes()).hexdigest() for file in files if file.is_file()]
    return digests
