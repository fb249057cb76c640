"""Turns the declared commands into click's, which parse a command line and print its help."""

import functools
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import click

from hpclp.base.errors import InputError
from hpclp.options import jobs, reading, studies
from hpclp.options.declaration import Command, Option, spelling

COMMANDS = {command.name: command for module in (jobs, reading, studies) for command in module.COMMANDS}

# Takes a command, its arguments, and the options that were given, which are still text.
Action: TypeAlias = Callable[[Command, list[str], dict[str, Any]], Any]


def options_in_order(command: Command) -> dict[str, Option]:
    """The command's own options come first, and those that most commands share come last."""
    uses = _uses()
    return dict(sorted(command.options.items(), key=lambda item: uses[id(item[1])]))


@functools.cache
def _uses() -> Counter[int]:
    return Counter(id(option) for command in COMMANDS.values() for option in command.options.values())


def click_command(command: Command, action: Action) -> click.Command:
    arguments = {f"argument{place}": word for place, word in enumerate(command.arguments.split())}

    def callback(**values: Any) -> Any:
        words: list[str] = []
        for name, word in arguments.items():
            words += values.pop(name) if word.endswith("...") else [values.pop(name)]
        return action(command, words, {name: value for name, value in values.items() if value not in (None, ())})

    parameters: list[click.Parameter] = [
        click.Argument([name], metavar=word, nargs=-1 if word.endswith("...") else 1, required=word[0] != "[")
        for name, word in arguments.items()
    ]
    parameters += [_click_option(*item) for item in options_in_order(command).items() if not item[1].python_only]
    epilog = f"Example: hpclp {command.name} {command.example}"
    return click.Command(command.name, None, callback, parameters, command.keywords.__doc__, epilog)


def parse(command: Command, words: Sequence[str]) -> tuple[list[str], dict[str, Any]]:
    """The arguments and the given options in the words that follow the command's name."""
    parser = click_command(command, lambda _, arguments, options: (arguments, options))
    try:
        return parser.invoke(parser.make_context(command.name, list(words), help_option_names=[]))
    except click.ClickException as error:
        raise InputError(f"{error.format_message()} See `hpclp {command.name} --help`.") from error


def _click_option(name: str, option: Option) -> click.Option:
    """Click checks no value and sets no default, so that the command line and Python give the same messages."""
    long = f"{spelling(name)}/{spelling(f'no_{name}')}" if option.has_no_form else spelling(name)
    spellings = [long, option.short] if option.short else [long]
    if option.metavar is None:
        return click.Option(spellings, is_flag=True, default=None, help=option.description)
    return click.Option(spellings, metavar=option.metavar, multiple=option.repeatable, help=option.description)
