import functools
import logging

import networkx as nx
import numpy as np
import pytest

import hpclp
from hpclp.indices import own
from support import edges, table

PAIRS = [(0, 9), (33, 0), (4, 5)]
SOURCE = "def shared(train, pairs):\n    print('noise')\n    return (train @ train)[pairs[:, 0], pairs[:, 1]]\n"


def common(train, pairs):
    return train[pairs[:, 0]].multiply(train[pairs[:, 1]]).sum(axis=1)


def assert_equals_cn(index):
    found = table(hpclp.evaluate("karate", index=["cn", index], folds=2, per_vertex=2))
    for metric in ("auc", "average_precision", "precision", "vertex_recall"):
        assert found[metric][0] == found[metric][1]


def test_a_function_in_a_file_is_an_index_and_its_printing_is_no_result(tmp_path, capsys):
    (tmp_path / "Mine.py").write_text(SOURCE)
    assert_equals_cn(f"{tmp_path}/Mine.py:shared")
    assert "noise" not in capsys.readouterr().out
    (tmp_path / "Mine.py").write_text(SOURCE.replace("return", "return 2 *"))
    found = table(hpclp.score("karate", PAIRS, index=f"cn, {tmp_path}/Mine.py:shared"))
    np.testing.assert_array_equal(found["shared"], 2 * found["cn"])


def test_a_function_sees_only_the_training_edges():
    def spy(train, pairs):
        assert train.nnz == 2 * 39  # half of karate's edges
        return train[pairs[:, 0], pairs[:, 1]]

    assert table(hpclp.evaluate("karate", index=spy, folds=2))["auc"][0] == 0.5


def test_a_function_cannot_spoil_the_graph_or_its_next_call(monkeypatch):
    def vandal(train, pairs):
        scores = common(train, pairs)
        train.data[:], train.indices[:], train.indptr[:], pairs[:] = 7, 0, 0, 0
        return scores

    monkeypatch.setattr(own, "_MOST_PAIRS_AT_ONCE", 100)
    assert_equals_cn(vandal)


def test_pairs_come_in_bounded_batches_with_the_smaller_row_first(monkeypatch):
    def strict(train, pairs):
        assert 0 < len(pairs) <= 20 and (pairs[:, 0] < pairs[:, 1]).all()
        return common(train, pairs)[:, None]

    monkeypatch.setattr(own, "_MOST_PAIRS_AT_ONCE", 20)
    assert_equals_cn(strict)


def test_columns_take_the_names_of_the_functions():
    def cn(train, pairs):
        return pairs[:, 0]

    def source(train, pairs, factor):
        return pairs[:, 1] * factor

    index = [cn, common, "cn", common, lambda *_: [1] * len(_[1]), lambda *both: common(*both)]
    found = table(hpclp.score("karate", PAIRS, index=[*index, functools.partial(source, factor=2)]))
    assert list(found) == ["source", "target", "cn_2", "common", "cn", "lambda", "lambda_2", "source_2"]
    assert (found["cn_2"].tolist(), found["source_2"].tolist()) == ([0, 0, 4], [18, 66, 10])
    assert "common" not in table(hpclp.score("karate", PAIRS, index="all"))


def fails_on_one_pair(train, pairs):
    if (pairs == [0, 9]).all(axis=1).any():
        raise KeyError("that one")
    return np.ones(len(pairs))


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (fails_on_one_pair, r"fails_on_one_pair raised KeyError at line \d+ of .*test_own_index.py: 'that one'"),
        (lambda train, pairs: np.where((pairs == [0, 9]).all(axis=1), np.nan, 1), "returned nan for the pair 0, 9"),
        (lambda train, pairs: pairs, r"returned shape \(\d+, 2\)"),
        (lambda train, pairs: None, "returned NoneType"),
        (lambda train: 1, "raised TypeError: .*1 positional argument"),
    ],
)
def test_a_failure_is_one_message_on_every_rank(function, message):
    for job in (hpclp.predict, functools.partial(hpclp.score, pairs=PAIRS)):
        with pytest.raises(hpclp.InputError, match=message):
            job("karate", index=function)


@pytest.mark.parametrize(
    ("source", "choice", "message"),
    [
        (SOURCE, "other.py:shared", "there is no Python file"),
        (SOURCE, "mine.py:sharde", "defines no function 'sharde'"),
        ("def shared(:", "mine.py:shared", "mine.py raised SyntaxError.*line 1"),
        ("\nraise SystemExit(3)", "mine.py:shared", "raised SystemExit at line 2"),
    ],
)
def test_a_bad_file_is_named(source, choice, message, tmp_path):
    (tmp_path / "mine.py").write_text(source)
    with pytest.raises(hpclp.InputError, match=message):
        hpclp.predict("karate", index=f"{tmp_path}/{choice}")


def test_a_graph_whose_copy_does_not_fit_is_refused(tight_memory):
    graph = hpclp.read(edges(nx.path_graph(2000)))
    with pytest.raises(hpclp.InputError, match=r"a copy of the whole graph for your function common needs --memory"):
        hpclp.predict(graph, index=common, memory=tight_memory(graph, 100_000))


def test_a_long_search_is_announced(monkeypatch, caplog):
    monkeypatch.setattr(own, "_PAIRS_WORTH_A_NOTE", 500)
    with caplog.at_level(logging.INFO, "hpclp"):
        result = hpclp.predict("karate", index=common)
    assert ("Ahead: all 561 pairs" in caplog.text) == (result.rank == 0)


def test_names_say_which_vertex_a_row_is():
    graph = nx.les_miserables_graph()

    def by_name(train, pairs, names):
        assert names.tolist() == sorted(graph)
        return [len(list(nx.common_neighbors(graph, *pair))) for pair in names[pairs]]

    found = table(hpclp.score(graph, [("Valjean", "Javert"), ("Marius", "Myriel")], index=["cn", by_name]))
    assert found["by_name"].tolist() == found["cn"].tolist()


def test_the_left_side_has_the_first_rows():
    def sides(train, pairs, names, left):
        assert (names.tolist(), left) == (["b", "c", "a", "b"], 2)
        return np.ones(len(pairs))

    found = table(hpclp.predict([("c", "a"), ("b", "b"), ("c", "b")], two_mode=True, index=sides))
    assert (found["source"].tolist(), found["target"].tolist()) == (["b"], ["a"])


class Squared:
    fitted = 0

    def fit(self, train, names):
        assert train.shape == (len(names),) * 2
        self.fitted, self.paths = self.fitted + 1, (train @ train).toarray()

    def score(self, pairs):
        return self.paths[*pairs.T]


def test_a_model_is_fitted_once_for_each_split():
    model = Squared()
    assert_equals_cn(model)
    assert model.fitted == 2
    assert_equals_cn(Squared)


def test_a_failure_in_fit_names_its_line():
    model = Squared()
    model.fitted = None
    with pytest.raises(hpclp.InputError, match=r"your index Squared raised TypeError at line \d+ of .*test_own_index"):
        hpclp.predict("karate", index=model)


def test_a_dictionary_names_the_indices():
    indices = {"mine": common, "model": Squared(), "baseline": "cn"}
    found = table(hpclp.score("karate", PAIRS, index=indices))
    assert [found[name].tolist() for name in indices] == [[1, 4, 3]] * 3
    assert table(hpclp.evaluate("karate", index=indices, folds=2))["index"].tolist() == list(indices)
    with pytest.raises(hpclp.InputError, match="'all of them' stands for 27 indices"):
        hpclp.score("karate", PAIRS, index={"all of them": "local"})
