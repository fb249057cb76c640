"""Loads and calls a user's function, and turns whatever goes wrong in it into one message."""

import contextlib
import functools
import importlib.util
import sys
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from hpclp.base.arrays import Array
from hpclp.base.errors import InputError
from hpclp.graph.graph import Graph
from hpclp.indices.whole_graph import adjacency_of


def function_in(file: Path, name: str) -> Callable[..., Any]:
    if file.suffix != ".py" or not file.is_file():
        raise InputError(f"there is no Python file {str(file)!r}. Name your own index as file.py:function")
    function = getattr(_module(file.resolve(), file.read_bytes()), name, None)
    if not callable(function):
        raise InputError(f"{file} defines no function {name!r}. It should have `def {name or 'name'}(train, pairs)`")
    return function


def scores_from(function: Callable[..., Any], name: str, whole: Graph, pairs: Array) -> Array:
    """Every call gets its own matrix and pairs, so nothing that it does to them reaches us or a later call."""
    subject, (one, other) = f"your index {name}", pairs.T
    train = adjacency_of(whole)
    ordered = np.stack([np.minimum(one, other), np.maximum(one, other)], axis=1, dtype=np.int64)
    with _users_code(subject):
        returned = function(train, ordered)
    scores = _checked(returned, len(pairs), subject)
    if len(bad := np.flatnonzero(~np.isfinite(scores))):
        one, other = whole.names.at(np.sort(pairs[bad[0]])).tolist()
        raise InputError(
            f"{subject} returned {scores[bad[0]]} for the pair {one!r}, {other!r}. Scores must be finite; mind "
            "that a vertex can have no training edge"
        )
    return scores


def _checked(returned: Any, count: int, subject: str) -> Array:
    """A row or a column will do, and so will a sparse one, since that is what indexing a sparse matrix gives."""
    from scipy.sparse import issparse

    try:
        scores: Any = returned if issparse(returned) else np.asarray(returned)
    except (TypeError, ValueError, RuntimeError):
        scores = np.array(None)
    if scores.dtype.kind not in "biuf":
        raise InputError(f"{subject} returned {type(returned).__name__}, not real numbers. Return one for each pair")
    if scores.shape not in ((count,), (count, 1), (1, count)):
        raise InputError(f"{subject} returned shape {scores.shape} for {count:,} pairs. Return one score for each pair")
    return (scores.toarray() if issparse(scores) else scores).reshape(-1)


@contextlib.contextmanager
def _users_code(subject: str) -> Iterator[None]:
    """Keeps its printing out of the results, and turns its failure into one message that names its line."""
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        theirs = [frame for frame in frames if frame.filename != __file__ and not frame.filename.startswith("<frozen")]
        theirs = [frame for frame in theirs if frame.filename == theirs[0].filename]
        place = f" at line {theirs[-1].lineno} of {theirs[-1].filename}" if theirs else ""
        raise InputError(f"{subject} raised {type(error).__name__}{place}: {error}") from error


@functools.cache
def _module(file: Path, source: bytes) -> Any:
    """Runs a file once for each version of it. Like a script, it can import the modules beside it."""
    spec: Any = importlib.util.spec_from_file_location(f"hpclp_own_{file.stem}", file)
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    if str(file.parent) not in sys.path:
        sys.path.append(str(file.parent))
    with _users_code(f"your file {file.name}"):
        exec(compile(source, file, "exec"), vars(module))
    return module
