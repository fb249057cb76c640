"""What goes wrong on real machines ends in one clear message, or is handled."""

import json
import resource
import sys

import networkx as nx
import pytest

import hpclp
from processes import started
from support import hpclp_command, run


def test_a_missing_library_is_named_once():
    done = hpclp_command("info", "karate", ranks=2, MPI4PY_LIBMPI="/no/such/libmpi.so")
    assert (done.returncode, done.stderr.count("no MPI library was found")) == (2, 1)
    assert "Traceback" not in done.stderr


def test_worlds_of_one_are_refused():
    done = hpclp_command("info", "karate", SLURM_STEP_NUM_TASKS="4")
    assert (done.returncode, done.stdout) == (2, "")
    assert "started 4 processes" in done.stderr


def test_an_interactive_shell_of_several_tasks_is_no_launch(monkeypatch):
    monkeypatch.setenv("SLURM_STEP_NUM_TASKS", "4")
    monkeypatch.setenv("SLURM_PTY_PORT", "1")
    assert hpclp.info("karate").ranks == 1


FAILING = """
from hpclp.base.errors import InputError
from hpclp.mpi import failure
from hpclp.mpi.world import ranks_of
failure.PATIENCE_SECONDS = 0.2
with failure.failing_together(ranks := ranks_of()):
    if ranks.rank == 1:
        raise InputError("only here")
    ranks.sum(1)
"""


def test_an_error_on_one_rank_ends_them_all():
    done = run(sys.executable, "-c", FAILING, ranks=2, timeout=120)
    assert done.returncode != 0
    assert done.stderr.count("hpclp: error: only here") == 1


POOLS = """
import json, os
for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"):
    os.environ.pop(name, None)
import numpy, polars, threadpoolctl
import hpclp
result = hpclp.predict([(0, 1), (1, 2)], index="ra")
import scipy.linalg
if result.rank == 0:
    print(json.dumps([polars.thread_pool_size(), *(pool["num_threads"] for pool in threadpoolctl.threadpool_info())]))
"""


def test_each_rank_keeps_to_one_thread_even_if_numpy_came_first():
    threads = json.loads(run(sys.executable, "-c", POOLS, ranks=2).stdout)
    assert len(threads) > 1
    assert set(threads) == {1}


@pytest.fixture(scope="module")
def long_table():
    return hpclp.predict(list(nx.gnm_random_graph(1000, 8000, seed=0).edges), index="ra", per_vertex=20)


@pytest.mark.parametrize("suffix", ["h5", "csv", "parquet"])
def test_a_full_disk_spares_the_earlier_output(tmp_path, long_table, suffix):
    output = tmp_path / f"links.{suffix}"
    long_table.save(output)
    earlier, limits = output.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    for room in range(0, len(earlier), len(earlier) // 7 + 1):
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
        try:
            with pytest.raises(hpclp.InputError, match=f"cannot write .*links.{suffix}: File too large"):
                long_table.save(output)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert (list(tmp_path.iterdir()), output.read_bytes()) == ([output], earlier)


def test_a_closed_pipe_is_no_error_to_report(tmp_path):
    nx.write_edgelist(nx.gnm_random_graph(1000, 8000, seed=0), tmp_path / "graph.txt", data=False)
    command = ("predict", tmp_path / "graph.txt", "--index", "ra", "--per-vertex", 20, "--quiet")
    with started(sys.executable, "-m", "hpclp", *command) as process:
        assert process.stdout.readline().split() == ["source", "target", "score"]
        process.stdout.close()
        assert process.stderr.read() == ""
