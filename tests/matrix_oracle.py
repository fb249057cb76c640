"""The indices beyond the local ones, straight from their definitions, as a matrix of scores for a small graph."""

import itertools

import networkx as nx
import numpy as np


def scores(graph, index, epsilon=0.001, damping=0.85, max_degree=np.inf):
    """The vertices are 0 to n - 1. The diagonal means nothing."""
    a = nx.to_numpy_array(graph, range(len(graph)), weight=None)
    k = a.sum(axis=1)
    through = np.diag(1.0 * (k <= max_degree))
    if index == "lp":
        return a @ through @ a + epsilon * a @ through @ a @ through @ a
    if index == "l3":
        through /= np.sqrt(np.maximum(k, 1))
        return a @ through @ a @ through @ a
    if index == "pa":
        return np.outer(k, k)
    if index == "katz":
        return sum(np.linalg.matrix_power(epsilon * a, length) for length in range(1, 120))
    if index == "ppr":
        visits = (1 - damping) * np.linalg.inv(np.eye(len(a)) - damping * a / np.maximum(k, 1)[:, None])
        return visits + visits.T
    if index in ("act", "cosplus"):
        return _of_laplacian(graph, index)
    near = [set(graph[vertex]) for vertex in range(len(graph))]
    weight = {v: 1 / len(near[v]) + clustering for v, clustering in nx.clustering(graph).items() if near[v]}
    reach, found = a @ a + a, np.zeros_like(a)
    for x, y in itertools.combinations(range(len(graph)), 2):
        common = {z for z in near[x] & near[y] if k[z] <= max_degree}
        if index == "car":
            score = len(common) * sum(len(near[z] & common) for z in common) / 2
        elif index == "ncc":
            score = sum(
                sum(weight[v] for v in near[z] & common | {x, y}) / sum(weight[v] for v in near[z]) for z in common
            )
        else:
            assert index == "dicn"
            score = (1 + len(common)) * _one_plus_correlation(reach[x], reach[y])
        found[x, y] = found[y, x] = score
    return found


def perturbed(a, removed):
    """One draw of SPM, with the rotation of each degenerate eigenspace."""
    values, vectors = np.linalg.eigh(a - removed)
    for value in np.unique(values.round(7)):
        space = np.abs(values - value) < 1e-6
        vectors[:, space] = vectors[:, space] @ np.linalg.eigh(vectors[:, space].T @ removed @ vectors[:, space])[1]
    return sum((value + v @ removed @ v) * np.outer(v, v) for value, v in zip(values, vectors.T, strict=True))


def _one_plus_correlation(one, other):
    rows = np.array([one, other])[:, (one != 0) | (other != 0)]
    if not rows.size or (rows.std(axis=1) == 0).any():
        return 1.0
    value = 1 + np.corrcoef(rows)[0, 1]
    return value * (value >= 1e-12)


def _of_laplacian(graph, index):
    found = np.zeros((len(graph), len(graph)))
    for members in (sorted(part) for part in nx.connected_components(graph) if len(part) > 1):
        if index == "act":
            resistance = nx.resistance_distance(graph.subgraph(members))
            block = [[1 / resistance[x][y] if x != y else 0 for y in members] for x in members]
        else:
            inverse = np.linalg.pinv(nx.laplacian_matrix(graph, members).toarray(), 1e-10)
            block = inverse / np.sqrt(np.outer(inverse.diagonal(), inverse.diagonal()))
        found[np.ix_(members, members)] = block
    return found * (np.abs(found) > 1e-12)
