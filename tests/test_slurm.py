"""Submits the scripts of slurm/ to a real SLURM, having changed only site.sh."""

import re
import shutil
import time

import pytest

import hpclp
from local_slurm import PARTITION, local_slurm, why_not
from processes import await_until, gated_index
from support import REPOSITORY, assert_same_table, edges, run, small_graph

pytestmark = pytest.mark.skipif(bool(why_not()), reason=str(why_not()))

TWO_NODES = ("--nodes=2", "--ntasks-per-node=1")


class Cluster:
    def __init__(self, folder, variables):
        self.folder, self._variables = folder, variables

    def run(self, *command):
        return run(*command, cwd=self.folder, **self._variables)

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


def test_a_mistake_fails_the_job_with_one_message(cluster):
    cluster.await_end(cluster.submit("run", *TWO_NODES, "--", "evaluate", "no-such-graph", "-o", "study.h5"), "FAILED")
    assert cluster.logs().count("hpclp: error") == 1


def test_worlds_of_one_are_refused(cluster):
    done = cluster.run("srun", f"--partition={PARTITION}", "--mpi=none", "-K", *TWO_NODES, "hpclp", "info", "karate")
    assert done.returncode != 0
    assert done.stdout == ""
    assert done.stderr.count("a world of its own") == 1
