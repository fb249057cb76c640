"""`--memory` is a bound: the peaks that the system measures stay under it."""

import json

import numpy as np
import polars as pl
import pytest

import hpclp
from support import hpclp_command

LIMIT = 300 * 2**20
VERTICES = 40_000


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A graph, and more pairs than the budget could hold with their names and scores.

    All pairs cross its two halves.
    """
    folder = tmp_path_factory.mktemp("memory")
    hpclp.generate(folder / "graph.h5", vertices=VERTICES)
    ends = np.random.default_rng(0).integers(VERTICES // 2, size=(2, 8_000_000)) + np.array([[0], [VERTICES // 2]])
    pl.DataFrame({"source": ends[0], "target": ends[1]}).write_csv(folder / "pairs.csv")
    return folder


@pytest.mark.parametrize(
    ("ranks", "command"),
    [
        (None, "score graph.h5 pairs.csv --index cn,jaccard,aa -o out.h5"),
        (None, "predict graph.h5 --index ra --per-vertex 400 -o out.h5"),
        (2, "predict graph.h5 --index ra-cc --per-vertex 400 -o out.h5"),
        (2, "evaluate graph.h5 --holdout 0.5 --alpha 0,0.5,1 --auc 500000"),
    ],
)
def test_the_peak_stays_within_the_budget(folder, ranks, command):
    def run():
        done = hpclp_command(*command.split(), "--memory", LIMIT, "--json", ranks=ranks, cwd=folder)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    result = run()
    if result["parameters"].get("compiling"):  # the compiler's memory is not the job's
        result = run()
    assert LIMIT / 3 < result["peak_memory"] <= LIMIT


def test_pairs_that_have_to_be_held_are_refused_if_they_do_not_fit(folder):
    with pytest.raises(hpclp.InputError, match="holding the pairs of --exclude needs --memory"):
        hpclp.predict(folder / "graph.h5", index="ra", exclude=folder / "pairs.csv", memory=LIMIT)
