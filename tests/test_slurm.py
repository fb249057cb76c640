"""Submits the scripts of slurm/ to a real SLURM, having changed only site.sh."""

import contextlib
import os
import pty
import re
import shutil
import subprocess
import time

import pytest
from mpi4py import MPI

import hpclp
from local_slurm import PARTITION, local_slurm, why_not
from processes import await_until, gated_index
from support import REPOSITORY, assert_same_table, edges, environment, run, small_graph

pytestmark = pytest.mark.skipif(bool(why_not()), reason=str(why_not()))

PLUGIN = "pmix" if MPI.get_vendor()[0] == "Open MPI" else "pmi2"
TWO_NODES = ("--nodes=2", "--ntasks-per-node=1")


class Cluster:
    def __init__(self, folder, variables):
        self.folder, self._variables = folder, variables

    def run(self, *command):
        return run(*command, cwd=self.folder, **self._variables)

    def in_terminal(self, *command, typed=""):
        """All that the command printed on a terminal of its own."""
        ours, theirs = pty.openpty()
        printed = b""
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
        with subprocess.Popen(command, env=environment(PS1="ready>", **self._variables), cwd=self.folder, **streams):
            os.close(theirs)
            with contextlib.suppress(OSError):  # This is how a terminal says that its last writer is gone.
                while piece := os.read(ours, 4096):
                    printed += piece
                    if typed and b"ready>" in printed:
                        os.write(ours, typed.encode())
                        typed = ""
        os.close(ours)
        return printed.decode()

    def submit(self, *arguments):
        done = self.run("slurm/submit", *arguments)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def states(self, job):
        return set(re.findall(r"JobState=(\w+)", self.run("scontrol", "show", "job", job).stdout))

    def await_end(self, job, state="COMPLETED"):
        await_until(lambda: not self.states(job) & {"PENDING", "RUNNING", "COMPLETING"}, pause=0.3)
        assert self.states(job) == {state}, self.logs()

    def logs(self):
        return "".join(log.read_text() for log in self.folder.glob("*.log"))


@pytest.fixture(scope="module")
def slurm():
    with local_slurm() as variables:
        yield variables


@pytest.fixture
def cluster(slurm, tmp_path):
    folder = tmp_path / "with a space"
    site = shutil.copytree(REPOSITORY / "slurm", folder / "slurm") / "site.sh"
    site.write_text(site.read_text().replace("PARTITION=", f"PARTITION={PARTITION}"))
    return Cluster(folder, slurm)


def test_a_run_on_two_nodes_queues_again_when_warned_and_finishes(cluster):
    index = gated_index(cluster.folder, 2)
    job = cluster.submit("run", *TWO_NODES, "--", "evaluate", "karate", "--index", index, "--folds=4", "-o", "study.h5")
    await_until(lambda: any(cluster.folder.glob("study.h5.resume/*.h5")))
    cluster.run("scancel", "--batch", "--signal=USR1", job)  # as SLURM does a minute before the time limit
    await_until(lambda: cluster.states(job) == {"PENDING"}, 60, pause=0.3)
    gated_index(cluster.folder, 99)
    time.sleep(2)  # a node refuses a job in the second in which it ended it. By itself, SLURM would wait two minutes
    cluster.run("scontrol", "update", f"JobId={job}", "StartTime=now")
    cluster.await_end(job)
    assert "resuming after" in cluster.logs()
    study = hpclp.load(cluster.folder / "study.h5")
    assert study.ranks == 2
    assert_same_table(study.table, hpclp.evaluate("karate", index=index, folds=4).table)


def test_an_array_evaluates_each_network(cluster):
    network = cluster.folder / "my $network.txt"
    network.write_text("".join(f"{one} {other}\n" for one, other in edges(small_graph(0))))
    (cluster.folder / "list").write_text(f"# networks\nkarate\n\n{network.name}")
    cluster.await_end(cluster.submit("networks", "--ntasks=1", "--", "list", "out", "--index", "ra", "--folds", "2"))
    for file, graph in {"1-karate.h5": "karate", "2-my $network.h5": network}.items():
        assert_same_table(
            hpclp.load(cluster.folder / "out" / file).table, hpclp.evaluate(graph, index="ra", folds=2).table
        )


def test_the_last_job_of_a_scaling_study_collects_the_others(cluster):
    cluster.await_end(job := cluster.submit("scaling", "--", "1,2:2", "study", "predict", "karate", "--index", "ra"))
    assert "NumNodes=2" in cluster.run("scontrol", "show", "job", str(int(job) - 1)).stdout
    study = hpclp.load(cluster.folder / "study" / "scaling.h5")
    assert study.groups["runs"]["ranks"].tolist() == [1, 1, 1, 2, 2, 2]
    assert "already holds runs" in cluster.run("slurm/submit", "scaling", "--", "1,2", "study", "info", "karate").stderr


@pytest.mark.parametrize("node_size", [1, 2])
def test_ranks_share_memory_under_srun(cluster, node_size):
    launcher = ["srun", f"--partition={PARTITION}", f"--mpi={PLUGIN}", "-K", "--overcommit", "--nodes=1", "--ntasks=2"]
    job = ["predict", "karate", "--index", "ra-cc", "--per-vertex", "3", "--node-size", node_size, "-o", "links.h5"]
    done = cluster.run(*launcher, "hpclp", *job)
    assert done.returncode == 0, done.stderr
    links = hpclp.load(cluster.folder / "links.h5")
    assert (links.ranks, links.parameters["node_size"]) == (2, node_size)
    assert_same_table(links.table, hpclp.predict("karate", index="ra-cc", per_vertex=3).table)


def test_a_mistake_fails_the_job_with_one_message(cluster):
    cluster.await_end(cluster.submit("run", *TWO_NODES, "--", "evaluate", "no-such-graph", "-o", "study.h5"), "FAILED")
    assert cluster.logs().count("hpclp: error") == 1


def test_worlds_of_one_are_refused(cluster):
    done = cluster.run("srun", f"--partition={PARTITION}", "--mpi=none", "-K", *TWO_NODES, "hpclp", "info", "karate")
    assert done.returncode != 0
    assert done.stdout == ""
    assert done.stderr.count("a world of its own") == 1


# As Jupyter starts a kernel: in a session of its own, with the variables of the launcher but without its socket.
KERNEL = """
import subprocess, sys
code = "import asyncio; loops = [asyncio.new_event_loop() for _ in range(20)]; import hpclp; "
code += "print(hpclp.info('karate').ranks, hpclp.info('karate', ranks=2).ranks)"
sys.exit(subprocess.run([sys.executable, "-c", code], start_new_session=True).returncode)
"""


def test_a_notebook_under_srun_runs_alone_and_starts_ranks(cluster):
    done = cluster.run("srun", f"--partition={PARTITION}", f"--mpi={PLUGIN}", "--ntasks=1", "python", "-c", KERNEL)
    assert (done.returncode, done.stdout) == (0, "1 2\n"), done.stderr


def test_an_interactive_shell_runs_alone_and_its_steps_do_not(cluster):
    typed = [
        "hpclp info karate",
        "hpclp info karate --ranks 3",
        f"srun --overlap --mpi={PLUGIN} hpclp info karate",
        "srun --overlap --mpi=none -K hpclp info karate",
        "exit\n",
    ]
    step = ("srun", f"--partition={PARTITION}", "--time=1", f"--mpi={PLUGIN}", *TWO_NODES, "--pty")
    printed = cluster.in_terminal(*step, "bash", "--norc", typed="; ".join(typed))
    assert re.findall(r"s on (\d) rank", printed) == ["1", "3", "2"], printed
    assert printed.count("a world of its own") == 1
    assert "s on 2 ranks" in cluster.in_terminal(*step, "hpclp", "info", "karate")
