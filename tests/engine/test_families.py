"""The contract of every index beyond the local ones and ECN, and what is particular to each family."""

from functools import partial

import networkx as nx
import numpy as np
import pytest
from mpi4py import MPI

import hpclp
import matrix_oracle
import oracle
from hpclp.base.arrays import edge_keys
from hpclp.base.hashing import hashes, salt_for
from hpclp.engine import three_hop
from hpclp.indices.dense_family import DenseScorer, RowBlocks
from hpclp.indices.local import normalised_count
from support import assert_same_table, edges, hide, hub_graph, matrix, small_graph, table

WALKING = ["car", "ncc", "lp", "l3"]
LONG = ["katz", "ppr"]
DETERMINISTIC = [*WALKING, *LONG, "pa", "act", "cosplus", "dicn"]


def degree_gap(train, pairs):
    """A user's index that is negative, zero and positive, and ties in droves."""
    degree = train.sum(axis=1)
    return np.abs(degree[pairs[:, 0]] - degree[pairs[:, 1]]) - 1


EVERY = [*DETERMINISTIC, "spm", degree_gap]
each_index = pytest.mark.parametrize("index", EVERY, ids=lambda index: getattr(index, "__name__", index))


def every_pair(graph):
    return np.argwhere(~np.eye(len(graph), dtype=bool))


def score_matrix(graph, index, **options):
    pairs, found = every_pair(graph), np.zeros((len(graph), len(graph)))
    found[*pairs.T] = list(table(hpclp.score(matrix(graph), pairs, index=index, **options)).values())[-1]
    return found


def assert_scores(graph, index, **options):
    found, pairs = score_matrix(graph, index, **options), every_pair(graph)
    expected = matrix_oracle.scores(graph, index, **options)
    np.testing.assert_allclose(found[*pairs.T], expected[*pairs.T], rtol=1e-9, atol=0)
    np.testing.assert_allclose(found, found.T, rtol=1e-13 * (index in LONG))  # a long walk starts at the first end


def assert_rows(found, expected):
    np.testing.assert_array_equal([found["source"], found["target"]], expected[:2])
    np.testing.assert_allclose(found["score"], expected[2], rtol=1e-9)


@pytest.mark.parametrize("index", DETERMINISTIC)
def test_scores_follow_the_definitions(index):
    assert_scores(small_graph(1), index, epsilon=0.03)


@pytest.mark.parametrize("index", WALKING)
def test_hubs_are_looked_up_or_left_out(index):
    graph = nx.gnm_random_graph(90, 100, seed=2)
    graph.add_edges_from((0, leaf) for leaf in range(1, 90))
    assert_scores(graph, index)
    assert_scores(graph, index, max_degree=4)
    expected = matrix_oracle.scores(graph, index, max_degree=4)
    pairs = np.array(oracle.unlinked_pairs(graph))
    found = table(hpclp.predict(matrix(graph), index=index, top=10**9, max_degree=4))
    assert_rows(found, oracle.ranked(pairs, expected[*pairs.T]))
    few = pairs[::400]  # so that a hub's list is far longer than what a source needs of it
    found = table(hpclp.score(matrix(graph), few, index=index))[index]
    np.testing.assert_array_equal(found, score_matrix(graph, index)[*few.T])


@each_index
def test_predictions_equal_a_ranking_of_all_pairs(index):
    graph = nx.disjoint_union(nx.powerlaw_cluster_graph(140, 3, 0.5, seed=4), small_graph(4))
    loaded, scores, pairs = (
        hpclp.read(matrix(graph)),
        score_matrix(graph, index),
        np.array(oracle.unlinked_pairs(graph)),
    )
    banned = np.concatenate([pairs[::7, ::-1], edges(graph)[:20]])
    pairs = np.delete(pairs, slice(None, None, 7), axis=0)
    predict = partial(hpclp.predict, loaded, index=index, exclude=banned)
    for top in (1, 60, 10**12):
        assert_rows(table(predict(top=top)), [column[:top] for column in oracle.ranked(pairs, scores[*pairs.T])])

    arcs = np.concatenate([pairs, pairs[:, ::-1]])
    ranked = oracle.ranked(arcs, scores[*arcs.T])
    for each, vertices in ((3, None), (40, [0, 130, 150])):
        rows = np.concatenate([np.flatnonzero(ranked[0] == x)[:each] for x in vertices or range(len(graph))])
        assert_rows(table(predict(per_vertex=each, vertices=vertices)), [column[rows] for column in ranked])


@each_index
def test_metrics_agree_with_scikit_learn(index):
    train, probe = hide(small_graph(7), 0.2, 7)
    pairs, all_scores = oracle.unlinked_pairs(train), score_matrix(train, index)
    scores, is_probe = all_scores[*np.transpose(pairs)], oracle.marked(pairs, probe)

    def measured(**options):
        found = table(hpclp.evaluate(matrix(train), probe=probe, index=index, **options))
        return {name: column[0] for name, column in found.items()}

    for top in (5, len(pairs) - 20):
        expected, exact, sampled = oracle.metrics(scores, is_probe, top), measured(top=top), measured(top=top, auc=4000)
        assert {name: exact[name] for name in expected} == pytest.approx(expected, abs=1e-9)
        assert sampled["precision"] == pytest.approx(expected["precision"], abs=1e-9)
        assert abs(sampled["auc"] - expected["auc"]) < 4 * sampled["auc_error"]

    above = is_probe[oracle.tie_rounded(scores) > oracle.tie_rounded(scores.mean())]
    assert measured(top="mean")["precision"] == pytest.approx(above.mean())

    counted = is_probe | (np.arange(len(pairs)) % 3 == 0)
    expected = oracle.metrics(scores[counted], is_probe[counted])["auc"]
    assert measured(negatives=np.array(pairs)[counted & ~is_probe])["auc"] == pytest.approx(expected)

    hidden, recalls = nx.Graph(probe.tolist()), []
    for x in hidden:
        offered = [y for y in train if y != x and y not in train[x] and all_scores[x, y] != 0]
        is_hit, rounded = np.isin(offered, list(hidden[x])), oracle.tie_rounded(all_scores[x, offered])
        recalls.append(oracle.hits_among_best(rounded, is_hit, min(3, len(offered))) / len(hidden[x]) if offered else 0)
    assert measured(per_vertex=3)["vertex_recall"] == pytest.approx(np.mean(recalls))


CLUSTERED = edges(nx.disjoint_union(nx.powerlaw_cluster_graph(240, 3, 0.6, seed=1), nx.grid_2d_graph(6, 6)))


@pytest.mark.parametrize(
    ("indices", "spare"),
    [([*WALKING, "pa"], 60_000), ([degree_gap], 400_000), (LONG, 400_000), (["act", "dicn", "spm"], 6_200_000)],
)
def test_ranks_memory_and_order_leave_no_trace(indices, spare, tight_memory):
    graph = hpclp.read(np.random.default_rng(0).permutation(CLUSTERED)[:, ::-1])
    jobs = [
        partial(hpclp.score, pairs=CLUSTERED[::2], index=indices),
        partial(hpclp.evaluate, index=indices, holdout=0.1, per_vertex=4),
        *(partial(hpclp.predict, index=index, per_vertex=2) for index in indices),
    ]
    for job in jobs:
        found = table(job(graph, memory=tight_memory(graph, spare)))
        assert_same_table(found, job(CLUSTERED, comm=MPI.COMM_SELF).table)


@each_index
def test_more_ranks_than_vertices(index):
    path = [(0, 1), (1, 2)]
    for job in (hpclp.predict, partial(hpclp.predict, per_vertex=1), partial(hpclp.evaluate, folds=2)):
        assert_same_table(table(job(path, index=index)), job(path, index=index, comm=MPI.COMM_SELF).table)
    assert len(table(hpclp.predict([(0, 1)], index=index))["score"]) == 0
    nobody = hpclp.predict(path, index=index, per_vertex=1, vertices=[7], missing="skip")
    assert len(table(nobody)["score"]) == 0


@pytest.mark.parametrize("index", ["lp", "katz"])
def test_a_sweep_equals_its_values_one_by_one(index):
    evaluate = partial(hpclp.evaluate, matrix(hub_graph(3)), index=index, holdout=0.2)
    apart = [table(evaluate(epsilon=epsilon))["auc"][0] for epsilon in (0, 0.02)]
    assert table(evaluate(epsilon=[0, 0.02]))["auc"].tolist() == apart and apart[0] != apart[1]


def test_pa_visits_none_of_the_pairs_of_a_large_star():
    leaves = 200_000
    star = hpclp.read(np.column_stack([np.zeros(leaves, int), np.arange(1, leaves + 1)]))
    assert_rows(table(hpclp.predict(star, index="pa", top=3)), ([1, 1, 1], [2, 3, 4], [1, 1, 1]))
    assert table(hpclp.predict(star, index="pa", per_vertex=1))["target"].tolist() == [2] + [1] * (leaves - 1)
    for auc in (None, 1000):
        found = table(hpclp.evaluate(star, probe=[(1, 2)], index="pa", auc=auc))
        assert (found["auc"][0], found["recall"][0]) == pytest.approx(
            (0.5, 100 / (leaves * (leaves - 1) / 2)), abs=1e-15
        )


def test_pa_counts_the_ties_of_a_large_ring():
    size = 200_000
    ring, probe = np.column_stack([np.arange(size), np.roll(np.arange(size), 1)]), np.arange(size).reshape(2, -1).T
    found = table(hpclp.evaluate(ring, probe=probe, index="pa", per_vertex=20_000))
    assert found["vertex_recall"][0] == pytest.approx(20_000 / (size - 3))


def test_spm_is_the_mean_of_ten_draws():
    graph = small_graph(2)
    links, a, expected = edges(graph), matrix(graph).toarray(), 0
    for draw in range(10):
        removed = np.zeros(a.shape)
        lots = hashes(edge_keys(links), salt_for(5, "perturbation", draw))
        removed[*links[np.argsort(lots)[: round(0.1 * len(links))]].T] = 1
        expected += matrix_oracle.perturbed(a, removed + removed.T) / 10
    found, pairs = score_matrix(graph, "spm", seed=5), every_pair(graph)
    np.testing.assert_allclose(found[*pairs.T], expected[*pairs.T], atol=1e-10)
    assert not any(found[x, y] for x, y in pairs if not nx.has_path(graph, x, y))


@pytest.mark.parametrize("index", [*LONG, "act", "cosplus", "dicn"])
def test_symmetric_pairs_tie(index):
    size = 150
    scores = oracle.tie_rounded(score_matrix(nx.circulant_graph(size, [1, 2, 40]), index))
    assert all(len(np.unique(scores.diagonal(step))) == 1 for step in range(1, size))


def test_tiny_katz_scores_keep_their_digits():
    """Between the ends of a path of n vertices, the inverse is ε^(n-1) over the determinant."""
    found = table(hpclp.score(edges(nx.path_graph(80)), [(0, 79), (79, 0)], index="katz"))["katz"]
    determinant = np.linalg.det(np.eye(80) - 0.001 * matrix(nx.path_graph(80)).toarray())
    np.testing.assert_allclose(found, 0.001**79 / determinant, rtol=1e-12)


def test_ppr_is_the_pagerank_of_networkx():
    graph = nx.karate_club_graph()
    visits = [nx.pagerank(graph, 0.6, {root: 1}, tol=1e-15, weight=None) for root in (3, 29)]
    found = table(hpclp.score(edges(graph), [(3, 29)], index="ppr", damping=0.6))["ppr"]
    assert found[0] == pytest.approx(visits[0][29] + visits[1][3], rel=1e-9)


def test_long_walks_need_no_dense_matrix():
    size = 100_000  # whose square would be 80 GB
    star = hpclp.read(np.column_stack([np.zeros(size, int), np.arange(1, size + 1)]))
    found = table(hpclp.predict(star, index="katz", per_vertex=2, vertices=[2], memory="400M"))
    assert_rows(found, ([2, 2], [1, 3], [1e-6 / (1 - size * 1e-6)] * 2))


@pytest.mark.parametrize("index", ["lp", "l3"])
def test_pulling_and_pushing_give_the_same_bits(index, monkeypatch):
    graph, pulls, pull = (
        hpclp.read(matrix(nx.powerlaw_cluster_graph(400, 4, 0.5, seed=3))),
        [],
        three_hop._make_shortlists,
    )
    monkeypatch.setattr(three_hop, "_CACHED_SLOTS", 0)
    monkeypatch.setattr(three_hop, "_make_shortlists", lambda *arguments: pulls.append(1) or pull(*arguments))
    for job in (
        partial(hpclp.predict, per_vertex=5),
        partial(hpclp.predict, top=300),
        partial(hpclp.evaluate, per_vertex=5, holdout=0.1),
    ):
        monkeypatch.setattr(three_hop, "_ENTRIES_PER_WALK", 0)
        monkeypatch.setattr(three_hop, "_WALKS_TO_REORDER", np.inf)
        pushed, before = table(job(graph, index=index)), len(pulls)
        monkeypatch.setattr(three_hop, "_ENTRIES_PER_WALK", 10**6)
        monkeypatch.setattr(three_hop, "_WALKS_TO_REORDER", 0)
        assert_same_table(table(job(graph, index=index)), pushed)
        assert graph.ranks.sum(len(pulls) - before)


def test_katz_refuses_to_diverge():
    with pytest.raises(hpclp.InputError, match="converges too slowly"):
        hpclp.predict(edges(nx.cycle_graph(9)), index="katz", epsilon=0.4999999)
    with pytest.raises(hpclp.InputError, match=r"below 1/λmax = 0\.5\b"):
        hpclp.predict(edges(nx.cycle_graph(9)), index="katz", epsilon=0.5)
    star = edges(nx.star_graph(16))
    with pytest.raises(hpclp.InputError, match=r"below 1/λmax = 0\.25\b"):
        hpclp.predict(star, index="katz", epsilon=0.3)
    assert table(hpclp.predict(star, index="katz", epsilon=0.2))["score"][0] == pytest.approx(0.04 / (1 - 16 * 0.04))


def test_a_dense_index_names_the_memory_that_would_do(tight_memory):
    graph = hpclp.read(CLUSTERED)
    memory = tight_memory(graph, 500_000)
    with pytest.raises(hpclp.InputError, match=r"act on 276 vertices needs --memory \d+M.* lp, l3 and pa") as refusal:
        hpclp.predict(graph, index="act", memory=memory)
    enough = str(refusal.value).split("--memory ")[1].split()[0]
    assert len(table(hpclp.predict(graph, index="act", top=3, memory=enough))["score"]) == 3


def test_matrices_that_do_not_fit_together_are_computed_again(tight_memory, monkeypatch):
    graph, held, compute = hpclp.read(CLUSTERED), [], DenseScorer._compute

    def counted(scorer, position):
        found = compute(scorer, position)
        held.append(len(scorer._held))
        return found

    monkeypatch.setattr(DenseScorer, "_compute", counted)
    sweep = partial(hpclp.evaluate, graph, index="act,cosplus,dicn", holdout=0.1)
    expected = table(sweep())
    assert max(held) == 3
    held.clear()
    spare = 4_100_000 + RowBlocks.bytes_of_share(graph.vertices, graph.ranks.size)
    assert_same_table(table(sweep(memory=tight_memory(graph, spare))), expected)
    assert max(held) < 3


@pytest.mark.parametrize("job", [hpclp.predict, hpclp.evaluate])
@pytest.mark.parametrize("index", ["pa", "katz", degree_gap])
def test_max_degree_is_refused_where_it_means_nothing(job, index):
    with pytest.raises(hpclp.InputError, match="--max-degree does not apply to"):
        job("karate", index=index, max_degree=5)


@pytest.mark.parametrize(
    ("formula", "condition"),
    [
        (lambda count, kx, ky, common: count * common / (kx + ky), "greatest factor"),
        (lambda count, kx, ky, common: count**2 / (kx + ky), "times a factor"),
        (lambda count, kx, ky, common: count / kx, "swapped"),
        (lambda count, kx, ky, common: count * (kx + ky), "never grow"),
        (lambda count, kx, ky, common: count / (kx * ky) ** 2, "count = k"),
    ],
)
def test_a_formula_that_would_be_pruned_wrongly_is_refused(formula, condition):
    with pytest.raises(ValueError, match=condition):
        normalised_count(formula)
