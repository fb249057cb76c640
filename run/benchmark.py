"""Times hpclp and its peers side by side, checks that their answers agree, and prints the ratios.

    python run/benchmark.py GRAPH[:KIND]... [--jobs fold,top] [--ranks 2] [--repeats 3] [--walks 2e9]
    python run/benchmark.py --table GRAPH[:KIND]... [--index ra,l3]

A graph is an edge list of a simple graph on 0 to n - 1, separated by spaces, and may be compressed. The kinds
`weighted` and `directed` give it synthetic weights or directions, and `two-mode` takes its columns as the two sides.
The peers come with the `bench` extra. With --table, hpclp alone runs every index in every job, on every kind of graph
unless one is named.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from tabulate import tabulate

from workload import KINDS, write_as

JOBS = ("fold", "top", "per-vertex", "l3", "default", "pairs", "louvain", "read")
JOBS_OF_KIND = {
    "plain": JOBS,
    "weighted": ("top", "per-vertex"),
    "directed": ("top", "per-vertex"),
    "two-mode": ("l3",),
}
# No library has hpclp's default index, so it stands beside the peer's `ra`, and their answers are not compared.
PEERS_JOB = {"default": "top"}


def records_of(script: str, arguments: list, ranks: int = 0) -> list[dict]:
    """Each side has a process of its own, so that neither's idle threads or ranks slow the other."""
    command = [
        *(["mpirun", "-n", ranks] if ranks else []),
        sys.executable,
        Path(__file__).with_name(script),
        *arguments,
    ]
    output = subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True).stdout
    return [json.loads(line) for line in output.splitlines()]


def agree(job: str, ours: float, theirs: list[float]) -> bool:
    if job == "louvain":
        return ours >= 0.99 * min(theirs)
    tolerance = {"rtol": 0, "atol": 1e-4} if job == "fold" else {"rtol": 1e-9}
    return all(np.allclose(ours, answer, **tolerance) for answer in theirs)


def compare(file: Path, kind: str, options: argparse.Namespace) -> list[dict]:
    jobs = [job for job in options.jobs.split(",") if job in JOBS_OF_KIND[kind]]
    if not jobs:
        return []
    limits, rows = [options.ranks, options.repeats, options.walks], []
    results = records_of("contender.py", ["hpclp", file, kind, ",".join(jobs), *limits], options.ranks)
    peers = records_of(
        "contender.py", ["peers", file, kind, ",".join({PEERS_JOB.get(job, job) for job in jobs}), *limits]
    )
    for ours in results:
        job = ours["job"]
        rivals = [peer for peer in peers if peer["job"] == PEERS_JOB.get(job, job)]
        fastest, answers = min(rivals, key=lambda peer: peer["seconds"]), [peer["answer"] for peer in rivals]
        rows.append(
            {
                "job": job,
                "kind": kind,
                "graph": file.stem.removesuffix(f"-{kind}"),
                "hpclp (s)": ours["seconds"],
                "fastest peer": fastest["name"],
                "peer (s)": fastest["seconds"],
                "ratio": fastest["seconds"] / ours["seconds"],
                "agrees": None if job in PEERS_JOB else agree(job, ours["answer"], answers),
                "ns per path": 1e9 * ours["seconds"] / ours["paths"] if job in ("top", "per-vertex") else None,
                "modularity ratio": ours["answer"] / min(answers) if job == "louvain" else None,
            }
        )
        print(*list(rows[-1].values())[:8], file=sys.stderr)  # so that a run which is cut short has said something
    return rows


def print_comparison(rows: list[dict]) -> None:
    rows.sort(key=lambda row: JOBS.index(row["job"]))
    print(tabulate(rows, "keys", "github", floatfmt=".3g"), end="\n\n")
    ratios: dict[tuple[str, str], list[float]] = {}
    for row in rows:
        ratios.setdefault((row["job"], row["kind"]), []).append(row["ratio"])
    summary = [(*group, statistics.geometric_mean(found), min(found)) for group, found in ratios.items()]
    print(tabulate(summary, ("job", "kind", "geometric mean of the ratios", "worst"), "github", floatfmt=".3g"))
    if any(row["agrees"] is False for row in rows):
        sys.exit("Some answers disagree.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("graphs", nargs="+", metavar="GRAPH[:KIND]")
    parser.add_argument("--jobs", default=",".join(JOBS))
    parser.add_argument("--ranks", type=int, default=2, help="hpclp's ranks, and the peers' threads")
    parser.add_argument("--repeats", type=int, default=3, help="the most runs after the one that warms up")
    parser.add_argument("--walks", type=float, default=np.inf, help="time l3 on sampled sources with this many walks")
    parser.add_argument("--table", action="store_true", help="time every index in every job, without the peers")
    parser.add_argument("--index", default="all", help="the indices of --table")
    options, rows = parser.parse_args(), []

    with tempfile.TemporaryDirectory() as folder:
        for graph, _, named in (word.partition(":") for word in options.graphs):
            for kind in [named] if named else KINDS if options.table else ["plain"]:
                file = write_as(kind, Path(graph), Path(folder))
                if options.table:
                    about, *cells = records_of("every_index.py", [file, kind, options.index], options.ranks)
                    print(about, tabulate(cells, "keys", "github", floatfmt=".2g"), sep="\n\n", end="\n\n", flush=True)
                else:
                    rows += compare(file, kind, options)
    if not options.table:
        print_comparison(rows)


if __name__ == "__main__":
    main()
