"""The driver of the reproduction, and the published figures that our runs must come near."""

import sys

import numpy as np

import hpclp
from hpclp.inputs.catalogue import catalogue
from hpclp.papers.experiments import published
from hpclp.papers.tables import PARTS
from support import REPOSITORY, data_file, run


def test_the_driver_makes_the_tables_and_figures_of_paper_1(tmp_path):
    done = run(sys.executable, REPOSITORY / "run" / "reproduce.py", tmp_path, "paper1", "--networks", "karate")
    assert done.returncode == 0, done.stderr
    result = hpclp.load(tmp_path / "reproduction.h5")
    assert np.count_nonzero(result["part"] == "paper1-table5") == 27
    assert result["quantity"][np.isnan(result["ours"])].tolist() == ["gnn"]
    assert "## paper1-table7" in (tmp_path / "tables.md").read_text()
    assert "leaked difference" in (tmp_path / "reproduction.html").read_text()
    assert (tmp_path / "figures" / "paper1-figure6.pdf").exists()


def test_each_part_uses_networks_that_the_catalogue_lists_for_its_paper():
    for part in PARTS.values():
        assert all(part.paper[-1] in catalogue()[network].papers for network in published(part)), part.name


def test_ecn_comes_within_three_hundredths_of_paper_2():
    networks = ["jazz", "celegans", "usair", "metabolic", "yeast", "polblogs-lcc", "scimet", "hamster", "fwew"]
    networks.append("openflights")
    for name in networks:
        data_file(f"{name}.txt.gz")
    result = hpclp.reproduce("paper2-table2", networks=networks, index="ecn")
    assert len(result) == 10
    assert np.abs(result["difference"]).max() <= 0.03
