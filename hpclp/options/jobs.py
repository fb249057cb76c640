"""The commands that work on a graph, and their options."""

import glob
import math
import os
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Protocol, TypeAlias, TypedDict

from hpclp.base import defaults
from hpclp.base.errors import InputError
from hpclp.options.declaration import Command, File, Option, Role, Sweep, flag, one_of, real_number, sweep, whole_number
from hpclp.options.learning import AttributeKeywords, ModelKeywords
from hpclp.options.reading import ReadingKeywords, TimeKeywords
from hpclp.options.running import OutputKeywords, RunKeywords, SeedKeywords


class OwnModel(Protocol):
    """An index that is fitted to each training graph. Its `fit` may also take `names` and `left`."""

    def fit(self, train: Any, *more: Any, **named: Any) -> Any: ...

    def score(self, pairs: Any) -> Any: ...


OneIndex: TypeAlias = str | Callable[..., Any] | OwnModel
Indices: TypeAlias = OneIndex | Iterable[OneIndex] | Mapping[str, OneIndex]

# A thousand repeats leave a thirtieth of one split's deviation, and every split's figures are kept in memory.
MOST_REPEATS = 1000
# A billion draws leave an error below 0.00002, and take minutes.
MOST_AUC_DRAWS = 10**9
SPLIT_NUMBER = "{split}"
DURATION = r"(\d+\.?\d*)([smhdwy])"
DRAWN_LINKS, MOST_DRAWN_LINKS = 100, 5000
# Beyond this δ, scores can fall below the smallest float.
_HIGHEST_DELTA = 30
# Far above any useful weight, and low enough that no count of paths times it can overflow.
_HIGHEST_EPSILON = 1e6
# The work of rooted PageRank grows as 1 / (1 − d).
_HIGHEST_DAMPING = 0.999


def _index_option(default: str) -> Option:
    text = "The indices, such as ra, cn-w, auto, local, all or file.py:function."
    shown = default if default == "auto" else f"{default}, and {defaults.TWO_MODE_INDEX} on a two-mode graph"
    return Option("NAMES", text, shown_default=shown, role=Role.UNRECORDED, files=own_index_files)


def own_index_files(indices: Any) -> list[Path]:
    """The files of the indices that are named as `file.py:function`."""
    names = (name.strip() for item in each_index(indices) if isinstance(item, str) for name in item.split(","))
    return [Path(name.rpartition(":")[0]) for name in names if ":" in name]


def each_index(indices: Any) -> list[Any]:
    """The texts, functions and objects that a value of `index` holds."""
    if isinstance(indices, Mapping):
        return list(indices.values())
    return list(indices) if isinstance(indices, Iterable) and not isinstance(indices, str) else [indices]


def _named_scores(option: str, value: Any) -> dict[str, Any]:
    """A dictionary of files or tables, from itself or from one or more `NAME=FILE`."""
    if isinstance(value, Mapping):
        return {str(name): source for name, source in value.items()}
    named: dict[str, Any] = {}
    for text in value if isinstance(value, list | tuple) else [value]:
        name, _, file = text.partition("=") if isinstance(text, str) else ("", "", "")
        if not name.strip() or not file:
            raise InputError(f"{option} takes NAME=FILE, or in Python a dictionary of files or tables by name")
        if name.strip() in named:
            raise InputError(f"{option} names {name.strip()} twice")
        named[name.strip()] = file
    return named


def _score_files(value: Any) -> list[str]:
    """Those of every split."""
    files = []
    for given in _named_scores("--scores", value).values():
        for source in given if isinstance(given, list | tuple) else [given]:
            if isinstance(source, str | os.PathLike):
                parts = os.fspath(source).split(SPLIT_NUMBER)
                files.append("[0-9]*".join(map(glob.escape, parts)) if len(parts) > 1 else parts[0])
    return files


def _index_parameter(metavar: str, text: str, default: float, highest: float, *words: str) -> Option:
    """A result records only the parameters that its indices use."""
    check = sweep(highest, *words)
    return Option(metavar, text, check, default=default, role=Role.UNRECORDED)


def _half_lives(option: str, value: Any) -> list[float | str] | str:
    """`auto`, or a list of numbers and of durations such as 30d, which stay text until the times are known."""
    items = [item.strip() for item in value.split(",")] if isinstance(value, str) else value
    if isinstance(items, list | tuple) and items and all(re.fullmatch(DURATION, str(item)) for item in items):
        checked: Any = list(items)
    else:
        try:
            checked = sweep(math.inf, "auto")(option, value)
        except InputError as error:
            raise InputError(
                f"{option} takes a number, a duration such as 12h or 30d, or `auto`, not {value!r}"
            ) from error
    if checked != "auto" and not all(float(str(item).rstrip("smhdwy")) for item in checked):
        raise InputError(f"{option} must be above 0")
    return checked


def _motifs(option: str, value: Any) -> list[str] | str:
    items = list(value) if isinstance(value, list | tuple) else str(value).split(",")
    checked = list(dict.fromkeys(one_of(*defaults.MOTIFS, "auto")(option, str(item).strip()) for item in items))
    return "auto" if "auto" in checked else checked


class WeightKeywords(TimeKeywords, total=False):
    weight_power: Annotated[
        Sweep | None,
        Option(
            "B", "Raise the weights to this power, or auto.", sweep(30, "auto"), shown_default="1", role=Role.UNRECORDED
        ),
    ]
    half_life: Annotated[
        Sweep | None,
        Option(
            "H",
            "Halve a row's weight with each such age: in the units of --time, as a duration such as 30d, or auto.",
            _half_lives,
            role=Role.UNRECORDED,
        ),
    ]


class SideKeywords(TypedDict, total=False):
    side: Annotated[
        Literal["left", "right"] | None,
        Option(
            "left|right",
            "The side of a two-mode graph whose vertices get the lists of --per-vertex.",
            one_of("left", "right"),
            shown_default="left",
        ),
    ]


class LouvainKeywords(TypedDict, total=False):
    communities: Annotated[
        Any,
        Option("FILE", "Use these `vertex community` rows, or an earlier result, instead of Louvain.", role=Role.INPUT),
    ]
    rho: Annotated[
        float,
        Option("GAIN", "Louvain stops after a level that gains less modularity.", real_number(0), default=defaults.RHO),
    ]
    pivots: Annotated[
        int | Literal["all"] | None,
        Option(
            "N|all",
            "The sources per component for closeness and betweenness.",
            whole_number(1, "all"),
            shown_default=f"all up to {defaults.EXACT_CENTRALITY_VERTICES:,} vertices, else {defaults.PIVOTS}",
        ),
    ]


class IndexKeywords(ModelKeywords, total=False):
    alpha: Annotated[
        Sweep,
        _index_parameter("A", "The weight of neighbours inside the community, or auto.", defaults.ALPHA, 1, "auto"),
    ]
    delta: Annotated[
        Sweep, _index_parameter("D", "The exponent of ecn, or auto.", defaults.DELTA, _HIGHEST_DELTA, "auto")
    ]
    epsilon: Annotated[
        Sweep, _index_parameter("E", "The weight of longer paths in lp and katz.", defaults.EPSILON, _HIGHEST_EPSILON)
    ]
    damping: Annotated[
        Sweep,
        _index_parameter(
            "D", "The chance that the walker of ppr takes another step.", defaults.DAMPING, _HIGHEST_DAMPING
        ),
    ]
    motif: Annotated[
        str | Iterable[str] | None,
        Option(
            "any|path|out|in",
            "With directions, which common neighbours z count: all, x → z → y, x → z ← y or x ← z → y; or auto.",
            _motifs,
            shown_default="any",
            role=Role.UNRECORDED,
        ),
    ]
    max_degree: Annotated[
        int | None,
        Option("D", "Ignore common neighbours of higher degree, which is faster and inexact.", whole_number(1)),
    ]


class PairKeywords(TypedDict, total=False):
    explain: Annotated[bool, flag("Add what made each score, such as common neighbours or paths, and the communities.")]
    missing: Annotated[
        Literal["error", "skip"],
        Option("error|skip", "What to do with names that the graph lacks.", one_of("error", "skip"), default="error"),
    ]


class SplittingKeywords(TimeKeywords, total=False):
    folds: Annotated[
        int | None,
        Option(
            "K",
            "Cross-validate in K folds, or with --time in K successive windows.",
            whole_number(2),
            shown_default=str(defaults.FOLDS),
        ),
    ]
    holdout: Annotated[float | None, Option("SHARE", "Hide this share of the edges instead.", real_number(0, 1))]
    repeats: Annotated[
        int, Option("N", "Repeat with N different splits.", whole_number(1, most=MOST_REPEATS), default=1)
    ]
    cut: Annotated[
        float | str | None, Option("TIME", "With --time, hide the edges that first appear at this time or later.")
    ]
    keep_connected: Annotated[bool, flag("Hold out edges, but spare a random spanning forest.")]


class InfoKeywords(ReadingKeywords, OutputKeywords, RunKeywords, total=False):
    """Size, degrees, components and clustering, and what the reader dropped or merged."""


class CommunitiesKeywords(LouvainKeywords, WeightKeywords, SeedKeywords, InfoKeywords, total=False):
    """Louvain communities, with their centralities and leaders."""


class PredictKeywords(SideKeywords, PairKeywords, IndexKeywords, CommunitiesKeywords, total=False):
    """The likeliest missing links, best first.

    -o also takes a .graphml file, or DIR/ for Parquet parts that the ranks write themselves.
    """

    index: Annotated[Indices | None, _index_option("auto")]
    top: Annotated[
        int | None, Option("K", "The K best links of the graph.", whole_number(1), shown_default=str(defaults.TOP))
    ]
    per_vertex: Annotated[int | None, Option("K", "The K best links of each vertex instead.", whole_number(1))]
    vertices: Annotated[Any, Option("a,b|FILE", "With --per-vertex, only these vertices.", role=Role.INPUT)]
    among: Annotated[Any, Option("a,b|FILE", "Offer only these vertices as targets.", role=Role.INPUT)]
    exclude: Annotated[Any, Option("PAIRS", "Pairs that must not be offered.", role=Role.INPUT)]
    neighbourhood: Annotated[
        int | None,
        Option(
            "N",
            "Keep the known edges around the N best links, for the report, .graphml and to_networkx(). 0 keeps none.",
            whole_number(0, most=MOST_DRAWN_LINKS),
            shown_default=f"{DRAWN_LINKS}, and {MOST_DRAWN_LINKS:,} for .graphml",
        ),
    ]


class ScoreKeywords(PairKeywords, IndexKeywords, CommunitiesKeywords, total=False):
    """The scores of the given pairs, in their order."""

    index: Annotated[Indices | None, _index_option(defaults.INDEX)]


class EvaluateKeywords(SideKeywords, SplittingKeywords, IndexKeywords, CommunitiesKeywords, total=False):
    """Compare indices by how well they recover hidden edges.

    --alpha, --delta, --epsilon and --damping take a list (0.6,0.8) or a range (0:1:0.1), and -o also a .tex file.
    """

    index: Annotated[Indices | None, _index_option(defaults.EVALUATED)]
    scores: Annotated[
        str | Iterable[str] | Mapping[str, Any] | None,
        Option(
            "NAME=FILE",
            "Also measure an outside model's `source target score` rows. {split} in FILE is the split's number.",
            _named_scores,
            role=Role.INPUT,
            repeatable=True,
            files=_score_files,
        ),
    ]
    probe: Annotated[
        Any, Option("FILE", "A given split: these edges are hidden, and GRAPH is the training graph.", role=Role.INPUT)
    ]
    negatives: Annotated[
        Any, Option("FILE|degree|reverse", "Only these non-edges count. This adds MRR and Hits@K.", role=Role.INPUT)
    ]
    top: Annotated[
        int | Literal["probe", "mean"],
        Option(
            "L|probe|mean",
            "Measure precision and recall among the best L pairs; 0 skips them.",
            whole_number(0, "probe", "mean"),
            default=defaults.TOP,
        ),
    ]
    auc: Annotated[
        int | Literal["exact"] | None,
        Option(
            "exact|N",
            "Compare with every non-edge, or with N random ones.",
            whole_number(1, "exact", most=MOST_AUC_DRAWS),
            shown_default="exact unless too large",
        ),
    ]
    per_vertex: Annotated[
        int | None, Option("K", "Also measure recall, NDCG and hit rate among each vertex's best K.", whole_number(1))
    ]
    metric: Annotated[
        str,
        Option(
            "NAME",
            "The column by which rows are tested, ranked and marked best, such as precision or mrr.",
            default="auc",
            role=Role.UNRECORDED,
        ),
    ]
    against: Annotated[
        str | None,
        Option("INDEX", "Test every row against this one.", shown_default="each graph's best", role=Role.UNRECORDED),
    ]
    resume: Annotated[bool, flag("Continue the interrupted run whose output is -o.", role=Role.UNRECORDED)]
    keep: Annotated[
        File | None,
        Option("DIR", "Keep the finished splits in this folder for good, and use those that match.", role=Role.OUTPUT),
    ]


class FitKeywords(AttributeKeywords, TimeKeywords, SeedKeywords, InfoKeywords, total=False):
    """Train stack once, and keep it with -o MODEL.h5 for --model."""


class SplitKeywords(SplittingKeywords, SeedKeywords, ReadingKeywords, RunKeywords, total=False):
    """Write the splits that evaluate would use, for a baseline outside hpclp."""

    output: Annotated[
        File | None,
        Option(
            "DIR",
            "The folder for the files.",
            role=Role.OUTPUT,
            short="-o",
            files=lambda folder: [Path(folder, name) for name in ("vertices.tsv", "1-train.tsv", "1-probe.tsv")],
        ),
    ]
    negatives: Annotated[
        Any,
        Option(
            "FILE|degree|reverse",
            "Also write these non-edges, and the pairs to be scored, shuffled and unlabelled.",
            role=Role.INPUT,
        ),
    ]


INFO = Command("info", "GRAPH", InfoKeywords, example="karate")
COMMUNITIES = Command("communities", "GRAPH", CommunitiesKeywords, example="karate -o communities.csv")
PREDICT = Command("predict", "GRAPH", PredictKeywords, example="karate --per-vertex 3 --vertices 0,33")
SCORE = Command("score", "GRAPH PAIRS", ScoreKeywords, example="karate pairs.txt --index cn,jaccard")
EVALUATE = Command("evaluate", "GRAPH...", EvaluateKeywords, example="karate --index ra,ra-cc --alpha 0:1:0.25")
FIT = Command("fit", "GRAPH", FitKeywords, example="karate -o model.h5")
SPLIT = Command("split", "GRAPH", SplitKeywords, example="karate --folds 5 -o splits")

COMMANDS = [INFO, COMMUNITIES, PREDICT, SCORE, EVALUATE, FIT, SPLIT]
