"""A drawing of the best predicted links: in the whole graph if that is small, and otherwise in their neighbourhood."""

import itertools
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import networkx as nx
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.text import Annotation
from matplotlib.transforms import Bbox

from hpclp.base.arrays import Array
from hpclp.base.words import counted
from hpclp.reports.plot import COLOURS, WIDTH, Plot, legend, panels, short
from hpclp.results.network import known_network, links_of
from hpclp.results.result import Result

Link = tuple[Hashable, Hashable]

_MOST_LINKS = 30
_PATHS_PER_LINK = 2
_GAP = 1.0  # between two components, of which one with n vertices is √n wide
_MOST_NAMED = 80  # or half as many long names. In a larger graph, only the ends of the predicted links are named
_FILLS = ("#8ec3e6", "#f5c96b", "#8fd4b8", "#e3b1ce", "#c3b8ec", "#f29e91", "#dfe66b", "#b99b84", "#5fe0ee")
_PLAIN = "#e4e4e4"
_MARKERS = {"": "o", "left": "o", "right": "s"}


def plots(result: Result) -> Iterator[Plot]:
    if "edges" not in result.groups:
        return
    network = known_network(result)
    is_whole = len(network) == result.graph["vertices"] and network.size() == result.graph["edges"]
    links = [link for link in _best_links(result) if all(end in network for end in link)]
    caption, best = short(result.graph["name"]), counted(len(links), "best predicted link")
    if is_whole:
        caption += f" with its {best}." if links else "."
    elif links:
        network = _around(network, links)
        caption = f"The {best} of {caption}, the vertices on a few short paths between their ends, and the edges among "
        caption += f"them all: {len(network):,} of its {result.graph['vertices']:,} vertices."
    else:
        return

    number = {node: vertex for vertex, node in enumerate(network)}
    edges, new = (np.array([[number[end] for end in pair] for pair in pairs], int) for pairs in (network.edges, links))
    edges, new = edges.reshape(-1, 2), new.reshape(-1, 2)
    # Without its predicted links, a part of a graph could fall into pieces that belong together.
    places = _layout(len(network), edges if is_whole else np.concatenate([edges, new]))
    texts = [short(label) for _, label in network.nodes(data="label")]
    is_small = len(network) <= _MOST_NAMED
    names_fit = is_small and max(map(len, texts)) <= 3  # inside the discs
    area = 190 if names_fit else 30

    figure, (axes,) = panels(1, 4.3 if is_small and is_whole else 5.5)
    axes.set_axis_off()
    directed = network.is_directed()
    handles = [_lines(axes, places[edges], directed, color="#b9b9b9", lw=0.8 if is_small else 0.3, label="edge")]
    if links:
        handles.append(_lines(axes, places[new], directed, color=COLOURS[1], lw=1.7, ls="--", label="predicted link"))
    keys, colours = _discs(axes, network, places, area)
    legend(figure, [*handles, *keys])

    everyone = range(len(network)) if names_fit or len(network) <= _MOST_NAMED // 2 else ()
    style: dict[str, Any] = {"textcoords": "offset points", "size": 7, "ha": "center", "va": "center", "zorder": 4}
    if not names_fit:
        style["bbox"] = {"facecolor": "white", "alpha": 0.75, "linewidth": 0, "pad": 0.5}
    labels = [
        axes.annotate(texts[vertex], tuple(places[vertex]), (0, -0.5 if names_fit else 7), **style)
        for vertex in dict.fromkeys([*new.flat, *everyone])
    ]
    caption += colours
    if not names_fit and _thin_out(figure, labels):
        caption += " Names that would cover others are left out."
    yield Plot("graph", caption, figure)


def _best_links(result: Result) -> list[Link]:
    if result.command != "predict":
        return []
    # With --per-vertex, an undirected pair can be listed from both its ends.
    best = np.argsort(-result["score"], kind="stable")[: 2 * _MOST_LINKS]
    distinct: dict[Hashable, Link] = {}
    for link in links_of(result, {end: result[end][best] for end in ("source", "target")}):
        distinct.setdefault(link if result.graph.get("directed") else frozenset(link), link)
    return list(distinct.values())[:_MOST_LINKS]


def _around(network: nx.Graph, links: list[Link]) -> nx.Graph:
    """The ends of the links and a few of the shortest paths between them, which is what most indices count."""
    undirected, shown = network.to_undirected(as_view=True), {end for link in links for end in link}
    for link in links:
        if nx.has_path(undirected, *link):
            shown.update(*itertools.islice(nx.all_shortest_paths(undirected, *link), _PATHS_PER_LINK))
    part = network.copy()  # A subgraph's order would depend on that of the set, and with it the drawing.
    part.remove_nodes_from(set(network) - shown)
    return part


def _lines(axes: Axes, ends: Array, is_directed: bool, **style: Any) -> LineCollection:
    lines = LineCollection(list(ends), **style)
    axes.add_collection(lines)
    if is_directed and len(ends):
        # An arrowhead stands past the middle of its line, where neither a disc nor an opposite arc's head covers it.
        steps = ends[:, 1] - ends[:, 0]
        directions = steps / np.linalg.norm(steps, axis=1, keepdims=True)
        size = {"units": "inches", "width": 0.008 + 0.005 * style["lw"], "headwidth": 5, "headlength": 7}
        length = {"scale_units": "inches", "scale": 1 / (7 * size["width"]), "headaxislength": 6}
        x, y = (ends[:, 0] + 0.65 * steps).T
        axes.quiver(x, y, *directions.T, angles="xy", pivot="middle", color=style["color"], zorder=2, **size, **length)
    return lines


def _discs(axes: Axes, network: nx.Graph, places: Array, area: int) -> tuple[list[Line2D], str]:
    """Draws the vertices, and returns their keys for the legend and a sentence for the caption."""
    community = np.array([label for _, label in network.nodes(data="community", default=-1)])
    sides = np.array([side for _, side in network.nodes(data="side", default="")])
    labels, sizes = np.unique(community[community >= 0], return_counts=True)
    coloured = np.sort(labels[np.argsort(-sizes, kind="stable")[: len(_FILLS)]])
    fill_of = dict(zip(coloured, _FILLS, strict=False))
    fills = np.array([fill_of.get(label, _PLAIN) for label in community])
    keys = [_key(f"community {label}", fill, "o") for label, fill in fill_of.items()]
    for side in np.unique(sides):
        x, y = places[sides == side].T
        axes.scatter(x, y, area, fills[sides == side], marker=_MARKERS[side], edgecolors="#555555", lw=0.5, zorder=3)
        keys += [_key(f"{side} side", _PLAIN, _MARKERS[side])] * bool(side)
    others = f", with grey for all but the {len(_FILLS)} largest here" * (len(labels) > len(_FILLS))
    return keys, f" The colours are the communities{others}." * bool(fill_of)


def _key(label: str, fill: str, marker: str) -> Line2D:
    return Line2D([], [], color=fill, ls="", marker=marker, markersize=8, mec="#555555", mew=0.5, label=label)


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


def _layout(count: int, edges: Array) -> Array:
    """Kamada and Kawai's layout of each component. The components stand in rows, the largest first."""
    graph = nx.empty_graph(count)
    graph.add_edges_from(edges.tolist())
    components = sorted(map(sorted, nx.connected_components(graph)), key=len, reverse=True)
    sides = np.sqrt([len(component) for component in components]) + _GAP
    width = max(sides[0], np.sqrt(np.square(sides).sum() * WIDTH / 6))
    places, x, y, row_height = np.empty((count, 2)), 0.0, 0.0, sides[0]
    for component, side in zip(components, sides, strict=True):
        if x + side / 2 > width:
            x, y, row_height = 0, y - row_height, side
        part = graph.subgraph(component).copy()  # Searches in a view are many times slower.
        layout = nx.kamada_kawai_layout(part, dict(nx.all_pairs_shortest_path_length(part)))
        own = np.array([layout[vertex] for vertex in component])
        own = own @ np.linalg.svd(own - own.mean(axis=0))[2].T  # The longer side lies across the page.
        own -= (own.max(axis=0) + own.min(axis=0)) / 2
        places[component] = own * (side - _GAP) / (np.ptp(own) or 1) + (x + side / 2, y - row_height / 2)
        x += side
    return places
