"""Ranks that this process starts on its own machine, and its line to each of them.

A line is a Unix socket in a private folder. A rank ends itself when its line closes, so none outlives the caller.
"""

import contextlib
import logging
import pickle
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from multiprocessing.connection import Connection, wait
from typing import Any

from hpclp.base.errors import InputError, LostRankError
from hpclp.mpi import progress
from hpclp.mpi.launcher import launch_command

log = logging.getLogger("hpclp")

_MEMBER = "import sys; from hpclp.mpi.member import serve; serve(sys.argv[1])"
_SECONDS_TO_LEAVE = 5


def run_on_ranks(count: int, first: bytes, others: bytes, listeners: Mapping[str, Callable[[Any], None]]) -> Any:
    """Calls a pickled function on each of `count` new ranks, and returns or raises what rank 0's does.

    `first` is rank 0's function. What a rank passes to `member.tell` goes to the listener of that topic.
    """
    outcome: dict[str, Any] = {}
    # The launcher's own output is only of interest if no rank could say what went wrong.
    with tempfile.TemporaryFile("w+", errors="replace") as noise:
        with _started(count, noise) as (launcher, server):
            for line, topic, content in _messages(launcher, server):
                if topic == "ready":
                    line.send((log.getEffectiveLevel(), others if content else first))
                elif topic == "log":
                    log.log(*content)
                elif topic == "progress":
                    progress.show(content)
                elif topic in ("stdout", "stderr"):
                    getattr(sys, topic).write(content)
                elif topic in listeners:
                    listeners[topic](content)
                else:
                    outcome.setdefault(topic, content)
        if "raised" in outcome:
            raise outcome["raised"]
        if "returned" not in outcome:
            noise.seek(0)
            raise LostRankError(
                f"a rank ended without a word (status {launcher.returncode}). If the system killed it for its memory, "
                f"lower --memory or use fewer ranks. The launcher said:\n{noise.read().strip()}"
            )
    return outcome["returned"]


@contextlib.contextmanager
def _started(count: int, output: Any) -> Iterator[tuple[subprocess.Popen[bytes], socket.socket]]:
    with tempfile.TemporaryDirectory(prefix="hpclp-") as folder, socket.socket(socket.AF_UNIX) as server:
        try:
            server.bind(f"{folder}/line")
        except OSError as error:  # a socket's path has room for about 100 bytes
            raise InputError(f"cannot start ranks from {folder}: {error}. Set TMPDIR to a short, local path") from error
        server.listen(count)
        command, environment = launch_command(count, "-c", _MEMBER, server.getsockname())
        # In a session of its own, the launcher does not hear Ctrl-C, which is this process's to act on.
        launcher = subprocess.Popen(
            command, env=environment, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True
        )
        try:
            yield launcher, server
        finally:
            launcher.terminate()
            progress.show([])  # ranks that are ended from outside leave their bar open
            try:
                launcher.wait(_SECONDS_TO_LEAVE)
            except subprocess.TimeoutExpired:
                launcher.kill()


def _messages(launcher: subprocess.Popen[bytes], server: socket.socket) -> Iterator[tuple[Any, str, Any]]:
    """What the ranks say, until they and their launcher have ended."""
    lines: list[Any] = []
    while lines or launcher.poll() is None:
        for line in wait([server, *lines], None if lines else 0.02):
            if line is server:
                lines.append(Connection(server.accept()[0].detach()))
                continue
            try:
                message = line.recv_bytes()  # type: ignore[union-attr]
            except (EOFError, OSError):
                lines.remove(line)
            else:
                topic, content = pickle.loads(message)
                yield line, topic, content
