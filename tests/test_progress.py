import io
import logging
import sys

import pytest

import hpclp
from hpclp.mpi import progress
from hpclp.mpi.communicator import ranks_of
from hpclp.mpi.progress import NoteHandler, Progress


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture(autouse=True)
def without_waiting(monkeypatch):
    for name in ("_QUIET_SECONDS", "_SECONDS_BETWEEN_UPDATES", "_SECONDS_BETWEEN_LINES"):
        monkeypatch.setattr(progress, name, 0)


def test_a_log_gets_one_line_for_the_tasks_under_way(caplog):
    with caplog.at_level(logging.INFO, "hpclp"), Progress(ranks_of(), "splits", 2) as splits:
        for _ in range(2):
            with Progress(ranks_of(), "walk", 4) as walk:
                walk.advance()
            splits.advance()
    assert list(dict.fromkeys(caplog.messages)) == ["walk: 25%", "splits: 50%", "splits: 50%, walk: 25%"]


def test_a_note_does_not_run_into_the_bar(monkeypatch):
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    with Progress(ranks_of(), "splits", 2) as splits:
        splits.advance()
        NoteHandler().emit(logging.makeLogRecord({"msg": "A note."}))
    first, last = (line.rstrip("\r").split("\r") for line in terminal.getvalue().split("\n"))
    assert first[-1] == "A note."
    assert "splits:  50%|" in last[-2]
    assert last[-1].isspace()


def test_ranks_that_we_start_draw_their_bar_on_the_callers_terminal(monkeypatch):
    def impatient(train, pairs):
        progress._QUIET_SECONDS = 0
        with Progress(ranks_of().alone, "thinking", 2) as thinking:
            thinking.advance()
        return pairs[:, 0]

    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    hpclp.score("karate", [(0, 9), (1, 9)], index=impatient, ranks=2)
    assert "thinking:  50%|" in terminal.getvalue()
    assert terminal.getvalue().rstrip("\r").rpartition("\r")[2].isspace()
