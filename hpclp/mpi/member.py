"""One of the ranks that `crew` starts."""

import functools
import io
import logging
import os
import pickle
import signal
import sys
import threading
import traceback
from multiprocessing.connection import Client, Connection
from typing import Any

import cloudpickle

from hpclp.base.errors import InputError
from hpclp.mpi import progress
from hpclp.mpi.launcher import share_the_cores

log = logging.getLogger("hpclp")

_line: Connection
_speaking = threading.RLock()


def tell(topic: str, content: Any) -> None:
    """From a rank to the process that started it."""
    with _speaking:
        _line.send_bytes(cloudpickle.dumps((topic, content)))


def serve(address: str) -> None:
    """The life of a rank."""
    global _line
    _line = Client(address)
    share_the_cores()
    sys.stdout, sys.stderr = _Relay("stdout"), _Relay("stderr")
    try:
        from hpclp.mpi import failure
        from hpclp.mpi.world import ranks_of

        ranks = ranks_of()
        failure.last_words = _tell_error
        with failure.failing_together(ranks):
            tell("ready", ranks.rank)
            level, task = _line.recv()
            threading.Thread(target=_end_with_the_line, daemon=True).start()
            log.setLevel(level)
            log.addHandler(_Forwarder() if ranks.is_root else logging.NullHandler())
            progress.show = functools.partial(tell, "progress") if ranks.is_root else lambda _: None
            function = pickle.loads(task)
            del task
            value = function()
        if ranks.is_root:
            tell("returned", value)
    except BaseException as error:
        _tell_error(error)


def _end_with_the_line() -> None:
    _line.poll(None)
    os.kill(os.getpid(), signal.SIGTERM)


def _tell_error(error: BaseException) -> None:
    trace = "".join(traceback.format_exception(error)).rstrip()
    try:
        copy = pickle.loads(cloudpickle.dumps(error))
    except Exception:  # not every exception survives pickling
        copy = RuntimeError(repr(error))
    if not isinstance(error, InputError):
        copy.add_note(f"On a rank:\n{trace}")
    tell("raised", copy)


class _Forwarder(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tell("log", (record.levelno, record.getMessage()))


class _Relay(io.TextIOBase):
    """What a user's function prints appears where the caller's own output does, in a notebook too."""

    def __init__(self, stream: str) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        tell(self._stream, text)
        return len(text)
