"""`where` only filters: a pair whose rows it leaves out can be predicted like any other."""

import numpy as np
import polars as pl

import hpclp
import oracle
from support import assert_same_table, edges, small_graph, table


def test_it_gives_the_links_of_a_file_that_was_filtered_beforehand():
    pairs = edges(small_graph(3))
    rows = pl.DataFrame({"source": pairs[:, 0], "target": pairs[:, 1], "year": 2016 + np.arange(len(pairs)) % 5})
    found = dict(table(hpclp.predict(rows, index="ra", where="year<2020", top=30)))
    in_file, late = found.pop("in_file"), pairs[4::5]
    assert_same_table(found, table(hpclp.predict(rows.filter(pl.col("year") < 2020), index="ra", top=30)))
    assert in_file.tolist() == oracle.marked(zip(found["source"], found["target"], strict=True), late).tolist()
    assert in_file.any()
    assert not table(hpclp.predict(rows, index="ra", where="year<2020", exclude=late))["in_file"].any()
