"""A scaling study, from the results of its runs."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hpclp.base import defaults
from hpclp.base.arrays import Array, Columns
from hpclp.base.errors import InputError
from hpclp.jobs.output import joined, table_of
from hpclp.mpi.timeline import PHASES
from hpclp.results.result import CIRCUMSTANCES, Result


@dataclass(frozen=True)
class Run:
    name: str
    result: Result
    """Without its rows, which may be many."""
    digest: str
    """Of the rows."""
    method: dict[str, Any]
    """The options that choose the algorithm, as they were settled. Their defaults depend on the graph's size."""

    @classmethod
    def of(cls, name: str, result: Result) -> "Run":
        if result.command == "scaling" or "supersteps" not in result.groups:
            raise InputError(f"{name} is a result of `{result.command}`, not a single run. Leave it out")
        if result.parameters.get("compiling"):
            raise InputError(
                f"{name} spent part of its time compiling kernels. Run it again, or make the runs with "
                "`hpclp scaling --record`, which warms up first"
            )
        digest = hashlib.sha256()
        for column in result.table.values():
            if column.dtype == float:
                column = np.where(np.isnan(column), np.nan, column)  # NaN has many bit patterns
            digest.update(repr(column.tolist()).encode() if column.dtype == object else column.data)
        return cls(name, replace(result, table={}), digest.hexdigest(), _method_of(result))


def _method_of(result: Result) -> dict[str, Any]:
    method = {name: result.parameters.get(name) for name in ("index", "max_degree")}
    if "centrality" in result.seconds:
        method["pivots"] = result.parameters["pivots"] or defaults.pivots_for(result.graph["vertices"])
    if "auc_error" in result:
        method["auc"] = "sampled" if (result["auc_error"] > 0).any() else "exact"
    return method


def study_of(runs: Iterable[Run], weak: bool) -> Result:
    """Runs on the same number of ranks are repeats. Speedups are against the smallest number."""
    runs = sorted(_alike(runs, weak), key=lambda run: run.result.ranks)
    results = [run.result for run in runs]
    repeats = {count: [one for one in results if one.ranks == count] for count in (one.ranks for one in results)}
    phases = [phase for phase in (*PHASES, "total") if any(phase in result.seconds for result in results)]
    measured = {(count, phase): _measure(alike, phase) for count, alike in repeats.items() for phase in phases}
    first = results[0]
    rows = [
        _row(count, phase, figures, measured[first.ranks, phase], count / first.ranks, weak)
        for (count, phase), figures in measured.items()
    ]
    parameters = {name: value for name, value in first.parameters.items() if name not in CIRCUMSTANCES}
    parameters |= {"kind": "weak" if weak else "strong", "studied": first.command, "rank_counts": list(repeats)}
    return Result(
        "scaling",
        table_of(rows),
        parameters,
        first.graph,
        results[-1].ranks,
        {"total": sum(result.seconds["total"] for result in results)},
        max(result.peak_memory for result in results),
        groups={"runs": table_of(list(map(_about, runs))), "supersteps": joined(list(_supersteps(repeats.values())))},
    )


def _alike(runs: Iterable[Run], weak: bool) -> Iterator[Run]:
    """Refuses a run that does not compare with the earlier ones as soon as it arrives, before more are made."""
    first_of_count: dict[int, Run] = {}
    for run in runs:
        peer = first_of_count.setdefault(run.result.ranks if weak else 0, run)
        first = next(iter(first_of_count.values()))
        one, other, both = peer.result, run.result, f"{peer.name} and {run.name}"
        if other.command != first.result.command:
            raise InputError(f"{first.name} and {run.name} are results of different commands. Leave one out")
        if one.graph.get("fingerprint") != other.graph.get("fingerprint"):
            cure = "Leave one out" if one.ranks == other.ranks else "Give --weak if the graph grows with the ranks"
            raise InputError(f"{both} are of different graphs. {cure}")
        for name in sorted({*one.parameters, *other.parameters}.difference(CIRCUMSTANCES)):
            if one.parameters.get(name) != other.parameters.get(name):
                raise InputError(f"{both} differ in `{name}`, so their times do not compare. Leave one out")
        if peer.digest != run.digest:
            raise InputError(
                f"{both} gave different results. Check that their input files were the same, and that an index of "
                "your own is deterministic. Otherwise this is a fault in hpclp"
            )
        for name, value in first.method.items():
            if run.method.get(name) != value:
                raise InputError(
                    f"{first.name} and {run.name} differ in `{name}` ({value}; {run.method.get(name)}), so their "
                    f"times do not compare. Give all the runs the same --{name.replace('_', '-')}"
                )
        yield run


def _measure(repeats: Sequence[Result], phase: str) -> dict[str, Any]:
    seconds = [result.seconds.get(phase, 0.0) for result in repeats]
    compute, sent, path = (_per_rank(repeats, phase, measure) for measure in ("compute", "bytes", "critical_path"))
    return {
        "seconds": np.mean(seconds),
        "seconds_std": np.std(seconds, ddof=1) if len(seconds) > 1 else np.nan,
        "imbalance": _quotient(compute.max(), compute.mean()),
        "bytes": round(sent.sum()),
        "modelled_seconds": path.sum(),
        "oversubscribed": any(result.ranks > result.parameters["cores"] for result in repeats),
    }


def _per_rank(repeats: Sequence[Result], phase: str, measure: str) -> Array:
    """The mean over the repeats, for each rank."""
    rows = joined([result.groups["supersteps"] for result in repeats])
    counts = (rows["phase"] == phase) | (phase == "total")
    return np.bincount(rows["rank"], rows[measure] * counts) / len(repeats)


def _row(count: int, phase: str, run: dict[str, Any], base: dict[str, Any], times: float, weak: bool) -> dict[str, Any]:
    """`run` has `times` as many ranks as `base`, and in a weak study as many times the work."""
    speedup, modelled = (
        _quotient(base[clock], run[clock]) * (times if weak else 1) for clock in ("seconds", "modelled_seconds")
    )
    # Gustafson's law solved for the serial share, or Amdahl's as Karp and Flatt solved it.
    excess = times - speedup if weak else times / speedup - 1
    return {
        "ranks": count,
        "phase": phase,
        "seconds": run["seconds"],
        "seconds_std": run["seconds_std"],
        "speedup": speedup,
        "efficiency": speedup / times,
        "serial_fraction": excess / (times - 1) if times > 1 else np.nan,
        "imbalance": run["imbalance"],
        "bytes": run["bytes"],
        "modelled_seconds": run["modelled_seconds"],
        "modelled_speedup": modelled,
        "oversubscribed": run["oversubscribed"],
    }


def _quotient(top: float, bottom: float) -> float:
    return top / bottom if top and bottom else np.nan


def _about(run: Run) -> dict[str, Any]:
    result = run.result
    return {
        "run": run.name,
        "ranks": result.ranks,
        "cores": result.parameters["cores"],
        "vertices": result.graph.get("vertices", 0),
        "edges": result.graph.get("edges", 0),
        "seconds": result.seconds["total"],
        "peak_memory": result.peak_memory,
    }


def _supersteps(by_count: Iterable[Sequence[Result]]) -> Iterator[Columns]:
    for repeats in by_count:
        for repeat, result in enumerate(repeats):
            rows = result.groups["supersteps"]
            length = len(rows["rank"])
            yield {"ranks": np.full(length, result.ranks), "repeat": np.full(length, repeat), **rows}
