"""Runs a function on new ranks of this machine, for `ranks=N`.

The caller pickles the function into a private folder and starts mpiexec. The ranks send their notes, their output and
the outcome back through one named pipe in that folder. A rank ends itself when nobody reads the pipe any more, so none
outlives the caller.
"""

import contextlib
import fcntl
import functools
import io
import logging
import os
import pickle
import select
import signal
import subprocess
import sys
import tempfile
import threading
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

import cloudpickle

from hpclp.base.errors import InputError, LostRankError
from hpclp.mpi import progress
from hpclp.mpi.launcher import launch_command, share_the_cores

log = logging.getLogger("hpclp")

_RANK_PROGRAM = f"import sys; from {__name__} import rank_main; rank_main(sys.argv[1])"
_SECONDS_TO_EXIT = 5


def run_on_ranks(count: int, task: Callable[[], Any], task_of_others: Callable[[], Any] | None = None) -> Any:
    """Calls `task` on `count` new ranks, and returns or raises what rank 0's call does.

    With `task_of_others`, only rank 0 calls `task`, so that only it needs a copy of large arguments.
    """
    outcome: dict[str, Any] = {}
    with tempfile.TemporaryDirectory(prefix="hpclp-") as name:
        folder = Path(name)
        _dump((log.getEffectiveLevel(), task), folder / "first")
        _dump((log.getEffectiveLevel(), task_of_others or task), folder / "others")
        with _launched(count, folder) as (launcher, pipe):
            for topic, content in _messages(pipe):
                if topic == "log":
                    log.log(*content)
                elif topic == "progress":
                    progress.show(content)
                elif topic in ("stdout", "stderr"):
                    with progress.display.cleared():
                        getattr(sys, topic).write(content)
                else:
                    outcome.setdefault(topic, content)
        launcher_said = (folder / "log").read_text(errors="replace").strip()
    if "raised" in outcome:
        raise outcome["raised"]
    if "returned" in outcome:
        return outcome["returned"]
    status = f"(status {launcher.returncode})"
    if "started" not in outcome:
        raise InputError(f"{launcher.args[0]} could not start {count} ranks {status}. It said:\n{launcher_said}")
    raise LostRankError(
        f"a rank was killed or crashed {status}. If the system killed it for its memory, lower --memory or use fewer "
        f"ranks. The launcher said:\n{launcher_said}"
    )


def _dump(value: Any, path: Path) -> None:
    try:
        with path.open("wb") as file:
            cloudpickle.dump(value, file)
    except (pickle.PicklingError, TypeError) as error:
        raise InputError(
            f"ranks= cannot send the arguments to the new ranks: {error}. "
            "Make such an object inside your function, or start the script with mpirun"
        ) from error
    except OSError as error:
        raise InputError(f"ranks= cannot write its arguments to {path.parent}: {error.strerror}. Set TMPDIR") from error


@contextlib.contextmanager
def _launched(count: int, folder: Path) -> Iterator[tuple[Any, IO[bytes]]]:
    """The running launcher, and the pipe from its ranks, which ends once they and the launcher have."""
    command, environment = launch_command(count, "-c", _RANK_PROGRAM, str(folder))
    os.mkfifo(folder / "pipe")
    # Until the launcher exits, this end keeps the pipe from reading as finished, also before any rank has opened it.
    held_open = os.open(folder / "pipe", os.O_RDWR)
    with (folder / "pipe").open("rb") as pipe, (folder / "log").open("wb") as output:
        # In a session of its own, the launcher does not get Ctrl-C, which is this process's to act on.
        launcher = subprocess.Popen(
            command, env=environment, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True
        )

        def await_exit() -> None:
            launcher.wait()
            os.close(held_open)

        threading.Thread(target=await_exit, daemon=True).start()
        try:
            yield launcher, pipe
        finally:
            launcher.terminate()
            progress.show([])  # Ranks that are ended from outside leave their bar open.
            try:
                launcher.wait(_SECONDS_TO_EXIT)
            except subprocess.TimeoutExpired:
                launcher.kill()


def _messages(pipe: IO[bytes]) -> Iterator[tuple[str, Any]]:
    with contextlib.suppress(EOFError, pickle.UnpicklingError):  # A rank may be killed in the middle of a message.
        while True:
            yield pickle.load(pipe)


def rank_main(name: str) -> None:
    """The program of each new rank."""
    folder = Path(name)
    if not folder.exists():
        sys.exit("The launcher put a rank on another machine. Start hpclp with the launcher instead of with --ranks.")
    caller = _Caller(folder / "pipe")
    share_the_cores()
    sys.stdout, sys.stderr = _ForwardedStream(caller, "stdout"), _ForwardedStream(caller, "stderr")
    try:
        # These import NumPy, which must come after its thread pools have been sized.
        from hpclp.mpi import failure
        from hpclp.mpi.communicator import ranks_of

        ranks = ranks_of()
        failure.report_before_abort = caller.send_error
        caller.send("started", True)
        with failure.failing_together(ranks):
            with (folder / ("first" if ranks.is_root else "others")).open("rb") as file:
                if ranks.is_root:  # A caller that is killed could not remove this copy of its data.
                    Path(file.name).unlink()
                level, task = pickle.load(file)
            log.setLevel(level)
            log.addHandler(_ForwardedLog(caller) if ranks.is_root else logging.NullHandler())
            progress.show = functools.partial(caller.send, "progress")
            value = task()
        if ranks.is_root:
            caller.send("returned", value)
    except BaseException as error:
        caller.send_error(error)


class _Caller:
    """A rank's end of the pipe."""

    def __init__(self, path: Path) -> None:
        # Without O_NONBLOCK, this would wait for good if the caller were already gone.
        self._pipe = os.fdopen(os.open(path, os.O_WRONLY | os.O_NONBLOCK), "wb")
        os.set_blocking(self._pipe.fileno(), True)
        self._thread_lock, self._rank_lock = threading.RLock(), path.with_name("lock").open("wb")
        threading.Thread(target=self._exit_with_caller, daemon=True).start()

    def send(self, topic: str, content: Any) -> None:
        message = cloudpickle.dumps((topic, content))
        with self._thread_lock:
            fcntl.flock(self._rank_lock, fcntl.LOCK_EX)  # A pipe keeps only short messages apart by itself.
            try:
                self._pipe.write(message)
                self._pipe.flush()
            finally:
                fcntl.flock(self._rank_lock, fcntl.LOCK_UN)

    def send_error(self, error: BaseException) -> None:
        try:
            copy = pickle.loads(cloudpickle.dumps(error))
        except Exception:  # Not every exception survives pickling.
            copy = RuntimeError(repr(error))
        if not isinstance(error, InputError):
            copy.add_note(f"On a rank:\n{''.join(traceback.format_exception(error)).rstrip()}")
        self.send("raised", copy)

    def _exit_with_caller(self) -> None:
        poll = select.poll()
        poll.register(self._pipe, select.POLLERR)
        poll.poll()
        os.kill(os.getpid(), signal.SIGTERM)


class _ForwardedLog(logging.Handler):
    def __init__(self, caller: _Caller) -> None:
        super().__init__()
        self._caller = caller

    def emit(self, record: logging.LogRecord) -> None:
        self._caller.send("log", (record.levelno, record.getMessage()))


class _ForwardedStream(io.TextIOBase):
    """What a rank prints appears where the caller's own output does, in a notebook too."""

    def __init__(self, caller: _Caller, stream: str) -> None:
        self._caller, self._stream = caller, stream

    def write(self, text: str) -> int:
        self._caller.send(self._stream, text)
        return len(text)
