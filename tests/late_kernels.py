"""A program for two ranks that lists the kernels which `hpclp compile` leaves for later jobs.

Other tests fill the cache too, so it looks at the signatures that the kernels were asked for, and not at the cache.
"""

import gc
import importlib
import json
import pkgutil
import sys
from functools import partial
from pathlib import Path

import networkx as nx
import numpy as np

import hpclp
from hpclp.api import compiling
from hpclp.base import jit
from support import WORLD, edges, matrix


def signatures():
    """Those of each kernel, on any rank."""
    own = [
        (f"{kernel.__module__}.{kernel.__name__}", {str(signature) for signature in kernel.signatures})
        for kernel in gc.get_objects()
        if type(kernel) is jit._Kernel
    ]
    everyone = [item for items in WORLD.allgather(own) for item in items]
    return {name: set().union(*(found for other, found in everyone if other == name)) for name, _ in everyone}


def run_other_jobs(folder):
    graph = nx.powerlaw_cluster_graph(700, 4, 0.5, seed=1)
    links, pairs = edges(graph), np.array([[0, 699], [5, 300]], np.int32)
    timed = np.column_stack([links, 1.5 + links[:, 0] % 7, np.arange(len(links))])
    for read in (
        partial(hpclp.read, matrix(graph)),
        partial(hpclp.read, timed.astype(int), weight=3, time=4),
        partial(hpclp.read, links.astype(np.uint16), directed=True),
    ):
        loaded = read()
        hpclp.info(loaded)
        hpclp.communities(loaded, pivots=8)
        hpclp.evaluate(loaded, holdout=0.1)
        hpclp.predict(loaded)
        for index in ("aa", "hdi-w", "salton-cc", "ecn", "ncc", "lp", "ppr", "pa"):
            hpclp.predict(loaded, index=index, top=1, explain=True)
            hpclp.predict(loaded, index=index, per_vertex=40, vertices=[3, 400], among=range(300))
            hpclp.score(loaded, pairs[:1], index=index)
            hpclp.evaluate(loaded, index=index, holdout=0.2, auc=50, per_vertex=1)
    hpclp.evaluate(links, index="cn-cc,ra-cc,aa-cc", alpha="0:1:0.05", holdout=0.1)
    hpclp.predict(links, two_mode=True, per_vertex=3, side="right", output=folder / "links.csv")
    hpclp.predict("karate", index="stack", per_vertex=2)
    hpclp.convert(nx.relabel_nodes(graph, "gene{}".format), folder / "graph.h5")
    hpclp.split(folder / "graph.h5", output=folder / "splits", folds=2)


def main(folder):
    for module in pkgutil.walk_packages(hpclp.__path__, "hpclp."):
        if module.name != "hpclp.__main__":
            importlib.import_module(module.name)
    compiling._is_complete = lambda _: False
    hpclp.compile()
    before = signatures()
    run_other_jobs(folder)
    late = {name: sorted(found - before[name]) for name, found in signatures().items() if found - before[name]}
    if WORLD.rank == 0:
        print(json.dumps({"never": sorted(name for name, found in before.items() if not found), "late": late}))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
