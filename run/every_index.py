"""Times indices in every job on one graph, and prints a line of JSON for each. `benchmark.py --table` starts it.

Usage: every_index.py FILE KIND INDEX,INDEX
"""

import json
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from mpi4py import MPI

import hpclp
from hpclp.indices.dense_family import DenseScorer
from hpclp.indices.long_walks import LongWalkScorer
from hpclp.indices.registry import find_indices
from workload import KINDS, PER_VERTEX, TOP, Workload

PAIRS = 10_000
# On more vertices, the jobs that need every row of a dense or a long-walk index would take minutes.
MOST_ROWS = 3000


def seconds_of(call: Callable[[hpclp.Graph], hpclp.Result], read: Callable[[], hpclp.Graph]) -> float | str:
    """One run on a graph that was read afresh. A run that is short, or that had to compile, is made twice."""
    for is_first in (True, False):
        graph = read()
        MPI.COMM_WORLD.Barrier()
        start = time.perf_counter()
        try:
            result = call(graph)
        except hpclp.InputError:
            return "refused"
        seconds = MPI.COMM_WORLD.allreduce(time.perf_counter() - start, MPI.MAX)
        if is_first and seconds > 1 and not result.parameters.get("compiling"):
            break
    return seconds


def main() -> None:
    file, kind, names = sys.argv[1:]
    work, rng = Workload(Path(file), kind), np.random.default_rng(0)
    read = partial(hpclp.read, file, **KINDS[kind])
    pairs = np.column_stack([rng.choice(ends, PAIRS) for ends in work.edges.T])
    jobs = {
        "top": partial(hpclp.predict, top=TOP),
        "per vertex": partial(hpclp.predict, per_vertex=PER_VERTEX),
        "one vertex": partial(hpclp.predict, per_vertex=PER_VERTEX, vertices=pairs[:1, 0]),
        "pairs": partial(hpclp.score, pairs=pairs[pairs[:, 0] != pairs[:, 1]]),
        "AUC": partial(hpclp.evaluate, holdout=0.1),
    }

    def report(record: object) -> None:
        if MPI.COMM_WORLD.rank == 0:
            print(json.dumps(record), flush=True)

    graph = read()
    report(f"Seconds on {work.file.stem}: {graph.edges:,} edges, {work.two_hop_paths:,} paths of two hops.")
    for index in find_indices(names):
        if graph.space.left and index.family.needs_common_neighbour:
            continue
        timed = {DenseScorer: [], LongWalkScorer: ["one vertex"]}.get(index.family, jobs)
        cells = {
            name: seconds_of(partial(job, index=index.name, quiet=True), read)
            for name, job in jobs.items()
            if name in timed or graph.vertices <= MOST_ROWS
        }
        report({"index": index.name} | dict.fromkeys(jobs) | cells)


if __name__ == "__main__":
    main()
