"""Which columns of a table are read, and what becomes of them. Text, Parquet and objects all come through here."""

import functools
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, count, starmap
from operator import eq
from typing import TYPE_CHECKING

import numpy as np

from hpclp.base.errors import InputError, listing
from hpclp.graph.origin import Origin
from hpclp.inputs.cells import BITS, NO_VALUE, CellFormat, Condition, choices, compared_columns, is_number, is_value
from hpclp.inputs.edge_table import EdgeTable, Evidence
from hpclp.inputs.name_columns import NameColumn
from hpclp.inputs.options import COUNT, PAIR, SIDES, ReadOptions, Request

if TYPE_CHECKING:
    import polars as pl

# The first cells of a column as text, given its position and their number.
Sample = Callable[[int, int], list[str]]
SAMPLED_ROWS = 10_000
_FEW_ROWS = 200

_SOURCE = "source|src|from|start|origin|orig|sender|head|parent|follower|citing|regulator|bait|ego|subject|left"
_TARGET = (
    "target|tgt|trg|dst|dest|destination|to|end|sink|receiver|recipient|tail|child|followee|followed|cited|prey|alter"
    "|object|right"
)
# Unlike `source` or `from`, which head undirected lists too, these say that the direction means something.
_ACTOR = "sender|follower|citing|regulator"
_ENTITY = (
    "node|vertex|vertices|id|name|label|protein|gene|symbol|interactor|user|item|author|actor|person|character|friend"
    "|partner|neighbou?r|word|term|page|paper|airport|city|entity|column|col|var|community|cluster|group|class"
    "|department|drug|disease|movie|product"
)
_WEIGHT = "weight|score|value|count|strength|confidence|rating"
_NO_NAME = rf"{_WEIGHT}|unnamed|index|idx|row|edge|key|time|timestamp|date|year|type|relation|predicate|interaction"
_ORDINAL = r"\d|[abuvxyij]"
_TWINS = ("01", "12", "ab", "uv", "xy", "ij")
_COMPARED_COLUMNS = 8
_EARLIEST_TIMESTAMP = 10**8  # in 1973, as seconds


def words(title: str) -> list[str]:
    """`FromNodeId` and `from_node_id` have the same words."""
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+|[^\W\d_]+", title)]


def is_usual_title(title: str) -> bool:
    """Whether it is made of the words that headers are made of, such as `source` or `Protein B`."""
    telling = [word for word in words(title) if not re.fullmatch(_ORDINAL, word)]
    return bool(telling) and all(re.fullmatch(f"({_SOURCE}|{_TARGET}|{_ENTITY}|{_NO_NAME})+", word) for word in telling)


def is_attribute(title: str) -> bool:
    """Whether the title is that of a weight, a time, a row number or the like, which names no vertex."""
    return _has(title, _NO_NAME) or title.casefold() in ("", "id", "label", "w")


def titled_ends(titles: Sequence[str]) -> tuple[int, ...]:
    """The columns whose titles are a usual pair, such as `from` and `to` or `gene1` and `gene2`, or none."""
    plain = [title.casefold() for title in titles]
    if all(plain.count(title) == 1 for title in PAIR):
        return tuple(map(plain.index, PAIR))
    named = [at for at, title in enumerate(titles) if not is_attribute(title)]
    families: dict[str, list[int]] = {}
    for at in sorted(named, key=plain.__getitem__):
        families.setdefault(plain[at][:-1], []).append(at)
    pairs = [tuple(family) for family in families.values() if "".join(plain[at][-1] for at in family) in _TWINS]
    sides = [next((at for at in named if _has(titles[at], side)), -1) for side in (_SOURCE, _TARGET)]
    # A pair further to the right may be attributes, such as `start` and `end`, or `x` and `y`.
    for pair in (*pairs, tuple(sides)):
        if min(pair) >= 0 and pair[0] != pair[1] and min(pair) == named[0]:
            # BioGRID, for one, offers several pairs behind a column of row numbers.
            return () if len(pairs) > 1 and named[0] > 0 and pair in pairs else pair
    return ()


def titles_asked_for(options: ReadOptions) -> set[str]:
    """The columns that the options call by a title and not by a number, in lower case."""
    weight = None if options.weight == COUNT else options.weight
    columns = [*options.chosen_ends(), options.time, weight, *compared_columns(options.where)]
    return {column.casefold() for column in columns if isinstance(column, str) and not column.isdecimal()}


def position_of(column: str | int, titles: Sequence[str], width: int, option: str) -> int:
    """A column by its title, in any letter case, or by its number from 1."""
    for spelling in (str, str.casefold) if isinstance(column, str) else ():
        found = [at for at, title in enumerate(titles) if spelling(title) == spelling(str(column))]
        if len(found) > 1:
            raise InputError(f"{option}: {len(found)} columns are called {column!r}. Give the number of one, from 1")
        if found:
            return found[0]
    if str(column).isdecimal() and 1 <= int(column) <= width:
        return int(column) - 1
    choice = f"The columns are {listing(titles)}, or" if titles else "The columns have no titles, and are numbered"
    raise InputError(f"{option}: there is no column {column!r}. {choice} 1 to {width}")


@dataclass(frozen=True)
class Selection:
    """The columns that are read, by their positions from 0."""

    ends: tuple[int, ...]
    others: dict[str, int]
    """Those of `time`, `weight`, `score`, `label` and `side` that there are."""
    condition: Condition | None
    spelling: CellFormat
    evidence: Evidence

    @classmethod
    def of(
        cls, titles: Sequence[str], width: int, sample: Sample, request: Request, decimal_comma: bool = False
    ) -> "Selection":
        """For a table of `width` columns, whose `titles` are empty if it has none."""
        options, sample = request.options, functools.cache(sample)
        if width < len(request.wanted):
            raise InputError(f"each row needs a {' and a '.join(request.wanted)}, and there is only {width} column")
        find = functools.partial(position_of, titles=titles, width=width)
        spelling, plain = CellFormat(decimal_comma, options.time_format), [title.casefold() for title in titles]
        if options.weight == COUNT and COUNT in plain:
            raise InputError(
                f"--weight count counts the rows, but a column is called count too. Give --weight "
                f"{plain.index(COUNT) + 1} for that column, or rename it"
            )
        asked = {"time": options.time, "weight": None if options.weight == COUNT else options.weight}
        others = {name: find(column, option=f"--{name}") for name, column in asked.items() if column is not None}
        condition = None
        if options.where is not None:
            condition = Condition.of(options.where, titles, functools.partial(find, option="--where"), sample, spelling)
        ends, evidence = tuple(find(end, option="--columns") for end in options.chosen_ends()), Evidence(ends="certain")
        if len(set(ends)) < len(ends):
            raise InputError("--columns names one column twice")
        if not ends:
            ends, evidence = _choose_ends(titles, width, sample, request, set(others.values()))
        if request.has_scores:
            later = [plain.index("score")] if "score" in plain else range(max(ends) + 1, width)
            if len(later) != 1:
                raise InputError(
                    "--scores needs the columns source, target and score. Give them these titles, or keep only those"
                )
            others["score"] = later[0]

        used = {*ends, *others.values(), *(at for at, _, _ in (condition.inputs.values() if condition else ()))}
        if request.lists_edges and "label" in plain and plain.index("label") not in used:
            labels = {cell.lower() for cell in sample(plain.index("label"), SAMPLED_ROWS)} - set(NO_VALUE)
            if labels and labels <= set(BITS):
                others["label"] = plain.index("label")
        is_probe = request.lists_edges and request.graph is not None
        if is_probe and not titles and width == 3 and set(sample(2, SAMPLED_ROWS)) == {"0", "1"}:
            raise InputError(
                "its third column of 0 and 1 may say which rows are edges. Put the header source,target,label in its "
                "first line, or keep two columns"
            )
        if request.wanted != PAIR and "side" in plain and request.options.two_mode:
            others["side"] = plain.index("side")
        if titles:
            has_weights = any(_has(title, _WEIGHT) for at, title in enumerate(titles) if at not in ends)
        else:
            has_weights = width > 2 and 2 not in (*ends, others.get("time")) and _could_be_weights(sample(2, _FEW_ROWS))
        titled = tuple(titles[at] for at in ends if at < len(titles))
        has_arcs = any(_has(title, _ACTOR) for title in titled)
        origin = Origin(directed=has_arcs, weighted=has_weights, titles=titled, all_titles=tuple(titles))
        return cls(ends, others, condition, spelling, replace(evidence, origin=origin))

    @property
    def positions(self) -> list[int]:
        """Of every column that is needed, the ends first."""
        tested = [at for at, _, _ in self.condition.inputs.values()] if self.condition else []
        return list(dict.fromkeys([*self.ends, *self.others.values(), *tested]))

    def table(self, ends: Sequence[NameColumn], cells_at: Callable[[int], "pl.Series"]) -> EdgeTable:
        cells_at, columns, others = functools.cache(cells_at), {}, self.others
        is_edge = np.ones(len(ends[0]) if others else 0, bool)
        if self.condition:
            is_edge = columns["kept"] = self.condition.holds(cells_at, self.spelling)
        if "label" in others:
            fault, cure = "the column `label` starts with only 0 and 1", "Rename it, or choose the rows with --where"
            columns["label"] = choices(cells_at(others["label"]), BITS, fault, cure)
            is_edge = is_edge & columns["label"]
        if "side" in others:
            meanings = {side: bool(number) for number, side in enumerate(SIDES)}
            columns["side"] = choices(cells_at(others["side"]), meanings, "`side` is left or right", "Correct it")
        if "time" in others:
            columns["time"] = self.spelling.times(cells_at(others["time"]), is_edge)
        if "weight" in others:
            columns["weight"] = self.spelling.weights(cells_at(others["weight"]), is_edge)
        if "score" in others:
            columns["score"] = self.spelling.scores(cells_at(others["score"]))
        return EdgeTable(tuple(ends), columns, self.evidence)


def _choose_ends(
    titles: Sequence[str], width: int, sample: Sample, request: Request, taken: set[int]
) -> tuple[tuple[int, ...], Evidence]:
    """The columns of the names, and how sure they are. Other options have `taken` some columns."""
    wanted, plain, certain = len(request.wanted), [title.casefold() for title in titles], Evidence(ends="certain")
    as_in_graph = request.graph.origin.titles if request.graph and request.wanted == PAIR else ()
    for expected in (request.wanted, as_in_graph):
        if expected and all(plain.count(title.casefold()) == 1 for title in expected):
            return tuple(plain.index(title.casefold()) for title in expected), certain
    # pandas and R write the row numbers first, without a title.
    first = int(len(titles) > wanted and words(titles[0])[:1] in ([], ["unnamed"]))
    leading = tuple(range(first, first + wanted))
    if request.wanted != PAIR:
        return leading, certain
    if ends := titled_ends(titles):
        return ends, certain

    cure = request.cure(
        f"Choose the ends with --columns, such as --columns {first + 1},{first + 2}, or give --format matrix, adjlist "
        "or sif",
        "Keep only the two ends, or call them source and target",
    )
    columns = f"the columns {listing(titles)}" if titles else f"the {width} columns"
    one, other = ((sample(at, 1) or [""])[0] for at in leading)
    if width == first + 2:
        if any(_has(titles[at], _WEIGHT) and _has_fractions(sample(at, _FEW_ROWS)) for at in leading if titles[at:]):
            raise InputError(f"one of {columns} looks like weights, and an edge needs two names. {cure}")
        if request.options.format is None and _lists_names(leading, sample):
            raise InputError(f"the second column seems to list several names. Give each edge its own row. {cure}")
        return leading, certain

    doubt = f"it is not clear which of {columns} are the ends. The first row would join {one!r} to {other!r}. {cure}"
    attributes = taken | {at for at, title in enumerate(titles) if is_attribute(title)}
    candidates = [at for at in range(first, width) if at not in attributes][:_COMPARED_COLUMNS]
    if tuple(candidates[:2]) != leading:
        raise InputError(doubt)
    if request.options.two_mode or request.options.format == "edges" or (titles and len(candidates) == 2):
        return leading, certain
    # pandas' titles 1 and 2 are no pair.
    has_later_pair = titled_ends(titles[first + 1 :])[:1] == (0,) and not titles[first + 1].isdecimal()
    if has_later_pair or any(_has_fractions(sample(at, _FEW_ROWS)) for at in leading):
        raise InputError(doubt)
    return leading, _weigh_rivals(candidates, sample, doubt, request)


def _weigh_rivals(candidates: Sequence[int], sample: Sample, doubt: str, request: Request) -> Evidence:
    """Holds the first two columns against the further ones, by the names that their first cells have in common."""
    names = {at: set(sample(at, SAMPLED_ROWS)) - {""} for at in candidates}

    def overlap(one: int, other: int) -> tuple[float, int]:
        """The share and the number of the two columns' names that are in both."""
        common = len(names[one] & names[other])
        return common / max(len(names[one]) + len(names[other]) - common, 1), common

    source, target, *further = candidates
    rivals = [max(overlap(source, at), overlap(target, at)) for at in further if len(names[at]) > 1]
    # In a matrix or in lists of neighbours, all the columns draw on the same values.
    if sum(share >= 0.5 for share, _ in rivals) > 1:
        raise InputError(doubt)

    def loops(one: int, other: int) -> int:
        return sum(map(eq, sample(one, SAMPLED_ROWS), sample(other, SAMPLED_ROWS)))

    # Two columns that are not the ends agree in some rows by chance, while the ends of edges seldom do.
    whole = [at for at in further if not _has_fractions(sample(at, _FEW_ROWS))]
    others = [(end, at) for end in (source, target) for at in whole if overlap(end, at)[0] >= 0.25]
    if others and min(starmap(loops, others)) == 0 < loops(source, target):
        raise InputError(doubt)
    # A few small weights are names too by chance, unless the first column only counts the rows.
    cells, (own_share, own_common) = sample(source, _FEW_ROWS), overlap(source, target)
    counts_rows = len(cells) > 4 and any(all(map(eq, cells, map(str, count(start)))) for start in (0, 1))
    # The two ends of a short list of pairs need have nothing in common.
    most_by_chance = 0 if counts_rows else 4 if request.graph else min(2 * own_common, 4)
    best = max((share for share, common in rivals if share >= 0.25 and common > most_by_chance), default=0.0)
    best *= 1.5 if own_common >= 10 else 1  # Among many names, a near tie settles nothing.
    if request.graph is not None and best > own_share:
        raise InputError(doubt)
    # The first rows of a sorted file have few sources, so for a graph the verdict waits for the whole file.
    next_cells = [cell for at in further[:1] for cell in sample(at, _FEW_ROWS) if cell.lower() not in NO_VALUE]
    has_rival = not all(map(is_value, next_cells)) or any(overlap(*pair)[1] for pair in combinations(names, 2))
    return Evidence(ends="likely", doubt=doubt if has_rival else "", rival_overlap=best)


def _lists_names(ends: Sequence[int], sample: Sample) -> bool:
    """Whether the cells of the second column are lists, such as `2;5;7`, of names that the first column has."""
    lists = [items for cell in sample(ends[1], _FEW_ROWS) if len(items := re.findall(r"[^\s,;|\[\]']+", cell)) > 1]
    names = set(sample(ends[0], SAMPLED_ROWS)) if lists else set()
    are_numbers = all(map(str.isdecimal, names)) and any(len(items) > 2 for items in lists)
    known = [item in names or (are_numbers and item.isdecimal()) for items in lists for item in items]
    return len(lists) > 1 and sum(known) > 0.75 * len(known)


def _has_fractions(cells: Sequence[str]) -> bool:
    return all(map(is_number, cells)) and any(float(cell.replace(",", ".")) % 1 for cell in cells)


def _could_be_weights(cells: Sequence[str]) -> bool:
    """Numbers other than 1 could, unless all of them are as large as timestamps."""
    values = {float(cell.replace(",", ".")) for cell in cells if is_number(cell)}
    return bool(values - {1}) and min(values) < _EARLIEST_TIMESTAMP


def _has(title: str, vocabulary: str) -> bool:
    return any(re.fullmatch(vocabulary, word) for word in words(title))
