"""How an option and a command are declared, and the checks of an option's value.

An option is one key of a TypedDict. Type checkers read its type, and everything else reads the `Option` beside it:

    top: Annotated[int | None, Option("K", "The K best links.", whole_number(1), default=100)]
"""

import enum
import functools
import math
import numbers
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, TypeAlias, get_args

from hpclp.base.errors import InputError

File: TypeAlias = str | os.PathLike[str]
Sweep: TypeAlias = float | str | Iterable[float]

# Takes the option's spelling, such as `--top`, and a value from Python or the text of a command line.
# Returns the value to use, or raises an InputError.
Check: TypeAlias = Callable[[str, Any], Any]

_MOST_SWEPT_VALUES = 1000


class Role(enum.Enum):
    PARAMETER = enum.auto()
    """A plain value that the result depends on. It is recorded in the result's parameters."""
    INPUT = enum.auto()
    """A file or data in memory. Rank 0's counts, its name is recorded, and no output may replace it."""
    OUTPUT = enum.auto()
    """A file or a folder that the command writes."""
    UNRECORDED = enum.auto()
    """The result does not depend on it, or the command records what it made of it."""


@dataclass(frozen=True)
class Option:
    metavar: str | None
    """What stands for the value in `--help`. A flag has none."""
    help: str
    check: Check = lambda _, value: value
    _: KW_ONLY
    default: Any = None
    """Stands in where the option is left out or None."""
    shown_default: str | None = None
    """Describes a default that the command works out itself."""
    role: Role = Role.PARAMETER
    short: str | None = None
    """A second spelling, such as `-o`."""
    repeatable: bool = False
    """The command line may give it several times, and the command then gets a tuple."""
    has_no_form: bool = False
    """The flag `--name` also has `--no-name`, which gives False."""
    opposite_of: str | None = None
    """This flag only sets that other one to False, as `--undirected` does for `--directed`."""
    python_only: bool = False
    files: Callable[[Any], Iterable[Any]] | None = None
    """The files that a value stands for, where that is not the value itself, so that no output replaces an input."""

    @property
    def description(self) -> str:
        default = self.shown_default or (None if self.metavar is None else self.default)
        shown = f"{default:g}" if isinstance(default, float) else default
        return self.help if default is None else f"{self.help} [default: {shown}]"


def flag(help: str, *, default: bool | None = False, **details: Any) -> Option:
    """An option without a value. With `default=None`, the command can tell False from a flag that was left out."""
    return Option(None, help, _true_or_false, default=default, **details)


@dataclass(frozen=True)
class Command:
    name: str
    arguments: str
    """As in a usage line: `GRAPH PAIRS`. `GRAPH...` is one or more, and `[NAME]...` is any number.

    A word that starts with `OUT` is written, and the others are read.
    """
    keywords: Any
    """The TypedDict of its options. Its docstring is the command's text in `--help`."""
    example: str
    """The arguments of a command line that `--help` shows."""

    @functools.cached_property
    def options(self) -> dict[str, Option]:
        return {name: get_args(annotated)[1] for name, annotated in self.keywords.__annotations__.items()}

    def type_of(self, option: str) -> Any:
        return get_args(self.keywords.__annotations__[option])[0]

    def refuse_unknown(self, names: Iterable[str]) -> None:
        for name in names:
            if name not in self.keywords.__annotations__:
                raise TypeError(f"{self.name}() got an unexpected keyword argument {name!r}")

    def checked(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """The value of every option: the given one once it has passed its check, or else the default."""
        options = self.options
        values = {
            name: options[name].check(spelling(name), value) for name, value in given.items() if value is not None
        }
        for name, option in options.items():
            if option.opposite_of and values.pop(name, False):
                if values.get(option.opposite_of):
                    raise InputError(f"give {spelling(name)} or {spelling(option.opposite_of)}, not both")
                values[option.opposite_of] = False
        return {name: values.get(name, option.default) for name, option in options.items() if not option.opposite_of}


def spelling(keyword: str) -> str:
    return f"--{keyword.replace('_', '-')}"


def whole_number(least: int, *words: str, most: float = math.inf) -> Check:
    """An integer from `least` to `most`, or one of `words`."""

    def check(option: str, value: Any) -> int | str:
        if isinstance(value, str) and value.lower() in words:
            return value.lower()
        try:
            number = int(value)
            if least <= number <= most and not isinstance(value, bool) and (isinstance(value, str) or number == value):
                return number
        except (TypeError, ValueError, OverflowError):
            pass
        span = f"from {least} to {most:,}" if math.isfinite(most) else f"of at least {least}"
        others = "".join(f" or `{word}`" for word in words)
        raise InputError(f"{option} takes a whole number {span}{others}, not {value!r}")

    return check


def real_number(low: float, high: float = math.inf) -> Check:
    def check(option: str, value: Any) -> float:
        try:
            if low <= float(value) <= high and math.isfinite(float(value)):
                return float(value)
        except (TypeError, ValueError, OverflowError):
            pass
        span = f"from {low:g} to {high:g}" if math.isfinite(high) else f"of at least {low:g}"
        raise InputError(f"{option} takes a number {span}, not {value!r}")

    return check


def one_of(*words: str) -> Check:
    def check(option: str, value: Any) -> str:
        if isinstance(value, str) and value.lower() in words:
            return value.lower()
        raise InputError(f"{option} takes {' or '.join(f'`{word}`' for word in words)}, not {value!r}")

    return check


def sweep(high: float, *words: str) -> Check:
    """One of `words`, or a list of numbers from 0 to `high`.

    The list may be written as one number, as `0.6,0.8`, or as a range such as `0:1:0.1`, which includes its end.
    """

    def check(option: str, value: Any) -> list[float] | str:
        if isinstance(value, str) and value.lower() in words:
            return value.lower()
        if isinstance(value, str):
            value = _range(option, value) if ":" in value else value.split(",")
        values = [value] if isinstance(value, numbers.Real) or not isinstance(value, Iterable) else value
        checked = list(dict.fromkeys(real_number(0, high)(option, item) for item in values))
        if not checked:
            raise InputError(f"{option} has no value")
        return checked

    return check


def _range(option: str, text: str) -> list[float]:
    bounds = [real_number(0)(option, part) for part in text.split(":")]
    start, stop, step = [*bounds, 1.0][:3]
    if len(bounds) > 3 or not 0 <= stop - start < step * _MOST_SWEPT_VALUES:
        raise InputError(f"{option} takes a range as START:STOP:STEP, of 1 to {_MOST_SWEPT_VALUES} values")
    return [round(start + step * count, 12) for count in range(int((stop - start) / step + 1e-9) + 1)]


def _true_or_false(option: str, value: Any) -> bool:
    if value not in (True, False):
        raise InputError(f"{option[2:].replace('-', '_')} takes True or False, not {value!r}")
    return bool(value)
