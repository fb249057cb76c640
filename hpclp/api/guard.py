"""Before any work, refuses an output that would replace an input, or that a later run would read as part of one."""

import inspect
import os
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from hpclp.api.call import ranks_for
from hpclp.base.errors import InputError
from hpclp.graph.graph import Graph
from hpclp.inputs.paths import would_read
from hpclp.mpi.failure import failing_together
from hpclp.options.declaration import Command, Role
from hpclp.options.parser import COMMANDS, parse
from hpclp.results.result import Result


def guard_outputs(command: Command, call: inspect.BoundArguments) -> None:
    """Collective if the command is, and then rank 0's view of the arguments and of the files counts."""
    *names, _ = call.signature.parameters
    arguments = [call.arguments.get(name) for name in names]
    options = {name: value for name, value in call.kwargs.items() if name not in names}
    if command.name == "split" and arguments[1] is not None:  # In Python, its folder may also be an argument.
        options["output"] = arguments[1]
    if "comm" not in command.options:
        _check(command, arguments, options)
        return
    ranks = ranks_for(next(_flattened(arguments[:1]), None), options.get("comm"))
    with failing_together(ranks), ranks.agreed():
        if ranks.is_root:
            _check(command, arguments, options)


def _check(command: Command, arguments: Sequence[Any], options: Mapping[str, Any]) -> None:
    inputs, outputs = _files(command, arguments, options)
    if command.name == "scaling":
        inputs = _inputs_of_study(arguments[0] or (), options.get("collect"))
    for output in outputs:
        file = Path(output).expanduser()
        for source in filter(None, map(_file_behind, inputs)):
            # An output that is a link is written at its target, so both places count.
            if would_read(source, file) or would_read(source, Path(os.path.realpath(file))):
                raise InputError(
                    f"the output {output} would replace the input {source}, or a part of it. Give it another name"
                    if file.exists()
                    else f"a later run would read the output {output} as a part of {source}. Write it somewhere else"
                )


def _files(command: Command, arguments: Sequence[Any], options: Mapping[str, Any]) -> tuple[list[Any], list[Any]]:
    """What a call reads, and the files that it writes."""
    inputs: list[Any] = []
    outputs: list[Any] = []
    for word, argument in zip(command.arguments.split(), arguments, strict=False):
        (outputs if word.startswith("OUT") else inputs).extend(_flattened(argument) if "..." in word else [argument])
    for name, value in options.items():
        option = command.options[name]
        if option.role is Role.OUTPUT and isinstance(value, str | os.PathLike):
            # Unless the option says what its folder will hold, any new file in there stands for that.
            file = Path(value, "hpclp-output.h5") if option.metavar == "DIR" else value
            outputs += option.files(value) if option.files else [file]
        elif option.role is not Role.OUTPUT and option.files and not isinstance(value, Iterator | None):
            inputs += option.files(value)
        elif option.role is Role.INPUT:
            inputs.append(value)
    return inputs, [output for output in outputs if "\0" not in os.fspath(output)]


def _inputs_of_study(command_line: Any, collect: Any) -> list[Any]:
    """The results that `scaling` collects, or else every file that the command which it times reads or writes."""
    words = shlex.split(command_line) if isinstance(command_line, str) else list(map(str, command_line))
    if collect:
        places = (Path(place).expanduser() for place in _flattened(words if collect is True else collect))
        return [place / "*.h5" if place.is_dir() else place for place in places]
    name, *rest = (words[1:] if words[:1] == ["hpclp"] else words) or [""]
    if name not in COMMANDS:
        return []
    arguments, options = parse(COMMANDS[name], [word.replace("{ranks}", "[0-9]*") for word in rest])
    takes_several = COMMANDS[name].arguments.endswith("...")
    inputs, outputs = _files(COMMANDS[name], [arguments] if takes_several else arguments, options)
    return inputs + outputs


def _flattened(value: Any) -> Iterator[Any]:
    """The sources in a list or a dictionary of them. A list of pairs is itself one source."""
    items: Iterable[Any] = [value]
    if isinstance(value, dict):
        items = value.values()
    elif isinstance(value, list | tuple):
        items = value
    for item in items:
        holds_sources = (
            isinstance(item, list | tuple) and item and isinstance(item[0], str | os.PathLike | Graph | Result)
        )
        if isinstance(item, dict):
            yield from item.values()
        else:
            yield from item if holds_sources else [item]


def _file_behind(source: Any) -> Any:
    """The name of a file, or of the file that a Graph came from or a result's rows went to."""
    if isinstance(source, Graph):
        return source.origin.source
    if isinstance(source, Result):
        return source.written_to
    return source if isinstance(source, str | os.PathLike) else None
