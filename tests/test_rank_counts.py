"""The long jobs on several ranks. They are in one file so that pytest-xdist never runs two of them at once."""

import json
import sys

import pytest

from support import REPOSITORY, hpclp_command, run

TWO_NODES_OVER_TCP = {
    "MPIR_CVAR_CH4_NETMOD": "ofi",
    "FI_PROVIDER": "tcp",
    "FI_TCP_IFACE": "lo",
    "MPIR_CVAR_NUM_CLIQUES": "2",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,tcp",
    "OMPI_MCA_btl_tcp_if_include": "lo",
}
NODE_TESTS = "engine/test_collectives.py engine/test_communities.py engine/test_reproducibility.py"
MESSAGE_TESTS = f"{NODE_TESTS} engine/test_evaluate.py engine/test_kinds.py engine/test_sinks.py engine/test_splits.py"


@pytest.mark.parametrize(
    ("ranks", "tests", "variables"),
    [
        (2, "engine", {"MPIR_CVAR_ENABLE_HEAVY_YIELD": "0"}),  # with a core each, yielding triples the time
        (3, MESSAGE_TESTS, {"TESTED_NODE_SIZE": "1"}),
        (3, NODE_TESTS, {"TESTED_NODE_SIZE": "2"}),
        (4, NODE_TESTS, TWO_NODES_OVER_TCP),
    ],
    ids=["two-on-one-node", "three-nodes-of-one", "three-on-unequal-nodes", "four-on-two-nodes"],
)
def test_the_engine_under_mpirun(ranks, tests, variables):
    # `-m mpi4py` aborts all ranks when one fails, where they would otherwise wait for it for ever.
    command = [
        sys.executable,
        "-m",
        "mpi4py",
        "-m",
        "pytest",
        "-x",
        "-q",
        "-p",
        "no:cacheprovider",
        f"--hypothesis-profile={'seeded' if ranks == 2 else 'brief'}",  # more ranks may have to share cores
        *(f"tests/{name}" for name in tests.split()),
    ]
    done = run(*command, ranks=ranks, cwd=REPOSITORY, OPENBLAS_NUM_THREADS="1", **variables)
    assert done.returncode == 0, done.stdout[-6000:] + done.stderr[-3000:]
    assert done.stdout.count(" passed") == ranks


def test_nothing_compiles_under_mpirun_after_hpclp_compile(tmp_path):
    program = REPOSITORY / "tests" / "late_kernels.py"
    done = run(sys.executable, "-m", "mpi4py", program, tmp_path, ranks=2, PYTHONPATH=":".join(sys.path))
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == {"never": [], "late": {}}
    again = hpclp_command("compile", "--json")
    assert again.returncode == 0 and "Compiling" not in again.stderr
