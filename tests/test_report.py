import base64
import re
from dataclasses import replace
from xml.etree import ElementTree

import matplotlib
import networkx as nx
import numpy as np
import pytest

import hpclp
from hpclp.reports.ranking import indistinct_groups
from support import data_file, hpclp_command

HOSTILE = ["<b>bold</b>", "$x^$", '"><script>alert(1)</script>', "a\x07&b"]


@pytest.fixture(scope="module")
def links():
    return hpclp.predict("karate", index="ra-cc", top=5)


@pytest.fixture(scope="module")
def study():
    return hpclp.evaluate("karate", index="cn,ra-cc", alpha="0,0.5,1", folds=3)


def texts_in_figures(page):
    images = re.findall(r'src="data:image/svg\+xml;base64,([^"]*)"', page)
    trees = [ElementTree.fromstring(base64.b64decode(image)) for image in images]
    return {node.text for tree in trees for node in tree.iter("{http://www.w3.org/2000/svg}text")}


def test_the_command_writes_a_page_that_needs_nothing_and_figures_in_each_format(tmp_path, links):
    links.save(tmp_path / "links.h5")
    done = hpclp_command("report", "links.h5", "--figures", "figures", "--format", "png,svg,pdf", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    page = (tmp_path / "report.html").read_text()
    assert page.count("<img") == 4
    assert all(address.startswith(("data:", "#")) for address in re.findall(r'(?:src|href)="([^"]*)"', page))
    for name in ("graph", "scores", "communities", "ranks"):
        for kind, start in {"png": b"\x89PNG", "svg": b"<?xml", "pdf": b"%PDF"}.items():
            assert (tmp_path / "figures" / f"{name}.{kind}").read_bytes().startswith(start)


def test_the_drawing_shows_the_edges_and_the_predicted_links(links):
    known, predicted, discs = hpclp.report(links).figures["graph"].axes[0].collections
    vertex_at = {tuple(place): vertex for vertex, place in enumerate(discs.get_offsets().tolist())}

    def pairs(lines):
        return {frozenset(vertex_at[tuple(end)] for end in line) for line in lines.get_segments()}

    assert pairs(known) == set(map(frozenset, nx.karate_club_graph().edges))
    assert pairs(predicted) == set(map(frozenset, zip(links["source"], links["target"], strict=True)))


def test_no_name_in_a_crowded_drawing_covers_another():
    crowded = hpclp.predict(nx.les_miserables_graph(), index="cn", top=30)
    figure = hpclp.report(crowded).figures["graph"]
    labels = figure.axes[0].texts
    boxes = [label.get_window_extent() for label in labels]
    assert [box.count_overlaps(boxes) for box in boxes] == [1] * len(boxes)
    assert labels[0].get_text() in (crowded["source"][0], crowded["target"][0])


def test_an_evaluation_is_drawn_with_its_means_and_deviations(study):
    figures = hpclp.report(study).figures
    assert list(figures) == ["indices", "curves", "alpha", "ranks"]
    swept = np.flatnonzero(study["index"] == "ra-cc")
    shown = sorted([0, swept[study["auc"][swept].argmax()]], key=lambda row: -study["auc"][row])
    for (point, _, (bar,)), row in zip(figures["indices"].axes[0].containers, shown, strict=True):
        assert point.get_xdata()[0] == study["auc"][row]
        assert np.ptp(bar.get_segments()[0][:, 0]) / 2 == pytest.approx(study["auc_std"][row])
    for line, row in zip(figures["curves"].axes[0].lines[1:], shown, strict=True):
        assert np.trapezoid(line.get_ydata(), line.get_xdata()) == pytest.approx(study["auc"][row], abs=0.01)
    np.testing.assert_array_equal(figures["alpha"].axes[0].lines[0].get_xydata().T, [[0, 0.5, 1], study["auc"][swept]])


def test_each_ranks_bar_is_as_long_as_its_time(study):
    bars = hpclp.report(study).figures["ranks"].axes[0].patches
    assert sum(bar.get_width() for bar in bars) == pytest.approx(study.seconds["total"])


def test_a_scaling_study_is_drawn_against_the_ideal_and_its_model_is_labelled(tmp_path, links):
    files = []
    for count, seconds in {1: 8.0, 2: 5.0, 4: 4.0}.items():
        steps = {"rank": np.arange(count), "phase": np.full(count, "walk", object), "bytes": np.zeros(count)}
        steps |= {name: np.full(count, seconds / count) for name in ("seconds", "compute", "critical_path")}
        times = {"walk": seconds, "total": seconds}
        run = replace(links, ranks=count, seconds=times, parameters={"cores": 2}, groups={"supersteps": steps})
        files.append(tmp_path / f"{count}.h5")
        run.save(files[-1])
    figure = hpclp.report(hpclp.scaling(collect=files)).figures["speedup"]
    speedup, efficiency = (panel.containers[0][0].get_ydata().tolist() for panel in figure.axes)
    assert (speedup, efficiency) == ([1, 1.6, 2], [1, 0.8, 0.5])
    labels = [text.get_text() for text in figure.legends[0].get_texts()]
    assert labels == ["measured", "more ranks than cores", "modelled", "ideal"]
    times, efficiency = hpclp.report(hpclp.scaling(collect=files, weak=True)).figures["speedup"].axes
    assert times.containers[0][0].get_ydata().tolist() == [8, 5, 4]
    assert times.lines[-1].get_ydata().tolist() == [8, 8, 8]
    assert efficiency.containers[0][0].get_ydata().tolist() == [1, 1.6, 2]


def test_a_figure_shows_in_a_notebook_and_keeps_its_style_when_it_is_saved(tmp_path, links):
    figure = hpclp.report(links).figures["scores"]
    assert figure._repr_png_()[0].startswith(b"\x89PNG")
    figure.savefig(tmp_path / "scores.pdf")
    assert b"/Type3" not in (tmp_path / "scores.pdf").read_bytes()


def test_names_stay_text(links, study):
    def hostile(column):
        return np.array([HOSTILE[name] if name < len(HOSTILE) else str(name) for name in column], object)

    def renamed(table, *columns):
        return table | {column: hostile(table[column]) for column in columns}

    groups = {
        "edges": renamed(links.groups["edges"], "source", "target"),
        "vertices": renamed(links.groups["vertices"], "vertex"),
    }
    about = links.graph | {"name": HOSTILE[2]}
    one = replace(links, table=renamed(links.table, "source", "target"), groups=groups, graph=about)
    one.parameters = links.parameters | {"exclude": HOSTILE[0]}
    indices = np.where(study["index"] == "cn", "_$mine$", study["index"])
    page = hpclp.report(one, replace(study, table=study.table | {"index": indices})).html
    for text in (page, one._repr_html_()):
        assert not re.search("<script|<b>|\x07", text)
        assert "&lt;b&gt;bold" in text
    assert {*HOSTILE[:3], repr(HOSTILE[3]), "_$mine$"} <= texts_in_figures(page)


def test_the_users_matplotlib_settings_neither_change_nor_matter(links):
    expected = hpclp.report(links).html
    with matplotlib.rc_context({"font.size": 31, "text.usetex": True}):
        before = dict(matplotlib.rcParams.copy().items())
        assert hpclp.report(links).html == expected
        assert dict(matplotlib.rcParams.copy().items()) == before


def test_results_with_little_to_draw_still_make_a_page(tmp_path):
    triangle_and_edge = np.array([(0, 1), (1, 2), (0, 2), (3, 4)])
    nothing = hpclp.predict(triangle_and_edge, index="cn")
    in_a_file = hpclp.communities(triangle_and_edge, output=tmp_path / "communities.h5")
    one_split = hpclp.evaluate("karate", index="cn", holdout=0.2, top=0)
    scored = hpclp.score("karate", [(0, 9)], index="cn,ra")
    made = hpclp.report([nothing, in_a_file], one_split, scored, hpclp.datasets("karate"))
    names = ["1-graph", "2-graph", "2-communities", "3-indices", "3-curves", "4-scores"]
    assert [name for name in made.figures if not name.endswith("ranks")] == names
    assert made.html.count("<section") == 5


def test_an_index_has_one_colour_and_a_users_own_is_always_named():
    def mine(train, pairs):
        return -np.ones(len(pairs))

    graphs = {"club": "karate", "novel": nx.les_miserables_graph()}
    study = hpclp.evaluate(graphs, index=["local", mine], folds=2)
    colours = {}
    for name, figure in hpclp.report(study).figures.items():
        if name.endswith("curves"):
            named = {line.get_label(): line.get_color() for line in figure.axes[0].lines if line.get_label()[0] != "_"}
            assert len(named) == 9
            assert len(figure.axes[0].lines) == 1 + 28
        elif name.endswith("indices"):
            dots = zip(figure.axes[0].get_yticklabels(), figure.axes[0].containers, strict=True)
            named = {label.get_text(): dot[0].get_color() for label, dot in dots}
        else:
            continue
        assert "mine" in named
        assert named == {index: colours.setdefault(index, colour) for index, colour in named.items()}


def test_evaluations_in_separate_results_are_summed_up_if_their_protocols_agree():
    graphs, options = {"club": "karate", "novel": nx.les_miserables_graph()}, {"index": "cn,ra,pa", "folds": 3}
    apart = [hpclp.evaluate({name: graph}, **options) for name, graph in graphs.items()]
    together = hpclp.evaluate(graphs, **options)
    made = hpclp.report(apart)
    order = together.groups["mean_ranks"]["index"]
    figure_of = {(row["index"], row["graph"]): f"{row['auc']:.3f}" for row in together.rows()}
    cells = [text.get_text() for text in made.figures["overview"].axes[0].texts]
    assert cells == [figure_of[index, graph] for index in order for graph in graphs]
    lines = made.figures["critical-difference"].axes[0].lines[:3]
    assert [line.get_xdata()[0] for line in lines] == together.groups["mean_ranks"]["mean_rank"].tolist()
    assert "Comparisons on novel" in made.html
    apart[0].parameters["top"] = 5
    assert "overview" not in hpclp.report(apart).figures


def test_a_bar_joins_each_longest_run_of_ranks_within_the_critical_difference():
    assert indistinct_groups(np.array([1, 1.5, 2, 2.9, 5]), 1) == [(0, 2), (2, 3)]


@pytest.mark.parametrize("command", ["communities", "evaluate", "predict", "scaling", "score"])
def test_results_of_the_first_format_make_a_report(command):
    made = hpclp.report(data_file(f"format-1/{command}.h5"))
    assert made.html.count("<img") == len(made.figures) > 1
    assert ("other_index" in made.html) == (command == "evaluate")


@pytest.mark.parametrize(
    ("file", "keywords", "message"),
    [
        ("links.h5", {"output": "links.h5"}, "would replace the input"),
        ("links.h5", {"output": "no/such/page.html"}, "cannot write"),
        ("links.h5", {"output": "page.html", "figures": "links.h5"}, "cannot make the folder"),
        ("links.h5", {"figures": "figures", "format": "gif"}, "--format takes"),
        ("links.h5", {"format": "pdf"}, "--figures DIR"),
        ("links.csv", {}, "only a table"),
        ("absent.h5", {"output": "page.html"}, "cannot read"),
    ],
)
def test_a_mistake_is_named_and_leaves_nothing_behind(tmp_path, monkeypatch, links, file, keywords, message):
    monkeypatch.chdir(tmp_path)
    links.save("links.h5")
    with pytest.raises(hpclp.InputError, match=message):
        hpclp.report(file, **keywords)
    assert [path.name for path in tmp_path.iterdir()] == ["links.h5"]
    assert len(hpclp.load("links.h5")) == 5
