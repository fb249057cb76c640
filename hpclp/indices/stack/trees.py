"""Boosted trees: fitted by LightGBM, and applied by a kernel that takes many rows through a tree at once.

The kernel follows the idea of QuickScorer. A row has a bit per leaf. Each test that sends it to the right
clears the leaves on the left, and the first bit that remains is its leaf. Without a branch, rows fill vector lanes.
"""

from typing import Any, NamedTuple

import numpy as np

from hpclp.base.arrays import Array
from hpclp.base.bits import lowest_bit
from hpclp.base.errors import InputError
from hpclp.base.jit import inlined, kernel, u32, u64

LEAVES = 32
_ROWS_AT_ONCE = 256
_BOOSTING = {
    "objective": "binary",
    "num_leaves": LEAVES,
    "extra_trees": True,
    "feature_fraction": 0.5,
    "bagging_fraction": 0.3,
    "bagging_freq": 10,
    "max_bin": 63,
    "bin_construct_sample_cnt": 30_000,
    "min_data_in_leaf": 20,
    "lambda_l2": 10,
    "deterministic": True,
    "force_col_wise": True,
    "num_threads": 1,
    "verbose": -1,
}


class Trees(NamedTuple):
    """A row per tree, with a column per test. The tests that a small tree lacks have no leaves."""

    feature: Array
    threshold: Array
    nan_goes_right: Array
    left_leaves: Array
    right_leaves: Array
    left_effect: Array
    right_effect: Array
    """By how much the mean value of the examples changes from the test to that side."""
    value: Array
    """This one has a column per leaf."""

    @classmethod
    def zeros(cls, count: int) -> "Trees":
        kinds = (np.uint32, np.float32, bool, np.uint32, np.uint32, float, float, float)
        return cls(*(np.zeros((count, LEAVES), kind) for kind in kinds))

    @classmethod
    def of(cls, booster: Any) -> "Trees":
        roots = [tree["tree_structure"] for tree in booster.dump_model()["tree_info"]]
        trees = cls.zeros(len(roots))
        for number, root in enumerate(roots):
            trees._add(number, root, 0)
        return trees

    def log_odds(self, features: Array) -> Array:
        """`features` has a row per feature and a column per pair."""
        # LightGBM's own `predict` gives the same numbers, but was measured to take 20 times as long.
        sums = np.zeros(features.shape[1])
        _sum_leaves(self, features, np.empty(_ROWS_AT_ONCE, np.uint32), sums)
        return sums

    def effects(self, features: Array) -> Array:
        """What each feature adds to the log-odds on a pair's way through the trees, in the shape of `features`."""
        effects = np.zeros(features.shape)
        _sum_effects(self, features, np.empty(_ROWS_AT_ONCE, np.uint32), effects)
        return effects

    def _add(self, tree: int, node: dict[str, Any], first: int) -> int:
        """Enters a subtree whose leaves are numbered from `first`, and returns the number after them."""
        if "leaf_value" in node:
            self.value[tree, first] = node["leaf_value"]
            return first + 1
        middle = self._add(tree, node["left_child"], first)
        stop, test = self._add(tree, node["right_child"], middle), (tree, middle)
        bound = min(node["threshold"], float(np.finfo(np.float32).max))
        nearest = np.float32(bound)  # rounded down, it parts single-precision numbers in the same place
        self.threshold[test] = nearest if float(nearest) <= bound else np.nextafter(nearest, np.float32(-np.inf))
        self.feature[test] = node["split_feature"]
        # LightGBM takes NaN for 0 in a feature that was never missing among the examples.
        self.nan_goes_right[test] = not node["default_left"] if node["missing_type"] == "NaN" else bound < 0
        self.left_leaves[test], self.right_leaves[test] = (1 << middle) - (1 << first), (1 << stop) - (1 << middle)
        for effects, child in ((self.left_effect, node["left_child"]), (self.right_effect, node["right_child"])):
            effects[test] = child.get("leaf_value", child.get("internal_value")) - node["internal_value"]
        return stop


def load_lightgbm() -> Any:
    try:
        import lightgbm
    except (ImportError, OSError) as error:
        raise InputError(
            f"`stack` learns with LightGBM, which cannot be loaded ({error}). It needs the OpenMP library: install "
            "libgomp1 on Debian or Ubuntu, libgomp on Fedora or with conda, or libomp with Homebrew"
        ) from error
    return lightgbm


def boost(features: Array, is_hidden: Array, trees: int, learning_rate: float, seed: int) -> Any:
    """A LightGBM booster, from a row of features per example."""
    lightgbm, settings = load_lightgbm(), _BOOSTING | {"seed": seed % 2**31, "learning_rate": learning_rate}
    return lightgbm.train(settings, lightgbm.Dataset(features, is_hidden, params=settings), trees)


@inlined
def _clear_leaves(trees: Trees, tree: int, features: Array, start: int, cleared: Array) -> None:
    """For the rows from `start` on, marks the leaves that the tree's tests rule out."""
    for row in range(len(cleared)):
        cleared[row] = 0
    for test in range(1, LEAVES):
        values = features[trees.feature[tree, test]][start : start + _ROWS_AT_ONCE]
        threshold, leaves = trees.threshold[tree, test], trees.left_leaves[tree, test]
        if trees.nan_goes_right[tree, test]:
            for row in range(len(cleared)):
                cleared[row] |= u32(0) if values[row] <= threshold else leaves
        else:
            for row in range(len(cleared)):
                cleared[row] |= leaves if values[row] > threshold else u32(0)


@kernel
def _sum_leaves(trees: Trees, features: Array, cleared: Array, sums: Array) -> None:
    for start in range(0, len(sums), _ROWS_AT_ONCE):
        part = sums[start : start + _ROWS_AT_ONCE]
        for tree in range(len(trees.value)):
            _clear_leaves(trees, tree, features, start, cleared[: len(part)])
            for row in range(len(part)):
                part[row] += trees.value[tree, lowest_bit(~u64(cleared[row]))]


@kernel
def _sum_effects(trees: Trees, features: Array, cleared: Array, effects: Array) -> None:
    for start in range(0, features.shape[1], _ROWS_AT_ONCE):
        count = min(_ROWS_AT_ONCE, features.shape[1] - start)
        for tree in range(len(trees.value)):
            _clear_leaves(trees, tree, features, start, cleared[:count])
            for test in range(1, LEAVES):
                part = effects[trees.feature[tree, test]][start : start + count]
                for row in range(count):
                    leaf = ~u64(cleared[row]) & (u64(cleared[row]) + u64(1))
                    part[row] += trees.left_effect[tree, test] * ((leaf & u64(trees.left_leaves[tree, test])) != 0)
                    part[row] += trees.right_effect[tree, test] * ((leaf & u64(trees.right_leaves[tree, test])) != 0)
