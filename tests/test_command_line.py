import inspect
import json
import logging
import sys

import networkx as nx
import numpy as np
import pytest

import hpclp
from hpclp.cli.main import program
from support import edges, hpclp_command, run


def test_json_is_one_object_with_the_rows_of_the_api():
    done = hpclp_command("communities", "karate", "--json", ranks=2)
    printed = json.loads(done.stdout)
    assert printed["rows"] == hpclp.communities("karate").rows()
    assert (printed["ranks"], printed["graph"]["vertices"], printed["graph"]["edges"]) == (2, 34, 78)
    assert {"read", "louvain", "centrality", "total"} <= printed["seconds"].keys()
    assert printed["modularity"] > 0.38
    assert printed["peak_memory"] > 2**20


def test_the_table_is_printed_once_and_names_its_index():
    done = hpclp_command("predict", "karate", "--index", "ra-cc", "--top", 2, ranks=2)
    header, *rows = (line.split() for line in done.stdout.splitlines())
    links = hpclp.predict("karate", index="ra-cc", top=2)
    assert header == ["source", "target", "score"]
    assert [row[:2] for row in rows] == np.column_stack([links["source"], links["target"]]).astype(str).tolist()
    assert done.stderr.count("index ra-cc") == 1


def test_a_long_table_is_printed_with_tabs(tmp_path):
    np.savetxt(tmp_path / "ring.txt", edges(nx.cycle_graph(6000)), fmt="%d")
    lines = hpclp_command("predict", tmp_path / "ring.txt", "--per-vertex", 2, "--index", "cn").stdout.splitlines()
    assert lines[:2] == ["source\ttarget\tscore", "0\t2\t1.0"]
    assert len(lines) == 1 + 2 * 6000


def test_sixteen_ranks_give_the_result_of_one(tmp_path):
    np.savetxt(tmp_path / "graph.txt", edges(nx.powerlaw_cluster_graph(5200, 3, 0.5, seed=0)), fmt="%d")
    expected = hpclp.evaluate(tmp_path / "graph.txt", holdout=0.1)
    done = hpclp_command("evaluate", tmp_path / "graph.txt", "--holdout", 0.1, "--json", ranks=16)
    assert json.loads(done.stdout)["rows"] == expected.rows()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["predict", "karate", "--tops", "3"], "No such option"),
        (["predict", "karate", "--top", "ten"], "--top takes a whole number"),
        (["predict", "karate", "--alpha", "0:1:0.5"], "takes one value"),
        (["evaluate", "karate", "--memory", "plenty"], "--memory takes a size"),
    ],
)
def test_a_mistake_gives_one_message_and_status_2(arguments, message):
    done = hpclp_command(*arguments, ranks=2)
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.count("hpclp: error:") == 1
    assert message in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize("command", program.commands.values(), ids=program.commands)
def test_every_command_shows_an_example(command):
    assert f"hpclp {command.name}" in command.epilog


def test_help_loads_no_numerical_library():
    script = "import sys, hpclp.cli.main; print(*sorted({'numpy', 'numba', 'mpi4py'} & set(sys.modules)))"
    assert run(sys.executable, "-c", script).stdout == "\n"


def test_importing_starts_no_mpi_and_sets_nothing():
    script = (
        "import os, sys; before = dict(os.environ); from hpclp import *;"
        "print('mpi4py.MPI' in sys.modules, dict(os.environ) == before)"
    )
    assert run(sys.executable, "-c", script).stdout == "False True\n"


def test_a_misspelt_keyword_is_a_type_error():
    with pytest.raises(TypeError, match="'sead'"):
        hpclp.predict("karate", sead=1)


@pytest.mark.parametrize("command", program.commands.values(), ids=program.commands)
def test_every_option_is_a_documented_keyword(command):
    function = getattr(hpclp, command.name)
    for option in (parameter for parameter in command.params if parameter.param_type_name == "option"):
        assert inspect.signature(function).parameters[option.name].kind is inspect.Parameter.KEYWORD_ONLY
        assert f"\n{option.name}\n    {option.help[:20]}" in function.__doc__


def test_the_signature_shows_the_defaults():
    keywords = inspect.signature(hpclp.predict).parameters
    assert [keywords[name].default for name in ("alpha", "seed", "output")] == [0.7, 0, None]
    assert keywords["seed"].annotation is int


def test_split_takes_its_folder_as_output(tmp_path):
    hpclp.split("karate", folds=2, output=tmp_path)
    assert (tmp_path / "2-probe.tsv").exists()


def test_quiet_holds_for_one_call_and_json_prints(tmp_path, caplog, capsys):
    (tmp_path / "pairs.txt").write_text("0 9\n0 nobody\n")
    with caplog.at_level(logging.INFO, "hpclp"):
        scores = hpclp.score("karate", tmp_path / "pairs.txt", missing="skip", quiet=True, json=True)
        assert (caplog.text, json.loads(capsys.readouterr().out)["rows"]) == ("", scores.rows())
        hpclp.score("karate", tmp_path / "pairs.txt", missing="skip")
        assert "nobody" in caplog.text


@pytest.mark.parametrize(
    ("option", "limit"), [({"repeats": 10**8}, "1,000"), ({"auc": 10**15}, "1,000,000,000"), ({"epsilon": 1e308}, "1e")]
)
def test_an_absurd_value_is_refused_before_the_graph_is_read(option, limit):
    with pytest.raises(hpclp.InputError, match=f"to {limit}"):
        hpclp.evaluate("no such graph", **option)
