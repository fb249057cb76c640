"""Graphs, data sets and ways to run the program, for all the tests."""

import os
import subprocess
import sys
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import strategies as st
from mpi4py import MPI

WORLD = MPI.COMM_WORLD
REPOSITORY = Path(__file__).parent.parent
seeds = st.integers(0, 2**16)

# Started once MPI is up, a child must not think that it belongs to this world.
_INHERITED = ("PMI_", "PMIX_", "OMPI_COMM", "OMPI_MCA_ess", "OMPI_MCA_orte", "OMPI_APP", "ORTE_", "HYDRA_")
_OPEN_MPI = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
}


def environment(**more):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(_INHERITED)}
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    # Tests share the cores, so ranks must not spin while they wait.
    return inherited | _OPEN_MPI | {"PATH": path, "MPIR_CVAR_ENABLE_HEAVY_YIELD": "1"} | more


def run(*command, ranks=None, timeout=600, cwd=None, **variables):
    launcher = ["mpirun", "-n", str(ranks)] if ranks else []
    words = [*launcher, *map(str, command)]
    return subprocess.run(
        words,
        env=environment(**variables),
        cwd=cwd,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=timeout,
    )


def hpclp_command(*arguments, **how):
    return run(sys.executable, "-m", "hpclp", *arguments, **how)


def data_file(pattern):
    """A file under HPCLP_DATA. The test is skipped without it."""
    if "HPCLP_DATA" not in os.environ:
        pytest.skip("HPCLP_DATA is not set, so the published networks are not at hand")
    found = sorted(Path(os.environ["HPCLP_DATA"]).rglob(pattern))
    if not found:
        pytest.skip(f"{pattern} is not under HPCLP_DATA")
    return found[0]


def data_graph(name):
    return nx.Graph(np.loadtxt(data_file(f"{name}.txt.gz"), dtype=int, usecols=(0, 1)).tolist())


def matrix(graph):
    """The adjacency matrix of a NetworkX graph on 0 to n - 1. Unlike an edge list, it keeps isolated vertices."""
    return sp.csr_array(nx.to_scipy_sparse_array(graph, range(len(graph)), weight=None))


def edges(graph):
    return np.array(list(graph.edges)).reshape(-1, 2)


def small_graph(seed):
    """A few dozen vertices in clusters, with a second component and an isolated vertex."""
    rng = np.random.default_rng(seed)
    clusters = nx.planted_partition_graph(3, int(rng.integers(4, 11)), 0.6, 0.1, seed=seed)
    return shuffled(nx.disjoint_union_all([clusters, nx.path_graph(4), nx.empty_graph(1)]), rng)


def hub_graph(seed):
    """Many leaves on a few hubs, so that scores tie in droves and the pruning has something to skip."""
    rng = np.random.default_rng(seed)
    leaves, hubs = int(rng.integers(200, 320)), int(rng.integers(1, 6))
    graph = nx.gnm_random_graph(leaves, int(rng.integers(0, 2 * leaves)), seed=seed)
    for hub in range(leaves, leaves + hubs):
        share = rng.choice([0.3, 0.6, 1.0])
        graph.add_edges_from((hub, leaf) for leaf in range(leaves) if rng.random() < share)
    return shuffled(graph, rng)


def shuffled(graph, rng):
    return nx.relabel_nodes(graph, dict(zip(graph, rng.permutation(len(graph)).tolist(), strict=True)))


def hide(graph, share, seed):
    """A training graph and a probe."""
    hidden = np.random.default_rng(seed).permutation(edges(graph))[: max(round(share * graph.size()), 1)]
    train = graph.copy()
    train.remove_edges_from(hidden.tolist())
    return train, hidden


def table(result):
    """A result's columns on every rank, so that all ranks pass or fail together."""
    return WORLD.bcast(result.table)


def assert_same_table(one, other):
    assert list(one) == list(other)
    for name in one:
        np.testing.assert_array_equal(one[name], other[name], err_msg=name)
