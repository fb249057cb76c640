"""The experiments of the two papers on one network, with our figures set beside the published ones."""

import functools
from collections.abc import Collection, Iterator, Sequence
from typing import Protocol

import numpy as np

from hpclp.graph.graph import Graph
from hpclp.indices.registry import find_indices
from hpclp.inputs.catalogue import shipped_table
from hpclp.jobs.describe import EXACT_DISTANCE_VERTICES, SAMPLED_SOURCES
from hpclp.papers.tables import Part, Row

# Each paper's protocol, as options of `evaluate`.
_PROTOCOLS: dict[str, Row] = {
    "paper1": {"folds": 10, "alpha": "0:1:0.1", "repeats": 1, "top": "mean"},
    "paper2": {"holdout": 0.1, "delta": "0:8:1", "epsilon": "0.001,0.01", "repeats": 20, "top": 100},
}
# A dense index gets all the splits up to this multiple of --dense-limit vertices. The ten eigenproblems of `spm` cost
# about as much as 3³ of the others' inverses.
_DENSE_LIMIT_FACTORS = {"spm": 1, "act": 3, "cosplus": 3, "dicn": 3}
_NUMBERS = ("parameter", "ours", "std", "published", "difference", "leaked", "leaked_parameter", "leaked_difference")
_ONLY_PUBLISHED = "gnn"
# Paper 1 times Louvain on its five largest networks, without naming them.
_TIMED = ("yeast", "power", "ca-astroph", "soc-epinions1", "amazon0601")
_NETWORKS_OF_CURVES = {"paper1": "paper1-table5", "paper2": "paper2-table2"}


class NetworkJobs(Protocol):
    """The jobs that the experiments run on a network. Every method is collective, and answers on every rank."""

    name: str
    graph: Graph
    repeats: int | None
    """None stands for each paper's own number."""
    dense_limit: int | None

    def topology(self) -> dict[str, float]: ...

    def louvain_seconds(self) -> tuple[float, float]:
        """On one rank, and on all."""

    def evaluate(self, options: Row, leaked: bool) -> list[Row]:
        """The rows of `evaluate`. If `leaked`, its communities are those of the whole graph, probe included."""


@functools.cache
def published(part: Part) -> dict[str, dict[str, float]]:
    """For each network of a part, the figure of each quantity. We do not have the data behind the papers' plots."""
    if part.kind == "louvain":
        return {network: {} for network in _TIMED}
    rows = shipped_table(_NETWORKS_OF_CURVES[part.paper] if part.kind == "curve" else part.name)
    networks = [name for name in rows[0] if name != "quantity"]
    if part.kind == "curve":
        return {network: {part.index: np.nan} for network in networks}
    return {network: {row["quantity"]: float(row[network] or "nan") for row in rows} for network in networks}


def reproduced_rows(jobs: NetworkJobs, parts: Sequence[Part], indices: Collection[str]) -> Iterator[Row]:
    """The rows of these parts. If `indices` has any, the others are left out. Collective."""
    network = jobs.name
    topology = jobs.topology() if any(part.kind == "topology" for part in parts) else {}
    for part in parts:
        if part.kind == "topology":
            yield from _topology_rows(part, network, topology)
        elif part.kind == "louvain":
            yield from _louvain_rows(part, jobs)
    for paper in _NETWORKS_OF_CURVES:
        cells = [
            (part, quantity)
            for part in parts
            if part.paper == paper and part.metric
            for quantity in published(part)[network]
            if not indices or _index_of(quantity) in indices
        ]
        # One evaluation serves all the paper's tables and curves.
        names = sorted({_index_of(quantity) for _, quantity in cells} - {_ONLY_PUBLISHED})
        ranked = {_index_of(quantity) for part, quantity in cells if part.metric != "auc"}
        honest = list(_evaluations(jobs, paper, names, ranked))
        with_communities = [name for name in names if name.endswith(("-w", "-cc"))]
        leaked = list(_evaluations(jobs, paper, with_communities, ranked, leaked=True))
        for part, quantity in cells:
            yield from _index_rows(part, network, quantity, _variants(honest, quantity), _variants(leaked, quantity))


def _evaluations(
    jobs: NetworkJobs, paper: str, names: Sequence[str], ranked: set[str], leaked: bool = False
) -> Iterator[Row]:
    """The rows of `evaluate` under the paper's protocol, with the number of `splits` behind each.

    Precision and recall cost more passes, so only the families of the `ranked` indices get them.
    """
    families: dict[object, list[str]] = {}
    for index in find_indices(names) if names else ():
        families.setdefault(index.name if index.name in _DENSE_LIMIT_FACTORS else index.family, []).append(index.name)
    for indices in families.values():
        options: Row = _PROTOCOLS[paper] | {"index": indices, "repeats": jobs.repeats or _PROTOCOLS[paper]["repeats"]}
        if not ranked.intersection(indices):
            options["top"] = 0
        splits, remark = options["repeats"] * options.get("folds", 1), ""
        if (affordable := _affordable_splits(jobs, indices[0], splits)) < splits:
            options |= {"folds": None, "holdout": 0.1, "repeats": affordable}
            splits, remark = affordable, f"{affordable} of the {splits} splits, by --dense-limit"
        for row in jobs.evaluate(options, leaked):
            yield row | {"splits": 0 if row.get("note") else splits, "note": row.get("note") or remark}


def _affordable_splits(jobs: NetworkJobs, index: str, splits: int) -> int:
    """A dense index takes cubic time, so this many splits take as long as all of them would at the limit."""
    if jobs.dense_limit is None or index not in _DENSE_LIMIT_FACTORS:
        return splits
    return max(round(splits * (_DENSE_LIMIT_FACTORS[index] * jobs.dense_limit / jobs.graph.vertices) ** 3), 1)


def _topology_rows(part: Part, network: str, topology: dict[str, float]) -> Iterator[Row]:
    for quantity in published(part)[network]:
        is_sampled = quantity == "mean_distance" and topology["vertices"] > EXACT_DISTANCE_VERTICES
        note = f"estimated from {SAMPLED_SOURCES:,} sources" * is_sampled
        yield _row(part, network, quantity, ours=topology[quantity], note=note)


def _louvain_rows(part: Part, jobs: NetworkJobs) -> Iterator[Row]:
    network, (serial, parallel) = jobs.name, jobs.louvain_seconds()
    if (ranks := jobs.graph.ranks.size) == 1:
        yield _row(part, network, "1 rank", ours=serial, note="give --ranks N for the parallel time")
    else:
        yield _row(part, network, "1 rank", ours=serial)
        yield _row(part, network, f"{ranks} ranks", ours=parallel)


def _index_rows(part: Part, network: str, quantity: str, honest: list[Row], leaked: list[Row]) -> Iterator[Row]:
    if not honest:
        yield _row(part, network, quantity, note="as published only")
        return
    if part.kind == "table":
        honest, leaked = _best(honest), _best(leaked)
    for position, row in enumerate(honest):
        figures = {"parameter": _parameter(row), "ours": row[part.metric], "splits": row["splits"], "note": row["note"]}
        if part.metric == "auc":
            figures["std"] = row["auc_std"]
        if leaked:
            figures |= {"leaked": leaked[position][part.metric], "leaked_parameter": _parameter(leaked[position])}
        yield _row(part, network, quantity, **figures)


def _variants(rows: list[Row], quantity: str) -> list[Row]:
    """A quantity is an index, and perhaps its ε."""
    index, _, epsilon = quantity.partition(" ")
    return [row for row in rows if row["index"] == index and (not epsilon or row["epsilon"] == float(epsilon))]


def _best(rows: list[Row]) -> list[Row]:
    """Paper 1 takes the α strictly between 0 and 1 of the best AUC, and paper 2 the δ of the best precision."""
    if len(rows) < 2:
        return rows
    if rows[0]["alpha"] is not None:
        return [max((row for row in rows if 0 < row["alpha"] < 1), key=lambda row: row["auc"] or 0)]
    return [max((row for row in rows if row["delta"]), key=lambda row: row["precision"] or 0)]


def _parameter(row: Row) -> float | None:
    return row["delta"] if row["alpha"] is None else row["alpha"]


def _index_of(quantity: str) -> str:
    return quantity.partition(" ")[0]


def _row(part: Part, network: str, quantity: str, note: str = "", splits: int = 0, **figures: float | None) -> Row:
    numbers = dict.fromkeys(_NUMBERS, np.nan) | {name: float(x) for name, x in figures.items() if x is not None}
    numbers["published"] = theirs = published(part)[network].get(quantity, np.nan)
    numbers |= {"difference": numbers["ours"] - theirs, "leaked_difference": numbers["leaked"] - theirs}
    return {"part": part.name, "network": network, "quantity": quantity, **numbers, "splits": splits, "note": note}
