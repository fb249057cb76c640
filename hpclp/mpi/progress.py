"""Notes and progress from rank 0: a bar on a terminal or in a notebook, plain lines in a log."""

from __future__ import annotations

import contextlib
import logging
import shutil
import sys
import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Self, TextIO

if TYPE_CHECKING:  # the command line imports this module before it needs NumPy
    from hpclp.mpi.communicator import Ranks

log = logging.getLogger("hpclp")

# The name and the finished share of each running task, from the outermost in. None is left once the work is over.
Tasks = Sequence[tuple[str, float]]

_QUIET_SECONDS = 1.0
_SECONDS_BETWEEN_UPDATES = 0.1
_SECONDS_BETWEEN_LINES = 10.0


def note(ranks: Ranks, message: str) -> None:
    """Something that explains a run. The command line shows it; a program finds it in the `hpclp` logger."""
    if ranks.is_root:
        log.info(message)


def warn(ranks: Ranks, message: str) -> None:
    """Something that changes how a result should be read, which programs show by default too."""
    if ranks.is_root:
        log.warning(message)


class Progress:
    """Counts up to `total`. Work that is over within a second shows nothing."""

    def __init__(self, ranks: Ranks, task: str, total: float) -> None:
        self._task, self._total, self._done = task, total, 0.0
        self._is_followed = ranks.is_root and log.isEnabledFor(logging.WARNING)
        self._is_shown = False
        self._due = time.monotonic() + _QUIET_SECONDS

    def __enter__(self) -> Self:
        if self._is_followed:
            _running.append(self)
        return self

    def __exit__(self, *_: object) -> None:
        if self._is_followed:
            _running.remove(self)
        if self._is_shown:
            self._show_running()

    def advance(self, amount: float = 1) -> None:
        self._done = min(self._done + amount, self._total)
        if self._is_followed and self._done < self._total and (now := time.monotonic()) >= _running[0]._due:
            _running[0]._due = now + _SECONDS_BETWEEN_UPDATES
            self._show_running()

    @staticmethod
    def _show_running() -> None:
        # A task that is still in its first step, which may be its only one, says less than those inside it.
        under_way = [one for one in _running if one._done]
        for one in under_way:
            one._is_shown = True
        show([(one._task, one._done / one._total) for one in under_way])


class Display:
    """One line for all the running tasks, since a notebook cannot stack bars. The bar is the outermost task's."""

    def __init__(self) -> None:
        self._bar: Any = None
        self._next_line = 0.0

    def show(self, tasks: Tasks) -> None:
        if self._bar is not None and not (tasks and tasks[0][0] == self._bar.desc):
            self._bar.close()
            self._bar = None
        if not tasks:
            return
        texts = [f"{name}: {share:.0%}" for name, share in tasks]
        if type(sys.stdout).__module__.startswith("ipykernel"):
            self._draw(sys.stdout, *tasks[0], texts[1:])  # standard error would leave an empty red box behind
        elif sys.stderr.isatty():
            self._draw(sys.stderr, *tasks[0], texts[1:])
        elif time.monotonic() >= self._next_line:
            log.info(", ".join(texts))
            self._next_line = time.monotonic() + _SECONDS_BETWEEN_LINES

    def cleared(self) -> contextlib.AbstractContextManager[None]:
        """What is written meanwhile gets a line of its own, above the bar."""
        return contextlib.nullcontext() if self._bar is None else self._bar.external_write_mode()

    def _draw(self, stream: TextIO, task: str, share: float, inner: list[str]) -> None:
        if self._bar is None:
            from tqdm import tqdm

            layout = "{l_bar}{bar:20}| {remaining} left{postfix}"
            width, height = shutil.get_terminal_size()  # tqdm would draw nothing on a terminal that has no size
            self._bar = tqdm(
                desc=task,
                total=1,
                initial=share,
                file=stream,
                leave=False,
                bar_format=layout,
                ncols=width,
                nrows=height,
            )
        self._bar.n = share
        self._bar.set_postfix_str(", ".join(inner))


class NoteHandler(logging.StreamHandler):
    """Prints notes without running them into the bar."""

    def emit(self, record: logging.LogRecord) -> None:
        with display.cleared():
            super().emit(record)


_running: list[Progress] = []
display = Display()

# A rank that `ranks=N` started hands the tasks to its caller instead, which has the terminal.
show: Callable[[Tasks], None] = display.show
