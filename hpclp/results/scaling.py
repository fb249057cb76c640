"""A scaling study from the results of its runs: medians, their spread, speedups and memory, for each phase."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hpclp.base import defaults
from hpclp.base.arrays import Array, Columns
from hpclp.base.errors import InputError
from hpclp.base.words import counted
from hpclp.evaluation.summary import stacked
from hpclp.jobs.output import table_of
from hpclp.mpi.timeline import PHASES
from hpclp.results.result import CIRCUMSTANCES, Result

# A point is noisy if its slowest and fastest repeats are this share of its median apart.
NOISY_RANGE = 0.25
# A short phase always varies by that much, so its range must also be this share of the whole run.
_NOTICEABLE_RANGE = 0.05


@dataclass(frozen=True)
class TimedRun:
    name: str
    result: Result
    """Without its rows, which may be many."""
    digest: str
    """Of the rows."""
    method: dict[str, Any]
    """The options that choose the algorithm, as they were settled. Their defaults depend on the graph's size."""

    @classmethod
    def of(cls, name: str, result: Result) -> "TimedRun":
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


def study_of(runs: Iterable[TimedRun], weak: bool) -> Result:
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
        groups={"runs": table_of(list(map(_about, runs))), "supersteps": stacked(list(_supersteps(repeats.values())))},
    )


def _alike(runs: Iterable[TimedRun], weak: bool) -> Iterator[TimedRun]:
    """Refuses a run that does not compare with the earlier ones as soon as it arrives, before more are made."""
    first_of_count: dict[int, TimedRun] = {}
    nodes_of_count: dict[int, int] = {}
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
        if (nodes := _nodes(other)) and nodes_of_count.setdefault(other.ranks, nodes) != nodes:
            raise InputError(
                f"the runs on {counted(other.ranks, 'rank')} used different numbers of nodes, {run.name} among them, "
                "so they are not repeats. Make a study of each layout"
            )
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


def warnings_about(study: Result) -> list[str]:
    """What keeps the study's measured times from being taken at face value."""
    rows, warnings = study.rows(), []
    if crowded := sorted({row["ranks"] for row in rows if row["oversubscribed"]}):
        warnings.append(
            f"The runs on {', '.join(map(str, crowded))} ranks had more ranks than cores, so their measured times say "
            "nothing about scaling. The modelled columns are an estimate: the critical path with a core per rank."
        )
    totals = [row for row in rows if row["phase"] == "total"]
    for total in (row for row in totals if row["noisy"]):
        phases = (row for row in rows if row["ranks"] == total["ranks"] and row is not total)
        worst = max(phases, key=lambda row: row["seconds_max"] - row["seconds_min"])
        warnings.append(
            f"The time on {counted(total['ranks'], 'rank')} is noisy: its runs took from {total['seconds_min']:.3g} to "
            f"{total['seconds_max']:.3g} s, and `{worst['phase']}` varied most. The study uses the median. Raise "
            "--repeats, or use a larger graph or a quieter machine."
        )
    if single := [row["ranks"] for row in totals if row["seconds_std"] is None]:
        warnings.append(f"There is only one run on {', '.join(map(str, single))} ranks, so noise cannot be seen.")
    return warnings


def _measure(repeats: Sequence[Result], phase: str) -> dict[str, Any]:
    """Medians over the repeats, so that one slow run, as from a busy file system, does not move a point."""
    seconds = [result.seconds.get(phase, 0.0) for result in repeats]
    compute, sent, path = (_per_rank(repeats, phase, measure) for measure in ("compute", "bytes", "critical_path"))
    whole_run = np.median([result.seconds["total"] for result in repeats])
    return {
        "nodes": _nodes(repeats[0]) or np.nan,
        "seconds": np.median(seconds),
        "seconds_min": min(seconds),
        "seconds_max": max(seconds),
        "seconds_std": np.std(seconds, ddof=1) if len(seconds) > 1 else np.nan,
        "noisy": bool(np.ptp(seconds) > max(NOISY_RANGE * np.median(seconds), _NOTICEABLE_RANGE * whole_run)),
        "imbalance": np.median([_quotient(run.max(), run.mean()) for run in compute]),
        "bytes": round(np.median(sent.sum(axis=1))),
        "node_memory": np.median(list(map(_node_memory, repeats))) if phase == "total" else np.nan,
        "modelled_seconds": np.median(path.sum(axis=1)),
        "oversubscribed": any(result.ranks > result.parameters["cores"] for result in repeats),
    }


def _per_rank(repeats: Sequence[Result], phase: str, measure: str) -> Array:
    """A row for each repeat, and a column for each rank."""
    tables = (result.groups["supersteps"] for result in repeats)
    return np.array([np.bincount(rows["rank"], rows[measure] * _in_phase(rows, phase)) for rows in tables])


def _in_phase(supersteps: Columns, phase: str) -> Array:
    return (supersteps["phase"] == phase) | (phase == "total")


def _nodes(result: Result) -> int:
    """0 for a result that does not record them."""
    return len(set(result.groups["supersteps"].get("node", ())))


def _node_memory(result: Result) -> float:
    """The bytes of the fullest node, as the sum of its ranks' peaks. NaN for a result that does not record them."""
    rows = result.groups["supersteps"]
    if "peak_memory" not in rows:
        return np.nan
    peaks, nodes = np.zeros(result.ranks), np.zeros(result.ranks, int)
    np.maximum.at(peaks, rows["rank"], rows["peak_memory"])
    nodes[rows["rank"]] = rows["node"]
    return float(np.bincount(nodes, peaks).max())


def _row(count: int, phase: str, run: dict[str, Any], base: dict[str, Any], times: float, weak: bool) -> dict[str, Any]:
    """`run` has `times` as many ranks as `base`, and in a weak study as many times the work."""
    speedup, modelled = (
        _quotient(base[clock], run[clock]) * (times if weak else 1) for clock in ("seconds", "modelled_seconds")
    )
    # Gustafson's law solved for the serial share, or Amdahl's as Karp and Flatt solved it.
    excess = times - speedup if weak else times / speedup - 1
    return {
        "ranks": count,
        "nodes": run["nodes"],
        "phase": phase,
        "seconds": run["seconds"],
        **{name: run[name] for name in ("seconds_min", "seconds_max", "seconds_std", "noisy")},
        "speedup": speedup,
        "efficiency": speedup / times,
        "serial_fraction": excess / (times - 1) if times > 1 else np.nan,
        "imbalance": run["imbalance"],
        "bytes": run["bytes"],
        "node_memory": run["node_memory"],
        "modelled_seconds": run["modelled_seconds"],
        "modelled_speedup": modelled,
        "oversubscribed": run["oversubscribed"],
    }


def _quotient(top: float, bottom: float) -> float:
    return top / bottom if top and bottom else np.nan


def _about(run: TimedRun) -> dict[str, Any]:
    result = run.result
    return {
        "run": run.name,
        "ranks": result.ranks,
        "nodes": _nodes(result) or np.nan,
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
