"""Makes a public function from a declared command and the function that does its work."""

import contextlib
import functools
import inspect
import logging
import textwrap
from collections.abc import Callable, Iterator
from typing import Any, ParamSpec, TypeVar

from hpclp.api.guard import guard_outputs
from hpclp.api.launch import launch
from hpclp.mpi.launcher import launched_size
from hpclp.options.declaration import Command
from hpclp.options.parser import options_in_order
from hpclp.results.display import as_json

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
                    result = launch(own["ranks"], command, public, call)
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


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    level = log.level
    log.setLevel(logging.ERROR)
    try:
        yield
    finally:
        log.setLevel(level)
