"""Directed, two-mode, weighted and timed graphs, against dense matrix arithmetic."""

from dataclasses import dataclass

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mpi4py import MPI
from sklearn.metrics import ndcg_score

import hpclp
import oracle
from hpclp.graph.build import build_graph
from hpclp.graph.names import IntegerNames
from hpclp.graph.origin import Origin
from hpclp.mpi.communicator import ranks_of
from support import assert_same_table, seeds, table

BASES = ["cn", *oracle.DIVISORS, *oracle.WEIGHTS]
KINDS = ["weighted", "directed", "directed weighted", "two-mode", "two-mode weighted"]


def over(top, bottom):
    return np.divide(top, bottom, out=np.zeros(np.broadcast(top, bottom).shape), where=bottom != 0)


@dataclass
class Network:
    """`w[x, y]` is the weight of the arc from x to y. Without directions it is symmetric."""

    w: np.ndarray
    directed: bool = False
    weighted: bool = False
    left: int = 0

    @classmethod
    def random(cls, kind, seed, size=45):
        rng = np.random.default_rng(seed)
        pull = rng.pareto(1.5, size) + 0.3
        w = (rng.random((size, size)) < 0.06 * np.outer(pull, pull)) * 1.0
        if "weighted" in kind:
            w *= rng.choice([0.25, 1, 1, 3.7, 12], w.shape)
        network = cls(w, "directed" in kind, "weighted" in kind, size // 3 * ("two-mode" in kind))
        w *= network.space
        w[:, -1] = w[-1] = 0
        network.w = w if network.directed else w + w.T
        return network

    @property
    def space(self):
        x, y = np.indices(self.w.shape)
        return (x < self.left) & (y >= self.left) if self.left else x != y if self.directed else x < y

    def read(self, comm=None, rows=None, **columns):
        ranks, pairs = ranks_of(comm), np.argwhere((self.w > 0) & self.space) if rows is None else rows
        if self.weighted and "weight" not in columns:
            columns["weight"] = self.w[*pairs.T]
        share, names = ranks.share(len(pairs)), IntegerNames(np.arange(len(self.w)))
        columns = {name: values[share] for name, values in columns.items()}
        return build_graph(
            ranks, names, pairs[share], Origin(), directed=self.directed, left=self.left, columns=columns
        )

    def undirected(self):
        both = self.w + self.w.T if self.directed else self.w
        return both if self.weighted else (both > 0) * 1.0

    def scores(self, index, motif="any", labels=None, centrality=None):
        w, (base, _, form) = self.w, index.partition("-")
        if index == "pa":
            return np.outer(w.sum(axis=1), w.sum(axis=0))
        if index == "l3":
            into, out = np.sqrt(w.sum(axis=0)), np.sqrt(w.sum(axis=1))
            return np.einsum("xu,vu,vy->xy", over(w, into), w, over(w, out[:, None]), optimize=True)
        if index == "lp":
            return w @ w + 0.001 * w @ w @ w
        if index == "katz":
            return sum(np.linalg.matrix_power(0.001 * w, length) for length in range(1, 60))
        if index == "ppr":
            step = 0.85 * over(w, w.sum(axis=1)[:, None])
            visits = 0.15 * np.eye(len(w))
            for _ in range(9):  # each turn doubles the length of the walks, and zeros stay exact
                visits, step = visits + visits @ step, step @ step
            return visits if self.directed else visits + visits.T
        if index in ("ecn", "car", "ncc", "act", "dicn"):
            weighted = self.weighted and index == "act"
            plain = Network(self.undirected() if weighted else (self.undirected() > 0) * 1.0, weighted=weighted)
            return plain.act() if index == "act" else plain.scores_by_hpclp(index)
        u = self.undirected()
        first, second = {"any": (u, u), "path": (w, w), "out": (w, w.T), "in": (w.T, w)}[motif]
        at_z = u if motif == "any" else np.hstack([w, w.T])
        term = {"aa": over(1, np.log(np.maximum((at_z > 0).sum(axis=1), 1))), "ra": over(1, at_z.sum(axis=1))}
        paths = first[:, :, None] * second[None] * np.reshape(term.get(base, 1), (-1, 1))
        if form:
            intra = (labels[:, None, None] == labels[:, None]) & (labels[:, None] == labels)
            paths = paths * (intra if form == "w" else np.where(intra, 0.7, 1 - 0.7) * centrality[:, None])
        kx, ky = (first**2).sum(axis=1)[:, None], (second**2).sum(axis=0)
        divisor = np.vectorize(oracle.DIVISORS[base])(kx, ky, first @ second) if base in oracle.DIVISORS else 1
        return over(paths.sum(axis=1), divisor)

    def act(self):
        inverse = np.linalg.pinv(np.diag(self.w.sum(axis=1)) - self.w, 1e-10)
        connected = np.isfinite(nx.floyd_warshall_numpy(nx.from_numpy_array(self.w)))
        return over(connected, inverse.diagonal()[:, None] + inverse.diagonal() - 2 * inverse)

    def scores_by_hpclp(self, index):
        """Of a plain graph, for which other tests have the definitions."""
        scores, pairs = np.zeros_like(self.w), np.argwhere(self.space)
        scores[*pairs.T] = table(hpclp.score(self.read(), pairs, index=index))[index]
        return scores + scores.T

    def variants(self):
        anywhere = [{"index": index} for index in ("pa", "l3", "lp", "katz", "ppr", "act", "dicn")]
        if self.left:
            return anywhere
        local = [{"index": index} for index in ("cn", "ra", "jaccard", "ra-cc", "salton-w", "ecn", "car", "ncc")]
        motifs = [{"index": index, "motif": motif} for index in ("ra", "hpi") for motif in ("path", "out", "in")]
        return anywhere + local + motifs * self.directed


def score_matrix(network, graph, options):
    scores, pairs = np.zeros_like(network.w), np.argwhere(network.space)
    scores[*pairs.T] = table(hpclp.score(graph, pairs, **options))[options["index"]]
    return scores if network.directed else scores + scores.T


def assert_best(found, scores, wanted, count, by_source=False):
    pairs = np.argwhere(wanted)
    sources, targets, values = oracle.ranked(pairs, scores[*pairs.T])
    order = np.argsort(sources, kind="stable") if by_source else np.arange(len(sources))
    place = np.arange(len(order)) - (np.searchsorted(sources[order], sources[order]) if by_source else 0)
    order = order[place < count]
    assert (found["source"].tolist(), found["target"].tolist()) == (sources[order].tolist(), targets[order].tolist())
    np.testing.assert_allclose(found["score"], values[order], rtol=1e-9)


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=3)
@given(seeds)
def test_scores_follow_the_definitions(kind, seed):
    network = Network.random(kind, seed)
    graph, pairs = network.read(), np.argwhere(network.space)
    communities = table(hpclp.communities(graph))
    local = [] if network.left else [*oracle.LOCAL, "ecn", "car", "ncc"]
    for motif in ("any", "path", "out", "in") if network.directed else (None,):
        indices = [*local, "pa", "l3", "lp", "katz", "ppr", "act", "dicn"] if motif in (None, "any") else oracle.LOCAL
        found = table(hpclp.score(graph, pairs, index=indices, motif=motif))
        for index in indices:
            expected = network.scores(index, motif or "any", communities["community"], communities["centrality"])
            np.testing.assert_allclose(found[index], expected[*pairs.T], rtol=1e-8, err_msg=f"{index} {motif}")


@pytest.mark.parametrize("kind", ["plain", *KINDS])
@settings(max_examples=2)
@given(seeds, st.booleans())
def test_searches_equal_a_ranking_of_the_pair_space(kind, seed, has_list):
    network, rng = Network.random(kind, seed, 90), np.random.default_rng(seed)
    if network.directed:
        network.w[0, 1] = network.w[1, 0] = 1
    graph, unseen = network.read(), (network.w == 0) & ~np.eye(90, dtype=bool)
    is_target = (np.arange(90) >= network.left) & (rng.random(90) < 0.3 if has_list else True)
    among = np.flatnonzero(is_target) if has_list else None
    ordered = network.space if network.directed or network.left else unseen
    once = ordered & (network.space | ~is_target[:, None])
    for options in network.variants():
        scores = score_matrix(network, graph, options)
        found = table(hpclp.predict(graph, top=25, among=among, **options))
        assert_best(found, scores, unseen & once & is_target, 25)
        found = table(hpclp.predict(graph, per_vertex=3, among=among, **options))
        assert_best(found, scores, unseen & ordered & is_target, 3, by_source=True)
        if network.left:
            found = table(hpclp.predict(graph, per_vertex=3, side="right", **options))
            found = found | {"source": found["target"], "target": found["source"]}
            assert_best(found, scores, unseen & network.space.T, 3, by_source=True)


@pytest.mark.parametrize("kind", ["plain", *KINDS])
@settings(max_examples=2)
@given(seeds)
def test_metrics_range_over_the_pair_space(kind, seed):
    network = Network.random(kind, seed)
    hidden = (network.w > 0) & network.space & (np.random.default_rng(seed).random(network.w.shape) < 0.2)
    either = hidden if network.directed else hidden | hidden.T
    network.w[either] = 0
    graph, unseen = network.read(), network.space & (network.w == 0)
    for options in network.variants():
        scores = oracle.tie_rounded(score_matrix(network, graph, options))
        expected = oracle.metrics(scores[unseen], hidden[unseen], top=20)
        found = table(hpclp.evaluate(graph, probe=np.argwhere(hidden), top=20, per_vertex=5, **options))
        assert {name: found[name][0] for name in expected} == pytest.approx(expected), options
        gains = []
        for source in np.flatnonzero(either.any(axis=1)[: network.left or None]):
            offered = (unseen if network.directed else unseen | unseen.T)[source] & (scores[source] != 0)
            # What is never offered still counts for the ideal list, so it comes after five certain misses.
            lost = int((either[source] & ~offered).sum())
            truth = np.r_[either[source, offered], [0] * 5, [1] * lost]
            gains.append(ndcg_score([truth], [np.r_[scores[source, offered], [-1e9] * 5, [-2e9] * lost]], k=5))
        assert found["vertex_ndcg"][0] == pytest.approx(np.mean(gains), abs=1e-7), options
    sampled = table(hpclp.evaluate(graph, probe=np.argwhere(hidden), top=20, auc=20_000, **options))
    assert sampled["auc"][0] == pytest.approx(expected["auc"], abs=5 * sampled["auc_error"][0] + 1e-9)
    assert sampled["precision"][0] == pytest.approx(expected["precision"])


@pytest.mark.parametrize("kind", KINDS)
def test_ranks_memory_and_order_leave_no_trace(kind, tight_memory):
    network, rng = Network.random(kind, 1, 250), np.random.default_rng(0)
    rows = np.repeat(np.argwhere((network.w > 0) & network.space), 3, axis=0)
    columns = {"weight": rng.random(len(rows)) + 0.01} if network.weighted else {}
    order, index = rng.permutation(len(rows)), "l3" if network.left else "jaccard-cc"
    alone = network.read(MPI.COMM_SELF, rows, **columns)
    graph = network.read(None, rows[order], **{name: values[order] for name, values in columns.items()})
    assert graph.fingerprint == alone.fingerprint != Network(network.w).read(None, rows).fingerprint
    for job, options in [
        (hpclp.info, {}),
        (hpclp.communities, {}),
        (hpclp.predict, {"index": index, "per_vertex": 4}),
        (hpclp.evaluate, {"index": [index, "pa"], "keep_connected": True, "top": "mean"}),
        (hpclp.evaluate, {"index": index, "holdout": 0.1, "negatives": "degree"}),
    ]:
        expected = job(alone, **options).table
        assert_same_table(table(job(graph, **options)), expected)
        assert_same_table(table(job(graph, memory=tight_memory(graph, 2_500_000), **options)), expected)


def test_louvain_follows_the_weights():
    weights = np.where(np.arange(30)[:, None] // 10 == np.arange(30) // 10, 2.5, 0.1) * (1 - np.eye(30))
    result = hpclp.communities(Network(weights, weighted=True).read())
    assert table(result)["community"].tolist() == (np.arange(30) // 10).tolist()
    thirds = np.arange(30).reshape(3, 10).tolist()
    assert result.modularity == pytest.approx(nx.community.modularity(nx.from_numpy_array(weights), thirds))


def test_a_power_is_swept_only_for_the_indices_that_have_weights():
    network = Network.random("weighted", 2)
    found = table(hpclp.evaluate(network.read(), index="ra,ecn", weight_power="0,1", folds=2))
    plain = table(hpclp.evaluate(Network((network.w > 0) * 1.0).read(), index="ra,ecn", folds=2))
    np.testing.assert_array_equal(found["weight_power"], [0, 1, np.nan])
    np.testing.assert_allclose(found["auc"][[0, 2]], plain["auc"])
    assert found["auc"][0] != found["auc"][1]
    assert found["note"].tolist() == ["", "", "ignores the weights"]


def test_the_reverse_of_a_citation_is_not_offered():
    network = Network(np.triu(Network.random("directed", 3).w), directed=True)
    found = table(hpclp.predict(network.read(), index="cn", top=10**6))
    assert_best(found, network.scores("cn"), network.space & (network.undirected() == 0), 10**6)


def test_one_way_arcs_stand_against_their_reverses():
    network = Network.random("directed", 4)
    hidden = (network.w > 0) & (np.random.default_rng(0).random(network.w.shape) < 0.3)
    one_way = hidden & (network.w.T == 0)
    network.w[hidden] = 0
    found = table(hpclp.evaluate(network.read(), probe=np.argwhere(hidden), index="pa", negatives="reverse"))
    scores = network.scores("pa")
    expected = oracle.metrics(np.r_[scores[one_way], scores.T[one_way]], np.repeat([True, False], one_way.sum()))
    assert found["auc"][0] == pytest.approx(expected["auc"])


def timed_rows():
    rng = np.random.default_rng(5)
    rows = rng.integers(40, size=(700, 2))
    rows = rows[rows[:, 0] != rows[:, 1]]
    return rows, rng.integers(-50, 250, len(rows)) / 2


def decayed(rows, times, half_life):
    w = np.zeros((40, 40))
    np.add.at(w, tuple(rows.T), np.maximum(2 ** ((times - times.max()) / half_life), 2.0**-20))
    return Network(w + w.T, weighted=True)


@pytest.mark.parametrize("half_life", [2, 30])
def test_rows_decay_before_they_add_up(half_life):
    rows, times = timed_rows()
    expected = decayed(rows, times, half_life)
    expected.w **= 0.5
    graph, pairs = Network(expected.w).read(None, rows, time=times), np.argwhere(expected.space)
    found = table(hpclp.score(graph, pairs, index="ra", half_life=half_life, weight_power=0.5))
    np.testing.assert_allclose(found["ra"], expected.scores("ra")[*pairs.T], rtol=1e-9)


def test_each_window_is_predicted_from_the_rows_before_it():
    rows, times = timed_rows()
    graph = Network(np.zeros((40, 40))).read(None, rows, time=times)
    graph.origin.read_with["time"] = 3
    result = hpclp.evaluate(graph, index="ra", time=3, cut=60, folds=3, half_life=20)
    cuts, first_seen = result.groups["split_sizes"]["cut"].tolist(), np.full((40, 40), np.inf)
    np.minimum.at(first_seen, tuple(np.sort(rows, axis=1).T), times)
    assert cuts[0] == 60
    assert np.ptp(result.groups["split_sizes"]["probe_edges"]) <= 4
    for auc, start, stop in zip(result.groups["splits"]["auc"], cuts, [*cuts[1:], np.inf], strict=True):
        past = decayed(rows[times < start], times[times < start], 20)
        unseen = past.space & (past.w == 0)
        assert auc == pytest.approx(oracle.metrics(past.scores("ra")[unseen], first_seen[unseen] < stop)["auc"])
    chosen = table(hpclp.evaluate(graph, index="ra", time=3, half_life="auto"))["half_life"][0]
    assert 0 < chosen <= 4 * np.ptp(times)


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("two-mode", {"index": "ra"}, "would score 0 .* Choose from .*l3"),
        ("plain", {"motif": "path"}, "--motif .* Give --directed"),
        ("plain", {"weight_power": 2}, "--weight-power .* Give --weight"),
        ("weighted", {"half_life": 3}, "--half-life .* Give --time"),
        ("directed", {"side": "right", "per_vertex": 1}, "--side .* Give --two-mode"),
        ("plain", {"negatives": "reverse"}, "needs directions"),
    ],
)
def test_an_option_that_the_kind_lacks_is_refused(kind, options, message):
    with pytest.raises(hpclp.InputError, match=message):
        hpclp.evaluate(Network.random(kind, 0).read(), **options)
