"""The tests in this folder are collective: each rank runs them all. test_rank_counts.py starts them under mpirun."""

import os
from pathlib import Path

import pytest

from hpclp.api import call
from hpclp.engine import pruning, rounds
from hpclp.evaluation import evaluate
from hpclp.mpi import memory
from hpclp.mpi.communicator import Ranks
from reading import folder  # noqa: F401 (a fixture)


def pytest_collection_modifyitems(items):
    for item in items:
        if Path(__file__).parent in item.path.parents:
            item.add_marker(pytest.mark.mpi)


@pytest.fixture(autouse=True)
def eager_pruning(monkeypatch):
    """Makes graphs of a few hundred vertices take the short cuts that are meant for hubs of thousands."""
    eager = pruning.Costs(hub_degree=12, paths_per_target=1, paths_per_lookup=2, cached_slots=100, paths_to_reorder=0)
    monkeypatch.setattr(pruning, "COSTS", eager)


@pytest.fixture(autouse=True)
def splits_on_all_ranks(monkeypatch):
    """The graphs here are small, so their splits would otherwise run side by side and send no message."""
    monkeypatch.setattr(evaluate, "_SMALL_EDGES", 0)


@pytest.fixture(autouse=True)
def default_node_size(monkeypatch):
    """test_rank_counts.py also runs these tests with smaller nodes than the machine."""
    if size := int(os.environ.get("TESTED_NODE_SIZE", "0")):
        form_nodes = Ranks.form_nodes
        monkeypatch.setattr(Ranks, "form_nodes", lambda ranks, most: form_nodes(ranks, most or size))


@pytest.fixture(autouse=True)
def nothing_kept(monkeypatch):
    """A second call on a Graph has to derive everything again, or comparing it with the first would prove nothing."""
    monkeypatch.setattr(call, "_SHARE_FOR_STORE", -1)


@pytest.fixture
def tight_memory(monkeypatch):
    """Gives the `memory=` that leaves a graph only `spare` bytes, so that a small one takes many rounds."""
    monkeypatch.setattr(memory, "LEAST_SPARE_BYTES", 1)

    def limit(graph, spare):
        monkeypatch.setattr(rounds, "_SHARE_FOR_GRAPH", 0.02)
        return 2**40 - memory.Budget.for_graph(2**40, graph.ranks, graph.vertices, 2 * graph.edges).spare + spare

    return limit
