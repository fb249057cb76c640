"""A small graph, coloured by community, with its predicted links."""

from collections.abc import Iterator, Sequence
from typing import Any

import networkx as nx
import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.text import Annotation
from matplotlib.transforms import Bbox

from hpclp.base.arrays import Array, Columns
from hpclp.base.words import counted
from hpclp.reports.plot import COLOURS, Plot, legend, panels, short
from hpclp.results.result import Result

_MOST_LINKS = 30
_MOST_NAMED = 80  # or half as many long names. In a larger graph, only the ends of the predicted links are named
_FILLS = ("#8ec3e6", "#f5c96b", "#8fd4b8", "#e3b1ce", "#c3b8ec", "#f29e91", "#dfe66b", "#b99b84", "#5fe0ee")
_PLAIN = "#e4e4e4"


def plots(result: Result) -> Iterator[Plot]:
    if "edges" not in result.groups:
        return
    vertices = result.groups["vertices"]
    names = vertices["vertex"].tolist()
    number = {name: vertex for vertex, name in enumerate(names)}
    edges, links = _pairs(result.groups["edges"], number), _best_links(result, number)
    places = _layout(len(names), edges)
    is_small = len(names) <= _MOST_NAMED

    figure, (axes,) = panels(1, 4.3 if is_small else 6)
    axes.set_axis_off()
    known = LineCollection(list(places[edges]), colors="#b9b9b9", linewidths=0.8 if is_small else 0.3, label="edge")
    handles: list = [axes.add_collection(known)]
    if len(links):
        new = LineCollection(list(places[links]), colors=COLOURS[1], linewidths=1.7, ls="--", label="predicted link")
        handles.append(axes.add_collection(new))
    community = vertices.get("community", np.full(len(names), len(_FILLS)))
    fills = [_FILLS[label] if label < len(_FILLS) else _PLAIN for label in community]
    texts = list(map(short, names))
    names_fit = is_small and max(map(len, texts)) <= 3  # inside the discs
    axes.scatter(
        places[:, 0], places[:, 1], s=190 if names_fit else 30, c=fills, edgecolors="#555555", linewidths=0.5, zorder=3
    )
    everyone = range(len(names)) if names_fit or len(names) <= _MOST_NAMED // 2 else ()
    style: dict[str, Any] = {"textcoords": "offset points", "size": 7, "ha": "center", "va": "center"}
    if not names_fit:
        style["bbox"] = {"facecolor": "white", "alpha": 0.75, "linewidth": 0, "pad": 0.5}
    labels = [
        axes.annotate(texts[vertex], tuple(places[vertex]), (0, -0.5 if names_fit else 7), **style)
        for vertex in dict.fromkeys([*links.flat, *everyone])
    ]

    caption = short(result.graph["name"])
    caption += f" with its {counted(len(links), 'best predicted link')}." if len(links) else "."
    if "community" in vertices:
        handles += [_swatch(label) for label in range(min(community.max() + 1, len(_FILLS)))]
        caption += " The colours are the communities"
        caption += f", and grey all beyond the {len(_FILLS)} largest." if community.max() >= len(_FILLS) else "."
    legend(figure, handles)
    if not names_fit and _thin_out(figure, labels):
        caption += " Names that would cover others are left out."
    yield Plot("graph", caption, figure)


def _thin_out(figure: Figure, labels: Sequence[Annotation]) -> bool:
    """Removes each label that overlaps an earlier one, and tells whether there was any."""
    figure.draw_without_rendering()
    taken: list[Bbox] = []
    for label in labels:
        if (box := label.get_window_extent()).count_overlaps(taken):
            label.remove()
        else:
            taken.append(box)
    return len(taken) < len(labels)


def _pairs(table: Columns, number: dict[object, int]) -> Array:
    return np.array([[number[name] for name in table[end].tolist()] for end in ("source", "target")], int).T


def _best_links(result: Result, number: dict[object, int]) -> Array:
    if result.command != "predict":
        return np.empty((0, 2), int)
    # With --per-vertex, a pair can be listed from both its ends.
    best = np.argsort(-result["score"], kind="stable")[: 2 * _MOST_LINKS]
    pairs = np.sort(_pairs({end: result[end][best] for end in ("source", "target")}, number), axis=1)
    return pairs[np.sort(np.unique(pairs, axis=0, return_index=True)[1])[:_MOST_LINKS]]


def _layout(count: int, edges: Array) -> Array:
    """Kamada and Kawai's, with the components a diameter apart and the longer side across the page."""
    graph = nx.empty_graph(count)
    graph.add_edges_from(edges.tolist())
    distances = nx.floyd_warshall_numpy(graph)
    distances = np.minimum(distances, distances[np.isfinite(distances)].max() + 1)
    layout = nx.kamada_kawai_layout(graph, {vertex: dict(enumerate(row)) for vertex, row in enumerate(distances)})
    places = np.array(list(layout.values()))
    return places @ np.linalg.svd(places, full_matrices=False)[2].T


def _swatch(community: int) -> Line2D:
    return Line2D([], [], color=_FILLS[community], ls="", marker="o", markersize=8, label=f"community {community}")
