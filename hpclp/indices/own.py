"""A user's function `f(train, pairs) -> scores`, or object with `fit(train)` and `score(pairs)`, as an index."""

import contextlib
import functools
import importlib.util
import inspect
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from hpclp.base.arrays import Array
from hpclp.base.errors import InputError
from hpclp.engine.all_pairs import AllPairs
from hpclp.engine.query import Query, Reducer
from hpclp.graph.graph import Graph
from hpclp.graph.kinds import with_columns
from hpclp.graph.matrix import NEED_NO_COPY, adjacency_of, bytes_of_copy
from hpclp.indices.index import Index, Scorer, Variant
from hpclp.indices.training import Training
from hpclp.mpi.memory import Budget
from hpclp.mpi.progress import note

_MOST_PAIRS_AT_ONCE = 2**18
_BYTES_PER_PAIR = 1024  # nearly all of it is left to the function
_BYTES_PER_CANDIDATE = 96
_PAIRS_WORTH_A_NOTE = 10**8


@dataclass(frozen=True)
class UsersCode:
    """Makes any function or model hashable, as the formula of an index has to be."""

    given: Any = field(compare=False)
    identity: int


def is_own_index(given: Any) -> bool:
    return callable(given) or _is_model(given)


def own_index(given: Any) -> Index:
    """The index of a function, of a model or its class, or of `file.py:name`."""
    if isinstance(given, str):
        file, _, name = given.strip().rpartition(":")
        function = _function_in(Path(file), name)
    else:
        function, named = given, given.func if isinstance(given, functools.partial) else given
        name = getattr(named, "__name__", type(named).__name__).strip("<>")
    return Index(name, OwnScorer, UsersCode(function, id(function)), uses_weights=True)


class OwnScorer(Scorer):
    signed = True

    def __init__(self, training: Training, variants: Sequence[Variant]) -> None:
        super().__init__(training, variants)
        with training.graph.ranks.phase("lists"):
            self._whole = with_columns(training.graph, "weight").replicated()
        self._functions = []
        for variant in variants:
            with training.graph.ranks.agreed(), training.graph.ranks.phase("learn"):
                self._functions.append(self._function_of_pairs(variant.index))

    @classmethod
    def check(cls, index: Index, graph: Graph, budget: Budget) -> None:
        size = bytes_of_copy(graph) + _BYTES_PER_CANDIDATE * graph.vertices
        budget.require(size, f"a copy of the whole graph for your function {index.name}", NEED_NO_COPY)

    def score_pairs(self, pairs: Array) -> Array:
        return np.array([scores for _, scores in self._score(range(len(self.variants)), pairs)])

    def search(self, query: Query, reducers: Mapping[int, Reducer]) -> None:
        graph, all_pairs = self.training.graph, AllPairs(self.training.graph, query)
        ahead = len(all_pairs.sources) * (graph.vertices - 1) // (2 if query.once else 1)
        if ahead >= _PAIRS_WORTH_A_NOTE:
            shorter = "`predict --vertices` and `evaluate --auc N --top 0` need far fewer"
            note(graph.ranks, f"Ahead: all {ahead:,} pairs, since your function may be non-zero anywhere. {shorter}.")
        batch = self._batch_size()
        all_pairs.search(all_pairs.cuts(batch), batch, functools.partial(self._score, list(reducers)), reducers)

    def _function_of_pairs(self, index: Index) -> Callable[[Array], Any]:
        """A model is fitted here. Every call gets its own matrix, so nothing that it does to it reaches a later one."""
        given, whole = index.formula.given, self._whole
        if not _is_model(given):
            keywords = _keywords_for(given, whole)
            return lambda pairs: given(adjacency_of(whole), pairs, **keywords)
        with _users_code(f"your index {index.name}"):
            model = given() if isinstance(given, type) else given
            model.fit(adjacency_of(whole), **_keywords_for(model.fit, whole))
        return model.score

    def _batch_size(self) -> int:
        spare = self.training.budget.spare - bytes_of_copy(self.training.graph)
        return max(min(_MOST_PAIRS_AT_ONCE, spare // _BYTES_PER_PAIR), 1)

    def _score(self, positions: Sequence[int], pairs: Array) -> Iterator[tuple[int, Array]]:
        ranks, size = self.training.graph.ranks, self._batch_size()
        for position in positions:
            index, scores = self.variants[position].index, np.empty(len(pairs))
            with ranks.agreed(), ranks.phase("walk"):
                for start in range(0, len(pairs), size):
                    batch = slice(start, start + size)
                    scores[batch] = _scores_from(self._functions[position], index.name, self._whole, pairs[batch])
            yield position, scores


def _is_model(given: Any) -> bool:
    return all(callable(getattr(given, method, None)) for method in ("fit", "score"))


def _keywords_for(function: Callable[..., Any], whole: Graph) -> dict[str, Any]:
    """What the function asks for by name: the `names` of the rows, and how many of them are on the `left` side."""
    try:
        asked = inspect.signature(function).parameters
    except ValueError:  # A compiled function may have no signature.
        return {}
    keywords: dict[str, Any] = {"left": whole.space.left} if "left" in asked else {}
    if "names" in asked:
        keywords["names"] = whole.names.at(np.arange(whole.vertices))
        keywords["names"].setflags(write=False)
    return keywords


def _function_in(file: Path, name: str) -> Any:
    if file.suffix != ".py" or not file.is_file():
        raise InputError(f"there is no Python file {str(file)!r}. Name your own index as file.py:function")
    function = getattr(_module(file.resolve(), file.read_bytes()), name, None)
    if not is_own_index(function):
        raise InputError(f"{file} defines no function {name!r}. It should have `def {name or 'name'}(train, pairs)`")
    return function


def _scores_from(function: Callable[..., Any], name: str, whole: Graph, pairs: Array) -> Array:
    """The function gets its own copy of the pairs."""
    subject = f"your index {name}"
    ordered = np.array(whole.space.oriented(pairs), np.int64, order="C")
    with _users_code(subject):
        returned = function(ordered)
    scores = _checked(returned, len(pairs), subject)
    if len(bad := np.flatnonzero(~np.isfinite(scores))):
        one, other = whole.names.at(whole.space.oriented(pairs[bad[:1]])[0]).tolist()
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
