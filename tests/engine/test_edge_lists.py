"""Edge lists in every dialect, on any number of ranks."""

import bz2
import csv
import gzip
import io
import logging
import lzma
import zipfile

import networkx as nx
import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hpclp
from hpclp.inputs import converted, parquet
from hpclp.inputs import edge_lists as reader
from hpclp.inputs.side_files import read_pairs, read_scores
from reading import edge_set, names, refusal, undirected
from support import WORLD, table

NUMBERS = [(1, 2), (2, 3)]
PEOPLE = [("ann", "bob"), ("bob", "cy")]


def zipped(data):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr("graph/edges.txt", data)
        file.writestr("graph/README", "about")
    return archive.getvalue()


integers = st.integers(-(2**63), 2**63 - 1) | st.integers(0, 9)
words = st.text("ab \"',;|\t#%{=-.07éß中", min_size=1, max_size=6).map("é{}".format) | st.sampled_from(
    ["NA", "null", "007", "7", "#tag", " padded ", '"', "9223372036854775808", "-0"]
)


@st.composite
def edge_lists(draw):
    pool = draw(st.lists(draw(st.sampled_from([integers, words])), min_size=3, max_size=8, unique=True))
    more = draw(st.lists(st.tuples(st.sampled_from(pool), st.sampled_from(pool)), max_size=30))
    pairs = [(pool[0], pool[1]), (pool[1], pool[2]), *more]
    separator, end = draw(st.sampled_from(" \t,;")), draw(st.sampled_from(["\n", "\r\n", "\r"]))
    extra, has_header, quotes_all = (draw(st.booleans()) for _ in range(3))

    def cell(value):
        text = str(value)
        is_bare = text.replace("-", "").isalnum() and not quotes_all
        return text if is_bare else '"' + text.replace('"', '""') + '"'

    title = draw(st.sampled_from([[], ["Report"], ["Report", ""]]))
    lines = [*title, separator.join(["From", "To", "weight"][: 2 + extra])] * has_header
    for pair in pairs:
        lines += draw(st.sampled_from([[], [], [], [""], ['# an "open remark, and; more'], ["% 1 2"], [separator]]))
        lines.append(separator.join(map(cell, [*pair, 0.5][: 2 + extra])))
    text = draw(st.sampled_from(["", "\ufeff"])) + end.join(lines) + draw(st.sampled_from(["", end]))
    pack = draw(st.sampled_from([bytes, bytes, bytes, gzip.compress, bz2.compress, lzma.compress, zipped]))
    return pairs, pack(text.encode())


@settings(max_examples=120)
@given(edge_lists(), st.sampled_from([7, 30, 100, 2**20]))
def test_any_graph_in_any_dialect_and_any_blocks_reads_back(folder, monkeypatch, written, block):
    monkeypatch.setattr(reader, "BLOCK_BYTES", block)
    pairs, data = written
    assert edge_set(folder.file(data)) == undirected(pairs)


@pytest.mark.parametrize(
    ("text", "expected", "options"),
    [
        ("  1   2\n2\t3\n", NUMBERS, {}),
        ("1\t\t2\n2 3\n", NUMBERS, {}),
        ("1 , 2\n2, 3\n", NUMBERS, {}),
        ("1 2 0,5\n2 3 1,5\n", NUMBERS, {}),
        ("1 2\n2 3 0.5 # a remark\n", NUMBERS, {}),
        ("left_one right_one\n1 2\n2 3\n", NUMBERS, {}),
        ("Edges of my network\n1 2\n2 3\n", NUMBERS, {}),
        ("Made on Monday, by me\nsource,target\n1,2\n2,3\n", NUMBERS, {}),
        (",0,1\n0,1,2\n1,2,3\n", NUMBERS, {}),
        ("source,target\n1,2\nsource,target\n2,3\n", NUMBERS, {}),
        ("sep=;\nann;bob;0,5\nbob;cy;1,5\n", PEOPLE, {}),
        ("ann bob {'weight': 1, 'kind': 'a b'}\nbob cy {'weight': 2, 'kind': 'c'}\n", PEOPLE, {}),
        ("Gene A\tGene B\nann\tbob\nbob\tcy\n", PEOPLE, {}),
        ("score,gene2,gene1\n0.5,bob,ann\n0.7,cy,bob\n", PEOPLE, {}),
        ("gene,score\nann,0.5\n", [("ann", "0.5")], {"columns": "gene,score"}),
        ("Id,Type,Source,Target\n0,x,ann,bob\n1,x,bob,cy\n", PEOPLE, {}),
        ('"from" "to"\n"1" "ann" "bob"\n"2" "bob" "cy"\n', PEOPLE, {}),
        ('from,to,note\nann,bob,"a long\nnote,that\ngoes,on\nand,on"\nbob,cy,5" disk\n', PEOPLE, {}),
        ("kind,who,whom\nx,ann,bob\nx,bob,cy\n", PEOPLE, {"columns": "WHO,whom"}),
        ("9 ann bob\n8 bob cy\n", PEOPLE, {"columns": (2, 3)}),
        ("wer,wen\nann,bob\nbob,cy\n", PEOPLE, {"header": True}),
        ("dee,eve\nann,bob\nbob,cy\n", [("dee", "eve"), *PEOPLE], {"header": False}),
        ("ann:bob\nbob:cy\n", PEOPLE, {"separator": ":"}),
        ("ann\tbob\nbob\tcy\n".encode("utf-16"), PEOPLE, {"encoding": "utf-16"}),
        ("Zoë,Ann Lee\n".encode("cp1252"), [("Zoë", "Ann Lee")], {"encoding": "cp1252"}),
        ("node1 node2\nnode2 node3\n", [("node1", "node2"), ("node2", "node3")], {}),
        ("a b\nc d\n", ["ab", "cd"], {}),
        ("NA null\nnull 1e5\n", [("NA", "null"), ("null", "1e5")], {}),
        ("#a #b\n#b c\n", [("#a", "#b"), ("#b", "c")], {"comments": False}),
        ("% bip unweighted\n1 1\n2 1\n", [("left:1", "right:1"), ("left:2", "right:1")], {"two_mode": False}),
        ("time,who,whom\n1,ann,bob\n2,bob,cy\n", PEOPLE, {"columns": "2,3"}),
        ("head\trelation\ttail\nann\tknows\tbob\nbob\tknows\tcy\n", PEOPLE, {}),
        ("1,2.0\n2.000e+00,3.\n", NUMBERS, {}),
        ("1 2 1\n2 3 2\n", NUMBERS, {}),
        ("ann bob 0.5\nann cy 0.7\n", [("ann", "bob"), ("ann", "cy")], {}),
        ("1 2\n#4 5\n#the end\n2 3\n", NUMBERS, {}),
        ("ann bob\nbob cy\ncy\n", PEOPLE, {"format": "adjlist"}),
        ("bob,ann,cy\nann\n", PEOPLE, {"format": "adjlist"}),
        ("bob pp ann cy\n", PEOPLE, {"format": "sif"}),
        ("bob\tbinds to\tann\tcy\nbob\tblocks\tdee\n", PEOPLE, {"format": "sif", "where": "relation=binds to"}),
        ("a,b,Label\n1,2,True\n2,3,TRUE\n1,3,false\n", NUMBERS, {}),
        ("a,b,label\n1,2,0\n2,3,1\n", NUMBERS, {"where": "label>=0"}),
        ("a,b,label\n1,2,0\n2,3,2\n", NUMBERS, {}),
        ('"from","to"\n"ann","NA"\n', [("ann", "NA")], {}),
        ("a,b,p value\n1,2,0.01\n2,3,1e-9\n3,4,0.5\n", NUMBERS, {"where": "p value < 0.05"}),
        (
            "a,b,y,k\n1,2,2019,x\n2,3,2020,y\n3,4,2020,it's\n",
            NUMBERS,
            {"where": "y in (2019, 2020) and k not like 'it%'"},
        ),
        ("a,b,w,v\n1,2,-3,1\n2,3,2,1\n3,4,1,1\n", NUMBERS, {"where": "(abs(w) > v or w=9) and not v=2"}),
        ("a,b,k\n1,2,x and y\n2,3,007\n3,4,7\n", NUMBERS, {"where": """k="x and y" or k=='007'"""}),
        ("a,b,t\n1,2,2021/03/04\n2,3,14 Mar 2021\n3,4,4 Apr 2021\n", NUMBERS, {"where": "t<=14 Mar 2021"}),
        (
            "a,b,t\n1,2,04/03/2021\n2,3,01/02/2021\n3,4,03/04/2021\n",
            NUMBERS,
            {"where": "t<2021-04-01", "time_format": "%d/%m/%Y"},
        ),
        ("#node1\tnode2\tscore\nann\tbob\t0.7\nbob\tcy\t1\ncy\tdee\tNA\n", PEOPLE, {"where": "score>=0.7"}),
        ("a;b;w;t\n1;2;0,9;x\n2;3;0;y\n3;4;0,9;z\n", NUMBERS, {"where": "w > 0.5 and t != z or t = 'y'"}),
        ("1 2 2020-01-31\n2 3 2020-02-01T10:00Z\n3 4 2021-01-01\n", NUMBERS, {"where": "3<2021-01-01"}),
    ],
)
def test_dialects(folder, text, expected, options):
    assert edge_set(folder.file(text), **options) == undirected(expected)


@pytest.mark.parametrize(
    ("text", "message", "options"),
    [
        ("wer,wen\nann,bob\nbob,cy\n", "--header or --no-header", {}),
        ("wer,wen\nann,bob\nwer,wen\nbob,cy\n", "--header or --no-header", {}),
        ("source target\nsource a\na target\n", "--header or --no-header", {}),
        ("0,1\nann,bob\n", "--header or --no-header", {}),
        ("u v\na b\nb c\n", "--header or --no-header", {}),
        ("12 13\n" + "".join(f"0 {end}\n" for end in range(12)) + "1 2\n", "numbers of vertices and edges", {}),
        ("from,to\nid,id\n1,2\n2,3\n3,4\n", "under the header", {}),
        ("source,target\n" + "1,2\n2,3\n" * 200 + "Total,400\n", "'Total 400' at the end looks like a footer", {}),
        (gzip.compress(b"1 2\n2 3\n" * 3 + b"Mean 2.5\n(6 rows)\n"), "'Mean 2.5' at the end", {}),
        ("gene,score\nann,0.5\nbob,1\n", "'score' looks like weights", {}),
        ("1\n2\n", "line 1 ('1'): a name is missing", {}),
        ("a,b;c\nb,c;d\n", "--separator", {}),
        ("time,who,whom\n1,ann,bob\n", "--columns", {}),
        ("0,2,3\n2,0,5\n3,5,0\n", "--format matrix", {}),
        ("".join(f"{row + 1} {row % 7 + 1} {row * 3 % 7 + 1}\n" for row in range(9)), "--columns", {}),
        ("".join(f"{row} {row % 3} {row * 7 % 60}\n" for row in range(60)), "would join '0' to '0'", {}),
        ("".join(f"{row} {(row + 1) % 9} {(row + 2) % 9} {(row + 3) % 9}\n" for row in range(9)), "adjlist", {}),
        ("Ann Lee Bob Ray\nAnn Lee Cy Orr\n", "--columns", {}),
        ("kind,site1,site2,site3\nant,3,0,5\nbee,0,5,1\n", "--format matrix", {}),
        ("a,b\n1,2\nNA,3\n2,NA\n3,4\n", "missing value", {}),
        ("a,b,label\n1,2,1\n2,3,\n", "line 3", {}),
        (",a,b,c\na,0,1,1\nb,1,0,0\nC,1,0,0\n", "some labels in common", {}),
        (",x,y,z\na,0,1,1\nb,1,0,1\nAll,1,1,2\n", "totals", {}),
        ("".join(f"{row // 3} {row * 7 % 40} {row * 11 % 39}\n" for row in range(400)), "--columns", {}),
        ("t i j\n0 1 2\n1 2 3\n", "--columns", {}),
        ("a,b;c\nb,a;c\nc,a\n", "several names", {}),
        ("9 9 2\n1 3\n3 4\n", "numbers of vertices and edges", {}),
        (",wer,wen\ne1,1,2\ne2,2,3\ne3,3,4\n", "--format matrix", {}),
        ("1 2\n", "--format takes", {"format": "dot"}),
        ("a,b,w\n1,2,1\n2,3,3\n", "not a test of one row", {"where": "w > avg(w)"}),
        ("a,b,w\n1,2,1\n", "--where", {"where": "w > 0 nonsense"}),
        ("a,b\nx,y\n", "if it is the column", {"where": "a != b", "header": True}),
        ("1 2 1\n2 3 x\n", "--where needs a number", {"where": "3>0"}),
        ("1 2 3 4\n2 3 4\n3 4\n", "adjacency lists", {}),
        ("# note\r\n\r\n" + "1 2\r\n" * 50 + "3\r\n1 2\r\n4\r\n", "line 53 ('3')", {}),
        (gzip.compress(b"1,2\r" * 50 + b",3\r"), "line 51", {}),
        ("Rome Oslo\nOslo Bern\nNew York Rome\n", "double quotes", {}),
        ("from,to\nann,bob\nLee, Ann,bob\n", "line 3", {}),
        ('ann,bob\nbob,"cy\ncy,dee\n', "line 2: a quote", {}),
        ('ann,bob\nbob,"cy\ncy,dee"\n', "line 2", {}),
        ("1,2\n2,3 # a remark\n", "line 2", {}),
        ("1,2\n#N/A,3\n2,3\n", "line 2 could be a comment", {}),
        ("#a #b\nc #b\nc d\n", "--no-comments", {}),
        ("ann,bob\nbob,Zoë\n".encode("cp1252"), "line 2", {}),
        ("ann,bob\n".encode("utf-16"), "--encoding utf-16", {}),
        ("ann,bob\n", "--encoding takes", {"encoding": "klingon"}),
        ('{"nodes": [], "links": []}', "JSON", {}),
        ("from,to,w\n1,2,high\n", "line 2", {"where": "w>1"}),
        ("from,to,w\n1,2,1\n", "'from', 'to', 'w'", {"where": "score>1"}),
        ("from,to,w\n1,2,1\n", "--where takes", {"where": "w>1 & w<3"}),
        ("from,to,w\n1,2,1\n", "leaving out 1 row by --where", {"where": "w>1"}),
        ("1 2 01/02/2024\n", "--time-format", {"time": 3}),
    ],
)
def test_what_is_ambiguous_or_broken_is_refused(folder, text, message, options):
    assert message in refusal(hpclp.read, folder.file(text), **options)


@pytest.mark.parametrize("text", ["1600000000", "1", "2021-03-14"])
def test_times_are_not_called_weights(folder, text):
    assert not hpclp.read(folder.file(f"1 2 {text}\n2 3 {text}\n")).origin.weighted


def test_the_whole_file_decides_on_a_first_row_that_the_head_cannot(folder):
    pairs = [("zed", "yan"), *[("ann", "bob")] * 300, ("yan", "ann")]
    assert edge_set(folder.file("".join(f"{one} {other}\n" for one, other in pairs))) == undirected(pairs)


def test_one_text_name_at_the_end_makes_all_names_text(folder):
    assert names(hpclp.read(folder.file("7 8\n" * 300 + "007 8\n"))) == ["007", "7", "8"]


@pytest.mark.parametrize("end", ["1 hub\n2 hub\n", "1 hub\n2 3\n", "007 1\n1 hub\n"])
def test_a_word_among_integers_that_is_no_footer_is_a_vertex_with_a_warning(folder, caplog, end):
    text = "".join(f"{vertex} {vertex + 1}\n" for vertex in range(20)) + end
    assert edge_set(folder.file(text)) == undirected(map(str.split, text.splitlines()))
    assert "except for 'hub', so all are read as text" in WORLD.bcast(caplog.text)


def test_naming_the_columns_keeps_a_last_row_with_a_word(folder):
    path = folder.file("1 2\n2 3\n3 a\n")
    assert "--columns" in refusal(hpclp.read, path)
    assert names(hpclp.read(path, columns="1,2")) == ["1", "2", "3", "a"]


def test_our_own_sorted_rows_may_end_in_the_only_word(folder):
    assert names(hpclp.read(folder.file("source,target\n1,2\n1,3\n2,3\n3,hub\n"))) == ["1", "2", "3", "hub"]


@pytest.mark.parametrize(
    "times",
    [
        ["1700000000000000003", "1700000000000000001", "1700000000000000002"],
        ["2", "-1.5", "-0.5"],
        ["2021/03/14", "1 Feb 2021", '"March 2, 2021 10:00"'],
        ["2024-03-01", "2024-02-01T12:00:00+02:00", "2024-02-01 11:00"],
    ],
)
def test_times_keep_their_order(folder, times):
    text = "from,to,when\n" + "".join(f"{end},{end + 1},{time}\n" for end, time in enumerate(times))
    graph = hpclp.read(folder.file(text), time="when")
    assert graph.ranks.concatenate(graph.own_edge_columns()["time"]).argsort().tolist() == [1, 2, 0]


def test_one_line_says_what_was_dropped(folder, caplog):
    with caplog.at_level(logging.INFO, "hpclp"):
        hpclp.read(folder.file("# Directed graph\n1 2 0.5\n2 1 0.5\n3 3 1\n"))
    (line,) = WORLD.bcast([message for message in caplog.messages if "undirected" in message])
    assert all(part in line for part in ("directions", "weights", "1 loop", "1 repeated"))


@pytest.mark.parametrize("pack", [bytes, lambda data: gzip.compress(data, 0)])
def test_pairs_keep_their_order(folder, monkeypatch, pack):
    monkeypatch.setattr(reader, "BLOCK_BYTES", 2**12)
    pairs = np.random.default_rng(0).integers(0, 17, (40_000, 2)) + np.array([0, 17])
    file = folder.file(pack("".join(f"{one} {other}\n" for one, other in pairs).encode()))
    graph = hpclp.read("karate")
    blocks = read_pairs(file, graph, "PAIRS").blocks(999)
    np.testing.assert_array_equal(np.concatenate(list(map(graph.ranks.concatenate, blocks))), pairs)


@pytest.mark.parametrize("kind", ["csv.gz", "snappy.parquet"])
def test_part_files(folder, kind):
    frame = pl.DataFrame([(f"v{one}", f"v{other}", one) for one, other in nx.karate_club_graph().edges], orient="row")
    frame.columns = ["who", "whom", "rank"]
    for number, part in enumerate([frame[:0], frame[:10], frame[10:11], frame[:0], frame[11:]]):
        packed = gzip.compress(part.write_csv().encode())
        name = f"parts/part-{number:05}.{kind}"
        folder.file(packed, name) if kind == "csv.gz" else folder.make(name, part.write_parquet)
    folder.file("", "parts/_SUCCESS")
    folder.file(b"\0", "parts/.part-00000.crc")
    assert edge_set(folder.path / "parts") == undirected(frame[:, :2].rows())
    chosen = edge_set(f"{folder.path}/parts/part-*", columns="whom,who", where="rank<5")
    assert chosen == undirected(frame.filter(pl.col("rank") < 5)[:, :2].rows())
    folder.file("notes", "parts/README.md")
    assert "several kinds" in refusal(hpclp.read, folder.path / "parts")


def test_a_first_row_that_all_parts_share_is_their_header(folder):
    for number, rows in enumerate(["", "ann,bob\n", "bob,cy\n"]):
        folder.file(f"wer,wen\n{rows}", f"headed/{number}.csv")
        folder.file(rows, f"bare/{number}.csv")
    assert edge_set(folder.path / "headed") == edge_set(folder.path / "bare") == undirected(PEOPLE)


def test_names_whose_hashes_collide_stay_distinct(monkeypatch):
    monkeypatch.setattr(pl.Series, "hash", lambda text: text.str.len_bytes())
    pairs = [*PEOPLE, ("cy", "dee")] * 3
    assert edge_set(pairs) == undirected(pairs)


@pytest.mark.parametrize("row", [b"1 2\n", b"a b\n"])
def test_a_budget_that_is_far_too_small_is_refused_before_the_end(folder, row):
    file = folder.file(row * 800_000 * WORLD.size + b"broken\n")
    assert "--memory" in refusal(hpclp.read, file, memory="100M")


@pytest.mark.parametrize("suffix", ["csv", "tsv", "parquet", "h5"])
def test_awkward_names_survive_our_own_files(folder, suffix):
    leaves = ["=1+1", "'=1+1", "<b>", "@x", "-1", "-x", "#tag", " pad ", 'a "b", c;\td', "two\nlines", "source", "007"]
    graph, file = hpclp.read([("hub", leaf) for leaf in leaves]), folder.path / f"links.{suffix}"
    links = table(hpclp.predict(graph, index="cn"))
    hpclp.predict(graph, index="cn", output=file)
    again = table(hpclp.score(graph, file, index="cn"))
    assert len(links["source"]) == 66
    assert (again["source"].tolist(), again["target"].tolist()) == (links["source"].tolist(), links["target"].tolist())
    assert len(table(hpclp.predict(graph, index="cn", exclude=file))["score"]) == 0
    if suffix == "csv":
        with file.open(newline="") as text:
            cells = {cell for row in csv.reader(text) for cell in row}
        assert {cell for cell in cells if cell[0] in "=+-@"} == {"-1"}


def test_side_files_take_the_graph_s_titles_but_not_its_options(folder):
    graph = folder.file("n,wer,wen\n1,ann,bob\n1,bob,Cy Lee\n0,dee,bob\n")
    options = {"columns": "wer,wen", "where": "n=1", "index": "cn"}
    for pairs in ("n;wer;wen\n0;ann;Cy Lee\n", 'ann "Cy Lee"\n'):
        assert table(hpclp.score(graph, folder.file(pairs, "pairs"), **options))["cn"].tolist() == [1]
    for vertices in ("Cy Lee", ["Cy Lee"], folder.file("Cy Lee\n", "one"), folder.file("name\nCy Lee\n", "two")):
        assert table(hpclp.predict(graph, per_vertex=5, vertices=vertices, **options))["target"].tolist() == ["ann"]


def test_a_float_s_spelling_names_an_integer_in_side_files_too(folder):
    assert table(hpclp.score("karate", folder.file("2.0,5.0e+00\n"), index="cn"))["target"].tolist() == [5]
    graph = hpclp.evaluate("karate", probe=folder.file("0.0 9.0\n1.0 99.0\n"), index="cn").graph
    assert graph["vertices"] == 35


def test_a_probe_with_untitled_labels_asks(folder):
    assert "source,target,label" in refusal(hpclp.evaluate, "karate", probe=folder.file("0 9 1\n2 20 0\n"), index="cn")


def test_side_files_in_blocks_keep_their_order(folder, monkeypatch):
    monkeypatch.setattr(parquet, "BLOCK_ROWS", 7)
    monkeypatch.setattr(converted, "BLOCK_ROWS", 7)
    graph, pairs = hpclp.read("karate"), np.random.default_rng(0).integers(0, 17, (100, 2)) + np.array([0, 17])
    for suffix in ("parquet", "h5"):
        hpclp.score(graph, pairs, index="cn", output=folder.path / f"pairs.{suffix}")
    for part in range(11):
        folder.file("".join(f"{one} {other}\n" for one, other in pairs[10 * part :][:10]), f"parts/{part}.txt")
    for name in ("pairs.parquet", "pairs.h5", "parts"):
        blocks = read_pairs(folder.path / name, graph, "PAIRS").blocks(999)
        np.testing.assert_array_equal(np.concatenate(list(map(graph.ranks.concatenate, blocks))), pairs)


def test_a_model_s_scores_come_with_their_pairs(folder):
    graph = hpclp.read("karate")
    for text in ("0 9 0.5\n2 99 -3\n", "score,source,target,rank\n0.5,0,9,1\n-3,2,99,2\n"):
        blocks = read_scores(folder.file(text), graph, "--scores", 2**40)
        rows = [graph.ranks.concatenate(np.column_stack([*ends, block.columns["score"]])) for block, ends in blocks]
        assert np.concatenate(rows).tolist() == [[0, 9, 0.5], [2, -1, -3]]
    assert "source, target and score" in refusal(read_scores, folder.file("0 9\n"), graph, "--scores", 2**40)
    assert "line 2" in refusal(list, read_scores(folder.file("0 9 1\n2 5 nan\n"), graph, "--scores", 2**40))


def test_unknown_names_are_listed_at_once_or_skipped(folder):
    pairs = folder.file("0 99\n0 9\nghost 1\n")
    assert "'99', 'ghost'" in refusal(hpclp.score, "karate", pairs)
    assert table(hpclp.score("karate", pairs, index="cn", missing="skip"))["target"].tolist() == [9]
    assert "'99', 'x'" in refusal(hpclp.predict, "karate", per_vertex=1, vertices="0,99,x")
    assert "no vertex of the graph" in refusal(hpclp.evaluate, "karate", probe=[("v0", "v9")])


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_communities_come_from_our_table_unless_edges_are_hidden(folder, suffix):
    file = folder.path / f"communities.{suffix}"
    found = table(hpclp.communities("karate", seed=3))
    hpclp.communities("karate", seed=3, output=file)
    labels = dict(zip(found["vertex"].tolist(), found["community"].tolist(), strict=True))
    groups = [{vertex for vertex in labels if labels[vertex] == label} for label in set(labels.values())]
    for source in (file, labels, groups):
        assert table(hpclp.communities("karate", communities=source))["community"].tolist() == list(labels.values())
    assert ".h5" in refusal(hpclp.evaluate, "karate", communities=file)


@pytest.mark.parametrize(("vertices", "rows"), [(20, 40), (60, 200), (3000, 20_000)])
def test_times_in_the_range_of_the_vertices_are_not_taken_for_an_end(folder, vertices, rows):
    rng = np.random.default_rng(0)
    pairs = rng.permutation(np.array(nx.gnm_random_graph(vertices, rows, seed=0).edges))
    for times in (np.arange(rows) // 3, np.sort(rng.integers(vertices, size=rows))):
        text = "".join(f"{time} {one} {other}\n" for time, (one, other) in zip(times, pairs.tolist(), strict=True))
        with pytest.raises(hpclp.InputError, match="--columns"):
            hpclp.read(folder.file(text, "contacts.txt"))
