"""The tests in this folder are collective: each rank runs them all. test_rank_counts.py starts them under mpirun."""

from pathlib import Path

import pytest

from hpclp.engine import rounds
from hpclp.engine.thrift import Thrift
from hpclp.indices import two_hop
from hpclp.mpi import memory
from reading import folder  # noqa: F401 (a fixture)


def pytest_collection_modifyitems(items):
    for item in items:
        if Path(__file__).parent in item.path.parents:
            item.add_marker(pytest.mark.mpi)


@pytest.fixture(autouse=True)
def eager_pruning(monkeypatch):
    """Makes graphs of a few hundred vertices take the short cuts that are meant for hubs of thousands."""
    eager = Thrift(hub_degree=12, paths_per_row=1, paths_per_lookup=2, cached_slots=100, paths_to_cluster=0)
    monkeypatch.setattr(two_hop, "THRIFT", eager)


@pytest.fixture
def tight_memory(monkeypatch):
    """Gives the `memory=` that leaves a graph only `spare` bytes, so that a small one takes many rounds."""
    monkeypatch.setattr(memory, "LEAST_SPARE_BYTES", 1)

    def limit(graph, spare):
        monkeypatch.setattr(rounds, "_SHARE_FOR_WHOLE", 0.2)
        return 2**40 - memory.Budget.for_graph(2**40, graph.ranks, graph.vertices, 2 * graph.edges).spare + spare

    return limit
