"""The choices that make up an evaluation."""

from dataclasses import dataclass

from hpclp.base import defaults

# Up to this many paths or pairs, the default AUC is exact. Above it, non-edges are drawn until the error is this small.
EXACT_WORK = 500_000_000
# So it is up to this many for each edge: a sample needs a search per index for the precision, which would take longer.
EXACT_WORK_PER_EDGE = 64
LARGEST_AUC_ERROR = 0.0002


@dataclass(frozen=True)
class Splitting:
    """Either `folds` or `holdout` is set, unless the split is given."""

    folds: int | None = None
    holdout: float | None = None
    repeats: int = 1
    keep_connected: bool = False
    by_time: bool = False
    hard_negatives: bool = False


@dataclass(frozen=True)
class Measuring:
    top: int | str = defaults.TOP
    """How many of the best pairs count for precision and recall: a number, `probe` or `mean`."""
    auc: int | str | None = None
    """`exact`, a number of non-edges to draw, or None to go by the amount of work."""
    per_vertex: int = 0
