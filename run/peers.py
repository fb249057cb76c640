"""The fastest way that we know to do each of hpclp's jobs with other libraries.

Each function prepares what the peer would have in memory and returns the work to time. The work returns the answer,
or a function that computes it after the clock has stopped. A peer that stands no chance on a graph returns no work.
"""

from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import igraph
import networkit as nk
import numpy as np
import scipy.sparse as sp
from sparse_dot_topn import sp_matmul_topn

from workload import PER_VERTEX, TOP, Workload, adjacency

PATHS_PER_BLOCK = 10_000_000


def read_networkit(work: Workload):
    return lambda: nk.graphio.EdgeListReader(" ", 0).read(str(work.file)).numberOfEdges()


def louvain_networkit(work: Workload):
    graph = _networkit_graph(work.matrix)

    def run():
        partition = nk.community.PLM(graph).run().getPartition()
        return lambda: nk.community.Modularity().getQuality(partition, graph)

    return run


def louvain_igraph(work: Workload):
    graph = igraph.Graph(work.matrix.shape[0], work.edges)

    def run():
        clustering = graph.community_multilevel()
        return lambda: clustering.modularity

    return run


def top_scipy(work: Workload):
    """Row blocks of the sparse product in threads, each filtered by the K-th best score so far."""
    matrix = work.matrix

    def run():
        weighted, threshold = _divided_by_strength(work), 0.0

        def best_of(rows: slice):
            nonlocal threshold
            product = (weighted[rows] @ matrix).tocoo()
            is_pair = (np.not_equal if work.kind == "directed" else np.less)(product.row + rows.start, product.col)
            hopeful = np.flatnonzero((product.data >= threshold) & is_pair)
            if not len(hopeful):
                return np.empty(0)
            linked = _entries(matrix, product.row[hopeful] + rows.start, product.col[hopeful])
            best = _largest(product.data[hopeful[linked == 0]])
            threshold = max(threshold, best.min()) if len(best) == TOP else threshold
            return best

        return _largest(np.concatenate(_threaded(best_of, _blocks(matrix, work.threads), work.threads))).sum()

    return run


def per_vertex_topn(work: Workload):
    matrix = work.matrix

    def run():
        # A second block of the product pushes the loops and the edges below the threshold.
        eye = sp.identity(matrix.shape[0], format="csr")
        left = sp.hstack([_divided_by_strength(work), eye], format="csr")
        right = sp.vstack([matrix, (matrix + eye) * -1e9], format="csr")
        return sp_matmul_topn(left, right, top_n=PER_VERTEX, threshold=0.0, n_threads=work.threads).data.sum()

    return run


def l3_topn(work: Workload):
    """SciPy takes two hops for a block of sources, and sparse_dot_topn the third."""
    matrix, sources = work.matrix, work.sources

    def run():
        middle, eye = _divided_by_roots(matrix), sp.identity(matrix.shape[0], format="csr")
        right = sp.vstack([matrix, (matrix + eye) * -1e9], format="csr")

        def total(rows: slice):
            left = sp.hstack([matrix[sources[rows]] @ middle, eye[sources[rows]]], format="csr")
            return sp_matmul_topn(left, right, top_n=PER_VERTEX, threshold=0.0).data.sum()

        return sum(_threaded(total, _blocks(matrix, work.threads, sources), work.threads))

    return run


def l3_scipy(work: Workload):
    """The third hop as a product with a dense block, which reads the whole graph for every 64 sources."""
    matrix, sources, left = work.matrix, work.sources, work.left
    if 30 * work.third_hops.mean() < matrix.nnz:
        return None

    def run():
        middle, last = _divided_by_roots(matrix), matrix[left:, : left or None]

        def total(block):
            two_hops = (matrix[block] @ middle)[:, : left or None]
            scores = np.ascontiguousarray((last @ two_hops.T.toarray(order="C")).T)
            rows, linked = matrix[block].nonzero()
            scores[rows, linked - left] = 0
            if not left:
                scores[np.arange(len(block)), block] = 0
            return np.partition(scores, -PER_VERTEX)[:, -PER_VERTEX:].sum()

        return sum(_threaded(total, np.split(sources, range(64, len(sources), 64)), work.threads))

    return run


def pairs_scipy(work: Workload):
    matrix, pairs, degree = work.matrix, work.pairs, _degrees(work.matrix)

    def total(part):
        common = np.asarray(matrix[part[:, 0]].multiply(matrix[part[:, 1]]).sum(axis=1)).ravel()
        return np.sum(common / (degree[part[:, 0]] + degree[part[:, 1]] - common))

    return lambda: sum(_threaded(total, np.array_split(pairs, 100), work.threads))


def pairs_igraph(work: Workload):
    graph, pairs = igraph.Graph(work.matrix.shape[0], work.edges), work.pairs.tolist()
    return lambda: sum(graph.similarity_jaccard(pairs=pairs, loops=False))


def fold_networkit_scipy(work: Workload):
    """NetworKit's Louvain and centralities, and SciPy's products. The answer is the AUC of the 27 indices.

    Two runs of Louvain never agree. So the peer finds communities of its own, and then scores with hpclp's.
    """
    (train, probe), saved = work.split, dict(np.load(work.communities_file))
    graph, label, centrality = _networkit_graph(train), saved["label"], saved["centrality"]
    degree, count = _degrees(train), train.shape[0]
    at_least_one = np.maximum(degree, 1)

    def run():
        _communities(train, graph)
        one, other = train.nonzero()
        inside = adjacency(np.column_stack([one, other])[(label[one] == label[other]) & (one < other)], count)
        weights = [np.ones(count), 1 / np.log(np.maximum(degree, 2)), 1 / at_least_one]

        def all_scores(x, y, sums):
            """The 27 indices, from a (plain, central, intra) triple of sums per weight. Every ninth is one form."""
            kx, ky, common = at_least_one[x], at_least_one[y], sums[0][0]
            divisors = np.sqrt(kx * ky), kx + ky - common, kx + ky, np.minimum(kx, ky), np.maximum(kx, ky), kx * ky
            forms = [(plain, intra, 0.3 * central + 0.4 * centrality[x] * intra) for plain, central, intra in sums]
            for counted, adamic, allocated in zip(*forms, strict=True):
                yield counted
                yield from (counted / divisor for divisor in divisors)
                yield from (adamic, allocated)

        shared, within = (part[probe[:, 0]].multiply(part[probe[:, 1]]) for part in (train, inside))
        sums = [(shared @ weight, shared @ (weight * centrality), within @ weight) for weight in weights]
        positives = [np.sort(scores) for scores in all_scores(*probe.T, sums)]

        def wins_in(rows: slice):
            block, inner = train[rows], inside[rows]
            pattern = (block @ train).tocoo()
            wanted = np.flatnonzero(pattern.row + rows.start < pattern.col)
            if len(wanted):
                wanted = wanted[_entries(work.matrix, pattern.row[wanted] + rows.start, pattern.col[wanted]) == 0]
            if not len(wanted):
                return 0, np.zeros(len(positives))
            x, y = pattern.row[wanted], pattern.col[wanted]

            def summed(weight):  # products of one pattern come out in one order
                return ((block @ sp.diags(weight)).tocsr().sorted_indices() @ train).data[wanted]

            def intra(weight):
                return _entries((inner @ sp.diags(weight) @ inside).sorted_indices(), x, y)

            sums = [(summed(weight), summed(weight * centrality), intra(weight)) for weight in weights]
            negatives = map(np.sort, all_scores(x + rows.start, y, sums))
            return len(wanted), np.array(list(map(_wins, positives, negatives)))

        seen, wins = map(sum, zip(*_threaded(wins_in, _blocks(train, work.threads), work.threads), strict=True))
        non_edges = count * (count - 1) // 2 - len(work.edges)
        wins += (non_edges - seen) * np.array([_wins(scores, np.zeros(1)) for scores in positives])
        return wins.reshape(3, 9).T.ravel() / non_edges / len(probe)

    return run


PEERS = {
    "fold": {"NetworKit + SciPy": fold_networkit_scipy},
    "top": {"SciPy": top_scipy},
    "per-vertex": {"sparse_dot_topn": per_vertex_topn},
    "l3": {"sparse_dot_topn": l3_topn, "SciPy": l3_scipy},
    "pairs": {"SciPy": pairs_scipy, "igraph": pairs_igraph},
    "louvain": {"NetworKit": louvain_networkit, "igraph": louvain_igraph},
    "read": {"NetworKit": read_networkit},
}


def use_threads(count: int) -> None:
    nk.setNumberOfThreads(count)


def _communities(train, graph):
    """Each vertex's label and the centrality of its community, from 64 pivots."""
    count = train.shape[0]
    label = np.array(nk.community.PLM(graph).run().getPartition().getVector())
    betweenness = np.array(nk.centrality.EstimateBetweenness(graph, 64, True, True).run().scores())
    pivots = np.random.default_rng(0).choice(count, 64).tolist()
    distance = nk.distance.SPSP(graph, pivots).run().getDistances(asarray=True)
    reached = distance < count
    closeness = reached.sum(axis=0) ** 2 / 64 / np.maximum(distance.sum(axis=0, where=reached), 1)
    leading = np.zeros(label.max() + 1)
    np.maximum.at(leading, label, _degrees(train) / (count - 1) + (closeness + betweenness) / 2)
    return label, (leading / leading.sum())[label]


def _networkit_graph(matrix):
    return nk.GraphFromCoo(tuple(ends.astype(np.uint64) for ends in sp.triu(matrix).nonzero()), n=matrix.shape[0])


def _degrees(matrix):
    return np.diff(matrix.indptr).astype(float)


def _divided_by_strength(work: Workload):
    """With directions, a vertex's strength counts its arcs both out and in."""
    matrix = work.matrix
    strength = matrix.sum(axis=1).A1 if work.kind == "weighted" else _degrees(matrix)
    if work.kind == "directed":
        strength += np.bincount(matrix.indices, minlength=len(strength))
    return (matrix @ sp.diags(1 / np.maximum(strength, 1))).tocsr()


def _divided_by_roots(matrix):
    """The middle hop of L3."""
    roots = sp.diags(np.maximum(_degrees(matrix), 1) ** -0.5)
    return (roots @ matrix @ roots).tocsr()


def _entries(matrix, rows, columns):
    return np.asarray(matrix[rows, columns]).ravel()


def _blocks(matrix, threads: int, sources=slice(None)) -> list[slice]:
    pattern = sp.csr_matrix((np.ones(matrix.nnz), matrix.indices, matrix.indptr), matrix.shape)
    paths = np.cumsum((pattern @ _degrees(matrix))[sources])
    size = min(PATHS_PER_BLOCK, paths[-1] / (2 * threads))
    cuts = np.unique([0, *np.searchsorted(paths, np.arange(size, paths[-1], size)), len(paths)])
    return [slice(start, stop) for start, stop in pairwise(cuts.tolist())]


def _threaded(function, items, threads: int) -> list:
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(function, items))


def _largest(scores):
    return np.partition(scores, -TOP)[-TOP:] if len(scores) > TOP else scores


def _wins(positives, negatives) -> float:
    return sum(np.searchsorted(negatives, positives, side).sum() for side in ("left", "right")) / 2
