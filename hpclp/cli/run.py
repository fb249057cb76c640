"""Runs a function of the API for a command, and prints its result once."""

import gc
import logging
import sys
from typing import Any

import click

import hpclp

log = logging.getLogger("hpclp")

# Their tables go to standard output as they are found, unless they go to a file or into JSON.
_STREAMED = ("predict", "score", "communities")


def run(command: str, *arguments: Any, as_json: bool | None, quiet: bool | None, **options: Any) -> None:
    """Options that the user left out are left out of the call, so the defaults are the API's."""
    if quiet:
        log.setLevel(logging.ERROR)
    gc.disable()
    from hpclp.results.display import Printer, aligned, headline
    from hpclp.results.display import as_json as json_of

    job = getattr(hpclp, command)
    gc.freeze()  # the imports leave no garbage, and searching them for it, now and at exit, is a sixth of a short run
    gc.enable()
    keywords = {name: value for name, value in options.items() if value is not None}
    file = keywords.get("output")
    if command in _STREAMED and not file and not as_json:
        keywords["output"] = Printer()
    result = job(*arguments, **keywords)
    click.get_current_context().meta["result"] = result  # for `scaling`
    if result.rank:
        return
    if as_json:
        print(json_of(result, with_rows=not file))
    elif not result.written_to:
        print(aligned(result.table, command))
    sys.stdout.flush()
    log.info("%s%s", headline(result), f"; wrote {file}" if file else "")
