"""The models of `--scores`: reading their rows for a split, and checking that they were made for it.

All is collective.
"""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hpclp.base.arrays import VERTEX, Array
from hpclp.base.errors import InputError, listing
from hpclp.base.hashing import hashes, salt_for
from hpclp.base.words import counted
from hpclp.evaluation.splits import Split, counts_against
from hpclp.graph.graph import Graph
from hpclp.graph.names import UNKNOWN
from hpclp.indices.index import Index, Variant
from hpclp.indices.outside import ListedScorer, ListedScores, are_own_arcs
from hpclp.inputs.name_columns import as_list
from hpclp.inputs.side_files import read_scores
from hpclp.mpi.memory import Budget
from hpclp.mpi.progress import warn
from hpclp.options.jobs import SPLIT_NUMBER

# The probes of two runs with like options differ in size by less than this factor.
_LIKE_SIZE = 1.25
# With fewer hidden edges than this, a model may list them all by its own merit.
_LEAST_EVIDENCE = 5
# `--negatives` writes about one non-edge for each hidden edge, and never this many.
_MOST_NEGATIVES_PER_EDGE = 5


@dataclass(frozen=True, eq=False)
class OutsideModel:
    name: str
    sources: Sequence[Any]
    """A file or a table for each split. Only rank 0's count."""

    @classmethod
    def of(cls, name: str, given: Any, splits: int, graph: Graph, limit: int) -> "OutsideModel":
        """`given` is a file's name, a table, or a list of those. A file that is missing is refused at once."""
        if isinstance(given, str | os.PathLike) and SPLIT_NUMBER in (pattern := os.fspath(given)):
            given = [pattern.replace(SPLIT_NUMBER, str(number + 1)) for number in range(splits)]
        sources = list(given) if isinstance(given, list | tuple) and given and all(map(_is_table, given)) else [given]
        if (count := graph.ranks.broadcast(len(sources))) != splits:
            raise InputError(
                f"--scores {name} has scores for {counted(count, 'split')}, and this run has {splits:,}. A model must "
                f"be trained on each split by itself. Put {SPLIT_NUMBER} in the file's name or give a list of tables, "
                "and give the options that `split` was given"
            )
        model = cls(name, sources if graph.ranks.is_root else [None] * splits)
        for number, source in enumerate(model.sources):
            try:
                read_scores(source, graph, f"--scores {name}", limit)
            except InputError as error:
                cure = f". This run has {splits:,} splits, so give the options that `split` was given" * (number > 0)
                raise InputError(f"{error}{cure}") from error
        return model

    @property
    def variant(self) -> Variant:
        # Whether the model uses the weights is its own affair.
        return Variant(Index(self.name, ListedScorer, self, uses_weights=True))

    def digest(self, graph: Graph, limit: int) -> int:
        """A hash of the rows, which is the same for any order of them and any number of ranks."""
        total = 0
        for number in range(len(self.sources)):
            salt = salt_for("scores", number)
            for pairs, scores in self._rows(number, graph, limit, skips_unknown=True):
                total += int(hashes(hashes(graph.space.keys(pairs), salt) ^ scores.view(np.uint64), salt).sum())
        return sum(graph.ranks.collect(total)) % 2**64

    def on_split(self, split: Split, number: int, budget: Budget) -> tuple[Variant, float]:
        """The variant that has this split's scores, and the share of the probe that they cover."""
        train, probe, role = split.train, split.probe, self._role(number)
        listed, counts = ListedScores(train, budget, role), np.zeros(3, np.int64)
        # A split by time leaves out some vertices, which a model may still name.
        for pairs, scores in self._rows(number, train, budget.limit, skips_unknown=split.vertices is not None):
            listed.append(pairs, scores)
        listed.finish()
        with train.ranks.agreed():
            for keys, _ in listed.blocks():
                counts[:2] += [np.count_nonzero(are_own_arcs(edges, keys)) for edges in (train, probe)]
                counts[2] += len(keys)
        known, hidden, total = (train.ranks.sum(counts) // (1 if train.directed else 2)).tolist()
        # A model that was given another split scores that split's probe, most of which is training edges here.
        if known > hidden and (not hidden or known + hidden <= _LIKE_SIZE * probe.edges):
            raise InputError(
                f"{role} seems to be made for another split: it has {counted(known, 'training edge')}, and "
                f"{hidden:,} of the {probe.edges:,} hidden edges. Give `evaluate` the options and the seed that "
                "`split` was given. If they are the same, leave the training edges out of the scores"
            )
        if split.negatives is None:
            _refuse_pairs_chosen_by_the_probe(split, role, hidden, total - known - hidden)
        return Variant(replace(self.variant.index, formula=listed)), hidden / probe.edges

    def _role(self, number: int) -> str:
        return f"--scores {self.name}" + f" for split {number + 1}" * (len(self.sources) > 1)

    def _rows(self, number: int, graph: Graph, limit: int, skips_unknown: bool) -> Iterator[tuple[Array, Array]]:
        """Blocks of this rank's pairs and their scores, without loops."""
        for table, found in read_scores(self.sources[number], graph, self._role(number), limit):
            pairs = np.column_stack(found)
            with graph.ranks.agreed():
                if not skips_unknown and len(unknown := np.argwhere(pairs == UNKNOWN)):
                    row, end = unknown[0].tolist()
                    examples = listing(graph.names.at(np.arange(min(graph.vertices, 3))).tolist())
                    raise InputError(
                        f"{self._role(number)} names {as_list(table.ends[end][row : row + 1])[0]!r}, which the graph "
                        f"does not have. Its names are such as {examples}"
                    )
            is_kept = (pairs != UNKNOWN).all(axis=1) & (pairs[:, 0] != pairs[:, 1])
            yield pairs[is_kept].astype(VERTEX), table.columns.get("score", np.empty(0))[is_kept]


def _refuse_pairs_chosen_by_the_probe(split: Split, role: str, hidden: int, others: int) -> None:
    """The pairs that `split --negatives` writes include the probe. Against all other pairs, any scores for them win."""
    train, probe = split.train, split.probe
    if not 0 < others <= split.non_edges / 2 or hidden < _LEAST_EVIDENCE:
        return
    rules = ("degree", "reverse") if train.directed else ("degree",)
    kept = [counts_against(rule, split, probe.share_of_edges()) for rule in rules]
    if hidden != probe.edges and hidden not in [train.ranks.sum(int(mask.sum())) for mask in kept]:
        return
    message = (
        f"{role} has {hidden:,} of the {probe.edges:,} hidden edges, and only {others:,} of the {split.non_edges:,} "
        "non-edges. If these are the pairs that `split --negatives` wrote, then being listed already gives the answer "
        "away. Give `evaluate` the same --negatives"
    )
    # A model that lists its own best pairs does not find every hidden edge among so few.
    if others <= _MOST_NEGATIVES_PER_EDGE * hidden:
        raise InputError(message)
    warn(train.ranks, f"{message}.")


def _is_table(item: Any) -> bool:
    """As opposed to a row, in a list that is itself one table."""
    is_rows = isinstance(item, list) and all(isinstance(row, list | tuple) for row in item[:1])
    return is_rows or isinstance(item, str | os.PathLike) or hasattr(item, "columns") or getattr(item, "ndim", 0) == 2
