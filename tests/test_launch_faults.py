"""What goes wrong on real machines ends in one clear message, or is handled."""

import json
import resource
import sys

import networkx as nx
import pytest

import hpclp
from hpclp.mpi import limits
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


def test_several_ranks_that_lost_their_launcher_are_refused():
    done = hpclp_command("info", "karate", PMI_FD="99", PMI_RANK="0", PMI_SIZE="4")
    assert (done.returncode, done.stdout) == (2, "")
    assert "closed their connection" in done.stderr


@pytest.mark.parametrize(
    ("membership", "mounts", "files"),
    [
        (
            "0::/batch/job/step",
            ["/ {0} rw shared:4 - cgroup2 none rw"],
            {
                "batch/job/step/memory.max": "max",
                "batch/job/step/cpu.max": "max 100000",
                "batch/job/memory.max": 2**29,
                "batch/job/cpu.max": "800000 100000",
                "batch/cpu.max": "350000 100000",
                "batch/other/memory.max": 1,
            },
        ),
        ("0::/login", ["/ {0} rw - cgroup2 none rw"], {"login/memory.high": 2**29, "login/cpu.max": "3000 1000"}),
        (
            "4:memory:/box/job\n3:cpu,cpuacct:/job\n2:cpuset:/other\n0::/",
            ["/box {0}/memory rw - cgroup none rw,memory", "/ {0}/cpu rw - cgroup none rw,cpu,cpuacct"],
            {
                "memory/memory.limit_in_bytes": 2**63 - 4096,
                "memory/job/memory.limit_in_bytes": 2**29,
                "cpu/cpu.cfs_quota_us": -1,
                "cpu/cpu.cfs_period_us": 100000,
                "cpu/job/cpu.cfs_quota_us": 300000,
                "cpu/job/cpu.cfs_period_us": 100000,
            },
        ),
    ],
    ids=["v2", "v2 slice", "v1 in a container"],
)
def test_the_limits_are_those_of_our_own_cgroup(tmp_path, monkeypatch, membership, mounts, files):
    table = "\n".join(f"30 20 0:25 {mount.format(tmp_path)}" for mount in ["/ / rw - ext4 /dev/sda1 rw", *mounts])
    for name, text in {"cgroup": membership, "mountinfo": table, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(limits, "_PROCESS", tmp_path)
    assert (limits.machine_memory.__wrapped__(), limits.cpu_quota.__wrapped__()) == (2**29, 3)


FAILING = """
from hpclp.base.errors import InputError
from hpclp.mpi import failure
from hpclp.mpi.communicator import ranks_of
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


@pytest.mark.parametrize("suffix", ["h5", "csv", "parquet", "xlsx"])
def test_a_full_disk_spares_the_earlier_output(tmp_path, long_table, suffix):
    output = tmp_path / f"links.{suffix}"
    long_table.save(output)
    earlier, before = output.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    for room in range(0, len(earlier), len(earlier) // 7 + 1):
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, before[1]))
        try:
            with pytest.raises(hpclp.InputError, match=f"cannot write .*links.{suffix}: File too large"):
                long_table.save(output)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)
        assert (list(tmp_path.iterdir()), output.read_bytes()) == ([output], earlier)


def test_a_closed_pipe_is_no_error_to_report(tmp_path):
    nx.write_edgelist(nx.gnm_random_graph(1000, 8000, seed=0), tmp_path / "graph.txt", data=False)
    command = ("predict", tmp_path / "graph.txt", "--index", "ra", "--per-vertex", 20, "--quiet")
    with started(sys.executable, "-m", "hpclp", *command) as process:
        assert process.stdout.readline().split() == ["source", "target", "score"]
        process.stdout.close()
        assert process.stderr.read() == ""
