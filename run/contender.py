"""Times one side of the benchmark on one graph, and prints a line of JSON per job. benchmark.py starts it.

Usage: contender.py hpclp|peers FILE KIND JOB,JOB THREADS REPEATS WALKS
"""

import json
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from workload import KINDS, PER_VERTEX, TOP, Workload

# Once the runs of a job have taken this long, they stop: noise and warming up no longer matter, and patience does.
LONG_SECONDS = 2


def best_run(run: Callable[[], tuple[float, Any]], repeats: int) -> tuple[float, Any]:
    """The same rule for both sides: one run warms up, and the fastest of all counts."""
    times: list[float] = []
    while len(times) <= repeats and sum(times) < LONG_SECONDS:
        answer = None  # an earlier result that stayed in memory would make the system find new pages for this one
        seconds, answer = run()
        times.append(seconds)
    return min(times), answer


def time_hpclp(work: Workload, jobs: list[str], repeats: int) -> Iterator[dict]:
    from mpi4py import MPI

    import hpclp

    world = MPI.COMM_WORLD
    is_root = world.rank == 0
    train, probe = work.split if is_root and "fold" in jobs else (None, None)
    pairs = work.pairs if is_root and "pairs" in jobs else None
    sources = work.sources if is_root and "l3" in jobs and work.third_hops.sum() > work.walks else None
    by_ra = partial(hpclp.predict, index="ra", motif="path" if work.kind == "directed" else None)
    read = partial(hpclp.read, work.file, **KINDS[work.kind])

    def total(found):
        return found["score"].sum()

    # The call to time, and the answer to take from its result.
    calls: dict[str, tuple[Callable, Callable]] = {
        "fold": (partial(hpclp.evaluate, probe=probe, index="local", auc="exact"), lambda found: found["auc"]),
        "top": (partial(by_ra, top=TOP), total),
        "per-vertex": (partial(by_ra, per_vertex=PER_VERTEX), total),
        "l3": (partial(hpclp.predict, index="l3", per_vertex=PER_VERTEX, vertices=sources), total),
        "default": (partial(hpclp.predict, top=TOP), lambda _: None),
        "pairs": (partial(hpclp.score, pairs=pairs, index="jaccard"), lambda found: found["jaccard"].sum()),
        "louvain": (partial(hpclp.communities, pivots=1), lambda found: found.modularity),
        "read": (lambda _, quiet: read(), lambda graph: graph.edges),
    }

    def run(job: str) -> tuple[float, Any]:
        graph = hpclp.read(train) if job == "fold" else read()  # afresh, so that nothing is kept from a run before
        world.Barrier()
        start = time.perf_counter()
        result = calls[job][0](graph, quiet=True)
        seconds = time.perf_counter() - start
        if getattr(result, "parameters", {}).get("compiling"):
            return run(job)
        return world.allreduce(result.seconds["louvain"] if job == "louvain" else seconds, MPI.MAX), result

    for job in jobs:
        seconds, result = best_run(partial(run, job), repeats)
        found = hpclp.communities(train) if job == "fold" else None
        if is_root:
            if found is not None:
                np.savez(work.communities_file, label=found["community"], centrality=found["centrality"])
            yield {"job": job, "seconds": seconds, "answer": calls[job][1](result), "paths": work.two_hop_paths}


def time_peers(work: Workload, jobs: list[str], repeats: int) -> Iterator[dict]:
    from peers import PEERS, use_threads

    def run(call: Callable[[], Any]) -> tuple[float, Any]:
        start = time.perf_counter()
        answer = call()
        return time.perf_counter() - start, answer

    use_threads(work.threads)
    for job in jobs:
        for name, prepare in PEERS[job].items():
            if call := prepare(work):
                seconds, answer = best_run(partial(run, call), repeats)
                yield {"job": job, "name": name, "seconds": seconds, "answer": answer() if callable(answer) else answer}


def main() -> None:
    side, file, kind, jobs, threads, repeats, walks = sys.argv[1:]
    timer = time_hpclp if side == "hpclp" else time_peers
    for record in timer(Workload(Path(file), kind, int(threads), float(walks)), jobs.split(","), int(repeats)):
        print(json.dumps(record | {"answer": np.asarray(record["answer"]).tolist()}), flush=True)


if __name__ == "__main__":
    main()
