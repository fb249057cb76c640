"""The defaults that the Python API and the command line share."""

INDEX = "ra-cc"
EVALUATED = "local"
ALPHA = 0.7
DELTA = 4.0
EPSILON = 0.001
DAMPING = 0.85
WEIGHT_POWER = 1.0
MOTIFS = ("any", "path", "out", "in")
TWO_MODE_INDEX = "l3"
RHO = 0.01
TOP = 100
FOLDS = 10
HOLDOUT = 0.1
SEED = 0
PIVOTS = 64
EXACT_CENTRALITY_VERTICES = 5_000
GENERATED_VERTICES = 100_000
GENERATED_DEGREE = 12
GENERATED_MIXING = 0.1
TIMED_RUNS = 3


def pivots_for(vertices: int) -> int | str:
    return "all" if vertices <= EXACT_CENTRALITY_VERTICES else PIVOTS
