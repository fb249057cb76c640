"""Merging rows may leave repeats, but never loses or invents one."""

from collections import Counter

import numpy as np
import pytest

from hpclp.base.jit import kernel
from hpclp.engine.merging import Merger, merge


@kernel
def merge_all(merger, coarser, rows):
    merge(merger, coarser, rows, 0, len(rows) - 1)


def counted(columns, counts):
    total = Counter()
    for row, count in zip(map(tuple, columns.T), counts, strict=True):
        total[row] += count
    return total


@pytest.mark.parametrize("columns", [range(1), range(2, 7), range(8), range(1, 12)])
def test_every_row_is_counted_once_in_every_batch(columns):
    rng, merger = np.random.default_rng(0), Merger.by(columns, 9000)
    coarser, none = Merger.by(range(1), 9000), Merger.by(range(0), 0)
    for _ in range(2):
        rows = rng.integers(3, size=(9001, 12)).astype(float)  # the last row is spare space
        merge_all(merger, coarser, rows)
        merged, counts = merger.take(coarser)
        assert counted(merged, counts) == Counter(map(tuple, rows[:-1, columns]))
        assert counted(*coarser.take(none)) == Counter(map(tuple, rows[:-1, columns[:1]]))
        assert len(columns) > 5 or len(counts) < 900
