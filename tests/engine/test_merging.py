"""Merging rows may leave repeats, but never loses or invents one."""

from collections import Counter

import numpy as np
import pytest

from hpclp.engine.merging import Merger, merge


def counted(columns, counts):
    total = Counter()
    for row, count in zip(map(tuple, columns.T), counts, strict=True):
        total[row] += count
    return total


@pytest.mark.parametrize("columns", [range(1), range(2, 7), range(8), range(1, 12)])
def test_every_row_is_counted_once_in_every_batch(columns):
    rng, merger = np.random.default_rng(0), Merger.by(columns, 9000)
    coarser = Merger.by(range(1), 9000)
    for _ in range(2):
        rows = rng.integers(3, size=(9001, 12)).astype(float)  # the last row is spare space
        merge(merger, rows, 0, 9000, np.empty(0, np.int64))
        merged, counts = merger.take(coarser)
        assert counted(merged, counts) == Counter(map(tuple, rows[:-1, columns]))
        assert counted(*coarser.take()) == Counter(map(tuple, rows[:-1, columns[:1]]))
        assert len(columns) > 5 or len(counts) < 900
