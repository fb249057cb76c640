"""Compiles every kernel ahead of time, by running small jobs that between them call each one in every form."""

import contextlib
import hashlib
import logging
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, Unpack

import numba
import numpy as np
from numba.core.registry import cpu_target

import hpclp
from hpclp.api.call import running
from hpclp.api.functions import implements
from hpclp.base import jit
from hpclp.engine.merging import Merger
from hpclp.engine.rank_counts import Levels, RankCounts
from hpclp.indices.registry import find_indices
from hpclp.jobs.output import table_of
from hpclp.mpi.communicator import Ranks, ranks_of
from hpclp.mpi.library import MPI
from hpclp.mpi.local_ranks import run_on_ranks
from hpclp.mpi.memory import LEAST_SPARE_BYTES, Budget
from hpclp.options.studies import COMPILE, CompileKeywords
from hpclp.results.result import Result

# A job takes the options that say on which ranks it runs.
Job = Callable[..., Any]

log = logging.getLogger("hpclp")


@implements(COMPILE)
def compile(**options: Unpack[CompileKeywords]) -> Result:
    """Compiles every kernel into the cache, so that no later run waits. The table has their number and the folder.

    The ranks of a node compile different kernels at once. A lone process starts two ranks, since some kernels serve
    only the exchanges between ranks.
    """
    with running(COMPILE, None, options) as call:
        count = compile_kernels(call.ranks) if call.ranks.size > 1 else run_on_ranks(2, _on_world)
        call.emit(table_of([{"compiled": count, "folder": str(jit.cache_folder())}]))
        return call.finish({})


def _on_world() -> int:
    return compile_kernels(ranks_of())


def compile_kernels(ranks: Ranks) -> int:
    """Returns how many were not in the cache. It returns at once if it has done its work before. Collective."""
    before, record = len(jit.compiled), _record_file(ranks.size > 1)
    if ranks.min(int(_is_complete(record) or _is_complete(_record_file(True)))):
        return 0
    if ranks.is_root:
        log.info("Compiling every kernel into %s. This takes a few minutes, once.", jit.cache_folder())
    with tempfile.TemporaryDirectory(prefix="hpclp-") as folder:
        with ranks.agreed():
            jobs = list(_jobs(Path(folder)))
            for job in jobs[ranks.node.rank :: ranks.node.size]:
                job(comm=MPI.COMM_SELF, quiet=True)
        if ranks.size > 1:
            # Ranks exchange through memory within a node, and through messages between nodes.
            group: Any = ranks.node.comm.Split(ranks.node.rank // 2) if ranks.smallest_node > 1 else ranks.comm.Dup()
            for job in jobs:
                for node_size in (None, 1):
                    job(comm=group, node_size=node_size, quiet=True)
            group.Free()
    ranks.barrier()
    try:
        record.write_text("\n".join(file.name for file in record.parent.iterdir() if not file.suffix))
    except OSError:
        log.warning("%s is not writable, so nothing is kept. Set NUMBA_CACHE_DIR to a folder that is.", record.parent)
    return int(ranks.sum(len(jit.compiled) - before))


def compile_for_local_indices(rank: int) -> None:
    """On a first run, has even ranks compile the kernels of communities while odd ranks compile those of the walk.

    In the job itself, all ranks would come to each kernel together and wait for one of them. This is not collective.
    """
    done = jit.cache_folder() / f"local-{hpclp.__version__}.txt"
    if done.exists():
        return
    log.info("Compiling kernels. They are kept in %s, and `hpclp compile` makes all the others.", done.parent)
    alone: dict[str, Any] = {"comm": MPI.COMM_SELF, "quiet": True}
    if rank % 2 == 0:
        hpclp.communities("karate", **alone)
        tally = RankCounts(Levels.of(np.ones(1, np.int64))).tally  # the odd ranks would come to these kernels last
        tally(np.ones(1), np.ones(1, np.int64))
        Merger.by(range(1), 0).take(Merger.by(range(0), 0))
    else:  # these indices take the same kernels as all 27, but no centralities
        labels = np.column_stack([np.arange(34), np.arange(34) % 2])
        hpclp.evaluate("karate", index="cn,aa,ra,cn-w,aa-w,ra-w", communities=labels, folds=2, **alone)
    with contextlib.suppress(OSError):  # without a writable folder, every run is a first run
        done.touch()


def _record_file(has_exchanges: bool) -> Path:
    """The file that lists the cache as it was when this code was last compiled in full, on this kind of machine."""
    machine = numba.__version__, sys.version, cpu_target.target_context.codegen().magic_tuple(), has_exchanges
    digest = hashlib.sha256(repr(machine).encode())
    for file in sorted(Path(hpclp.__file__).parent.rglob("*.py")):
        digest.update(file.read_bytes())
    return jit.cache_folder() / f"{digest.hexdigest()[:32]}.txt"


def _is_complete(record: Path) -> bool:
    names = record.read_text().split() if record.exists() else []
    return bool(names) and all(record.with_name(name).exists() for name in names)


def _jobs(folder: Path) -> Iterator[Job]:
    """Those that compile longest come first."""
    rng = np.random.default_rng(0)  # the graph is dense enough for every short cut of the pruned search
    edges = np.minimum(rng.integers(120, size=(1500, 2)), rng.integers(120, size=(1500, 2)))
    rows, pairs = np.column_stack([edges, rng.integers(1, 9, (1500, 2))]), edges[edges[:, 0] != edges[:, 1]]
    predict, evaluate = partial(hpclp.predict, edges), partial(hpclp.evaluate, edges, holdout=0.2)
    for index in ("ra", "jaccard-w", "l3", "car", "ra-cc", "ecn", "ncc", "katz", "pa", "act"):
        yield partial(predict, index=index, top=5, explain=True, exclude=pairs[:9, ::-1])
        yield partial(predict, index=index, per_vertex=2, vertices=edges[:1, 0], among=edges[:, 1])
        yield partial(evaluate, index=index, per_vertex=2)
    yield partial(evaluate, index="stack", per_vertex=2)
    attributes = {"vertex": np.unique(edges), "size": np.unique(edges) / 7, "kind": (np.unique(edges) % 3).astype(str)}
    yield partial(predict, index="stack", explain=True, attributes=attributes)
    # A walk is compiled for each of a few numbers of channels.
    yield partial(evaluate, index="jaccard,ra", auc=100, keep_connected=True)
    for count in (4, 9, 16, 39):
        yield partial(evaluate, index="ra-cc", alpha=np.linspace(0, 1, count).tolist(), pivots=4)
    yield _load_formulas
    yield partial(hpclp.score, edges, pairs, index="local,lp,ppr,pa,car")
    yield partial(evaluate, index="ra", negatives="degree", top="mean")
    yield partial(hpclp.info, edges)
    yield partial(hpclp.communities, np.column_stack([np.arange(9), np.arange(9) + 1]))  # a path is like a map
    kinds: list[dict[str, Any]] = [{"directed": True, "weight": 3, "time": 4}, {"two_mode": True, "weight": 3}]
    for kind in kinds:
        yield partial(hpclp.communities, rows, **kind)
        yield partial(hpclp.evaluate, rows, index="l3,pa,stack", holdout=0.2, **kind)
    yield partial(_use_files, folder, pairs)


def _load_formulas(**where: Any) -> None:
    """A normalised index has a kernel of its own, which its three forms share."""
    for index in find_indices("local")[::3]:
        hpclp.predict("karate", index=index.name, top=1, **where)


def _use_files(folder: Path, pairs: Any, **where: Any) -> None:
    """Reading and writing, and the ways of a graph that is too large for the cache and for the budget."""
    ranks = ranks_of(where["comm"])
    if ranks.on_this_machine < ranks.size:  # other machines cannot see the folder
        return
    folder = ranks.broadcast(folder)
    if ranks.is_root:
        (folder / "named.csv").write_text("source,target\n" + "".join(f"v{x},v{y}\n" for x, y in pairs))
        (folder / "scores.txt").write_text("".join(f"{x} {y} 0.5\n" for x, y in np.argwhere(np.tri(34, k=-1))))
    ranks.barrier()
    hpclp.predict(folder / "named.csv", index="ra", top=3, output=folder / "links.graphml", **where)
    hpclp.evaluate("karate", index="cn", holdout=0.2, scores={"other": folder / "scores.txt"}, **where)
    hpclp.generate(folder / "large.txt", vertices=2**17, degree=4, **where)
    graph = hpclp.read(folder / "large.txt", **where)
    hpclp.predict(graph, index="l3", per_vertex=1, vertices=[0], **where)
    least = 2**40 - Budget.for_graph(2**40, ranks, graph.vertices, 2 * graph.edges).spare + LEAST_SPARE_BYTES
    hpclp.predict(graph, index="ra", per_vertex=1, vertices=[graph.vertices - 1], memory=least, **where)
    hpclp.communities(graph, pivots=1, memory=least, **where)
