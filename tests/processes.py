"""Programs that a test interrupts while they run."""

import contextlib
import subprocess
import time

import psutil

from support import environment

_GATED_INDEX = """
import time
from pathlib import Path

def gated(train, pairs):
    folder = Path(__file__).parent
    while len(list(folder.glob("*.resume/*.h5"))) >= int((folder / "gate").read_text() or 0):
        time.sleep(0.02)
    return (train @ train)[pairs[:, 0], pairs[:, 1]]
"""


def gated_index(folder, splits):
    """An index that stalls once an evaluation has kept this many splits in the folder. Call again to move the gate."""
    if not (folder / "gate").exists():
        (folder / "own.py").write_text(_GATED_INDEX)
    (folder / "gate").write_text(str(splits))
    return f"{folder / 'own.py'}:gated"


@contextlib.contextmanager
def started(*command, ranks=None, **variables):
    """The running command, of which nothing outlives the block."""
    # A shell makes its background jobs ignore Ctrl-C, and the command would inherit that.
    words = ["env", "--default-signal=INT", *(["mpirun", "-n", ranks] if ranks else []), *command]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(list(map(str, words)), env=environment(**variables), text=True, **pipes) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                for child in psutil.Process(process.pid).children(recursive=True):
                    with contextlib.suppress(psutil.NoSuchProcess):
                        child.kill()
                process.kill()


def ranks_under(process):
    descendants = psutil.Process(process.pid).children(recursive=True)
    return [child for child in descendants if child.name().startswith("python")]


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def await_until(condition, seconds=300, pause=0.01):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "what the test waits for never happened"
        time.sleep(pause)
