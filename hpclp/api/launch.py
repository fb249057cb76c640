"""Starts the ranks of a call that asks for `ranks=N`. The call goes to them pickled, and its result comes back."""

import functools
import inspect
import io
import os
import pickle
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import cloudpickle

from hpclp.base.arrays import Columns
from hpclp.base.errors import InputError
from hpclp.mpi.communicator import Ranks
from hpclp.mpi.crew import run_on_ranks
from hpclp.mpi.library import MPI
from hpclp.mpi.member import tell
from hpclp.mpi.world import ranks_of
from hpclp.options.declaration import Command, Role
from hpclp.results.files import Writer, remove_abandoned_drafts
from hpclp.results.result import Result


def launch(count: int, command: Command, function: Callable[..., Any], call: inspect.BoundArguments) -> Any:
    if call.kwargs.get("comm") is not None:
        raise InputError("give comm= to use ranks that exist, or ranks= to start new ones, not both")
    listeners: dict[str, Callable[[Any], None]] = {}
    output = call.kwargs.get("output")
    if isinstance(output, Writer):
        listeners = {"append": output.append, "finish": output.finish}
    _replace(call, lambda _, value: _RemoteWriter() if isinstance(value, Writer) else _repeatable(value))
    first = _pickled(functools.partial(_on_world, function, call.args, call.kwargs))
    inputs = {"graph", "pairs"} | {name for name, option in command.options.items() if option.role is Role.INPUT}
    _replace(call, functools.partial(_for_other_ranks, inputs))
    others = _pickled(functools.partial(_on_world, function, call.args, call.kwargs))
    try:
        return run_on_ranks(count, first, others, listeners)
    finally:
        if isinstance(output, str | os.PathLike):  # ranks that are ended from outside cannot tidy up
            remove_abandoned_drafts(Path(output).expanduser().resolve())


def _replace(call: inspect.BoundArguments, change: Callable[[str, Any], Any]) -> None:
    for name, value in call.arguments.items():
        if call.signature.parameters[name].kind is inspect.Parameter.VAR_KEYWORD:
            call.arguments[name] = {keyword: change(keyword, item) for keyword, item in value.items()}
        else:
            call.arguments[name] = change(name, value)


def _repeatable(value: Any) -> Any:
    """Iterators and generators cannot be pickled."""
    if type(value) is tuple:
        return tuple(list(item) if isinstance(item, Iterator) else item for item in value)
    return list(value) if isinstance(value, Iterator) else value


def _for_other_ranks(inputs: set[str], name: str, value: Any) -> Any:
    """Data in memory counts on rank 0 only, so no other rank gets a copy."""
    if name == "graphs":
        return (None,)
    return value if name not in inputs or isinstance(value, str | os.PathLike) else None


def _on_world(function: Callable[..., Any], arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    # Without `comm`, a Graph would keep the call on its own world of one.
    return function(*arguments, **keywords | {"comm": MPI.COMM_WORLD})


def _pickled(value: Any) -> bytes:
    file = io.BytesIO()
    try:
        _Pickler(file).dump(value)
    except (pickle.PicklingError, TypeError) as error:
        raise InputError(
            f"ranks= cannot send the arguments to the new ranks: {error}. "
            "Make such an object inside your function, or start the script with mpirun"
        ) from error
    return file.getvalue()


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        return (_alone, ()) if isinstance(value, Ranks) else super().reducer_override(value)


def _alone() -> Ranks:
    return ranks_of(MPI.COMM_SELF)


class _RemoteWriter(Writer):
    """Hands the rows to a writer in the process that started the ranks."""

    def append(self, rows: Columns) -> None:
        tell("append", rows)

    def finish(self, result: Result) -> None:
        tell("finish", result)
