"""What the titles of a table's columns say: whether a row is a header, and which columns hold the names."""

import re
from collections.abc import Sequence

from hpclp.base.errors import InputError, listing
from hpclp.inputs.listing import PAIR, Request

_SOURCE = "source|src|from|start|origin|orig|sender|head|parent|follower|citing|regulator|bait|ego|subject|left"
_TARGET = (
    "target|tgt|trg|dst|dest|destination|to|end|sink|receiver|recipient|tail|child|followee|followed|cited|prey|alter"
    "|object|right"
)
_ENTITY = (
    "node|vertex|vertices|id|name|label|protein|gene|symbol|interactor|user|item|author|actor|person|character|friend"
    "|partner|neighbou?r|word|term|page|paper|airport|city|entity|column|col|var|community|cluster|group|class"
    "|department"
)
_WEIGHT = "weight|score|value|count|strength|confidence|rating"
_NO_NAME = rf"{_WEIGHT}|unnamed|index|idx|row|edge|key|time|timestamp|date|year|type|relation|interaction"
_ORDINAL = r"\d|[abuvxyij]"
_TWINS = ("01", "12", "ab", "uv", "xy", "ij")


def words(title: str) -> list[str]:
    """`FromNodeId` and `from_node_id` have the same words."""
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+|[^\W\d_]+", title)]


def is_usual_title(title: str) -> bool:
    """Whether it is made of the words that headers are made of, such as `source` or `Protein B`."""
    telling = [word for word in words(title) if not re.fullmatch(_ORDINAL, word)]
    return bool(telling) and all(re.fullmatch(f"({_SOURCE}|{_TARGET}|{_ENTITY}|{_NO_NAME})+", word) for word in telling)


def are_twins(titles: Sequence[str]) -> bool:
    """Whether the first two differ only as `gene_a` and `gene_b` do."""
    one, other = [title.lower() for title in (*titles, "", "")[:2]]
    return one[:-1] == other[:-1] and one[-1:] + other[-1:] in _TWINS


def is_weight(title: str) -> bool:
    return _has(title, _WEIGHT)


def position_of(column: str | int, titles: Sequence[str], width: int, option: str) -> int:
    """A column by its title, in any letter case, or by its number from 1."""
    for spelling in (str, str.casefold):
        found = [
            at for at, title in enumerate(titles) if isinstance(column, str) and spelling(title) == spelling(column)
        ]
        if len(found) > 1:
            raise InputError(f"{option}: {len(found)} columns are called {column!r}. Give the number of one, from 1")
        if found:
            return found[0]
    if str(column).isdecimal() and 1 <= int(column) <= width:
        return int(column) - 1
    choice = f"The columns are {listing(titles)}, or" if titles else "The columns have no titles, and are numbered"
    raise InputError(f"{option}: there is no column {column!r}. {choice} 1 to {width}")


def name_columns(titles: Sequence[str], request: Request) -> tuple[int, ...]:
    """The positions of the names where no option gives them: the first columns, unless the titles say otherwise."""
    count, plain = len(request.wanted), [title.casefold() for title in titles]
    as_in_graph = request.graph.origin.titles if request.graph and request.wanted == PAIR else ()
    for expected in (request.wanted, as_in_graph):
        if expected and all(plain.count(title.casefold()) == 1 for title in expected):
            return tuple(plain.index(title.casefold()) for title in expected)
    # pandas and R write the row numbers first, without a title.
    first = int(len(titles) > count and words(titles[0])[:1] in ([], ["unnamed"]))
    leading = tuple(range(first, first + count))
    if len(titles) <= first + count or request.wanted != PAIR or are_twins(titles[first:]):
        return leading
    others = [_has(title, _NO_NAME) or title.casefold() == "id" for title in titles]
    sides = [[at for at, title in enumerate(titles) if _has(title, side)] for side in (_SOURCE, _TARGET)]
    ends = [next((at for at in side if not others[at]), None) for side in sides]
    if ends[0] is None or ends[1] is None or ends[0] == ends[1]:
        if not any(others[at] for at in leading):
            return leading
        rest = sorted((at for at in range(first, len(titles)) if not others[at]), key=plain.__getitem__)
        if len(rest) == 2 and are_twins([titles[at] for at in rest]):
            return tuple(rest)
    elif all(others[first : min(ends[0], ends[1])]):
        return ends[0], ends[1]
    cure = request.cure("Choose two with --columns A,B", "Call them source and target")
    raise InputError(f"it is not clear which of the columns {listing(titles)} are the two ends. {cure}")


def _has(title: str, vocabulary: str) -> bool:
    return any(re.fullmatch(vocabulary, word) for word in words(title))
