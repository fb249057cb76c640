"""`ranks=N` and `--ranks N`. This process has already started MPI as a world of one."""

import logging
import os
import signal
import sys
import threading

import networkx as nx
import pytest

import hpclp
from hpclp.base.errors import LostRankError
from hpclp.mpi.communicator import ranks_of
from hpclp.mpi.local_ranks import run_on_ranks
from processes import await_until, gated_index, has_ended, ranks_under, started
from support import assert_same_table, edges, hpclp_command, matrix, run, small_graph

GRAPH = small_graph(3)


def test_arguments_in_memory_give_the_result_of_one_rank():
    pairs = list(nx.non_edges(GRAPH))
    launched = hpclp.score(matrix(GRAPH), iter(pairs), index="cn", ranks=2)
    assert launched.ranks == 2
    assert launched["cn"].tolist() == [len(set(GRAPH[one]) & set(GRAPH[other])) for one, other in pairs]


def test_a_graph_that_was_read_earlier_is_shared_out():
    graphs = {"read": hpclp.read(matrix(GRAPH)), "array": edges(GRAPH), "named": "karate"}
    launched, alone = (hpclp.evaluate(graphs, index="ra", folds=2, ranks=count) for count in (2, None))
    assert launched.ranks == 2
    assert_same_table(launched.table, alone.table)
    assert_same_table(launched.groups["graphs"], alone.groups["graphs"])


def test_notes_and_mistakes_come_back(caplog):
    with caplog.at_level(logging.INFO, "hpclp"), pytest.raises(hpclp.InputError, match="does not have: 99"):
        hpclp.score([(0, 1), (1, 1), (1, 2)], [(0, 99)], ranks=2)
    assert sum("loop" in message for message in caplog.messages) == 1


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"ranks": 0}, "at least 1"),
        ({"ranks": 2, "comm": object()}, "not both"),
        ({"ranks": 2, "communities": threading.Lock()}, "cannot send"),
    ],
)
def test_what_cannot_be_launched_is_refused(keywords, message):
    with pytest.raises(hpclp.InputError, match=message):
        hpclp.predict("karate", **keywords)


def test_a_missing_launcher_is_named(monkeypatch):
    monkeypatch.setenv("HPCLP_MPIEXEC", "no-such-mpiexec")
    with pytest.raises(hpclp.InputError, match="no no-such-mpiexec to start"):
        hpclp.info("karate", ranks=2)


@pytest.mark.parametrize(
    ("version", "flags"),
    [
        ("Intel(R) MPI Library for Linux* OS", "-launcher fork -hosts localhost -genv I_MPI_PIN 0 -n 2 "),
        ("mpiexec version 1.3.4", "-n 2 "),
    ],
)
def test_a_launcher_gets_only_its_own_flags_and_its_error_is_shown(monkeypatch, tmp_path, version, flags):
    (launcher := tmp_path / "mpiexec").write_text(f'#!/bin/sh\necho "{version} refuses: $*"\nexit 7\n')
    launcher.chmod(0o755)
    monkeypatch.setenv("HPCLP_MPIEXEC", str(launcher))
    with pytest.raises(hpclp.InputError, match=r"could not start 2 ranks \(status 7\)") as caught:
        hpclp.info("karate", ranks=2)
    assert f"refuses: {flags}{sys.executable}" in str(caught.value)
    assert "memory" not in str(caught.value)


def test_long_messages_of_several_ranks_arrive_whole(capsys):
    def chatty():
        rank = ranks_of().rank
        for _ in range(20):
            sys.stdout.write(f"{str(rank) * 200_000}\n")
        return rank

    assert run_on_ranks(3, chatty) == 0
    assert sorted(capsys.readouterr().out.split()) == [str(rank) * 200_000 for rank in range(3) for _ in range(20)]


def test_the_command_line_prints_the_same_table_once():
    command = ("predict", "karate", "--index", "ra", "--top", 5)
    launched = hpclp_command(*command, "--ranks", 2)
    assert launched.stdout == hpclp_command(*command).stdout != ""
    assert launched.stderr.count("on 2 ranks") == 1


SCRIPT = """
import hpclp
print("started")
weight = 2
def own(train, pairs):
    return weight * (train @ train)[pairs[:, 0], pairs[:, 1]]
launched = hpclp.score("karate", [(0, 33), (2, 33)], index=own, ranks=2)
print(launched.ranks, launched["own"].tolist())
"""


def test_a_script_needs_no_main_guard_and_may_bring_its_own_function(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    done = run(sys.executable, tmp_path / "script.py")
    assert done.stdout == "started\n2 [8.0, 12.0]\n", done.stderr


def test_an_exception_on_one_rank_comes_back_as_itself():
    class Unreadable:
        def __iter__(self):
            from hpclp.mpi import failure

            failure.PATIENCE_SECONDS = 0.1
            raise ZeroDivisionError("only on rank 0")

    with pytest.raises(ZeroDivisionError, match="only on rank 0") as caught:
        hpclp.info(Unreadable(), ranks=2)
    assert "in __iter__" in caught.value.__notes__[0]


def test_a_killed_rank_is_reported_and_leaves_no_draft(tmp_path):
    def fatal(train, pairs):
        os.kill(os.getpid(), signal.SIGKILL)

    with pytest.raises(LostRankError, match="killed or crashed"):
        hpclp.predict("karate", index=fatal, output=tmp_path / "links.csv", ranks=2)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL], ids=lambda how: how.name)
def test_no_rank_outlives_the_caller(tmp_path, how):
    command = ("evaluate", "karate", "--index", gated_index(tmp_path, 1), "-o", tmp_path / "study.h5", "--ranks", 2)
    with started(sys.executable, "-m", "hpclp", *command) as caller:
        await_until(lambda: any(tmp_path.glob("*.resume/*.h5")))
        ranks = ranks_under(caller)
        caller.send_signal(how)
        assert caller.wait(60) == (130 if how == signal.SIGINT else -how)
    assert len(ranks) == 2
    await_until(lambda: all(map(has_ended, ranks)), 60)
