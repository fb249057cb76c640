"""The inputs of the benchmark's jobs, which are the same for hpclp and for its peers."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl
import scipy.sparse as sp

TOP = 10_000
PER_VERTEX = 10
PAIRS = 1_000_000
# For each kind of graph, the options with which hpclp reads it.
KINDS = {"plain": {}, "weighted": {"weight": 3}, "directed": {"directed": True}, "two-mode": {"two_mode": True}}


def write_as(kind: str, graph: Path, folder: Path) -> Path:
    """An uncompressed edge list of this kind. Weights and directions are synthetic, and the columns are the sides."""
    edges, rng = _read(graph)[:, :2].astype(np.int64), np.random.default_rng(0)
    if kind == "weighted":
        edges = np.column_stack([edges, rng.integers(1, 10, len(edges))])
    if kind == "directed":  # a fifth of the edges point both ways
        arcs = rng.permuted(edges, axis=1)
        edges = np.concatenate([arcs, arcs[rng.random(len(arcs)) < 0.2, ::-1]])
    if kind == "two-mode":
        edges = np.column_stack([np.unique(side, return_inverse=True)[1] for side in edges.T])
    file = folder / f"{graph.name.partition('.')[0]}-{kind}.txt"
    pl.DataFrame(edges, orient="row").write_csv(file, separator=" ", include_header=False)
    return file


@dataclass
class Workload:
    file: Path
    """As `write_as` makes it."""
    kind: str = "plain"
    threads: int = 1
    walks: float = np.inf
    """The job `l3` takes a sample of the sources that has about this many walks."""

    @cached_property
    def edges(self) -> np.ndarray:
        return np.ascontiguousarray(_read(self.file)[:, :2])

    @cached_property
    def left(self) -> int:
        """The number of vertices on the left side, or 0. In the matrix, those of the right side follow them."""
        return int(self.edges[:, 0].max()) + 1 if self.kind == "two-mode" else 0

    @cached_property
    def matrix(self) -> sp.csr_matrix:
        edges = self.edges + np.array([0, self.left])
        weights = _read(self.file)[:, 2] if self.kind == "weighted" else 1.0
        return adjacency(edges, edges.max() + 1, weights, self.kind == "directed")

    @cached_property
    def two_hop_paths(self) -> int:
        """From every source, so a path without directions counts twice."""
        return int(np.diff(self.matrix.indptr)[self.matrix.indices].sum())

    @cached_property
    def third_hops(self) -> np.ndarray:
        """For each source, a bound on the entries that its third hop reads."""
        pattern = self.matrix.sign()
        return np.minimum(pattern @ (pattern @ np.diff(pattern.indptr)), pattern.nnz)[: self.left or None]

    @cached_property
    def sources(self) -> np.ndarray:
        draws = np.random.default_rng(0).random(len(self.third_hops))
        return np.flatnonzero((draws < self.walks / self.third_hops.sum()) & (self.third_hops > 0))

    @cached_property
    def split(self) -> tuple[sp.csr_matrix, np.ndarray]:
        """A training graph, and a tenth of the edges as its probe."""
        probe, train = np.split(np.random.default_rng(0).permutation(self.edges), [len(self.edges) // 10])
        return adjacency(train, self.matrix.shape[0]), probe

    @property
    def communities_file(self) -> Path:
        """Where hpclp leaves the label and the centrality of each vertex of the training graph."""
        return self.file.with_suffix(".npz")

    @cached_property
    def pairs(self) -> np.ndarray:
        """Half are the ends of random walks of two steps, and half are uniform."""
        rng, indptr, indices = np.random.default_rng(0), self.matrix.indptr, self.matrix.indices
        walk = [rng.choice(indices, PAIRS // 2)]
        for _ in range(2):
            walk.append(indices[rng.integers(indptr[walk[-1]], indptr[walk[-1] + 1])])
        uniform = rng.choice(np.flatnonzero(np.diff(indptr)), (PAIRS // 2, 2))
        pairs = np.concatenate([np.column_stack(walk[::2]), uniform])
        return pairs[pairs[:, 0] != pairs[:, 1]]


def adjacency(edges: np.ndarray, vertices: int, weights=1.0, directed: bool = False) -> sp.csr_matrix:
    values = np.broadcast_to(weights, len(edges)).astype(float)
    arcs = sp.csr_matrix((values, tuple(edges.astype(np.int32).T)), shape=(vertices, vertices))
    return arcs if directed else (arcs + arcs.T).tocsr()


def _read(file: Path) -> np.ndarray:
    return pl.read_csv(file, separator=" ", has_header=False).to_numpy()
