"""Makes a public function from a declared command and the function that does its work."""

import contextlib
import functools
import inspect
import logging
import os
import textwrap
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from hpclp.api.guard import guard_outputs
from hpclp.base.errors import InputError
from hpclp.mpi.launcher import launched_size
from hpclp.mpi.library import MPI
from hpclp.mpi.local_ranks import run_on_ranks
from hpclp.options.declaration import Command, Role
from hpclp.options.parser import options_in_order
from hpclp.results.display import as_json
from hpclp.results.files import remove_abandoned_drafts

Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")

log = logging.getLogger("hpclp")


def implements(command: Command) -> Callable[[Callable[Arguments, Value]], Callable[Arguments, Value]]:
    """For a function that takes the command's options as `**options`.

    Its signature and its docstring then list them. `ranks`, `quiet` and `json` are carried out here.
    """

    def decorate(function: Callable[Arguments, Value]) -> Callable[Arguments, Value]:
        *arguments, _ = inspect.signature(function).parameters.values()
        argument_names = {argument.name for argument in arguments}

        @functools.wraps(function)
        def public(*values: Any, **keywords: Any) -> Any:
            command.refuse_unknown(keywords.keys() - argument_names)
            own = command.checked({name: keywords.pop(name) for name in ("ranks", "json") if name in keywords})
            call = inspect.signature(function).bind(*values, **keywords)
            with _quietly() if keywords.get("quiet") else contextlib.nullcontext():
                if own.get("ranks") in (None, launched_size()):
                    guard_outputs(command, call)
                    result: Any = function(*values, **keywords)
                else:
                    result = _launch(own["ranks"], command, public, call)
            if own.get("json") and not result.rank:
                print(as_json(result, with_rows=result.command == "split" or keywords.get("output") is None))
            return result

        options = options_in_order(command)
        keywords = [
            inspect.Parameter(
                name, inspect.Parameter.KEYWORD_ONLY, default=one.default, annotation=command.type_of(name)
            )
            for name, one in options.items()
        ]
        vars(public)["__signature__"] = inspect.signature(function).replace(parameters=[*arguments, *keywords])
        entries = (
            f"{name}\n{textwrap.indent(textwrap.fill(one.description, 100), '    ')}" for name, one in options.items()
        )
        public.__doc__ = "\n".join(
            [inspect.getdoc(function) or "", "", "Other Parameters", "----------------", *entries]
        )
        return public

    return decorate


def _launch(count: int, command: Command, function: Callable[..., Any], call: inspect.BoundArguments) -> Any:
    """Makes the call on new ranks. Data in memory counts on rank 0 only, so no other rank gets a copy."""
    if call.kwargs.get("comm") is not None:
        raise InputError("give comm= to use ranks that exist, or ranks= to start new ones, not both")
    # An iterator cannot be pickled.
    arguments = [list(value) if isinstance(value, Iterator) else value for value in call.args]
    keywords = {name: list(value) if isinstance(value, Iterator) else value for name, value in call.kwargs.items()}
    inputs = {name for name, option in command.options.items() if option.role is Role.INPUT}
    without_data = {name: _if_name(value) if name in inputs else value for name, value in keywords.items()}
    try:
        return run_on_ranks(
            count,
            functools.partial(_on_world, function, arguments, keywords),
            functools.partial(_on_world, function, list(map(_if_name, arguments)), without_data),
        )
    finally:
        if isinstance(output := keywords.get("output"), str | os.PathLike):  # Killed ranks cannot tidy up.
            remove_abandoned_drafts(Path(os.path.realpath(Path(output).expanduser())))


def _if_name(value: Any) -> Any:
    return value if isinstance(value, str | os.PathLike) else None


def _on_world(function: Callable[..., Any], arguments: list[Any], keywords: dict[str, Any]) -> Any:
    # Without `comm`, a Graph would keep the call on its own world of one.
    return function(*arguments, **keywords | {"comm": MPI.COMM_WORLD})


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    level = log.level
    log.setLevel(logging.ERROR)
    try:
        yield
    finally:
        log.setLevel(level)
